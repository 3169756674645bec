"""The `export` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from borrowspec.cli.options import DataOption, ExpectOption, SetOption, SpecArgument, load_model
from borrowspec.errors import listing
from borrowspec.output import STDOUT, is_same_file
from borrowspec.presentation.terminal import console


def export(
    spec: SpecArgument,
    to: Annotated[
        str,
        typer.Option(
            "--to", metavar="r|rbest", help="r: a script in base R for the results. rbest: the prior, as RBesT's JSON."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write; standard output by default.")
    ] = None,
    arm: Annotated[
        str | None, typer.Option("--arm", metavar="ARM", help="For rbest with two arms: treatment or control.")
    ] = None,
    data: DataOption = None,
    settings: SetOption = None,
    expect: ExpectOption = None,
) -> None:
    """Writes the analysis as an R script, or the prior for RBesT."""
    to = to.lower()
    text = load_model(spec, settings, data, expect).export(to, output, arm=arm)
    remarks = [f"Wrote {output}."] if output else []
    if to == "rbest":
        about = json.loads(text)["borrowspec"]
        remarks.append(
            f"A mixture is fitted to {listing(map(repr, about['fitted']), 'and')}. The largest error in the prior's "
            f"distribution function is {about['largest_cdf_error']:.2g}."
            if about["fitted"]
            else "The mixture is exact."
        )
    if not output:
        typer.echo(text, nl=False)
    fills_standard_output = not output or is_same_file(output, STDOUT)
    for remark in remarks:
        typer.echo(console.harmless(remark), err=fills_standard_output)
