import json
import shlex

import pytest

from saved_engine.cli import main
from saved_engine.diagnosis.measure import diagnose
from saved_engine.storage.store import Store
from tests.diagnosis import planted


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("diagnosis"))


@pytest.fixture(scope="package")
def disjoint(home):
    run = planted.decompose(home)
    return run, diagnose(run)


@pytest.fixture(scope="package")
def entangled(home):
    run = planted.decompose(home, "second")
    return run, diagnose(run)


@pytest.fixture
def printed(home, monkeypatch, capsys):
    """Runs a command as it was printed, and gives its JSON."""
    monkeypatch.setenv("SAVED_HOME", str(home.home))

    def run(command):
        assert main([*shlex.split(command)[1:], "--json"]) in (0, 1), capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run
