"""Numbers in cells, with whichever decimal mark and thousands separator the table uses."""

import re
from collections.abc import Iterable, Set
from decimal import Decimal
from fractions import Fraction

from borrowspec.spec.tables.text.cells import Inline, Stored, as_on_keyboard

_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_RAISED_POINT = re.compile(r"(?<=[0-9])[·⋅](?=[0-9]+$)")
_MOST_DECIMALS = 6
_LARGEST_EXPONENT = 100
_NAMES = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}
_GROUPS_COUNTS = {";": ".", ",": ","}
"""For a delimiter, the separator that groups the thousands of a count where no cell shows the decimal mark."""


def _pattern(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<by>[{_OTHER[mark]} '’])[0-9]{{3}}(?:(?P=by)[0-9]{{3}})*"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return re.compile(rf"[-+]? ?(?:{digits})(?:[eE][-+]?[0-9]{{1,3}})?")


_WRITTEN_WITH = {mark: _pattern(mark) for mark in _NAMES}


def _keyboard(cell: str) -> str:
    """As typed on a keyboard. Some journals print 0.8 as 0·8."""
    return as_on_keyboard(cell if cell.isascii() else _RAISED_POINT.sub(".", cell.strip()))


def _marks_of(cell: str) -> list[str]:
    """The decimal marks with which the cell is a number."""
    text = _keyboard(cell)
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(text)]


def is_number(cell: str) -> bool:
    return bool(_marks_of(cell))


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells leave no doubt about."""
    typed = {cell for cell in cells if not isinstance(cell, Stored) and not cell.isdigit()}
    return {marks[0] for marks in map(_marks_of, typed) if len(marks) == 1}


def is_ambiguous(cell: str) -> bool:
    """Whether either mark makes it a number, and not the same one, as with 1.234."""
    return not isinstance(cell, Stored | Inline) and bool(_AMBIGUOUS.fullmatch(_keyboard(cell)))


def mark_for(cell: str, shown: Set[str], delimiter: str, may_group: bool) -> str:
    """The decimal mark of an ambiguous cell, given the marks that the table shows. `may_group` is for a count.

    A ValueError says what is wrong, in words that follow the cell.
    """
    text = _keyboard(cell)
    separator = "," if "," in text else "."
    if len(shown) == 1:
        return next(iter(shown))
    if may_group and _GROUPS_COUNTS.get(delimiter) == separator:
        return _OTHER[separator]
    if not shown and delimiter == "," and separator == ".":
        return "."
    ways = f"{text.replace(',', '.')}0 or {text.replace(separator, '')}"
    raise ValueError(f"which may have a decimal {_NAMES[separator]} or a thousands separator; write {ways}")


def read_number(cell: str, mark: str | None = None) -> Decimal:
    """An ambiguous cell needs its `mark`. A ValueError says what is wrong, in words that follow the cell."""
    marks = _marks_of(cell)
    if not marks:
        raise ValueError("which is not a number; write the number alone")
    digits = re.sub(rf"[^-+0-9eE{mark or marks[0]}]", "", _keyboard(cell))
    number = Decimal(digits.replace(",", "."))
    if number and abs(number.adjusted()) > _LARGEST_EXPONENT:
        raise ValueError("which lies beyond the range 1e-100 to 1e100; write it in other units")
    return number


def rounding_of(number: Fraction) -> float:
    """Half a unit in its last decimal."""
    places = 0
    while places < _MOST_DECIMALS and 10**places % number.denominator:
        places += 1
    return 0.5 * 10.0**-places


def value_as_label(cell: str) -> Decimal | None:
    """The number that a label spells, if it spells just one."""
    try:
        return None if is_ambiguous(cell) else read_number(cell)
    except ValueError:
        return None
