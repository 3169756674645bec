"""The `schema` command."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from borrowspec.output import write_whole
from borrowspec.presentation.terminal import console


class Kind(StrEnum):
    spec = "spec"
    structure = "structure"
    data = "data"
    claims = "claims"


KindOption = Annotated[Kind, typer.Option("--for", "--kind", help="The kind of file that it describes.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Writes it here, in place of printing it.")
]


def schema(kind: KindOption = Kind.spec, output: OutputOption = None) -> None:
    """Prints the JSON Schema, for completion and hover text in editors."""
    from borrowspec.spec.schema.base import Keys
    from borrowspec.spec.schema.claims import Claims
    from borrowspec.spec.schema.data import DataKeys
    from borrowspec.spec.schema.editor import json_schema
    from borrowspec.spec.schema.spec import SpecKeys
    from borrowspec.spec.schema.structure import StructureKeys

    if output and output.suffix.lower() != ".json":
        raise typer.BadParameter("a schema is JSON, so its name must end in .json", param_hint="--output")
    models: dict[Kind, type[Keys]] = {
        Kind.spec: SpecKeys,
        Kind.structure: StructureKeys,
        Kind.data: DataKeys,
        Kind.claims: Claims,
    }
    text = json.dumps(json_schema(models[kind], kind), indent=2)
    if output:
        write_whole(output, f"{text}\n".encode())
        console.paragraph(f"Wrote {output}")
    else:
        typer.echo(text)
