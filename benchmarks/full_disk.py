"""Run the commands on a disk with ever more room: `python -m benchmarks.full_disk FOLDER`.

FOLDER must be a small, empty file system, such as `mount -t tmpfs -o size=8m tmpfs FOLDER`. Each
command must succeed or say that the disk is full, and leave nothing half-written.
"""

import argparse
import io
import os
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from sklearn.datasets import load_digits

from saved_engine import cli
from saved_engine.storage.folders import MANIFEST, Entry

LARGEST_DISK = 64 << 20
PAGE = 4096


def attempt(command: str, disk: Path) -> int:
    """The number of times that the command met a full disk before it had room enough."""
    filler = disk / "filler"
    for failures in range(1000):
        filler.unlink(missing_ok=True)
        room = PAGE * int(1.5**failures - 1)
        filler.write_bytes(bytes(max(0, shutil.disk_usage(disk).free - room)))
        before = {path for path in disk.iterdir() if path.name != "home"}
        with redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
            status = cli.main(command.split())
        for manifest in disk.rglob(MANIFEST):
            Entry.open(manifest.parent).verified()
        if status == 0:
            return failures
        left = {path for path in disk.iterdir() if path.name != "home"} - before
        if "disk is full" not in said.getvalue() or left or any(disk.rglob(".partial-*")):
            sys.exit(f"`saved {command}` left {left}, and said: {said.getvalue()[-300:]}")
    sys.exit(f"`saved {command}` never succeeded.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    disk = parser.parse_args().folder.resolve()
    if shutil.disk_usage(disk).total > LARGEST_DISK or any(disk.iterdir()):
        parser.error("this fills the disk, so FOLDER must be an empty one of at most 64 MB")
    os.environ["SAVED_HOME"] = str(disk / "home")
    with tempfile.TemporaryDirectory() as elsewhere, chdir(disk):
        table = Path(elsewhere, "digits.csv")
        load_digits(as_frame=True).frame.to_csv(table, index=False)
        commands = [
            f"train --arch mlp --epochs 1 --data {table} --out model",
            f"decompose --model model --data {table} --steps 5 --out run",
            "refine run --eta 0.7 --out run.zip",
            "diagnose run",
            f"predict run --data {table} --out answers.csv",
            "export run --classes 0 --out exported",
            "compact run --classes 0,1 --steps 20 --out compacted",
            "report run --out report.html",
        ]
        print({command.split()[0]: attempt(command, disk) for command in commands})


if __name__ == "__main__":
    main()
