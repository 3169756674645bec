"""The final sizes that the last look's formulas give, from the effective sample sizes of its posteriors."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import sympy as sp

from borrowspec.errors import AccuracyError, SpecError, refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.domains import COUNT
from borrowspec.expressions.symbols import LOOK_FRACTION
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.looks import Look, amounts_of, data_in_words, final_look, fraction_of
from borrowspec.inference.requirements import failures
from borrowspec.inference.sizes.methods import posterior_size
from borrowspec.inference.sizes.shape import NoSizeError
from borrowspec.inference.trial import Trial
from borrowspec.spec.planned_rules import Resize

MAX_FINAL_SIZES = 500
_ROUNDING = 1e-9


def resizes_of(trial: Trial) -> tuple[Resize, ...]:
    """The formulas of the last look; none if the trial keeps its planned size."""
    return trial.analysis.looks[-1].resize if trial.analysis.looks else ()


def effective_size(trial: Trial, resize: Resize, symbol: sp.Symbol, posterior: ArmPosterior) -> float:
    """The value of one of the formula's `sizes`, after one set of data. It is refused if there is none."""
    arm, method = resize.sizes[symbol]
    try:
        return posterior_size(method, posterior, trial.arms[arm])
    except (NoSizeError, AccuracyError):
        fault = f"'{symbol}' has no value after {data_in_words(trial, {arm: posterior.data})}"
        raise refusal(resize.at, f"{fault}; use another method, or see why with a scenario at this look") from None


def resized_amounts(trial: Trial, look: Look, resize: Resize, sizes: Values, data: Callable[[int], str]) -> Array:
    """The formula's values at these effective sizes, which may be arrays. Each must be whole and at least the look's.

    `data` puts into words the outcome behind a value, from its index in the flattened result.
    """
    values = {**trial.constants, LOOK_FRACTION: np.float64(look.fraction), **sizes}
    amounts = np.asarray(evaluate(resize.formula, values), float)
    so_far = amounts_of(trial, look.sizes)[resize.arm]
    faults = (
        (amounts < so_far * (1 - _ROUNDING), f"below the look's own {so_far:.6g}; write max({so_far:.6g}, ...)"),
        (~COUNT.holds(amounts), f"not {COUNT.words}; use round, ceil or floor, and min for a cap"),
    )
    for is_wrong, fault in faults:
        if is_wrong.any():
            index = int(np.argmax(is_wrong))
            gives = f"'{resize.text}' gives a final size of {amounts.flat[index]:.6g}"
            raise refusal(resize.at, f"{gives}{f' after {data(index)}' if sizes else ''}, which is {fault}")
    return np.asarray(np.round(amounts))


def final_amounts(trial: Trial, look: Look, posteriors: Sequence[ArmPosterior]) -> list[float]:
    """Each arm's final patients or exposure, after one set of data at the last look."""
    amounts = amounts_of(trial, final_look(trial).sizes)
    words = data_in_words(trial, dict(enumerate(posterior.data for posterior in posteriors)))
    for resize in resizes_of(trial):
        sizes = {
            symbol: np.float64(effective_size(trial, resize, symbol, posteriors[arm]))
            for symbol, (arm, _) in resize.sizes.items()
        }
        amounts[resize.arm] = float(resized_amounts(trial, look, resize, sizes, lambda _: words))
    return amounts


def resized_look(trial: Trial, amounts: Sequence[float]) -> Look:
    """The final analysis, with so many patients or so much exposure in each arm."""
    sizes = []
    for arm, amount in zip(trial.arms, amounts, strict=True):
        sd = None if arm.sampling.sd is None else sp.Float(trial.value(arm.sampling.sd))
        sizes.append(
            arm.numbers(arm.sampling.likelihood.inputs.sizes_at(sp.Float(amount) if amount else sp.S.Zero, sd))
        )
    return Look(tuple(sizes), tuple(trial.success), tuple(trial.futility), fraction_of(trial, sizes))


def check_count_of_sizes(resize: Resize, count: int) -> None:
    """Refuses a design that has been seen to have too many final sizes."""
    if count > MAX_FINAL_SIZES:
        message = f"'resize' gives more than the limit of {MAX_FINAL_SIZES} different sizes"
        raise refusal(resize.at, f"{message}; round to blocks, as in 10 * ceil(... / 10)")


def check_priors_at(trial: Trial, final_sizes: Iterable[Sequence[float]]) -> None:
    """Refuses a prior that depends on the data, if an outcome at one of these final sizes leaves it no distribution."""
    if not any(arm.depends_on_data for arm in trial.reduced):
        return
    resized = [resized_look(trial, amounts).sizes for amounts in final_sizes]
    problems = list(failures(trial.analysis, trial.arms, resized=resized))
    if problems:
        raise SpecError(problems)
