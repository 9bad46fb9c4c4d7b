"""Checkpoints as people bring them. The oracle is the module that was saved."""

import argparse
import json
import pathlib
from functools import partial

import numpy as np
import peft
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers
from torch import nn

import saved_engine as saved
from saved_engine.data import Dataset, read_data
from saved_engine.errors import InputError, InputWarning
from saved_engine.models import loading
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.models.options import ModelOptions
from saved_engine.models.weights import load_into
from saved_engine.storage.store import Store
from tests import tiny

TEXTS = read_data(tiny.sentences(12))


class Settings(dict):
    """As Lightning's AttributeDict."""


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def mlp():
    return nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 3))


def loaded(source, data=TEXTS, **options):
    return load_model(source, data, Store(), ModelOptions(**options))


def assert_same(model, expected, data=TEXTS):
    found = Inputs(model, data).logits(np.arange(len(data)))
    np.testing.assert_allclose(
        found, expected.detach(), atol=2e-4 * max(1, expected.abs().max().item())
    )


def answers(module, tokenizer=None, **options):
    given = (tokenizer or tiny.tokenizer())(
        TEXTS.rows["text"].tolist(), padding=True, return_tensors="pt", **options
    )
    return module.eval()(**given).logits


def saved_to(folder, module, tokenizer=None):
    module.save_pretrained(folder)
    (tokenizer or tiny.tokenizer()).save_pretrained(folder)
    return folder


def under(prefix, state):
    return {prefix + key: value for key, value in state.items()}


@pytest.mark.parametrize(
    "pack",
    [
        lambda state, _: {"state_dict": under("net.", state) | {"loss.weight": torch.ones(3)}},
        lambda state, _: under("module.model._orig_mod.", state),
        lambda state, _: {"weights": state, "args": argparse.Namespace(out=pathlib.Path("x"))},
        lambda state, _: {"model": state, "best": np.float64(0.9), "hparams": Settings(rate=0.1)},
        lambda state, trap: {"model": state, "hook": Trap(trap)},
    ],
)
def test_weights_are_found_in_a_training_checkpoint_and_no_code_runs(tmp_path, pack):
    original, module = tiny.shaken(mlp), mlp()
    torch.save(pack(original.state_dict(), tmp_path / "sprung"), tmp_path / "last.ckpt")
    load_into(module, str(tmp_path / "last.ckpt"))
    torch.testing.assert_close(module.state_dict(), original.state_dict())
    assert not (tmp_path / "sprung").exists()


def test_two_models_in_a_file_or_a_pickled_module_are_refused(tmp_path):
    state, file = mlp().state_dict(), str(tmp_path / "last.ckpt")
    for stored in (under("net.", state) | under("ema.", state), {"a": state, "b": state}):
        torch.save(stored, file)
        with pytest.raises(InputError, match="several models"):
            load_into(mlp(), file)
    torch.save(mlp(), file)
    with pytest.raises(InputError, match="state_dict"):
        load_into(mlp(), file)


def test_averaged_weights_are_taken_where_timm_takes_them_and_else_asked_for(tmp_path):
    file, build = tmp_path / "best.pth.tar", partial(timm.create_model, "test_resnet")
    torch.save({"state_dict": build().state_dict(), "state_dict_ema": build().state_dict()}, file)
    load_into(module := build(), str(file))
    torch.testing.assert_close(module.state_dict(), build(checkpoint_path=file).state_dict())
    torch.save({"model": mlp().state_dict(), "model_ema": (state := mlp().state_dict())}, file)
    with pytest.raises(InputError, match="tar:model_ema"):
        load_into(mlp(), str(file))
    load_into(module := mlp(), f"{file}:model_ema")
    torch.testing.assert_close(module.state_dict(), state)


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_a_named_architecture_takes_a_head_of_any_size(tmp_path, library):
    builders = {"timm": lambda: timm.create_model("test_resnet", num_classes=3)}
    builders["torchvision"] = lambda: torchvision.models.resnet18(num_classes=3)
    module, data = tiny.shaken(builders[library]), tiny.images(4, side=32)
    safetensors.torch.save_file(module.state_dict(), tmp_path / "w.safetensors")
    name = {"timm": "timm:test_resnet", "torchvision": "torchvision:resnet18"}[library]
    model = loaded(name, data, weights=str(tmp_path / "w.safetensors"), size=32, mean=[0], std=[1])
    assert_same(model, module(torch.tensor(data.pixels(model.image)) / 255), data)


def test_googlenet_keeps_its_transform_of_the_input(tmp_path, monkeypatch):
    options = {"aux_logits": False, "transform_input": True, "init_weights": False}
    module = torchvision.models.googlenet(num_classes=3, **options).eval()
    torch.save(module.state_dict(), tmp_path / "w.pt")
    built = []
    monkeypatch.setattr(loading, "_prepared_by", lambda _, made, *__: built.append(made))
    monkeypatch.setattr(loading.hub, "with_imagenet_names", lambda model: model)
    loaded("torchvision:googlenet", tiny.images(2), weights=str(tmp_path / "w.pt"))
    pixels = torch.rand(1, 3, 32, 32)
    assert torch.equal(built[0].eval()(pixels), module(pixels))


def test_weights_replace_those_of_a_folder(tmp_path):
    folder, tuned = saved_to(tmp_path / "bert", tiny.encoder()), tiny.encoder()
    tuned.classifier = nn.Linear(24, 5)
    torch.save(under("model.", tuned.state_dict()), tmp_path / "w.pt")
    assert_same(loaded(folder, weights=str(tmp_path / "w.pt")), answers(tuned))
    for source in (folder, "example:wordnet-bert"):
        with pytest.raises(InputError, match="weights"):
            loaded(source, weights=str(tmp_path / "absent.pt"))


@pytest.mark.parametrize("place", ["bert", "adapter"])
def test_an_adapter_is_merged(tmp_path, place):
    folder = saved_to(tmp_path / "bert", tiny.encoder())
    base = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    before = answers(base)
    config = peft.LoraConfig(
        task_type="SEQ_CLS", r=2, target_modules=["value"], init_lora_weights=False
    )
    adapted = peft.get_peft_model(base, config)
    adapted.classifier.modules_to_save["default"].weight.data *= 2
    adapted.save_pretrained(tmp_path / place)
    assert (answers(adapted) - before).abs().max() > 0.1
    assert_same(loaded(tmp_path / place), answers(adapted))
    base.config.id2label = dict(enumerate("xyz"))
    base.config.save_pretrained(tmp_path / place)
    assert_same(named := loaded(tmp_path / place), answers(adapted))
    assert named.classes == ("x", "y", "z")
    assert_same(loaded(adapted, tokenizer=tiny.tokenizer()), answers(adapted))


def test_a_model_that_would_be_another_is_refused(tmp_path):
    def changed(name, rename=str, extra=(), **config):
        module = tiny.encoder()
        module.config.update(config)
        file = saved_to(tmp_path / name, module) / "model.safetensors"
        state = {rename(key): value for key, value in module.state_dict().items()}
        safetensors.torch.save_file(state | {key: torch.ones(2) for key in extra}, file)
        return file.parent

    tagger = transformers.BertForTokenClassification(tiny.encoder().config)
    relative = ["bert.encoder.layer.0.attention.self.distance_embedding.weight"]
    for folder, message in (
        (changed("multi", problem_type="multi_label_classification"), "multi-label"),
        (changed("relative", extra=relative), "would drop.*distance|would drop.*'bert"),
        (saved_to(tmp_path / "tagger", tagger), "one class to a whole input"),
    ):
        with pytest.raises(InputError, match=message):
            loaded(folder)
    with pytest.raises(InputError, match=r"lacks \d+ weights"):
        saved.train(str(changed("foreign", rename="other.{}".format)), tiny.sentences(), epochs=1)


def test_the_side_of_truncation_is_kept_and_a_large_loss_is_mentioned(tmp_path):
    tokenizer, module = tiny.tokenizer(), tiny.encoder()
    tokenizer.truncation_side = "left"
    model = loaded(module, tokenizer=tokenizer, max_tokens=5)
    assert_same(model, answers(module, tokenizer, truncation=True, max_length=5))
    assert "reads 5 tokens, so 100% of the texts" in model.on_truncation(TEXTS)[0]
    assert loaded(module, tokenizer=tokenizer).on_truncation(TEXTS) == []


def test_a_tokenizer_written_in_python_is_named():
    with pytest.raises(InputError, match="ByT5Tokenizer is written in Python"):
        loaded(tiny.encoder(), tokenizer=transformers.ByT5Tokenizer())


def test_timms_class_names_may_be_a_dict(tmp_path):
    module = timm.create_model("test_resnet", num_classes=3)
    timm.models._hub.save_for_hf(module, tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["label_names"] = {"2": "c", "0": "a", "1": "b"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert loaded(tmp_path, tiny.images(2), size=32).classes == ("a", "b", "c")


def test_accuracy_near_chance_is_told_before_the_work_and_in_the_verdict(store, blob_model):
    data = tiny.blobs()
    shuffled = Dataset.from_arrays(
        data.items, np.random.default_rng(0).permutation(data.rows["label"])
    )
    with pytest.warns(InputWarning, match="near chance"):
        run = saved.decompose(blob_model, shuffled, steps=2, points=0)
    assert any("near chance" in warning for warning in run.verdict().warnings)
