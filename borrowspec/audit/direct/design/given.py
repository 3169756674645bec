"""The entries of `solve` with `given`, for which another entry is solved afresh at every value that is tried."""

from collections.abc import Mapping
from functools import cache

from borrowspec.audit.direct.design.solutions import SolutionCheck
from borrowspec.audit.direct.design.targets import GivenValue, SolveTarget
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedPart
from borrowspec.spec.plan import Solve


def _entries(trial: DirectTrial) -> Mapping[str, Solve]:
    assert trial.analysis.design
    return trial.analysis.design.solve


def _reported_givens(solution: RecomputedPart) -> dict[float, float]:
    """By the value of a solution's own constant: the value of the given entry's constant that was reported there."""
    reported = [solution, *solution.get("nearby", ())]
    return {at["value"]: at["given"] for at in reported if at["value"] is not None and at.get("given") is not None}


def _target(
    name: str, coarse: DirectTrial, fine: DirectTrial, solutions: RecomputedPart, kind: type[SolveTarget]
) -> SolveTarget:
    solve = _entries(coarse)[name]
    if solve.given is None:
        return kind(solve, coarse, fine, solutions[name])
    given = solve.given
    hints = _reported_givens(solutions[name])

    @cache
    def solved_at(value: float) -> GivenValue:
        """A reported value is only where the search starts. Its neighbour is tried, and a wrong start is bisected."""
        constants = {solve.vary: value}
        target = _target(given, coarse.with_constants(**constants), fine.with_constants(**constants), solutions, kind)
        start = hints[min(hints, key=lambda known: abs(known - value))] if hints else target.values[0]
        assumed = solutions[given] | {"value": start, "stable_from": start}
        solution = SolutionCheck(target, assumed, work=0).value()
        return GivenValue(_entries(coarse)[given].vary, solution, target.lean_to(meets=True))

    return kind(solve, coarse, fine, solutions[name], solved_at)


def solution_checks(
    coarse: DirectTrial,
    fine: DirectTrial,
    solutions: RecomputedPart,
    work: float,
    kind: type[SolveTarget] = SolveTarget,
) -> dict[str, SolutionCheck]:
    """One for each of the reported `solutions`. It serves both routes, as it turns to the fine grid by itself."""
    return {
        name: SolutionCheck(_target(name, coarse, fine, solutions, kind), solutions[name], work)
        for name in _entries(coarse)
    }
