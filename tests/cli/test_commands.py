import json

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
import torchvision
import transformers
from PIL import Image

from saved_engine import open_run
from saved_engine.cli import main
from tests import tiny

QUICK = ["--steps", "30", "--points", "32"]
KEYS = {"status", "disagreement", "bound", "samples", "margin_threshold", "overlap", "size"}
KEYS |= {"reference_accuracy", "decomposed_accuracy", "contract"}
NET = """
from torch import nn

def build():
    body = nn.Conv2d(3, 6, 3, 2), nn.BatchNorm2d(6), nn.ReLU()
    return nn.Sequential(*body, nn.Flatten(), nn.Linear(294, 3))
"""


@pytest.fixture
def saved(store, capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder; gives its JSON, or its message if it exits with 2."""
    monkeypatch.chdir(tmp_path)
    tiny.sentences().to_csv("topics.csv", index=False)
    for part in (tiny.encoder(), tiny.tokenizer()):
        part.save_pretrained("bert")

    def run(*argv, status=0):
        capsys.readouterr()
        assert main([*argv, "--json"]) == status
        out, err = capsys.readouterr()
        return err.splitlines()[-1] if status == 2 else json.loads(out)

    return run


def test_the_main_job_on_text(saved):
    trained = saved(
        "train", "--arch", "bert", "--data", "topics.csv", "--out", "model", "--epochs", "25"
    )
    assert trained["accuracy"] > 0.6
    made = saved(
        "decompose",
        "--model",
        "model",
        "--data",
        "topics.csv",
        "--out",
        "run",
        "--epsilon",
        "0.9",
        *QUICK,
    )
    assert set(made) >= KEYS
    assert made["samples"] == saved("inspect", "--data", "topics.csv")["boundary_samples"]
    assert saved("check", "run")["bound"] == made["bound"]  # the ε given above is stored
    assert saved("check", "run", "--eta", "0.6", status=1)["status"] == "fail"
    assert saved("refine", "run", "--out", "run2", "--eta", "0.6")["size"] <= 0.4

    saved("predict", "run2", "--data", "topics.csv", "--out", "out.csv")
    table, evidence = pd.read_csv("out.csv"), open_run("run2").evidence
    assert list(table) == ["row", "label", "reference", "decomposed", "margin"]
    assert table["decomposed"][evidence.rows].tolist() == [
        made["classes"][k] for k in evidence.decomposed
    ]
    oracle = transformers.pipeline("text-classification", "model", device="cpu")
    assert table["reference"][:40].tolist() == [
        a["label"] for a in oracle(tiny.sentences()["text"][:40].tolist())
    ]


def test_a_users_own_module_on_an_image_folder_outlives_its_files(saved, tmp_path):
    data = tiny.images()
    for at, (image, label) in enumerate(zip(data.images, data.rows["label"], strict=True)):
        (tmp_path / "images" / f"kind{label}").mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / "images" / f"kind{label}" / f"{at}.png")
    (tmp_path / "net.py").write_text(NET)
    scope = {}
    exec(NET, scope)
    module = tiny.shaken(scope["build"])
    torch.save({"state_dict": {f"module.{k}": v for k, v in module.state_dict().items()}}, "w.pt")
    given = [
        "--model",
        "net.py:build",
        "--weights",
        "w.pt",
        "--data",
        "images",
        "--mean",
        "0.5",
        "--std",
        "0.2",
    ]
    assert "--labels" in saved("decompose", *given, status=2)
    given += ["--labels", "in-order", "--classes", "kind0,kind2"]
    assert saved("inspect", *given)["units"] == {"0 channels": 6}
    assert saved("decompose", *given, "--out", "run", *QUICK)["classes"] == ["kind0", "kind2"]

    run = open_run("run")
    paths = [tmp_path / "images" / name for name in run.data.rows["text"][run.evidence.rows]]
    pixels = torch.tensor(np.array([Image.open(path) for path in paths])).permute(0, 3, 1, 2) / 255
    np.testing.assert_allclose(
        module((pixels - 0.5) / 0.2)[:, [0, 2]].detach(), run.evidence.logits, atol=1e-4
    )
    (tmp_path / "net.py").unlink()
    assert saved("refine", "run", "--eta", "0.6")["size"] <= 0.4


@pytest.mark.parametrize(("arch", "epochs"), [("resnet", "12"), ("deit", "60"), ("mlp", "12")])
def test_training_from_scratch_learns(saved, arch, epochs):
    data = tiny.images(300)
    np.savez(
        "bands.npz", images=data.pixels(data.native_spec()), labels=data.rows["label"].astype(int)
    )
    assert (
        saved("train", "--arch", arch, "--data", "bands.npz", "--out", "m", "--epochs", epochs)[
            "accuracy"
        ]
        > 0.6
    )
    assert saved("decompose", "--model", "m", "--data", "bands.npz", *QUICK)["surgery_error"] < 1e-4


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda frame: frame.rename(columns={"label": "zzz"}), "zzz"),
        (lambda frame: frame.assign(label="food"), "one class"),
        (lambda frame: frame[:12], "too few rows"),
        (lambda frame: frame.replace("food", "drink"), "'drink' match none"),
    ],
)
def test_bad_data_gets_one_message(saved, edit, message):
    edit(tiny.sentences()).to_csv("bad.csv", index=False)
    assert message in saved("decompose", "--model", "bert", "--data", "bad.csv", status=2)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["decompose", "--model", "bert", "--data", "absent.csv"], "no file"),
        (["decompose", "--model", "./absent", "--data", "topics.csv"], "no model folder"),
        (["decompose", "--model", "bert", "--data", "topics.csv", "--gamma", "3"], "gamma is 3"),
        (["decompose", "--model", "bert", "--data", "topics.csv", "--device", "tpu"], "no device"),
        (
            ["decompose", "--model", "bert", "--data", "topics.csv", "--out", "bert"],
            "is a model",
        ),
        (["decompose", "--model", "example:fashion-resnet", "--data", "topics.csv"], "one kind"),
        (["train", "--arch", "resnet", "--data", "topics.csv", "--out", "m"], "does not read text"),
        (["check", "absent"], "no run"),
        (["check", "example:absent"], "example:wordnet-bert"),
        (
            ["predict", "example:wordnet-bert", "--data", "topics.csv", "--out", "topics.csv"],
            "is an input",
        ),
    ],
)
def test_bad_arguments_get_one_message(saved, argv, message):
    assert message in saved(*argv, status=2)


def test_a_model_without_a_head_or_a_type_is_refused_with_the_fix(saved, tmp_path):
    tiny.encoder().bert.save_pretrained("bert")
    assert "saved train --arch" in saved(
        "inspect", "--model", "bert", "--data", "topics.csv", status=2
    )
    (tmp_path / "bert/config.json").write_text("{}")
    assert '"model_type": "bert"' in saved(
        "inspect", "--model", "bert", "--data", "topics.csv", status=2
    )


def test_weights_that_hold_code_or_do_not_fit_are_refused(saved, tmp_path):
    (tmp_path / "net.py").write_text(NET)
    torch.save(torch.nn.Linear(1, 1), "whole.pt")
    safetensors.torch.save_file({"other": torch.ones(1)}, "other.safetensors")
    given = ["inspect", "--model", "net.py:build", "--data", "example:fashion", "--weights"]
    assert "Save model.state_dict()" in saved(*given, "whole.pt", status=2)
    assert "does not fit" in saved(*given, "other.safetensors", status=2)


def test_a_torchvision_model_loads_from_its_name_and_a_weights_file(saved):
    torch.save(torchvision.models.resnet18(num_classes=10).state_dict(), "resnet.pt")
    given = ["--model", "torchvision:resnet18", "--weights", "resnet.pt", "--size", "32"]
    report = saved(
        "inspect", *given, "--data", "example:fashion", "--labels", "in-order", "--max-rows", "200"
    )
    assert (report["input_shape"], len(report["units"])) == ([3, 32, 32], 8)
    assert any("near chance" in warning for warning in report["warnings"])


def test_a_lost_connection_gets_one_message(saved, monkeypatch):
    def cut_off(*_):
        raise ConnectionResetError("Connection reset by peer")

    monkeypatch.setattr("saved_engine.models.hub.hf_hub_download", cut_off)
    message = saved("train", "--arch", "bert-tiny", "--data", "topics.csv", "--out", "m", status=2)
    assert "could not be loaded. Connection reset" in message
