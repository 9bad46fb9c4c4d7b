"""One image: decoding it as a viewer would show it, and bringing it to a model's shape."""

import io
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from saved_engine import limits
from saved_engine.errors import InputError

# Formats are listed because Pillow would otherwise hand some (EPS) to another program.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
_EXTENSIONS = "png jpg jpeg jfif webp bmp gif tif tiff ppm pgm pbm avif"
GREY = np.array([0.299, 0.587, 0.114], np.float32)  # of red, green and blue, as in Pillow
IMAGE_SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())


@dataclass(frozen=True)
class ImageSpec:
    """The shape a model takes, and how another image is brought to it.

    The image is scaled until it covers size / `crop`, then its centre is cut out. With `squash`
    it is stretched to exactly that size first, and with `crop=None` it is only stretched. One that
    already has this height and width is left alone, so that preparing twice equals preparing once.
    """

    channels: int
    height: int
    width: int
    crop: float | None = 1.0
    interpolation: str = "bilinear"
    squash: bool = False
    round_down: bool = False  # an odd margin, as transformers does; torchvision rounds to even

    def __post_init__(self) -> None:
        if self.channels not in (1, 3) or min(self.height, self.width) < 1:
            raise InputError(f"Images need 1 or 3 channels and a positive size; got {self.shape}.")
        if self.crop is not None and not 0 < self.crop <= 1:
            raise InputError(f"crop is {self.crop}; use a share in (0, 1], or None to squash.")
        known = [method.name.lower() for method in Image.Resampling]
        if self.interpolation not in known:
            raise InputError(f"Unknown interpolation {self.interpolation!r}; use one of {known}.")

    @property
    def shape(self) -> tuple[int, int, int]:
        """(channels, height, width)."""
        return self.channels, self.height, self.width

    def of_side(self, side: int | None) -> "ImageSpec":
        return replace(self, height=side, width=side) if side else self

    def to_json(self) -> dict[str, Any]:
        """This is part of a model's id, which holds a flag only if it is set."""
        return {name: to for name, to in asdict(self).items() if to is not False}


def open_image(data: bytes) -> Image.Image:
    """Decode a file's bytes to an upright grey or RGB image."""
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height <= limits.MAX_IMAGE_PIXELS:
            return as_shown(image)
    except Image.DecompressionBombError:
        pass
    except Exception as error:  # each format's decoder raises its own
        raise InputError("The file is damaged or is not an image. Use PNG or JPEG.") from error
    raise InputError(f"The image has more than {limits.MAX_IMAGE_PIXELS:,} pixels. Scale it down.")


def as_shown(image: Image.Image) -> Image.Image:
    """Apply the EXIF rotation, put transparency on white, and reduce to grey or RGB."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # grey of more than 8 bits
        return image
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image.convert(mode)


def to_pixels(image: Image.Image) -> np.ndarray:
    """[channel, height, width] as uint8 or, if 8 bits would lose detail, as float32 in [0, 1]."""
    values = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    if values.dtype == np.uint8:
        return values
    values = np.nan_to_num(values.astype(np.float32))
    # Floats and 32-bit integers state no range, so it is the usual one that holds the values.
    usual = {"F": (1, 255), "I": (255,)}.get(image.mode, ())
    shares = (values / next((top for top in usual if values.max() < 2 * top), 65535)).clip(0, 1)
    return as_bytes(shares) if fits_bytes(shares) else shares


def fits_bytes(shares: np.ndarray) -> bool:
    return bool(np.abs(255 * shares - (255 * shares).round()).max(initial=0) < 1e-3)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else (255 * pixels).clip(0, 255).round().astype("u1")


def as_shares(pixels: np.ndarray) -> np.ndarray:
    """As float32 in [0, 1]. Any other floats stay as they are."""
    return pixels.astype(np.float32) / 255 if pixels.dtype == np.uint8 else pixels


def to_image(pixels: np.ndarray) -> Image.Image:
    """The inverse of `to_pixels`, in 8 bits."""
    return Image.fromarray(as_bytes(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0)))


def prepare(pixels: np.ndarray, spec: ImageSpec) -> np.ndarray:
    """Bring [channel, height, width] to `spec.shape`."""
    if pixels.shape == spec.shape:
        return pixels
    if pixels.dtype == np.uint8:
        image = to_image(pixels).convert("L" if spec.channels == 1 else "RGB")
        return to_pixels(_resize(image, spec))
    planes = [np.tensordot(GREY, pixels, 1)] if len(pixels) > spec.channels else pixels
    resized = np.stack([np.asarray(_resize(Image.fromarray(plane), spec)) for plane in planes])
    return np.broadcast_to(resized.clip(0, 1), spec.shape)


def _resize(image: Image.Image, spec: ImageSpec) -> Image.Image:
    """Round as torchvision's Resize and CenterCrop do, which pretrained models were scored with."""
    method = Image.Resampling[spec.interpolation.upper()]
    if spec.crop is None or image.size == (spec.width, spec.height):
        return image.resize((spec.width, spec.height), method)
    width, height = (int(side / spec.crop + 1e-9) for side in (spec.width, spec.height))
    if not spec.squash and image.width * height > image.height * width:
        width = image.width * height // image.height
    elif not spec.squash:
        height = image.height * width // image.width
    whole = int if spec.round_down else round
    left, top = whole((width - spec.width) / 2), whole((height - spec.height) / 2)
    box = (left, top, left + spec.width, top + spec.height)
    if width * height > limits.MAX_IMAGE_PIXELS:  # a thin strip: scale only the part that is kept
        x, y = image.width / width, image.height / height
        source = (box[0] * x, box[1] * y, box[2] * x, box[3] * y)
        return image.resize((spec.width, spec.height), method, box=source)
    return image.resize((width, height), method).crop(box)
