"""The view's transitions, with no Streamlit."""

import random
from dataclasses import replace
from functools import cache

import pytest

import saved_engine
from pages.common.view_model import (
    AskedForKappa,
    GaveUp,
    Moved,
    Opened,
    Redrawn,
    Refined,
    Selected,
    Selection,
    View,
    change,
)
from saved_engine import Contract
from saved_engine.errors import InputError
from saved_engine.progress import silent
from saved_engine.runs.catalogue import stored_run
from tests import tiny

TEXT, IMAGES = "example:wordnet-bert", "example:fashion-resnet"
VALUES = {
    "epsilon": (0.0, 0.07, 0.123456789),
    "kappa": (0.2, 0.5, 1.0),
    "gamma": (0.5, 0.6),
    "eta": (0.5, 0.6, 0.7),
    "delta": (0.05, 1e-7),
    "bound": ("hoeffding", "clopper-pearson"),
    "judged_on": ("natural", "stress"),
}
JUDGING = ("epsilon", "kappa", "delta", "bound", "judged_on")


@pytest.fixture
def load(store):
    return cache(lambda name: stored_run(name, store))


def test_a_url_gives_back_the_whole_view(load):
    rng = random.Random(0)
    for _ in range(100):
        contract = Contract(**{name: rng.choice(values) for name, values in VALUES.items()})
        selection = Selection(*(rng.choice([None, to]) for to in (0, (1, 3), 0)))
        weights = rng.choice(["frozen", "refitted"])
        view = View(load(TEXT).id, contract, weights, rng.random() < 0.5, selection)
        assert View.from_url(view.to_url(), IMAGES, load) == view


@pytest.mark.parametrize("url", [{"run": "0" * 16}, {"eta": "2"}, {"pair": "1"}, {"kappa": "x"}])
def test_a_bad_link_gives_no_view(load, url):
    with pytest.raises(InputError):
        View.from_url(url, TEXT, load)


def test_opening_another_run_drops_no_job_and_its_result_takes_nothing_over(load):
    waiting = change(View.of(load(TEXT)), Moved("eta", 0.61), load)
    away = change(waiting.view, Opened(View.of(load(IMAGES))), load)
    assert (waiting.start.eta, away.start, away.drop) == (0.61, None, None)
    assert change(away.view, Refined(waiting.start.id, load(TEXT).id), load).view == away.view


def test_moving_on_drops_the_job_and_giving_up_restores_the_sliders(load):
    start = View.of(load(TEXT))
    first = change(start, Moved("eta", 0.61), load)
    judged = change(first.view, Moved("epsilon", 0.3), load)
    assert (judged.start, judged.drop) == (first.start, None)
    second = change(judged.view, Moved("eta", 0.62), load)
    assert (second.start.eta, second.drop) == (0.62, first.start)
    back = change(second.view, GaveUp(), load)
    assert back.view == replace(start, contract=start.contract.changed(epsilon=0.3))
    assert (back.start, back.drop) == (None, second.start)


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_events_shows_the_wrong_run_or_loses_the_contract(load, blob_model, seed):
    rng, quick = random.Random(seed), {"steps": 2, "points": 0, "device": "cpu"}
    roots = [saved_engine.decompose(blob_model, tiny.blobs(), seed=n, **quick) for n in range(2)]
    view, root, jobs, asked = View.of(roots[0]), roots[0], set(), {}

    def finished():
        job = rng.choice(sorted(jobs, key=lambda job: job.id))
        jobs.remove(job)
        return Refined(job.id, job.perform(root.store, silent)["run"])

    for _ in range(150):
        name, other = rng.choice(list(VALUES)), rng.choice(roots)
        events = [Moved(name, rng.choice(VALUES[name]))] * 6 + [
            Selected("sample", rng.randrange(9))
        ]
        events += [Opened(View.of(other)), AskedForKappa(), GaveUp(), Redrawn()]
        event = finished() if jobs and rng.random() < 0.15 else rng.choice(events)
        before, result = view, change(view, event, load)
        view, jobs = result.view, (jobs - {result.drop}) | ({result.start} - {None})
        if isinstance(event, Opened):
            root, asked = other, {}
            assert result.drop is None
        elif isinstance(event, Moved):
            asked[event.name] = event.value
        if not isinstance(event, Opened | Selected):
            assert view.selection == before.selection
        shown = view.shown(load)
        assert shown.root.id == root.id
        assert all(
            getattr(shown.contract, n) == asked.get(n, getattr(Contract, n)) for n in JUDGING
        )
        limits = (view.contract.gamma, view.contract.eta)
        assert result.start or limits == (shown.plan.gamma, shown.plan.eta)
        assert not result.start or (result.start.run, result.start.gamma, result.start.eta) == (
            root.id,
            *limits,
        )
        assert (
            change(view, Redrawn(), load).view == view == View.from_url(view.to_url(), TEXT, load)
        )
