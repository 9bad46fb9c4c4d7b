"""The one form that all data takes once it is read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from saved_engine.data.arrays import are_signals, as_finite, as_pixels
from saved_engine.data.class_names import cell_text, name_labels, sorted_classes
from saved_engine.data.headers import listed
from saved_engine.data.image_sets import ImageSet
from saved_engine.data.images import ImageSpec, as_shown, to_pixels
from saved_engine.data.keys import image_key, text_key, vector_key
from saved_engine.data.kinds import IMAGES, SIGNALS, TEXT, VECTORS, Kind
from saved_engine.data.schema import NUMBER, Column, Schema
from saved_engine.errors import InputError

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
    items: ImageSet | np.ndarray | None = field(repr=False)  # arrays are float32 [row, ...]
    classes: tuple[str, ...]
    skipped: dict[str, int] = field(default_factory=dict)  # reason in words -> count
    schema: Schema = ()  # the columns that vectors came from, if from a table
    numbered: bool = False  # the source gives each class a number: its position in `classes`
    columns: pd.DataFrame | None = field(default=None, repr=False)  # the table's others, as text
    notes: tuple[str, ...] = ()  # on how it was read; not stored
    left_out: int = 0  # columns that its owner has, and that did not travel

    @classmethod
    def from_texts(cls, texts: Iterable[str], labels: Any = None) -> "Dataset":
        """Sentences, one row each."""
        sentences = [cell_text(text) for text in texts]
        return built(TEXT, labels, map(text_key, sentences), None, sentences)

    @classmethod
    def from_arrays(
        cls,
        array: Any,
        labels: Any = None,
        class_names: Iterable[Any] | None = None,
        *,
        signals: bool | None = None,
    ) -> "Dataset":
        """Vectors [N, F], signals [N, C, T], or images (NHW, NHWC or NCHW) in [0, 1] or as bytes.

        `signals` says which of the two an array with three axes holds, where its shape does not.
        """
        array = np.atleast_1d(np.asarray(array))
        if array.dtype.kind not in "buif" or 0 in array.shape[1:]:
            raise InputError(f"Expected numbers, and got {array.dtype} of shape {array.shape}.")
        names, classes = name_labels(labels, len(array), class_names)
        signals = array.ndim == 3 and (are_signals(array) if signals is None else signals)
        if array.ndim == 2 or signals:
            data = cls.from_vectors(as_finite(array), names)
        else:
            pixels = as_pixels(array)
            data = built(IMAGES, names, map(image_key, pixels), ImageSet.of_array(pixels))
        return replace(data, classes=classes, numbered=class_names is not None)

    @classmethod
    def from_vectors(cls, values: np.ndarray, labels: Any, schema: Schema = ()) -> "Dataset":
        """Of float32 values that have been checked."""
        kind = VECTORS if values.ndim == 2 else SIGNALS
        return replace(built(kind, labels, map(vector_key, values), values), schema=schema)

    @classmethod
    def from_images(cls, pil_images: Iterable[Image.Image], labels: Any = None) -> "Dataset":
        """PIL images of any sizes and modes."""
        pixels = [to_pixels(as_shown(image)) for image in pil_images]
        return built(IMAGES, labels, map(image_key, pixels), ImageSet.of_array(pixels))

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.schema)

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

    def skipping(self, counts: Mapping[str, int]) -> "Dataset":
        """With more rows counted as skipped, by reason."""
        return replace(self, skipped=dict(Counter(self.skipped) + Counter(counts)))

    def only(self, keep: np.ndarray, reason: str) -> "Dataset":
        """The rows under a boolean mask. The others count as skipped for that reason."""
        return self if keep.all() else self.subset(keep).skipping({reason: int((~keep).sum())})

    def with_rows(self) -> "Dataset":
        """Itself, unless it has none."""
        if not len(self):
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.skipped.items())
            raise InputError(f"{self.name} has no usable rows ({reasons or 'it is empty'}).")
        return self

    def with_columns(self, columns: Schema) -> "Dataset":
        """Vectors of these columns, in this order. Those of an array stay as they are."""
        own = {(column.name, column.type): at for at, column in enumerate(self.schema)}
        wanted = [(column.name, column.type) for column in columns]
        if not (own and wanted) or wanted == list(own):
            return self
        if absent := [f"{name} ({of})" for name, of in wanted if (name, of) not in own]:
            raise InputError(f"{self.name} lacks the input columns {listed(absent)}. Add them.")
        values = np.asarray(self.items).take(order := [own[one] for one in wanted], axis=1)
        rows = self.rows.assign(key=np.fromiter(map(vector_key, values), np.uint64))
        return replace(self, rows=rows, items=values, schema=tuple(self.schema[at] for at in order))

    def readable(self, rows: Any) -> np.ndarray:
        """The values of these vectors, as objects if there are categories, dates or gaps."""
        values = np.asarray(self.items)[rows]
        if all(column.type == NUMBER for column in self.schema) and not np.isnan(values).any():
            return values
        return np.column_stack(list(map(Column.readable, self.schema, values.T)))

    def pixels(self, spec: ImageSpec) -> np.ndarray:
        """[row, channel, height, width], as `to_pixels`. It may be the data's own: do not write."""
        return self.images.pixels(spec)

    def native_spec(self, largest: int = NATIVE_SIDE) -> ImageSpec:
        """A shape to train from scratch at: the images' own if small and shared, else a square."""
        typical = int(np.median(self.images.shapes[:, 1:].min(axis=1)))
        side = min(NATIVE_SIDE, max(8, typical - typical % 8))  # patches and strides divide it
        return self.images.own_spec(largest, side)


def built(kind: Kind, labels: Any, keys: Iterable[int], items: Any, texts: Any = "") -> Dataset:
    rows = pd.DataFrame({"key": np.fromiter(keys, np.uint64)}).reset_index(names="row")
    names, classes = name_labels(labels, len(rows))
    rows.insert(1, "label", pd.Series(names, dtype=str))
    rows["text"] = pd.Series(texts, rows.index, dtype=str)
    return Dataset(f"{kind}s", kind, rows, items, classes)


def concat(a: Dataset, b: Dataset) -> Dataset:
    """The rows of `a`, then those of `b`, under `a`'s name. Each keeps its own `row`."""
    if a.kind != b.kind:
        raise InputError(
            f"{a.name} holds {a.kind} data, and {b.name} {b.kind} data. Give one kind."
        )
    b, classes = b.with_columns(a.schema), tuple(dict.fromkeys(a.classes + b.classes))
    if all(part.classes == sorted_classes(part.classes) for part in (a, b)):
        classes = sorted_classes(classes)
    tables = [part.rows[[]] if part.columns is None else part.columns for part in (a, b)]
    columns = pd.concat(tables, ignore_index=True).fillna("")
    return replace(
        a.skipping(b.skipped),
        rows=pd.concat([a.rows, b.rows], ignore_index=True),
        items=_concat_items(a, b),
        schema=tuple(map(Column.joined, a.schema, b.schema or a.schema)),
        columns=columns if len(columns.columns) else None,
        classes=classes,
        notes=tuple(dict.fromkeys(a.notes + b.notes)),
    )


def _concat_items(a: Dataset, b: Dataset) -> ImageSet | np.ndarray | None:
    if not (isinstance(a.items, np.ndarray) and isinstance(b.items, np.ndarray)):
        return None if a.items is None else a.images + b.images
    if a.items.shape[1:] != b.items.shape[1:]:
        shapes = f"{a.items.shape[1:]} and {b.items.shape[1:]}"
        raise InputError(f"The inputs of {a.name} and {b.name} differ in shape: {shapes}.")
    return np.concatenate([a.items, b.items])
