"""Jinja's sandbox, set up so that whatever a template prints is escaped exactly once."""

import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from borrowspec.errors import AccuracyError, Location, SpecError, refusal
from borrowspec.presentation.numbers import MISSING
from borrowspec.presentation.report import markup
from borrowspec.presentation.report.document import Document
from borrowspec.presentation.report.markup import Markup
from borrowspec.presentation.report.options import BUILT_IN
from borrowspec.presentation.words import capital, label, sentence, with_article

_MARKUP = ("math", "code", "emphasis", "verbatim", "paragraphs", "joined", "listing")


class Templates(ImmutableSandboxedEnvironment):
    def __init__(self, document: Document, own_folder: Path | None) -> None:
        super().__init__(
            loader=FileSystemLoader([own_folder or BUILT_IN, BUILT_IN], encoding="utf-8-sig"),
            undefined=StrictUndefined,
            finalize=self._printed,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            optimized=False,
        )
        self.own_folder, self.numbers = own_folder, document.numbers
        text = [getattr(markup, name) for name in _MARKUP]
        shared: dict[str, Any] = {
            function.__name__: function for function in (*text, capital, label, sentence, with_article)
        }
        shared |= {
            name: getattr(self.numbers, name) for name in ("num", "prob", "given", "percent", "size", "interval")
        }
        self.filters |= shared | {"tex": lambda number: Markup(number.tex)}
        self.globals |= shared | {name: getattr(document, name) for name in ("heading", "equation", "table", "figure")}
        self.globals |= {"ref": document.ref, "markup": markup.markup}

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
            if self.own_folder is None:
                raise
            raise refusal(self._location(error, self.own_folder / name), f"this template fails: {error}") from None

    def _location(self, error: Exception, otherwise: Path) -> Location:
        if isinstance(error, TemplateSyntaxError):
            return Location(error.filename or str(otherwise), error.lineno)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".j2")]
        return Location(frames[-1].filename, frames[-1].lineno or 0) if frames else Location(str(otherwise))
