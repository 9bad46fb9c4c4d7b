"""Rows of a table, or of an array."""

import csv
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from saved_engine.data import schema
from saved_engine.data.kinds.kind import Feed, InputParts, Kind, highlighted, numbers_in
from saved_engine.data.near_copies import Links, vector_links
from saved_engine.errors import InputError
from saved_engine.storage.records import identity

if TYPE_CHECKING:
    from saved_engine.data.copies import ModelView
    from saved_engine.data.dataset import Dataset
    from saved_engine.models.model import Model

MOST_SHOWN = 40
ENCODING = """\
import pandas as pd

table = pd.DataFrame([{row}] * 2)  # your rows
columns = {columns}
def encoded(column, cells):
    if "categories" in column:
        return cells.fillna("").astype(str).to_numpy()[:, None] == column["categories"]
    if column.get("type") == "date":
        cells = (pd.to_datetime(cells) - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    cells = cells.astype(str).str.lower().replace(dict(yes="1", no="0", true="1", false="0"))
    parts = [cells.astype(float).fillna(column.get("fill", np.nan)), cells.astype(float).isna()]
    return np.column_stack(parts[: 2 if column.get("marks_gaps") else 1])
parts = [encoded(column, table[column["name"]]) for column in columns]
inputs = dict(features=np.hstack(parts, dtype=np.float32))"""


class Vectors(Kind):
    prompt = "One row's values, separated by commas"
    model_options = ("mean", "std")
    input_name = "features"  # in an exported file
    bears_low_precision = False  # small networks gain nothing, and raw numbers may need it all

    def parsed(self, given: Any, like: "Dataset") -> np.ndarray | pd.DataFrame:
        """A table's row may be a mapping, or its values in order, as `shown` writes them."""
        if isinstance(given, dict | pd.Series | pd.DataFrame) and like.schema:
            return given if isinstance(given, pd.DataFrame) else pd.DataFrame([dict(given)])
        if not like.schema:
            return numbers_in(given, 1)
        is_typed = isinstance(given, str)
        cells = next(csv.reader([given], skipinitialspace=True)) if is_typed else np.ravel(given)
        if len(cells) != len(like.features):
            raise InputError(f"Give {len(like.features)} values, as in “{self.shown(like, 0)}”.")
        pairs = zip(like.features, cells, strict=True)
        return pd.DataFrame([{name: str(cell).removeprefix(f"{name}:") for name, cell in pairs}])

    def copies(self, data: "Dataset", view: "ModelView") -> Links:
        vectors = np.asarray(data.items).reshape(len(data), -1)
        if np.isnan(vectors).any():  # a gap is near nothing but another gap
            beyond = 2 * np.fmax.reduce(vectors) - np.fmin.reduce(vectors) + 1
            vectors = np.where(np.isnan(vectors), np.nan_to_num(beyond), vectors)
        blocks = np.array_split(vectors, 1 + vectors.shape[1] // 16, 1)  # bounds the float64 copy
        spread = np.concatenate([block.std(0, dtype=np.float64) for block in blocks])
        return vector_links(vectors, spread, len(data.classes))

    def encoded(self, model: "Model", data: "Dataset") -> np.ndarray:
        data = model.in_own_order(data)
        values = np.asarray(data.items)
        if values.shape[1:] != (wanted := model.signal or (len(model.features),)):
            raise InputError(
                f"{model.name} reads inputs of shape {wanted}, and those of {data.name} have "
                f"{values.shape[1:]}. Give it the columns or steps that it was trained on."
            )
        return schema.encoded(model.columns, values) if model.columns else values

    def parts(self, model: "Model", one: "Dataset", data: "Dataset") -> InputParts:
        names = list(data.features) or [f"feature {at}" for at in range(len(model.features))]
        owners = np.arange(len(names)).repeat([column.width for column in model.columns] or 1)
        return InputParts(names, owners, self.encoded(model, data).mean(0))

    def feed(self, encoded: np.ndarray) -> Feed:
        return {self.input_name: np.array(encoded, np.float32)}

    def feeding(self, model: "Model") -> tuple[dict[str, Any], list[str]]:
        name, columns = self.input_name, schema.columns_of(model)
        about = {
            "inputs": {name: f"float32 [batch, {', '.join(map(str, model.input_shape))}]"},
            "features": list(model.features) if columns else None,
            "columns": list(map(identity, columns)),
            "normalisation_inside": model.normalisation,
            "notes": "Give the numbers as they stand in the data; the file normalises them itself. "
            "The example shows how any `columns` become numbers.",
        }
        if not columns:
            zeros = f"np.zeros({(2, *model.input_shape)}, np.float32)"
            return about, ["", f'inputs = {{"{name}": {zeros}}}  # yours, unscaled']
        usual = {schema.NUMBER: 0, schema.DATE: "2024-01-31"}
        row = {one.name: [usual.get(one.type), *one.categories][-1] for one in columns}
        return about, ENCODING.format(row=row, columns=about["columns"]).split("\n")

    def shown(self, data: "Dataset", row: int, side: int = 112) -> str:
        (values,) = data.readable([row])
        cells = (f"{one:.6g}" if not isinstance(one, str) else one for one in values[:MOST_SHOWN])
        names = [f"{name}: " for name in data.features] or [""] * MOST_SHOWN
        return ", ".join(name + cell for name, cell in zip(names, cells, strict=False))

    def shown_encoded(self, model: "Model", encoded: np.ndarray) -> str:
        return ", ".join(f"{value:g}" for value in encoded[:MOST_SHOWN])

    def painted(
        self, one: "Dataset", names: list[str] | None, strengths: np.ndarray, tints: np.ndarray
    ) -> str:
        assert names
        strongest = np.argsort(-strengths, kind="stable")[:MOST_SHOWN]
        return highlighted((names[at], strengths[at], tints[at]) for at in strongest)
