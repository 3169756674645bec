"""Headings, paragraphs and tables for the terminal. Text is printed as it is: never as markup, never as an escape."""

import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

import typer

from borrowspec.presentation.numbers import MISSING, Number, in_ascii
from borrowspec.presentation.tables.table import Table

if TYPE_CHECKING:
    from borrowspec.spec.plan import Plan

INDENT = "  "
_WIDEST = 120
_REORDERING = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
DIAGNOSTICS = "Diagnostics"


class Heading(str):
    """In a recording, it stands out from the paragraphs."""


Block = Heading | str | Table
_RECORDED: ContextVar[list[Block] | None] = ContextVar("recorded", default=None)


@contextmanager
def recording() -> Iterator[list[Block]]:
    """Inside it nothing is printed. The list gets each block instead, for a notebook to show."""
    blocks: list[Block] = []
    token = _RECORDED.set(blocks)
    try:
        yield blocks
    finally:
        _RECORDED.reset(token)


def _is_recorded(*blocks: Block) -> bool:
    """Whether there is a recording. If so, these are added to it."""
    recorded = _RECORDED.get()
    if recorded is not None:
        recorded += blocks
    return recorded is not None


def _is_obeyed(sign: str) -> bool:
    return unicodedata.category(sign) in ("Cc", "Cs") or sign in _REORDERING


def escaped(text: str) -> str:
    """With whatever a terminal would obey spelt out."""
    return "".join(ascii(sign)[1:-1] if _is_obeyed(sign) else sign for sign in text)


def harmless(text: str) -> str:
    """On one line, and in characters that this terminal can show."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    line = escaped(" ".join(in_ascii(text).split()))
    return line.encode(encoding, "backslashreplace").decode(encoding)


def blank_line() -> None:
    if not _is_recorded():
        typer.echo()


def heading(text: str, first: bool = False) -> None:
    """Bold on a terminal, and set off from what came before."""
    if _is_recorded(Heading(text)):
        return
    if not first:
        blank_line()
    typer.secho(harmless(text), bold=True)


def paragraph(text: str, indent: str = "", bullet: str = "") -> None:
    """Wrapped on a terminal. In a pipe it stays on one line, for grep."""
    if _is_recorded(text):
        return
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(
        width, indent + bullet, indent + " " * len(bullet), break_long_words=False, break_on_hyphens=False
    )
    typer.echo(wrapper.fill(harmless(text)))


def remark(text: str) -> None:
    """A paragraph under a heading or a table."""
    paragraph(text, INDENT)


def section(title: str, sentences: Sequence[str], bullet: str = "") -> None:
    """A heading with a paragraph for each sentence. Without sentences, prints nothing."""
    if sentences:
        heading(title)
    for sentence in sentences:
        paragraph(sentence, INDENT, bullet)


def diagnostics(messages: Iterable[str]) -> None:
    section(DIAGNOSTICS, list(dict.fromkeys(messages)), "- ")


def opening(plan: "Plan", note: str = "") -> None:
    """What the output is of: the title, the fingerprint and whatever `--set` changed."""
    heading(plan.main.title or "Untitled spec", first=True)
    paragraph(f"Fingerprint: {plan.fingerprint}")
    if plan.overrides:
        settings = ", ".join(f"{name} = {value}" for name, value in plan.overrides.items())
        paragraph(f"Changed by --set: {settings}")
    if note:
        paragraph(note)


def _aligned(cells: list[str], flush_right: bool) -> list[str]:
    """A column's title, a rule and its other cells, all of one width."""
    from rich.cells import cell_len

    plain = [harmless(cell.replace(MISSING, "-") if isinstance(cell, Number) else cell) for cell in cells]
    width = max(map(cell_len, plain))
    padded = []
    for cell in plain:
        gap = " " * (width - cell_len(cell))
        padded.append(gap + cell if flush_right else cell + gap)
    return [padded[0], "-" * width, *padded[1:]]


def show(table: Table, title: str | None = None) -> None:
    """Prints a table, and never cuts a cell. Without rows, prints nothing."""
    if not table.rows:
        return
    if title:
        heading(title)
    if _is_recorded(table):
        return
    columns = zip(table.header, table.columns, table.numeric_columns, strict=True)
    aligned = [_aligned([name, *cells], is_numeric) for name, cells, is_numeric in columns]
    for line in zip(*aligned, strict=True):
        typer.echo((INDENT + "  ".join(line)).rstrip())
