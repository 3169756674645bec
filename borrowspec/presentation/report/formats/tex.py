"""LaTeX, with its figures in a folder beside it."""

from borrowspec.presentation.report.formats.pandoc import Manuscript, run_pandoc


def convert(source: Manuscript) -> bytes:
    return run_pandoc(source, "latex", "--template=page.tex")
