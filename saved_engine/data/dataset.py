"""The one form that all data takes once it is read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from saved_engine.data.arrays import as_pixels, as_vectors
from saved_engine.data.class_names import cell_text, name_labels, sorted_classes
from saved_engine.data.headers import listed
from saved_engine.data.image_sets import ImageSet
from saved_engine.data.images import ImageSpec, as_shown, to_pixels
from saved_engine.data.keys import image_key, text_key, vector_key
from saved_engine.data.kinds import IMAGES, TEXT, VECTORS, Kind
from saved_engine.data.numbers import to_numbers
from saved_engine.errors import InputError

__all__ = ["Dataset", "ImageSpec", "concat", "make_rows"]

PATH = "path"
NATIVE_SIDE = 64  # the longest side at which training from scratch is quick on a CPU


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs of one kind, with their labels.

    `rows` has a RangeIndex and four columns:
    row    position among the source's data rows or image files, from 0
    label  a name from `classes`, or "" when unlabelled
    key    uint64 hash of the content alone (see `keys`)
    text   the sentence, the image's relative file name, or ""
    """

    name: str
    kind: Kind
    rows: pd.DataFrame = field(repr=False)
    items: ImageSet | np.ndarray | None = field(repr=False)  # vectors are float32 [row, feature]
    classes: tuple[str, ...]
    skipped: dict[str, int] = field(default_factory=dict)  # reason in words -> count
    features: tuple[str, ...] = ()  # the columns that vectors came from, if from a table
    numbered: bool = False  # the source gives each class a number: its position in `classes`
    columns: pd.DataFrame | None = field(default=None, repr=False)  # the table's others, as text
    notes: tuple[str, ...] = ()  # on how it was read; not stored
    left_out: int = 0  # columns that its owner has, and that did not travel

    @classmethod
    def from_texts(cls, texts: Iterable[str], labels: Any = None) -> "Dataset":
        """Sentences, one row each."""
        sentences = [cell_text(text) for text in texts]
        names, classes = name_labels(labels, len(sentences))
        rows = make_rows(names, [text_key(text) for text in sentences], sentences)
        return cls("texts", TEXT, rows, None, classes)

    @classmethod
    def from_arrays(
        cls, array: Any, labels: Any = None, class_names: Iterable[Any] | None = None
    ) -> "Dataset":
        """Vectors [N, F], or images (NHW, NHWC or NCHW) as bytes or as floats in [0, 1]."""
        array = np.atleast_1d(np.asarray(array))
        names, classes = name_labels(labels, len(array), class_names)
        numbered = class_names is not None
        if array.ndim == 2:
            vectors = as_vectors(array)
            rows = make_rows(names, [vector_key(vector) for vector in vectors])
            return cls("vectors", VECTORS, rows, vectors, classes, numbered=numbered)
        pixels = as_pixels(array)
        rows = make_rows(names, [image_key(image) for image in pixels])
        return cls("images", IMAGES, rows, ImageSet.of_array(pixels), classes, numbered=numbered)

    @classmethod
    def from_images(cls, pil_images: Iterable[Image.Image], labels: Any = None) -> "Dataset":
        """PIL images of any sizes and modes."""
        pixels = [to_pixels(as_shown(image)) for image in pil_images]
        names, classes = name_labels(labels, len(pixels))
        shapes = np.array([image.shape for image in pixels], dtype=np.int64)
        images = ImageSet.lazy(pixels.__getitem__, range(len(pixels)), shapes)
        rows = make_rows(names, [image_key(image) for image in pixels])
        return cls("images", IMAGES, rows, images, classes)

    @classmethod
    def of_one(cls, given: Any, kind: Kind) -> "Dataset":
        """A sentence; an image, its file or its array; or numbers, also as text with commas."""
        if isinstance(given, Dataset):
            if len(given) != 1:
                raise InputError(f"{given.name} has {len(given):,} rows. Give one.")
            return given
        if isinstance(one := kind.parsed(given), np.ndarray):
            return cls.from_arrays(one)
        return cls.from_texts([one]) if isinstance(one, str) else cls.from_images([one])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def images(self) -> ImageSet:
        """`items`, for code that needs images."""
        if not isinstance(self.items, ImageSet):
            raise InputError(f"{self.name} holds {self.kind} data, and images are needed here.")
        return self.items

    @property
    def has_paths(self) -> bool:
        return self.kind.has_pixels and bool((self.rows["text"] != "").any())

    def shown(self, row: int, side: int = 112) -> str:
        """As text or, if its kind `is_drawn`, as the address of a picture."""
        return self.kind.shown(self, row, side)

    def subset(self, indices: Sequence[int] | np.ndarray | pd.Series) -> "Dataset":
        """The rows at these positions (or under this boolean mask). `classes` and `row` stay."""
        chosen = np.arange(len(self))[np.asarray(indices) if len(indices) else slice(0)]
        items = None if self.items is None else self.items[chosen]
        rows, columns = (
            None if table is None else table.iloc[chosen].reset_index(drop=True)
            for table in (self.rows, self.columns)
        )
        return replace(self, rows=rows, items=items, columns=columns)

    def shareable(self, with_columns: Sequence[str] = ()) -> "Dataset":
        """With only its inputs, its labels and these columns. Images' paths are the column PATH."""
        own = [*([] if self.columns is None else self.columns), *[PATH] * self.has_paths]
        if unknown := [name for name in with_columns if name not in own]:
            choices = f"It has: {listed(own)}." if own else "It has only inputs and labels."
            raise InputError(f"{self.name} has no other column '{unknown[0]}'. {choices}")
        hides_paths = self.has_paths and PATH not in with_columns
        rows = self.rows.assign(text="") if hides_paths else self.rows
        named = [] if self.columns is None else [n for n in self.columns if n in with_columns]
        columns = self.columns[named] if self.columns is not None and named else None
        left_out = self.left_out + len(set(own) - set(with_columns))
        return replace(self, rows=rows, columns=columns, left_out=left_out)

    def counts(self) -> dict[str, int]:
        """Rows per class, in the order of `classes`."""
        found = self.rows["label"].value_counts()
        return {name: int(found.get(name, 0)) for name in self.classes}

    def label_indices(self, classes: Sequence[str]) -> np.ndarray:
        """[row] each label's position in `classes`, or -1 where it has none."""
        return pd.Index(classes).get_indexer(self.rows["label"]).astype(np.int64)

    def with_features(self, features: Sequence[str]) -> "Dataset":
        """Vectors of these columns, in this order. Columns without names stay as they are."""
        if not (features and self.features and isinstance(self.items, np.ndarray)):
            return self
        if tuple(features) == self.features:
            return self
        others = self.rows[[]] if self.columns is None else self.columns
        left_out = [name for name in features if name not in self.features]
        if absent := [name for name in left_out if name not in others]:
            raise InputError(
                f"The columns of {self.name} differ from the other data's in {listed(absent)}. "
                "Give both the same columns."
            )
        found, vectors = [*self.features, *left_out], self.items
        if left_out:
            vectors = as_vectors(np.hstack([vectors, to_numbers(others[left_out], self.name)]))
        vectors = vectors.take([found.index(name) for name in features], axis=1)
        rows = self.rows.assign(key=np.array(list(map(vector_key, vectors)), dtype=np.uint64))
        notes = self.notes
        if set(features) != set(self.features):
            notes += (f"The model reads the columns that it was trained on: {listed(features)}.",)
        return replace(self, rows=rows, items=vectors, features=tuple(features), notes=notes)

    def pixels(self, spec: ImageSpec) -> np.ndarray:
        """uint8 [row, channel, height, width]. It may be the data's own array: do not write."""
        return self.images.pixels(spec)

    def native_spec(self) -> ImageSpec:
        """A shape to train from scratch at: the images' own if small and shared, else a square."""
        shapes = self.images.shapes
        channels, height, width = int(shapes[:, 0].max()), int(shapes[0, 1]), int(shapes[0, 2])
        if (shapes[:, 1:] == (height, width)).all() and max(height, width) <= NATIVE_SIDE:
            return ImageSpec(channels, height, width)
        typical = int(np.median(shapes[:, 1:].min(axis=1)))
        side = min(NATIVE_SIDE, max(8, typical - typical % 8))  # patches and strides divide it
        return ImageSpec(channels, side, side)


def make_rows(
    labels: Sequence[str],
    keys: Sequence[int],
    texts: Sequence[str] | None = None,
    positions: Sequence[int] | None = None,
) -> pd.DataFrame:
    """The `rows` of a `Dataset`, with its column types."""
    return pd.DataFrame(
        {
            "row": np.array(range(len(keys)) if positions is None else positions, dtype=np.int64),
            "label": pd.Series(labels, dtype=str),
            "key": np.array(keys, dtype=np.uint64),
            "text": pd.Series([""] * len(keys) if texts is None else texts, dtype=str),
        }
    )


def concat(a: Dataset, b: Dataset) -> Dataset:
    """The rows of `a`, then those of `b`, under `a`'s name. Each keeps its own `row`."""
    if a.kind != b.kind:
        raise InputError(
            f"{a.name} holds {a.kind} data and {b.name} holds {b.kind} data; give one kind."
        )
    if a.features and (extra := sorted(set(b.features) - set(a.features))):
        raise InputError(
            f"The columns of {b.name} differ from the other data's in {listed(extra)}. "
            "Give both the same columns."
        )
    b, classes = b.with_features(a.features), tuple(dict.fromkeys(a.classes + b.classes))
    if all(part.classes == sorted_classes(part.classes) for part in (a, b)):
        classes = sorted_classes(classes)
    return replace(
        a,
        rows=pd.concat([a.rows, b.rows], ignore_index=True),
        items=_concat_items(a, b),
        columns=_concat_columns(a, b),
        classes=classes,
        notes=tuple(dict.fromkeys(a.notes + b.notes)),
        skipped=dict(Counter(a.skipped) + Counter(b.skipped)),
    )


def _concat_columns(a: Dataset, b: Dataset) -> pd.DataFrame | None:
    parts = [part.rows[[]] if part.columns is None else part.columns for part in (a, b)]
    joined = pd.concat(parts, ignore_index=True).fillna("")
    return joined if len(joined.columns) else None


def _concat_items(a: Dataset, b: Dataset) -> ImageSet | np.ndarray | None:
    if not (isinstance(a.items, np.ndarray) and isinstance(b.items, np.ndarray)):
        return None if a.items is None else a.images + b.images
    if a.items.shape[1] != b.items.shape[1]:
        raise InputError(
            f"{a.name} and {b.name} have different features ({a.items.shape[1]} and "
            f"{b.items.shape[1]} columns). Give both the same columns."
        )
    return np.concatenate([a.items, b.items])
