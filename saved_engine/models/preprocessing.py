"""How a model's own library prepares images, measured by giving it test pictures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from saved_engine.data.dataset import Dataset
from saved_engine.data.images import ImageSpec, prepare, to_pixels

TEST_SIZE = (900, 600)  # not square, so that stretching shows
COMPARED, MOST_DIFFERENCE = 3, 0.02  # images; a pixel's mean difference, of the range


@dataclass(frozen=True)
class Preprocessing:
    spec: ImageSpec | None  # None if images keep their size
    mean: list[float]  # of pixels in [0, 1]
    std: list[float]
    transform: Callable[[Image.Image], Any]  # the library's own
    blue_first: bool = False

    def pixels_by_library(self, image: Image.Image) -> np.ndarray:
        """[channel, height, width] in [0, 1]."""
        values = np.asarray(self.transform(image.convert("L" if len(self.mean) == 1 else "RGB")))
        mean, std = (np.reshape(part, (-1, 1, 1)) for part in (self.mean, self.std))
        return values[:: -1 if self.blue_first else 1] * std + mean

    def notes(self, data: Dataset) -> tuple[str, ...]:
        """Whether we prepare the user's own images as the library does."""
        for image in data.images[:COMPARED]:
            if self.spec is None or image.size == (self.spec.width, self.spec.height):
                continue  # it counts as prepared already
            ours = prepare(to_pixels(image), self.spec) / 255
            if (gap := np.abs(ours - self.pixels_by_library(image)).mean()) > MOST_DIFFERENCE:
                return (
                    f"The model's library prepares images in a way that SAVED does not match: "
                    f"pixels differ by {gap:.0%} of their range. Prepare them with that library, "
                    "and give them at the model's size.",
                )
        return ()


def for_model(module: Any, processor: Any) -> Preprocessing:
    """A transformers model that wants blue first is changed to take red first."""
    config = getattr(module.config, "vision_config", module.config)
    steps = of_processor(processor, getattr(config, "num_channels", 3))
    if steps.blue_first:
        module.base_model.register_forward_pre_hook(lambda _, given: (given[0].flip(1), *given[1:]))
    return steps


def of_processor(steps: Any, channels: int) -> Preprocessing:
    interpolation = Image.Resampling(int(getattr(steps, "resample", None) or 0)).name.lower()
    return measured(lambda image: steps(image)["pixel_values"][0], channels, interpolation)


def of_timm(module: Any) -> Preprocessing:
    from timm.data import create_transform, resolve_model_data_config

    stated = resolve_model_data_config(module)
    channels, *size = stated["input_size"]
    height, width = getattr(getattr(module, "patch_embed", None), "img_size", None) or size
    squash, crop = stated["crop_mode"] == "squash", min(1.0, stated["crop_pct"])
    spec = ImageSpec(channels, height, width, crop, stated["interpolation"], squash)
    steps = create_transform(**stated | {"input_size": spec.shape})
    return Preprocessing(spec, list(stated["mean"]), list(stated["std"]), steps)


def of_torchvision(steps: Any) -> Preprocessing:
    side = steps.crop_size[0]
    spec = ImageSpec(3, side, side, side / steps.resize_size[0], steps.interpolation.value)
    return Preprocessing(spec, list(steps.mean), list(steps.std), steps)


def measured(
    transform: Callable[[Image.Image], Any], channels: int, interpolation: str
) -> Preprocessing:
    """Black and white give the normalisation, and two ramps how much of each side is kept."""

    def seen(image: Image.Image) -> np.ndarray:
        return np.asarray(transform(image.convert("L" if channels == 1 else "RGB")), np.float64)

    black, white, red = (
        np.median(seen(Image.new("RGB", TEST_SIZE, colour)), (1, 2))
        for colour in ("black", "white", "red")
    )
    blue_first = bool(((red - black) / (white - black)).argmax() == 2)
    mean, std = (
        values.round(6)[:: -1 if blue_first else 1].tolist()
        for values in (-black / (white - black) + 0, 1 / (white - black))
    )
    ramp = Image.linear_gradient("L")
    down, across = (
        (seen(one.resize(TEST_SIZE, Image.Resampling.BILINEAR))[0] - black[0]) / (white - black)[0]
        for one in (ramp, ramp.transpose(Image.Transpose.TRANSPOSE))
    )
    height, width = down.shape
    if (width, height) == TEST_SIZE:
        return Preprocessing(None, mean, std, transform, blue_first)
    kept_down, kept_across = _share_kept(down.mean(1)), _share_kept(across.mean(0))
    squash, crop = kept_across > 0.85 * kept_down, min(1.0, height / round(height / kept_down))
    spec = ImageSpec(channels, height, width, crop, interpolation, squash, round_down=True)
    if squash and crop == 1:
        spec = ImageSpec(channels, height, width, None, interpolation)
    return Preprocessing(spec, mean, std, transform, blue_first)


def _share_kept(ramp: np.ndarray) -> float:
    """Of a ramp that had 256 levels."""
    inner = np.arange(1, len(ramp) - 1)
    return float(np.polyfit(inner, ramp[inner], 1)[0] * len(ramp) * 255 / 256)
