"""What travels with an exported file: all that is needed to feed it and to trust it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from saved_engine.models.model import TOKENIZER, Model
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import StoredRun
from saved_engine.runs.summary import verdict_summary

COVERS = "the highest score among all the run's components, not one threshold"
PADDING_TOKENS = ("[PAD]", "<pad>", "<|endoftext|>")
FEEDS = {
    "text": [
        "from tokenizers import Tokenizer",
        "",
        'texts = ["a first text", "and a second, longer one"]',
        f'encoded = Tokenizer.from_file("{TOKENIZER}").encode_batch(texts)',
        "inputs = {{",
        '    "input_ids": np.array([one.ids for one in encoded], np.int64),',
        '    "attention_mask": np.array([one.attention_mask for one in encoded], np.int64),',
        "}}",
    ],
    "image": ["", 'inputs = {{"pixels": np.zeros({shape}, np.float32)}}  # your images, in [0, 1]'],
    "vector": ["", 'inputs = {{"features": np.zeros({shape}, np.float32)}}  # your rows, unscaled'],
}
PAIRS = 'texts = [("a first sentence", "and its second"), ("another", "pair")]'
CALLS = {
    "pt2": [
        "import torch",
        'module = torch.export.load("{file}").module()',
        "{output} = module(*map(torch.from_numpy, inputs.values())).numpy()",
    ],
    "onnx": [
        "import onnxruntime",
        'session = onnxruntime.InferenceSession("{file}")',
        "({output},) = session.run(None, inputs)",
    ],
}


def example(model: Model, file: str, output: str) -> list[str]:
    """Lines of Python that run `file` from its folder. `file` must be a mended name."""
    library, *call = CALLS[file.rpartition(".")[2]]
    shape = (2, *model.image.shape) if model.image else (2, len(model.features))
    lines = ["import numpy as np", library, *FEEDS[model.kind], *call]
    if model.reads_pairs:
        lines = [PAIRS if line.startswith("texts =") else line for line in lines]
    return [line.format(file=file, output=output, shape=shape) for line in lines]


def preprocessing(model: Model) -> dict[str, Any]:
    if model.tokenizer:
        return {
            "inputs": dict.fromkeys(("input_ids", "attention_mask"), "int64 [batch, tokens]"),
            "tokenizer": TOKENIZER,
            "max_tokens": (model.tokenizer.truncation or {}).get("max_length"),
            "notes": "The tokenizer file truncates, and pads on the right. The mask is 1 on "
            "tokens and 0 on padding.",
            "sentence_pairs": model.reads_pairs,
        }
    inside = {key: model.network.config.get(key) for key in ("mean", "std")}
    if model.image:
        return {
            "inputs": {"pixels": "float32 [batch, {}, {}, {}]".format(*model.image.shape)},
            **asdict(model.image),
            "normalisation_inside": inside,
            "notes": "Pixels are in [0, 1], grey or RGB; the file normalises them itself. Scale "
            "an image of another size until it covers size / crop and cut out its centre. If "
            "squash is true, stretch it to that size first; if crop is null, only stretch it.",
        }
    return {
        "inputs": {"features": f"float32 [batch, {len(model.features)}]"},
        "features": list(model.features) if all(model.features) else None,
        "normalisation_inside": inside,
        "notes": "Give the numbers as they stand in the data; the file normalises them itself.",
    }


def write_card(
    folder: Path,
    file: str,
    output: str,
    run: StoredRun,
    model: Model,
    own: dict[str, Any],
    *,
    of_components: bool = True,
) -> None:
    """`own` is what is particular to this file. The run's verdict is only about its components."""
    verdict = verdict_summary(run)
    card = own | {
        "file": file,
        "inside": inside("export"),
        "preprocessing": preprocessing(model),
        "example": example(model, file, output),
        "contract": verdict.pop("contract"),
        "verdict": verdict | {"covers": COVERS},
        "run": run.id,
        "model": run.record.model,
        "model_name": run.record.model_name,
        "data": run.record.data,
        "data_name": run.record.data_name,
    }
    if not of_components:
        del card["verdict"]
    text = json.dumps(card, indent=2, ensure_ascii=False, allow_nan=False)
    (folder / f"{Path(file).stem}.card.json").write_text(text + "\n", encoding="utf-8")


def write_tokenizer(folder: Path, model: Model) -> None:
    """Set to pad, so that a batch comes out rectangular. The mask hides whichever id pads."""
    if model.tokenizer:
        padded = Tokenizer.from_str(model.tokenizer.to_str())
        known = [at for name in PADDING_TOKENS if (at := padded.token_to_id(name)) is not None]
        pad = known[0] if known else 0
        padded.enable_padding(pad_id=pad, pad_token=padded.id_to_token(pad))
        (folder / TOKENIZER).write_text(padded.to_str(), encoding="utf-8")
