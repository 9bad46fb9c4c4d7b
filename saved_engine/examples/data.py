"""The shipped data sets, from Debian's `wordnet-base` and `dataset-fashion-mnist` packages."""

import gzip
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from saved_engine.data import Dataset
from saved_engine.data.storage import KIND, store_data
from saved_engine.errors import InputError
from saved_engine.progress import Progress
from saved_engine.storage.store import Store

SEED = 0

WORDNET = Path("/usr/share/wordnet/data.noun")
ROWS_PER_CLASS = 5_000
LEXICOGRAPHER_FILES = {  # numbered as in lexnames(5WN)
    "05": "animal",
    "06": "artifact",
    "08": "body",
    "13": "food",
    "15": "location",
    "18": "person",
    "20": "plant",
    "27": "substance",
}

FASHION = Path("/usr/share/datasets/fashion-mnist")
FASHION_IMAGES = 20_000
FASHION_CLASSES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)


def build(store: Store, progress: Progress) -> None:
    """Store `example:wordnet` and `example:fashion`."""
    if not (WORDNET.exists() and FASHION.exists()):
        raise InputError(
            "The sources are missing. Run: apt install wordnet-base dataset-fashion-mnist"
        )
    for done, (name, read) in enumerate({"wordnet": wordnet, "fashion": fashion}.items(), start=1):
        data_id = store_data(store, replace(read(), name=f"example:{name}"))
        store.mark_example(KIND, name, data_id)
        progress("Building example data", done, 2)


def wordnet() -> Dataset:
    """Nouns with their definitions, labelled by the lexicographers' file that each is in."""
    label_of: dict[str, str] = {}
    for line in WORDNET.read_text(encoding="utf-8").splitlines():
        fields = line.split(" ", 5)  # offset, file, part of speech, word count, first word, rest
        if label := LEXICOGRAPHER_FILES.get(fields[1]):
            label_of[f"{fields[4].replace('_', ' ')}: {definition(line.split('|', 1)[1])}"] = label
    texts = list(label_of)
    order = np.random.RandomState(SEED).permutation(len(texts))
    labels = np.array(list(label_of.values()))[order]
    places = [np.flatnonzero(labels == name)[:ROWS_PER_CLASS] for name in np.unique(labels)]
    chosen = np.sort(np.concatenate(places))
    return Dataset.from_texts([texts[index] for index in order[chosen]], labels[chosen])


def definition(gloss: str) -> str:
    """A gloss up to its first quoted example of usage."""
    return re.split(r'(?:[;:]|, e\.g\.,?)\s*"', gloss, maxsplit=1)[0].strip(" ;")


def fashion() -> Dataset:
    """The first training images, which the source has already shuffled."""
    images = _idx("train-images-idx3-ubyte.gz", header=16).reshape(-1, 28, 28)
    labels = _idx("train-labels-idx1-ubyte.gz", header=8)
    return Dataset.from_arrays(images[:FASHION_IMAGES], labels[:FASHION_IMAGES], FASHION_CLASSES)


def _idx(name: str, *, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)
