"""LaTeX, with its figures in a folder beside it."""

from borrowspec.presentation.report.formats.pandoc import Source, run_pandoc


def convert(source: Source) -> bytes:
    return run_pandoc(source, "latex", "--template=page.tex")
