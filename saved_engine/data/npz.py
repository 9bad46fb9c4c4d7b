"""Images, signals or vectors from a NumPy .npz file, without ever unpickling."""

import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from saved_engine.data import image_sets
from saved_engine.data.dataset import Dataset
from saved_engine.data.options import Reading
from saved_engine.errors import InputError
from saved_engine.storage.archives import DAMAGED, damaged, open_zip

INPUTS = ("images", "x", "data", "features", "vectors", "inputs", "x_train", "train_images")
LABELS = ("labels", "label", "y", "target", "targets", "y_train", "train_labels")
CLASS_NAMES = ("class_names", "classes", "label_names", "target_names")


def read_npz(path: Path, reading: Reading) -> Dataset:
    """Read the arrays of inputs, labels and class names, each found by name."""
    label, group = reading.label_column, reading.group_column
    with open_zip(path, path.name) as archive:
        members = {Path(member.filename).stem.lower(): member for member in archive.infolist()}

        def array(names: tuple[str, ...], *, required: bool) -> np.ndarray | None:
            found = next((members[name] for name in names if name in members), None)
            if found is None and required:
                raise InputError(
                    f"{path.name} has no array named {names[0]!r}; it has {sorted(members)}. "
                    "Save it with numpy.savez(file, images=..., labels=..., class_names=...)."
                )
            return None if found is None else _load(archive, found, path.name)

        inputs = array((*INPUTS, "signals", "arr_0"), required=True)
        label_names = (label.lower(),) if label else (*LABELS, "arr_1")
        labels = array(label_names, required=reading.labelled or bool(label))
        class_names = array(CLASS_NAMES, required=False)
        groups = array((group.lower(),), required=False) if group else None
    signals = False if any("images" in name for name in members) else "signals" in members or None
    data = Dataset.from_arrays(inputs, labels, class_names, signals=signals)
    if groups is not None and groups.shape != (len(data),):
        raise InputError(f"{group!r} in {path.name} must hold one value for each input.")
    columns = None if groups is None else pd.DataFrame({group: groups.astype(str)})
    return replace(data, name=path.name, columns=columns)


def _load(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> np.ndarray:
    try:
        with archive.open(member) as file:
            if member.file_size <= image_sets.IN_MEMORY_BYTES:
                return np.lib.format.read_array(file, allow_pickle=False)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            return np.lib.format.open_memmap(archive.extract(member, folder), "c")  # outlives it
    except (*DAMAGED, MemoryError) as error:
        raise damaged(name) from error
    except ValueError as error:
        raise InputError(
            f"{member.filename} in {name} is damaged or holds Python objects, which are never "
            "loaded. Save numbers or strings, as in numpy.array(names, dtype=str)."
        ) from error
