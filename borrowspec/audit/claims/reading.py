"""Reads a claims file, and refuses whatever is wrong in it whatever the spec."""

import math

from borrowspec.audit.claims.printed import Printed, read_printed
from borrowspec.errors import Problem, SpecError
from borrowspec.spec.document import YamlDocument, shortened
from borrowspec.spec.schema.base import validate
from borrowspec.spec.schema.claims import Claim, Claims


def plain_number(text: str) -> float:
    """The value of `within` or `trials`; NaN if it is no plain number."""
    try:
        printed = read_printed(text)
    except ValueError:
        return math.nan
    return printed.value if printed.is_number else math.nan


def _tolerance_problem(claim: Claim, printed: Printed | None) -> Problem | None:
    """What is wrong with `within` or `trials`, if anything. `printed` is the claim's value, if it has one."""
    keys = claim.given("within", "trials")
    if not keys:
        return None
    at = claim.line_of(keys[-1])
    if len(keys) > 1:
        return Problem(at, "'within' and 'trials' each set the tolerance; keep one")
    if printed is None or printed.is_verdict:
        return Problem(at, f"'{keys[0]}' applies only to a 'value' that is a number or a bound; remove it")
    if claim.within is not None and not plain_number(claim.within) > 0:
        return Problem(at, "'within' must be a positive number, such as 0.005")
    if claim.trials is not None:
        trials = plain_number(claim.trials)
        if not (trials >= 1 and trials.is_integer()):
            return Problem(at, "'trials' must be a whole number, 1 or more, such as 10000")
    return None


def _truth_problem(claim: Claim) -> Problem | None:
    if claim.truth is None:
        message = "'analysis' applies only with a 'truth'; remove it, and start the quantity with 'alternatives.NAME.'"
        return None if claim.analysis is None else Problem(claim.line_of("analysis"), message)
    at = claim.line_of("truth")
    if claim.formula or not claim.truth:
        return Problem(at, "a claim at a truth has a 'value', and true values such as {theta: 0.3}; write both")
    for key, text in claim.truth.items():
        if math.isnan(plain_number(text)):
            return Problem(at, f"the true '{shortened(key)}' is '{shortened(text)}'; write one number")
    return None


def _problem(claim: Claim) -> Problem | None:
    if len(claim.given("value", "formula")) != 1:
        return Problem(claim.at, "a claim has either a 'value' or a 'formula'; write exactly one")
    if claim.value is None:
        return _tolerance_problem(claim, None)
    try:
        printed = read_printed(claim.value)
    except ValueError as error:
        return Problem(claim.line_of("value"), f"cannot read '{shortened(claim.value)}': {error}")
    return _tolerance_problem(claim, printed)


def read_claims(document: YamlDocument) -> Claims:
    """The claims, each with a value or a formula that can be read. Raises SpecError with every problem."""
    problems: list[Problem] = []
    claims = validate(Claims, document, problems)
    for claim in claims.claims:
        problem = None if claim.broken else _problem(claim) or _truth_problem(claim)
        if problem:
            problems.append(problem)
    if problems:
        raise SpecError(problems)
    return claims
