"""The `diff` command."""

from pathlib import Path
from typing import Annotated

import typer

from borrowspec.cli.options import JsonOption, print_json
from borrowspec.cli.progress import showing_progress
from borrowspec.errors import SpecError


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The spec before the amendment.", show_default=False)],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The spec after it.", show_default=False)],
    json: JsonOption = False,
) -> None:
    """Compares two specs, and their numbers."""
    from borrowspec.api import load
    from borrowspec.presentation.amendments import amendment_of
    from borrowspec.presentation.terminal.diff import show_amendment
    from borrowspec.results.serialise import to_json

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
        amendment = amendment_of(*models)
    if json:
        print_json(to_json(amendment))
    else:
        show_amendment(amendment, old, new)
