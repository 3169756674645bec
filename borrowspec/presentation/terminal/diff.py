"""What `diff` prints."""

from pathlib import Path

from borrowspec.expressions.environment import quiet
from borrowspec.presentation.amendments import Amendment
from borrowspec.presentation.amendments.tables import SECTIONS, EffectCells, comparisons
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.terminal import console


def _show_effects(amendment: Amendment) -> None:
    """A table for each section of each analysis, with the values that differ."""
    cells = EffectCells(amendment, Numbers())
    for compared in comparisons(amendment):
        title, _ = SECTIONS[compared.section]
        alternative = compared.alternative
        console.heading(title if alternative is None else f"{title}, under the alternative {alternative}")
        console.show(cells.table(compared, ("Old", "New")))
        if compared.is_simulated:
            console.remark("In brackets is the standard error of a simulated value.")
        if same := len(compared.effects) - len(compared.changed):
            console.remark(f"The same in both: {same} of the {len(compared.effects)} values compared.")


@quiet
def show_amendment(amendment: Amendment, old: Path | str, new: Path | str) -> None:
    for side, path in (("old", old), ("new", new)):
        console.paragraph(f"{side.capitalize()}: {path}, fingerprint {amendment.fingerprints[side]}")
    if not amendment.changes:
        before, after = ((each.plan.signatories, each.plan.history) for each in (amendment.old, amendment.new))
        what = "how the same plan is typed or saved" if before == after else "who signs the plan, or its history"
        console.paragraph(f"The fingerprints are equal: nothing changed but {what}.")
        return
    console.section("Changes", [change.message for change in amendment.changes], "- ")
    if flipped := [each.subject for each in amendment.reversals if each.alternative is None]:
        console.heading(f"The verdict changes in: {', '.join(flipped)}")
    _show_effects(amendment)
