import pytest

from saved_engine.lesson.catalogue import lesson_of
from saved_engine.lesson.toys import Toy
from saved_engine.storage.store import Store


@pytest.fixture(scope="session")
def lesson(tmp_path_factory):
    """The shipped toy that the lesson opens on."""
    return lesson_of(Store(tmp_path_factory.mktemp("lesson")), Toy())
