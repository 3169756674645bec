"""Markdown is what the templates wrote, with no further conversion."""

import re

from borrowspec.presentation.report.formats.pandoc import Manuscript
from borrowspec.presentation.report.markup import markup


def convert(source: Manuscript) -> bytes:
    front = source.front
    text = markup("# {}\n\n{}\n\n{}\n\n", front.title.strip(), front.subtitle, front.lines) + source.text
    # Runs of empty lines shrink to one, except in a block of code.
    tidied = re.sub(r"(?ms)(^(`{3,}).*?^\2$)|\n\s*\n", lambda found: found[1] or "\n\n", text)
    return tidied.rstrip().encode() + b"\n"
