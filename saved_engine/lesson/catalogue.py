"""The toys' lessons in the store. All are shipped, so that no step waits for training."""

from functools import cache
from pathlib import Path

from saved_engine.lesson.nets import ToyComponents
from saved_engine.lesson.prepared import ARRAYS, CUTS, OVERLAPS, STOPS, Lesson, LessonRecord
from saved_engine.lesson.toys import CLASS_COUNTS, SHAPES, Toy
from saved_engine.progress import Progress
from saved_engine.storage.arrays import read_arrays
from saved_engine.storage.folders import digest
from saved_engine.storage.store import Store

KIND = "lesson"
RECIPE = 1  # raise it when the toys or their training change, so that no stale entry is reused
TOYS = [Toy(shape, classes) for shape in SHAPES for classes in CLASS_COUNTS]


def entry_ids(toy: Toy) -> tuple[str, str]:
    """Of its lesson, and of its refinements."""
    lesson = digest(KIND, RECIPE, toy.shape, toy.classes)
    return lesson, digest(lesson, OVERLAPS, CUTS)


@cache
def lesson_of(store: Store, toy: Toy) -> Lesson:
    def learn(folder: Path) -> LessonRecord:
        from saved_engine.lesson.learning import prepare

        return prepare(toy, folder)

    return Lesson(store.ensure(KIND, entry_ids(toy)[0], learn))


@cache
def refinements_of(store: Store, toy: Toy) -> dict[tuple[float, float], ToyComponents]:
    """By the γ and η of each stop of the sliders."""
    lesson = lesson_of(store, toy)

    def learn(folder: Path) -> dict[str, str]:
        from saved_engine.lesson.learning import prepare_refinements

        return prepare_refinements(lesson, folder)

    arrays = read_arrays(store.ensure(KIND, entry_ids(toy)[1], learn).file(ARRAYS))
    found = map(lesson.components, arrays["masks"], arrays["head_weight"], arrays["head_bias"])
    return dict(zip(STOPS, found, strict=True))


def build(store: Store, progress: Progress) -> None:
    for done, toy in enumerate(TOYS, 1):
        refinements_of(store, toy)
        progress("Lesson", done, len(TOYS))
    current = {name for toy in TOYS for name in entry_ids(toy)}
    for stale in {entry.id for entry in store.entries(KIND)} - current:
        store.delete(KIND, stale)
