"""How much data SAVED accepts. Each limit is checked before the work that it guards."""

import math

from saved_engine.errors import InputError

GIGABYTE = 1024**3

MAX_UPLOAD_BYTES = GIGABYTE  # an upload, and any table that is read whole
MAX_UNPACKED_BYTES = 8 * GIGABYTE  # the contents of a zip or an .npz
MAX_ROWS = 2_000_000
MAX_CLASSES = 1_000
MAX_IMAGE_PIXELS = 80_000_000
MAX_IMAGE_BYTES = GIGABYTE // 4
MAX_BATCH = 65_536
MAX_SIDE = 2_048  # of the images that a model reads
HUB_ROWS = 20_000  # a longer hub data set is sampled down to this, not refused
HUB_BYTES = 2 * GIGABYTE  # of a hub data set, read at most to draw that sample
SAMPLE = "Use a sample, as with --max-rows 50000: a few thousand rows a class are enough."


def check_upload(size: int, name: str) -> None:
    _check_bytes(
        size, MAX_UPLOAD_BYTES, f"{name} is", "Save fewer rows, or give a CSV file's path."
    )


def check_table(size: int, name: str) -> None:
    _check_bytes(size, MAX_UPLOAD_BYTES, f"{name} is", SAMPLE)


def check_unpacked(size: int, name: str) -> None:
    _check_bytes(size, MAX_UNPACKED_BYTES, f"{name} unpacks to", "Give images as a folder.")


def check_rows(count: int, name: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows. {SAMPLE}")


def rows_to_read(max_rows: int) -> int:
    """A table of up to so many rows is sampled by content, so that their order does not count."""
    return min(MAX_ROWS, max(max_rows, 100_000))


def check_classes(count: int, name: str) -> None:
    """Refuse too many classes, which usually means that the wrong column is the label."""
    if count > MAX_CLASSES:
        raise InputError(
            f"{name} has {count:,} different labels; the limit is {MAX_CLASSES:,} classes. "
            "Check that the label column is the right one, or keep fewer classes."
        )


def check_batch(batch: int) -> None:
    if batch > MAX_BATCH:
        raise InputError(
            f"--batch is {batch:,}; the limit is {MAX_BATCH:,}. "
            "Use 32 on a CPU, or a few hundred on a GPU."
        )


def check_side(side: int | None) -> None:
    if side is not None and not 0 < side <= MAX_SIDE:
        raise InputError(
            f"--size is {side:,}, and must be from 1 to {MAX_SIDE:,}. "
            "It is the side of the images in pixels, such as 32 or 224."
        )


def check_budget(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"--budget is {seconds}, and must be a number of seconds above 0.")


def _check_bytes(size: int, limit: int, subject: str, fix: str) -> None:
    if size > limit:
        raise InputError(f"{subject} more than the limit of {limit / GIGABYTE:g} GB. {fix}")
