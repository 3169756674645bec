"""The answer to an entry of `solve`, whichever its target."""

from borrowspec.design.solving.power import candidate_before, solve_power
from borrowspec.design.solving.type_1_error import solve_type_1_error, value_beyond
from borrowspec.inference.trial import Trial
from borrowspec.results.design import Solution
from borrowspec.spec.plan import Solve


def solved(trial: Trial, solve: Solve) -> Solution:
    """The value of the entry's constant that meets its target."""
    if solve.target == "power":
        return solve_power(trial, solve)
    return solve_type_1_error(trial, solve)


def neighbour(trial: Trial, solve: Solve, solution: Solution) -> float | None:
    """The value next to the solution that misses the target. None if the search met no such value."""
    if solution.value is None:
        return None
    if solve.target == "power":
        return candidate_before(trial, solve, solution.value)
    return value_beyond(trial, solve, solution.value, solution.larger_also_meet)
