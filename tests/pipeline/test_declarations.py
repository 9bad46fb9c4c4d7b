"""A method and a kind of input are each declared in one place."""

import ast
from pathlib import Path

import numpy as np
import pytest

import saved_engine as saved
from saved_engine.data.kinds import KINDS
from saved_engine.runs import catalogue
from saved_engine.runs.methods import METHODS, Method
from tests import tiny

ROOT = Path(__file__).parents[2]


@pytest.fixture
def stripes():
    def find(search):
        classes, units = search.pool.classes, search.pool.network.layout.units
        return search.result(np.arange(units) % classes == np.arange(classes)[:, None])

    yield Method("stripes", "Every fourth unit", find)
    del METHODS["stripes"]


def test_one_declaration_adds_a_method(stripes, store, blob_model):
    run = saved.decompose(blob_model, tiny.blobs(), method="stripes", **tiny.QUICK)
    assert run.masks[1].nonzero()[0].tolist() == list(range(1, 128, 4))
    assert run.verdict().overlap == 0 and stripes.title in catalogue.name_of(run.stored)
    (swept,) = {one.id for one in saved.sweep(run, sizes=[0.5], methods=["stripes"])}
    assert swept == run.id


def names_tested(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Compare | ast.MatchValue):
            text = ast.unparse(node)
            constants = {one.value for one in ast.walk(node) if isinstance(one, ast.Constant)}
            if "method" in text and constants & set(METHODS):
                yield text
            if ("kind" in text or "inputs" in text) and constants & set(KINDS):
                yield text


def test_no_other_file_tests_the_name_of_a_method_or_a_kind(tmp_path):
    (planted := tmp_path / "a.py").write_text('a = data.kind == "text"; b = method in ("wanda",)')
    assert len(list(names_tested(planted))) == 2
    files = [*ROOT.glob("saved_engine/**/*.py"), *ROOT.glob("pages/**/*.py")]
    assert not [(path.name, text) for path in files for text in names_tested(path)]
