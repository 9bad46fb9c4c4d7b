"""A rough time for a study, from the arithmetic that dominates it."""

from collections.abc import Sequence
from dataclasses import dataclass

from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.texts import Corpus

CHARACTERS_PER_TOKEN = 4
TWO_CORES = 1.1e11  # floating-point operations a second, on large matrix products
EFFICIENCY = 0.7  # of that speed, on the smaller products of a study
SOFTMAX_WIDTH = 70  # a softmax costs as much as unembedding a vector of this width
NEW_GROUPS = 0.85  # share of a search's groups that the cache has not seen


@dataclass(frozen=True)
class Shape:
    components: int
    width: int
    vocabulary: int


DISTILGPT2 = Shape(components=80, width=768, vocabulary=50257)


def estimate_seconds(
    shape: Shape, settings: LogpoolSettings, corpora: int, positions: int, speed: float = TWO_CORES
) -> float:
    """For `positions` in all, half of them searched, on the trained model and every control."""
    groups, count = settings.groups, shape.components
    searched = settings.population * (settings.generations + 1) * (settings.grouping is None)
    search = NEW_GROUPS * searched * (groups - 1) * shape.width
    search += NEW_GROUPS * searched * groups * (SOFTMAX_WIDTH + count / 2)
    # Every position meets the uniform draws; held-out ones also meet the two matched nulls.
    drawn = count + groups * (corpora + 2 * settings.draws)
    bulk = count * shape.width + drawn * (count + SOFTMAX_WIDTH)
    operations = 2 * shape.vocabulary * positions * (search / 2 + bulk)
    return (settings.scrambles + 1) * operations / (EFFICIENCY * speed)


def guess_seconds(corpora: Sequence[Corpus], settings: LogpoolSettings) -> float:
    """Before any model is opened: the time for distilgpt2, with the tokens guessed from length."""
    lengths = [len(text) / CHARACTERS_PER_TOKEN for corpus in corpora for text in corpus.texts]
    positions = sum(min(length, settings.max_tokens or length) for length in lengths)
    return estimate_seconds(DISTILGPT2, settings, len(corpora), round(positions))


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(10, round(seconds, -1)):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
