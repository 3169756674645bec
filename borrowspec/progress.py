"""Tells whoever is listening how far long work has come."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)
"""Called with what is being done, how many of its steps are finished, and how many there are."""


def steps(task: str, items: Sequence[T]) -> Iterator[T]:
    tell = listener.get() or (lambda *_: None)
    for done, item in enumerate(items):
        tell(task, done, len(items))
        yield item
    tell(task, len(items), len(items))
