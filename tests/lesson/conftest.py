import pytest

from saved_engine.lesson.catalogue import lesson_of
from saved_engine.lesson.toys import Toy
from saved_engine.storage.store import Store


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    """One store for all that only read, so that each toy is opened once."""
    return Store(tmp_path_factory.mktemp("lesson"))


@pytest.fixture(scope="session")
def lesson(shipped):
    """The toy that the lesson opens on."""
    return lesson_of(shipped, Toy())
