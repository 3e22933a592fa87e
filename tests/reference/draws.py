"""ddpipe's counter-based random numbers, so that reference files needn't hold their inputs."""

import math

import torch

MASK = 2**64 - 1


def _mix(bits: int) -> int:
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB & MASK
    return bits ^ (bits >> 31)


class Random:
    def __init__(self, seed: int, purpose: str, *streams: int) -> None:
        self.state = _mix(seed)
        for index in (*purpose.encode(), *streams):
            self.state = _mix(~self.bits(index) & MASK)

    def bits(self, index: int) -> int:
        return _mix(self.state + (index + 1) * 0x9E3779B97F4A7C15 & MASK)

    def below(self, index: int, bound: int) -> int:
        return self.bits(index) * bound >> 64

    def symmetric(self, shape: list[int], bound: float = 1.0) -> torch.Tensor:
        """Uniform within ±bound, rounded to f32 and held as f64."""
        values = [bound * (2 * (self.bits(i) >> 11) / 2**53 - 1) for i in range(math.prod(shape))]
        return torch.tensor(values, dtype=torch.float32).double().reshape(shape)

    def integers(self, shape: list[int], bound: int) -> torch.Tensor:
        return torch.tensor([self.below(i, bound) for i in range(math.prod(shape))]).reshape(shape)

    def permutation(self, count: int) -> list[int]:
        order = list(range(count))
        for last in range(count - 1, 0, -1):
            other = self.below(last, last + 1)
            order[last], order[other] = order[other], order[last]
        return order


def _mix32(bits: int) -> int:
    bits &= 2**32 - 1
    bits = (bits ^ (bits >> 16)) * 0x7FEB352D % 2**32
    bits = (bits ^ (bits >> 15)) * 0x846CA68B % 2**32
    return bits ^ (bits >> 16)


def device_uniform(step: int, stream: int, shape: list[int]) -> torch.Tensor:
    """What the tensor language's `Uniform` gives under seed 0."""
    key = Random(0, "uniform").bits(step) % 2**32
    bits = [_mix32(_mix32(i ^ key) + _mix32(key + stream)) for i in range(math.prod(shape))]
    return torch.tensor([(b >> 8) / 2**24 for b in bits]).reshape(shape)
