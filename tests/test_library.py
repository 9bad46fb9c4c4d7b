"""What the manual promises of the library and the commands, in every release since the first."""

import inspect
import json
import shlex

import numpy as np
import pytest
import torch

import saved_engine as saved
from saved_engine import InputError
from saved_engine.cli import main
from saved_engine.report.document import render
from tests import tiny

EXAMPLE = "example:wordnet-bert"
KEYS = """status explanation clauses warnings disagreement bound lower_bound samples
effective_samples samples_needed margin_threshold by_class overlap size weights_in_units
weights_kept contract bound_method judged_on reference_accuracy decomposed_accuracy stress controls
exploratory runs_scored_on_held_out copies notes risk"""
FUNCTIONS = [name for name in saved.__all__ if inspect.isfunction(getattr(saved, name))]


def test_the_documented_keys_are_printed(store):
    assert set(KEYS.split()) <= set(saved.check(EXAMPLE))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_mistyped_keyword_is_refused(store, name):
    function = getattr(saved, name)
    needed = inspect.signature(function).parameters.values()
    required = {one.name: EXAMPLE for one in needed if one.default is one.empty}
    required.pop("options", None), required.pop("thresholds", None)
    with pytest.raises(InputError, match="no option 'gama'"):
        function(**required, gama=0.3)


@pytest.mark.parametrize("flags", ["--epsilon 0.01", "--gamma 0.1", "--kappa 0.5 --delta 0.01"])
def test_the_library_the_command_and_the_report_give_one_verdict(store, flags, capsys):
    words = shlex.split(flags)
    given = {name[2:]: float(to) for name, to in zip(words[::2], words[1::2], strict=True)}
    result = saved.check(EXAMPLE, **given)
    assert result["contract"].items() >= given.items()
    assert main(["check", EXAMPLE, *words, "--json"]) == (result["status"] != "pass")
    assert json.loads(capsys.readouterr().out) == result
    run = saved.open_run(EXAMPLE, **given)
    assert run.verdict().to_json().items() <= result.items()
    assert result["explanation"] in render(run.stored)


def test_decompose_takes_thresholds_as_keywords(store, blob_model):
    run = saved.decompose(blob_model, tiny.blobs(), eta=0.7, epsilon=0.3, **tiny.QUICK)
    assert run.contract == saved.Contract(epsilon=0.3, eta=0.7) and run.sizes.max() <= 0.3


@pytest.mark.parametrize(
    ("call", "flag"),
    [
        (lambda model: saved.check(EXAMPLE, max_rows=9), "max-rows"),
        (lambda model: saved.check(EXAMPLE, data=tiny.sentences(), classes=["a"]), "classes"),
        (lambda model: saved.predict(EXAMPLE, tiny.sentences(), exclude="a.csv"), "exclude"),
        (lambda model: saved.repair(EXAMPLE, "animal", text_column="text"), "text-column"),
        (lambda model: saved.refine(EXAMPLE, search=True, steps=5), "steps"),
        (lambda model: saved.export(EXAMPLE, scores=True), "scores"),
        (lambda model: saved.inspect(tiny.blobs(), size=32), "size"),
        (lambda model: saved.inspect(tiny.blobs(), model, mean=[0.5]), "mean"),
        (lambda model: saved.inspect(tiny.blobs(), ignore_columns=["a"]), "ignore-columns"),
        (lambda model: saved.train("mlp", tiny.blobs(), eta=0.7), "eta"),
        (lambda model: saved.train("mlp", tiny.blobs(), max_tokens=9), "max-tokens"),
    ],
)
def test_a_keyword_that_would_have_no_effect_is_refused(store, blob_model, call, flag):
    with pytest.raises(InputError, match=f"--{flag} has no effect"):
        call(blob_model)


def test_nothing_that_a_run_hands_out_can_change_it(blob_run):
    before, evidence = blob_run.summary(), blob_run.evidence
    arrays = [blob_run.masks, blob_run.overlaps, blob_run.sizes, blob_run.layout.costs]
    arrays += [evidence.scores, evidence.margins, evidence.differs, blob_run.stress.logits]
    for array in arrays:
        with pytest.raises(ValueError, match="read-only"):
            array[:] = 0
    with pytest.raises(AttributeError):
        blob_run.masks = np.zeros(1)
    blob_run.classes.clear()
    answers = saved.predict(blob_run, tiny.blobs(50))
    with torch.no_grad():
        for weight in blob_run.component(0).parameters():
            weight.zero_()
    assert saved.predict(blob_run, tiny.blobs(50)).equals(answers)
    assert blob_run.summary() == before and len(before["classes"]) == 4
