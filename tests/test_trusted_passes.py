"""A simulation of ordinary misuse, in a world where the true disagreement is known.

Masks are stood in for by a rule for which rows flip. The split, the bound, the record of looks and
the warnings are the product's own. The control is the first release: a split by exact content, a
bound for independent rows, and no warnings.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import saved_engine as saved
from saved_engine import Contract, Store
from saved_engine.contract import judge
from saved_engine.data import Dataset
from saved_engine.data.copies import ModelView
from saved_engine.data.independence import IndependentSplit
from saved_engine.data.splits import split_rows
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.looks import record_look
from saved_engine.runs.record import MASKS
from saved_engine.runs.warnings import Fresh

TRIALS, CLASSES = 60, 8
CONTRACT = Contract(kappa=1, bound="clopper-pearson")
ALLOWED = CONTRACT.delta + 2 * np.sqrt(CONTRACT.delta * (1 - CONTRACT.delta) / TRIALS)


@dataclass
class World:
    """On new inputs, the masks break ε: overall, or in a rare class."""

    sources: int = 400
    rate: float = 0.105
    rows_a_source: int = 1
    jitter: float = 1.0  # if it is small, a source's rows are near copies
    memorised: bool = False  # a source that was learned from never flips
    rare_rate: float | None = None
    tries: int = 1


WORLDS = {
    "copies": World(sources=120, rate=0.19, rows_a_source=8, jitter=0.001, memorised=True),
    "groups": World(sources=60, rows_a_source=25),
    "imbalance": World(sources=1000, rate=0.02, rare_rate=0.6),
    "retries": World(tries=12),
}


@dataclass
class Trial:
    world: World
    rng: np.random.Generator

    @cached_property
    def source(self):
        return np.arange(self.world.sources).repeat(self.world.rows_a_source)

    @cached_property
    def answers(self):
        shares = [0.04, *[0.96 / 7] * 7] if self.world.rare_rate else None
        return self.rng.choice(CLASSES, len(self.source), p=shares)

    @cached_property
    def data(self):
        centres = self.rng.normal(size=(self.world.sources, 6))[self.source]
        data = Dataset.from_arrays(
            centres + self.world.jitter * self.rng.normal(size=centres.shape)
        )
        return replace(data, columns=pd.DataFrame({"source": self.source.astype(str)}))

    def evidence(self, split, groups=None):
        world, rows = self.world, split.held_out
        rates = np.where(self.answers == 0, world.rare_rate or world.rate, world.rate)
        flips = self.rng.random(world.sources)[self.source] < rates
        if world.memorised:
            flips &= ~np.isin(self.source, self.source[split.train])
        logits, scores = (np.eye(CLASSES)[(self.answers + n)[rows] % CLASSES] for n in (0, flips))
        return Evidence(rows, np.full(len(rows), -1), logits, scores, groups)

    def first_release_passes(self):
        split = split_rows(self.data.rows["key"].to_numpy())
        tries = (self.evidence(split) for _ in range(self.world.tries))
        return any(
            judge(CONTRACT, one.logits, one.scores, overlap=0, size=0).status == "pass"
            for one in tries
        )

    def passes_without_warning(self, runs):
        grouped = self.world.rows_a_source > 1 and self.world.jitter == 1
        found = IndependentSplit.of(
            self.data, ModelView(), group_column="source" if grouped else None
        )
        rows, passed = found.split.held_out, False
        for run in runs[: self.world.tries]:
            evidence = self.evidence(found.split, found.groups[rows] if grouped else None)
            fresh = Fresh(evidence, self.data.rows["key"].to_numpy()[rows], found.sampling)
            verdict = run.verdict_on(evidence, np.inf, CONTRACT, fresh)
            passed |= verdict.status == "pass" and not verdict.warnings
            if run is runs[0]:
                record_look(run, fresh.keys)
        return passed


@pytest.fixture
def runs(tmp_path):
    """Twelve runs with masks of their own, of which all but the evidence is used."""
    store = Store(tmp_path)
    example = saved.open_run("example:wordnet-bert", store)

    def twin(number):
        def build(folder):
            manifest = example.entry.copier()(folder)
            save_file(example.learned | {"head_bias": np.full(8, number, "f")}, folder / MASKS)
            return manifest

        return saved.open_run(store.ensure("runs", f"{number:016x}", build).id, store).under(
            CONTRACT
        )

    return [twin(number) for number in range(12)]


@pytest.mark.parametrize("name", WORLDS)
def test_a_pass_without_a_warning_is_wrong_at_most_delta_of_the_time(name, runs):
    trials = [Trial(WORLDS[name], np.random.default_rng(seed)) for seed in range(TRIALS)]
    assert np.mean([trial.passes_without_warning(runs) for trial in trials]) <= ALLOWED
    assert np.mean([trial.first_release_passes() for trial in trials]) > ALLOWED


def test_masks_that_meet_the_contract_still_pass_without_a_warning(runs):
    trials = [
        Trial(World(sources=1000, rate=0.03), np.random.default_rng(seed)) for seed in range(20)
    ]
    assert np.mean([trial.passes_without_warning(runs) for trial in trials]) >= 0.9
