"""How far a claimed value may be off, if the claim says so."""

import math

from scipy.special import bdtr, ndtr

from borrowspec.audit.claims.printed import Printed
from borrowspec.audit.paths import Path, lookup
from borrowspec.metrics import METRICS
from borrowspec.results.serialise import Json

_STANDARD_ERRORS = 3
"""How far a simulated probability may be off."""
_FEW_EVENTS = 5
"""Where a simulation expects fewer, their number is too skewed for standard errors."""
_COARSEST_ROUNDING = 0.01
"""Programs drop trailing zeros, so a simulated 0.5 or 1 is taken to be exact, and not rounded."""
_CHANCES = (
    *(metric.name for metric in METRICS.values() if metric.is_probability),
    *("predictive_success", "probability", "achieved", "assurance"),
    *("success_ignoring_futility", "futility", "success_so_far", "futility_so_far", "type_1_error"),
    *("best", "all_succeed", "power", "familywise_error", "familywise_error_ignoring_futility"),
    *("null_probability", "average_type_1_error", "false_positive", "correct_decision", "cut_mass"),
    *("weight", "prior_weight", "posterior_weight", "historical_weight", "spike_weight"),
    *("below", "above", "conditional", "joint"),
)
"""The keys that hold a probability, beside the entries of `_OF_CHANCES`."""
_OF_CHANCES = ("probabilities", "assurance", "successes", "final_sizes")


def is_probability(path: Path) -> bool:
    return path[-1] in _CHANCES or (len(path) > 1 and path[-2] in _OF_CHANCES)


def own_standard_error(output: Json, path: Path) -> float:
    """That of the output's number at this path; 0 unless it is simulated."""
    if path[0] != "design":
        return 0.0
    *above, key = path
    if above[-1] == "assurance":
        above, key = [*above[:-1], "design_priors", key], "assurance"
    elif above[-1] in _OF_CHANCES:
        # A list has no errors of its own, but its point shows whether it is simulated.
        above.pop()
    stated = lookup(output, (*above, "standard_error"))
    error = stated.get(key) if isinstance(stated, dict) else stated if is_probability(path) else None
    analysis = path[: {"alternatives": 3, "comparator": 2}.get(str(path[1]), 1)]
    trials, value = lookup(output, (*analysis, "trials")), lookup(output, path)
    if trials and stated and is_probability(path) and value is not None:
        if error is None:
            error = math.sqrt(value * (1 - value) / trials)
        if value in (0, 1):
            # Three of these reach the probability at which no event at all is as rare as three standard errors.
            error = -math.log(ndtr(-_STANDARD_ERRORS)) / _STANDARD_ERRORS / trials
    return error or 0.0


def simulation_tolerance(printed: Printed, computed: float, trials: float, own_error: float) -> float:
    """For a probability from so many simulated trials, against one with the standard error `own_error`."""
    rounding = printed.last_place / 2 if printed.is_number and printed.last_place <= _COARSEST_ROUNDING else 0.0
    rarer = max(min(computed, 1 - computed), 0)
    spread, own_variance = rarer * (1 - rarer), own_error**2
    claimed_spread = printed.value * (1 - printed.value)
    if own_error and claimed_spread > spread:
        # A simulation that happens to have too few events understates its error, so the claim's rate sets both.
        own_variance *= claimed_spread / spread if spread else 1
        spread = claimed_spread
    tolerance = _STANDARD_ERRORS * math.sqrt(spread / trials + own_variance)
    if rarer * trials < _FEW_EVENTS:
        events = 0
        while events < trials and bdtr(events, int(trials), rarer) < ndtr(_STANDARD_ERRORS):
            events += 1
        tolerance = max(tolerance, events / trials - rarer)
    return tolerance + rounding
