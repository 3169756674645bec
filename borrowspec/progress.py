"""Tells whoever is listening how far long work has come."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)
"""Called with what is being done, how many of its steps are finished, and how many there are."""


def steps(task: str, items: Sequence[T]) -> Iterator[T]:
    """Yields the items of a task, and tells the listener before each and after the last."""
    tell = listener.get()
    for done, item in enumerate(items):
        if tell:
            tell(task, done, len(items))
        yield item
    if tell:
        tell(task, len(items), len(items))
