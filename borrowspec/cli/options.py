"""The arguments that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from borrowspec.errors import Location, refusal

if TYPE_CHECKING:
    from borrowspec.api import Model

SpecArgument = Annotated[Path, typer.Argument(metavar="SPEC", help="The spec, a YAML file.", show_default=False)]
DataOption = Annotated[
    Path | None, typer.Option("--data", metavar="FILE", help="The real data, with their actual sizes.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Overrides a constant; repeatable.")
]
ExpectOption = Annotated[
    str | None,
    typer.Option("--expect", metavar="FINGERPRINT", help="Refuses a spec whose fingerprint is not this one."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Prints JSON in place of tables.")]


def load_model(spec: Path, settings: list[str] | None, data: Path | None = None, expect: str | None = None) -> "Model":
    """The spec, with the options --set, --data and --expect."""
    from borrowspec.api import load

    if data and data.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xpt"):
        advice = f"write a YAML file shaped like a scenario; for a table of patients, it is 'patients: {data.name}'"
        raise refusal(Location(f"--data {data}"), f"the data cannot be a table; {advice}")
    constants: dict[str, str] = {}
    for setting in settings or []:
        # In the C locale, an accent arrives as undecoded bytes.
        text = setting.encode(errors="surrogateescape").decode(errors="replace")
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or name in constants:
            raise refusal(Location(f"--set {setting}"), "write each constant once, as NAME=VALUE")
        constants[name] = value
    return load(spec, data=data, constants=constants, expect=expect)


def print_json(content: Any) -> None:
    typer.echo(json.dumps(content, indent=2, allow_nan=False))
