"""The oracle is the run's stored evidence, read against files loaded where SAVED is absent."""

import json
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
import torch

import saved_engine
from saved_engine.cli import main
from saved_engine.components import exporting
from saved_engine.components.names import file_stems
from saved_engine.components.reuse import Combination
from saved_engine.components.standalone import load_file, write_file
from saved_engine.data import ImageSpec
from saved_engine.data.class_names import class_indices
from saved_engine.errors import InputError
from saved_engine.models.scorer import Scorer
from saved_engine.paths import PACKAGE
from saved_engine.pipeline.loaded_run import LoadedRun
from tests.components.conftest import AWKWARD

# It runs each card's own example, with the held-out inputs put in after the example's own.
STRANGER = """
import json, os, sys
for name in ("saved_engine", "transformers", "timm"):
    sys.modules[name] = None  # importing it now raises
import numpy as np

for folder in sys.argv[1:]:
    os.chdir(folder)
    (card,) = (name for name in os.listdir("out") if name.endswith(".card.json"))
    held_out = json.load(open("inputs.json"))
    os.chdir("out")
    lines, scope, results = json.load(open(card))["example"], {}, []
    exec("\\n".join(lines), scope)
    for size in (1, 2, len(held_out)):
        if "texts" in scope:
            tokenise = "\\n".join(lines[4:-2]).replace("texts = [", "_ = [")
            scope["texts"] = held_out[:size]
            exec(tokenise, scope)
        else:
            scope["inputs"] = dict.fromkeys(scope["inputs"], np.float32(held_out[:size]))
        exec(lines[-1], scope)
        results.append(scope.get("scores", scope.get("answers")).tolist())
    print(json.dumps(results))
"""


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(exporting, "TIMING_SECONDS", 0)


def held_out_inputs(run):
    data = run.data.subset(run.evidence.rows)
    if data.kind == "text":
        return data.rows["text"].tolist()
    return (
        data.pixels(ImageSpec(3, 16, 16)) / 255 if data.kind == "image" else data.items
    ).tolist()


def test_files_give_the_stored_results_in_a_process_without_saved(run_of, tmp_path):
    orders = [(run_of(family), [1], False) for family in ("bert", "resnet", "deit")]
    orders.append((run_of("mlp"), [0, 2], True))
    folders = [tmp_path / str(at) for at in range(len(orders))]
    for (run, chosen, combined), folder in zip(orders, folders, strict=True):
        classes = [str(index) for index in chosen]
        bundle = saved_engine.export(run, folder / "out", classes=classes, combined=combined)
        (folder / "inputs.json").write_text(json.dumps(held_out_inputs(run)))
        (own,) = bundle.manifest["exported"]
        assert str(PACKAGE).encode() not in bundle.file(own["file"]).read_bytes()
        assert combined or own["parameters"] < bundle.manifest["reference"]["parameters"]

    command = [sys.executable, "-I", "-c", STRANGER, *map(str, folders)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (run, chosen, combined), line in zip(orders, done.stdout.splitlines(), strict=True):
        expected = run.evidence.scores[:, 1]
        if combined:
            expected = Combination(run, chosen).given
            assert set(expected) == {0, 1, 2}
        assert np.ptp(expected) > 1e-3  # or a constant would pass
        for actual, size in zip(json.loads(line), (1, 2, len(expected)), strict=True):
            np.testing.assert_allclose(actual, expected[:size], atol=1e-4, strict=False)
            assert np.shape(actual) == (size,)


def test_a_large_onnx_file_keeps_its_weights_beside_it(run_of, tmp_path, monkeypatch):
    onnxruntime = pytest.importorskip("onnxruntime")
    monkeypatch.setattr("saved_engine.components.standalone.LARGEST_ONNX_BYTES", 0)
    run = run_of("mlp")
    live = LoadedRun.of(run)
    given = live.model.feed(run.data.subset(run.evidence.rows))
    size = write_file(
        tmp_path / "big.onnx", Scorer([live.model.network]), live.model, given, "logits"
    )
    sizes = [(tmp_path / name).stat().st_size for name in ("big.onnx", "big.onnx.data")]
    assert min(sizes) > 0 and sum(sizes) == size
    from_disk = onnxruntime.InferenceSession(tmp_path / "big.onnx").run(None, given)[0]
    for logits in (from_disk, load_file(tmp_path / "big.onnx")(given)):
        np.testing.assert_allclose(logits, run.evidence.logits, atol=1e-4)


def test_an_onnx_text_component_takes_any_batch_and_length(run_of, tmp_path, capsys):
    pytest.importorskip("onnxruntime")
    run = run_of("bert")
    live = LoadedRun.of(run)
    given = live.model.feed(run.data.subset(run.evidence.rows))
    write_file(
        path := tmp_path / "text.onnx", Scorer(live.components[:1]), live.model, given, "scores"
    )
    assert str(PACKAGE).encode() not in path.read_bytes()
    assert not capsys.readouterr().out  # which would spoil `--json`
    runner = load_file(path)
    np.testing.assert_allclose(runner(given), run.evidence.scores[:, 0], atol=1e-4)
    for shape in ((1, 1), (5, 40)):
        ids = np.random.default_rng(0).integers(30, size=shape)
        expected = live.components[0](live.model.network.embed(torch.tensor(ids)))[:, 0]
        actual = runner({"input_ids": ids, "attention_mask": np.ones_like(ids)})
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_awkward_classes_export_to_safe_distinct_files_with_cards(run_of, tmp_path, capsys):
    run, out = run_of("mlp"), tmp_path / "deep" / "out"
    assert main(["export", run.id, "--out", str(out), "--epsilon", "0.3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert {path.parent for path in tmp_path.rglob("*.pt2")} == {out}
    assert len({path.name.lower() for path in out.glob("*.pt2")}) == len(AWKWARD)
    cards = [json.loads(path.read_text()) for path in out.glob("*.card.json")]
    assert sorted(card["class"] for card in cards) == sorted(AWKWARD)
    for card in cards:
        at = run.classes.index(card["class"])
        fires = run.evidence.scores[:, at] > card["threshold"]
        hits = (fires & (run.evidence.labels == at)).sum()
        assert card["precision"] == pytest.approx(hits / fires.sum())
        assert card["recall"] == pytest.approx(hits / (run.evidence.labels == at).sum())
        assert card["contract"]["epsilon"] == 0.3
        assert (out / card["file"]).stat().st_size == card["bytes"] < result["reference"]["bytes"]


def test_a_file_that_misses_the_stored_scores_is_not_written(run_of, tmp_path, monkeypatch):
    monkeypatch.setattr(Scorer, "forward", lambda self, *given: self.scores(*given)[:, 0] + 0.1)
    with pytest.raises(InputError, match="nothing was written"):
        saved_engine.export(run_of("mlp"), tmp_path / "out", classes=["0"])
    assert not list(tmp_path.iterdir())


def test_bad_requests_are_refused_and_nothing_is_lost(run_of, tmp_path, capsys):
    run = run_of("mlp")
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["export", run.id, "--out", str(tmp_path)]) == 2
    assert main(["export", run.id, "--out", str(tmp_path / "new"), "--classes", "zebra"]) == 2
    errors = capsys.readouterr().err
    assert "already exists" in errors and "no class 'zebra'" in errors
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    with pytest.raises(InputError, match="pt2 or onnx"):
        saved_engine.export(run, format="pickle")


def test_a_name_goes_before_a_position():
    assert class_indices(["1", "0", "a, b"], ["0"]) == [1]
    assert class_indices(["1", "0", "a, b"], ["2", "1", "1"]) == [0, 2]


def test_plain_names_keep_their_file_names():
    names = ["a/b", "a_b", "Ankle boot", "猫", "CON", "-1"]
    assert file_stems(names) == ["a_b_0", "a_b", "Ankle boot", "猫", "_CON", "_-1"]


@pytest.mark.parametrize("seed", range(5))
def test_any_names_give_distinct_stems_that_are_one_safe_path_part(seed, tmp_path):
    rng = np.random.default_rng(seed)
    letters = [*"aA_1/\\.: -=<\"'\n\t{", "é", "e\u0301", "\u202e", "猫" * 90, "nul", "_1"]
    names = list({"".join(rng.choice(letters, rng.integers(4))) for _ in range(300)})
    stems = file_stems(names)
    assert len({unicodedata.normalize("NFD", stem).casefold() for stem in stems}) == len(names)
    for stem in stems:
        assert stem and stem[0] not in "- " and not set(stem) & set("/\\.:=<\"'\n\t{\u202e")
        (tmp_path / f"{stem}.card.json").touch(exist_ok=False)


@pytest.mark.parametrize("family", ["bert", "resnet"])
def test_onnx_takes_a_component_that_lost_whole_groups(run_of, tmp_path, family):
    """Tensors of width zero are legal in torch, and ONNX refuses to reshape them."""
    pytest.importorskip("onnxruntime")
    run = run_of(family)
    model, layout = LoadedRun.of(run, "cpu").model, run.layout
    masks = np.ones((3, layout.units), bool)
    for at, span in enumerate(layout.spans):
        masks[0, span] = at % 3 != 0  # in a transformer: no query/key pair
    masks[1, : layout.counts[0] // 3] = False  # none in the first head alone
    masks[2] = False
    cut, rows = [model.network.cut(mask) for mask in masks], run.data.subset(np.arange(5))
    given = model.feed(rows)
    expected = Scorer(cut)(*map(torch.tensor, given.values()))
    write_file(tmp_path / "cut.onnx", Scorer(cut), model, given, "scores")
    actual = load_file(tmp_path / "cut.onnx")(given)
    np.testing.assert_allclose(actual, expected, atol=1e-4)
