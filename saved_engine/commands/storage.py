"""`saved storage`: what takes up space, and freeing it."""

import argparse
import sys

from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.errors import InputError
from saved_engine.options import comma_separated
from saved_engine.runs import housekeeping
from saved_engine.runs.housekeeping import Item, in_words
from saved_engine.storage.store import Store


def register(commands: Commands) -> None:
    summary = "Show what takes up the store's space, and free it."
    parser = command(commands, "storage", storage, summary, computes=False)
    add_delete(parser)
    parser.add_argument("--clean", action="store_true", help="delete what can be computed again")
    parser.add_argument("--dry-run", action="store_true", help="only list what would be deleted")


def add_delete(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--delete",
        type=comma_separated(),
        default=[],
        metavar="ID,...",
        help="runs, with their refinements; or models, data and uploads that no run uses",
    )


def delete(store: Store, ids: list[str]) -> list[Item]:
    """Says first which other runs go too and, at a terminal, asks."""
    items = housekeeping.named(store, ids)
    if others := [item for item in items if item.kind == "runs" and item.path.name not in ids]:
        print("These runs started from it, and go too:", *_lines(others), sep="\n", file=sys.stderr)
        if sys.stdin.isatty() and sys.stderr.isatty():
            print("Delete them all? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise InputError("Nothing was deleted.")
    return housekeeping.delete(store, items) if items else []


def storage(args: argparse.Namespace) -> None:
    store, asked = Store(), bool(args.delete or args.clean)
    if deleted := asked and not args.dry_run:
        items = delete(store, args.delete) + (housekeeping.clean(store) if args.clean else [])
    else:
        items = housekeeping.named(store, args.delete)
        items += housekeeping.recomputable(store) if args.clean or not asked else []
    usage, freed = housekeeping.usage(store), sum(item.bytes for item in items)
    lines = [f"{store.home} holds {in_words(sum(usage.values()))}."]
    lines += [f"  {in_words(size):>8}  {kind}" for kind, size in usage.items()]
    what = "Freed" if deleted else "This would free" if asked else "--clean would free"
    lines += ["", f"{what} {in_words(freed)}.", *_lines(items)]
    if store.in_use() is not None:
        lines.append("Work is running, so caches are left as they are.")
    if unused := housekeeping.unused(store):
        lines += ["", "No run uses these. Each may be the only copy, so name it with --delete:"]
        lines += _lines(unused)
    result = {"home": str(store.home), "bytes": usage, "deleted": deleted, "freed": freed}
    listed = {"items": items, "unused": unused}
    result |= {key: [item.to_json() for item in own] for key, own in listed.items()}
    emit(args, result, "\n".join(lines))


def _lines(items: list[Item]) -> list[str]:
    return [
        f"  {in_words(item.bytes):>8}  {item.kind} {item.path.name}"
        + (f": {item.name}" if item.name != item.path.name else "")
        for item in items
    ]
