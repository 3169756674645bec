"""The final sizes that `resize` gives in each design."""

from collections.abc import Mapping

from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.sections.design.designs import MAIN, ComparedDesign
from borrowspec.presentation.tables.looks import amounts_at
from borrowspec.presentation.tables.resizing import resized_table
from borrowspec.presentation.tables.rows import thinned
from borrowspec.presentation.words import trial_size_words

_MOST_ROWS = 26
_MOST_ROWS_OF_OTHERS = 12


def resizing(designs: Mapping[str, ComparedDesign], numbers: Numbers) -> list[Variables]:
    """A table for each design; none without `resize`."""
    tables = []
    for title, design in designs.items():
        sizes = design.result.resized
        if sizes:
            shown = thinned(sizes, _MOST_ROWS if title == MAIN else _MOST_ROWS_OF_OTHERS)
            table = resized_table(shown, design.result.looks[-2], design.trial, numbers)
            least = trial_size_words(amounts_at(sizes[0].analysis), design.trial)
            about = {"design": title, "count": len(sizes), "thinned": len(shown) < len(sizes), "least": least}
            tables.append(vars(table) | about)
    return tables
