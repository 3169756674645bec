"""The `audit` command."""

from pathlib import Path
from typing import Annotated

import typer

from borrowspec.cli.options import DataOption, ExpectOption, JsonOption, SetOption, SpecArgument, load_model, print_json
from borrowspec.cli.progress import showing_progress, showing_warnings

_EXIT_STATUS = {"passed": 0, "differs": 1, "incomplete": 3}

ClaimsOption = Annotated[
    Path | None, typer.Option("--claims", metavar="FILE", help="Someone's numbers and formulas: YAML, or a table.")
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Also writes the findings: .html, .md, .docx, .pdf or .tex."),
]
SecondsOption = Annotated[
    float | None,
    typer.Option(
        "--seconds",
        metavar="N",
        help="Stops recomputing after this much processor time. By default only side results have a limit, of work.",
    ),
]
AllOption = Annotated[bool, typer.Option("--all", help="Lists every identity and number, not only what differs.")]


def audit(
    spec: SpecArgument,
    claims: ClaimsOption = None,
    data: DataOption = None,
    settings: SetOption = None,
    expect: ExpectOption = None,
    json: JsonOption = False,
    output: OutputOption = None,
    everything: AllOption = False,
    seconds: SecondsOption = None,
) -> None:
    """Verifies the derivation, its numbers and someone's claims."""
    from borrowspec.presentation.terminal.audit import show_audit
    from borrowspec.results.serialise import to_json

    if output:
        from borrowspec.presentation.report.options import format_of

        # An unknown format is refused before the long computation.
        format_of(output)
    model = load_model(spec, settings, data, expect)
    with showing_progress():
        findings = model.findings(claims, seconds)
    if output:
        from borrowspec.presentation.report.audit import write_audit

        inputs = [*model.inputs, claims] if claims else model.inputs
        with showing_warnings(output):
            write_audit(output, findings, model.plan, inputs)
    if json:
        print_json(to_json(findings))
    else:
        show_audit(findings, everything)
    raise typer.Exit(_EXIT_STATUS[findings.outcome])
