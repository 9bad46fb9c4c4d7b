"""Pictures. Their pixels lie in [0, 1] until the network normalises them."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from saved_engine.data.images import as_shares, open_image, to_pixels
from saved_engine.data.kinds.kind import Feed, InputParts, Kind, numbers_in
from saved_engine.data.near_copies import Links, vector_links
from saved_engine.data.pictures import data_url
from saved_engine.errors import InputError

if TYPE_CHECKING:
    from saved_engine.data.copies import ModelView
    from saved_engine.data.dataset import Dataset
    from saved_engine.models.model import Model

GRID_SIDE, IMAGES_AT_ONCE = 12, 256
AVERAGED = 64  # images, for one that stands for none


class Images(Kind):
    prompt = "An image"
    model_options = ("mean", "std", "size")
    has_pixels = is_drawn = True

    def parsed(self, given: Any, like: "Dataset") -> Image.Image | np.ndarray:
        if not isinstance(given, str | Path):
            return given if isinstance(given, Image.Image) else numbers_in(given, 3)
        if not Path(given).is_file():
            raise InputError(f"This model reads images, and there is no file '{given}'.")
        return open_image(Path(given).read_bytes())

    def copies(self, data: "Dataset", view: "ModelView") -> Links:
        """By mean brightness on a coarse grid, which hides compression and resizing."""
        spec, parts = view.image or data.native_spec(), []
        for start in range(0, len(data), IMAGES_AT_ONCE):
            pixels = data.images[start : start + IMAGES_AT_ONCE].pixels(spec)
            for axis in (2, 3):
                side = pixels.shape[axis]
                edges = np.linspace(0, side, min(side, GRID_SIDE) + 1).astype(int)
                sums = np.add.reduceat(pixels, edges[:-1], axis, dtype=np.float32)
                pixels = (sums.swapaxes(axis, -1) / np.diff(edges)).swapaxes(axis, -1)
            parts.append(pixels.reshape(len(pixels), -1).astype(np.float32))
        cells = np.concatenate(parts)
        return vector_links(cells, cells.std(0).mean(), len(data.classes))

    def encoded(self, model: "Model", data: "Dataset") -> np.ndarray:
        assert model.image
        return data.pixels(model.image)

    def search_radius(self, spread: float) -> float:
        return 8 / 255

    def parts(self, model: "Model", one: "Dataset", data: "Dataset") -> InputParts:
        some = data.subset(np.linspace(0, len(data) - 1, AVERAGED).astype(int))
        return InputParts(baseline=self.encoded(model, some).mean(0) / 255)

    def by_part(self, values: np.ndarray, parts: InputParts) -> np.ndarray:
        return values.sum(0)

    def feed(self, encoded: np.ndarray) -> Feed:
        return {"pixels": np.ascontiguousarray(as_shares(encoded))}

    def feeding(self, model: "Model") -> tuple[dict[str, Any], list[str]]:
        assert model.image
        about = {
            "inputs": {"pixels": "float32 [batch, {}, {}, {}]".format(*model.image.shape)},
            **asdict(model.image),
            "normalisation_inside": model.normalisation,
            "notes": "Pixels are in [0, 1], grey or RGB; the file normalises them itself. Scale "
            "an image of another size until it covers size / crop and cut out its centre. If "
            "squash is true, stretch it to that size first; if crop is null, only stretch it.",
        }
        zeros = f"np.zeros({(2, *model.image.shape)}, np.float32)"
        return about, ["", f'inputs = {{"pixels": {zeros}}}  # your images, in [0, 1]']

    def shown(self, data: "Dataset", row: int, side: int = 112) -> str:
        return data_url(to_pixels(data.images[row]) / 255, side)

    def shown_encoded(self, model: "Model", encoded: np.ndarray) -> str:
        return data_url(as_shares(encoded), side=96)

    def painted(
        self, one: "Dataset", names: list[str] | None, strengths: np.ndarray, tints: np.ndarray
    ) -> str:
        height, width = strengths.shape
        grey = np.asarray(one.images[0].convert("L").resize((width, height))) / 255
        weights, grey = 0.9 * strengths[..., None] ** 0.8, grey[..., None]
        pixels = (1 - weights) * (0.1 + 0.85 * grey) + weights * (0.7 + 0.5 * grey) * tints / 255
        url = data_url(np.moveaxis(pixels, -1, 0), 224)
        return f'<img alt="What each region speaks for" style="max-width: 100%" src="{url}">'
