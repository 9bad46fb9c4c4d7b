"""The library's `diagnose`. A stored diagnosis is read without torch."""

import shlex
from collections.abc import Sequence
from typing import Any

from saved_engine.contract import Contract
from saved_engine.diagnosis import follow_ups
from saved_engine.diagnosis.findings import summary
from saved_engine.diagnosis.stored import find_diagnosis
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.run import RunSource, open_run
from saved_engine.runs.catalogue import name_of
from saved_engine.runs.stored_run import StoredRun


def diagnose(
    run: RunSource,
    contract: Contract | None = None,
    *,
    tried: Sequence[str] = (),
    restore: str | None = None,
    maps: bool = False,
    device: str | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Where and why the run misses its contract, and what to try next.

    `tried` names follow-ups to make as full runs, `restore` a layer to leave whole in a new run,
    and `maps` stores each layer's UMAP too.
    """
    source = run.id if isinstance(run, StoredRun) else str(run)
    run = open_run(run)
    run = run.under(contract or run.contract).complete(device=device, progress=progress)
    # Wrong names are refused before any long work.
    titles = {name: follow_ups.follow_up(run, name).title for name in tried}
    if restore is not None:
        follow_ups.restoration(run, restore)
    diagnosis, made = find_diagnosis(run), []
    if diagnosis is None or titles or restore or maps:
        from saved_engine.diagnosis import measure

        diagnosis = measure.diagnose(run, device=device, progress=progress)
        for name, title in titles.items():
            made.append(
                measure.follow(run, name, device=device, progress=prefixed(progress, title))
            )
        if restore:
            made.append(measure.restore_layer(run, restore, device=device, progress=progress))
        if maps:
            measure.map_layers(run, device=device, progress=progress)
    result = summary(run, diagnosis)
    result["new_runs"] = [
        {"run": new.id, "name": name_of(new)} | new.verdict().to_json() for new in made
    ]
    result["next_step"]["command"] = _command(run, source, result["next_step"])
    return result


def _command(run: StoredRun, source: str, step: dict[str, str]) -> str:
    subject, contract = run.plan.subject, run.contract
    limits = [f"--{name}={getattr(contract, name)}" for name in ("kappa", "gamma", "eta")]
    sources = [f"--model=stored:{subject.model}", f"--data=stored:{subject.data}"]
    words = {
        "follow": ["diagnose", source, "--try", step["argument"]],
        "aware": ["train", "--aware", *sources, "--out=AWARE_MODEL"],
        "refine": ["refine", source, *limits],
        "compare": ["check", step["argument"]],
        "reuse": ["export", source, "--out=COMPONENTS"],
        "data": ["check", source, "--data=NEW_DATA"],
    }
    return shlex.join(["saved", *words[step["action"]]])
