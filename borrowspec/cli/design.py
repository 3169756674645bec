"""The `design` command."""

from pathlib import Path
from typing import Annotated

import typer

from borrowspec.cli.options import ExpectOption, JsonOption, SetOption, SpecArgument, load_model, print_json
from borrowspec.cli.progress import showing_progress
from borrowspec.output import write_whole

CsvOption = Annotated[Path | None, typer.Option("--csv", "-o", metavar="FILE", help="Also writes every point as CSV.")]


def design(
    spec: SpecArgument,
    settings: SetOption = None,
    expect: ExpectOption = None,
    json: JsonOption = False,
    csv: CsvOption = None,
) -> None:
    """Prints the operating characteristics."""
    model = load_model(spec, settings, None, expect)
    with showing_progress():
        output = model.design()
    if csv:
        from borrowspec.presentation.tables.spreadsheet import as_csv

        write_whole(csv, as_csv(model.kind.points_table()), model.inputs)
    if json:
        print_json(output.to_dict())
    else:
        model.kind.show_design()
