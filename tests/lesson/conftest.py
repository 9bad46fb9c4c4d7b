import pytest

from saved_engine.lesson.prepared import Lesson
from saved_engine.lesson.toys import Toy
from saved_engine.storage.store import Store


@pytest.fixture(scope="session")
def lesson(tmp_path_factory):
    """The shipped toy that the lesson opens on."""
    return Lesson.of(Store(tmp_path_factory.mktemp("lesson")), Toy())
