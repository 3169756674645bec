"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from borrowspec.cli.options import DataOption, ExpectOption, SetOption, SpecArgument, load_model
from borrowspec.cli.progress import showing_progress, showing_warnings
from borrowspec.presentation.report.options import SECTIONS
from borrowspec.presentation.terminal import console


def report(
    spec: SpecArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Ends in .html, .md, .docx, .pdf or .tex. Default: SPEC's name, .html.",
        ),
    ] = None,
    data: DataOption = None,
    settings: SetOption = None,
    expect: ExpectOption = None,
    sections: Annotated[
        str | None, typer.Option(metavar="A,B", help=f"'all', or some of: {', '.join(SECTIONS)}.")
    ] = None,
    digits: Annotated[int, typer.Option(metavar="N", help="Significant digits; decimals of a probability.")] = 4,
    templates: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Templates that replace the built-in ones of the same name.")
    ] = None,
    tables: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also saves every table here as CSV, with all digits.")
    ] = None,
    reference_doc: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A Word file whose styles, page and headers a .docx takes.")
    ] = None,
    font: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A font for characters that the built-in ones lack; repeatable."),
    ] = None,
    pandoc: Annotated[
        Path | None,
        typer.Option(metavar="PROGRAM", help="A pandoc to run in place of the bundled one."),
    ] = None,
) -> None:
    """Writes the appendix: the plan, or with --data the results."""
    model = load_model(spec, settings, data, expect)
    written = output or Path(f"{spec.stem}.html")
    with showing_warnings(written), showing_progress():
        model.report(
            written,
            sections=sections,
            digits=digits,
            templates=templates,
            tables=tables,
            reference_doc=reference_doc,
            fonts=font or (),
            pandoc=pandoc,
        )
    console.paragraph(f"Wrote {written}")
