"""The update of a whole prior that is improper: flat on the working scale, or another limit of a conjugate family."""

from functools import cached_property

import numpy as np

from borrowspec.errors import ImpossibleDataError, Location, Problem, listing
from borrowspec.expressions.arrays import Array, Values, pick
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.inference.cases import CasePrior, CaseUpdate
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.posteriors import Posterior
from borrowspec.inference.likelihoods import LogLikelihood, arm_counts
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.quadrature.adaptive import NodeHints
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.transforms import SupportTransform


def improper_rows(density: Density) -> Array:
    """For a member of a family that has an improper limit: whether each row lies at that limit."""
    assert isinstance(density, FamilyDensity) and density.family.proper is not None
    return np.broadcast_to(~(evaluate(density.family.proper, density.parameters) > 0), density.size)


class _Flat(Continuous):
    """A density of 1 on the whole line. It serves only to be multiplied by a likelihood."""

    def __init__(self) -> None:
        self.scale, self.size, self.transform = IDENTITY, 1, SupportTransform.whole(IDENTITY)

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return Logs(np.zeros(v.shape))

    @property
    def transformed_hints(self) -> NodeHints:
        return NodeHints.one(0.0, np.inf, 1)


class ImproperUpdate(CaseUpdate):
    """Of a prior that is improper in some or all of its rows. `at` is its line in the spec."""

    def __init__(
        self, prior: CasePrior, rule: ConjugateRule | None, log_likelihood: LogLikelihood, data: Values, at: Location
    ) -> None:
        super().__init__(prior, rule, log_likelihood, data)
        self.improper, self.data, self.at = improper_rows(prior.density), data, at

    @cached_property
    def density(self) -> Density:
        """The posterior. Data that leave it improper are refused."""
        if self.rule is None:
            # The exact logistic likelihood. Its other priors are proper, so the treatment arm alone decides.
            if not arm_counts(self.data, "treatment", self.size).is_two_sided:
                raise self._refusal("data whose treatment arm lacks an event or a non-event")
            return Posterior(_Flat(), self.log_likelihood)
        values = self._parameters(self.distribution, self.values)
        parameters = [
            np.where(self.improper, evaluate(limit, values), evaluate(usual, values))
            for limit, usual in zip(self.rule.limit or self.rule.posterior, self.rule.posterior, strict=True)
        ]
        posterior = FamilyDensity.member(self.rule.family, self.scale, self.size, *parameters)
        for row in np.flatnonzero(improper_rows(posterior))[:1]:
            data = (f"{symbol.name.removeprefix('data.')} = {pick(x, row):g}" for symbol, x in self.data.items())
            raise self._refusal(f"data with {listing(data, 'and')}")
        return posterior

    def _refusal(self, data: str) -> ImpossibleDataError:
        message = f"this prior is improper, and {data} leave the posterior improper too; use a proper prior"
        return ImpossibleDataError([Problem(self.at, message)])

    @cached_property
    def log_predictive(self) -> Array:
        """As a prior spreads without bound, the predictive of any data falls to zero."""
        if self.improper.all():
            return np.full(self.size, -np.inf)
        return np.where(self.improper, -np.inf, super().log_predictive)
