"""Pin a release: `python -m tests.release.record tests/fixtures/release-N`, at its commit."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from streamlit.runtime.pages_manager import PagesManager

import saved_engine
from saved_engine.runs.jobs import Queue
from saved_engine.worker import Worker, run_job
from tests.release import interface, tour

LINKS = [
    *("", "boundary", "masks", "overlap", "tradeoff", "diagnose", "compare", "components"),
    *("setup", "learn", "kernel", "logpool"),
    "?run={refined}&epsilon=0.07&kappa=0.3&gamma=0.5&eta=0.7&delta=0.1",
    "?run=example:fashion-deit&bound=clopper-pearson&judged_on=stress",
    "?run={obs}&weights=refitted",
    "masks?run={mlp}&class=c0",
    "boundary?run={bert}&pair=0,2&flips=true",
    "masks?run={mlp}&unit=3",
    "components?run={mlp}&tool=Compact",
    "masks?run=example:wordnet-bert&layer=Layer 2&kind=value channels",
    "overlap?run={mlp}&pair=1,3&layer=hidden2",
    "diagnose?run={mlp}&section=Which layer",
    "compare?runs={mlp},{wanda}",
    "components?run={repaired}&tool=Repair",
    "learn?step=7&shape=moons&classes=4",
    "learn?step=glossary&term=kappa",
    "kernel?topic=Transitivity&objects=9",
    "logpool?study={study}&section=Token by token",
]
KEPT = ("home", "run-folder", "mlp", "parts", "blobs.csv", "fresh.csv")


def press(link, label):
    """Start a job from a page, as exports and proofs reach the store no other way."""
    app, queue = interface.opened(link), Queue(saved_engine.Store())
    next(button for button in app.button if button.label == label).click().run()
    while job := queue.take():
        run_job(queue, job)
        assert queue.get(job.id).state == "done"


def record(out):
    results = tour.take_tour()
    ids = {name: results[name]["run"] for name in tour.RUNS}
    ids["study"] = next(path.name for path in Path("home/logpool").iterdir())
    press(f"components?run={ids['mlp']}&tool=Export", "Export and measure")
    press(f"components?run={ids['mlp']}&tool=Verify", "Verify")
    links = {}
    for link in (link.format(**ids) for link in LINKS):
        page, _, query = link.partition("?")
        anyway = interface.shown(interface.opened(page)) if query else set()
        links[link] = sorted(interface.shown(interface.opened(link)) - anyway) if query else []
    stored = [path.name for path in Path("home/runs").iterdir()]
    reading = [f"check {run}" for run in stored]
    reading += [f"diagnose {ids['mlp']}", f"logpool show {ids['study']}", "check run-folder"]
    expected = {"ids": ids, "printed": {line: interface.printed(line) for line in reading}}
    out.mkdir()
    (out / "store.json").write_text(json.dumps(expected | {"links": links}) + "\n")
    for path in [*Path().iterdir(), *Path("home").glob("jobs*.sqlite*")]:
        if path.name not in KEPT:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for sums in list(Path("home/stages").glob("*/sums.safetensors")):
        if sums.stat().st_size > 1 << 20:  # a cache, and the smaller ones pin its format
            shutil.rmtree(sums.parent)
    shutil.make_archive(str(out / "store"), "zip")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
        os.environ["SAVED_HOME"] = str(Path("home").resolve())
        with (
            mock.patch.object(Worker, "ensure_running"),
            mock.patch("saved_engine.serving.access.is_owner", return_value=True),
            mock.patch.object(PagesManager, "is_pages_directory_enabled", False),
        ):
            record(target)
