"""A diagnosis as the JSON that `saved diagnose` prints."""

import shlex
from dataclasses import asdict
from typing import Any

from saved_engine.diagnosis import flips
from saved_engine.diagnosis.controls import answers
from saved_engine.diagnosis.entanglement import MEASURES
from saved_engine.diagnosis.findings import findings
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import limits
from saved_engine.diagnosis.remedies import Remedy, outcomes, remedies
from saved_engine.diagnosis.trials import Trial
from saved_engine.runs.run import StoredRun

BLAMED_UNITS = 10


def summary(diagnosis: Diagnosis, source: str) -> dict[str, Any]:
    """`source` is how the suggested commands name the run."""
    run, why, blame = diagnosis.run, limits(diagnosis), diagnosis.blame
    steps = [
        asdict(remedy) | {"command": _command(diagnosis, source, remedy)}
        for remedy in remedies(diagnosis)
    ]
    return {
        "run": run.id,
        "status": run.verdict().status,
        "finished": diagnosis.finished,
        "limited_by": why.limited_by,
        "shares": why.shares,
        "parts": {name: gain.to_json() for name, gain in why.parts.items()},
        "passes_at": [_promise(other) for other in diagnosis.passes_at],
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
        "trials": [
            _trial(trial, diagnosis.trials[0]) | {"forecast": diagnosis.forecast(trial)}
            for trial in diagnosis.trials
        ],
    }


def _promise(run: StoredRun) -> dict[str, Any]:
    verdict = run.verdict()
    return run.contract.thresholds() | {
        "run": run.id,
        "disagreement": verdict.disagreement,
        "bound": verdict.bound,
    }


def _trial(trial: Trial, own: Trial) -> dict[str, Any]:
    return trial.to_json() | {
        "disagreement": trial.disagreement,
        "gain": trial.gain_over(own).to_json(),
    }


def _layers(diagnosis: Diagnosis) -> dict[str, dict[str, float]]:
    columns = {}
    if survey := diagnosis.survey:
        columns = {name: getattr(survey.entanglement, name) for name in MEASURES}
        columns["similarity"] = survey.similarity.mean(1)
    if diagnosis.blame:
        names = ("error_share", "error_share_low", "error_share_high")
        columns |= dict(zip(names, diagnosis.blame.layer_shares().T, strict=True))
    return {
        layer: {name: float(values[at]) for name, values in columns.items()}
        for at, layer in enumerate(diagnosis.run.layout.layers)
    }


def _command(diagnosis: Diagnosis, source: str, remedy: Remedy) -> str:
    subject, contract = diagnosis.run.plan.subject, diagnosis.run.contract
    contract = {run.id: run.contract for run in diagnosis.passes_at[:1]}.get(
        remedy.argument, contract
    )
    epsilon, kappa, *structure = (
        f"--{name}={getattr(contract, name)}" for name in ("epsilon", "kappa", "gamma", "eta")
    )
    judged = [epsilon, kappa, *structure]
    sources = [f"--model=stored:{subject.model}", f"--data=stored:{subject.data}"]
    words = {
        "measure": ["diagnose", source, *judged],
        "follow": ["diagnose", source, *judged, "--try", remedy.argument],
        "aware": ["train", "--aware", *sources, *structure, "--out=AWARE_MODEL"],
        "refine": ["refine", source, *judged],
        "compare": ["check", remedy.argument, *judged],
        "open": ["check", remedy.argument, *judged],
        "bound": ["check", source, *judged, "--bound=clopper-pearson"],
        "reuse": ["export", source, "--out=COMPONENTS"],
        "data": ["check", source, *judged, "--data=NEW_DATA"],
    }
    return shlex.join(["saved", *words[remedy.action]])
