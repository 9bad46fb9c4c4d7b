"""A diagnosis as the JSON that `saved diagnose` prints."""

from dataclasses import asdict
from typing import Any

from saved_engine.bounds import EXACT
from saved_engine.commands.printing import command_line
from saved_engine.contract import Contract
from saved_engine.diagnosis import entanglement, flips
from saved_engine.diagnosis.controls import answers
from saved_engine.diagnosis.costs import seconds_left
from saved_engine.diagnosis.findings import findings
from saved_engine.diagnosis.inquiry import Diagnosis, best_search
from saved_engine.diagnosis.limits import limits
from saved_engine.diagnosis.remedies import Remedy, outcomes, remedies
from saved_engine.diagnosis.results import Trial
from saved_engine.runs.plan import WARM_STEPS
from saved_engine.runs.run import StoredRun

BLAMED_UNITS = 10


def summary(diagnosis: Diagnosis, source: str) -> dict[str, Any]:
    """`source` is how the suggested commands name the run."""
    run, why, blame = diagnosis.run, limits(diagnosis), diagnosis.blame
    steps = [
        remedy.to_json() | {"command": _command(diagnosis, source, remedy)}
        for remedy in remedies(diagnosis)
    ]
    return {
        "run": run.id,
        "status": run.verdict().status,
        "finished": diagnosis.finished,
        "searched": diagnosis.searched,
        "seconds_left": seconds_left(diagnosis),
        "limited_by": why.limited_by,
        "shares": why.shares,
        "parts": {name: gain.to_json() for name, gain in why.parts.items()},
        "passes_at": [_promise(run, source, other) for other in diagnosis.passes_at],
        "remedies": steps,
        "outcomes": [
            {"title": one.title, "run": one.run.id, "change": one.change, "text": one.text}
            for one in outcomes(run)
        ],
        "next_step": steps[0],
        "findings": [asdict(finding) for finding in findings(diagnosis)],
        "answers": answers(diagnosis),
        "pairs": [
            asdict(pair) | {"classes": [run.classes[index] for index in pair.classes]}
            for pair in flips.worst_pairs(run.judged)
        ],
        "margins": [asdict(band) for band in flips.margin_bands(run.judged)],
        "layers": _layers(diagnosis),
        "blamed_units": [
            {
                "class": run.classes[index],
                "unit": unit,
                "name": run.layout.unit_name(unit),
                "gain": gain,
            }
            for index, unit, gain in (blame.worst_units(BLAMED_UNITS) if blame else [])
        ],
        "trial_inputs": len(diagnosis.trials[0].differs) if diagnosis.trials else 0,
        "trials": [_trial(diagnosis, trial) for trial in diagnosis.trials],
    }


def _promise(diagnosed: StoredRun, source: str, run: StoredRun) -> dict[str, Any]:
    verdict = run.verdict()
    return run.contract.thresholds() | {
        "run": run.id,
        "disagreement": verdict.disagreement,
        "bound": verdict.bound,
        "weights": run.plan.weights,
        "command": _way_to(diagnosed, source, run),
    }


def _trial(diagnosis: Diagnosis, trial: Trial) -> dict[str, Any]:
    own = {key: getattr(trial, key) for key in ("kind", "name", "size", "overlap", "disagreement")}
    gain = trial.gain_over(diagnosis.trials[0])
    return own | {"gain": gain.to_json(), "forecast": diagnosis.forecast(trial)}


def _layers(diagnosis: Diagnosis) -> dict[str, dict[str, float]]:
    columns: dict[str, Any] = {}
    if survey := diagnosis.survey:
        columns = entanglement.by_layer(survey.activity, survey.attribution, diagnosis.run.layout)
        columns["similarity"] = survey.similarity.mean(1)
    if diagnosis.blame:
        names = ("error_share", "error_share_low", "error_share_high")
        columns |= dict(zip(names, diagnosis.blame.layer_shares().T, strict=True))
    return {
        layer: {name: float(values[at]) for name, values in columns.items()}
        for at, layer in enumerate(diagnosis.run.layout.layers)
    }


def _command(diagnosis: Diagnosis, source: str, remedy: Remedy) -> str | None:
    run, contract = diagnosis.run, _flags(diagnosis.run, diagnosis.run)
    if other := remedy.run:
        return _way_to(run, source, other)
    on_new_rows = contract | {"judged_on": "natural"}
    return {
        "measure": command_line("diagnose", source, **contract),
        "follow": command_line("diagnose", source, try_=remedy.argument, **contract),
        "aware": command_line("diagnose", source, try_="aware", **contract),
        "refine": command_line("refine", source, **contract),
        "compare": command_line("compare", remedy.argument, source, **contract),
        "bound": command_line("check", source, **contract | {"bound": EXACT}),
        "reuse": command_line("export", source, out="COMPONENTS", **contract),
        "data": command_line("check", source, data="NEW_DATA", **on_new_rows),
    }.get(remedy.action)


def _flags(diagnosed: StoredRun, run: StoredRun) -> dict[str, Any]:
    """`run`'s contract: its limits, and the rest unless every contract in play has the default."""
    in_play = (diagnosed.record.contract, run.record.contract, run.contract)
    return {
        name: value
        for name, value in asdict(run.contract).items()
        if name in ("epsilon", "gamma", "eta")
        or any(getattr(one, name) != getattr(Contract, name) for one in in_play)
    }


def _way_to(run: StoredRun, source: str, other: StoredRun) -> str:
    """The command that gives `other`'s verdict. If it can, it does so in any store."""
    contract = _flags(run, other)
    if other.id == run.id or other.plan != best_search(run, other.contract):
        return command_line("check", source if other.id == run.id else other.id, **contract)
    settings = other.plan.settings
    steps = settings.steps if settings.steps > WARM_STEPS and other.plan.parent else None
    return command_line("refine", source, method=settings.method, steps=steps, **contract)
