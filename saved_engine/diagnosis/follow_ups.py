"""Full runs that put a diagnosis to the test on held-out inputs. Planning them needs no torch."""

from dataclasses import dataclass, replace

from saved_engine.errors import InputError
from saved_engine.runs.edits import RestorationEdit
from saved_engine.runs.plan import COLD_STEPS, Plan
from saved_engine.runs.stored_run import StoredRun

LONGER = 2  # times the root run's steps, on top of them
NAMES = ("lbmask", "longer", "second-seed", "third-seed", "common")


@dataclass(frozen=True)
class FollowUp:
    title: str
    plan: Plan


def follow_ups(run: StoredRun) -> dict[str, FollowUp]:
    """Those of NAMES that make sense for this run. All keep its κ, γ and η."""
    root, own = run.root.plan, run.plan
    settings, steps = root.settings, max(COLD_STEPS, LONGER * root.settings.steps)
    cold = Plan(own.subject, settings, own.kappa, own.gamma, own.eta)

    def changed(title: str, method: str = settings.method, seed: int = settings.seed) -> FollowUp:
        return FollowUp(title, replace(cold, settings=replace(settings, method=method, seed=seed)))

    found = {}
    if settings.method != "lbmask":
        found["lbmask"] = changed("LBMask", "lbmask")
    if run.root.record.has_scores:
        longer = replace(cold, settings=replace(settings, steps=steps))
        longer = replace(longer, parent=root.id, root=root.id)
        found["longer"] = FollowUp(f"{steps:,} more steps", longer)
    for name, seed in (("second-seed", settings.seed + 1), ("third-seed", settings.seed + 2)):
        found[name] = changed(f"Seed {seed}", seed=seed)
    found["common"] = changed("One common mask", "common")
    return {name: other for name, other in found.items() if other.plan != run.plan}


def follow_up(run: StoredRun, name: str) -> FollowUp:
    if name not in (known := follow_ups(run)):
        raise InputError(f"'{name}' cannot be tried on this run. Use one of: {', '.join(known)}.")
    return known[name]


def restoration(run: StoredRun, layer: str) -> Plan:
    if layer not in run.layout.layers:
        raise InputError(
            f"There is no layer '{layer}'. Use one of: {', '.join(run.layout.layers)}."
        )
    edit = RestorationEdit(f"{layer} restored", layer)
    return replace(run.plan, parent=run.id, root=run.root.id, edit=edit)


def made(run: StoredRun, plan: Plan) -> StoredRun | None:
    """The plan's run under `run`'s contract, if this engine or an earlier one has made it."""
    stored = (run.store.find("runs", plan.id_under(engine)) for engine in range(plan.engine, 0, -1))
    entry = next(filter(None, stored), None)
    return run.of(entry, run.store).under(run.contract) if entry else None


def finished(run: StoredRun) -> dict[str, StoredRun]:
    """The follow-ups that have been made, by name."""
    runs = {name: made(run, other.plan) for name, other in follow_ups(run).items()}
    return {name: other for name, other in runs.items() if other}
