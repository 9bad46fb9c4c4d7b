"""Encoded images, in a folder, a zip or a hub data set, as a lazy `Dataset`."""

import os
import re
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from saved_engine import limits
from saved_engine.data.class_names import label_text
from saved_engine.data.dataset import Dataset, built
from saved_engine.data.headers import of_split
from saved_engine.data.image_sets import DECODERS, ImageSet
from saved_engine.data.images import IMAGE_SUFFIXES, open_image, to_pixels
from saved_engine.data.keys import image_key, text_key
from saved_engine.data.kinds import IMAGES
from saved_engine.data.skipping import DAMAGED_IMAGE
from saved_engine.errors import InputError
from saved_engine.progress import Progress
from saved_engine.storage.archives import read_member

_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini"}
_SPLITS = {"train", "test", "val", "valid", "validation", "training", "testing"}
_NO_CLASS = re.compile(r"(train|test|val|image|img|data|part).*", re.IGNORECASE)
_BATCH = 256


@dataclass(frozen=True)
class File:
    """A file that has not been read yet."""

    path: PurePosixPath  # relative to its folder or zip
    size: int
    read: Callable[[], bytes]

    @classmethod
    def at(cls, path: Path, name: PurePosixPath) -> "File":
        return cls(name, path.stat().st_size if path.is_file() else 0, path.absolute().read_bytes)


def folder_files(folder: Path) -> list[File]:
    """Every visible file under `folder`. Links are followed, each folder once."""
    files, seen = [], set()
    for parent, children, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        visible = sorted(filter(_visible, children))
        children[:] = [one for one in visible if os.path.realpath(Path(parent, one)) not in seen]
        for path in (Path(parent, name) for name in names if _visible(name)):
            relative = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace")
            files.append(File.at(path, PurePosixPath(relative)))
    return files


def zip_files(archive: zipfile.ZipFile, name: str) -> list[File]:
    """Every visible file in a zip, which stays open for as long as they are kept."""
    files = []
    for member in archive.infolist():
        path = PurePosixPath(written := member.filename.replace("\\", "/"))
        if not written.endswith("/") and all(map(_visible, path.parts)):
            files.append(File(path, member.file_size, partial(read_member, archive, member, name)))
    return files


def is_image(file: File) -> bool:
    """Whether the file is named like an image."""
    return file.path.suffix.lower() in IMAGE_SUFFIXES


def has_class_folders(files: list[File]) -> bool:
    tops = _top_folders(_of_split(_unwrap(list(filter(is_image, files))), None))
    return len(tops) > 1 and not all(_NO_CLASS.fullmatch(top) for top in tops)


def in_class_folders(files: list[File], name: str, split: str | None) -> Dataset:
    """Each image is labelled with the top subfolder that it lies in, if any."""
    images = sorted(filter(is_image, files), key=lambda file: file.path.parts)
    if not images:
        raise InputError(f"{name} holds no images. Put them in one subfolder for each class.")
    chosen = _of_split(_unwrap(images), split)
    labels = [label_text(file.path.parts[0]) if file.path.parent.name else "" for file in chosen]
    skipped = {"not an image file": len(files) - len(images)}
    skipped[f"outside the {split or 'train'} folder"] = len(images) - len(chosen)
    return of_files(chosen, labels, name).skipping(skipped)


def of_files(files: list[File], labels: Any, name: str) -> Dataset:
    def read(position: int) -> bytes:
        return files[position].read() if 0 < files[position].size <= limits.MAX_IMAGE_BYTES else b""

    return undecoded(read, labels, [str(file.path) for file in files], name)


def undecoded(read: Callable[[int], bytes], labels: Any, names: list[str], name: str) -> Dataset:
    """Enough to match labels and to choose rows. Until `decoded`, a key is that of the name."""

    def load(position: int) -> np.ndarray:
        try:
            return to_pixels(open_image(read(position)))
        except (InputError, OSError) as error:
            raise InputError(f"Cannot read {names[position]} in {name}: {error}") from error

    keys = (text_key(own or str(at)) for at, own in enumerate(names))
    images = ImageSet.lazy(load, range(len(names)), np.zeros((len(names), 3)))
    return replace(built(IMAGES, labels, keys, images, names), name=name)


def is_undecoded(data: Dataset) -> bool:
    return data.kind.has_pixels and not data.images.shapes.all()


def decoded(data: Dataset, progress: Progress) -> Dataset:
    """Decode each image once, for its key and shape, and keep only the means to read it again."""
    if not is_undecoded(data):
        return data

    def describe(position: int) -> tuple[int, tuple[int, ...], bool]:
        with suppress(InputError):
            pixels = data.images.load(position)
            return image_key(pixels), pixels.shape, pixels.dtype != np.uint8
        return 0, (0, 0, 0), False

    found, positions = list[Any](), data.images.positions.tolist()
    with ThreadPoolExecutor(DECODERS) as pool:
        for start in range(0, len(data), _BATCH):
            found += pool.map(describe, positions[start : start + _BATCH])
            progress("Reading images", len(found), len(data))
    keys, shapes, deep = zip(*found, strict=True)
    images = ImageSet.lazy(data.images.load, positions, shapes, any(deep))
    data = replace(data, rows=data.rows.assign(key=np.array(keys, np.uint64)), items=images)
    return data.only(images.shapes[:, 0] > 0, DAMAGED_IMAGE).with_rows()


def _visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_FILES


def _unwrap(images: list[File]) -> list[File]:
    """Drop the folders that only wrap the class folders, as zipping a folder leaves them."""
    while len(_top_folders(images)) == 1 and any(len(file.path.parts) > 2 for file in images):
        images = list(map(_inner, images))
    return images


def _of_split(images: list[File], split: str | None) -> list[File]:
    """Of train/ beside test/, the first unless another is named: these are not classes."""
    tops = {folder.lower(): folder for folder in sorted(_top_folders(images))}
    if not split and (len(tops) < 2 or not set(tops) <= _SPLITS):
        return images
    wanted = of_split(tops, split and split.lower(), "The folder")
    own = [file for file in images if file.path.parts[0] == wanted]
    return _unwrap(list(map(_inner, own)))


def _inner(file: File) -> File:
    return replace(file, path=PurePosixPath(*file.path.parts[1:] or file.path.parts))


def _top_folders(images: list[File]) -> set[str]:
    return {file.path.parts[0] for file in images if file.path.parent.name}
