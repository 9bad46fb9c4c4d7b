"""How transformers, timm and torchvision each say that images should be prepared."""

from typing import Any

import numpy as np
from PIL import Image

from saved_engine.data.images import ImageSpec

Preprocessing = tuple[ImageSpec, list[float], list[float]]  # with mean and std of pixels in [0, 1]
SQUASHED_FROM = 384  # ConvNeXt's processor, which transformers' ResNets use, stops cropping here


def of_processor(steps: Any, channels: int) -> Preprocessing:
    interpolation = Image.Resampling(int(steps.resample)).name.lower()
    edge = steps.size.get("shortest_edge")
    height, width = (edge, edge) if edge else (steps.size["height"], steps.size["width"])
    crop, squash = None, False
    if getattr(steps, "do_center_crop", False):
        crop, squash = steps.crop_size["height"] / height, not edge
        height, width = steps.crop_size["height"], steps.crop_size["width"]
    elif edge:
        share = getattr(steps, "crop_pct", None)
        crop = None if share and edge >= SQUASHED_FROM else share or 1.0
    white = 255 * steps.rescale_factor if steps.do_rescale else 255
    stated = (steps.image_mean, steps.image_std) if steps.do_normalize else (0, 1)
    mean, std = ((np.atleast_1d(values) / white).tolist() for values in stated)
    return ImageSpec(channels, height, width, crop, interpolation, squash), mean, std


def of_timm(module: Any) -> Preprocessing:
    stated = module.pretrained_cfg
    channels, *size = stated["input_size"]
    height, width = getattr(getattr(module, "patch_embed", None), "img_size", None) or size
    squash = stated.get("crop_mode") == "squash"
    spec = ImageSpec(channels, height, width, stated["crop_pct"], stated["interpolation"], squash)
    return spec, list(stated["mean"]), list(stated["std"])


def of_torchvision(steps: Any) -> Preprocessing:
    side = steps.crop_size[0]
    spec = ImageSpec(3, side, side, side / steps.resize_size[0], steps.interpolation.value)
    return spec, list(steps.mean), list(steps.std)
