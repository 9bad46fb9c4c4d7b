"""Unfinished work, saved as it goes, so that the same request resumes where it stopped."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from saved_engine.storage.files import write_atomically
from saved_engine.storage.folders import digest

FOLDER = "checkpoints"
SAVE_SECONDS = 15
CHECKSUM_BYTES = 32
KEPT = 32  # of abandoned work, the latest

Arrays = Mapping[str, np.ndarray]


@dataclass
class _Unsaved:
    """What all parts of one checkpoint share, so that many short parts are saved too."""

    states: dict[Path, Callable[[], Arrays]] = field(default_factory=dict)
    since: float = field(default_factory=time.monotonic)

    def save(self) -> None:
        with suppress(OSError):  # the work itself can go on, and its own writing reports the fault
            for path, state in self.states.items():
                arrays = {name: np.array(values, order="C") for name, values in state().items()}
                content = safetensors.numpy.save(arrays)
                write_atomically(path, content + hashlib.sha256(content).digest())
        self.states, self.since = {}, time.monotonic()


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The saved state of one loop. Each loop of a larger job takes a `part` of its own."""

    folder: Path | None = None  # without one, nothing is saved
    name: str = "state"
    filled: Arrays = field(default_factory=dict)  # arrays that the loop fills in place
    unsaved: _Unsaved = field(default_factory=_Unsaved)

    def part(self, *name: object, **filled: np.ndarray) -> "Checkpoint":
        return replace(self, name=digest(self.name, *name), filled=filled)

    def resume(self) -> dict[str, np.ndarray]:
        """The state as last saved; empty if there is none, or if it is damaged."""
        if self.folder is None:
            return {}
        try:
            saved = (self.folder / self.name).read_bytes()
        except OSError:
            return {}
        content, checksum = saved[:-CHECKSUM_BYTES], saved[-CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() != checksum:
            return {}
        state = {name: np.array(to) for name, to in safetensors.numpy.load(content).items()}
        for name, array in self.filled.items():
            array[...] = state.pop(name)
        return state

    @contextmanager
    def safe_point(self, state: Callable[[], Arrays]) -> Iterator[None]:
        """Report progress in this block. The state is saved when due, or if the report raises."""
        if self.folder is None:
            yield
            return
        path = self.folder / self.name
        self.unsaved.states[path] = lambda: {**state(), **self.filled}
        try:
            yield
        except BaseException:
            self.unsaved.save()
            raise
        if time.monotonic() - self.unsaved.since >= SAVE_SECONDS:
            self.unsaved.save()


NO_CHECKPOINT = Checkpoint()
# A stage within a job saves the job's finished loops along with its own.
_enclosing = ContextVar[_Unsaved | None]("enclosing", default=None)


@contextmanager
def checkpointed(home: Path, *request: object) -> Iterator[Checkpoint]:
    """The checkpoint of whatever `request` determines. It is deleted when the block succeeds."""
    folder = home / FOLDER / digest(*request)
    with suppress(FileNotFoundError):  # another process has just finished one
        others = sorted(set(folder.parent.glob("*")) - {folder}, key=lambda p: p.stat().st_mtime)
        for abandoned in others[:-KEPT]:
            shutil.rmtree(abandoned, ignore_errors=True)
    unsaved = _enclosing.get() or _Unsaved()
    token = _enclosing.set(unsaved)
    try:
        yield Checkpoint(folder, unsaved=unsaved)
    finally:
        _enclosing.reset(token)
        unsaved.states = {
            path: state for path, state in unsaved.states.items() if path.parent != folder
        }
    shutil.rmtree(folder, ignore_errors=True)
