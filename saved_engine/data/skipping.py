"""Rows that were left out, and what that means for a verdict."""

from collections.abc import Mapping

# Rows skipped for these reasons are no random sample, and could be just the ones that flip.
MISSING_VALUE, NO_TEXT, NO_LABEL = "missing value", "no text", "no label"
DAMAGED_IMAGE, IMAGE_NOT_FOUND = "damaged or oversized image", "listed, but not found"
GAPS = (MISSING_VALUE, NO_TEXT, NO_LABEL, DAMAGED_IMAGE, IMAGE_NOT_FOUND)
BEYOND_LIMIT = "beyond the row limit"
UNREAD = "not drawn for the sample"  # unlike the above, these were not looked at for gaps


def gaps(skipped: Mapping[str, int]) -> int:
    return sum(skipped.get(reason, 0) for reason in GAPS)


def unjudged_rows(skipped: Mapping[str, int], judged: int, inputs: int) -> float:
    """How many of the gaps go with `judged` of the `inputs` that were read."""
    return gaps(skipped) * judged / max(1, judged, inputs + skipped.get(BEYOND_LIMIT, 0))


def skipped_in_words(skipped: Mapping[str, int]) -> list[str]:
    return [f"Skipped, {reason}: {count:,}." for reason, count in skipped.items()]
