"""A run's id is written once, and what is derived from a run belongs to its masks."""

from dataclasses import dataclass, replace

import pytest

import saved_engine
from saved_engine.masks import pool
from saved_engine.runs import plan
from saved_engine.runs.catalogue import descendants, refinement, stored_run
from saved_engine.runs.parts import PARTS, Part
from saved_engine.storage.records import Record
from tests import tiny


def test_a_later_engine_refines_a_run_of_an_earlier_one(blob_run, monkeypatch):
    earlier = saved_engine.refine(blob_run, eta=0.7)
    monkeypatch.setattr(plan, "ENGINE", plan.ENGINE + 1)
    later = saved_engine.refine(earlier.id, eta=0.7)
    assert later.id != earlier.id
    assert later.plan.parent == later.root.id == blob_run.id
    assert later.summary()["engine"] == saved_engine.check(earlier.id)["engine"] + 1
    assert {run.id for run in descendants(blob_run)} == {earlier.id, later.id}
    assert saved_engine.refine(later.id, eta=0.5).id == blob_run.id


def test_a_later_engine_names_a_shipped_example_by_its_stored_id(store, monkeypatch):
    monkeypatch.setattr(plan, "ENGINE", plan.ENGINE + 1)
    example = stored_run("example:wordnet-bert", store)
    wanted = refinement(example, example.contract.changed(eta=0.63))
    assert wanted.parent == wanted.root == example.entry.path.name


def test_a_new_setting_changes_ids_only_when_it_is_used(blob_run, monkeypatch):
    @dataclass(frozen=True)
    class LaterSettings(plan.Settings):
        patience: int = 3

    monkeypatch.setattr(plan, "Settings", LaterSettings)
    settings = LaterSettings(**vars(blob_run.plan.settings))
    assert replace(blob_run.plan, settings=settings).id == blob_run.id
    assert replace(blob_run.plan, settings=replace(settings, patience=4)).id != blob_run.id


def test_the_batch_that_memory_allowed_is_recorded(store, blob_model, monkeypatch):
    monkeypatch.setattr(pool, "HOST_ACTIVATION_BYTES", 1)
    run = saved_engine.decompose(blob_model, tiny.blobs(), device="cpu", **tiny.QUICK)
    assert (run.plan.settings.batch, run.summary()["batch"]) == (32, 2)


class Note(Record, frozen=True):
    text: str


@pytest.fixture
def note():
    """A part, added by one declaration."""
    yield Part("note", Note, lambda space: Note(f"{space.run.id} was here"), travels=True)
    del PARTS["note"]


def test_a_declared_part_is_built_once_travels_and_goes_with_its_run(blob_run, note, tmp_path):
    assert blob_run.find(note) is None
    made = blob_run.ensure(note)
    assert blob_run.ensure(note, build=lambda _: Note("again")).path == made.path
    zipped = saved_engine.open_run(
        blob_run.save(tmp_path / "a.zip"), saved_engine.Store(tmp_path / "b")
    )
    assert zipped.find(note).record(Note) == made.record(Note) == Note(f"{blob_run.id} was here")
    tiny.delete(blob_run)
    assert not made.path.exists()


def test_a_part_does_not_attach_to_other_masks_of_the_same_plan(blob_run, note):
    blob_run.ensure(note)
    other, store = saved_engine.refine(blob_run, eta=0.7), blob_run.store
    store.delete("runs", blob_run.id)
    store.ensure("runs", blob_run.id, other.copier(plan=blob_run.plan))
    assert stored_run(blob_run.id, store).find(note) is None


def test_a_new_field_of_the_contract_orphans_no_part(blob_run, note):
    @dataclass(frozen=True)
    class LaterContract(saved_engine.Contract):
        patience: int = 3

    now, later = saved_engine.Contract(eta=0.7), LaterContract(eta=0.7)
    assert blob_run.part_id(note, now) == blob_run.part_id(note, later)
    assert blob_run.part_id(note, now) != blob_run.part_id(note, replace(later, patience=4))
