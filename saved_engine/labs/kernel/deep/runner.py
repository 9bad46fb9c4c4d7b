"""Run an experiment once and keep it in the store."""

import json
from pathlib import Path

from saved_engine.labs.kernel import KIND
from saved_engine.labs.kernel.deep.experiment import Experiment
from saved_engine.labs.kernel.deep.results import TRIALS, ExperimentRecord, ExperimentResult
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.storage.records import to_json
from saved_engine.storage.store import Store


def run_experiment(
    store: Store, experiment: Experiment, progress: Progress = silent, device: str | None = None
) -> ExperimentResult:
    """The stored result of `experiment`, trained first if need be."""

    def build(folder: Path) -> ExperimentRecord:
        from saved_engine.devices import pick_device
        from saved_engine.labs.kernel.deep.training import run_trial

        chosen, trials = pick_device(device), []
        for repeat in range(experiment.repeats):
            report = prefixed(progress, f"Network {repeat + 1} of {experiment.repeats}")
            trials.append(run_trial(experiment, experiment.seed + repeat, chosen, report))
        rounded = json.loads(json.dumps(to_json(trials)), parse_float=_five_digits)
        (folder / TRIALS).write_text(json.dumps(rounded, separators=(",", ":")), encoding="utf-8")
        return ExperimentRecord(experiment, chosen.type)

    return ExperimentResult.read(store.ensure(KIND, experiment.id, build))


def _five_digits(number: str) -> float:
    return float(f"{float(number):.5g}")
