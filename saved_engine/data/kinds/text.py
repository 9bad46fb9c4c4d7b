"""Sentences, or pairs of them. The boundary search moves their word embeddings."""

from typing import TYPE_CHECKING, Any

import numpy as np

from saved_engine.data.keys import plain_words, text_key
from saved_engine.data.kinds.kind import Feed, InputParts, Kind, highlighted
from saved_engine.data.near_copies import Links, text_links
from saved_engine.errors import InputError

if TYPE_CHECKING:
    from saved_engine.data.copies import ModelView
    from saved_engine.data.dataset import Dataset
    from saved_engine.models.model import Model

PADDING = -1  # the token id of padding in encoded inputs
TOKENIZER = "tokenizer.json"


class Text(Kind):
    prompt = "A sentence"
    model_options = ("max_tokens", "tokenizer")
    has_tokens = True

    def parsed(self, given: Any, like: "Dataset") -> str:
        if not (isinstance(given, str) and given.strip()):
            raise InputError("This model reads text. Give a sentence.")
        return given

    def plain_keys(self, data: "Dataset") -> np.ndarray:
        keys = [text_key(" ".join(plain_words(text))) for text in data.rows["text"]]
        return np.array(keys, dtype=np.uint64)

    def copies(self, data: "Dataset", view: "ModelView") -> Links:
        texts = data.rows["text"].tolist()
        links = text_links([plain_words(text) for text in texts])
        if not view.tokens:
            return links
        first: dict[tuple[int, ...], int] = {}
        equal = [(first.setdefault(ids, at), at) for at, ids in enumerate(view.tokens(texts))]
        return np.concatenate([links, equal])

    def encoded(self, model: "Model", data: "Dataset") -> np.ndarray:
        return model.token_ids(data.rows["text"].tolist())

    def search_radius(self, spread: float) -> float:
        return 0.5 * spread

    def parts(self, model: "Model", one: "Dataset", data: "Dataset") -> InputParts:
        text = one.rows["text"].iloc[0]
        places = model.word_places(text)
        spans = list(dict.fromkeys(filter(None, places)))
        owners = np.array([spans.index(place) if place else -1 for place in places])
        return InputParts([text[start:end] for start, end in spans], owners)

    def feed(self, encoded: np.ndarray) -> Feed:
        ids, present = encoded.clip(0), encoded != PADDING
        return {"input_ids": ids.astype(np.int64), "attention_mask": present.astype(np.int64)}

    def feeding(self, model: "Model") -> tuple[dict[str, Any], list[str]]:
        assert model.tokenizer
        about = {
            "inputs": dict.fromkeys(("input_ids", "attention_mask"), "int64 [batch, tokens]"),
            "tokenizer": TOKENIZER,
            "max_tokens": (model.tokenizer.truncation or {}).get("max_length"),
            "notes": "The tokenizer file truncates, and pads on the right. The mask is 1 on "
            "tokens and 0 on padding.",
            "sentence_pairs": model.reads_pairs,
        }
        return about, [
            "from tokenizers import Tokenizer",
            "",
            'texts = [("a first sentence", "and its second"), ("another", "pair")]'
            if model.reads_pairs
            else 'texts = ["a first text", "and a second, longer one"]',
            f'encoded = Tokenizer.from_file("{TOKENIZER}").encode_batch(texts)',
            "inputs = {",
            '    "input_ids": np.array([one.ids for one in encoded], np.int64),',
            '    "attention_mask": np.array([one.attention_mask for one in encoded], np.int64),',
            "}",
        ]

    def shown(self, data: "Dataset", row: int, side: int = 112) -> str:
        return data.rows["text"].iloc[row]

    def shown_encoded(self, model: "Model", encoded: np.ndarray) -> str:
        assert model.tokenizer
        return " ".join(str(model.tokenizer.id_to_token(at)) for at in encoded[encoded != PADDING])

    def painted(
        self, one: "Dataset", names: list[str] | None, strengths: np.ndarray, tints: np.ndarray
    ) -> str:
        return highlighted(zip(names or (), strengths, tints, strict=True))
