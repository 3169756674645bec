"""One arm's prior and posterior in numbers: the branches put together by the mixture's formulas."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from borrowspec.errors import ImpossibleDataError, Problem, refusal
from borrowspec.expressions.arrays import Array, Values, log_total, take
from borrowspec.expressions.compiler import evaluate, evaluate_in_logs
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.graph import mixture as formulas
from borrowspec.graph.components import Flattener, Mass
from borrowspec.graph.formulas import formulas_of
from borrowspec.graph.model import node_of
from borrowspec.graph.reduction import MomentOf, ReducedArm, definition_symbols
from borrowspec.inference.cases import CasePrior, CaseUpdate, agree, log_shares
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import mix
from borrowspec.inference.hyperparameters.nested import scale_of
from borrowspec.inference.improper import ImproperUpdate, improper_rows
from borrowspec.inference.likelihoods import Logistic, LogLikelihood, Sample
from borrowspec.inference.priors import density_of, mixture_of
from borrowspec.inference.regression.likelihood import Adjusted, Approximate, WithPatients, lattices
from borrowspec.quadrature.maximum import maximise
from borrowspec.quadrature.transforms import to_working
from borrowspec.quadrature.turns import turning_points
from borrowspec.spec.covariates import NEEDS_PATIENTS
from borrowspec.spec.tree import Prior


def _mixed(cases: Sequence[CasePrior], size: int) -> Density:
    return mix([case.density for case in cases], list(log_shares(cases, size).T), size)


def prior_behind(moment: MomentOf, scale: Scale, values: Values, size: int) -> Density:
    """The prior whose mean or sd a structure uses."""
    return _mixed([CasePrior(case, scale, values, size) for case in moment.cases], size)


def with_definitions(
    derived: ReducedArm, values: Values, size: int, known: Values | None = None
) -> dict[sp.Symbol, Any]:
    """The values, with those of the symbols that stand for a moment or a mass, as far as they can be had.

    `known` is the result at other constants, from which whatever is unchanged is taken.
    """
    values, scale = dict(values), derived.arm.sampling.scale
    for symbol, definition in derived.definitions.items():
        needed = definition_symbols(definition) - derived.hyperpriors.keys()
        if known and symbol in known and agree(needed, values, known):
            values[symbol] = known[symbol]
        elif needed <= values.keys():
            own = size if any(np.ndim(values[other]) for other in needed) else 1
            if isinstance(definition, MomentOf):
                mean, variance = prior_behind(definition, scale, values, own).moments
                value = mean if definition.which == "mean" else np.sqrt(variance)
            else:
                value = _mass(definition, values, own)
            values[symbol] = value if own > 1 else value[0]
    return values


def _mass(mass: Mass, values: Values, size: int) -> Array:
    density, rows = density_of(mass.distribution, mass.scale, values, size), np.arange(size)
    low, high = (np.broadcast_to(to_working(mass.scale, evaluate(end, values)), size) for end in mass.cut)
    below = density.tail(rows, low).value
    between = np.where(
        below > 0.5,
        density.tail(rows, low, True).value - density.tail(rows, high, True).value,
        density.tail(rows, high).value - below,
    )
    return np.asarray(between + density.mass_at(rows, low))


def standalone(prior: Prior, constants: Values) -> Density:
    """A prior of constants alone, on the whole line, such as a design prior."""
    flattener, values = Flattener(()), dict(constants)
    parts = flattener.parts(node_of(prior))
    for symbol, mass in flattener.masses.items():
        values[symbol] = _mass(mass, values, 1)[0]
    return mixture_of(parts, IDENTITY, values)


class ArmPrior:
    """`values` hold the constants, and the data too if the prior depends on them."""

    def __init__(self, derived: ReducedArm, values: Values, size: int = 1, like: "ArmPrior | None" = None) -> None:
        """`like` is the same prior at other constants, whose integrals are used wherever they still hold."""
        self.derived, self.size = derived, size
        self.values: dict[sp.Symbol, Any] = with_definitions(derived, values, size, like.values if like else None)
        scale = derived.arm.sampling.scale
        self.components: list[list[CasePrior]] = [
            [
                CasePrior(case, scale, self.values, size, like.components[i][j] if like else None)
                for j, case in enumerate(cases)
            ]
            for i, cases in enumerate(derived.cases)
        ]

    @cached_property
    def is_improper(self) -> bool:
        """In any row."""
        return self.derived.may_be_improper and bool(improper_rows(self.components[0][0].density).any())

    def cases(self, components: Iterable[int] | None = None) -> list[CasePrior]:
        return [
            case
            for i in (range(len(self.components)) if components is None else components)
            for case in self.components[i]
        ]

    def log_weight(self, components: Iterable[int]) -> Array:
        return log_total(np.stack([case.log_weight for case in self.cases(components)], 1))

    def component(self, components: Iterable[int]) -> Density:
        return _mixed(self.cases(components), self.size)

    @cached_property
    def density(self) -> Density:
        return _mixed(self.cases(), self.size)


class ArmPosterior:
    """For a batch of data. `leaves` are indices into the derived arm's, as its `groups` give them."""

    def __init__(
        self, prior: ArmPrior, log_likelihood: LogLikelihood, data: Values, like: "ArmPosterior | None" = None
    ) -> None:
        """`like` has the same evidence, and its prior is the one that this prior was made like."""
        self.prior, self.derived, self.log_likelihood, self.size, self.data = (
            prior,
            prior.derived,
            log_likelihood,
            log_likelihood.size,
            data,
        )
        self.everything = range(len(prior.components))
        self.components: list[list[CaseUpdate]] = [
            [like.components[i][j] if like and case.is_shared else self._update(case) for j, case in enumerate(cases)]
            for i, cases in enumerate(prior.components)
        ]

    def _update(self, case: CasePrior) -> CaseUpdate:
        rule = self.derived.rule_for(case.case.distribution)
        if self.prior.is_improper:
            return ImproperUpdate(case, rule, self.log_likelihood, self.data, self.derived.arm.prior.at)
        return CaseUpdate(case, rule, self.log_likelihood, self.data)

    def _terms(self, components: Iterable[int]) -> tuple[list[CaseUpdate], dict[sp.Symbol, Array]]:
        """The branches, with their log weights given that one of them holds, and their log predictives."""
        components = list(components)
        updates = [update for i in components for update in self.components[i]]
        weights = log_shares(self.prior.cases(components), self.size)
        return updates, {
            formulas.WEIGHT: weights,
            formulas.PREDICTIVE: np.stack([own.log_predictive for own in updates], 1),
        }

    def log_predictive(self, components: Iterable[int] | None = None) -> Array:
        terms = self._terms(self.everything if components is None else components)[1]
        return np.asarray(evaluate_in_logs(formulas.MIXTURE_PREDICTIVE, terms)[:, 0])

    @property
    def log_joint(self) -> Array:
        """Each branch's weight times its predictive, as logs (rows, branches)."""
        terms = self._terms(self.everything)[1]
        return np.asarray(terms[formulas.WEIGHT] + terms[formulas.PREDICTIVE])

    @cached_property
    def _log_weights(self) -> list[Array]:
        if self.prior.is_improper:
            return [np.zeros((self.size, 1))]
        logs = evaluate_in_logs(formulas.POSTERIOR_WEIGHT, self._terms(self.everything)[1])
        if np.isnan(logs).any():
            message = "the data are impossible under every component of this prior; give it one that allows them"
            raise ImpossibleDataError([Problem(self.derived.arm.prior.at, message)])
        return np.split(logs, np.cumsum([len(own) for own in self.components])[:-1], 1)

    def log_weight(self, components: Iterable[int]) -> Array:
        return np.minimum(log_total(np.hstack([self._log_weights[i] for i in components])), 0)

    def _mixed(self, components: Iterable[int], part: Callable[[CaseUpdate], Density]) -> Density:
        updates, terms = self._terms(components)
        logs = evaluate_in_logs(formulas.POSTERIOR_WEIGHT, terms)
        # A group under which the data are impossible, such as an atom at 0, has no posterior; it keeps its prior.
        logs = np.where(np.isnan(logs), terms[formulas.WEIGHT], logs)
        return mix([part(update) for update in updates], list(logs.T), self.size)

    def component(self, components: Iterable[int]) -> Density:
        return self._mixed(components, lambda update: update.density)

    @cached_property
    def density(self) -> Density:
        assert self._log_weights
        density = self.component(self.everything)
        return Approximate(density, self.log_likelihood.error) if isinstance(self.log_likelihood, Adjusted) else density

    def log_density(self, rows: Array, z: Array) -> Array:
        """As prior times likelihood where one prior serves every row, which is quicker on shared points."""
        if self.prior.size > 1 or self.prior.is_improper or self.log_likelihood.is_empty:
            return np.broadcast_to(self.density.log_density(rows, z).value, np.broadcast_shapes(rows.shape, z.shape))
        prior = self.prior.density.log_density(np.zeros(1, np.intp), z.reshape(-1, 1)).value.reshape(z.shape)
        return np.asarray(self.log_likelihood.log(rows, z).value + (prior - self._log_predictive[rows]))

    @cached_property
    def _log_predictive(self) -> Array:
        return self.log_predictive()

    def users(self, symbol: sp.Symbol) -> list[int]:
        return [i for i, component in enumerate(self.derived.components) if symbol in self.derived.uses(component)]

    def hyperparameter(self, symbol: sp.Symbol) -> Density:
        """Its posterior, given a component that uses it."""
        if symbol in self.derived.maximised:
            return Atom(IDENTITY, self.prior.values[symbol], self.size)
        scale = scale_of([part.distribution for part in self.derived.hyperpriors[symbol]], self.prior.values)
        return self._mixed(self.users(symbol), lambda update: update.hyperparameter(symbol, scale))


class ArmModel:
    """An arm at given values of the constants."""

    def __init__(self, derived: ReducedArm, constants: Values, original: "ArmModel | None" = None) -> None:
        """`original` is the same arm at other constants. What those do not change is not integrated again."""
        self.original = original
        self._kept: dict[Hashable, ArmPosterior] = {}
        self.derived, self.constants, self.sampling = derived, constants, derived.arm.sampling
        self.scale = self.sampling.scale
        self.planned = self.numbers(self.sampling.planned)

    def numbers(self, data: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, Any]:
        """Data or sizes as floats. A count that is whole but for rounding, as 90 * 0.7 is, is made so."""
        values = {symbol: evaluate(value, self.constants) for symbol, value in data.items()}
        for group in self.sampling.groups:
            for symbol in values.keys() & group.whole:
                values[symbol] = np.round(values[symbol])
        return values

    @cached_property
    def prior(self) -> ArmPrior | None:
        """None if it is no distribution before the data: if it depends on them, or is improper."""
        if self.derived.depends_on_data or self.is_improper:
            return None
        return ArmPrior(self.derived, self.constants, like=self.original.prior if self.original else None)

    @cached_property
    def is_improper(self) -> bool:
        """Whatever the data. For a prior that depends on them, ask the prior of each posterior."""
        if self.derived.depends_on_data or not self.derived.may_be_improper:
            return False
        return ArmPrior(self.derived, self.constants).is_improper

    @cached_property
    def intercept(self) -> Density:
        return mixture_of(self.derived.intercept, IDENTITY, with_definitions(self.derived, self.constants, 1))

    def log_likelihood(self, data: Values, size: int, prior: ArmPrior | None = None) -> LogLikelihood:
        """With covariates, it is made accurate where the posterior under `prior` lies."""
        if self.derived.covariates:
            if not isinstance(data, WithPatients):
                raise refusal(self.sampling.at, f"{NEEDS_PATIENTS}; give a table of 'patients'")
            priors = [self.derived.intercept, *self.derived.covariates.values()]
            parts = lattices(data.patients, priors, with_definitions(self.derived, self.constants, 1))
            return Adjusted(parts, prior.density if prior and not prior.is_improper else None, size)
        if self.derived.intercept:
            return Logistic(self.intercept, data, size)
        return Sample(self.sampling.likelihood, data, size)

    def posterior(self, data: Values, size: int = 1, keep: bool = False) -> ArmPosterior:
        """`data` hold the outcome and the size, as floats or arrays of `size` floats.

        With `keep`, the result is remembered, for this arm and for those that have it as their original.
        """
        if not keep or self.derived.covariates:
            return self._posterior(data, size, None)
        key = size, frozenset((symbol, np.asarray(value, float).tobytes()) for symbol, value in data.items())
        if self.original:
            return self._posterior(data, size, self.original._kept.get(key))
        if key not in self._kept:
            self._kept[key] = self._posterior(data, size, None)
        return self._kept[key]

    def _posterior(self, data: Values, size: int, like: ArmPosterior | None) -> ArmPosterior:
        if statistics := self.derived.graph.statistics:
            data = {**data, **{symbol: evaluate(formula, data) for symbol, formula in statistics.items()}}
        prior = self.prior
        if prior is None:
            values = {**self.constants, **data, **self._maximised(data, size)}
            prior = ArmPrior(self.derived, values, size, like.prior if like else None)
        if like and agree(self._intercept_symbols, prior.values, like.prior.values):
            return ArmPosterior(prior, like.log_likelihood, data, like)
        return ArmPosterior(prior, self.log_likelihood(data, size, prior), data)

    @property
    def _intercept_symbols(self) -> set[sp.Symbol]:
        return set().union(*(part.distribution.symbols | part.weight.free_symbols for part in self.derived.intercept))

    @cached_property
    def _maximised_bounds(self) -> dict[sp.Symbol, tuple[float, float]]:
        return {
            symbol: (float(evaluate(low, self.constants)), float(evaluate(high, self.constants)))
            for symbol, (low, high) in self.derived.maximised.items()
        }

    @cached_property
    def _maximised_turns(self) -> dict[sp.Symbol, Array]:
        return {
            symbol: turning_points(formulas_of(self.derived), symbol, bounds, self.constants, {})
            for symbol, bounds in self._maximised_bounds.items()
        }

    def _maximised(self, data: Values, size: int) -> Values:
        """Empirical Bayes: the values at which the predictive of the data is highest."""
        if not self.derived.maximised:
            return {}

        def log_terms(rows: Array, point: Values) -> Array:
            chosen = data if isinstance(data, WithPatients) else take(data, rows)
            prior = ArmPrior(self.derived, {**self.constants, **chosen, **point}, len(rows))
            return ArmPosterior(prior, self.log_likelihood(chosen, len(rows)), chosen).log_joint

        return maximise(log_terms, self._maximised_bounds, self._maximised_turns, size)
