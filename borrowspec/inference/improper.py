"""The update of a whole prior that is improper: flat on the working scale, or another limit of a conjugate family."""

from functools import cached_property

import numpy as np

from borrowspec.errors import ImpossibleDataError, Location, Problem, listing
from borrowspec.expressions.arrays import Array, Values, pick
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.cases import CasePrior, CaseUpdate
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.posteriors import Posterior
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs


def improper_rows(density: Density) -> Array:
    """For a member of a family that has an improper limit: whether each row lies at that limit."""
    assert isinstance(density, FamilyDensity) and density.family.proper is not None
    return np.broadcast_to(~(evaluate(density.family.proper, density.parameters) > 0), density.size)


class Unnormalised(Continuous):
    """A member of a family without its constant. It serves only to be multiplied by a likelihood."""

    def __init__(self, member: FamilyDensity) -> None:
        self.member = member
        self.scale, self.size, self.transform = member.scale, member.size, member.transform

    def transformed_log_density(self, rows: Array, v: Array) -> Logs:
        return Logs(self.member.log_kernel(rows, v))

    @property
    def transformed_hints(self) -> NodeHints:
        improper, hints = improper_rows(self.member), self.member.transformed_hints
        return NodeHints.one(np.where(improper, 0.0, hints.centre), np.where(improper, np.inf, hints.width), self.size)

    @property
    def flat_rows(self) -> Array:
        """Whether each row is flat on the working scale."""
        logs = self.member.log_kernel(self.rows[:, None], np.array([[-1.0, 0.0, 1.0]]))
        return np.asarray(np.ptp(logs, axis=1) == 0)


class ImproperUpdate(CaseUpdate):
    """The update of a prior that is improper in some or all of its rows. `at` is its line in the spec."""

    def __init__(
        self, prior: CasePrior, rule: ConjugateRule | None, log_likelihood: LogLikelihood, data: Values, at: Location
    ) -> None:
        super().__init__(prior, rule, log_likelihood, data)
        self.improper = improper_rows(prior.density)
        self.data, self.at = data, at

    @cached_property
    def density(self) -> Density:
        """The posterior. Data that leave it improper are refused."""
        if self.rule is None:
            assert isinstance(self.prior.density, FamilyDensity)
            kernel = Unnormalised(self.prior.density)
            # Any other improper kernel that the data do not tame fails the integrator's check of the tails.
            self._refuse(kernel.flat_rows & ~self.log_likelihood.two_sided_rows)
            return Posterior(kernel, self.log_likelihood)
        values = self._with_parameters(self.distribution, self.values)
        parameters = [
            np.where(self.improper, evaluate(limit, values), evaluate(usual, values))
            for limit, usual in zip(self.rule.limit or self.rule.posterior, self.rule.posterior, strict=True)
        ]
        posterior = FamilyDensity.member(self.rule.family, self.scale, self.size, *parameters)
        self._refuse(improper_rows(posterior))
        return posterior

    @cached_property
    def log_evidence(self) -> Logs:
        """Up to the prior's missing constant. Only a prior that is free of the nuisance parameters can be improper."""
        assert isinstance(self.prior.density, FamilyDensity)
        kernel, rows = Unnormalised(self.prior.density), np.arange(self.size)
        if self.rule is None:
            self._refuse(kernel.flat_rows & ~self.log_likelihood.two_sided_rows)
            return self.log_likelihood.predictive(kernel, rows)
        # Prior times likelihood over the posterior is the same at every point, and keeps its digits at the centre.
        z = self.density.hints.centre
        joint = kernel.log_density(rows, z) + self.log_likelihood.log(rows, z)
        return Logs(joint.value - self.density.log_density(rows, z).value)

    def _refuse(self, stays_improper: Array) -> None:
        """Raises an error that names the data of the first such row, if there is one."""
        if not stays_improper.any():
            return
        data = self.log_likelihood.why_one_sided
        if data is None:
            row = np.flatnonzero(stays_improper)[0]
            values = (f"{datum_name(symbol)} = {pick(x, row):g}" for symbol, x in self.data.items())
            data = f"data with {listing(values, 'and')}"
        message = f"this prior is improper, and {data} leave the posterior improper too; use a proper prior"
        raise ImpossibleDataError([Problem(self.at, message)])

    @cached_property
    def log_predictive(self) -> Array:
        """As a prior spreads without bound, the predictive of any data falls to zero."""
        if self.improper.all():
            return np.full(self.size, -np.inf)
        if self.rule:
            return np.where(self.improper, -np.inf, super().log_predictive)
        assert isinstance(self.prior.density, FamilyDensity) and isinstance(self.density, Posterior)
        logs = self.density.panels.total + self.prior.density.log_constant
        return np.where(self.improper, -np.inf, logs.value)
