"""Each operation's values and gradients, in the middle of a graph and on awkward shapes.

The input is scaled and shifted elementwise by parameters, whose gradients check the operation's
input gradient. Squared loss against random targets makes the upstream gradient random.
"""

import torch
from draws import Random
from samples import sample
from torch.nn import functional as F


def conv(channels, kernel=(3, 3), stride=1, padding=1, bias=True):
    return {"conv": {"channels": channels, "kernel": kernel, "stride": stride, "padding": padding, "bias": bias}}


def pool(*window):
    return {"max_pool": window}


# Normalising cancels the scale and shift before it, so some cases put a layer in between.
# name: (examples, input shape, layers)
CASES = {
    "conv_few_channels": (19, [3, 7, 5], [conv(5)]),
    "conv_many_channels": (37, [21, 9, 11], [conv(35)]),
    "conv_wide": (20, [67, 8, 8], [conv(130, bias=False)]),
    "conv_large_image": (35, [9, 33, 18], [conv(17)]),
    "conv_two_by_two": (70, [13, 2, 2], [conv(9)]),
    "conv_strided": (18, [7, 9, 8], [conv(11, stride=2, bias=False)]),
    "conv_pointwise_strided": (5, [6, 7, 4], [conv(3, (1, 1), 2, 0)]),
    "conv_oblong": (1, [2, 11, 6], [conv(7, (5, 2), 3, 2)]),
    "linear": (131, [71], [{"linear": 45}]),
    "linear_on_image": (3, [2, 3, 5], [{"linear": 1}]),
    "batch_norm": (21, [5, 3, 7], ["batch_norm"]),
    "batch_norm_flat": (33, [19], [{"linear": 19}, "tanh", "batch_norm", "relu"]),
    "batch_norm_relu_pool": (17, [6, 7, 9], ["batch_norm", "relu", pool(2, 2)]),
    "batch_norm_pool_relu": (9, [3, 7, 5], ["batch_norm", pool(3, 2), "relu"]),
    "conv_then_batch_norm": (11, [2, 5, 5], [conv(3), "batch_norm", "tanh"]),
    "max_pool": (23, [3, 5, 7], [pool(2, 2)]),
    "max_pool_global": (16, [7, 3, 5], [pool(3, 5)]),
    "max_pool_ties": (6, [2, 6, 6], ["tie", pool(2, 3)]),
    "average_pool": (29, [11, 5, 3], [{"mean": [1, 2]}]),
    "sum_middle_axis": (7, [3, 37, 19], [{"mean": [1]}]),
    "max_over": (18, [4, 3, 5], [{"max": [0, 2]}]),
    "residual": (10, [4, 5, 3], [{"residual": [conv(4), "relu"]}]),
    "centre_on_batch": (27, [3, 2, 5], ["exp", "centre"]),
    "weight_norm": (13, [3, 4, 5], ["normalised_weight"]),
    "many_operands": (5, [7], ["many_operands"]),
    **{op: (19, [3, 2, 7], [op]) for op in ["relu", "tanh", "sigmoid", "abs", "exp", "log", "sqrt", "negate"]},
    **{op: (21, [3, 5, 2], [op]) for op in ["subtract", "divide", "maximum", "minimum", "select"]},
}


class Stack:
    def __init__(self, layers):
        self.layers = layers
        self.parameters = {}

    def parameter(self, *shape):
        name = f"p{self.count}"
        self.count += 1
        if name not in self.parameters:
            self.parameters[name] = Random(0, f"initial {name}").symmetric(list(shape)).requires_grad_()
        return self.parameters[name]

    def __call__(self, x, training):
        self.count, self.training = 0, training
        x = x * self.parameter(*x.shape[1:]) + self.parameter(*x.shape[1:])
        return self.apply(self.layers, x).flatten(1)

    def apply(self, layers, x):
        for layer in layers:
            name, argument = (layer, None) if isinstance(layer, str) else next(iter(layer.items()))
            x = self.layer(name, argument, x)
        return x

    def layer(self, name, argument, x):
        channels = x.shape[1]
        match name:
            case "conv":
                weight = self.parameter(argument["channels"], channels, *argument["kernel"])
                bias = self.parameter(argument["channels"]) if argument["bias"] else None
                return F.conv2d(x, weight, bias, argument["stride"], argument["padding"])
            case "linear":
                return F.linear(x.flatten(1), self.parameter(argument, x[0].numel()), self.parameter(argument))
            case "batch_norm":
                running = torch.zeros(channels), torch.ones(channels)
                return F.batch_norm(x, *running, self.parameter(channels), self.parameter(channels), self.training)
            case "max_pool":
                return F.max_pool2d(x, argument)
            case "mean" | "max":
                return (x.mean if name == "mean" else x.amax)([axis + 1 for axis in argument], keepdim=True)
            case "residual":
                return x + self.apply(argument, x)
            case "tie":
                return x - x.detach() + x.sign()
            case "centre":
                return x - x.mean(0)
            case "normalised_weight":
                weight = self.parameter(*x.shape[1:])
                return x * weight / weight.norm(dim=(0, 2), keepdim=True) * weight.amax(2, keepdim=True)
            case "many_operands":
                for _ in range(9):
                    x = x * self.parameter(channels) + self.parameter(channels)
                return x
            case "log" | "sqrt":
                return getattr(torch, name)(x * x + 0.5)
            case "negate":
                return -x
            case "subtract" | "maximum" | "minimum":
                return getattr(torch, name)(x, self.parameter(x.shape[2], 1))
            case "divide":
                return x / (self.parameter(x.shape[3]) + 2)
            case "select":
                return torch.where(x < 0.25, x * x, self.parameter(channels, 1, 1))
            case _:
                return getattr(torch, name)(x)


def case(examples, shape, layers):
    x = Random(0, "train inputs").symmetric([examples, *shape])
    stack = Stack(layers)
    y = stack(x, training=True)
    F.mse_loss(y, Random(0, "train targets").symmetric(list(y.shape))).backward()
    return {
        "data": {"shape": shape, "train": examples, "test": 1, "outputs": y.shape[1]},
        "layers": layers,
        "predictions": sample(stack(x, training=False)),
        "gradients": {name: sample(parameter.grad) for name, parameter in stack.parameters.items()},
    }


def cases():
    return {name: case(*arguments) for name, arguments in CASES.items()}
