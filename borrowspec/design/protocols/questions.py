"""The operating characteristics of a whole trial with several arms or with groups."""

from functools import partial

import numpy as np

from borrowspec.design.protocols.repetitions import JointRepetitions, Question, Tally
from borrowspec.design.protocols.truths import are_null, has_null_values
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.trial import ProtocolTrial


def _everyone(trials: JointRepetitions) -> Array:
    return np.ones((len(trials.truths.substudies), len(trials.truths)), bool)


def successes(trials: JointRepetitions) -> Array:
    """The probability that 0, 1, 2 and so on of all the substudies succeed."""
    return trials.successes(Tally(_everyone(trials)))


def _any(trials: JointRepetitions, among: Array, obeys_futility: bool) -> Array:
    """A sum keeps the digits of a small probability, and is exactly 0 if no success counts."""
    return np.asarray(np.minimum(trials.successes(Tally(among, obeys_futility, most=1))[1:].sum(0), 1))


def any_succeeds(trials: JointRepetitions, obeys_futility: bool = True) -> Array:
    return _any(trials, _everyone(trials), obeys_futility)


def familywise_error(trial: ProtocolTrial, trials: JointRepetitions, obeys_futility: bool = True) -> Array:
    """The probability that some substudy succeeds whose truth is null or worse."""
    return _any(trials, are_null(trial, trials.truths), obeys_futility)


def power(trial: ProtocolTrial, trials: JointRepetitions) -> Array:
    """The probability that some substudy with a real effect succeeds."""
    return _any(trials, ~are_null(trial, trials.truths), obeys_futility=True)


def binds_futility(trial: ProtocolTrial) -> bool:
    request = trial.first.analysis.design
    return request is not None and request.binding_futility


def type_1_error(trial: ProtocolTrial, trials: JointRepetitions) -> Array:
    """The familywise error as a type I error counts it: ignoring futility, unless that binds."""
    return familywise_error(trial, trials, binds_futility(trial))


def _unknown(trials: JointRepetitions) -> Array:
    return np.full(len(trials.truths), np.nan)


def whole_trial_metrics(trial: ProtocolTrial) -> dict[str, Question]:
    """By their names in the JSON. Without a null value, those that need one have no value."""
    metrics: dict[str, Question] = {}
    if trial.first.success:
        has_nulls = has_null_values(trial)
        error = partial(familywise_error, trial)
        metrics = {
            "success": any_succeeds,
            "all_succeed": lambda trials: successes(trials)[-1],
            "familywise_error": error if has_nulls else _unknown,
            "power": partial(power, trial) if has_nulls else _unknown,
            "success_ignoring_futility": partial(any_succeeds, obeys_futility=False),
            "familywise_error_ignoring_futility": partial(error, obeys_futility=False) if has_nulls else _unknown,
        }
    return {**metrics, "expected_size": lambda trials: trials.expected_size}
