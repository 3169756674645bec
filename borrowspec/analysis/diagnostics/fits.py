"""What the checks look at: a model's posteriors, beside the results that have been made from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.analysis.conflict import predictive_tails
from borrowspec.analysis.nuisance import prior_tails
from borrowspec.analysis.roles import with_role
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.looks import Look
from borrowspec.inference.nuisance.posteriors import MixedArmPosterior, at_medians
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.rows import ROWS
from borrowspec.results.diagnostics import Notes
from borrowspec.results.scenarios import ArmResult, ScenarioResult
from borrowspec.results.summaries import PredictiveTails
from borrowspec.spec.planned_arms import Scenario

_CENTRAL_TAIL = 0.5
"""The tail that data are given if they plainly fit, or if there is nothing for them to conflict with."""
_PLAINLY_FITS = 0.5
"""In rough predictive standard deviations: how near the prior's centre data need no integral."""


@dataclass(frozen=True, eq=False)
class ArmFit:
    """One arm after one set of data."""

    posterior: ArmPosterior
    result: ArmResult

    @property
    def name(self) -> str:
        return self.posterior.reduced.arm.name

    @property
    def is_approximate(self) -> bool:
        """Whether `sample` only stands in for the likelihood."""
        return not isinstance(at_medians(self.posterior).log_likelihood, Sample)

    @cached_property
    def sample(self) -> Sample:
        """The data as one outcome and its size. An exact regression is replaced by its normal approximation."""
        log_likelihood = at_medians(self.posterior).log_likelihood
        if isinstance(log_likelihood, Sample):
            return log_likelihood
        normal = self.posterior.reduced.arm.sampling.likelihood
        focus = log_likelihood.focus
        return Sample(normal, {normal.outcome: focus.centre[0], normal.size: focus.width[0]}, 1)

    def prior_weight(self, members: Sequence[int]) -> float:
        """Of these components together."""
        return float(np.exp(self.posterior.prior.log_weight(members)[0]))

    @cached_property
    def _reported_tails(self) -> dict[tuple[int, ...], PredictiveTails | None]:
        """By the components that they are under."""
        tails = {tuple(self.posterior.everything): self.result.conflict}
        for name, members in self.posterior.reduced.by_name.items():
            tails[members] = self.result.components[name].conflict
        return tails

    def tail(self, members: Sequence[int]) -> float:
        """The smaller prior predictive tail of the data, under these components together."""
        reported = self._reported_tails.get(tuple(members))
        if reported:
            return reported.smaller
        if ROWS in self.posterior.data or self.posterior.reduced.arm.sampling.needs_rows:
            return _CENTRAL_TAIL
        if isinstance(self.posterior, MixedArmPosterior):
            tails = prior_tails(self.posterior, members, Notes())
            return tails.smaller if tails else _CENTRAL_TAIL
        if self.posterior.log_likelihood.is_empty:
            return _CENTRAL_TAIL
        prior = self.posterior.prior.component(members)
        focus = self.sample.focus
        distance = abs(prior.hints.centre[0] - focus.centre[0])
        if distance < _PLAINLY_FITS * np.hypot(prior.hints.width[0], focus.width[0]):
            return _CENTRAL_TAIL
        return predictive_tails(prior, self.sample).smaller

    @cached_property
    def history(self) -> list[int]:
        """The historical components, if they have any weight. An improper prior holds no history."""
        if self.posterior.prior.is_improper and not self.posterior.reduced.shared_in_prior:
            return []
        members = with_role(self.posterior.reduced, "historical")
        return members if members and self.prior_weight(members) > 0 else []

    @cached_property
    def history_tail(self) -> float:
        return self.tail(self.history) if self.history else _CENTRAL_TAIL


@dataclass(frozen=True, eq=False)
class ScenarioFit:
    """A model after one set of data."""

    trial: Trial
    scenario: Scenario
    look: Look
    """The analysis that judges the data."""
    posteriors: Posteriors
    result: ScenarioResult

    @cached_property
    def arms(self) -> list[ArmFit]:
        return [ArmFit(*pair) for pair in zip(self.posteriors.arms, self.result.arms.values(), strict=True)]


@dataclass(frozen=True, eq=False)
class ModelFit:
    """A model with all its sets of data."""

    trial: Trial
    scenarios: Mapping[str, ScenarioFit]
