"""The oracle is each library's own transform, on images that are not square."""

import numpy as np
import pytest
import timm
import torchvision
import transformers
from PIL import Image

from saved_engine.data.images import prepare, to_pixels
from saved_engine.models import preprocessing


def processor(name, **settings):
    steps = getattr(transformers, f"{name}ImageProcessor")(**settings)
    return preprocessing.of_processor(steps, 3), lambda image: steps(image)["pixel_values"][0]


def timm_model(**changes):
    module = timm.create_model("test_resnet", pretrained_cfg_overlay=changes)
    steps = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    return preprocessing.of_timm(module), steps


def torchvision_model(name):
    steps = torchvision.models.get_model_weights(name)["DEFAULT"].transforms()
    return preprocessing.of_torchvision(steps), steps


CASES = {
    "vit": lambda: processor("ViT"),
    "deit, which squashes and then crops": lambda: processor("DeiT"),
    "resnet": lambda: processor("ConvNext", size={"shortest_edge": 224}, crop_pct=0.875),
    "resnet, large": lambda: processor("ConvNext", size={"shortest_edge": 384}),
    "shortest edge, then a crop": lambda: processor("Bit"),
    "not rescaled": lambda: processor("ViT", do_rescale=False, image_mean=120.0, image_std=60.0),
    "not normalised": lambda: processor("ViT", do_normalize=False),
    "timm": timm_model,
    "timm, squashing": lambda: timm_model(crop_mode="squash", crop_pct=0.9),
    "torchvision": lambda: torchvision_model("resnet50"),
    "torchvision, bicubic": lambda: torchvision_model("efficientnet_b0"),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("size", [(300, 420), (390, 260)])
def test_an_image_is_prepared_as_its_models_library_would(name, size):
    (spec, mean, std), transform = CASES[name]()
    noise = np.random.default_rng(0).integers(256, size=(70, 70, 3), dtype=np.uint8)
    image = Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC)
    mean, std = (np.reshape(values, (-1, 1, 1)) for values in (mean, std))
    expected = 255 * (np.asarray(transform(image)) * std + mean)
    assert np.abs(prepare(to_pixels(image), spec) - expected).mean() < 0.5  # of 255
