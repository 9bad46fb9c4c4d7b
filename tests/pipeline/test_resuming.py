"""Whatever is interrupted resumes where it stopped, and ends as if it had not been."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

import saved_engine
from saved_engine import AwareOptions, Store
from saved_engine.analysis import curve
from saved_engine.devices import ABILITIES
from saved_engine.pipeline.repeat import repeat
from saved_engine.progress import LEARNING, StopAndJudge
from saved_engine.storage import checkpoints
from tests import tiny


class Interrupter:
    """Interrupts at every `period`th report of real progress, and counts those reports."""

    def __init__(self, period):
        self.period, self.reports = period, Counter()

    def __call__(self, stage, done, total, **metrics):
        if done and (stage, done) not in self.reports:
            self.reports[stage, done] += 1
            if len(self.reports) % self.period == 0:
                raise KeyboardInterrupt
        elif done:
            self.reports[stage, done] += 1

    def finish(self, work):
        while True:
            try:
                return work(self)
            except KeyboardInterrupt:
                continue

    def repeated(self):
        """Learning says where it resumes. Nothing else may be reported twice."""
        return [key for key, times in self.reports.items() if times > 1 + (key[0] == LEARNING)]


def test_every_stage_of_a_run_resumes_and_gives_the_same_bytes(tmp_path, blob_model, monkeypatch):
    monkeypatch.setitem(ABILITIES, "cpu", replace(ABILITIES["cpu"], chunk=500))

    def whole_run(home, progress):
        run = saved_engine.decompose(
            blob_model,
            tiny.blobs(),
            store=Store(home),
            progress=progress,
            device="cpu",
            **tiny.QUICK,
        )
        return run.complete(device="cpu", progress=progress)

    plain = whole_run(tmp_path / "plain", lambda *_, **__: None)
    interrupter = Interrupter(period=5)
    resumed = interrupter.finish(lambda progress: whole_run(tmp_path / "resumed", progress))
    assert tiny.files(resumed) == tiny.files(plain)
    assert (resumed.controls, resumed.record.curve) == (plain.controls, plain.record.curve)
    assert not interrupter.repeated()
    stages = {stage for stage, _ in interrupter.reports}
    assert {
        "Reference on train rows",
        "Finding boundary inputs",
        LEARNING,
        "Fitting heads",
    } < stages
    assert not list((tmp_path / "resumed" / checkpoints.FOLDER).iterdir())


@pytest.mark.parametrize("aware", [False, AwareOptions(steps=12, batch=16)])
def test_training_resumes_and_gives_the_same_weights(store, aware):
    def train(progress):
        data = tiny.images(200, side=12)
        return saved_engine.train(
            "resnet", data, epochs=3, aware=aware, device="cpu", progress=progress
        )

    interrupter = Interrupter(period=4)
    plain, resumed = train(lambda *_, **__: None), interrupter.finish(train)
    torch.testing.assert_close(resumed.network.tensors, plain.network.tensors, rtol=0, atol=0)
    assert not interrupter.repeated()


def test_a_kill_loses_only_what_came_after_the_last_save(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: now[0])
    checkpoint = checkpoints.Checkpoint(tmp_path, unsaved=checkpoints._Unsaved(since=0))
    for second in range(1, 41):
        now[0] = second
        with checkpoint.part("loop").safe_point(lambda: {"done": np.array(now[0])}):
            pass
    assert checkpoints.Checkpoint(tmp_path).part("loop").resume()["done"] == 30


def test_stopped_masks_are_a_run_of_their_own_that_can_be_repeated(blob_run):
    def stop(stage, done, total, **metrics):
        if (stage, done) == (LEARNING, 7):
            raise StopAndJudge(done)

    stopped = saved_engine.refine(blob_run, eta=0.7, progress=stop)
    assert stopped.plan.settings.stopped_at == 7 and stopped.verdict().samples
    assert curve.points([stopped], stopped.contract)["steps"].tolist() == [7]
    assert stopped.sizes.max() <= 0.3 and repeat(stopped)["same_units"] == 1
    finished = saved_engine.refine(blob_run, eta=0.7)
    assert finished.id != stopped.id and (finished.masks != stopped.masks).any()


def test_a_billion_steps_start_at_once(blob_run):
    def stop(stage, done, total, **metrics):
        if (stage, done) == (LEARNING, 3):
            raise StopAndJudge(done)

    run = saved_engine.refine(blob_run, steps=10**9, progress=stop)
    assert (run.plan.settings.steps, run.plan.settings.stopped_at) == (10**9, 3)
