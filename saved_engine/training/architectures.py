"""Small networks that train from scratch in minutes on a CPU."""

import itertools
from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn

from saved_engine.data.images import ImageSpec

PATCHES_A_SIDE = 4


def scaled(units: int, width: float) -> int:
    return max(1, round(units * width))


class Block(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        stride = 1 if before == width else 2
        self.conv1, self.norm1 = nn.Conv2d(before, width, 3, stride, 1), nn.BatchNorm2d(width)
        self.conv2, self.norm2 = nn.Conv2d(width, width, 3, 1, 1), nn.BatchNorm2d(width)
        self.shortcut = nn.Sequential()
        if stride > 1:
            self.shortcut.extend([nn.Conv2d(before, width, 1, stride), nn.BatchNorm2d(width)])

    def forward(self, x: Tensor) -> Tensor:
        inner = self.norm1(self.conv1(x)).relu()
        return (self.norm2(self.conv2(inner)) + self.shortcut(x)).relu()


def resnet(image: ImageSpec, classes: int, width: float = 1.0) -> nn.Module:
    widths = [scaled(channels, width) for channels in (16, 16, 32, 32, 64, 64)]
    stem = nn.Sequential(
        nn.Conv2d(image.channels, widths[0], 3, 2, 1), nn.BatchNorm2d(widths[0]), nn.ReLU()
    )
    blocks = {f"block{n}": Block(*pair) for n, pair in enumerate(itertools.pairwise(widths), 1)}
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], classes))
    return nn.Sequential(OrderedDict(stem=stem, **blocks, head=head))


def deit(image: ImageSpec, classes: int, width: float = 1.0) -> nn.Module:
    from timm.models.vision_transformer import VisionTransformer

    return VisionTransformer(
        img_size=(image.height, image.width),
        patch_size=(image.height // PATCHES_A_SIDE, image.width // PATCHES_A_SIDE),
        in_chans=image.channels,
        num_classes=classes,
        embed_dim=4 * scaled(16, width),
        depth=4,
        num_heads=4,
        mlp_ratio=2,
    )


class StepsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2)


def cnn1d(shape: tuple[int, int], classes: int, width: float = 1.0) -> nn.Module:
    """For signals, whose longer axis is time."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    if shape[0] > shape[1]:
        layers |= {"turn": StepsLast(), "norm0": nn.BatchNorm1d(shape[1])}
    widths = [min(shape), *(scaled(channels, width) for channels in (32, 64, 64))]
    for n, (before, after) in enumerate(itertools.pairwise(widths), 1):
        layers[f"conv{n}"] = nn.Conv1d(before, after, 7, 2, 3)
        layers |= {f"norm{n}": nn.BatchNorm1d(after), f"relu{n}": nn.ReLU()}
    head = nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(widths[-1], classes))
    return nn.Sequential(OrderedDict(layers, head=head))


def mlp(features: int, classes: int, widths: tuple[int, ...] = (64, 64)) -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict(flatten=nn.Flatten())
    for n, pair in enumerate(itertools.pairwise((features, *widths)), 1):
        layers |= {f"hidden{n}": nn.Linear(*pair), f"relu{n}": nn.ReLU()}
    return nn.Sequential(OrderedDict(layers, head=nn.Linear(widths[-1], classes)))


def bert(vocabulary: int, classes: Sequence[str], width: float = 1.0) -> nn.Module:
    """BERT-tiny's shape, with random weights."""
    from transformers import BertConfig, BertForSequenceClassification

    hidden = 2 * scaled(64, width)
    sizes = {"hidden_size": hidden, "intermediate_size": 4 * hidden, "vocab_size": vocabulary}
    layers = {"num_attention_heads": 2, "num_hidden_layers": 2}
    config = BertConfig(id2label=dict(enumerate(classes)), **sizes, **layers)
    return BertForSequenceClassification(config)
