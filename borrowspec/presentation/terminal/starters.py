"""What `new` prints."""

from collections.abc import Iterable
from pathlib import Path

from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.terminal import console
from borrowspec.spec.starters import example_titles, kind_titles, structure_titles


def show_starters() -> None:
    """Lists the examples, the starters and the built-in structures."""
    console.show(Table(["Example", "Title"], list(example_titles().items())))
    console.blank_line()
    console.show(Table(["Starter", "Title"], list(kind_titles().items())))
    console.blank_line()
    console.show(Table(["Structure", "Title", "Likelihoods"], list(structure_titles())))
    console.blank_line()
    console.paragraph("To start a spec from one: borrowspec new NAME [FILE] [--likelihood NAME]")


def show_started(spec: Path, written: Iterable[Path]) -> None:
    for path in written:
        console.paragraph(f"Wrote {path}")
    console.paragraph(f"Edit it, then run: borrowspec analyze {spec}")
