"""`saved storage`: what takes up space, and freeing it."""

import argparse

from saved_engine.commands.parsing import Commands, command, emit
from saved_engine.options import comma_separated
from saved_engine.runs import housekeeping
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.housekeeping import in_words
from saved_engine.storage.store import Store


def register(commands: Commands) -> None:
    summary = "Show what takes up the store's space, and free it."
    parser = command(commands, "storage", storage, summary, computes=False)
    parser.add_argument(
        "--delete",
        type=comma_separated(),
        default=[],
        metavar="ID,...",
        help="these runs, with those that started from them",
    )
    parser.add_argument(
        "--clean",
        action="store_true",
        help="delete the models, data, caches, uploads and unfinished work that no run needs",
    )
    parser.add_argument("--dry-run", action="store_true", help="only list what would be deleted")


def storage(args: argparse.Namespace) -> None:
    store, asked = Store(), bool(args.delete or args.clean)
    runs = [stored_run(name, store) for name in args.delete]
    items = housekeeping.removal(store, runs, unneeded=args.clean or not asked)
    if deleted := asked and not args.dry_run:
        housekeeping.remove(store, items)
    usage, freed = housekeeping.usage(store), sum(item.bytes for item in items)
    lines = [f"{store.home} holds {in_words(sum(usage.values()))}."]
    lines += [f"  {in_words(size):>8}  {kind}" for kind, size in usage.items()]
    what = "Freed" if deleted else "This would free" if asked else "--clean would free"
    lines += ["", f"{what} {in_words(freed)}."]
    lines += [f"  {in_words(item.bytes):>8}  {item.kind}: {item.name}" for item in items]
    result = {"home": str(store.home), "bytes": usage, "deleted": deleted, "freed": freed}
    emit(args, result | {"items": [item.to_json() for item in items]}, "\n".join(lines))
