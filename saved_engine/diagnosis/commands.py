"""`saved diagnose`: why a run misses its contract, and the runs that test the answer."""

import argparse
import textwrap
from typing import Any

from saved_engine.commands import arguments
from saved_engine.commands.parsing import DEVICE_HELP, Commands, command, emit
from saved_engine.diagnosis import api, follow_ups
from saved_engine.options import comma_separated
from saved_engine.progress import console

WIDTH = 96


def register(commands: Commands) -> None:
    about = "Explain where and why a run misses its contract, and what to try next."
    parser = command(commands, "diagnose", diagnose, about, computes=False)
    parser.add_argument("--device", help=DEVICE_HELP)
    arguments.add_run(parser)
    arguments.add_thresholds(parser)
    parser.add_argument("--restore", metavar="LAYER", help="also make a run with LAYER left whole")
    parser.add_argument(
        "--try",
        dest="tried",
        type=comma_separated(),
        default=[],
        metavar="A,B",
        help=f"also make full runs, any of: {', '.join(follow_ups.NAMES)}",
    )
    parser.add_argument("--maps", action="store_true", help="also store each layer's UMAP")


def diagnose(args: argparse.Namespace) -> None:
    with console() as progress:
        result = api.diagnose(
            args.run,
            arguments.judged_run(args).contract,
            tried=args.tried,
            restore=args.restore,
            maps=args.maps,
            device=args.device,
            progress=progress,
        )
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
        name = trial["name"]
        if trial["kind"] in ("layer", "unrestored"):
            name += " restored"
        parts.append(
            f"   {name:<36}" + "{disagreement:>12.1%}{size:>7.0%}{overlap:>9.2f}".format(**trial)
        )
    for new in result["new_runs"]:
        parts += ["", paragraph("New run {run}: {name}".format(**new), new["explanation"])]
    return "\n".join([*parts, "", "Next: {label}\n   {command}".format(**result["next_step"])])
