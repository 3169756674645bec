"""The `analyze` command."""

from typing import Annotated

import typer

from borrowspec.cli.options import DataOption, ExpectOption, JsonOption, SetOption, SpecArgument, load_model, print_json
from borrowspec.cli.progress import showing_progress

AllOption = Annotated[
    bool, typer.Option("--all", help="Also prints each alternative in full, and the borrowing at every outcome.")
]
LeaveOutOption = Annotated[
    bool, typer.Option("--leave-out", help="Adds each meta-analysis with each of its studies left out in turn.")
]


def analyze(
    spec: SpecArgument,
    data: DataOption = None,
    settings: SetOption = None,
    expect: ExpectOption = None,
    json: JsonOption = False,
    everything: AllOption = False,
    leave_out: LeaveOutOption = False,
) -> None:
    """Prints the results of each scenario, and of the real data."""
    model = load_model(spec, settings, data, expect)
    with showing_progress():
        output = model.analyze(leave_out=leave_out)
    if json:
        print_json(output.to_dict())
        return
    model.kind.show_analysis(everything)
    if leave_out:
        model.kind.show_left_out()
