"""Numbers the headings, equations, tables and figures of one document, once for all formats."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.markup import Markup, escape, markup
from borrowspec.presentation.report.tables import Table

# Noncharacters, which escaping removes from users' text.
_REFERENCE = re.compile("\ufdd0(\\d+)\ufdd1")


@dataclass
class Document:
    """Markdown is written as it is to be read. The other formats get the classes that `layout.lua` lays out."""

    format: str
    numbers: Numbers
    place_image: Callable[[Any, int], str]
    """Saves figure n, and gives its address."""
    tables: list[Table] = field(default_factory=list)
    _counts: Counter[str] = field(default_factory=Counter)
    _section: tuple[int, ...] = ()
    _targets: dict[str, tuple[str, str]] = field(default_factory=dict)
    _wanted: list[str] = field(default_factory=list)
    _opening: str | None = None

    def _next(self, kind: str, key: str | None, pattern: str) -> int:
        self._counts[kind] += 1
        number = self._counts[kind]
        if key:
            self._targets.setdefault(key, (pattern.format(number), f"{kind}-{number}"))
        return number

    def _block(self, kind: str, number: int, *parts: str) -> Markup:
        body = "\n\n".join(part for part in parts if part)
        if self.format != "md":
            body = f'::: {{#{kind}-{number} .{kind} number="{number}"}}\n{body}\n:::'
        return Markup(f"\n\n{body}\n\n")

    def _caption(self, kind: str, number: int, caption: str) -> str:
        lead = f"**{kind} {number}.** " if self.format == "md" else ""
        return lead + " ".join(escape(caption).split("\n")).strip()

    def open_section(self, name: str) -> None:
        """The next heading answers to this name."""
        self._opening = name

    def heading(self, text: str, level: int = 1, key: str | None = None) -> Markup:
        *above, last = (*self._section, 0, 0, 0)[:level]
        self._section = (*above, last + 1)
        number = ".".join(map(str, self._section))
        anchor = "section-" + number.replace(".", "-")
        for name in filter(None, (key, self._opening)):
            self._targets.setdefault(name, (f"Section\u00a0{number}", anchor))
        self._opening = None
        if self.format == "md":
            return Markup(f"\n\n{'#' * (level + 1)} {number} {escape(text)}\n\n")
        return Markup(f'\n\n{"#" * level} {escape(text)} {{#{anchor} number="{number}"}}\n\n')

    def equation(self, latex: str, key: str | None = None, numbered: bool = True) -> Markup:
        latex = " ".join(latex.split())
        if not numbered:
            formula = f"$${latex}$$" if self.format == "md" else f"::: equation\n$${latex}$$\n:::"
            return Markup(f"\n\n{formula}\n\n")
        number = self._next("equation", key, "({})")
        tag = rf" \qquad ({number})" if self.format == "md" else ""
        return self._block("equation", number, f"$${latex}{tag}$$")

    def table(
        self,
        caption: str,
        header: Sequence[object],
        rows: Iterable[Sequence[object]],
        key: str | None = None,
        note: str | None = None,
    ) -> Markup:
        table = Table.of(caption, header, rows, self.numbers)
        if not table.rows:
            return Markup()
        self.tables.append(table)
        number = self._next("table", key, "Table\u00a0{}")
        return self._block(
            "table", number, self._caption("Table", number, caption), table.markup(), escape(note or "").strip()
        )

    def figure(self, figure: Any, caption: str, key: str | None = None) -> Markup:
        figure = figure() if callable(figure) else figure
        if figure is None:
            return Markup()
        number = self._next("figure", key, "Figure\u00a0{}")
        image = f"![Figure {number}]({self.place_image(figure, number)})"
        width = "" if self.format == "md" else f'{{width="{min(figure.get_figwidth(), 6.3):.2f}in"}}'
        return self._block("figure", number, image + width, self._caption("Figure", number, caption))

    def ref(self, key: str) -> Markup:
        self._wanted.append(key)
        return Markup(f"\ufdd0{len(self._wanted) - 1}\ufdd1")

    def resolved(self, text: str, linked: bool = True) -> str:
        """With each reference replaced by what it refers to."""

        def reference(found: re.Match[str]) -> str:
            target = self._targets.get(self._wanted[int(found[1])])
            if target is None:
                return "a part of the full report"
            return markup("[{}](#{})", *target) if linked and self.format != "md" else target[0]

        return _REFERENCE.sub(reference, text)

    def unlinked(self, text: str) -> str:
        return self.resolved(text, linked=False)
