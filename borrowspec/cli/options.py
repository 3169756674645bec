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

DigitsOption = Annotated[int, typer.Option(metavar="N", help="Significant digits; decimals of a probability.")]
TemplatesOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Templates that replace the built-in ones of the same name.")
]
TablesOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also saves every table here as CSV, with all digits.")
]
ReferenceOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A Word file whose styles, page and headers a .docx takes.")
]
FontOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="A font for characters that the built-in ones lack; repeatable."),
]
PandocOption = Annotated[
    Path | None, typer.Option(metavar="PROGRAM", help="A pandoc to run in place of the bundled one.")
]


def refuse_table(data: Path | None) -> None:
    """As the value of --data."""
    if data and data.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xpt"):
        advice = f"write a YAML file shaped like a scenario; for a table of patients, it is 'patients: {data.name}'"
        raise refusal(Location(f"--data {data}"), f"the data cannot be a table; {advice}")


def load_model(spec: Path, settings: list[str] | None, data: Path | None = None, expect: str | None = None) -> "Model":
    """The spec, with the options --set, --data and --expect."""
    from borrowspec.api import load

    refuse_table(data)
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
