"""Cells that name one of a few things, such as an arm, a factor's level or a stratum."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Generic, TypeVar

from borrowspec.spec.tables.rows.table import InputTable, Record
from borrowspec.spec.tables.text.cells import NO, YES, comparable
from borrowspec.spec.tables.text.numbers import value_as_label

FLAGS = dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0)

Meant = TypeVar("Meant")


class Meanings(Generic[Meant]):
    """What each label of a column stands for. A number is also known by its value, so `2.0` is coded as `2` is."""

    def __init__(self, meanings: Mapping[str, Meant]) -> None:
        self._by_text = {comparable(label): value for label, value in meanings.items()}
        self._by_number = {value_as_label(label): value for label, value in meanings.items()}
        self._by_number.pop(None, None)

    def of(self, label: str) -> Meant | None:
        return self._by_text.get(comparable(label), self._by_number.get(value_as_label(label)))


def label_in(table: InputTable, record: Record, key: str) -> str | None:
    """The key's text, or the number that its formula gives. None after a mistake."""
    if not table.request.formula(key):
        return table.text(record, key)
    number = table.number(record, key)
    if number is None:
        return None
    return str(float(number) if isinstance(number, Fraction) else number)
