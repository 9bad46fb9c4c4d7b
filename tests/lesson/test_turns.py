import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from saved_engine.lesson import turns
from saved_engine.lesson.turns import Turns


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(turns, "POLL_SECONDS", 0.01)


def test_equal_requests_share_one_computation_and_others_wait_in_order():
    line, started, go, computed, places = Turns(), threading.Event(), threading.Event(), [], {}

    def ask(visitor, key, seen):
        def compute():
            started.set()
            go.wait(30)
            computed.append(key)
            return key.upper()

        def waiting(ahead):
            places.setdefault(visitor, ahead)
            seen.set()

        return line.get(key, compute, waiting)

    with ThreadPoolExecutor(5) as pool:
        answers = []
        for visitor, key in enumerate("aabcb"):
            seen = threading.Event()
            answers.append(pool.submit(ask, visitor, key, seen))
            assert (seen if visitor else started).wait(30)
        go.set()
    assert [answer.result() for answer in answers] == list("AABCB")
    assert computed == ["a", "b", "c"]
    assert places == {1: 0, 2: 1, 3: 2, 4: 1}


def test_a_visitor_who_leaves_does_not_take_the_result_from_one_who_waits():
    line, started, joined = Turns(), threading.Event(), threading.Event()

    def leave():
        started.set()
        joined.wait(30)
        raise InterruptedError

    with ThreadPoolExecutor(1) as pool:
        left = pool.submit(line.get, "key", leave, print)
        assert started.wait(30)
        assert line.get("key", lambda: "done", lambda ahead: joined.set()) == "done"
    assert isinstance(left.exception(), InterruptedError)
