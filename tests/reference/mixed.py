"""Mixed precision as ddpipe defines it, in f64: each operand of a product is scaled and rounded to f16."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.nn import functional as F


def to_f16(tensor):
    scale = 2.0 ** (15 - torch.frexp(tensor.abs().max()).exponent.item())
    return (tensor * scale).half().to(tensor.dtype) / scale


def mixed(product):
    def layer(x, weight, bias=None, *arguments):
        x, weight = (tensor + (to_f16(tensor) - tensor).detach() for tensor in (x, weight))
        y = product(x, weight, None, *arguments)
        if y.requires_grad:
            y.register_hook(to_f16)
        return y if bias is None else y + bias.view(-1, *[1] * (y.dim() - 2))

    return layer


@contextmanager
def mixed_precision():
    with patch.object(F, "conv2d", mixed(F.conv2d)), patch.object(F, "linear", mixed(F.linear)):
        yield
