"""LaTeX, with its figures in a folder beside it."""

import re
import warnings

from borrowspec.presentation.report.formats.fonts import named
from borrowspec.presentation.report.formats.pandoc import Manuscript, run_pandoc


def convert(source: Manuscript) -> bytes:
    """Warns of the characters that latex.lua could not give to TeX's own fonts."""
    text = run_pandoc(source, "latex", "--template=page.tex")
    if others := "".join(re.findall(r"\\otherscript\{(.)\}", text.decode())):
        advice = r"compile with xelatex or lualatex, and if DejaVu Serif lacks any, change \otherfont in the preamble"
        warnings.warn(f"pdflatex may have no glyph for {named(others)}; {advice}", stacklevel=1)
    return text
