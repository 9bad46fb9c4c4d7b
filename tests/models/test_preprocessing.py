"""The oracle is each library's own transform, on images that are not square."""

import numpy as np
import pytest
import timm
import torchvision
import transformers
from PIL import Image

from saved_engine.data import Dataset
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
    "efficientnet": lambda: processor("EfficientNet", rescale_offset=True, include_top=True),
    "poolformer": lambda: processor("PoolFormer"),
    "levit": lambda: processor("Levit"),
    "blue first": lambda: processor("MobileViT", size={"shortest_edge": 288}),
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
    steps, transform = CASES[name]()
    noise = np.random.default_rng(0).integers(256, size=(70, 70, 3), dtype=np.uint8)
    image = Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC)
    mean, std = (np.reshape(values, (-1, 1, 1)) for values in (steps.mean, steps.std))
    expected = 255 * (
        np.asarray(transform(image))[:: -1 if name == "blue first" else 1] * std + mean
    )
    assert np.abs(prepare(to_pixels(image), steps.spec) - expected).mean() < 0.5  # of 255
    assert steps.notes(Dataset.from_images([image])) == ()


def test_a_way_of_preparing_that_we_do_not_match_is_mentioned():
    steps, _ = timm_model(crop_mode="border")
    image = Image.linear_gradient("L").resize((100, 400))
    assert "does not match" in steps.notes(Dataset.from_images([image]))[0]
