import json
import shutil

import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from saved_engine.cli import main
from saved_engine.labs.logpool import score
from saved_engine.labs.logpool.components import Splitter
from saved_engine.labs.logpool.gaps import GapScorer
from saved_engine.labs.logpool.models import ModelSource
from saved_engine.labs.logpool.partitions import group_weights
from saved_engine.labs.logpool.texts import Corpus, parse_corpus

LINES = ("The café opened at nine.", "Nobody came.", "It rained all day, and then it snowed.")
CLEAN = "\n".join(LINES)


@pytest.fixture
def texts(tmp_path):
    path = tmp_path / "texts.txt"
    path.write_text(CLEAN, encoding="utf-8")
    return path


@pytest.fixture
def saved(store, capsys):
    def run(*words):
        status = main(["logpool", *map(str, words), "--json"])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else (status, out, err)

    return run


@pytest.mark.parametrize("convention", ["unit", "normalised"])
def test_score_in_batches_equals_one_pass(saved, folders, texts, convention, monkeypatch):
    monkeypatch.setattr(score, "BATCH_POSITIONS", 30)
    source = ModelSource(folders["llama"])
    ids = [[0, *source.tokenizer(line).input_ids] for line in LINES]
    weights = group_weights(np.arange(11) % 3, convention)
    expected = GapScorer(Splitter(source.load("cpu")).split(ids)).gaps(weights).mean(1)
    flags = ("--texts", texts, "--labels", "0,1,2", "--convention", convention)
    result = saved("score", "--model", source.name, *flags)
    assert result["gaps"] == pytest.approx(expected, abs=1e-4)
    assert result["feasible"] is bool(expected.min() >= 0)
    assert result["sizes"] == [4, 4, 3]
    assert result["scrambled"][0]["gaps"] != pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_another_editor_scores_like_the_clean_one(saved, folders, texts, encoding):
    words = ("score", "--model", folders["gpt2"], "--texts", texts, "--labels", "0,1")
    clean = saved(*words)
    texts.write_bytes(f"\r\n{CLEAN}\n".replace("\n", " \r\n\r\n").encode(encoding))
    assert saved(*words) == clean


def test_paragraphs_keep_their_lines_and_indentation():
    corpus = parse_corpus("code", "\nif a:\r\n  b\r\n \r\n\r\nc\n", "paragraph")
    assert corpus.texts == ("if a:\n  b", "c")


def test_a_special_token_in_a_text_is_only_text(folders):
    (document,) = ModelSource(folders["gpt2"]).tokenise(Corpus("c", ("a<s>",)), 0, None)
    assert document.tokens == ("a", "<", "s", ">")


def test_a_run_can_be_listed_and_shown_again(saved, folders, texts):
    flags = ("--texts", texts, "--preset", "quick", "--generations", 2, "--max-tokens", 5)
    result = saved("run", "--model", folders["neox-parallel"], *flags)
    assert result["positions"] == 12
    assert list(result["results"]) == ["trained", "scrambled 1"]
    assert len(result["results"]["trained"]["texts"]["best_by_generation"]) == 3
    assert result["study"] in saved("list")
    assert saved("show", result["study"]) == result


def assert_refused(outcome, message):
    status, out, err = outcome
    assert (status, out) == (2, "")
    assert message in err


@pytest.fixture
def model(folders, tmp_path):
    return shutil.copytree(folders["llama"], tmp_path / "model")


@pytest.mark.parametrize(
    ("config", "content", "flags", "message"),
    [
        ({"model_type": "bert"}, CLEAN, (), "'bert' are not supported"),
        ({"model_type": None}, CLEAN, (), "not supported"),
        ({"intermediate_size": 10**11}, CLEAN, (), "too large for memory"),
        ({"vocab_size": 20}, CLEAN, (), "outside the model's vocabulary"),
        ({}, " \n\n", (), "is empty"),
        ({}, "", (), "is empty"),
        ({}, "ok\n" + "x" * 200, (), "Text 2 of texts has 201 tokens"),
        ({}, CLEAN, ("--max-tokens", 1), "use 2 or more"),
        ({}, CLEAN, ("--labels", "0"), "at least 2"),
        ({}, CLEAN, ("--texts", "absent.txt"), "(absent.txt). Check the path"),
    ],
)
def test_refusals_come_before_the_weights_are_read(
    saved, model, texts, monkeypatch, config, content, flags, message
):
    monkeypatch.setattr(ModelSource, "load", lambda *_: pytest.fail("the weights were read"))
    path = model / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    texts.write_text(content, encoding="utf-8")
    words = ("--model", model, "--texts", texts, "--labels", "0,1", *flags)
    for action in ("score", "run"):
        assert_refused(saved(action, *words), message)


def test_too_little_text_is_refused(saved, folders, texts):
    words = ("--model", folders["gpt2"], "--texts", texts, "--labels", "0,1")
    texts.write_text("a\nb")
    assert_refused(saved("score", *words), "nothing to score")
    texts.write_text("only one")
    assert_refused(saved("run", *words), "only one distinct text")


def test_incomplete_folders_are_refused(saved, model, texts):
    words = ("score", "--model", model, "--texts", texts, "--labels", "0,1")
    weights = model / "model.safetensors"
    save_file({k: v.clone() for k, v in load_file(weights).items() if "lm_head" not in k}, weights)
    assert_refused(saved(*words), "no weights for lm_head.weight")
    weights.write_bytes(b"cut short")
    assert_refused(saved(*words), "Cannot open the model")
    for path in model.glob("tokenizer*"):
        path.unlink()
    assert_refused(saved(*words), "tokenizer")
    (model / "config.json").unlink()
    assert_refused(saved(*words), "config.json")
