"""JSON as a table: one object a line, a list of objects, or any layout of pandas' `to_json`."""

import json
import re
from contextlib import suppress
from typing import Any

import pandas as pd

from saved_engine import limits
from saved_engine.errors import InputError

EXAMPLE = '{"text": "...", "label": "..."}'


def read_json(text: str, name: str) -> pd.DataFrame:
    try:
        with suppress(json.JSONDecodeError):
            if isinstance(whole := json.loads(text), dict):
                return _of_one_object(whole, name)
        return _of_records(_records(text, name), name)
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply. Write flat rows, as {EXAMPLE}.") from error


def _records(text: str, name: str) -> list[Any]:
    records = []
    is_one_value = text.lstrip()[:1] == "[" or re.match(r"\s*\{\s*[\r\n]", text)
    for line, piece in enumerate([text] if is_one_value else re.split(r"\r\n?|\n", text)):
        try:
            value = json.loads(piece) if piece.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {line + error.lineno} of {name} is not valid JSON ({error.msg}). "
                f"Write one object a line, as in {EXAMPLE}."
            ) from error
        records += value if isinstance(value, list) else [value]
        limits.check_rows(len(records), name)
    return records


def _of_records(records: list[Any], name: str) -> pd.DataFrame:
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} must hold objects, as in {EXAMPLE}.")
    return pd.DataFrame(records, dtype=object)


def _of_one_object(whole: dict[str, Any], name: str) -> pd.DataFrame:
    values = list(whole.values())
    lists = {key: value for key, value in whole.items() if isinstance(value, list)}
    holders = [key for key, rows in lists.items() if rows and isinstance(rows[0], dict)]
    if len(holders) > 1:
        raise InputError(
            f"{name} has rows under each of {holders}. Save each in a file of its own."
        )
    if holders:
        return _of_records(whole[holders[0]], name)
    if {"columns", "data"} <= lists.keys():
        rows = [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"]]
        return _of_records(rows, name)
    if values and all(isinstance(value, dict) for value in values):
        by_column = all(key.isdecimal() for key in values[0])
        return pd.DataFrame(whole if by_column else values, dtype=object)
    if len(lists) == len(whole) and len({len(column) for column in values}) == 1:
        return pd.DataFrame(whole, dtype=object)
    return _of_records([whole], name)
