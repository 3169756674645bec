"""The report's figures, one at a time and by name. Its own sections and templates say which a spec has."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from matplotlib.figure import Figure

from borrowspec.errors import Location, refusal, suggestion
from borrowspec.expressions.environment import quiet
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import AnyContext
from borrowspec.presentation.report.document import Document
from borrowspec.presentation.report.images import drawing
from borrowspec.presentation.report.markup import Markup, plain
from borrowspec.presentation.report.templating import Templates
from borrowspec.presentation.report.writing import section_text

Drawing = Callable[[], Figure | None]
"""It gives None where the spec has nothing for that figure."""

_SCREEN_DPI = 110


@dataclass
class _Collector(Document):
    """Keeps each figure's key, how to draw it and its caption, in place of drawing it."""

    found: list[tuple[str | None, Drawing, str]] = field(default_factory=list)

    def figure(self, figure: Any, caption: str, key: str | None = None) -> Markup:
        if figure is not None:
            self.found.append((key, figure if callable(figure) else lambda: figure, caption))
        return Markup()


def _named(context: AnyContext, sections: Iterable[str]) -> Iterator[tuple[str, Drawing, str]]:
    """Each figure's name, drawing and caption. A name is its key or else its section, with a number if it recurs."""
    counts: Counter[str] = Counter()
    for section in sections:
        collector = _Collector("md", Numbers(), lambda *_: "")
        # A design's figures need no analysis of the scenarios.
        analysis = None if section == "design" else context.analysis
        section_text(section, context, Templates(collector, None), analysis)
        for key, draw, caption in collector.found:
            name = (key or section).removesuffix("-figure").rstrip("-").replace("-", "_")
            counts[name] += 1
            text = " ".join(collector.resolved(plain(caption), linked=False).split())
            yield name if counts[name] == 1 else f"{name}_{counts[name]}", cache(draw), text


@quiet
def captions(context: AnyContext, sections: Iterable[str]) -> dict[str, str]:
    """By the name of each figure that these sections have."""
    with drawing(()):
        return {name: caption for name, draw, caption in _named(context, sections) if draw() is not None}


def report_figure(context: AnyContext, sections: Iterable[str], name: str | None, defaults: Sequence[str]) -> Figure:
    """The figure of this name. Without one it is the first of the `defaults`, or else the first that there is."""

    def draw() -> Figure:
        seen = {}
        for found, drawn, _ in _named(context, sections):
            if found in (defaults if name is None else [name]) and (figure := drawn()) is not None:
                return figure
            seen[found] = drawn
        figures = {found: figure for found, drawn in seen.items() if (figure := drawn()) is not None}
        if not figures:
            raise refusal(Location("plot()"), "the report has no figure of this result; see its to_frame()")
        if name is not None:
            raise refusal(Location("figure"), f"there is no figure '{name}' here; {suggestion(name, figures)}")
        return next(iter(figures.values()))

    return for_notebook(draw)


def _png(figure: Figure) -> tuple[bytes, dict[str, int]]:
    """At twice the resolution that it is shown at, so that it is sharp on any screen."""
    image = io.BytesIO()
    with drawing(()):
        figure.savefig(image, format="png", dpi=2 * _SCREEN_DPI)
    return image.getvalue(), {"width": round(figure.get_figwidth() * _SCREEN_DPI)}


@quiet
def for_notebook(draw: Callable[[], Figure]) -> Figure:
    """A figure that shows itself as the value of a cell. Pyplot does not know of it, and so never shows it again."""
    with drawing(()):
        figure = draw()
        # Ticks are made when they are first drawn, and would then take the caller's settings.
        figure.draw_without_rendering()
    vars(figure)["_repr_png_"] = partial(_png, figure)
    return figure
