"""What to say when a value leaves its range."""

from math import isnan

from borrowspec.errors import Problem, in_full
from borrowspec.spec.planned_arms import Requirement


def _as_worded(requirement: Requirement, where: str) -> str:
    fault, separator, remedy = requirement.subject.partition("; ")
    if where:
        fault += f" (it fails where {where})"
    return fault + separator + remedy


def _of_varying_value(requirement: Requirement, value: float, where: str) -> str:
    if requirement.value.is_Symbol:
        found = f"can be {value:.4g}"
    elif isnan(value):
        found = f"has no value where {where}"
    else:
        found = f"is {value:.4g} where {where}"
    advice = requirement.advice or "change the formula, or truncate the prior of what it uses"
    return f"{requirement.subject} {found}, but must be {requirement.domain.words}; {advice}"


def _of_fixed_value(requirement: Requirement, value: float) -> str:
    subject = requirement.subject
    may_be_percentage = requirement.domain.upper == 1 and 2 <= value < 100
    advice = f"for a percentage write {value:g}%" if may_be_percentage else "correct it"
    # The subject quotes what was typed, so a plain number need not be told twice.
    if not subject.endswith(f": {in_full(value)}'"):
        subject += " has no value, but" if isnan(value) else f" is {in_full(value)}, but"
    return f"{subject} must be {requirement.domain.words}; {requirement.advice or advice}"


def violation(requirement: Requirement, value: float, where: str = "") -> Problem:
    """The mistake of this value. `where` gives the values of the hyperparameters and the data at which it occurs."""
    if requirement.plain:
        return Problem(requirement.at, _as_worded(requirement, where))
    if where:
        return Problem(requirement.at, _of_varying_value(requirement, value, where))
    return Problem(requirement.at, _of_fixed_value(requirement, value))
