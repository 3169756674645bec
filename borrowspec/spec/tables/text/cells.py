"""The text of a cell or a header, and what that text can stand for."""

import math
import re
import unicodedata
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from borrowspec.expressions.parser import plain
from borrowspec.spec.document import shortened, tidied

YES = ("1", "yes", "y", "true")
NO = ("0", "no", "n", "false")
_MISSING = ("", "na", "n/a", "nan", "null", ".", "-", "--")

# In every language an error is # and capitals, as #DIV/0! or #Н/Д. LibreOffice also has codes such as Err:502.
_ERROR = re.compile(r"#+|#[^\s\d]\S* ?[!?]|#[^\s\da-z][^\da-z]*|[^\W\d]+ ?:5[0-4]\d")
_DITTO = re.compile(r"[-–— ]*([\"“”„〃″]+|''|’’|,,)[-–— ]*|(?i:ditto|idem|(same )?as above)\.?|do\.")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")


class Stored(str):
    """A number that its source holds as a number, so that its point is a decimal point."""


class Inline(str):
    """A cell that is typed in the spec, where a number may be a formula."""


class Merged(str):
    """The text of a merged cell, in one of the lower rows that the cell covers."""


class Unknown(str):
    """Stands for a cell whose value the workbook does not hold. Its text says why, and what to do."""


def text_of(value: Any) -> str:
    """A value from a workbook, a SAS file or a data frame, as a cell."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        # So pandas gives the text of a SAS file.
        return value.decode(errors="replace")
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, int | Decimal | Integral):
        return Stored(value)
    if isinstance(value, float | Real):
        # Spreadsheets keep 15 digits, and those are what they write to CSV.
        return "" if math.isnan(value) else Stored(f"{float(value):.15g}")
    if value is None or str(value) in ("<NA>", "NaT"):
        return ""
    return str(value)


def as_on_keyboard(cell: str) -> str:
    """With single spaces, and without the signs of a word processor or the wide ones of an East Asian keyboard."""
    return " ".join(cell.split()) if cell.isascii() else plain(cell.translate(_FULL_WIDTH))


def is_empty(cell: str) -> bool:
    return as_on_keyboard(cell).casefold() in _MISSING


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def comparable(label: str) -> str:
    """The same for two labels that differ only in case, in spacing, or by a word processor's signs."""
    return as_on_keyboard(tidied(label)).casefold()


def header_key(header: str) -> str:
    """Without case, spaces and punctuation, so that `CI lower` and R's `ci.lower` are both `ci_lower`."""
    return re.sub(r"[\s_.\-()\[\]*:]", "", unicodedata.normalize("NFKC", plain(header))).casefold()


def words(text: str) -> list[str]:
    """In lower case. A capital or a digit starts a new one, so that `seTE` is `se` and `te`."""
    return [word.casefold() for word in _WORD.findall(text)]


def doubt_about(cell: str) -> str | None:
    """Why the cell's text is not its value, in words that follow the column's name; None if it is."""
    if isinstance(cell, Unknown):
        return str(cell)
    text = cell.strip()
    if _ERROR.fullmatch(text):
        return f"has '{shortened(text)}', which is a spreadsheet's error; mend the formula, or type the value"
    if _DITTO.fullmatch(text):
        return f"has the ditto mark '{text}'; write the value out"
    if "\ufffd" in text:
        return f"has '{shortened(text)}', which is in an encoding that is not read; save the file as UTF-8"
    return None
