"""Nothing but inputs and labels leaves the store, unless it is named."""

import base64
import io
import re
import shutil
import stat
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
import pytest
from PIL import Image

import saved_engine as saved
from saved_engine.cli import main
from saved_engine.data.keys import text_key
from tests import tiny

MARK = "zzmark"
QUICK = ["--steps=5", "--points=16"]


def decoded(content, name=""):
    """Everything that can be read out of a file, as bytes."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        return b"".join(n.encode() + decoded(archive.read(n), n) for n in archive.namelist())
    if name.endswith(".parquet"):
        return pd.read_parquet(io.BytesIO(content)).astype(object).map(repr).to_csv().encode()
    return content + b"".join(
        map(base64.b64decode, re.findall(rb'text/csv;base64,([^"]+)', content))
    )


def everything_in(path):
    files = [path] if path.is_file() else path.iterdir()
    return b"".join(decoded(file.read_bytes(), file.name) for file in files)


def patients(rows=600, seed=0, first=0):
    table = pd.DataFrame(tiny.blobs(rows, seed=seed).items).add_prefix("x")
    return table.assign(
        label=tiny.blobs(rows, seed=seed).rows["label"],
        name=[f"{MARK}-name-{at}" for at in range(rows)],
        patient=[f"{MARK}-patient-{first + at // 3}" for at in range(rows)],
        ward="north",
    )


@pytest.fixture
def work(store, tmp_path, monkeypatch):
    (folder := tmp_path / f"{MARK}-folder").mkdir()
    monkeypatch.chdir(folder)
    return folder


def table_run(work):
    patients().to_csv(data := work / "data.csv", index=False)
    flags = [f"--data={data}", "--ignore-columns=name,ward", "--group-column=patient"]
    main(["train", "--arch=mlp", "--epochs=2", *flags, f"--out={work / 'model'}"])
    return flags, ["--ignore-columns=name,ward"]


def image_run(work):
    images = tiny.images(90, side=8)
    for at, (pixels, label) in enumerate(
        zip(images.pixels(images.native_spec()), images.rows["label"], strict=True)
    ):
        (folder := work / "photos" / label / f"{MARK}-{at // 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.transpose(1, 2, 0)).save(folder / f"{MARK}-{at}.png")
    flags = [f"--data={work / 'photos'}", "--group-column=folder"]
    main(["train", "--arch=mlp", "--epochs=1", *flags, f"--out={work / 'model'}"])
    return flags, []


@pytest.mark.parametrize("prepare", [table_run, image_run])
def test_no_artefact_holds_a_column_or_a_path_that_was_left_out(work, prepare, capsys):
    flags, reading = prepare(work)
    assert main(["decompose", f"--model={work / 'model'}", *flags, *QUICK, "--out=run"]) == 0
    run = saved.open_run("run")
    commands = {
        "run.zip": ["refine", "run"],
        "report.html": ["report", "run"],
        "why.html": ["explain", "run"],
        "parts": ["export", "run", "--classes=0"],
        "small": ["compact", "run", "--classes=0", "--steps=2", "--flops=0.9"],
        "answers.csv": ["predict", "run", flags[0], *reading],
        "repaired.zip": [
            "repair",
            "run",
            f"--class={run.classes[0]}",
            "--steps=1",
            flags[0],
            *reading,
        ],
    }
    if prepare is table_run:
        patients().assign(label="c0").to_csv("fixes.csv", index=False)
        commands["repaired.zip"][4] = "--data=fixes.csv"
    capsys.readouterr()
    for out, command in commands.items():
        assert main([*command, f"--out={out}"]) == 0
        assert b"Data inside: " in "".join(capsys.readouterr()).encode() + everything_in(work / out)
    hashed = text_key(f"group {MARK}-patient-1" if prepare is table_run else f"group {MARK}-1")
    for out in ("run", "model", *commands):
        content = everything_in(work / out)
        assert MARK.encode() not in content, out
        assert str(hashed).encode() not in content and np.uint64(hashed).tobytes() not in content
    assert MARK in run.flips().to_csv() + run.data.rows.to_csv()  # the owner still has them


def test_named_columns_travel_and_the_owner_keeps_all(work, store):
    flags, _ = table_run(work)
    making = ["decompose", "--model=model", *flags, *QUICK]
    assert main([*making, "--out=run.zip", "--with-columns=wrad"]) == 2
    assert main([*making, "--out=run.zip", "--with-columns=ward"]) == 0
    assert main(["report", "run.zip", "--with-columns=name", "--out=report.html"]) == 0
    assert f"{MARK}-name".encode() in everything_in(work / "report.html")
    assert f"{MARK}-patient".encode() not in everything_in(work / "report.html")
    assert list(saved.open_run("run.zip").data.columns) == ["name", "patient", "ward"]
    other = saved.Store(work / "other")
    assert list(saved.open_run("run.zip", other).disagreement_by("ward").index) == ["north"]
    own = {"ignore_columns": ["name", "ward"], "group_column": "patient", "steps": 5, "points": 16}
    again = saved.decompose("model", "data.csv", store=other, **own)
    assert list(again.data.columns) == ["name", "patient", "ward"]


def test_a_run_without_its_groups_names_cannot_tell_which_groups_are_new(work):
    flags, _ = table_run(work)
    main(["decompose", "--model=model", *flags, *QUICK, "--epsilon=0.9", "--out=run.zip"])
    later, reading = patients(900, seed=1, first=100), {"ignore_columns": ["name", "ward"]}
    at_home = saved.check("run.zip", data=later, **reading)
    assert (at_home["status"], at_home["fresh_rows"]) == ("pass", 600)
    away = saved.open_run("run.zip", saved.Store(work / "other"))
    assert "--with-columns 'patient'" in saved.check(away, data=later, **reading)["explanation"]
    assert saved.check(away, data=later[300:], unseen=True, **reading)["status"] == "pass"


def test_a_run_of_an_earlier_release_leaves_its_columns_and_group_hashes_behind(store, tmp_path):
    shutil.copy(Path(__file__).parent / "fixtures" / "format-2-groups.zip", tmp_path / "old.zip")
    hashed = text_key(f"group {MARK}-patient-1")
    old = everything_in(tmp_path / "old.zip")
    assert MARK.encode() in old and np.uint64(hashed).tobytes() in old
    run = saved.open_run(tmp_path / "old.zip")
    new = everything_in(run.save(tmp_path / "new.zip"))
    assert MARK.encode() not in new and np.uint64(hashed).tobytes() not in new
    again = saved.open_run(tmp_path / "new.zip", saved.Store(tmp_path / "other"))
    assert again.verdict().rates == run.verdict().rates and again.evidence.groups.max() < 200


def test_a_store_is_private(tmp_path, monkeypatch):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    assert mode(saved.Store(tmp_path / "new").home) == 0o700
    for name in ("default", "chosen"):
        (tmp_path / name / "runs").mkdir(parents=True)
        (tmp_path / name).chmod(0o755)
    monkeypatch.delenv("SAVED_HOME", raising=False)
    monkeypatch.setattr(platformdirs, "user_data_path", lambda _: tmp_path / "default")
    assert (mode(saved.Store().home), mode(saved.Store(tmp_path / "chosen").home)) == (0o700, 0o755)
