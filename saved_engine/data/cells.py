"""What a column's cells hold, and their values, as spreadsheets and scripts write them."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from saved_engine.data.class_names import cell_text, refuse_twins, spelled_as
from saved_engine.data.headers import simplify
from saved_engine.data.options import Reading
from saved_engine.data.schema import CATEGORY, DATE, FIRST_DAY, NUMBER, Column, codes_of
from saved_engine.errors import InputError

EMPTY, LISTS, WORDS = "empty", "lists", "words"  # unlike categories, words seldom repeat
SAMPLED_ROWS = 1000
_MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "-")
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_UNIT = r" ?[$€£¥₹₽₩₺₪₫฿%] ?| [a-zμ°/]+$"
_NOTATIONS = {  # by decimal mark
    mark: rf"[+-]?((\d+|[1-9]\d?\d?([{other} '’]\d\d\d?)*[{other} '’]\d{{3}})([{mark}]\d*)?"
    rf"|[{mark}]\d+)(e[+-]?\d+)?"
    for mark, other in (".,", ",.")
}
_SIMPLE = r"-?\d+(\.\d+)?(e[+-]?\d+)?"  # as scripts write numbers
_EITHER = r"[+-]?[1-9]\d?\d?[.,]\d{3}"
_AMOUNT = r"\D{0,4}[\d.,'’ ]*\d[.,]\d+\D{0,4}"  # in an unknown notation, yet not to be left out
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|(\d\d?[-/.]\d\d?[-/.]|\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )"
)
_DATE += r"\d\d(\d\d)?)([t ,].*)?"


def as_text(cells: pd.Series) -> pd.Series:
    """`cell_text` of each value, trimmed. Arrow does the numbers, of which there are millions."""
    if cells.dtype.kind in "iuf":
        text = pa.array(cells, from_pandas=True).cast(pa.large_string()).fill_null("")
    else:
        text = pa.array([cell_text(value).strip() for value in cells.tolist()], pa.large_string())
    return text.to_pandas().set_axis(cells.index).rename(cells.name)


def is_filled(cells: pd.Series) -> pd.Series:
    return cells != "" if pd.api.types.is_string_dtype(cells) else cells.notna()


def type_of(cells: pd.Series) -> str:
    """A few typing errors make no column words: they are named when its values are read."""
    filled = cells[is_filled(cells)]
    sample = as_text(filled.iloc[:: 1 + len(filled) // SAMPLED_ROWS])
    if len(sample) and (cells.dtype.kind in "biuf" or _matches(sample, _SIMPLE).all()):
        return NUMBER
    if not len(sample := _plain(sample).loc[lambda text: text != ""]):
        return EMPTY
    if sample.str.fullmatch(r"(?s)\[.*\]").all():
        return WORDS if sample.str.contains("[\"'{]").any() else LISTS
    if sample.str.fullmatch(_DATE).mean() > 0.5:
        return DATE
    words = sample[~_bare(sample).str.fullmatch(r"[+-]?[.,]?\d[\d.,'’ ]*(e[+-]?\d+)?")]
    are_codes = len(words) > len(sample) / 10 and words.nunique() > 10  # as tickets' numbers are
    if words.isin(_TRUTHS).all() or (len(words) < len(sample) / 2 and not are_codes):
        return NUMBER
    if filled.nunique() <= len(filled) / 2:
        return CATEGORY
    return NUMBER if sample.str.fullmatch(_AMOUNT).mean() > 0.5 else WORDS


def read_values(
    table: pd.DataFrame, types: dict[str, str], name: str, reading: Reading
) -> tuple[np.ndarray, tuple[Column, ...]]:
    """float32 [row, column] as in schema.py. A list becomes a column for each position."""
    own = {title: table[title] for title, of in types.items() if of != LISTS}
    numbers = table[[title for title in own if types[title] == NUMBER and not reading.decimal]]
    marks = _decimal_marks(numbers, table.attrs["decimal"], name)
    for title in [title for title in types if title not in own]:
        own |= _spread(table[title], name).items()
    if len(own) != (len(reading.known) or len(own)):
        raise InputError(f"{name} has {len(own)} inputs a row. Give it {len(reading.known)}.")
    known = {key: one for one in reading.known for key in (simplify(one.name), one.name)}
    values, schema = np.empty((len(table), len(own)), np.float32), []
    for at, (title, cells) in enumerate(own.items()):
        found = Column(title, types.get(title, NUMBER))
        column = known.get(title) or known.get(simplify(title)) or found
        words: list[str] = []
        if column.type == CATEGORY:
            rows, distinct = as_text(cells).factorize()
            if not (reading.known or title in (reading.categories or ())):
                refuse_twins(distinct, f"Under {title!r} in {name}", f"--categories '{title}'")
            words = spelled_as(column.categories, distinct)
            values[:, at] = codes_of(words)[rows]
        elif column.type == DATE:
            values[:, at] = _days(as_text(cells), reading.date_order, name)
        else:
            values[:, at] = _numbers(cells, reading.decimal or marks.get(title, "."), name)
        schema.append(Column(column.name, column.type, tuple(sorted({*words}))))
    return values, tuple(schema)


def _decimal_marks(table: pd.DataFrame, usual: str, name: str) -> dict[str, str]:
    """Of each column of numbers. 1.200 goes by its column, else by the others, else by `usual`."""
    marks, unclear = {}, {}
    for column, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        marked = cells[_matches(cells, "(?s).*[.,].*")].head(SAMPLED_ROWS)
        marked = marked if _matches(marked, _SIMPLE).all() else _bare(_plain(marked))
        either = _matches(marked, _EITHER)
        votes = {mark: (_matches(marked, _NOTATIONS[mark]) & ~either).sum() for mark in ".,"}
        mark = max(votes, key=votes.__getitem__)
        if votes[mark] >= (max(3, len(marked) / 20) if either.any() else 1):  # one may be a slip
            marks[column] = mark
        elif either.any():
            unclear[column] = marked[either].iloc[0], votes["."]
    for column, (cell, points) in unclear.items():
        likely = set(marks.values()) or {"." if points else usual}
        # Whole numbers among such cells, as 950 beside 1.200, speak against a decimal point.
        has_whole = _bare(table[column]).str.fullmatch(r"-?[1-9]\d*").any()
        if likely not in ({"."}, {","}) or ("." in likely and "." in cell and has_whole > points):
            raise InputError(
                f"In {name}, {cell!r} under {column!r} may have three decimals or be in the "
                "thousands. Say which with --decimal . or --decimal ,"
            )
        (marks[column],) = likely
    return marks


def _numbers(cells: pd.Series, mark: str, name: str) -> np.ndarray:
    """NaN for a gap. Yes is 1, (1.2) is −1.2, 45% is 0.45, and a column's one unit is dropped."""
    values = cells.to_numpy(float, na_value=np.nan) if cells.dtype.kind in "biuf" else None
    if values is None and mark == ".":
        with suppress(pa.ArrowInvalid):  # most columns need no more
            values = _floats(cells)
    if values is None:
        text = _plain(cells).replace(_TRUTHS)
        units = text.str.extract(f"({_UNIT})")[0].str.strip()
        unit = next(iter(units.mode()), "")
        bare = _bare(text)
        has_unit = (units == unit) | (units.isna() & ((unit != "%") | (bare == "0")))
        fits = (bare.str.fullmatch(_NOTATIONS[mark]) & has_unit) | (text == "")
        _require(fits, cells, f"a number like the others, as 1234{mark}5{unit}", name)
        digits = bare.str.replace(rf"[^\de+\-{mark}]", "", regex=True).str.replace(",", ".")
        values = _floats(digits) / (100 if unit == "%" else 1)
    _require(~(np.abs(values) > np.finfo(np.float32).max), cells, "a finite number", name)
    return values


def _days(cells: pd.Series, order: str | None, name: str) -> np.ndarray:
    """Dates as days since `FIRST_DAY`. `order` is dmy or mdy."""
    text = _plain(cells)
    first, second = text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float).to_numpy().T
    if order is None and (abs(first - second) > 0).any():
        if (first > 12).any() == (second > 12).any():
            raise InputError(
                f"In {name}, dates such as {cells[abs(first - second) > 0].iloc[0]!r} under "
                f"{cells.name!r} may start with the day or the month. Write them alike, and say "
                "which with --date-order dmy or --date-order mdy."
            )
        order = "dmy" if (first > 12).any() else "mdy"
    dated = cells.where(text.str.fullmatch(_DATE) & ~((second if order == "dmy" else first) > 12))
    dates = pd.to_datetime(dated, "coerce", dayfirst=order == "dmy", format="mixed", utc=True)
    _require(dates.notna() | (text == ""), cells, "a date like the others, as 2024-01-31", name)
    return ((dates.dt.tz_localize(None) - FIRST_DAY) / pd.Timedelta(days=1)).to_numpy()


def _spread(cells: pd.Series, name: str) -> pd.DataFrame:
    """A column of lists of numbers, as a column for each position."""
    lists = cells[is_filled(cells)]
    if pd.api.types.is_string_dtype(lists):
        lists = lists.str.strip("[] ").str.split(r"[,\s]+", regex=True)
    try:
        values = np.array(lists.tolist(), np.float32).reshape(len(lists), -1)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The lists under {cells.name!r} in {name} differ in length, or hold more than "
            "numbers. Mend them, or leave them out with --ignore-columns."
        ) from error
    names = [f"{cells.name}[{at}]" for at in range(values.shape[1])]
    return pd.DataFrame(values, lists.index, names, copy=False).reindex(cells.index)


def _matches(text: pd.Series, pattern: str) -> np.ndarray:
    """`str.fullmatch`, which takes a millisecond a call: too long for thousands of columns."""
    cells = pa.array(text, pa.large_string(), from_pandas=True).fill_null("")
    return np.asarray(pc.match_substring_regex(cells, f"^({pattern})$"))


def _plain(text: pd.Series) -> pd.Series:
    """In lower case and ordinary digits, with "" for each way of writing a gap."""
    text = text.str.normalize("NFKC").str.lower()
    return text.mask(text.isin(_MISSING), "")


def _bare(text: pd.Series) -> pd.Series:
    """Without units, and with an ordinary minus sign."""
    text = text.str.replace(_UNIT, "", regex=True).str.replace("−", "-")
    return text.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def _floats(text: pd.Series) -> np.ndarray:
    return pa.array(text.mask(text == ""), from_pandas=True).cast("float64").to_numpy(False)


def _require(fits: pd.Series | np.ndarray, cells: pd.Series, wanted: str, name: str) -> None:
    if len(wrong := cells[~fits]):
        raise InputError(
            f"Data row {wrong.index[0] + 1} of {name} has '{wrong.iloc[0]}' under {cells.name!r}. "
            f"Write {wanted}, or name the column in --categories or --ignore-columns."
        )
