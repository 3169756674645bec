"""Numbers the headings, equations, tables and figures of one document, once for all formats."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.markup import Markup, escape, markup, plain
from borrowspec.presentation.report.options import TEXT_WIDTH
from borrowspec.presentation.report.tables import as_markdown, csv_file, table_of_values
from borrowspec.presentation.tables.table import Table
from borrowspec.spec.approvals import Signatory

# A reference may come before its target, so it is first written as its index between these two noncharacters.
# Escaping removes them from users' text.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_REFERENCE = re.compile(f"{_OPEN}(\\d+){_CLOSE}")
_BLANK_LINE = 20
"""In characters."""
_TALLEST_FIGURE = 8.5
"""In inches. A taller one is set smaller, so that it fits a page with its caption."""


@dataclass
class Document:
    """Markdown is written as it is to be read. The other formats get the classes that `layout.lua` lays out."""

    format: str
    numbers: Numbers
    place_image: Callable[[Any, int], str]
    """Saves figure n, and gives its address."""
    _tables: list[tuple[str, Table]] = field(default_factory=list)
    """Each after its caption."""
    _counts: Counter[str] = field(default_factory=Counter)
    _section: tuple[int, ...] = ()
    _targets: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By key, the words of a reference and the anchor that it links to."""
    _wanted: list[str] = field(default_factory=list)
    """The key of each reference so far."""
    _opening: str | None = None

    @property
    def _is_markdown(self) -> bool:
        return self.format == "md"

    def _next(self, kind: str, key: str | None, pattern: str) -> int:
        """The number of the next equation, table or figure. A reference to `key` puts it into `pattern`."""
        self._counts[kind] += 1
        number = self._counts[kind]
        if key:
            self._targets.setdefault(key, (pattern.format(number), f"{kind}-{number}"))
        return number

    def _block(self, kind: str, number: int, *parts: str) -> Markup:
        body = "\n\n".join(part for part in parts if part)
        if not self._is_markdown:
            body = f'::: {{#{kind}-{number} .{kind} number="{number}"}}\n{body}\n:::'
        return Markup(f"\n\n{body}\n\n")

    def _caption(self, kind: str, number: int, caption: str) -> str:
        lead = f"**{kind} {number}.** " if self._is_markdown else ""
        return lead + escape(caption).replace("\n", " ").strip()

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
        if self._is_markdown:
            return Markup(f"\n\n{'#' * (level + 1)} {number} {escape(text)}\n\n")
        return Markup(f'\n\n{"#" * level} {escape(text)} {{#{anchor} number="{number}"}}\n\n')

    def equation(self, latex: str, key: str | None = None, numbered: bool = True) -> Markup:
        latex = " ".join(latex.split())
        if not numbered:
            formula = f"$${latex}$$" if self._is_markdown else f"::: equation\n$${latex}$$\n:::"
            return Markup(f"\n\n{formula}\n\n")
        number = self._next("equation", key, "({})")
        tag = rf" \qquad ({number})" if self._is_markdown else ""
        return self._block("equation", number, f"$${latex}{tag}$$")

    def table(
        self,
        caption: str,
        header: Sequence[object],
        rows: Iterable[Sequence[object]],
        key: str | None = None,
        note: str | None = None,
    ) -> Markup:
        """A numbered table; nothing, if it has no rows."""
        table = table_of_values(header, rows, self.numbers)
        if not table.rows:
            return Markup()
        if any(len(row) != len(table.header) for row in table.rows):
            count = len(table.header)
            raise ValueError(f"each row of the table '{plain(caption)}' needs {count} cells, as its header has")
        self._tables.append((caption, table))
        number = self._next("table", key, "Table\u00a0{}")
        # A layout keeps only one paragraph of a note, and a template's unmet condition leaves an empty line.
        one_paragraph = re.sub(r"\n\s*\n", "\n", escape(note or "").strip())
        parts = self._caption("Table", number, caption), as_markdown(table), one_paragraph
        return self._block("table", number, *parts)

    def figure(self, figure: Any, caption: str, key: str | None = None) -> Markup:
        """A numbered figure, from one of matplotlib or from a function that draws it; nothing, for None."""
        if callable(figure):
            figure = figure()
        if figure is None:
            return Markup()
        number = self._next("figure", key, "Figure\u00a0{}")
        image = f"![Figure {number}]({self.place_image(figure, number)})"
        if not self._is_markdown:
            width, height = figure.get_size_inches()
            image += f'{{width="{min(width, TEXT_WIDTH, width * _TALLEST_FIGURE / height):.2f}in"}}'
        return self._block("figure", number, image, self._caption("Figure", number, caption))

    def signatures(self, statement: str, signatories: Iterable[Signatory]) -> Markup:
        """What is signed, above a row for each who signs. A layout keeps them on one page, with room to write."""
        blank = Markup("_" * _BLANK_LINE) if self._is_markdown else ""
        rows = [[each.role or blank, each.name or blank, blank, blank] for each in signatories]
        form = as_markdown(Table(["Role", "Name", "Signature", "Date"], rows))
        return self._block("signatures", self._next("signatures", None, ""), " ".join(escape(statement).split()), form)

    def ref(self, key: str) -> Markup:
        """A reference, which `resolved` puts into words once the whole document is written."""
        self._wanted.append(key)
        return Markup(f"{_OPEN}{len(self._wanted) - 1}{_CLOSE}")

    def resolved(self, text: str, linked: bool = True) -> str:
        """With each reference replaced by what it refers to."""

        def reference(found: re.Match[str]) -> str:
            key = self._wanted[int(found[1])]
            if key not in self._targets:
                return "a part of the full report"
            words, anchor = self._targets[key]
            return markup("[{}](#{})", words, anchor) if linked and not self._is_markdown else words

        return _REFERENCE.sub(reference, text)

    def csv_files(self) -> dict[str, bytes]:
        """Every table so far, by the name of its file."""
        return dict(
            csv_file(table, caption, number, lambda text: self.resolved(text, linked=False))
            for number, (caption, table) in enumerate(self._tables, 1)
        )
