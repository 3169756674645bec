"""Where an arm's outcome lies in its predictive distribution, before the data and after them."""

from collections.abc import Sequence
from functools import cached_property

from borrowspec.audit.direct.integration.effort import Absent, Unchecked
from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.results.numbers import RecomputedPart


class PredictiveCheck:
    """Gives the probabilities of an outcome at most, and at least, as high as the observed one."""

    def __init__(self, arm: DirectArm, data: Values, posterior: DirectPosterior) -> None:
        self._arm, self._data, self._posterior = arm, data, posterior

    def _under(self, distribution: TabulatedMixture) -> RecomputedPart:
        observation = self._arm.observation(self._data)
        if observation is None:
            raise Absent
        x, masses = distribution.nodes(1e-16)
        below, above = observation.tails(x)
        return {"below": float(masses @ below), "above": float(masses @ above)}

    @cached_property
    def _prior(self) -> DirectPosterior:
        return self._arm.prior_near(self._posterior.likelihood.peaks)

    def before(self, members: Sequence[int]) -> RecomputedPart:
        """Under the prior's terms at these positions."""
        if self._arm.arm.sampling.needs_rows:
            raise Absent
        if self._arm.nuisance:
            raise Unchecked("the audit has no second route to this quantity under a nuisance parameter")
        return self._under(self._prior.of(members))

    def after(self) -> RecomputedPart:
        """In a repeat of the trial."""
        if self._arm.arm.sampling.needs_rows:
            raise Absent
        if self._arm.nuisance:
            raise Unchecked("the audit has no second route to this quantity under a nuisance parameter")
        return self._under(self._posterior.whole)
