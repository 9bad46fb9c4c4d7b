"""The report is read back with an HTML parser, which sees what a browser would."""

import base64
import csv
import io
import json
import shlex
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import saved_engine
from saved_engine import repair
from saved_engine.cli import main
from saved_engine.diagnosis import figures as diagnosis_figures
from saved_engine.diagnosis.measure import diagnose
from saved_engine.figures.gallery import gallery
from saved_engine.report import tables
from saved_engine.report.document import commands, render
from saved_engine.storage.store import Store
from tests import tiny
from tests.components.conftest import AWKWARD, make_run


class Reading(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.words, self.scripts = [], [], []
        self.feed(html)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        (self.scripts if self.cdata_elem else self.words).append(data)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return make_run("mlp", Store(tmp_path_factory.mktemp("report")))


@pytest.fixture
def run(made, monkeypatch):
    monkeypatch.setenv("SAVED_HOME", str(made.store.home))
    return made


@pytest.fixture(scope="module")
def reading(made):
    diagnose(made)
    return Reading(render(made))


def test_it_holds_the_verdict_the_record_and_every_figure(run, reading):
    about = run.entry.manifest
    facts = [run.verdict().explanation, f"saved repeat {run.id}", about["model"], about["data"]]
    facts += [about["held_out"], *about["files"].values(), *about["versions"].values()]
    assert [fact for fact in facts if fact not in reading.text] == []
    assert "This is try 1 on these held-out rows" in reading.text
    names = [name for name in gallery(run) if name != "network"]  # that is on a card
    names += [f"diagnosis/{name}" for name in diagnosis_figures.gallery(diagnose(run))]
    assert {f"chart-{name}" for name in names} <= {one.get("id") for one in reading.elements}


def test_it_links_to_nothing_outside_and_names_stay_text(reading):
    places = [one[key] for one in reading.elements for key in ("src", "href") if key in one]
    assert places and all(place.startswith(("#", "data:")) for place in places)
    assert all(name in reading.text for name in AWKWARD)
    assert not any("onerror" in one for one in reading.elements)
    drawn = [script for script in reading.scripts if "Plotly.newPlot(  " in script]
    assert drawn and not any("<img" in one or "\\u003cimg" in one for one in drawn)


def test_no_spreadsheet_cell_is_a_formula(run, reading):
    links = [one["href"] for one in reading.elements if "download" in one]
    files = [base64.b64decode(link.partition(",")[2]) for link in links]
    assert len(files) == 4
    for content in [*files, *(tables.download(run, name) for name in tables.TABLES)]:
        cells = [
            cell for row in csv.reader(io.StringIO(content.decode("utf-8-sig"))) for cell in row
        ]
        assert not any(cell.startswith("=") for cell in cells)
    assert b"'=SUM(A1)" in tables.download(run, "components")


def test_the_verdict_follows_from_the_table_of_scores(run):
    table = pd.read_csv(io.BytesIO(tables.download(run, "held-out-scores")))
    sides = (np.float32(table.filter(like=side)) for side in ("reference: ", "component: "))
    verdict = run.verdict()
    assert tiny.counted(*sides, run.contract.kappa) == (verdict.disagreeing, verdict.samples)


def test_its_command_gives_its_verdict_on_another_installation(run, tmp_path, monkeypatch, capsys):
    strict = run.under(run.contract.changed(epsilon=0.001, kappa=0.3, bound="clopper-pearson"))
    words = shlex.split(commands(strict)["Get this verdict again"])
    words[words.index(run.id)] = str(run.save(tmp_path / "run.zip"))
    monkeypatch.setenv("SAVED_HOME", str(tmp_path / "elsewhere"))
    assert main([*words[1:], "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["explanation"] == strict.verdict().explanation


def test_the_command_needs_no_torch_and_replaces_only_html(run, tmp_path, capsys):
    out = tmp_path / "new" / "report.html"
    script = "import sys; sys.modules['torch'] = None; from saved_engine.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, "report", run.id, "--out", out, "--epsilon", "0.77"],
        check=True,
    )
    assert run.verdict(epsilon=0.77).explanation in Reading(out.read_text(encoding="utf-8")).text
    (tmp_path / "data.csv").write_text("mine")
    assert main(["report", run.id, "--out", str(tmp_path / "data.csv")]) == 2
    assert ".html" in capsys.readouterr().err and (tmp_path / "data.csv").read_text() == "mine"


def test_a_repaired_run_reports_its_repair(run, tmp_path):
    own = saved_engine.open_run(run.save(tmp_path / "run.zip"), Store(tmp_path / "home"))
    done = repair(own, "0", steps=3)
    text = Reading(render(done.run)).text
    assert done.in_words in text and f"saved repair {run.id}" in text
    assert "This is try" in text and "saved diagnose" in text


def test_the_surest_flips_are_of_any_margin_and_a_class_has_its_card(run):
    narrow = run.under(run.contract.changed(kappa=0.02))
    text, flipped = Reading(render(narrow)).text, run.evidence[run.evidence.differs]
    surest = text.partition("The flips that the reference was surest about")[2].partition("CSV")[0]
    assert flipped.margins.max() > narrow.verdict().margin_threshold
    assert f"{flipped.margins.max():.2f}" in surest and "It shares most with" in text
