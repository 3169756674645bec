"""Tables, paragraphs and numbers for the terminal. Text is printed as it is: never as markup, never as an escape."""

import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from math import exp, floor, log10
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from borrowspec.spec.plan import Plan

ABSENT = "-"
_WIDEST = 120
_REORDERING = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def escaped(text: str) -> str:
    """With whatever a terminal would obey spelt out."""
    return "".join(
        ascii(sign)[1:-1] if unicodedata.category(sign) in ("Cc", "Cs") or sign in _REORDERING else sign
        for sign in text
    )


def harmless(text: str) -> str:
    """On one line, and in characters that this terminal can show."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return escaped(" ".join(text.replace("−", "-").split())).encode(encoding, "backslashreplace").decode(encoding)


def number(value: float | None, digits: int = 4) -> str:
    """To `digits` significant digits, with no exponent in the everyday range."""
    if value is None:
        return ABSENT
    if value == 0:
        return "0"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return f"{value:.{max(digits - 1 - exponent, 0)}f}" if -4 <= exponent < 9 else f"{value:.{digits - 1}e}"


def exact(value: float | None, digits: int = 10) -> str:
    """A value that the user chose, such as a point of a grid, without trailing zeros."""
    return ABSENT if value is None else f"{float(f'{value:.{digits}g}') + 0.0:.12g}"


def probability(value: float | None, threshold: float | None = None) -> str:
    """To four decimals, never rounded to certainty, and with up to eight to tell it from a `threshold`."""
    if value is None:
        return ABSENT
    if threshold is not None and f"{value:.4f}" == f"{threshold:.4f}" and f"{value:.8f}" != f"{threshold:.8f}":
        return next(f"{value:.{n}f}" for n in range(5, 9) if f"{value:.{n}f}" != f"{threshold:.{n}f}")
    return "<0.0001" if 0 < value < 0.00005 else ">0.9999" if 0.99995 <= value < 1 else f"{value:.4f}"


def located(value: float | None, spread: float | None) -> str:
    """A mean or a quantile, to the decimal of the third digit of its `spread`, so that rounding noise shows as 0."""
    if value is None or not spread or not 1e-5 <= spread < 1e9 or abs(value) >= 1e9:
        return number(value)
    decimals = max(2 - floor(log10(spread)), 0)
    if abs(value) < 10.0 ** (1 - decimals) and abs(value) > 1e-9 * spread:
        return number(value, 2)
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def interval_title(level: float) -> str:
    return f"{exact(100 * level)}% interval"


def summary_titles(level: float) -> list[str]:
    return ["Mean", "SD", "Median", interval_title(level)]


def summary_cells(summary: Mapping[str, Any]) -> list[str]:
    """The cells under `summary_titles`."""
    lower, upper = summary["lower"], summary["upper"]
    spreads = [summary.get("sd"), None if None in (lower, upper) else (upper - lower) / 4]
    spread = min((own for own in spreads if own is not None), default=None)
    mean, median, low, high = (located(summary.get(key), spread) for key in ("mean", "median", "lower", "upper"))
    return [mean, number(summary.get("sd"), 3), median, f"{low} to {high}"]


def ratio_cells(summary: Mapping[str, Any]) -> list[str]:
    """The median and the interval of a ratio, from those of its log."""
    logs = (summary[key] for key in ("median", "lower", "upper"))
    median, low, high = (number(None if log is None or log > 700 else exp(log)) for log in logs)
    return [median, f"{low} to {high}"]


def yes_or_no(value: bool | None) -> str:
    return ABSENT if value is None else "yes" if value else "no"


def heading(text: str, first: bool = False) -> None:
    """Bold on a terminal, and set off from what came before."""
    typer.secho("\n" * (not first) + harmless(text), bold=True)


def paragraph(text: str, indent: str = "", bullet: str = "") -> None:
    """Wrapped on a terminal. In a pipe it stays on one line, for grep."""
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(
        width, indent + bullet, indent + " " * len(bullet), break_long_words=False, break_on_hyphens=False
    )
    typer.echo(wrapper.fill(harmless(text)))


def opening(plan: "Plan", remark: str = "") -> None:
    """What the output is of: the title, the fingerprint and whatever `--set` changed."""
    heading(plan.main.title or "Untitled spec", first=True)
    typer.echo(f"Fingerprint: {plan.fingerprint}")
    if settings := [f"{name} = {value}" for name, value in plan.overrides.items()]:
        paragraph(f"Changed by --set: {', '.join(settings)}")
    if remark:
        paragraph(remark)


def table(
    titles: Sequence[str],
    rows: Iterable[Sequence[str]],
    labels: int = 1,
    title: str | None = None,
    sparse: bool = False,
) -> None:
    """The first `labels` columns are text and the rest numbers. No cell is ever cut. Without rows, prints nothing.

    With `sparse`, a column that holds nothing is left out.
    """
    from rich.cells import cell_len

    lines = [[harmless(cell) for cell in row] for row in (titles, *rows)]
    if len(lines) == 1:
        return
    kept = [i for i in range(len(titles)) if not sparse or any(line[i] not in ("", ABSENT) for line in lines[1:])]
    lines, labels = [[line[i] for i in kept] for line in lines], sum(i < labels for i in kept)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    if title:
        heading(title)
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = (cell + gaps[i] if i < labels else gaps[i] + cell for i, cell in enumerate(line))
        typer.echo(("  " + "  ".join(cells)).rstrip())


def diagnostics(items: Iterable[Mapping[str, str]], title: str = "Diagnostics") -> None:
    """The `diagnostics` of any command's JSON."""
    if messages := list(dict.fromkeys(item["message"] for item in items)):
        heading(title)
        for message in messages:
            paragraph(message, "  ", "- ")
