"""A model: a network with its class names and preprocessing, and how it is stored."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from tokenizers import Tokenizer

from saved_engine.data.copies import ModelView
from saved_engine.data.dataset import Dataset
from saved_engine.data.images import ImageSpec
from saved_engine.data.kinds import IMAGES, SIGNALS, TEXT, VECTORS, Kind
from saved_engine.data.kinds.kind import Feed
from saved_engine.data.kinds.text import TOKENIZER
from saved_engine.data.schema import Column, columns_of
from saved_engine.errors import InputError
from saved_engine.models.general.network import GeneralNetwork
from saved_engine.models.graph import GraphNetwork
from saved_engine.models.network import HEAD_BIAS, HEAD_WEIGHT, Network
from saved_engine.models.options import ORIGIN
from saved_engine.models.record import ModelRecord
from saved_engine.models.text import PAIRS, token_ids, tokenise, with_places
from saved_engine.models.transformer import MODULES, Transformer
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.records import to_json
from saved_engine.storage.store import Store

FAMILIES: dict[str, type[Network]] = {
    "transformer": Transformer,
    "graph": GraphNetwork,
    "general": GeneralNetwork,
}
OPTIONAL = ("columns", "signal", "aliases")  # in an id only where a model has them
SAMPLED_TEXTS, MUCH_CUT_OFF = 300, 0.1
WEIGHTS, TRAINED_ON = "weights.safetensors", "trained_on.safetensors"


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    network: Network
    classes: tuple[str, ...]  # "0", "1", ... when the model does not name them
    image: ImageSpec | None = None
    tokenizer: Tokenizer | None = None  # set to truncate as the model needs
    features: tuple[str, ...] = ()  # of a vector model: column names, or "" for each if unknown
    trained_on: np.ndarray | None = None  # keys of the training rows; None if we did not train it
    columns: tuple[Column, ...] = ()  # how a table's `features` become its inputs
    signal: tuple[int, ...] = ()  # the shape of a signal model's input
    aliases: dict[str, int] = field(default_factory=dict)  # other names of classes
    notes: tuple[str, ...] = ()  # on how it was loaded; not stored

    @property
    def kind(self) -> Kind:
        if self.tokenizer:
            return TEXT
        return IMAGES if self.image else SIGNALS if self.signal else VECTORS

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of a model that reads no text."""
        width = sum(column.width for column in self.columns) or len(self.features)
        return self.image.shape if self.image else self.signal or (width,)

    @property
    def training_rows_known(self) -> bool:
        """Aware training of someone else's model knows its own rows, and not the earlier ones."""
        earlier = self.network.config.get(ORIGIN, {}).get("earlier_rows_known", True)
        return self.trained_on is not None and earlier

    @property
    def reads_pairs(self) -> bool:
        return PAIRS in self.network.config

    @property
    def view(self) -> ModelView:
        if not (tokenizer := self.tokenizer):
            return ModelView(self.image)
        split = partial(tokenise, tokenizer, pairs=self.reads_pairs)
        return ModelView(tokens=lambda texts: [tuple(one.ids) for one in split(texts)])

    @property
    def normalisation(self) -> dict[str, list[float] | None]:
        return {key: self.network.config.get(key) for key in ("mean", "std")}

    def encoded(self, data: Dataset) -> np.ndarray:
        """Token ids, bytes of pixels, or features."""
        self.require_readable(data)
        return self.kind.encoded(self, data)

    def feed(self, data: Dataset) -> Feed:
        return self.kind.feed(self.encoded(data))

    def token_ids(self, texts: list[str]) -> np.ndarray:
        assert self.tokenizer
        return token_ids(self.tokenizer, texts, self.reads_pairs)

    def word_places(self, text: str) -> list[tuple[int, int] | None]:
        assert self.tokenizer
        return with_places(self.tokenizer, text, self.reads_pairs)[1]

    def in_own_order(self, data: Dataset) -> Dataset:
        """A table with its columns as the model reads them."""
        return data.with_columns(columns_of(self))

    def on_truncation(self, data: Dataset) -> list[str]:
        """A note if much of the text is beyond the model's last token."""
        if not self.tokenizer:
            return []
        untruncated = Tokenizer.from_str(self.tokenizer.to_str())
        untruncated.no_truncation()
        texts = data.rows["text"].iloc[:: max(1, len(data) // SAMPLED_TEXTS)].tolist()
        read, there = (
            np.array([len(one) for one in tokenise(splitter, texts, self.reads_pairs)])
            for splitter in (self.tokenizer, untruncated)
        )
        if read.sum() >= (1 - MUCH_CUT_OFF) * there.sum():
            return []
        return [
            f"The model reads {read.max()} tokens, so {(read < there).mean():.0%} of the texts are "
            f"truncated, and {1 - read.sum() / there.sum():.0%} of all tokens are never seen."
        ]

    def require_readable(self, data: Dataset) -> None:
        if self.kind != data.kind:
            raise InputError(
                f"{self.name} reads {self.kind} inputs, and {data.name} holds {data.kind} inputs. "
                "Give a model and data of one kind."
            )

    def select(self, outputs: list[int], names: list[str]) -> "Model":
        """The classifier over some of the outputs, under the given names."""
        tensors = self.network.tensors
        network = self.network.with_head(tensors[HEAD_WEIGHT][outputs], tensors[HEAD_BIAS][outputs])
        aliases = {name: outputs.index(at) for name, at in self.aliases.items() if at in outputs}
        return replace(self, network=network, classes=tuple(names), aliases=aliases)

    def to(self, device: torch.device) -> "Model":
        moved = {name: tensor.to(device) for name, tensor in self.network.tensors.items()}
        return replace(self, network=self.network.with_tensors(moved))

    def rounded(self) -> "Model":
        """A model whose weights are exact in float16, which halves its file."""
        halved = {name: one.detach().half().float() for name, one in self.network.weights.items()}
        return replace(self, network=self.network.with_tensors(halved))

    @cached_property
    def id(self) -> str:
        """A digest of all that decides its predictions and its split, and not of any names."""
        content = hashlib.sha256(self.tokenizer.to_str().encode() if self.tokenizer else b"")
        for name, tensor in sorted(self.network.tensors.items()):
            content.update(name.encode() + tensor.cpu().numpy().tobytes())
        if self.trained_on is not None:
            content.update(self.trained_on.tobytes())
        config = {key: to for key, to in self.network.config.items() if key != MODULES}
        return digest(self._description() | {"config": config}, content.hexdigest())

    def store_in(self, store: Store) -> str:
        return store.ensure("models", self.id, self.write).id

    def write(self, folder: Path) -> ModelRecord:
        tensors = {name: _compact(tensor) for name, tensor in self.network.tensors.items()}
        (folder / WEIGHTS).write_bytes(safetensors.torch.save(tensors))
        if self.tokenizer:
            (folder / TOKENIZER).write_text(self.tokenizer.to_str(), encoding="utf-8")
        if self.trained_on is not None:
            write_trained_on(folder, self.trained_on)
        return msgspec.convert(self._description() | {"name": self.name}, ModelRecord)

    @classmethod
    def read(cls, entry: Entry) -> "Model":
        if entry.manifest.get("kind") != "model":
            raise InputError(f"{entry.path} is not a model. Give the folder that `train` wrote.")
        record = entry.record(ModelRecord)
        stored = safetensors.torch.load_file(entry.file(WEIGHTS))
        tensors = {
            name: one.float() if one.is_floating_point() else one
            for name, one in sorted(stored.items())
        }
        network = FAMILIES[record.family](record.config, tensors)
        own = {name: getattr(record, name) for name in ("image", "features", *OPTIONAL)}
        model = cls(record.name, network, record.classes, **own)
        if TOKENIZER in entry.files:
            model = replace(model, tokenizer=Tokenizer.from_file(str(entry.file(TOKENIZER))))
        if TRAINED_ON in entry.files:
            model = replace(model, trained_on=read_trained_on(entry.file(TRAINED_ON)))
        return model

    def _description(self) -> dict[str, Any]:
        return {
            "family": next(n for n, kind in FAMILIES.items() if isinstance(self.network, kind)),
            "config": self.network.config,
            "classes": self.classes,
            "image": self.image.to_json() if self.image else None,
            "features": self.features,
            **{name: to_json(value) for name in OPTIONAL if (value := getattr(self, name))},
        }


def write_trained_on(folder: Path, keys: np.ndarray) -> None:
    (folder / TRAINED_ON).write_bytes(safetensors.numpy.save({"keys": keys}))


def read_trained_on(path: Path) -> np.ndarray:
    return safetensors.numpy.load_file(path)["keys"]


def _compact(tensor: torch.Tensor) -> torch.Tensor:
    """A private copy, in float16 if that loses nothing."""
    tensor = tensor.cpu().clone(memory_format=torch.contiguous_format)
    exact = tensor.is_floating_point() and torch.equal(tensor.half().float(), tensor)
    return tensor.half() if exact else tensor
