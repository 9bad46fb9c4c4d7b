"""Finding a toy's lesson."""

from functools import cache
from pathlib import Path

from saved_engine.lesson.prepared import KIND, Lesson, LessonRecord, lesson_id
from saved_engine.lesson.toys import Toy
from saved_engine.storage.store import Store


@cache
def lesson_of(store: Store, toy: Toy) -> Lesson:
    """Every toy is shipped; one that is missing is learned first."""

    def build(folder: Path) -> LessonRecord:
        from saved_engine.lesson.learning import prepare

        return prepare(toy, folder)

    return Lesson(toy, store.ensure(KIND, lesson_id(toy), build))
