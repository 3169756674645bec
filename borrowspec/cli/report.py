"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from borrowspec.cli.options import (
    DataOption,
    DigitsOption,
    ExpectOption,
    FontOption,
    PandocOption,
    ReferenceOption,
    SetOption,
    SpecArgument,
    TablesOption,
    TemplatesOption,
    load_model,
)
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
    digits: DigitsOption = 4,
    templates: TemplatesOption = None,
    tables: TablesOption = None,
    reference_doc: ReferenceOption = None,
    font: FontOption = None,
    pandoc: PandocOption = None,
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
