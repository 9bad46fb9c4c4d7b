"""Caching across the copies of one run."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class shared_property(Generic[T]):
    """A cached property that lives in its owner's `cache`, which copies of the owner share."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Any, kind: type | None = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        if self not in owner.cache:
            owner.cache[self] = self.compute(owner)
        return owner.cache[self]
