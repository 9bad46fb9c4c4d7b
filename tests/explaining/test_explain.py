"""Explanations of the shipped examples, against the cut components themselves."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import saved_engine
from saved_engine import InputError
from saved_engine.cli import main
from saved_engine.data import Dataset
from saved_engine.explaining.blame import blamed_units
from saved_engine.explaining.specimen import Specimen
from saved_engine.models.inputs import Inputs
from saved_engine.pipeline.loaded_run import LoadedRun
from tests.explaining.checks import drawn_card, true_plane

EXAMPLES = {"wordnet-bert": 0.6, "fashion-resnet": 0.7, "fashion-deit": 0.7}  # flips to be undone


@pytest.fixture(scope="module", params=EXAMPLES)
def example(request, tmp_path_factory):
    run = saved_engine.open_run(
        f"example:{request.param}", saved_engine.Store(tmp_path_factory.mktemp("home"))
    )
    return request.param, run, LoadedRun.of(run)


def test_the_top_three_units_undo_most_flips_and_random_ones_few(example):
    name, run, loaded = example
    flips, rng, undone = run.judged[run.judged.differs][::2], np.random.default_rng(0), []
    for at in range(len(flips)):
        one = run.data.subset(flips.rows[[at]])
        batch, outcomes = Inputs(loaded.model, one).batch(np.zeros(1, int)), []
        units = blamed_units(loaded, batch, flips.rivals[[at]])
        for chosen in (units.head(3), units.sample(3, random_state=rng)):
            scores = flips.scores[at].copy()
            for owner, own in chosen.groupby("class"):
                index = run.classes.index(owner)
                scores[index] = loaded.component(index, own["unit"].tolist())(batch)
            outcomes.append(scores.argmax() == flips.reference[at])
        undone.append(outcomes)
    best, random = np.mean(undone, 0)
    assert best >= EXAMPLES[name] and random < 0.2


def without(found, part, data):
    """The input with that word deleted, or that 4 × 4 region from the data's mean image."""
    if found.parts:
        return Dataset.from_texts([" ".join(np.delete(found.parts, part))])
    pixels, (row, column) = np.array(found.input.images[0]), divmod(part, 7)
    region = np.s_[4 * row : 4 * row + 4, 4 * column : 4 * column + 4]
    pixels[region] = np.mean([data.images[at] for at in range(100)], 0)[region]
    return Dataset.from_arrays(pixels[None])


def test_attributions_point_at_what_moves_the_gap(example):
    _, run, loaded = example
    rng, drops = np.random.default_rng(0), []
    for row in run.flips()["row"][: 12 if run.kind.has_tokens else 6]:
        found = run.explain(row=row)
        values, (first, second) = found.attributions["reference"], found.scored.rivals[0]
        if found.parts:
            total = values.sum() + found.baseline_gaps["reference"]
            assert total == pytest.approx(found.gaps["reference"], abs=0.1)
        values = values if found.parts else values.reshape(7, 4, 7, 4).sum((1, 3)).ravel()
        picks = (values.argmax(), rng.integers(len(values)))
        logits = np.concatenate([loaded.score(without(found, at, run.data)).logits for at in picks])
        drops.append(found.gaps["reference"] - logits[:, first] + logits[:, second])
        answers = (found.reference, found.decomposed)
        who = dict(zip(answers, ("the reference is", "the components are"), strict=True))
        label = found.input.rows["label"][0]
        assert f"is {label}, so {who.get(label, 'neither is')} right" in found.in_words
    best, random = np.mean(drops, 0)
    assert best > 0.3 and best > 2 * abs(random)


def test_a_class_needs_its_top_units_far_more_than_random_ones(example):
    _, run, _ = example
    removals = [drawn_card(run, index).survey.removal for index in range(3)]
    intact, top, random = np.mean(
        [(one.intact, one.without_top, one.without_random) for one in removals], 0
    )
    assert top < intact / 2 and intact - top > 2 * abs(intact - random)


def test_the_plane_is_a_slice_of_both_models(example):
    true_plane(example[1])


def test_a_component_takes_what_a_file_takes_and_follows_the_what_if(example):
    _, run, loaded = example
    found = run.explain(row=run.flips()["row"][0])
    (name, unit), given = found.units.loc[0, ["class", "unit"]], loaded.model.feed(found.input)
    index, inputs = run.classes.index(name), list(map(torch.from_numpy, given.values()))
    assert found.units["gain"].is_monotonic_decreasing and not run.masks[index, unit]
    assert float(run.component(name)(*inputs)) == pytest.approx(
        found.scored.scores[0, index], abs=1e-4
    )
    restored = float(run.component(name, restore=[unit])(*inputs))
    assert restored == pytest.approx(
        Specimen.of(loaded, found.input).what_if([(index, unit)]).scores[0, index], abs=1e-4
    )
    assert restored != pytest.approx(found.scored.scores[0, index], abs=0.01)


def test_the_command_explains_the_surest_flip_and_keeps_text_as_text(store, capsys, tmp_path):
    assert main(["explain", "example:wordnet-bert", "--json"]) == 0
    result, top = (
        json.loads(capsys.readouterr().out),
        saved_engine.open_run("example:wordnet-bert").flips(everywhere=True).iloc[0],
    )
    assert [result[key] for key in ("row", "reference", "decomposed")] == top[
        ["row", "reference", "decomposed"]
    ].tolist()
    assert result["gaps"]["reference"] > 0 > result["gaps"]["components"]
    out = tmp_path / "why.html"
    assert (
        main(
            [
                "explain",
                "example:wordnet-bert",
                "--text",
                "jaguar: <b>a</b> fast car",
                "--out",
                str(out),
            ]
        )
        == 0
    )
    assert "jaguar" in capsys.readouterr().out and ">&lt;</span>" in out.read_text(encoding="utf-8")


def test_an_image_is_explained_alike_from_a_file_an_array_and_a_row(store, tmp_path):
    run = saved_engine.open_run("example:fashion-deit")
    by_row = run.explain(row=int(run.flips()["row"][0]))
    image = by_row.input.images[0]
    image.save(tmp_path / "one.png")
    for given in (tmp_path / "one.png", Image.open(tmp_path / "one.png"), np.array(image) / 255):
        np.testing.assert_allclose(
            run.explain(given).attributions["difference"], by_row.attributions["difference"]
        )


def test_bad_requests_are_refused_with_the_reason(blob_run):
    for call, reason in (
        (blob_run.explain, "one thing"),
        (lambda: blob_run.explain(row=10**6), "no row"),
        (lambda: blob_run.explain([1, 2]), r"shape \(6,\)"),
        (lambda: blob_run.explain("words"), "not a list of numbers"),
        (lambda: blob_run.component("zebra"), "no class 'zebra'"),
        (lambda: blob_run.component("c0", restore=[-1]), "no unit -1"),
        (lambda: blob_run.disagreement_by("colour"), "no column 'colour'"),
    ):
        with pytest.raises(InputError, match=reason):
            call()
