"""Encoded images, in a folder, a zip or a hub data set, as a lazy `Dataset`."""

import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from saved_engine import limits
from saved_engine.data.class_names import label_text, sorted_classes
from saved_engine.data.dataset import Dataset, make_rows
from saved_engine.data.image_sets import DECODERS, ImageSet
from saved_engine.data.images import IMAGE_SUFFIXES, open_image, to_pixels
from saved_engine.data.keys import image_key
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


def folder_files(folder: Path) -> list[File]:
    """Every visible file under `folder`. Links are followed, each folder once."""
    files, seen = [], set()
    for parent, children, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        children[:] = [
            child
            for child in sorted(children)
            if _visible(child) and os.path.realpath(Path(parent, child)) not in seen
        ]
        for path in (Path(parent, name).absolute() for name in names if _visible(name)):
            relative = os.fsencode(path.relative_to(folder.absolute()).as_posix())
            size = path.stat().st_size if path.is_file() else 0
            files.append(
                File(PurePosixPath(relative.decode(errors="replace")), size, path.read_bytes)
            )
        limits.check_rows(len(files), folder.name)
    return files


def zip_files(archive: zipfile.ZipFile, name: str) -> list[File]:
    """Every visible file in a zip, which stays open for as long as they are kept."""
    members = [
        (PurePosixPath(member.filename.replace("\\", "/")), member)
        for member in archive.infolist()
        if not member.filename.endswith(("/", "\\"))
    ]
    return [
        File(path, member.file_size, partial(read_member, archive, member, name))
        for path, member in members
        if all(map(_visible, path.parts))
    ]


def is_image(file: File) -> bool:
    """Whether the file is named like an image."""
    return file.path.suffix.lower() in IMAGE_SUFFIXES


def has_class_folders(files: list[File]) -> bool:
    tops = _top_folders(_of_split(_unwrap(list(filter(is_image, files))), None))
    return len(tops) > 1 and not all(_NO_CLASS.fullmatch(top) for top in tops)


def read_image_files(
    files: list[File], name: str, progress: Progress, split: str | None = None
) -> Dataset:
    """Each image is labelled with the top subfolder that it lies in, if any."""
    images = sorted(filter(is_image, files), key=lambda file: file.path.parts)
    if not images:
        raise InputError(
            f"{name} holds no images. Put PNG or JPEG files in one subfolder for each class."
        )
    chosen = _of_split(_unwrap(images), split)
    skipped = Counter(
        {
            "not an image file": len(files) - len(images),
            f"outside the {split or 'train'} folder": len(images) - len(chosen),
        }
    )
    labels = [label_text(file.path.parts[0]) if file.path.parent.name else "" for file in chosen]
    data = scan_files(chosen, labels, name, progress)
    return replace(data, skipped=dict(skipped + Counter(data.skipped)))


def scan_files(files: list[File], labels: list[str], name: str, progress: Progress) -> Dataset:
    limits.check_classes(len(set(labels) - {""}), name)

    def read(position: int) -> bytes:
        file = files[position]
        return file.read() if 0 < file.size <= limits.MAX_IMAGE_BYTES else b""

    return scan_images(read, labels, [str(file.path) for file in files], name, progress)


def scan_images(
    read: Callable[[int], bytes],
    labels: Sequence[str],
    names: Sequence[str],
    name: str,
    progress: Progress,
) -> Dataset:
    """Decode each image once, for its key and shape, and keep only the means to read it again."""

    def load(position: int) -> np.ndarray:
        try:
            return to_pixels(open_image(read(position)))
        except (InputError, OSError) as error:
            raise InputError(f"Cannot read {names[position]} in {name}: {error}") from error

    def describe(position: int) -> tuple[int, tuple[int, ...]] | None:
        try:
            pixels = load(position)
        except InputError:
            return None
        return image_key(pixels), pixels.shape

    found = {}
    with ThreadPoolExecutor(DECODERS) as pool:
        for start in range(0, len(labels), _BATCH):
            batch = range(start, min(start + _BATCH, len(labels)))
            described = zip(batch, pool.map(describe, batch), strict=True)
            found.update({position: facts for position, facts in described if facts})
            progress("Reading images", batch.stop, len(labels))
    kept = list(found)
    keys, shapes = [key for key, _ in found.values()], [shape for _, shape in found.values()]
    rows = make_rows([labels[i] for i in kept], keys, [names[i] for i in kept], kept)
    images = ImageSet.lazy(load, kept, np.array(shapes, dtype=np.int64))
    skipped = +Counter({DAMAGED_IMAGE: len(labels) - len(kept)})
    return Dataset(name, IMAGES, rows, images, sorted_classes(rows["label"]), dict(skipped))


def _visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_FILES


def _unwrap(images: list[File]) -> list[File]:
    """Drop the folders that only wrap the class folders, as zipping a folder leaves them."""
    while len(_top_folders(images)) == 1 and any(len(file.path.parts) > 2 for file in images):
        images = [
            replace(file, path=PurePosixPath(*file.path.parts[1:] or file.path.parts))
            for file in images
        ]
    return images


def _of_split(images: list[File], split: str | None) -> list[File]:
    """Of train/ beside test/, the first unless another is named: these are not classes."""
    tops = sorted(folder.lower() for folder in _top_folders(images))
    if not split and (len(tops) < 2 or not set(tops) <= _SPLITS):
        return images
    wanted = split or next((top for top in tops if top.startswith("train")), tops[0])
    if wanted.lower() not in tops:
        raise InputError(f"There is no split {wanted!r}. The folders are: {', '.join(tops)}.")
    own = [file for file in images if file.path.parts[0].lower() == wanted.lower()]
    return _unwrap([replace(file, path=PurePosixPath(*file.path.parts[1:])) for file in own])


def _top_folders(images: list[File]) -> set[str]:
    return {file.path.parts[0] for file in images if file.path.parent.name}
