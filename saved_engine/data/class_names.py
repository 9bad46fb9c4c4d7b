"""Labels of any type as strings, and the order of their classes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from saved_engine.data.headers import listed
from saved_engine.errors import InputError

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
MULTI_LABEL = "The labels in {} are lists, as in a multi-label task. Give each row a single class."


def cell_text(value: Any) -> str:
    """A typed value as a spreadsheet shows it: nothing for a missing one, 1 for 1.0."""
    if isinstance(value, str):
        if (value := value.rstrip("\0")).isascii():  # fixed-width exports pad with NUL
            return str(value)
        whole = value.encode(errors="replace").decode()  # JSON can hold half of an emoji
        return unicodedata.normalize("NFC", whole.replace("\N{NO-BREAK SPACE}", " "))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.ndarray):  # its own text would leave out the middle
        return str(value.tolist())
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return "" if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)


def label_text(value: Any) -> str:
    """A label without differences that nobody can see: stray spaces, decomposed accents."""
    return " ".join(cell_text(value).split())


def folded(word: str) -> str:
    """Without what typing changes: case, full-width letters, underscores, a full stop."""
    return " ".join(
        unicodedata.normalize("NFKC", word).casefold().replace("_", " ").split()
    ).rstrip(".")


def spelled_as(known: Sequence[str], words: Iterable[str]) -> list[str]:
    """Each word in its known spelling, if it has one."""
    spellings = {folded(one): one for one in known}
    return [word if word in known else spellings.get(folded(word), word) for word in words]


def refuse_twins(words: Iterable[str], where: str, flag: str) -> None:
    """Two spellings of one word may be one class or category, or two."""
    seen: dict[str, str] = {}
    for word in words:
        if folded(word) and (first := seen.setdefault(folded(word), word)) != word:
            raise InputError(
                f"{where}, {first!r} and {word!r} differ only in spelling. Spell them alike, or "
                f"give {flag} to keep them apart."
            )


def sorted_classes(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels in order; 2 comes before 10 when all are integers."""
    names = sorted(set(labels) - {""})
    return tuple(sorted(names, key=int) if all(map(_INTEGER.fullmatch, names)) else names)


def name_labels(
    labels: Any, count: int, class_names: Iterable[Any] | None = None
) -> tuple[list[str], tuple[str, ...]]:
    """Each row's label and the classes. With `class_names`, labels may be indices into them."""
    names = [""] * count if labels is None else [label_text(label) for label in _flat(labels)]
    if len(names) != count:
        raise InputError(f"There are {count:,} inputs and {len(names):,} labels; give one each.")
    if class_names is None:
        return names, sorted_classes(names)
    classes = _distinct([label_text(name) for name in _flat(class_names)])
    meaning = {str(index): name for index, name in enumerate(classes)} | {"": "", "-1": ""}
    if set(names) <= meaning.keys():
        return [meaning[name] for name in names], classes
    if set(names) <= {"", *classes}:
        return names, classes
    raise InputError(
        f"The label {min(set(names) - meaning.keys())!r} does not fit the {len(classes)} class "
        f"names. Labels must be those names, or their positions from 0 to {len(classes) - 1}."
    )


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Tell apart classes that share a name, as ImageNet's two cranes do."""
    return tuple(
        name if name and names.count(name) == 1 else f"{name} ({index})".strip()
        for index, name in enumerate(names)
    )


def _flat(labels: Any) -> list[Any]:
    """A list from a sequence, an array, a column [N, 1] or one-hot rows [N, classes]."""
    if not hasattr(labels, "shape") or getattr(labels, "dtype", None) == np.dtype(object):
        lists = [one if isinstance(one, list | tuple | np.ndarray) else [one] for one in labels]
        if any(len(one) > 1 for one in lists):
            raise InputError(MULTI_LABEL.format("the data"))
        return [next(iter(one), None) for one in lists]
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1:
        if not (np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()):
            raise InputError(f"The labels have shape {array.shape}; give one label a row.")
        array = array.argmax(axis=1)
    return list(array.ravel().tolist())


def class_indices(classes: Sequence[str], wanted: Sequence[str] | None) -> list[int]:
    """Positions in the run's order; all of them for None.

    A number stands for a position unless it is a name, which reaches names that hold a comma.
    """
    if wanted is None:
        return list(range(len(classes)))
    if not wanted:
        raise InputError("No class is chosen. Choose at least one.")
    known = {str(at): at for at in range(len(classes))}
    known |= {name: at for at, name in enumerate(classes)}
    for name in wanted:
        if name not in known:
            fix = f"Use a name or its position from 0: {listed(classes)}"
            raise InputError(f"The run has no class '{name}'. {fix}.")
    return sorted({known[name] for name in wanted})
