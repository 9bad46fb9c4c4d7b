import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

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
    assert (moved["status"], moved["contract"]["epsilon"], moved["try"]) == ("fail", 0.02, 1)
    assert (own["status"], own["risk"], own["warnings"]) == ("pass", 0.025, [])


def test_each_try_takes_the_next_share_of_the_risk_and_keeps_it(store, blob_model, tmp_path):
    first, second = made(blob_model), made(blob_model, seed=1)
    assert [one.verdict().risk for one in (second, first)] == [0.05 / 6, 0.05 / 2]
    for no_try in ({"epsilon": 0.3}, {"gamma": 0.9}, {"bound": "hoeffding"}, {"delta": 0.1}):
        assert first.verdict(**no_try).try_number == 1
    tries = ({"kappa": 0.1}, {"judged_on": "stress"}, {"kappa": 0.1, "epsilon": 0.2})
    assert [first.verdict(**one).try_number for one in tries] == [3, 4, 3]
    verdict = second.verdict()
    exact = stats.beta.ppf(
        1 - 0.05 / 6, verdict.disagreeing + 1, verdict.samples - verdict.disagreeing
    )
    assert verdict.bound == pytest.approx(exact)

    second.save(tmp_path / "second.zip")
    tiny.delete(first)
    carried = saved.open_run(tmp_path / "second.zip", Store(tmp_path / "other"))
    assert (carried.verdict().try_number, carried.verdict(kappa=0.3).try_number) == (2, 5)
    assert made(blob_model).verdict().try_number == 1  # the very same masks
    assert made(blob_model, max_rows=700).verdict().try_number == 5
    assert made(blob_model, tiny.blobs(seed=5)).verdict().try_number == 1


def test_new_rows_start_anew(store, blob_model):
    run, fresh = made(blob_model, seed=1), tiny.blobs(seed=3)
    asked = ({}, {"epsilon": 0.5}, {"kappa": 0.5}, {})
    assert [saved.check(run, data=fresh, **one)["try"] for one in asked] == [1, 1, 2, 1]
    assert saved.check(run, data=fresh.subset(np.arange(800)))["try"] == 3
    assert saved.check(run, data=tiny.blobs(seed=4))["try"] == 1


def test_a_hundredth_try_on_the_example_is_tighter_than_one_by_hoeffding(store):
    verdict = saved.open_run("example:wordnet-bert").verdict()
    by_hoeffding = replace(verdict, contract=saved.Contract(bound="hoeffding"), try_number=None)
    assert replace(verdict, try_number=100).bound < by_hoeffding.bound < 0.083


def test_a_damaged_record_costs_only_itself_and_loosens_nothing(store, blob_model):
    runs = [made(blob_model, seed=seed) for seed in range(3)]
    records = {
        json.loads(path.read_text())["number"]: path for path in store.home.glob("looks/*.json")
    }
    records[2].write_text("")
    assert [runs[at].verdict().try_number for at in (0, 2)] == [1, 3]
    assert made(blob_model, seed=7).verdict().try_number >= 4
    assert runs[1].verdict().try_number > 2


def test_a_try_that_cannot_be_recorded_cannot_pass(store):
    (store.home / "looks").touch()  # nothing can be written under it
    run = saved.open_run("example:wordnet-bert")
    assert run.verdict(epsilon=0.09).status == "pass"
    new = run.verdict(kappa=0.5)
    assert new.status == "inconclusive" and "SAVED_HOME" in new.explanation


@pytest.mark.parametrize("name", ["run.zip", "folder"])
def test_a_run_whose_id_is_taken_by_other_masks_opens_as_itself(store, blob_model, tmp_path, name):
    """As when a GPU has made the same plan."""
    local, there = made(blob_model), Store(tmp_path / "there")
    other = made(blob_model, seed=1, store=there)
    twin = there.ensure("runs", local.id, other.copier(plan=local.plan))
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
    assert made(blob_model, seed=2).verdict().try_number == 2
