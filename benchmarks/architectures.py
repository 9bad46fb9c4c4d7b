"""How many architectures, drawn at random from timm and transformers, can be cut.

    python -m benchmarks.architectures --seed 2 --count 30

Models have random weights. One counts for SAVED if its copy and its cut pass their checks, and
70% of its weights outside embedding tables are in units. It counts for Torch-Pruning if, with no
hint but its last layer, pruning leaves a smaller model that still runs. One that its own library
cannot build or run at this size is drawn again.
"""

import argparse
import random
import signal
import string
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import pandas as pd
import timm
import torch
import torch_pruning
import transformers
from torch import Tensor, nn
from transformers.models.auto import modeling_auto

from saved_engine.data import Dataset
from saved_engine.errors import InputError
from saved_engine.models.loading import load_model
from saved_engine.models.network import ENOUGH_IN_UNITS
from saved_engine.models.options import ModelOptions
from saved_engine.models.original import Logits, TextLogits
from saved_engine.storage.store import Store

CLASSES, MOST_PARAMETERS, MOST_SECONDS = 3, 120e6, 120
TEXTS = ["a b c", "d e f g h", "i j k l m n o p q", "r s t u v w x y z a b c d e"]
KINDS = {
    "text": modeling_auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES,
    "image": modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES,
}
# Settings of a small text model, under the names that transformers' configs use.
SMALL = {
    64: "hidden_size d_model n_embd embedding_size pooler_hidden_size word_embed_proj_dim",
    256: "intermediate_size encoder_ffn_dim decoder_ffn_dim ffn_dim d_ff d_inner",
    4: "num_attention_heads num_key_value_heads encoder_attention_heads decoder_attention_heads "
    "num_local_experts num_experts n_routed_experts",
    16: "head_dim d_kv d_head rotary_dim",
    32: "moe_intermediate_size shared_expert_intermediate_size",
    2: "num_hidden_layers encoder_layers decoder_layers num_decoder_layers num_experts_per_tok",
    100: "vocab_size",
    0: "pad_token_id",
    3: "eos_token_id",
}


def of_timm(family: str) -> nn.Module:
    """The smallest of the family's first few."""

    def size(name: str) -> int:
        with torch.device("meta"):
            return sum(one.numel() for one in timm.create_model(name).parameters())

    name = min(sorted(timm.list_models(module=family), key=len)[:8], key=size)
    if size(name) > MOST_PARAMETERS:
        raise ValueError("too large")
    return timm.create_model(name, num_classes=CLASSES)


def of_transformers(kind: str, model_type: str) -> nn.Module:
    usual = transformers.AutoConfig.for_model(model_type)
    settings = {*usual.to_dict(), *usual.attribute_map}
    small = {name: size for size, names in SMALL.items() for name in names.split()}
    changes = {name: size for name, size in small.items() if name in settings}
    if kind == "image":
        changes = dict.fromkeys(changes.keys() & {"num_hidden_layers"}, 4)
    config = transformers.AutoConfig.for_model(model_type, num_labels=CLASSES, **changes)
    if config.is_encoder_decoder:
        config.decoder_start_token_id = 0
    name = KINDS[kind][model_type]
    build = getattr(transformers, name if isinstance(name, str) else name[0])
    with torch.device("meta"):
        if build(config).num_parameters() > MOST_PARAMETERS:
            raise ValueError("too large")
    return build(config)


def trial(source: str, family: str) -> dict[str, Any] | None:
    torch.manual_seed(0)
    try:
        module = (of_timm(family) if source == "timm" else of_transformers(source, family)).eval()
        data, options, run, example = _inputs(source, module)
        _enliven(run, example)
    except Exception:
        return None
    row: dict[str, Any] = {"model": f"{source} {family}", "in units": 0.0, "refusal": ""}
    start = time.process_time()
    try:
        with _time_limit():
            network = load_model(module, data, Store(), options).network
        outside = network.parameter_count() - network.embedding_parameters()
        row["in units"] = round(network.layout.total / outside, 2)
    except InputError as error:
        row["refusal"] = str(error)
    row |= {
        "seconds": round(time.process_time() - start),
        "SAVED": row["in units"] >= ENOUGH_IN_UNITS,
    }
    return row | {"Torch-Pruning": _can_be_pruned(run, example)}


@torch.no_grad()
def _enliven(module: nn.Module, example: tuple[Tensor, ...]) -> None:
    """New scales are often 0 and new statistics wrong, which would hide a faulty copy."""
    for weight in module.parameters():
        if weight.numel() == max(weight.shape, default=1):
            weight.add_(0.1 * torch.randn_like(weight))
    norms = [one for one in module.modules() if isinstance(one, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = None
    module(*example)
    for norm in norms:
        cast(Tensor, norm.eval().running_var).mul_(1.5).add_(0.1)  # or rounding would blow up


def _inputs(
    source: str, module: Any
) -> tuple[Dataset, ModelOptions, nn.Module, tuple[Tensor, ...]]:
    if source == "text":
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
        tokenizer = transformers.BertTokenizer(vocab={word: at for at, word in enumerate(words)})
        given = tokenizer(TEXTS, padding=True, return_tensors="pt")
        run = TextLogits.of(module, tokenizer, pairs=False)
        example = (given["input_ids"], given["attention_mask"])
        return Dataset.from_texts(TEXTS), ModelOptions(tokenizer=tokenizer), run, example
    if source == "timm":
        side = module.pretrained_cfg["input_size"][-1]
    else:
        side = getattr(getattr(module.config, "vision_config", module.config), "image_size", 224)
    pixels = np.random.default_rng(0).integers(256, size=(2, 3, side, side), dtype=np.uint8)
    return (
        Dataset.from_arrays(pixels),
        ModelOptions(),
        Logits(module),
        (torch.tensor(pixels) / 255,),
    )


def _can_be_pruned(module: nn.Module, example: tuple[Tensor, ...]) -> bool:
    def size() -> int:
        return sum(one.numel() for one in module.parameters())

    layers = [one for one in module.modules() if isinstance(one, nn.Linear | nn.Conv2d)]
    before, last = size(), [one for one in layers if len(one.weight) == CLASSES]
    try:
        with _time_limit():
            importance = torch_pruning.importance.MagnitudeImportance()
            torch_pruning.pruner.MetaPruner(
                module, example, importance, pruning_ratio=0.5, ignored_layers=last
            ).step()
            return size() < before and module(*example).shape[1:] == (CLASSES,)
    except Exception:
        return False


@contextmanager
def _time_limit() -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise InputError(f"More than {MOST_SECONDS} s.")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(MOST_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)


def drawn(seed: int) -> list[tuple[str, str]]:
    """Every family of the two libraries, shuffled."""
    families = [("timm", name) for name in sorted(timm.list_modules())]
    families += [(kind, name) for kind, names in KINDS.items() for name in sorted(names)]
    return random.Random(seed).sample(families, len(families))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--not-of", type=int, nargs="*", default=[], help="earlier draws' seeds")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    earlier = {family for seed in args.not_of for family in drawn(seed)[: 2 * args.count]}
    rows: list[dict[str, Any]] = []
    for family in drawn(args.seed):
        if len(rows) < args.count and family not in earlier and (row := trial(*family)):
            print(*row.values(), sep=" | ", flush=True)
            rows.append(row)
    print(pd.DataFrame(rows)[["SAVED", "Torch-Pruning"]].sum().to_string(), f"of {len(rows)}")


if __name__ == "__main__":
    main()
