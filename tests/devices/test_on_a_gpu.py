"""The library on a GPU, with the CPU as its oracle. `test_stand_in` runs these on the stand-in."""

from functools import cache

import numpy as np
import pytest
import torch

import saved_engine as saved
from saved_engine.devices import abilities, pick_device
from saved_engine.explaining.specimen import Specimen
from saved_engine.masks.lbmask import Learner
from saved_engine.masks.pool import TrainingPool
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.starts import cold_start
from saved_engine.models.inputs import Inputs
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.replay import replayed
from tests import tiny
from tests.devices.conftest import BRIEF, subject_of

DEVICE = pick_device()
pytestmark = pytest.mark.skipif(DEVICE.type == "cpu", reason="needs a GPU, or the stand-in")


@pytest.fixture(autouse=True)
def lowest_precision(monkeypatch):
    """Left to themselves, these random models would fail the trial of bfloat16."""
    if abilities(DEVICE).has_bfloat16(DEVICE):
        monkeypatch.setenv("SAVED_PRECISION", "bfloat16")


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    store = saved.Store(tmp_path_factory.mktemp("gpu"), with_shipped=False)
    return cache(lambda family: saved.decompose(*subject_of(family), store=store, **BRIEF))


def assert_as_on_the_cpu(run):
    assert run.record.device == str(DEVICE) and run.record.surgery_error <= 1e-4
    on_cpu = LoadedRun.of(run, "cpu").score(run.data.subset(run.evidence.rows))
    np.testing.assert_allclose(run.evidence.logits, on_cpu.logits, atol=1e-3)
    np.testing.assert_allclose(run.evidence.scores, on_cpu.scores, atol=1e-3)


@pytest.mark.parametrize("family", ["bert", "resnet", "deit", "mlp", "traced"])
def test_decompose(run_of, family):
    assert_as_on_the_cpu(run_of(family))


def test_refine(run_of):
    run = saved.refine(run_of("resnet"), eta=0.7, steps=3)
    assert run.sizes.max() <= 0.3
    assert_as_on_the_cpu(run)


@pytest.mark.parametrize("family", ["resnet", "deit"])
def test_compensation_and_putting_a_unit_back(run_of, family):
    run = saved.refine(run_of(family), method="obs")
    assert_as_on_the_cpu(run)
    restored, one = [(0, int(np.argmin(run.masks[0])))], run.data.subset([0])
    there, here = (
        Specimen.of(LoadedRun.of(run, on), one).what_if(restored) for on in (None, "cpu")
    )
    np.testing.assert_allclose(there.scores, here.scores, atol=1e-3)
    assert run.class_card(0).survey.top and run.plane(row=0)


def test_diagnose_and_explain(run_of):
    run = run_of("mlp")
    found = saved.diagnose(run, restore=run.layout.layers[0])
    assert found["limited_by"] != "unknown"
    assert_as_on_the_cpu(saved.open_run(found["new_runs"][0]["run"], run.store))
    text = run_of("bert")
    assert text.explain(row=0)._repr_html_() and len(text.units(0)) == text.masks[0].sum()


@pytest.mark.parametrize("arch", ["mlp", "resnet"])
def test_train_and_go_on_aware(store, arch):
    data = tiny.blobs() if arch == "mlp" else tiny.images(60, side=12)
    options = {"epochs": 4 if arch == "mlp" else 1, "width": 0.25}
    there, here = (
        saved.train(arch, data, aware=saved.AwareOptions("both", 3, batch=8), device=on, **options)
        for on in (None, "cpu")
    )
    assert there.network.device.type == "cpu"
    logits = [Inputs(model, data).logits(np.arange(60)) for model in (there, here)]
    assert np.corrcoef(*map(np.ravel, logits))[0, 1] > 0.9


def test_compact_goes_on_from_where_the_cpu_was_interrupted(run_of):
    run, options, steps = run_of("resnet"), {"classes": ["0"], "flops": 0.7, "steps": 14}, []

    def interrupt(stage, done, total, **_):
        if (stage, done) == ("Learning the mask", 2):
            raise KeyboardInterrupt

    def note(stage, done, total, **_):
        steps.extend([done] * (stage == "Learning the mask"))

    with pytest.raises(KeyboardInterrupt):
        saved.compact(run, device="cpu", progress=interrupt, **options)
    (made,) = saved.compact(run, progress=note, **options).manifest["exported"]
    assert steps == [3, 4] and made["flops_share"] <= 0.7 and made["export_error"] < 1e-3


def test_repair(run_of):
    done = saved.repair(run_of("resnet"), "1", tiny.images(3, seed=5), steps=2)
    assert done.digests()["Bit-identical"].tolist() == [True, False, True]
    assert_as_on_the_cpu(done.run)


@pytest.mark.skipif(not abilities(DEVICE).records_steps, reason="needs CUDA")
def test_replayed_steps_learn_what_plain_steps_do(subject):
    model, data = subject
    inputs, rows = Inputs(model.to(DEVICE), data), np.arange(len(data))
    pool = TrainingPool(inputs, rows, inputs.logits(rows), 0.2, None)
    recipe = Recipe(floor_below_pace=1, probe_steps=1)
    start = cold_start(pool, 8, recipe, np.random.default_rng(0))

    def learned(wrap):
        learner = Learner(inputs, start, 0.5, 0.3, recipe)
        step, draws = wrap(learner.step), pool.draws(6, 8, np.random.default_rng(0))
        curve = torch.stack([step(draw, recipe.pace(done, 6)) for done, draw in enumerate(draws)])
        return curve.cpu().numpy(), learner.state()

    expected, plain = learned(lambda step: step)
    curve, state = learned(lambda step: replayed(step, DEVICE))
    np.testing.assert_allclose(curve, expected, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(state.scores, plain.scores, atol=1e-3)
    np.testing.assert_allclose(state.multipliers, plain.multipliers, atol=1e-4)
    assert np.abs(state.scores - start.scores).max() > 0.05


@pytest.mark.skipif(DEVICE.type != "cuda", reason="needs CUDA itself")
def test_a_card_that_really_runs_out_of_memory_goes_on(store):
    """A batch of 4,096 needs several times the memory that the process is allowed here."""
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + (1 << 30)
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    before = torch.cuda.memory_stats()["num_ooms"]
    try:
        run = saved.decompose(
            "example:fashion-resnet", "example:fashion", max_rows=500, steps=3, batch=4096, points=8
        )
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before
    assert run.verdict().size <= 0.5
