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
    if model.protocol and json and not csv:
        with showing_progress():
            output = model.design()
        print_json(output.to_dict())
        return
    with showing_progress():
        results = model.design_results
    if csv:
        from borrowspec.presentation.terminal.design import points_csv

        write_whole(csv, points_csv(results, model.trial, model.alternatives), model.inputs)
    if json:
        print_json(model.design().to_dict())
    else:
        from borrowspec.presentation.terminal.design import show_design

        show_design(results, model.trial, model.alternatives)
