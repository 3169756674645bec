"""One arm's posterior in numbers: its updated cases, put together by the mixture's formulas."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.errors import ImpossibleDataError, Problem
from borrowspec.expressions.arrays import Array, Values, log_total
from borrowspec.expressions.compiler import evaluate_in_logs
from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph import mixture as formulas
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.cases import CasePrior, CaseUpdate, log_shares
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import mix
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.improper import ImproperUpdate
from borrowspec.inference.likelihoods import LogLikelihood, MarginalLikelihood
from borrowspec.inference.regression.likelihood import AdjustedLikelihood, InexactPosterior


class ArmPosterior:
    """For a batch of data. Components are given by their indices in the reduced arm, as its `by_name` lists them."""

    def __init__(
        self, prior: ArmPrior, log_likelihood: LogLikelihood, data: Values, like: "ArmPosterior | None" = None
    ) -> None:
        """`like` has the same likelihood, and its prior is the one that this prior was made like."""
        self.prior, self.reduced = prior, prior.reduced
        self.log_likelihood, self.data, self.size = log_likelihood, data, log_likelihood.size
        self.everything = range(len(prior.components))
        self.components: list[list[CaseUpdate]] = []
        """The updated cases of each component."""
        for i, cases in enumerate(prior.components):
            updates = [
                like.components[i][j] if like and case.is_shared else self._update(case) for j, case in enumerate(cases)
            ]
            self.components.append(updates)

    def _update(self, case: CasePrior) -> CaseUpdate:
        is_integral = isinstance(self.log_likelihood, MarginalLikelihood)
        rule = None if is_integral else self.reduced.rule_for(case.case.distribution)
        if self.prior.is_improper:
            return ImproperUpdate(case, rule, self.log_likelihood, self.data, self.reduced.arm.prior.at)
        return CaseUpdate(case, rule, self.log_likelihood, self.data)

    def _updates(self, components: Iterable[int]) -> list[CaseUpdate]:
        return [update for i in components for update in self.components[i]]

    def _log_terms(self, components: Iterable[int]) -> dict[sp.Symbol, Array]:
        """For the cases of these components, as (rows, cases): the log weights among them, and the log predictives."""
        components = list(components)
        return {
            formulas.WEIGHT: log_shares(self.prior.cases(components), self.size),
            formulas.PREDICTIVE: np.stack([update.log_predictive for update in self._updates(components)], 1),
        }

    @property
    def has_predictive(self) -> bool:
        """False where the predictives are known only up to a factor that they share, so that only ratios count."""
        return self.log_likelihood.has_predictive

    def log_predictive(self, components: Iterable[int] | None = None) -> Array:
        """Of each row's data, given that one of these components holds; or under the whole prior."""
        terms = self._log_terms(self.everything if components is None else components)
        return np.asarray(evaluate_in_logs(formulas.MIXTURE_PREDICTIVE, terms)[:, 0])

    @property
    def log_joint(self) -> Array:
        """Each case's weight times its predictive, as logs (rows, cases)."""
        terms = self._log_terms(self.everything)
        return np.asarray(terms[formulas.WEIGHT] + terms[formulas.PREDICTIVE])

    @cached_property
    def _log_weights(self) -> list[Array]:
        """For each component, the log posterior weights (rows, cases). Impossible data are refused."""
        # No estimate is impossible, so a prior of one case then needs no predictive.
        is_alone = self.log_likelihood.has_normal_tails and [len(updates) for updates in self.components] == [1]
        if self.prior.is_improper or is_alone:
            return [np.zeros((self.size, 1))]
        logs = evaluate_in_logs(formulas.POSTERIOR_WEIGHT, self._log_terms(self.everything))
        if np.isnan(logs).any():
            message = "the data are impossible under every component of this prior; give it one that allows them"
            raise ImpossibleDataError([Problem(self.reduced.arm.prior.at, message)])
        return np.split(logs, np.cumsum([len(updates) for updates in self.components])[:-1], 1)

    def log_weight(self, components: Iterable[int]) -> Array:
        """The log posterior probability that one of these components holds."""
        return np.minimum(log_total(np.hstack([self._log_weights[i] for i in components])), 0)

    def _mixed(self, components: Iterable[int], part: Callable[[CaseUpdate], Density]) -> Density:
        """The mixture of each case's `part`, by the posterior weights within these components."""
        components = list(components)
        terms = self._log_terms(components)
        logs = evaluate_in_logs(formulas.POSTERIOR_WEIGHT, terms)
        # A group under which the data are impossible, such as an atom at 0, has no posterior; it keeps its prior.
        logs = np.where(np.isnan(logs), terms[formulas.WEIGHT], logs)
        return mix([part(update) for update in self._updates(components)], list(logs.T), self.size)

    def component(self, components: Iterable[int]) -> Density:
        """The posterior, given that one of these components holds."""
        return self._mixed(components, lambda update: update.density)

    @cached_property
    def density(self) -> Density:
        """The posterior. Impossible data are refused."""
        logs = np.hstack(self._log_weights)
        density = mix([update.density for update in self._updates(self.everything)], list(logs.T), self.size)
        if isinstance(self.log_likelihood, AdjustedLikelihood):
            return InexactPosterior(density, self.log_likelihood.error)
        return density

    def log_density(self, rows: Array, z: Array) -> Array:
        """The log of `density`. Where one prior serves every row, prior times likelihood is quicker."""
        if self.prior.size > 1 or self.prior.is_improper or self.log_likelihood.is_empty:
            return np.broadcast_to(self.density.log_density(rows, z).value, np.broadcast_shapes(rows.shape, z.shape))
        prior = self.prior.density.log_density(np.zeros(1, np.intp), z.reshape(-1, 1)).value.reshape(z.shape)
        return np.asarray(self.log_likelihood.log(rows, z).value + (prior - self._log_predictive[rows]))

    @cached_property
    def _log_predictive(self) -> Array:
        return self.log_predictive()

    def users(self, symbol: sp.Symbol) -> list[int]:
        """The components that use this hyperparameter."""
        return [i for i, component in enumerate(self.reduced.components) if symbol in self.reduced.uses(component)]

    def hyperparameter(self, symbol: sp.Symbol) -> Density:
        """Its posterior, given a component that uses it."""
        if symbol in self.reduced.maximised:
            return Atom(IDENTITY, self.prior.values[symbol], self.size)
        scale = scale_of([part.distribution for part in self.reduced.hyperpriors[symbol]], self.prior.values)
        return self._mixed(self.users(symbol), lambda update: update.hyperparameter(symbol, scale))
