"""Every toy of the lesson, so that no step waits for training."""

import itertools
import shutil

from saved_engine.lesson.catalogue import lesson_of, refinements_of
from saved_engine.lesson.prepared import KIND
from saved_engine.lesson.toys import CLASS_COUNTS, SHAPES, Toy
from saved_engine.progress import Progress
from saved_engine.storage.store import Store


def build(store: Store, progress: Progress) -> None:
    toys = list(itertools.starmap(Toy, itertools.product(SHAPES, CLASS_COUNTS)))
    current = set()
    for done, toy in enumerate(toys, 1):
        current |= {lesson_of(store, toy).entry.id, refinements_of(store, toy).id}
        progress("Lesson", done, len(toys))
    for stale in {entry.id for entry in store.entries(KIND)} - current:
        shutil.rmtree(store.home / KIND / stale)
