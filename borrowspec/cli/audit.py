"""The `audit` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from borrowspec.audit.tally import by_reason, failure, notes, shown, some_of, tally
from borrowspec.cli.options import DataOption, ExpectOption, JsonOption, SetOption, SpecArgument, load_model, print_json
from borrowspec.cli.progress import showing_progress
from borrowspec.presentation.terminal import console

Json = dict[str, Any]
ClaimsOption = Annotated[
    Path | None, typer.Option("--claims", metavar="FILE", help="Someone's numbers and formulas, to be judged.")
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


def _claims(claims: list[Json]) -> None:
    rows = (
        [
            own["quantity"],
            own["verdict"],
            own.get("value", "a formula"),
            own.get("method") or shown(own["computed"], 7),
        ]
        for own in claims
    )
    console.table(["Quantity", "Verdict", "Claimed", "Computed"], rows, 2, "Claims")
    if differing := [own for own in claims if own["verdict"] == "differs"]:
        console.heading("Claims that differ")
        for own in differing:
            source = f" ({own['source']})" if own["source"] else ""
            claimed = own.get("value") or own["formula"]
            console.paragraph(f"{own['quantity']} = {claimed}{source}. {own['explanation']}", "  ", "- ")


def _not_checked(findings: Json, decisive: bool, everything: bool) -> None:
    if groups := by_reason(findings, decisive):
        console.heading("Not checked, though a decision rests on them" if decisive else "Not checked")
        for reason, quantities in groups.items():
            listed = ", ".join(quantities) if everything else some_of(quantities)
            console.paragraph(f"Because {reason}: {listed}.", "  ", "- ")


def _show(findings: Json, everything: bool) -> None:
    outcome, *layers = tally(findings)
    console.heading(outcome, first=True)
    for layer in layers:
        console.paragraph(layer, "  ")
    if everything:
        rows = ([own["name"], own["verdict"]] for own in findings["identities"])
        console.table(["Identity", "Verdict"], rows, 2, "Identities")
    if failed := [own for own in findings["identities"] if own["verdict"] == "failed"]:
        console.heading("Identities that failed")
        for own in failed:
            console.paragraph(failure(own), "  ", "- ")
    rows = (
        [own["quantity"], own["verdict"], shown(own["reported"]), shown(own["recomputed"]), shown(own["difference"], 2)]
        for own in findings["recomputed"]
        if everything or own["verdict"] == "differs"
    )
    console.table(["Quantity", "Verdict", "Reported", "Recomputed", "Difference"], rows, 2, "Recomputed numbers")
    for note in notes(findings):
        console.paragraph(note, "  ", "- ")
    _claims(findings["claims"])
    for decisive in (True, False):
        _not_checked(findings, decisive, everything)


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
    if output:
        from borrowspec.presentation.report.options import format_of

        format_of(output)
    model = load_model(spec, settings, data, expect)
    with showing_progress():
        findings = model.audit(claims, seconds=seconds).to_dict()
    if output:
        from borrowspec.presentation.report.audit import write_audit

        write_audit(output, findings, model.plan, [*model.inputs, *filter(None, [claims])])
    if json:
        print_json(findings)
    else:
        _show(findings, everything)
    if not findings["passed"]:
        raise typer.Exit(1 if findings["outcome"] == "differs" else 3)
