"""The report: one HTML file that needs no network, and is forbidden one by its own policy."""

import base64
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import jinja2
import pandas as pd
from plotly.offline import get_plotlyjs

from saved_engine.analysis import samples
from saved_engine.analysis.caveats import caveats
from saved_engine.analysis.class_survey import CLASS_SURVEY
from saved_engine.analysis.input_map import map_of
from saved_engine.bounds import BOUNDS
from saved_engine.commands.printing import command_line
from saved_engine.components.detectors import cost_notes
from saved_engine.components.repairs import Repair, repair_command
from saved_engine.contract import JUDGED_SETS
from saved_engine.diagnosis.findings import findings
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.diagnosis.remedies import in_words, outcomes, price, remedies
from saved_engine.explaining.class_card import ClassCard
from saved_engine.paths import ASSETS
from saved_engine.report import tables
from saved_engine.report.charts import charts
from saved_engine.runs import catalogue
from saved_engine.runs.edits import RepairEdit
from saved_engine.runs.exchange import inside
from saved_engine.runs.run import StoredRun
from saved_engine.runs.summary import run_summary

FLIPS_SHOWN, MOST_CARDS = 12, 10
MOST_PAIRS = 5_000  # all those of 100 classes
EMBEDDED = ("clauses", "components", "overlaps", "boundary-inputs")


def render(run: StoredRun, with_columns: Sequence[str] = ()) -> str:
    run = run.shareable(with_columns)
    diagnosis, frames = Diagnosis.read(run), {name: tables.TABLES[name](run) for name in EMBEDDED}
    frames["overlaps"] = frames["overlaps"].head(MOST_PAIRS)
    surest = samples.chosen(run, flips=True, everywhere=True)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: "–" if pd.isna(share) else f"{share:.1%}"
    environment.filters["grouped"] = "{:,}".format
    return environment.get_template("report.html.jinja").render(
        run=run,
        inside=inside("report", with_columns),
        name=catalogue.name_of(run),
        verdict=run.verdict(),
        summary=run_summary(run),
        caveats=caveats(run),
        charts=charts(run),
        cards=_cards(run),
        map_method=map_of(run).method,
        rows={name: frames[name].to_dict("records") for name in ("clauses", "components")},
        most_pairs=MOST_PAIRS,
        flips=samples.illustrated(run, surest[:FLIPS_SHOWN]),
        csv={name: base64.b64encode(tables.csv_bytes(frames[name])).decode() for name in frames},
        findings=findings(diagnosis),
        measured=diagnosis.finished,
        promises=[(other.id, in_words(other)) for other in diagnosis.passes_at],
        outcomes=outcomes(run),
        remedies=[(one, price(one.gain, one.seconds)) for one in remedies(diagnosis)],
        cost_notes=cost_notes(run),
        repair=Repair.find(run),
        record=_record(run),
        commands=commands(run),
        plotly=get_plotlyjs(),
        saving=(ASSETS / "saving.js").read_text("utf-8"),
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )


def commands(run: StoredRun) -> dict[str, str]:
    """What each does → the command."""
    title, again = "Compute the run again", command_line("repeat", run.id)
    if isinstance(run.plan.edit, RepairEdit):
        title, again = "Make this repair again, from its parent", repair_command(run)
    elif run.plan.edit:
        title = f"Compute the parent again, to which this run adds: {run.plan.edit.title}"
        again = command_line("repeat", run.plan.parent)
    check = command_line("check", run.id, **asdict(run.contract))
    return {title: again, "Get this verdict again": check}


def _cards(run: StoredRun) -> list[ClassCard]:
    """Of the class that flips most, and of others whose units are measured."""
    worst = samples.worst_class(run)
    others = [at for at in range(len(run.classes)) if at != worst and run.find(CLASS_SURVEY, at)]
    return [ClassCard(run, at) for at in [worst, *others][:MOST_CARDS]]


def _record(run: StoredRun) -> dict[str, dict[str, object]]:
    about, contract, settings = run.record, run.contract, asdict(run.plan.settings)
    files = dict(run.entry.files)
    for part in run.evidence_parts:
        files |= run.get(part).files
    lineage = {"parent run": run.plan.parent, "root run": run.plan.root}
    return {
        "Settings": contract.thresholds()
        | {"bound": BOUNDS[contract.bound], "judged on": JUDGED_SETS[contract.judged_on]}
        | {name: to for name, to in settings.items() if to is not None}
        | {"method": run.plan.method.title, "weights": run.plan.weights}
        | {"masks learned for": f"κ {run.plan.kappa:g}, γ {run.plan.gamma:g}, η {run.plan.eta:g}"},
        "Rows and versions": {
            **{f"{part.replace('_', '-')} rows": f"{n:,}" for part, n in about.split.items()},
            **{f"skipped, {reason}": f"{count:,}" for reason, count in about.skipped.items()},
            "made": about.created,
            "device": about.device,
            **about.versions,
        },
        "Digests": {"run": run.id}
        | {name: to for name, to in lineage.items() if to}
        | {"model": about.model, "data": about.data, "held-out set": about.held_out}
        | {f"{name} (SHA-256)": to for name, to in files.items()},
    }
