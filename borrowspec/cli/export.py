"""The `export` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from borrowspec.cli.options import DataOption, ExpectOption, SetOption, SpecArgument, load_model
from borrowspec.errors import listing
from borrowspec.output import STDOUT, is_same_file
from borrowspec.presentation.numbers import Numbers, in_ascii
from borrowspec.presentation.terminal import console


def _about_the_fit(saved: str) -> str:
    """A sentence on how near the mixture in RBesT's JSON is to the prior."""
    about = json.loads(saved)["borrowspec"]
    if not about["fitted"]:
        return "The mixture is exact."
    return (
        f"A mixture is fitted to {listing(map(repr, about['fitted']), 'and')}. The largest error in the prior's "
        f"distribution function is {in_ascii(Numbers().num(about['largest_cdf_error'], 2))}."
    )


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
        str | None, typer.Option("--arm", metavar="ARM", help="For rbest: the arm or the group whose prior is written.")
    ] = None,
    data: DataOption = None,
    settings: SetOption = None,
    expect: ExpectOption = None,
) -> None:
    """Writes the analysis as an R script, or the prior for RBesT."""
    to = to.lower()
    model = load_model(spec, settings, data, expect)
    text = model.export(to, output, arm=arm)
    remarks = []
    if output:
        remarks.append(f"Wrote {output}.")
    if to == "rbest":
        remarks.append(_about_the_fit(text))
        if model.protocol and not model.protocol.protocol.has_control:
            remarks.append("It is this group's prior by itself, so in RBesT it borrows nothing from the other groups.")
    if not output:
        typer.echo(text, nl=False)
    fills_standard_output = not output or is_same_file(output, STDOUT)
    for remark in remarks:
        typer.echo(console.harmless(remark), err=fills_standard_output)
