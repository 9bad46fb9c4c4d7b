"""A transformers classifier, loaded whole or not at all."""

import importlib.util
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from saved_engine.data.headers import listed
from saved_engine.data.hub_errors import fetching
from saved_engine.errors import InputError
from saved_engine.models import hub
from saved_engine.models.weights import read_weights, without_prefix

OTHER_TASKS = ("TokenClassification", "QuestionAnswering", "MultipleChoice")
WEIGHTS_FILES = ("model*.safetensors", "pytorch_model")
NOT_NEEDED = ("pooler", "position_ids", "mask_token")  # parts that a classifier may lack or leave


def text_classifier(
    location: str, classes: tuple[str, ...] | None = None, weights: str | None = None
) -> tuple[Any, Any]:
    """The model and its tokenizer. With `classes`, the head is new and still to be trained."""
    from transformers import AutoModelForSequenceClassification

    with fetching(location):
        module, base = _classifier(AutoModelForSequenceClassification, location, classes, weights)
    return module, tokenizer_at(_holder(location, base, "tokenizer_config.json"))


def tokenizer_at(location: str) -> Any:
    from transformers import AutoTokenizer

    name, revision = hub.pinned(location)
    with fetching(location):
        tokenizer = AutoTokenizer.from_pretrained(name, **revision)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(f"{location} has no tokenizer. Save one there with save_pretrained.")
    return tokenizer


def image_classifier(
    location: str, classes: tuple[str, ...] | None = None, weights: str | None = None
) -> tuple[Any, Any]:
    """The model and its image processor."""
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    with fetching(location):
        module, base = _classifier(AutoModelForImageClassification, location, classes, weights)
        name, revision = hub.pinned(_holder(location, base, "preprocessor_config.json"))
        return module, AutoImageProcessor.from_pretrained(name, **revision)


def _holder(location: str, base: str, file: str) -> str:
    """An adapter may bring its own preprocessing."""
    return location if Path(location, file).exists() else base


def _classifier(
    auto: Any, location: str, classes: tuple[str, ...] | None, weights: str | None
) -> tuple[Any, str]:
    """Also where its base model is, which for an adapter may be elsewhere."""
    from transformers.utils import find_adapter_config_file, logging

    logging.set_verbosity_error()  # its report on missing weights becomes our own message
    logging.disable_progress_bar()
    config, new_head = hub.read_config(location), _head_for(classes) if classes else {}
    name, revision = hub.pinned(location)
    if find_adapter_config_file(name, **revision):  # it also takes a mirror's bare 404 for a no
        adapter = hub.read_json(location, hub.ADAPTER_CONFIG) or {}
        if classes or weights:
            raise InputError(
                f"{location} holds an adapter, which cannot be given other weights or be trained. "
                "Merge it first: PeftModel.merge_and_unload().save_pretrained(FOLDER)."
            )
        has_base = any(any(Path(location).glob(f"{start}*")) for start in WEIGHTS_FILES)
        base = location if has_base else adapter["base_model_name_or_path"]
        return _with_adapter(auto, location, base, config.get("id2label", {})), base
    task = (config.get("architectures") or [""])[0]
    if task.endswith(OTHER_TASKS) and not (classes or weights):
        raise InputError(
            f"{location} is a {task}, which does not give one class to a whole input. To train it "
            f"to: saved train --arch {location} --data YOUR_DATA --out FOLDER"
        )
    module, missing = _loaded(auto, location, **new_head)
    if weights and not classes:
        return _with_weights(module, weights), location
    if missing and not classes:
        if hub.read_json(location, "config_setfit.json") is not None:
            raise InputError(
                f"{location} is a SetFit model, whose head is a pickle. Copy that head into an "
                "nn.Linear on its encoder, and give that module with its --tokenizer."
            )
        raise hub.untrained(location)
    return module, location


def _head_for(classes: Collection[str]) -> dict[str, Any]:
    return {
        "id2label": dict(enumerate(classes)),
        "label2id": {name: output for output, name in enumerate(classes)},
        "problem_type": None,
        "ignore_mismatched_sizes": True,
    }


def _loaded(auto: Any, location: str, **changes: Any) -> tuple[Any, set[str]]:
    """The model, and the weights of its head that the checkpoint lacks."""
    name, revision = hub.pinned(location)
    module, report = auto.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True, **revision, **changes
    )
    return module, _require_whole(module, report, location)


def _require_whole(module: Any, report: dict[str, Any], source: str) -> set[str]:
    body = f"{module.base_model_prefix}."
    parts = tuple(f"{name}." for name, _ in module.base_model.named_children())

    def in_body(keys: Collection[str]) -> list[str]:
        own = (key for key in keys if key.startswith((body, *parts)))
        return sorted(key for key in own if not any(part in key for part in NOT_NEEDED))

    absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if lacking := in_body(absent):
        raise InputError(
            f"{source} lacks {len(lacking):,} weights of a {type(module).__name__}, such as "
            f"{listed(lacking[:3])}. Check that its config.json belongs to these weights."
        )
    if unused := in_body(report["unexpected_keys"]):
        raise InputError(
            f"{source} has weights that this version of transformers would drop, such as "
            f"{listed(unused[:3])}, so its answers would be another model's. Build it in Python "
            "with the code that it was trained with, and give SAVED that module."
        )
    return absent


def _with_weights(module: Any, file: str) -> Any:
    """transformers loads them, since it knows the names that its earlier versions used."""
    state = without_prefix(read_weights(file), module.state_dict(), file)

    def load() -> tuple[Any, dict[str, Any]]:
        options = {"ignore_mismatched_sizes": True, "output_loading_info": True}
        return type(module).from_pretrained(
            None, config=module.config, state_dict=dict(state), dtype=torch.float32, **options
        )

    loaded, report = load()
    if resized := [shape[0] for _, shape, _ in report["mismatched_keys"]]:
        module.config.num_labels = min(resized)
        loaded, report = load()
    if absent := _require_whole(loaded, report, file):
        raise InputError(f"{file} lacks {listed(sorted(absent))}. Save the whole classifier in it.")
    return loaded


def _with_adapter(auto: Any, location: str, base: str, names: dict[str, str]) -> Any:
    """`names` are those of the classes by number, if a config.json beside the adapter has any."""
    if not importlib.util.find_spec("peft"):
        raise InputError(f"{location} holds an adapter. To merge it, run: pip install peft")
    import peft

    name, revision = hub.pinned(location)
    config = peft.PeftConfig.from_pretrained(name, **revision)
    saved = peft.load_peft_weights(name, device="cpu", **revision)
    heads = ("classifier", "score")
    head = {key: one for key, one in saved.items() if any(f"{part}." in key for part in heads)}
    outputs = min((len(one) for key, one in head.items() if "lora_" not in key), default=0)
    if not outputs:
        config.task_type, config.modules_to_save = None, None
    with tempfile.TemporaryDirectory() as folder:
        if base == location:  # transformers would attach the adapter, and we could not merge it
            without = shutil.ignore_patterns("adapter_*", "checkpoint-*", ".*")
            base = shutil.copytree(base, f"{folder}/base", ignore=without)
        stated = len(hub.read_config(base).get("id2label", "01"))
        classes = [names.get(str(at), str(at)) for at in range(outputs)]
        resized = _head_for(classes) if outputs and (names or outputs != stated) else {}
        module, missing = _loaded(auto, base, **resized)
    if any(not any(key.endswith(lacking) for key in saved) for lacking in missing):
        raise hub.untrained(location)
    return peft.PeftModel.from_pretrained(
        module, name, config=config, **revision
    ).merge_and_unload()
