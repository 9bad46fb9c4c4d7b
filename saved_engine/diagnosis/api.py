"""The library's `diagnose`. A stored diagnosis is read without torch."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from saved_engine.contract import Contract
from saved_engine.diagnosis import follow_ups
from saved_engine.diagnosis.costs import seconds_left
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.limits import limits
from saved_engine.diagnosis.remedies import in_words
from saved_engine.diagnosis.summary import summary
from saved_engine.limits import check_budget
from saved_engine.progress import Progress, duration, prefixed, silent
from saved_engine.run import RunSource, opened
from saved_engine.runs.catalogue import name_of
from saved_engine.runs.run import building_parts


def diagnose(
    run: RunSource,
    contract: Contract | None = None,
    *,
    budget: float | None = None,
    on_finding: Callable[[str], None] = lambda _: None,
    tried: Sequence[str] = (),
    restore: str | None = None,
    maps: bool = False,
    device: str | None = None,
    progress: Progress = silent,
    **thresholds: Any,
) -> dict[str, Any]:
    """What limits the run, what would pass, and what to do.

    It stops after `budget` seconds, and the same call goes on from there. `on_finding` is given the
    estimate and each answer as it comes. `tried` names follow-ups to make as full runs, `restore` a
    layer to leave whole in a new run, and `maps` stores each layer's UMAP too.
    """
    source = str(run) if isinstance(run, str | Path) else run.id
    check_budget(budget)
    run = opened(run, contract, thresholds).complete(device=device, progress=progress)
    # Wrong names are refused before any long work.
    titles = {name: follow_ups.title(run, name) for name in tried}
    if restore is not None:
        follow_ups.restoration(run, restore)
    diagnosis, made, said = building_parts(lambda: Diagnosis.read(run), progress), [], set[str]()

    def tell(so_far: Diagnosis) -> None:
        why = limits(so_far)
        news = [f"Passes with {in_words(other)}." for other in so_far.passes_at]
        for line in news if why.limited_by == "unknown" else [f"{why.title}. {why.text}", *news]:
            if line not in said:
                said.add(line)
                on_finding(line)

    if not diagnosis.finished or titles or restore or maps:
        from saved_engine.diagnosis import full_runs, measure

        if not diagnosis.finished:
            on_finding(f"What is left of the diagnosis takes {duration(seconds_left(diagnosis))}.")
        go_on = partial(measure.diagnose, run, device, progress, budget, tell)
        diagnosis = building_parts(go_on, progress, device)
        for name, title in titles.items():
            made.append(full_runs.follow(run, name, device, prefixed(progress, title)))
        if restore:
            made.append(full_runs.restore_layer(run, restore, device, progress))
        if maps:
            measure.Laboratory(run, device, progress).map_layers()
    result = building_parts(lambda: summary(diagnosis, source), progress, device)
    result["new_runs"] = [
        {"run": new.id, "name": name_of(new)} | new.verdict().to_json() for new in made
    ]
    return result
