"""Which row of a sheet is its header, and which columns hold the text and the label."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from saved_engine.errors import InputError

Part = TypeVar("Part")
# The first name of each list wins over the others; two of the others are ambiguous.
_TEXT = "text texts sentence content review comment message description body document tweet"
_LABEL = "label labels target class category y sentiment topic intent classname labelname"
_OUTCOME = "survived outcome churn diagnosis activity species result fraud default response output"
TEXT_NAMES, LABEL_NAMES, OUTCOME_NAMES = (tuple(own.split()) for own in (_TEXT, _LABEL, _OUTCOME))
_PAIRS = "premise+hypothesis sentence1+sentence2 question1+question2 question+sentence text1+text2"
_PAIRS += " text+textpair texta+textb query+passage query+document"
PAIR_NAMES = tuple(tuple(pair.split("+")) for pair in _PAIRS.split())
KNOWN_NAMES = TEXT_NAMES + LABEL_NAMES
SEARCHED_ROWS = 200


def simplify(name: str) -> str:
    """A column name without case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def known_cells(row: Sequence[str], expected: Collection[str]) -> int:
    """How many of the `expected` column names are in a row."""
    return len({simplify(cell) for cell in row if len(cell) < 100} & set(map(simplify, expected)))


def header_index(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The header among non-empty rows: the first about as wide as the table, below any titles.

    Familiar names overrule width, since a title such as "Exported, Monday" can be as wide as a
    table of two columns.
    """
    rows = rows[:SEARCHED_ROWS]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [known_cells(row, expected) for row in rows[:20]]
    usual = max(Counter(filled).items(), key=lambda item: (item[1], item[0]))[0]
    # One column, such as an index, may have no name; a title may be padded with empty cells too.
    unnamed = [len(row) >= usual > 2 and (usual > 3 or not row[0].strip()) for row in rows]
    first = next(i for i, count in enumerate(filled) if count + unnamed[i] >= usual)
    best = known.index(max(known))
    overrules = known[best] >= 2 or (known[best] == 1 and best < first and len(rows[best]) > 1)
    if overrules and (filled[best] > 1 or usual < 3):
        return best
    return 0 if known[0] and len(rows[0]) == 1 and not any(known[1:]) else first


def find_column(
    columns: Sequence[str], role: str, chosen: str | None, known: Sequence[str], name: str
) -> str | None:
    """The column chosen for a role, else the one with a `known` name, else None."""
    if chosen in columns:
        return chosen
    for names in ([simplify(chosen)],) if chosen else (known[:1], known):
        found = [column for column in columns if simplify(column) in names]
        if len(found) > 1:
            raise ambiguous(found, role, name)
        if found:
            return found[0]
    if chosen:
        raise InputError(f"{name} has no column {chosen!r}. Its columns are {listed(columns)}.")
    return None


def of_split(splits: Mapping[str, Part], split: str | None, name: str) -> Part:
    """By default the one for training, else the one without a name, else the first."""
    if split and split not in splits:
        known = ", ".join(filter(None, splits)) or "none"
        raise InputError(f"{name} has no split {split!r}. It has: {known}.")
    return next(splits[one] for one in (split or "train", "training", "", *splits) if one in splits)


def ambiguous(columns: Sequence[str], role: str, name: str) -> InputError:
    fix = "Rename all but one" if role == "column" else f"Choose one with --{role}-column"
    return InputError(f"In {name}, {listed(columns)} could each be the {role}. {fix}.")


def missing_column(columns: Sequence[str], role: str, name: str) -> InputError:
    return InputError(
        f"{name} has no column named {role!r}; its header reads {listed(columns)}. "
        f"Choose one with --{role}-column, or name it {role!r} in a header row."
    )


def listed(names: Sequence[str]) -> str:
    """Some names for a message, kept short even when a data row was taken for the header."""
    shown = [repr(name if len(name) <= 40 else name[:39] + "…") for name in names[:12]]
    return ", ".join(shown) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")
