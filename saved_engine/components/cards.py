"""What travels with an exported file: all that is needed to feed it and to trust it."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from saved_engine.models.model import TOKENIZER, Model
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import StoredRun
from saved_engine.runs.summary import verdict_summary

COVERS = "the highest score among all the run's components, not one threshold"
PADDING_TOKENS = ("[PAD]", "<pad>", "<|endoftext|>")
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
    """Lines of Python that run `file` from its folder. `file` must be one of `file_stems`."""
    library, *call = CALLS[file.rpartition(".")[2]]
    lines = ["import numpy as np", library, *model.kind.feeding(model)[1]]
    return lines + [line.format(file=file, output=output) for line in call]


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
        "weights": run.plan.weights,
        "inside": inside("export"),
        "preprocessing": model.kind.feeding(model)[0],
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
        del card["verdict"], card["weights"]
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
