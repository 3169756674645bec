"""The answer to an entry of `solve`, whichever its target."""

from functools import partial
from typing import Any

from borrowspec.design.solving.attempts import Answer, Target, TrialTarget, Tried
from borrowspec.design.solving.power import solve_power
from borrowspec.design.solving.protocols import ProtocolTarget
from borrowspec.design.solving.substudies import AnyTrial, design_of, first_of
from borrowspec.design.solving.type_1_error import solve_type_1_error
from borrowspec.design.solving.values import AllowedValues
from borrowspec.design.worst_case.ranges import STATE_A_RANGE
from borrowspec.errors import SpecError, in_full, refusal
from borrowspec.inference.trial import Trial
from borrowspec.results.design import Solution
from borrowspec.results.diagnostics import Notes
from borrowspec.results.simulated import standard_error_of
from borrowspec.spec.plan import Solve


def _check_range(trial: AnyTrial, solve: Solve, best: Tried) -> None:
    """A worst case that is only known to be at least some value says nothing of a limit, unless its range is stated."""
    if best.worst_case and best.worst_case.at_least and not design_of(trial).control_range:
        control = best.worst_case.truth["control"]
        fault = f"with {solve.vary} = {in_full(best.value)}, the type I error still rises at a control of {control:.6g}"
        raise refusal(solve.at, f"{fault}, where the default range ends, so it has no known maximum; {STATE_A_RANGE}")


def _answer(solve: Solve, trial: AnyTrial) -> Answer:
    solve_given = partial(_answer, design_of(trial).solve[solve.given]) if solve.given else None
    kind: type[Target[Any]] = TrialTarget if isinstance(trial, Trial) else ProtocolTarget
    target = kind(trial, solve, solve_given)
    answer = solve_power(target) if solve.target == "power" else solve_type_1_error(target)
    _check_range(trial, solve, answer.best)
    return answer


def _unmet(trial: AnyTrial, solve: Solve, best: Tried) -> SpecError:
    """The error for a target that no value meets."""
    low, high = (in_full(first_of(trial).value(end)) for end in solve.within)
    values = f"no value of '{solve.vary}' from {low} to {high}"
    if best.probability is None:
        return refusal(solve.at, f"{values} lets '{solve.given}' meet its target; widen 'within' in either entry")
    level = in_full(first_of(trial).value(solve.level))
    if solve.target == "power":
        fault, advice = f"gives a power of {level}: the highest", "ask for less power"
    else:
        fault, advice = f"holds the type I error to {level}: the lowest", "allow a larger error"
    where = f"{solve.vary} = {in_full(best.value)}"
    if best.worst_case:
        where += f" and a control of {best.worst_case.truth['control']:.4g}"
    found = f"that was found is {best.probability:.6g}, at {where}"
    return refusal(solve.at, f"{values} {fault} {found}; widen 'within', {advice}, or change the design")


def _solution(trial: AnyTrial, solve: Solve, answer: Answer) -> Solution:
    """Only a plain entry of a design without looks may lack a value. Any other is then refused."""
    best = answer.best
    if not answer.is_met and (solve.is_worst_case or solve.given or first_of(trial).analysis.looks):
        raise _unmet(trial, solve, best)
    assert best.probability is not None
    return Solution(
        constant=solve.vary,
        target=solve.target,
        level=first_of(trial).value(solve.level),
        value=best.value if answer.is_met else None,
        achieved=best.probability,
        standard_error=standard_error_of(best.probability),
        larger_also_meet=answer.larger_also_meet,
        stable_from=answer.stable_from,
        given=best.given_value,
        worst_case=best.worst_case,
        nearby=answer.nearby,
    )


def solved(trial: AnyTrial, solve: Solve) -> Solution:
    """The value of the entry's constant that meets its target."""
    return _solution(trial, solve, _answer(solve, trial))


def solutions(trial: AnyTrial, notes: Notes) -> dict[str, Solution]:
    """Of every entry, by name. One without a value gets a diagnostic, as does one that obeying futility undoes."""
    found = {}
    for name, solve in design_of(trial).solve.items():
        answer = _answer(solve, trial)
        found[name] = _solution(trial, solve, answer)
        if not answer.is_met:
            question = {"entry": name, "constant": solve.vary, "target": solve.target, "level": found[name].level}
            notes.add("target_not_met", **question, best=answer.best.probability, best_at=answer.best.value)
        elif not isinstance(trial, Trial) and (error := ProtocolTarget(trial, solve, None).obeyed_excess(answer.best)):
            setting = {"entry": name, "constant": solve.vary, "value": answer.best.value}
            notes.add("obeyed_error_above_limit", **setting, level=found[name].level, error=error)
    return found


def neighbour(trial: AnyTrial, solve: Solve, solution: Solution) -> float | None:
    """The value next to the solution that misses the target. None if the search met no such value."""
    if solution.value is None:
        return None
    if solve.target == "power":
        return max((nearby.value for nearby in solution.nearby if nearby.value < solution.value), default=None)
    return AllowedValues(trial, solve).next_to(solution.value, -1 if solution.larger_also_meet else 1)
