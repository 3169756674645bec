"""The `design` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from borrowspec.cli.options import ExpectOption, JsonOption, SetOption, SpecArgument, load_model, print_json
from borrowspec.cli.progress import showing_progress
from borrowspec.output import write_whole

if TYPE_CHECKING:
    from borrowspec.api import Model

CsvOption = Annotated[Path | None, typer.Option("--csv", "-o", metavar="FILE", help="Also writes every point as CSV.")]


def _points_csv(model: "Model") -> bytes:
    if model.protocol:
        from borrowspec.presentation.terminal.protocols.design import protocol_csv

        return protocol_csv(model.protocol_design_results, model.protocol, model.protocol_alternatives)
    from borrowspec.presentation.terminal.design import points_csv

    return points_csv(model.design_results, model.trial, model.alternatives)


def _show(model: "Model") -> None:
    if model.protocol:
        from borrowspec.presentation.terminal.protocols.design import show_protocol_design

        show_protocol_design(model.protocol_design_results, model.protocol, model.protocol_alternatives)
    else:
        from borrowspec.presentation.terminal.design import show_design

        show_design(model.design_results, model.trial, model.alternatives)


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
        write_whole(csv, _points_csv(model), model.inputs)
    if json:
        print_json(output.to_dict())
    else:
        _show(model)
