"""The CIFAR-10 ResNet-20 of He et al. (2016), standing for a module that a user wrote.

    saved decompose --model benchmarks/resnet20.py:build --weights WEIGHTS --data DATA

The names fit the weights of akamaster/pytorch_resnet_cifar10. The module takes RGB in [0, 1] and
normalises it itself, so it needs no --mean or --std.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Block(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        self.added = (width - before) // 2  # zero channels on each side of the shortcut
        self.conv1 = nn.Conv2d(before, width, 3, width // before, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)))))
        if self.added:
            x = F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.added, self.added))
        return F.relu(inner + x)


class ResNet20(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(STD).view(3, 1, 1), persistent=False)
        self.conv1, self.bn1 = nn.Conv2d(3, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16)
        self.layer1, self.layer2, self.layer3 = _stage(16, 16), _stage(16, 32), _stage(32, 64)
        self.linear = nn.Linear(64, 10)

    def forward(self, pixels: Tensor) -> Tensor:
        x = F.relu(self.bn1(self.conv1((pixels - self.mean) / self.std)))
        return self.linear(self.layer3(self.layer2(self.layer1(x))).mean((2, 3)))


def _stage(before: int, width: int) -> nn.Sequential:
    return nn.Sequential(Block(before, width), Block(width, width), Block(width, width))


def build() -> nn.Module:
    return ResNet20()
