import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import saved_engine
from saved_engine import InputError, Store
from saved_engine.analysis import curve
from saved_engine.pipeline.loaded_subject import SUMS

GRID = {"sizes": [0.7, 0.5, 0.3, 0.2], "seeds": [0, 1], "device": "cpu"}


def test_a_sweep_warm_starts_along_the_sizes_and_skips_what_is_stored(blob_run):
    runs = saved_engine.sweep(blob_run, methods=["lbmask", "random"], **GRID)
    eta_of = {run.id: run.plan.eta for run in runs}
    assert [(run.plan.eta, eta_of.get(run.plan.parent)) for run in runs[:4]] == [
        (0.5, None),
        (0.7, 0.5),
        (0.8, 0.7),
        (0.3, 0.5),
    ]
    stages = []
    assert len(saved_engine.sweep(blob_run, progress=lambda *a, **_: stages.append(a), **GRID)) == 8
    assert stages == []

    table = curve.points(runs, blob_run.contract)
    assert (len(table), curve.spread(table)["seeds"].tolist()) == (16, [2] * 8)
    allowed = table[table["overlap"] <= 0.5]
    for best in curve.front(table, blob_run.contract).itertuples():
        assert (
            best.disagreement
            == allowed["disagreement"][allowed["sparsity"].round(2) >= best.level].min()
        )


@contextmanager
def cluster(folder, workers, **scheduler):
    """A scheduler on loopback, with workers that the manual's command starts."""
    distributed = pytest.importorskip("distributed")
    manual = (Path(__file__).parents[2] / "docs" / "performance.md").read_text()
    flags = re.search(r"dask worker ADDRESS ([^`\n]*)", manual)[1].split()
    own = ["--host=127.0.0.1", "--no-dashboard", f"--local-directory={folder}"]
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with ExitStack() as stack:
        local = stack.enter_context(distributed.LocalCluster(n_workers=0, **options))
        command = [sys.executable, "-m", "dask", "worker", local.scheduler_address, *flags, *own]
        for _ in range(workers):
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
        client = stack.enter_context(distributed.Client(local, set_as_default=False))
        client.wait_for_workers(workers, timeout=120)
        yield client


def test_a_cluster_that_loses_a_worker_gives_the_local_results(blob_run, tmp_path):
    remote = saved_engine.open_run(blob_run.save(tmp_path / "run.zip"), Store(tmp_path / "remote"))
    grid = GRID | {"sizes": [0.5, 0.3]}
    local = saved_engine.sweep(blob_run, **grid)
    with cluster(tmp_path, 2) as client:
        for worker in client.scheduler_info()["workers"].values():
            assert not worker["memory_limit"]  # by default it is one core's share
        alive = list(client.run(os.getpid).values())

        def kill_one(stage, done, total, **_):
            if stage == "On the cluster" and done == 1:
                psutil.Process(alive.pop()).kill()

        address = client.scheduler.address
        runs = saved_engine.sweep(remote, scheduler=address, progress=kill_one, **grid)
        assert len(alive) == 1
        refitted = {"sizes": [0.5, 0.3], "methods": ["obs"], "device": "cpu"}
        runs += saved_engine.sweep(remote, scheduler=address, **refitted)
    assert not [one for one in remote.store.entries("stages") if SUMS in one.files]  # made there
    local += saved_engine.sweep(blob_run, **refitted)
    assert runs[-1].plan.weights == "refitted"
    assert [run.id for run in runs] == [run.id for run in local]
    for there, here in zip(runs, local, strict=True):
        assert np.array_equal(there.masks, here.masks)
        np.testing.assert_allclose(there.evidence.scores, here.evidence.scores, atol=1e-4)


def test_a_run_that_kills_its_workers_is_explained(blob_run, tmp_path):
    def doom():
        dying = SimpleNamespace(execute=lambda *_, **__: os._exit(9))
        sys.modules["saved_engine.pipeline.execute"] = dying

    with cluster(tmp_path, 1, allowed_failures=0) as client:
        client.run(doom)
        with pytest.raises(InputError, match=r"worker was killed.*--memory-limit 0"):
            saved_engine.sweep(blob_run, sizes=[0.3], scheduler=client.scheduler.address)
