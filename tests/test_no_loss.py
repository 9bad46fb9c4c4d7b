"""Nothing of the user's is replaced, deleted or damaged unless they name it."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import saved_engine as saved
from saved_engine import api
from saved_engine.cli import main
from saved_engine.core_jobs import RefineJob
from saved_engine.progress import LEARNING
from saved_engine.runs import catalogue, housekeeping
from saved_engine.runs.jobs import Queue
from saved_engine.storage.hosts import HOST
from tests import tiny

ROOT = Path(__file__).parents[1]


@pytest.fixture
def work(blob_run, blob_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(tiny.blobs(60).items).add_prefix("x").to_csv("data.csv", index=False)
    blob_run.save("run"), blob_run.save("run.zip")
    saved.train("mlp", tiny.blobs(), epochs=1, out="model")
    Path("index.html").write_text("<title>Mine</title>")
    Path("mine").mkdir(), Path("mine/notes.txt").write_text("keep"), Path("w.pt").write_text("w")
    return tmp_path


def contents(work):
    files = (path for path in work.rglob("*") if path.is_file() and "home" not in path.parts)
    return {path: path.read_bytes() for path in files}


NEVER = ["run.zip", "run/manifest.json", "model/weights.safetensors", "w.pt", "data.csv", "run"]


@pytest.mark.parametrize("out", NEVER)
def test_a_run_a_model_or_an_input_is_never_replaced(work, out, capsys):
    before = contents(work)
    assert main(["predict", "run.zip", "--data=data.csv", f"--out={out}", "--force"]) == 2
    assert "never replaced" in capsys.readouterr().err and contents(work) == before


@pytest.mark.parametrize(
    "command",
    [
        "report run --out index.html",
        "explain run --out index.html",
        "predict run --data data.csv --out index.html",
        "study --out index.html",
        "export run --classes 0 --out mine",
        "compact run --classes 0 --out mine",
        "refine run --eta 0.7 --out mine",
        "repair run --class c0 --out mine",
        "train --arch mlp --data example:fashion --out mine",
        "export run --classes 0 --out model --force",
        "refine run --eta 0.7 --out run --force",
        "refine run --eta 0.7 --out run.zip --force",
        "train --arch mlp --data example:fashion --out model --force",
    ],
)
def test_what_is_there_is_refused(work, command):
    before = contents(work)
    assert main(command.split()) == 2 and contents(work) == before


def test_an_output_of_the_same_kind_is_replaced_and_anything_else_by_force(work):
    for command in (
        "report run --out a.html",
        "explain run --out b.html",
        "predict run --data data.csv --out c.csv",
    ):
        assert [main(command.split()) for _ in range(2)] == [0, 0]
    assert main(["report", "run", "--out=b.html"]) == 2
    assert main(["report", "run", "--out=index.html", "--force"]) == 0
    assert "SAVED" in Path("index.html").read_text()
    assert main(["export", "run", "--classes=c0", "--out=mine", "--force"]) == 0
    assert main(["export", "run", "--classes=c1", "--out=mine"]) == 0
    assert set(os.listdir("mine")) == {"notes.txt", "c1.pt2", "c1.card.json", "manifest.json"}  # noqa: PTH208


def test_nothing_is_cleaned_or_deleted_under_running_work(store, blob_model, blob_run):
    def meddle(stage, done, total, **_):
        if stage == LEARNING and done == 1:
            assert housekeeping.clean(store) == []
            for ids in (
                [item.path.name for item in housekeeping.unused(store)],
                [blob_run.id] * refining,
            ):
                if ids:
                    with pytest.raises(saved.InputError, match="running"):
                        housekeeping.delete(store, housekeeping.named(store, ids))
                    refused.append(ids)

    refused, refining = [], False
    other = saved.decompose(blob_model, tiny.blobs(seed=1), progress=meddle, **tiny.QUICK)
    refining = True
    child = saved.refine(blob_run, eta=0.7, progress=meddle)
    assert refused == [[other.record.data], [blob_run.id]]
    assert len(saved.predict(other.id, tiny.blobs(20))) == len(
        saved.predict(child.id, tiny.blobs(20))
    )


def test_deleting_names_the_refinements_first_and_cancels_jobs(store, blob_run, capsys):
    child, queue, request = (
        saved.refine(blob_run, eta=0.7),
        Queue(store),
        RefineJob(blob_run.id, 0.2, 0.5, 0.6),
    )
    job = queue.submit(request.task, request.params, label="", visitor="ann", slot="refine")
    shown = housekeeping.named(store, [blob_run.id])
    later = saved.refine(blob_run, eta=0.8)
    with pytest.raises(saved.InputError, match="added since"):
        housekeeping.delete(store, shown)
    assert main(["runs", "--delete", blob_run.id]) == 0
    said = capsys.readouterr().err
    assert child.id in said and later.id in said and queue.get(job).state == "cancelled"
    assert not list(store.home.glob("runs/*"))


def test_a_damaged_checkpoint_is_discarded(store, blob_model, tmp_path):
    def interrupt(stage, done, total, **_):
        if stage == LEARNING and done == 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        saved.decompose(blob_model, tiny.blobs(), progress=interrupt, **tiny.QUICK)
    largest = max(store.home.glob("checkpoints/*/*"), key=os.path.getsize)
    content = bytearray(largest.read_bytes())
    content[-5_000:-1_000] = bytes(4_000)
    largest.write_bytes(content)
    resumed = saved.decompose(blob_model, tiny.blobs(), **tiny.QUICK)
    plain = saved.decompose(
        blob_model, tiny.blobs(), store=saved.Store(tmp_path / "b"), **tiny.QUICK
    )
    assert resumed.key == plain.key


def test_a_truncated_manifest_is_rebuilt(blob_run, blob_model):
    path = blob_run.entry.path / "manifest.json"
    path.write_bytes(path.read_bytes()[:100])
    again = saved.decompose(blob_model, tiny.blobs(), device="cpu", budget=3_600, **tiny.QUICK)
    assert saved.open_run(again.id).key == blob_run.key


def test_what_a_killed_command_left_beside_an_output_goes_with_the_next(work):
    (left := work / f".partial-{2**22 + 1}-{HOST}-killed").mkdir()
    assert main(["export", "run", "--classes=0", "--out=parts"]) == 0 and not left.exists()


def test_a_read_only_store_still_judges(blob_run, monkeypatch, capsys):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    for writer in ("os.mkdir", "os.open"):
        monkeypatch.setattr(writer, refuse)
    assert main(["check", blob_run.id, "--epsilon=0.9", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["risk"] == 0.025


def test_a_fault_of_ours_is_not_taken_for_a_failed_contract(store, monkeypatch):
    monkeypatch.setattr(api, "run_summary", lambda *_: 1 / 0)
    assert main(["check", "example:wordnet-bert"]) == 3


MEDDLER = """
import random, sys
import saved_engine as saved
from saved_engine.runs import catalogue, housekeeping
from tests import tiny

rng, store = random.Random(int(sys.argv[1])), saved.Store(with_shipped=False)
model = saved.train("mlp", tiny.blobs(), epochs=1)
print("ready", flush=True)
while True:
    runs, action = catalogue.all_runs(store), rng.random()
    try:
        if action < 0.25 or not runs:
            data = tiny.blobs(200, seed=rng.randrange(3))
            saved.decompose(model, data, steps=4, points=8, store=store)
        elif action < 0.65:
            saved.refine(rng.choice(runs), eta=rng.randrange(51, 90) / 100)
        elif action < 0.8:
            housekeeping.clean(store)
        else:
            unused = [one.path.name for one in housekeeping.unused(store)]
            ids = [rng.choice(runs).id] if action < 0.92 else unused
            housekeeping.delete(store, housekeeping.named(store, ids))
    except saved.InputError:  # it was refused, or what it wanted had just been deleted
        pass
    print("done", flush=True)
"""


def test_two_processes_that_work_clean_delete_and_are_killed_leave_every_run_whole(store):
    def started(seed):
        command = [sys.executable, "-c", MEDDLER, str(seed)]
        return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)

    rng, seen = random.Random(0), set()
    for pair in range(2):
        processes = [started(2 * pair + at) for at in range(2)]
        for process in processes:
            assert all(process.stdout.readline() for _ in range(25)), "it ended in a traceback"
        for process in processes:
            time.sleep(rng.random() / 2)
            assert process.poll() is None
            process.send_signal(signal.SIGKILL)
            process.communicate()
        for run in catalogue.all_runs(saved.Store(with_shipped=False)):
            seen.add(run.id)
            assert saved.check(run.id)["samples"] and len(saved.predict(run.id, tiny.blobs(5))) == 5
    assert seen and store.in_use() is None
