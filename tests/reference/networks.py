"""ddpipe's models as PyTorch modules with the same parameter names."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Activation = Callable[[Tensor], Tensor]


class Cnn5(nn.Module):
    def __init__(self, channels: int, width: int, classes: int, activation: Activation = F.relu):
        super().__init__()
        self.activation = activation
        for block, (before, after) in enumerate(pairwise([channels] + [width << i for i in range(4)]), 1):
            self.add_module(f"conv{block}", nn.Conv2d(before, after, 3, padding=1))
            self.add_module(f"bn{block}", nn.BatchNorm2d(after))
        self.fc = nn.Linear(8 * width, classes)

    def forward(self, x: Tensor) -> Tensor:
        for block in range(1, 5):
            x = self.activation(getattr(self, f"bn{block}")(getattr(self, f"conv{block}")(x)))
            if block > 1:
                x = F.max_pool2d(x, 2)
        return self.fc(F.max_pool2d(x, x.shape[2:]).flatten(1))


class Block(nn.Module):
    def __init__(self, before: int, after: int, stride: int):
        super().__init__()
        self.bn1 = nn.BatchNorm2d(before)
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(after)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.shortcut = nn.Conv2d(before, after, 1, stride, bias=False) if stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        active = F.relu(self.bn1(x))
        y = self.conv2(F.relu(self.bn2(self.conv1(active))))
        return y + (x if self.shortcut is None else self.shortcut(active))


class Resnet18(nn.Module):
    def __init__(self, channels: int, width: int, classes: int):
        super().__init__()
        self.stem = nn.Conv2d(channels, width, 3, padding=1, bias=False)
        for stage, (before, after) in enumerate(pairwise([width] + [width << i for i in range(4)]), 1):
            blocks = Block(before, after, 1 if stage == 1 else 2), Block(after, after, 1)
            self.add_module(f"layer{stage}", nn.Sequential(*blocks))
        self.fc = nn.Linear(8 * width, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        for stage in range(1, 5):
            x = getattr(self, f"layer{stage}")(x)
        return self.fc(x.mean((2, 3)))


class Mlp(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int):
        super().__init__()
        self.fc1 = nn.Linear(inputs, hidden)
        self.fc2 = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(torch.relu(self.fc1(x.flatten(1))))


class EveryLayer(nn.Module):
    """Pools an odd size and then an even one."""

    def __init__(self, activation: Activation):
        super().__init__()
        self.activation = activation
        self.stem = nn.Conv2d(2, 4, 5)
        self.conv2 = nn.Conv2d(4, 4, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(4)
        self.conv3 = nn.Conv2d(4, 6, 3, 2, 1)
        self.conv4 = nn.Conv2d(4, 6, 1)
        self.conv5 = nn.Conv2d(6, 5, 2, padding=1)
        self.fc1 = nn.Linear(5, 7)
        self.fc2 = nn.Linear(7, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = F.avg_pool2d(self.stem(x), 2)
        x = x + self.bn1(self.conv2(x)).tanh()
        x = self.conv3(x).sigmoid() + self.conv4(F.avg_pool2d(x, 2))
        return self.fc2(self.activation(self.fc1(F.max_pool2d(self.conv5(x), 2).mean((2, 3)))))


class SmallCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(2, 5, 3, padding=2, bias=False)
        self.bn1 = nn.BatchNorm2d(5)
        self.fc1 = nn.Linear(5, 4)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc1(F.adaptive_max_pool2d(F.relu(self.bn1(self.conv1(x))), 1).flatten(1))
