"""Short computations that a room shares: one at a time, in order, and each of them only once."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Result = TypeVar("Result")
POLL_SECONDS = 0.5


class Turns(Generic[Result]):
    """The caller's own thread does the work, so a visitor who leaves takes their request along.

    Results are kept for good: use it for keys that come from a small set.
    """

    def __init__(self) -> None:
        self._results: dict[Hashable, Result] = {}
        self._line: list[tuple[object, Hashable]] = []
        self._moved = threading.Condition()

    def get(
        self, key: Hashable, compute: Callable[[], Result], waiting: Callable[[int], object]
    ) -> Result:
        """`waiting` is told how many computations come first. It may raise, to leave the line."""
        ticket = (object(), key)
        with self._moved:
            self._line.append(ticket)
        try:
            while (ahead := self._wait(ticket)) is not None:
                waiting(ahead)
            if key not in self._results:
                self._results[key] = compute()
            return self._results[key]
        finally:
            with self._moved:
                self._line.remove(ticket)
                self._moved.notify_all()

    def _wait(self, ticket: tuple[object, Hashable]) -> int | None:
        """None once the result is there or it is this ticket's turn."""
        key = ticket[1]
        with self._moved:
            if self._moved.wait_for(
                lambda: key in self._results or self._line[0] is ticket, POLL_SECONDS
            ):
                return None
            return list(dict.fromkeys(wanted for _, wanted in self._line)).index(key)
