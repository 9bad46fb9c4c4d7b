"""One small network for some classes. The oracles are the reference, and torch's count of FLOPs."""

import json

import numpy as np
import pytest
import torch
from scipy.stats import beta

import saved_engine
from saved_engine.cli import main
from saved_engine.components.compact import request
from saved_engine.components.compact.flops import FlopCosts
from saved_engine.components.compact.shrinking import Shrinker
from saved_engine.errors import InputError
from saved_engine.models.convert import with_residual_channels
from saved_engine.models.inputs import Inputs
from saved_engine.models.units import RESIDUAL, Layout, UnitGroup
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.scoring import flops_of
from tests.components.test_page import no_worker, opened  # noqa: F401


def held_out(run):
    given = LoadedRun.of(run).model.feed(run.data.subset(run.evidence.rows))
    return [torch.from_numpy(values) for values in given.values()]


@pytest.mark.parametrize("family", ["mlp", "resnet", "deit", "bert"])
def test_shrinking_meets_its_budget_in_real_flops_with_even_widths(run_of, family):
    run = run_of(family)
    model = with_residual_channels(LoadedRun.of(run).model)
    network, example = model.network, Inputs(model, run.data).batch(np.zeros(1, int))
    layout, whole = network.layout, flops_of(network, example)
    shrinker, mask = (
        Shrinker(layout, FlopCosts.measured(network, example)),
        np.ones(layout.units, bool),
    )
    for seed, share in enumerate((0.9, 0.8)):
        shrinker.shrink(mask, np.random.default_rng(seed).random(len(mask)), share * whole)
        assert shrinker.flops(mask) == pytest.approx(flops_of(network.cut(mask), example))
        assert shrinker.flops(mask) <= share * whole
    if family == "resnet":
        assert RESIDUAL in {group.kind for group in layout.groups}
        assert {group.layer for group in run.layout.groups} < set(layout.layers)
        assert all(mask[span].sum() % 8 == 0 for span in layout.spans)


def test_the_file_gives_the_figures_on_its_card_and_can_be_trained(run_of, tmp_path, capsys):
    run, out = run_of("mlp"), tmp_path / "small"
    flags = ["--classes", "0,2", "--flops", "0.4", "--steps", "200", "--bound", "clopper-pearson"]
    assert main(["compact", run.id, *flags, "--out", str(out), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    card = json.loads((out / "classifier.card.json").read_bytes())
    assert card["answers"] == [run.classes[0], run.classes[2], "none of these"]
    assert 0.25 < printed["flops_share"] == card["flops_share"] <= 0.4

    module, logits = torch.export.load(out / "classifier.pt2").module(), run.evidence.logits
    scores = module(*held_out(run))
    wanted = np.column_stack([logits[:, 0], logits[:, 2], logits[:, [1, 3]].max(1)])
    differs = scores.argmax(1).numpy() != wanted.argmax(1)
    near = np.argsort(np.diff(np.sort(wanted)[:, -2:]).ravel())[: len(wanted) // 5]
    flips = differs[near].sum()
    assert 0.97 < card["agreement"] == pytest.approx(1 - differs.mean())
    assert card["boundary_disagreement"] == pytest.approx(flips / len(near))
    assert card["boundary_bound"] == pytest.approx(beta.ppf(0.95, flips + 1, len(near) - flips))

    scores[:, 0].sum().backward()
    torch.optim.SGD(module.parameters(), 1e-4).step()
    assert module(*held_out(run))[:, 0].sum() < scores[:, 0].sum()


@pytest.mark.parametrize(("family", "format"), [("resnet", "onnx"), ("bert", "pt2")])
def test_images_and_text_are_compacted(run_of, family, format):
    made = saved_engine.compact(run_of(family), classes=["0"], flops=0.7, format=format, steps=6)
    (about,) = made.manifest["exported"]
    assert about["flops_share"] <= 0.7 and about["export_error"] < 1e-3
    assert f"classifier.{format}" in made.files


def test_without_distilling_only_the_head_changes(run_of):
    run = run_of("mlp")
    made = saved_engine.compact(run, classes=run.classes, distil=False, steps=20)
    module = torch.export.load(made.path / "classifier.pt2").module()
    known = torch.cat([one.flatten() for one in LoadedRun.of(run).model.network.tensors.values()])
    assert {
        torch.isin(one, known).all().item() == ("head" not in name)
        for name, one in module.named_parameters()
    } == {True}
    assert (module(*held_out(run)).argmax(1) < 4).all()  # with every class, never "none of these"


@pytest.mark.parametrize("stage", ["Learning the mask", "Distilling"])
def test_an_interrupted_one_resumes_to_the_same_network(run_of, tmp_path, stage):
    run, options, steps = run_of("mlp"), {"classes": ["1"], "steps": 60}, []

    def interrupt(now, done, total, **_):
        if (now, done) == (stage, 10):
            raise KeyboardInterrupt

    whole = saved_engine.compact(run, tmp_path / "whole", **options)
    run.store.delete(run.parts_kind, whole.id)
    with pytest.raises(KeyboardInterrupt):
        saved_engine.compact(run, tmp_path / "again", progress=interrupt, **options)
    note = lambda now, done, *_, **__: steps.extend([done] * (now == stage))  # noqa: E731
    again = saved_engine.compact(run, tmp_path / "again", progress=note, **options)
    first, second = (
        torch.export.load(one.path / "classifier.pt2").module()(*held_out(run))
        for one in (whole, again)
    )
    assert steps[0] == 11 and torch.equal(first, second)


def test_a_budget_out_of_reach_is_refused_with_the_least(run_of):
    for flops, message in ((0.001, r"cannot go below \d+%"), (50, "a share above 0")):
        with pytest.raises(InputError, match=message):
            saved_engine.compact(run_of("mlp"), classes=["0"], flops=flops)


def test_the_page_shows_what_was_made_beside_the_reference(run_of):
    run = run_of("mlp")
    (made,) = saved_engine.compact(run, classes=run.classes[:2]).manifest["exported"]
    app = opened("Compact", run=run.id)
    assert f"disagree on {made['chosen_disagreement']:.1%} of" in app.success[0].value
    (row,) = request.curve(
        request.by_budget(run, run.classes[:2], request.CompactOptions()).values()
    ).itertuples()
    assert row.chosen_disagreement == made["chosen_disagreement"]
    assert row.reference_latency / row.latency == pytest.approx(made["speed_up"])


def test_reuse_can_give_scores_and_points_to_compact(run_of, tmp_path, capsys):
    run = run_of("mlp")
    assert (
        main(["reuse", run.id, "--classes", "1,3", "--scores", "--out", str(tmp_path / "o")]) == 0
    )
    assert "saved compact" in capsys.readouterr().out
    scores = torch.export.load(tmp_path / "o" / "classifier.pt2").module()(*held_out(run))
    np.testing.assert_allclose(scores, run.evidence.scores[:, [1, 3]], atol=1e-4)


def test_a_large_block_stays_if_a_small_one_reaches_the_budget():
    groups = tuple(UnitGroup(layer, "channels", 16, 1) for layer in ("costly", "cheap"))
    shrinker = Shrinker(Layout(groups), FlopCosts(0, np.array([10.0, 1.0]), np.zeros((2, 2))))
    mask = np.ones(32, bool)
    shrinker.shrink(mask, np.repeat([2.0, 1.0], 16), 170, budget=170)
    assert [mask[span].sum() for span in shrinker.layout.spans] == [16, 8]
