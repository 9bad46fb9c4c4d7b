import numpy as np
import psutil
import pytest

import saved_engine
from saved_engine import Store
from saved_engine.analysis import curve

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


def test_a_cluster_that_loses_a_worker_gives_the_local_results(blob_run, tmp_path):
    distributed = pytest.importorskip("distributed")
    remote = saved_engine.open_run(blob_run.save(tmp_path / "run.zip"), Store(tmp_path / "remote"))
    local = saved_engine.sweep(blob_run, **GRID)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        killed = []

        def kill_one(stage, done, total, **_):
            if stage == "On the cluster" and done == 1:
                killed.append(psutil.Process(cluster.workers[0].pid))
                killed[0].kill()

        runs = saved_engine.sweep(
            remote, scheduler=cluster.scheduler_address, progress=kill_one, **GRID
        )
        assert len(killed) == 1
    assert [run.id for run in runs] == [run.id for run in local]
    for there, here in zip(runs, local, strict=True):
        assert np.array_equal(there.masks, here.masks)
        np.testing.assert_allclose(there.evidence.scores, here.evidence.scores, atol=1e-4)
