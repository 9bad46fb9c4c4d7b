import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from saved_engine.cli import main
from saved_engine.labs.kernel import representation, task_tables, tasks


@pytest.fixture
def saved(capsys, store):
    """Run `saved kernel`: its JSON, or the one message of a refusal."""

    def run(line, *paths):
        status = main(["kernel", *line.split(), *map(str, paths), "--json"])
        out, err = capsys.readouterr()
        assert status == 0 or (status, out, err.count("\n")) == (2, "", 1)
        return err if status else json.loads(out)

    return run


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_text(text, encoding=encoding, newline="")
        return tmp_path / "table.csv"

    return write


def test_theory_commands(saved):
    margins = saved("context --saliences 0.2,0.1,0.1")["margin"]
    assert margins == approx({"CD-1": 0.8055, "CD-2": 0.6252, "CD-3": -0.1886}, abs=1e-3)
    margins = saved("context --saliences 0.2,0.1,0.1 --readout min-norm")["margin"]
    assert margins["CD-3"] == approx(0.5596, abs=1e-4)
    line = saved("addition --values=-4..4 --anchors=-4 --salience 0.4")
    assert (line["slope"], line["offset"]) == approx((0.666667, -1.980952), abs=1e-5)
    assert saved("addition --anchors -4,4 --depth 1")["slope"] == approx(2 * 0.426422, abs=1e-5)
    assert saved("depth 3")["saliences"] == approx([0.203501, 0.094238, 0.106783], abs=1e-5)
    found = saved("transitive --salience 0.4")
    assert found["ordering"] == {"accuracy": 1, "ties": 0, "solvable": True}
    assert found["equivalence"] == {"accuracy": 0.5, "ties": 64, "solvable": False}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("context --saliences 0.3,0.3,0.3", "3·S1 + 3·S2 + S3 must equal 1. Here it is 2.1"),
        ("context --saliences -0.1,0.2,0.7", "0 or more"),
        ("context --saliences nan,0.2,0.7", "0 or more"),
        ("context --saliences 0.2,0.1", "need 3 saliences"),
        ("context --depth 0 --readout min-norm", "cannot fit the training set"),
        ("addition --salience 0.6", "impossible"),
        ("addition --salience 0.4 --anchors=7", "one or more of the values"),
        ("addition --salience 0.4 --values=4..-4", "2 to 31 values"),
        ("addition --salience 0.4 --values=0..1 --anchors=0,1", "nothing is left to test"),
        ("addition --salience 0.4 --values=0..1", "no slope"),
        ("addition --depth 5000", "0 to 1000"),
        ("train --distance 30", "0 to 14"),
    ],
)
def test_refusals_name_the_cause(saved, line, cause):
    assert cause in saved(line)


def test_a_table_gives_what_the_built_in_task_gives(saved, file):
    table = file(
        task_tables.from_task(tasks.context("CD-3")).to_csv()
    )  # with pandas' nameless index
    found = saved("task --saliences 0.2,0.1,0.1 --readout svm --family context+a,context+b", table)
    assert (found["solvable"], found["exact_fit"], found["determined"]) == (True, True, 18)
    margins = [row["prediction"] * float(row["target"]) for row in found["test_items"]]
    assert margins == approx([-0.1886] * 18, abs=1e-3)


CLEAN = "size,shape,target,split\ns,o,1,train\ns,x,2,train\nl,o,4,train\nl,x,5,test\n"


def test_a_spreadsheet_export_gives_the_clean_result(saved, file):
    clean = saved("task --depth 0", file(CLEAN))
    assert clean["test_items"][0]["prediction"] == approx(5)
    messy = "My items\r\n\r\nid;size;shape; Target ;SPLIT\r\n1;s;o;1;Train\r\n2;s;x;2.0;train\r\n"
    messy += "3;l;o;4;train\r\n4;l;o;4;train\r\n5;l ;x;5;TEST\r\n;;;;\r\n"
    assert saved("task --depth 0", file(messy, "utf-16")) == clean


def test_rows_without_a_target_are_predicted(saved, file):
    found = saved("task", file("a,b,label\n1,1,no\n1,2,no\n2,1,yes\n2,2,\n"))
    assert found["solvable"] is None
    assert found["test_items"][0]["predicted label"] == "yes"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("target", "price", "no column named 'target'"),
        ("x,2,", "x,two,", "row 2 of table.csv, 'target' is 'two'"),
        ("x,2,", "x,,", "'target' is empty"),
        ("s,x", ",x", "'size' is empty"),
        ("test", "later", "Write train or test"),
        ("test", "train", "no test items"),
        ("train", "test", "no training items"),
        ("l,o,4", "s,x,4", "two targets"),
        ("l,x,5", "l,o,4", "both splits"),
        (CLEAN, "size,target\ns,1\nl,\n", "2 to 5 different component columns"),
        (CLEAN, "", "no rows"),
    ],
)
def test_a_malformed_table_of_items(saved, file, old, new, cause):
    assert cause in saved("task", file(CLEAN.replace(old, new)))


def test_features_give_saliences_and_forecasts(saved, file):
    found = saved("features", file(representation.example_table().to_csv(index=False)))
    assert [*found["saliences"], found["structure"]] == approx([0.4, 0.2, 1])
    outcomes = [each["outcome"] for each in found["forecasts"]]
    assert outcomes == ["shrinks", "shrinks", "shrinks", "generalises", "ties"]
    outcomes = representation.forecasts([0.2, 0.1, 0.1])["outcome"].tolist()
    assert outcomes == ["generalises", "generalises", "fails"]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("target", range(9)),
        ("y", range(9)),
        ("Label", ["no", "yes", "no"] * 3),
        ("split", ["train", "train", "test"] * 3),
        ("index", range(9)),
        ("item_id", [7, 7, 9] * 3),
    ],
)
def test_a_target_split_or_id_is_neither_feature_nor_component(saved, file, column, cells):
    table = representation.example_table()
    found = saved("features", file(table.assign(**{column: cells}).to_csv(index=False)))
    assert found["components"] + found["features"] == list(table)
    assert found["saliences"] == approx([0.4, 0.2])


def test_the_user_chooses_the_feature_columns(saved, file, capsys):
    table = file("a,b,x,y,both,target\np,u,0,0,0,1\np,v,0,1,0,2\nq,u,1,0,0,3\nq,v,1,1,1,4\n")
    assert saved("features", table)["features"] == ["x", "y", "both"]
    assert saved("features --ignore-columns both", table)["saliences"] == approx([0.5, 0])
    assert saved("features --columns both", table)["saliences"] == approx([0, 1])
    assert saved("features --columns x,target", table)["features"] == ["x", "target"]
    for flag in ("--columns", "--ignore-columns"):
        assert "no column 'z'" in saved(f"features {flag} z", table)
    main(["kernel", "features", str(table)])
    assert "Features (3): x, y, both. Left out (1): target." in capsys.readouterr().out


def test_two_numbers_stay_numbers(saved, file):
    found = saved("task --depth 0", file("a,b,target\nx,p,10\nx,q,15\ny,p,15\ny,q,\n"))
    assert found["test_items"][0]["prediction"] == approx(20)


def test_features_named_like_components_stay_features(saved, file):
    text = "colour,shape,z1,z2\nred,o,0,0\nred,x,0,1\nblue,o,1,0\nblue,x,1,1\n"
    found = saved("features", file(text))
    assert (found["components"], found["saliences"]) == (["colour", "shape"], approx([0.5, 0]))


def test_source_columns_keep_shared_noise_out(saved, file):
    items = tasks.grid(3, 3).repeat(4, axis=0)
    sources = 2 * items + np.tile(tasks.grid(2, 2), (9, 1)) + [0, 6]
    features = np.hstack([*np.eye(3)[items.T], np.eye(12)[sources].sum(axis=1)])
    names = ["c1", "c2", "source1", "source2", *(f"f{i}" for i in range(18))]
    table = pd.DataFrame(np.hstack([items, sources, features]), columns=names)
    found = saved("features", file(table.to_csv(index=False)))
    assert [*found["saliences"], found["structure"]] == approx([0.5, 0, 1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\nx,u\nx,v\ny,u\n", "no feature columns"),
        ("a,b,f\nx,u,1\nx,v,inf\ny,u,2\n", "row 2 of table.csv, 'f' is 'inf'"),
        ("a,b,f\nx,u,0\nx,v,0\ny,u,0\n", "undefined"),
        ("p,q,f\n1,1,0\n1,2,3\n2,1,5\n", "Choose the columns"),
    ],
)
def test_a_malformed_table_of_features(saved, file, text, cause):
    assert cause in saved("features", file(text))
