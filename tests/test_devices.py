"""The engine on an accelerator. Without one, meta tensors catch what is left on the host."""

import numpy as np
import pytest
import torch

import saved_engine
from saved_engine import InputError, Store
from saved_engine.boundary.ball import Ball
from saved_engine.boundary.points import Points
from saved_engine.data import read_data
from saved_engine.devices import halving, pick_device
from saved_engine.masks.heads import Heads
from saved_engine.masks.lbmask import Learner, LearnerState
from saved_engine.masks.pool import TrainingPool, fitting_batch
from saved_engine.masks.recipe import Recipe
from saved_engine.masks.starts import cold_start
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.models.options import ModelOptions
from saved_engine.pipeline import finding
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.replay import replayed
from saved_engine.training.architectures import deit, resnet
from tests import tiny

needs_gpu = pytest.mark.skipif(pick_device().type == "cpu", reason="needs CUDA or MPS")
needs_cuda = pytest.mark.skipif(pick_device().type != "cuda", reason="needs CUDA")


@pytest.fixture(params=["bert", "resnet", "deit"])
def subject(request, store):
    if request.param == "bert":
        data, options = read_data(tiny.sentences(200)), ModelOptions(tokenizer=tiny.tokenizer())
        return load_model(tiny.encoder(), data, store, options), data
    data, build = tiny.images(), {"resnet": resnet, "deit": deit}[request.param]
    module = tiny.shaken(lambda: build(data.native_spec(), 3))
    return load_model(module, data, store, ModelOptions(mean=[0.4])), data


def test_a_step_stays_on_the_device_and_never_reads_from_it(subject):
    """A meta tensor has no values, so reading one raises, as does mixing it with a host tensor."""
    model, data = subject
    heads, rng = Heads.of(model.network), np.random.default_rng(0)
    inputs, rows = Inputs(model.to(torch.device("meta")), data), np.arange(len(data))
    logits = rng.normal(size=(len(data), 3)).astype(np.float32)
    points = Points(
        rows, np.ones((len(rows), *inputs.shape), np.int8), logits[:, 0], logits, 0, Ball(1)
    )
    start = LearnerState(rng.random((3, model.network.layout.units)), heads, np.zeros((3, 3)))
    learner = Learner(inputs, start, 0.5, 0.5, Recipe())
    groups = [{"params": g["params"], "peak": g["peak"]} for g in learner.optimiser.param_groups]
    learner.optimiser = torch.optim.Adam(groups)
    for draw in TrainingPool(inputs, rows, logits, 0.2, points).draws(2, 8, rng):
        assert learner.step(draw, 1.0).is_meta
    assert inputs.network.cut(start.scores[0] > 0.5)(draw.batch).is_meta


def test_running_out_of_memory_halves_the_batch_and_goes_on(store, blob_model, monkeypatch):
    learn, tried = finding.learn, []

    def cramped(*args, batch, **options):
        tried.append(batch)
        if batch > 8:
            raise torch.OutOfMemoryError
        return learn(*args, batch=batch, **options)

    monkeypatch.setattr(finding, "learn", cramped)
    assert saved_engine.decompose(blob_model, tiny.blobs(), **tiny.QUICK).verdict().size <= 0.5
    assert tried == [32, 16, 8]
    with pytest.raises(InputError, match="does not fit"):
        halving(lambda batch: cramped(batch=100 * batch), 4)


def test_on_the_host_the_batch_is_capped_by_its_activations(subject, monkeypatch):
    inputs, rows = Inputs(*subject), np.arange(20)
    batch, whole = fitting_batch(inputs, rows, 32)
    monkeypatch.setattr("saved_engine.masks.pool.HOST_ACTIVATION_BYTES", whole // 4)
    assert (batch, fitting_batch(inputs, rows, 32)) == (32, (8, whole // 4))


@needs_gpu
def test_a_run_made_on_a_gpu_is_exact_and_agrees_with_the_cpu(subject, tmp_path):
    model, data = subject
    run = saved_engine.decompose(model, data, **tiny.QUICK)
    assert run.record.device != "cpu"
    assert run.record.surgery_error <= 1e-4
    elsewhere = saved_engine.open_run(run.save(tmp_path / "run.zip"), Store(tmp_path / "other"))
    on_cpu = LoadedRun.of(elsewhere, "cpu").score(data.subset(run.evidence.rows))
    np.testing.assert_allclose(on_cpu.logits, run.evidence.logits, atol=1e-3)
    np.testing.assert_allclose(on_cpu.scores, run.evidence.scores, atol=1e-3)


@needs_cuda
def test_replayed_steps_learn_what_plain_steps_do(subject):
    model, data = subject
    inputs, rows = Inputs(model.to(pick_device()), data), np.arange(len(data))
    pool, recipe = (
        TrainingPool(inputs, rows, inputs.logits(rows), 0.2, None),
        Recipe(floor_below_pace=1),
    )
    start = cold_start(pool, 8, recipe, np.random.default_rng(0))

    def learned(wrap):
        learner = Learner(pool.inputs, start, 0.5, 0.3, recipe)
        step, draws = wrap(learner.step), pool.draws(6, 8, np.random.default_rng(0))
        curve = torch.stack([step(draw, recipe.pace(done, 6)) for done, draw in enumerate(draws)])
        return curve.cpu().numpy(), learner.state()

    (expected, plain), (curve, state) = map(
        learned, [lambda f: f, lambda f: replayed(f, inputs.network.device)]
    )
    np.testing.assert_allclose(curve, expected, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(state.scores, plain.scores, atol=1e-3)
    np.testing.assert_allclose(state.multipliers, plain.multipliers, atol=1e-4)
    assert np.abs(state.scores - start.scores).max() > 0.05


@needs_cuda
def test_a_gpu_that_really_runs_out_of_memory_goes_on(store):
    """A batch of 4,096 needs several times the memory that the process is allowed here."""
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + (1 << 30)
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    before = torch.cuda.memory_stats()["num_ooms"]
    try:
        run = saved_engine.decompose(
            "example:fashion-resnet", "example:fashion", max_rows=500, steps=3, batch=4096, points=8
        )
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before
    assert run.verdict().size <= 0.5
