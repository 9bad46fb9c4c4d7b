"""The three small networks. Each is a sequence of named layers that ends in one number."""

import math
from collections import OrderedDict

import torch
from torch import Tensor, nn

from saved_engine.labs.kernel.deep.images import SIDE

PATCH = 4


def build_network(name: str, channels: int, width: int) -> nn.Sequential:
    """A fresh network for [input, channels, SIDE, width] images."""
    layers = {"convnet": _convnet, "resnet": _resnet, "vit": _vit}[name](channels, width)
    return nn.Sequential(OrderedDict(layers))


def _convnet(channels: int, width: int) -> dict[str, nn.Module]:
    def convolution(n_in: int, n_out: int, stride: int) -> nn.Module:
        layer = nn.Conv2d(n_in, n_out, 3, stride, padding=1)
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        assert layer.bias is not None
        nn.init.zeros_(layer.bias)
        return nn.Sequential(layer, nn.ReLU(inplace=True))

    n_flat = 32 * math.ceil(SIDE / 4) * math.ceil(width / 4)
    return {
        "conv 1": convolution(channels, 16, 1),
        "conv 2": convolution(16, 32, 2),
        "conv 3": convolution(32, 32, 2),
        "dense": nn.Sequential(nn.Flatten(), nn.Linear(n_flat, 128), nn.ReLU()),
        "output": nn.Linear(128, 1),
    }


def _normed(n_in: int, n_out: int, size: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(n_in, n_out, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(n_out))


class _BasicBlock(nn.Module):
    def __init__(self, n_in: int, n_out: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            _normed(n_in, n_out, 3, stride), nn.ReLU(inplace=True), _normed(n_out, n_out, 3, 1)
        )
        self.skip = nn.Identity() if stride == 1 else _normed(n_in, n_out, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.branch(x) + self.skip(x))


def _resnet(channels: int, width: int) -> dict[str, nn.Module]:
    return {
        "stem": nn.Sequential(_normed(channels, 16, 3, 1), nn.ReLU(inplace=True)),
        "block 1": _BasicBlock(16, 16, 1),
        "block 2": _BasicBlock(16, 32, 2),
        "block 3": _BasicBlock(32, 64, 2),
        "pooled": nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        "output": nn.Linear(64, 1),
    }


class _Patches(nn.Module):
    """[input, channel, SIDE, width] → [input, patch, 64], with learned positions."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        extra = -width % PATCH
        self.pad = nn.ZeroPad2d((extra // 2, extra - extra // 2, 1, 1))
        self.embed = nn.Conv2d(channels, 64, PATCH, stride=PATCH)
        n_patches = math.ceil(SIDE / PATCH) * math.ceil(width / PATCH)
        self.positions = nn.Parameter(0.5 * torch.randn(n_patches, 64))

    def forward(self, x: Tensor) -> Tensor:
        patches: Tensor = self.embed(self.pad(x))
        return patches.flatten(2).transpose(1, 2) + self.positions


class _MeanPool(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=1)


def _vit(channels: int, width: int) -> dict[str, nn.Module]:
    def block() -> nn.Module:
        return nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True, norm_first=True)

    return {
        "patches": _Patches(channels, width),
        "block 1": block(),
        "block 2": block(),
        "pooled": _MeanPool(),
        "output": nn.Linear(64, 1),
    }
