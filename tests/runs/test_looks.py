import json
import shutil

import numpy as np
import pytest

import saved_engine as saved
from saved_engine import Store
from saved_engine.components.repairs import Repair
from saved_engine.errors import InputError
from saved_engine.runs import catalogue
from tests import tiny


def made(model, data=None, contract=None, **options):
    return saved.decompose(
        model, data or tiny.blobs(), contract, device="cpu", **tiny.QUICK | options
    )


@pytest.mark.parametrize("name", ["run.zip", "folder"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_saved_run_keeps_its_contract_and_its_history(store, tmp_path, name, elsewhere):
    run = saved.open_run("example:wordnet-bert")
    run.under(run.contract.changed(epsilon=0.02)).save(tmp_path / name)
    run.save(tmp_path / f"own-{name}")
    other = Store(tmp_path / "other", with_shipped=False) if elsewhere else store
    moved, own = (saved.open_run(tmp_path / n, other).summary() for n in (name, f"own-{name}"))
    assert (moved["status"], moved["contract"]["epsilon"], moved["exploratory"]) == (
        "fail",
        0.02,
        True,
    )
    assert (own["status"], own["exploratory"], own["warnings"]) == ("pass", False, [])


def test_only_the_first_try_on_some_rows_is_not_exploratory(store, blob_model, tmp_path):
    first, second = made(blob_model), made(blob_model, seed=1)
    assert [one.summary()["exploratory"] for one in (first, second)] == [False, True]
    assert any("best of several tries" in one for one in second.verdict().warnings)
    assert made(blob_model, contract=saved.Contract(epsilon=0.3)).summary()["exploratory"]
    second.save(tmp_path / "second.zip")
    catalogue.delete(first)
    carried = saved.open_run(tmp_path / "second.zip", Store(tmp_path / "other")).summary()
    assert (carried["exploratory"], carried["runs_scored_on_held_out"]) == (True, 2)
    assert not made(blob_model).summary()["exploratory"]  # the very same masks and contract
    assert made(blob_model, max_rows=700).summary()["exploratory"]
    assert not made(blob_model, tiny.blobs(seed=5)).summary()["exploratory"]


def test_new_rows_confirm_only_once(store, blob_model):
    run, fresh = made(blob_model), tiny.blobs(seed=3)

    def exploratory(data, **changes):
        return saved.check(run, run.contract.changed(**changes), data=data)["exploratory"]

    assert [exploratory(fresh), exploratory(fresh, epsilon=0.5), exploratory(fresh)] == [
        False,
        True,
        False,
    ]
    assert exploratory(fresh.subset(np.arange(800)))
    assert not exploratory(tiny.blobs(seed=4), epsilon=0.5)


@pytest.mark.parametrize("name", ["run.zip", "folder"])
def test_a_run_whose_id_is_taken_by_other_masks_opens_as_itself(store, blob_model, tmp_path, name):
    """As when a GPU has made the same plan."""
    local, there = made(blob_model), Store(tmp_path / "there")
    other = made(blob_model, seed=1, store=there)
    twin = there.ensure("runs", local.id, other.whole.copier(plan=local.manifest["plan"]))
    saved.open_run(twin.id, there).save(tmp_path / name)
    opened = saved.open_run(tmp_path / name)
    assert np.array_equal(opened.masks, other.masks) and not np.array_equal(
        opened.masks, local.masks
    )
    assert saved.open_run(tmp_path / name).id == opened.id != local.id
    assert np.array_equal(saved.open_run(local.id).masks, local.masks)
    assert saved.refine(opened, eta=0.6).plan.parent == opened.id
    if name == "folder":
        with pytest.raises(InputError, match="other masks"):
            local.save(tmp_path / name)
    else:
        child = saved.refine(saved.open_run(twin.id, there), eta=0.7).save(tmp_path / "child.zip")
        assert saved.open_run(child).root.id == opened.id


def test_a_zip_carries_repairs_and_a_name(store, blob_model, tmp_path):
    first = saved.repair(made(blob_model), "c1", steps=3)
    second = saved.repair(first.run, "c2", steps=3)
    catalogue.rename(second.run, "mended")
    opened = saved.open_run(second.run.save(tmp_path / "run.zip"), other := Store(tmp_path / "b"))
    assert Repair.find(opened).record == second.record
    assert Repair.find(saved.open_run(first.run.id, other)).record == first.record
    assert catalogue.name_of(opened) == "mended"
    assert other.find("data", opened.plan.edit.examples)


def test_what_the_first_release_counted_still_counts(store, blob_model):
    run = made(blob_model)
    shutil.rmtree(store.home / "looks")
    (folder := store.home / "scored" / run.record.held_out).mkdir(parents=True)
    (folder / "0123456789abcdef").touch()
    later = json.loads(json.dumps(made(blob_model, seed=2).summary()))
    assert later["exploratory"] and later["runs_scored_on_held_out"] >= 2
