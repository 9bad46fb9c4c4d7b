"""`saved diagnose`: why a run misses its contract, and the runs that test the answer."""

import argparse
import shlex
import textwrap
from typing import Any

from saved_engine.cli import arguments
from saved_engine.cli.options import Commands, command, emit, listed
from saved_engine.diagnosis import follow_ups
from saved_engine.progress import console, prefixed
from saved_engine.runs.catalogue import name_of, open_run
from saved_engine.runs.run import Run

WIDTH = 96


def register(commands: Commands) -> None:
    about = "Explain where and why a run misses its contract, and what to try next."
    parser = command(commands, "diagnose", diagnose, about, computes=False)
    parser.add_argument("--device", help="default: the first present")
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    parser.add_argument("--restore", metavar="LAYER", help="also make a run with LAYER left whole")
    parser.add_argument(
        "--try",
        dest="tried",
        type=listed(),
        default=[],
        metavar="A,B",
        help=f"also make full runs, any of: {', '.join(follow_ups.NAMES)}",
    )
    parser.add_argument("--maps", action="store_true", help="also store each layer's UMAP")


def diagnose(args: argparse.Namespace) -> None:
    from saved_engine.diagnosis.findings import summary
    from saved_engine.diagnosis.stored import find_diagnosis

    run = open_run(args.run)
    run = run.under(arguments.contract_of(args, run.contract))
    titles = {name: follow_ups.follow_up(run, name).title for name in args.tried}
    if args.restore is not None:
        follow_ups.restoration(run, args.restore)  # a wrong name is refused before any long work
    diagnosis, made = find_diagnosis(run), []
    if diagnosis is None or titles or args.restore or args.maps:
        from saved_engine.diagnosis import measure

        with console() as progress:
            diagnosis = measure.diagnose(run, device=args.device, progress=progress)
            for name, title in titles.items():
                report = prefixed(progress, title)
                made.append(measure.follow(run, name, device=args.device, progress=report))
            if args.restore:
                how: dict[str, Any] = {"device": args.device, "progress": progress}
                made.append(measure.restore_layer(run, args.restore, **how))
            if args.maps:
                measure.map_layers(run, device=args.device, progress=progress)
    result = summary(run, diagnosis)
    result["new_runs"] = [{"run": r.id, "name": name_of(r)} | r.verdict().to_json() for r in made]
    result["next_step"]["command"] = _command(run, args.run, result["next_step"])
    emit(args, result, describe(result))


def describe(result: dict[str, Any]) -> str:
    def paragraph(head: str, text: str) -> str:
        return f"{head}\n" + textwrap.indent(textwrap.fill(text, WIDTH), "   ")

    parts = [
        paragraph(f"{rank}. {finding['title']}", finding["text"])
        for rank, finding in enumerate(result["findings"], 1)
    ]
    parts += ["", *(paragraph(*answer) for answer in result["answers"].items()), ""]
    parts.append(f"Trials on {result['trial_inputs']:,} low-margin fit inputs:")
    parts.append(f"   {'':<36}{'disagreement':>12}{'size':>7}{'overlap':>9}")
    for trial in result["trials"]:
        name = trial["name"] + " restored" * (trial["kind"] in ("layer", "unrestored"))
        parts.append(
            f"   {name:<36}" + "{disagreement:>12.1%}{size:>7.0%}{overlap:>9.2f}".format(**trial)
        )
    for new in result["new_runs"]:
        parts += ["", paragraph("New run {run}: {name}".format(**new), new["explanation"])]
    return "\n".join([*parts, "", "Next: {label}\n   {command}".format(**result["next_step"])])


def _command(run: Run, source: str, step: dict[str, str]) -> str:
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
