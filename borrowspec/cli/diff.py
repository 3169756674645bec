"""The `diff` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from borrowspec.cli.options import JsonOption, print_json
from borrowspec.cli.progress import showing_progress
from borrowspec.errors import SpecError
from borrowspec.presentation.terminal import console

_SECTIONS = {
    "prior": ("Prior and effective sample size", "Of"),
    "results": ("Scenarios", "Scenario"),
    "design": ("Operating characteristics", "Truth"),
}


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, bool):
        return console.yes_or_no(value)
    return value if isinstance(value, str) else console.number(value, digits)


def _cells(effect: dict[str, Any]) -> list[str]:
    """With the digits that it takes to tell the two apart."""
    pairs = ([_cell(effect[side], digits) for side in ("old", "new")] for digits in range(4, 18))
    return [effect["subject"], effect["quantity"], *next(pair for pair in pairs if pair[0] != pair[1])]


def _show_effects(effects: list[dict[str, Any]]) -> None:
    tables: dict[tuple[str | None, str], list[dict[str, Any]]] = {}
    for effect in effects:
        tables.setdefault((effect["alternative"], effect["section"]), []).append(effect)
    for (alternative, section), rows in tables.items():
        title, subject = _SECTIONS[section]
        changed = [_cells(row) for row in rows if row["changed"]]
        console.heading(title if alternative is None else f"{title}, under the alternative {alternative}")
        console.table([subject, "Quantity", "Old", "New"], changed, labels=2)
        if same := len(rows) - len(changed):
            console.paragraph(f"The same in both: {same} of the {len(rows)} values compared.", "  ")


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The spec before the amendment.", show_default=False)],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The spec after it.", show_default=False)],
    json: JsonOption = False,
) -> None:
    """Compares two specs, and their numbers."""
    from borrowspec.api import load

    models, problems = [], []
    for path in (old, new):
        try:
            models.append(load(path))
        except SpecError as error:
            problems += error.problems
    if problems:
        raise SpecError(problems)
    with showing_progress():
        output = models[0].diff(models[1]).to_dict()
    if json:
        print_json(output)
        return
    for side, path in (("old", old), ("new", new)):
        console.paragraph(f"{side.capitalize()}: {path}, fingerprint {output['fingerprints'][side]}")
    if not output["changes"]:
        console.paragraph("The fingerprints are equal: nothing changed but how the same plan is typed or saved.")
        return
    console.heading("Changes")
    for change in output["changes"]:
        console.paragraph(change["message"], "  ", "- ")
    verdicts = (own for own in output["effects"] if own["quantity"] in ("success", "decision") and own["changed"])
    if flipped := [
        own["subject"] for own in verdicts if not own["alternative"] and None not in (own["old"], own["new"])
    ]:
        console.heading(f"The verdict changes in: {', '.join(dict.fromkeys(flipped))}")
    _show_effects(output["effects"])
