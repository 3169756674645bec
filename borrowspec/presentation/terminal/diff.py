"""What `diff` prints."""

from collections.abc import Sequence
from pathlib import Path

from borrowspec.expressions.environment import quiet
from borrowspec.presentation.amendments import Amendment
from borrowspec.presentation.amendments.effects import Effect, Value
from borrowspec.presentation.numbers import Numbers, told_apart
from borrowspec.presentation.tables.table import Cells, Table, yes_or_no
from borrowspec.presentation.terminal import console

_SECTIONS = {
    "prior": ("Prior and effective sample size", "Of"),
    "results": ("Scenarios", "Scenario"),
    "design": ("Operating characteristics", "Truth"),
}
"""The title of each section's table, and of its first column."""
_DIGITS_OF_A_FLOAT = 17


def _cell(value: Value) -> str:
    if isinstance(value, bool):
        return yes_or_no(value)
    return value if isinstance(value, str) else Numbers().num(value)


def _effect_cells(effect: Effect, subject_title: str) -> Cells:
    """Two numbers get the digits that it takes to tell them apart."""
    old, new = _cell(effect.old), _cell(effect.new)
    if old == new and isinstance(effect.old, int | float) and isinstance(effect.new, int | float):
        old, new = told_apart(effect.old, effect.new, Numbers().digits, _DIGITS_OF_A_FLOAT)
    return [(subject_title, effect.subject), ("Quantity", effect.quantity), ("Old", old), ("New", new)]


def _show_effects(effects: Sequence[Effect]) -> None:
    """A table for each section of each analysis, with the values that differ."""
    tables: dict[tuple[str | None, str], list[Effect]] = {}
    for effect in effects:
        tables.setdefault((effect.alternative, effect.section), []).append(effect)
    for (alternative, section), compared in tables.items():
        title, subject_title = _SECTIONS[section]
        changed = Table.of(_effect_cells(effect, subject_title) for effect in compared if effect.changed)
        console.heading(title if alternative is None else f"{title}, under the alternative {alternative}")
        console.show(changed)
        if same := len(compared) - len(changed.rows):
            console.remark(f"The same in both: {same} of the {len(compared)} values compared.")


def _flips_a_verdict(effect: Effect) -> bool:
    """Whether it is the main model's verdict in a scenario that both specs decide, and differs."""
    is_verdict = effect.alternative is None and effect.quantity in ("success", "decision")
    return is_verdict and effect.changed and effect.old is not None and effect.new is not None


@quiet
def show_amendment(amendment: Amendment, old: Path, new: Path) -> None:
    for side, path in (("old", old), ("new", new)):
        console.paragraph(f"{side.capitalize()}: {path}, fingerprint {amendment.fingerprints[side]}")
    if not amendment.changes:
        console.paragraph("The fingerprints are equal: nothing changed but how the same plan is typed or saved.")
        return
    console.section("Changes", [change.message for change in amendment.changes], "- ")
    flipped = dict.fromkeys(effect.subject for effect in amendment.effects if _flips_a_verdict(effect))
    if flipped:
        console.heading(f"The verdict changes in: {', '.join(flipped)}")
    _show_effects(amendment.effects)
