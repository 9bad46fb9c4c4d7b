import errno
import json
import shutil
import zipfile
from pathlib import Path

import pytest

import saved_engine
from saved_engine import InputError, Store, open_run
from saved_engine.errors import DamagedError, explain
from saved_engine.runs import catalogue
from saved_engine.runs.parts import EVIDENCE
from saved_engine.storage.files import write_atomically
from tests import tiny

FILES = ["manifest.json", "evidence.parquet", "stress.parquet", "masks.safetensors"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])]
)
def test_a_damaged_file_is_named(blob_run, tmp_path, name, harm):
    copy = blob_run.save(tmp_path / "run")
    assert open_run(copy).summary()["bound"] == blob_run.verdict().bound
    harm(copy / name)
    with pytest.raises(DamagedError, match=name):
        open_run(copy)


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 99}, "Upgrade"), ({"counts": 1}, "changed")]
)
def test_a_newer_or_edited_manifest_is_refused(blob_run, change, message):
    path = blob_run.entry.path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        open_run(blob_run.id)


def test_a_damaged_run_in_the_store_is_listed_and_then_made_again(blob_run, blob_model):
    before = tiny.files(blob_run)
    (blob_run.entry.path / "boundary.parquet").write_bytes(b"")
    (blob_run.get(EVIDENCE).path / "evidence.parquet").write_bytes(b"")
    assert (
        catalogue.listing(catalogue.stored_run(blob_run.id, blob_run.store))["status"] == "damaged"
    )
    again = saved_engine.decompose(blob_model, tiny.blobs(), device="cpu", **tiny.QUICK)
    assert again.get(EVIDENCE).verified() and tiny.files(again) == before


def test_a_full_disk_leaves_nothing_half_written(store):
    def build(folder):
        (folder / "half").write_text("of it")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="space") as caught:
        store.ensure("runs", "0" * 16, build)
    assert "disk is full" in explain(caught.value)
    assert list((store.home / "runs").iterdir()) == []


def test_a_full_disk_leaves_a_file_as_it_was(tmp_path, monkeypatch):
    def half(path, content):
        path.write_text("ha")
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "answers.csv", b"before")
    monkeypatch.setattr("pathlib.Path.write_bytes", half)
    with pytest.raises(OSError, match="space"):
        write_atomically(tmp_path / "answers.csv", b"half")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]


def test_saving_never_replaces_anything(blob_run, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("keep")
    first = blob_run.save(tmp_path / "first")
    assert blob_run.save(first) == first
    other = saved_engine.refine(blob_run, eta=0.6)
    for path in ("mine", "mine/notes.txt", "mine/notes.txt/below", "first"):
        with pytest.raises(InputError, match="another --out"):
            other.save(tmp_path / path)
    assert (tmp_path / "mine/notes.txt").read_text() == "keep"
    assert open_run(first).id == blob_run.id


def test_a_zip_works_in_another_store_and_a_bare_folder_says_what_it_lacks(blob_run, tmp_path):
    run = saved_engine.refine(blob_run, eta=0.6)
    expected, verdict = saved_engine.predict(run, tiny.blobs(50, seed=3)), run.verdict()
    folder, archive = run.save(tmp_path / "run"), run.save(tmp_path / "run.zip")
    shutil.rmtree(run.store.home)
    elsewhere = Store(tmp_path / "elsewhere")
    assert open_run(folder, elsewhere).verdict() == verdict
    with pytest.raises(InputError, match="zip of the run"):
        saved_engine.predict(open_run(folder, elsewhere), tiny.blobs(50))
    opened = open_run(archive, elsewhere)
    assert saved_engine.predict(opened, tiny.blobs(50, seed=3)).equals(expected)
    assert saved_engine.refine(opened, eta=0.7).plan.parent == blob_run.id


def test_a_zip_cannot_write_outside_the_store(blob_run, tmp_path):
    archive = blob_run.save(tmp_path / "run.zip")
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr(f"../../../../../..{tmp_path}/escaped", "out")
    with pytest.raises(InputError, match="leads out of its folder"):
        open_run(archive, Store(tmp_path / "other"))
    assert not (tmp_path / "escaped").exists()


def test_a_zip_whose_contents_are_garbled_is_called_damaged(tmp_path, store):
    with zipfile.ZipFile(tmp_path / "run.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("main.txt", "0" * 1000)
    content = bytearray((tmp_path / "run.zip").read_bytes())
    content[38] = 0xFF  # the first compressed byte
    (tmp_path / "run.zip").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        open_run(tmp_path / "run.zip")
