"""The fast evaluators: from a node of the reduced graph to its density."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import sympy as sp

from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, LOG, Scale
from borrowspec.graph.arrangements import Linked, MetaAnalytic
from borrowspec.graph.cases import Block
from borrowspec.graph.components import Component
from borrowspec.graph.nodes import Member, Node, Point, Truncated, Weighted, parts_of
from borrowspec.graph.sums import as_sum
from borrowspec.inference.densities.atoms import Atom
from borrowspec.inference.densities.density import Continuous, Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.links import Drift, LinkedDensity
from borrowspec.inference.densities.mixtures import mix
from borrowspec.inference.densities.posteriors import cut_to
from borrowspec.inference.hyperparameters.averaged import Averaged
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.meta_analysis.predictive import MetaAnalyticDensity
from borrowspec.inference.meta_analysis.regression.density import MetaRegressionDensity
from borrowspec.inference.meta_analysis.regression.model import MetaRegression
from borrowspec.inference.meta_analysis.regression.moved import MovedDensity
from borrowspec.inference.meta_analysis.regression.reading import meta_regression
from borrowspec.inference.regression.joint import JointOf
from borrowspec.inference.regression.lattice import Lattice
from borrowspec.quadrature.transforms import SupportTransform
from borrowspec.spec.planned_arms import Patients
from borrowspec.spec.tree import MetaAnalysis, intersection

Numbers = frozenset[tuple[sp.Symbol, Any]]
"""The values of some symbols, in a form that can be a key."""

Pooled = MetaAnalyticDensity | MetaRegressionDensity
"""The predictive distribution of a meta-analysis, without covariates and strata or with them."""

_KEPT_META_ANALYSES, _KEPT_LATTICES = 16, 64


def _restricted(values: Values, symbols: frozenset[sp.Symbol], size: int) -> tuple[Values, int]:
    """The values of these symbols alone, and the size of their batch: 1 if none of them varies from row to row."""
    used = {symbol: value for symbol, value in values.items() if symbol in symbols}
    return used, size if any(map(np.ndim, used.values())) else 1


class Evaluator:
    """Makes densities. One serves a whole model, and keeps its two costly integrals over data.

    A spike, a moment, an alternative and each step of a sensitivity analysis mostly ask for the same meta-analysis or
    the same table of patients again.
    """

    def __init__(self) -> None:
        self._meta_analysis = lru_cache(_KEPT_META_ANALYSES)(self._new_meta_analysis)
        self._regressions: WeakValueDictionary[Hashable, MetaRegressionDensity] = WeakValueDictionary()
        self._lattice = lru_cache(_KEPT_LATTICES)(self._new_lattice)

    def density(self, distribution: Node, scale: Scale, values: Values, size: int) -> Density:
        """The density of a node on that working scale. Each of its symbols has a number, or `size` of them."""
        if isinstance(distribution, Point):
            value = evaluate(distribution.value, values)
            return Atom(scale, value, size if np.ndim(value) else 1)
        return self._continuous(distribution, scale, values, size)

    def _continuous(self, distribution: Node, scale: Scale, values: Values, size: int) -> Continuous:
        values, size = _restricted(values, distribution.symbols, size)
        match distribution:
            case Member():
                return FamilyDensity.of(distribution, scale, values, size)
            case Linked():
                return self._integrated(distribution, Block(), scale, values, size)
            case Truncated():
                cut = intersection(distribution.cut, (scale.lower, scale.upper))
                whole = self._continuous(distribution.whole, scale, values, size)
                return cut_to(whole, SupportTransform.of(scale, cut, values))
            case MetaAnalytic():
                return self.meta_analysis(distribution, values)
        raise AssertionError(f"the reduction leaves no {type(distribution).__name__} inside a component")

    def mixture(self, parts: Sequence[Weighted], scale: Scale, values: Values) -> Density:
        """A batch of one."""
        densities = [self.density(part.distribution, scale, values, 1) for part in parts]
        return mix(densities, [evaluate(log_of(part.weight), values) for part in parts], 1)

    def marginal(self, distribution: Node, block: Block, scale: Scale, values: Values, size: int) -> Density:
        """The density with the block's hyperparameters integrated out, under their prior times the block's weight."""
        if not block.variables:
            return self.density(distribution, scale, values, size)
        return self._integrated(distribution, block, scale, values, size)

    def _integrated(self, distribution: Node, block: Block, scale: Scale, values: Values, size: int) -> Continuous:
        values, size = _restricted(values, distribution.symbols | block.depends_on, size)
        terms = as_sum(distribution, block, scale)
        if terms is None:
            return Averaged(distribution, block, scale, values, size, self._continuous)
        centre, drift = (
            self.marginal(term.distribution, term.block, term.scale, values, size)
            for term in (terms.centre, terms.drift)
        )
        assert isinstance(centre, Continuous)
        return LinkedDensity(centre, _drift(drift), scale, size)

    def meta_analyses(self, components: Sequence[Component], values: Values) -> list[tuple[Component, Pooled]]:
        """Each meta-analysis in a prior, with the first component that holds it."""
        found: dict[MetaAnalysis, tuple[Component, Pooled]] = {}
        for component in components:
            distribution = component.meta_analysis
            if distribution:
                found.setdefault(distribution.analysis, (component, self.meta_analysis(distribution, values)))
        return list(found.values())

    def meta_analysis(self, distribution: MetaAnalytic, values: Values) -> Pooled:
        return self._meta_analysis(distribution, frozenset((symbol, values[symbol]) for symbol in distribution.symbols))

    def _new_meta_analysis(self, distribution: MetaAnalytic, numbers: Numbers) -> Pooled:
        values = dict(numbers)
        likelihood, studies = distribution.analysis.likelihood, distribution.analysis.included
        data = {
            symbol: np.array([evaluate(study.data[symbol], values) for study in studies])
            for symbol in (likelihood.outcome, likelihood.size)
        }
        rows = Sample(likelihood, data, len(studies))
        if not distribution.analysis.is_plain:
            model = meta_regression(
                distribution, rows, values, lambda prior, scale: self.mixture(parts_of(prior), scale, values)
            )
            return self._regression(distribution, model, values)
        mean = self.mixture(distribution.mean_parts, IDENTITY, values) if distribution.mean else None
        heterogeneity = self.mixture(distribution.heterogeneity_parts, LOG, values)
        return MetaAnalyticDensity(rows, mean, heterogeneity)

    def _regression(self, node: MetaAnalytic, model: MetaRegression, values: Values) -> MetaRegressionDensity:
        """A fit of counts is costly, and serves every value of `current`."""
        priors = (node.mean, *node.coefficients, *node.stratum_priors.values())
        numbers = frozenset((symbol, values[symbol]) for prior in priors if prior for symbol in prior.symbols)
        history = node, numbers, *(array.tobytes() for array in (model.covariates, *model.rows.data.values()))
        original = self._regressions.get(history)
        if original is None or model.rows.likelihood.is_normal:
            original = self._regressions[history] = MetaRegressionDensity(model)
        return original if np.array_equal(original.model.current, model.current) else MovedDensity(model, original)

    def lattice(self, joint_of: JointOf, patients: Patients, priors: tuple[Node, ...], values: Values) -> Lattice:
        """The likelihood of a table of patients, under one prior for any intercept and one for each covariate."""
        symbols = frozenset().union(*(prior.symbols for prior in priors))
        return self._lattice(joint_of, patients, priors, frozenset((symbol, values[symbol]) for symbol in symbols))

    def _new_lattice(
        self, joint_of: JointOf, patients: Patients, priors: tuple[Node, ...], numbers: Numbers
    ) -> Lattice:
        return Lattice(joint_of, patients, [self.density(prior, IDENTITY, dict(numbers), 1) for prior in priors])


def _drift(density: Density) -> Drift:
    if isinstance(density, Averaged):
        return Drift(density.at_distance, density)
    return Drift(lambda rows, log_distance: density.log_density(rows, np.exp(log_distance)), density)
