"""Finding a toy's lesson."""

from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from saved_engine.lesson.nets import ToyComponents
from saved_engine.lesson.prepared import (
    ARRAYS,
    CUTS,
    KIND,
    OVERLAPS,
    Lesson,
    LessonRecord,
    lesson_id,
)
from saved_engine.lesson.toys import Toy
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.store import Store


@cache
def lesson_of(store: Store, toy: Toy) -> Lesson:
    """Every toy is shipped; one that is missing is learned first."""

    def build(folder: Path) -> LessonRecord:
        from saved_engine.lesson.learning import prepare

        return prepare(toy, folder)

    return Lesson(toy, store.ensure(KIND, lesson_id(toy), build))


def refinement_of(store: Store, toy: Toy, gamma: float, eta: float) -> ToyComponents:
    """What `learning.refine` gives at these stops of the sliders. A room never waits for it."""
    lesson, at = lesson_of(store, toy), OVERLAPS.index(gamma) * len(CUTS) + CUTS.index(eta)
    parts = {name: values[at] for name, values in _arrays(refinements_of(store, toy)).items()}
    return ToyComponents(lesson.reference, lesson.layout, **parts)


@cache
def refinements_of(store: Store, toy: Toy) -> Entry:
    def build(folder: Path) -> dict[str, str]:
        from saved_engine.lesson.learning import prepare_refinements

        return prepare_refinements(lesson_of(store, toy), folder)

    return store.ensure(KIND, digest(lesson_id(toy), OVERLAPS, CUTS), build)


@cache
def _arrays(entry: Entry) -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(entry.file(ARRAYS))
