"""Whatever a release offered is still offered. See `record.py` for how a release is pinned."""

import json
from pathlib import Path

import pytest

from tests.release import interface, tour

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = [json.loads(path.read_bytes()) for path in sorted(FIXTURES.glob("*/interface.json"))]
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def offered(part):
    return [pytest.param(*one, id=one[0]) for release in RELEASES for one in release[part].items()]


@pytest.mark.parametrize(("name", "released"), offered("library"))
def test_a_public_name_takes_what_it_took(name, released):
    members = interface.signatures(name)
    assert set(released) <= set(members)
    for member, before in released.items():
        now = members[member] or []
        by_position = [each for each in before or [] if each["kind"] in POSITIONAL]
        assert now[: len(by_position)] == by_position, member
        assert [each for each in before or [] if each not in now] == [], member
        added = [each for each in now if each not in (before or []) and "VAR" not in each["kind"]]
        assert "required" not in [each["default"] for each in added], member


@pytest.mark.parametrize(("command", "released"), offered("commands"))
def test_a_command_takes_what_it_took(command, released):
    flags = interface.command_line()[command]
    for flag, before in released.items():
        assert flags[flag]["values"] == before["values"], flag
        if choices := flags[flag]["choices"]:
            assert before["choices"] and set(before["choices"]) <= set(choices), flag
    for flag, now in flags.items():
        assert not now["required"] or released[flag]["required"], flag


def test_every_command_prints_the_keys_that_it_printed(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = tour.take_tour()
    lost = [
        f"{name}: {key}"
        for release in RELEASES
        for name, keys in release["json"].items()
        for key in set(keys) - interface.key_paths(results[name])
    ]
    assert lost == []
