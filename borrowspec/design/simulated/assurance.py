"""Probabilities under a design prior, by drawing each trial's truth with it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from borrowspec.design.assurance import DesignPrior
from borrowspec.design.simulated.design import RunningMean, Simulation
from borrowspec.design.truths import Truths
from borrowspec.progress import steps
from borrowspec.results.design import DesignPriorResult
from borrowspec.results.simulated import Simulated, standard_errors

_LEAST_NULL_TRIALS = 100
"""With fewer trials on the null side, their average type I error is not given."""


@dataclass
class _Side:
    """The possible truths on one side of the null value. Their share is integrated, and only their trials are drawn."""

    share: float
    successes: RunningMean = field(default_factory=RunningMean)
    errors: RunningMean = field(default_factory=RunningMean)
    """The same, as a type I error counts them."""

    def part(self, chance: RunningMean, trials: int) -> Simulated:
        """The probability of this side and the event together. If no trial drew the side, that is half its share."""
        if not chance.count:
            return Simulated(self.share / 2, self.share / 2, trials)
        given_side = chance.simulated
        return Simulated(self.share * given_side, self.share * given_side.standard_error, trials)


def _simulate(design: Simulation[Truths, Any], prior: DesignPrior, null: _Side, benefit: _Side) -> None:
    """Tallies the trials of each side. One whose truth is impossible is run at another's, and left out."""
    columns = 2 + len(prior.belief.nuisance)
    for batch in steps("Simulated trials", design.batches):
        truths, is_null = prior.belief.drawn(np.vstack([draws.uniforms("truth", columns) for draws in batch]))
        possible = truths.possible
        if not possible.any():
            continue
        stand_ins = np.where(possible, np.arange(len(truths)), np.argmax(possible))
        (trials,) = design.simulate(batch, [truths[stand_ins]])
        for side, chosen in ((null, possible & is_null), (benefit, possible & ~is_null)):
            side.successes.add(trials.success[chosen])
            side.errors.add(trials.type_1_error[chosen])


def design_prior_result(design: Simulation[Truths, Any], prior: DesignPrior) -> DesignPriorResult:
    """The assurance and the correct decisions are those of the trial as it is run, with futility obeyed.

    The design's trials must tell their `success` and their `type_1_error`.
    """
    null_share, cut_mass = prior.shares()
    null, benefit = _Side(null_share), _Side(1 - null_share)
    _simulate(design, prior, null, benefit)
    wrong, right = null.part(null.successes, design.trials), benefit.part(benefit.successes, design.trials)
    standard_error = float(np.hypot(wrong.standard_error, right.standard_error))
    simulated = {"assurance": Simulated(wrong + right, standard_error, design.trials)}
    if prior.has_null_side:
        if null.errors.count >= _LEAST_NULL_TRIALS:
            simulated["average_type_1_error"] = null.errors.simulated
        simulated["false_positive"] = null.part(null.errors, design.trials)
        simulated["correct_decision"] = Simulated(right + null_share - wrong, standard_error, design.trials)
    return DesignPriorResult(
        cut_mass=cut_mass,
        null_probability=null_share if prior.has_null_side else None,
        standard_error=standard_errors(simulated),
        **simulated,
    )
