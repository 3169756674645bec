"""The `diff` command."""

from pathlib import Path
from typing import Annotated

import typer

from borrowspec.cli.options import (
    DataOption,
    DigitsOption,
    FontOption,
    JsonOption,
    PandocOption,
    ReferenceOption,
    TablesOption,
    TemplatesOption,
    print_json,
    refuse_table,
)
from borrowspec.cli.progress import showing_progress, showing_warnings
from borrowspec.errors import SpecError


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The spec before the amendment.", show_default=False)],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The spec after it.", show_default=False)],
    data: DataOption = None,
    json: JsonOption = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Also writes the amendment: .html, .md, .docx, .pdf or .tex."
        ),
    ] = None,
    digits: DigitsOption = 4,
    templates: TemplatesOption = None,
    tables: TablesOption = None,
    reference_doc: ReferenceOption = None,
    font: FontOption = None,
    pandoc: PandocOption = None,
) -> None:
    """Compares two specs, and their numbers."""
    from borrowspec.api import load
    from borrowspec.presentation.amendments import amendment_of
    from borrowspec.presentation.report.options import Options
    from borrowspec.presentation.terminal import console
    from borrowspec.presentation.terminal.diff import show_amendment
    from borrowspec.results.serialise import to_json

    refuse_table(data)
    options = Options(
        digits=digits,
        templates=templates,
        tables=tables,
        reference_doc=reference_doc,
        fonts=tuple(font or ()),
        pandoc=pandoc,
    )
    options.check_for_path(output)
    # The mistakes of both files are reported together.
    models = []
    problems = []
    for path in (old, new):
        try:
            models.append(load(path))
        except SpecError as error:
            problems += error.problems
    if problems:
        raise SpecError(problems)
    with showing_progress():
        amendment = amendment_of(models[0], models[1], data)
    if output:
        from borrowspec.presentation.report.amendment import write_amendment

        with showing_warnings(output):
            write_amendment(output, amendment, options)
    if json:
        print_json(to_json(amendment))
        return
    show_amendment(amendment, old, new)
    if output:
        console.paragraph(f"Wrote {output}")
