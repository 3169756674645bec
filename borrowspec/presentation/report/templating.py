"""Jinja's sandbox, set up so that whatever a template prints is escaped exactly once."""

import traceback
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from borrowspec.errors import AccuracyError, Location, SpecError, refusal
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Number, Numbers
from borrowspec.presentation.report import markup
from borrowspec.presentation.report.document import Document
from borrowspec.presentation.report.markup import Markup
from borrowspec.presentation.report.options import BUILT_IN
from borrowspec.presentation.tables.summaries import course

_MARKUP = ("math", "code", "emphasis", "verbatim", "paragraphs", "joined", "listing")
_WORDS = ("capital", "label", "sentence", "with_article")
_NUMBERS = ("num", "prob", "given", "typed", "percent", "size", "located")
_BLOCKS = ("heading", "equation", "table", "figure", "signatures", "ref")


def _interval(numbers: Numbers, low: Mapping[str, Any] | float | None, high: float | None = None) -> Number:
    """The templates' `interval`: of a summary, or between two ends."""
    if isinstance(low, Mapping):
        return numbers.interval(low["lower"], low["upper"])
    return numbers.interval(low, high)


class Templates(ImmutableSandboxedEnvironment):
    """The built-in templates, and before them any in the user's `folder`, with the functions that they may call."""

    def __init__(self, document: Document, folder: Path | None) -> None:
        super().__init__(
            loader=FileSystemLoader([folder or BUILT_IN, BUILT_IN], encoding="utf-8-sig"),
            undefined=StrictUndefined,
            finalize=self._printed,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            optimized=False,
        )
        self.folder = folder
        self.numbers = document.numbers
        shared: dict[str, Any] = {name: getattr(markup, name) for name in _MARKUP}
        shared |= {name: getattr(words, name) for name in _WORDS}
        shared |= {name: getattr(self.numbers, name) for name in _NUMBERS}
        shared["interval"] = partial(_interval, self.numbers)
        shared["course"] = course
        self.filters |= shared | {"tex": lambda number: Markup(number.tex)}
        self.globals |= shared | {name: getattr(document, name) for name in _BLOCKS} | {"markup": markup.markup}

    @property
    def has_used_folder(self) -> bool:
        """Whether any template so far was one of the user's."""
        loaded = self.cache.values() if self.cache else ()
        return any(Path(template.filename or "").parent == self.folder for template in loaded)

    @staticmethod
    def concat(parts: Iterable[str]) -> Markup:
        """What a macro or a block has rendered is escaped already."""
        return Markup("".join(parts))

    def _printed(self, value: object) -> str:
        if value is None:
            return MISSING
        return markup.escape(self.numbers.num(value) if isinstance(value, float) else value)

    def text_of(self, name: str, values: Mapping[str, Any]) -> str:
        """A mistake in one of the user's own templates is bad input, with its file and line."""
        try:
            return self.get_template(name).render(values)
        except (SpecError, AccuracyError):
            raise
        except Exception as error:
            if self.folder is None:
                raise
            raise refusal(self._location(error, self.folder / name), f"this template fails: {error}") from None

    def _location(self, error: Exception, otherwise: Path) -> Location:
        """The line of a template at which the error arose."""
        if isinstance(error, TemplateSyntaxError):
            return Location(error.filename or str(otherwise), error.lineno)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".j2")]
        return Location(frames[-1].filename, frames[-1].lineno or 0) if frames else Location(str(otherwise))
