"""A role is never guessed. What needs one is left out, and `role_needed` says so."""

from borrowspec.analysis.influence import Influence
from borrowspec.analysis.roles import borrows, with_role
from borrowspec.results.diagnostics import Notes


def ask_for_roles(influence: Influence, notes: Notes, borrows_elsewhere: bool = False) -> None:
    """Adds a diagnostic for each way in which the main model's borrowing could not be measured.

    `borrows_elsewhere` is for one of several comparisons, if any arm of the trial is known to borrow.
    """
    trial = influence.trial
    for arm in trial.reduced:
        has_history = borrows(arm)
        if has_history and influence.comparator is None:
            notes.add("role_needed", kind="comparator")
        elif any(part.by_name and with_role(part, None) for part in (arm, *arm.hazards)) and not has_history:
            notes.add("role_needed", kind="component", arm=arm.arm.name)
    has_mixture = any(part.by_name for arm in trial.reduced for part in (arm, *arm.hazards))
    has_unmarked_prior = any(with_role(arm.reduced, None) for arm in trial.arms if not arm.is_improper)
    if has_unmarked_prior and not has_mixture and not (influence.borrowers or borrows_elsewhere):
        notes.add("role_needed", kind="prior")
