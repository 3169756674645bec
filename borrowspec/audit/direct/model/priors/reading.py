"""Reads the nodes of the unreduced graph as lists of terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import sympy as sp

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.formulas import Values, log_size_of, span_of, value_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.integration.tables import PointMass
from borrowspec.audit.direct.model.likelihoods.coefficients import Stratum
from borrowspec.audit.direct.model.likelihoods.covariates import SampledLikelihood
from borrowspec.audit.direct.model.likelihoods.observations import Observation
from borrowspec.audit.direct.model.priors.densities import ConditionalDensity, GivenMixture, member_density, symbols_of
from borrowspec.audit.direct.model.priors.links import NormalLink
from borrowspec.audit.direct.model.priors.meta_analysis import DirectMetaAnalysis
from borrowspec.audit.direct.model.priors.regression.analysis import DirectMetaRegression, has_normal_priors
from borrowspec.audit.direct.model.priors.regression.studies import Place, Row
from borrowspec.audit.direct.model.priors.terms import Hyperpriors, PriorTerm, symbols_of_terms
from borrowspec.audit.direct.model.priors.truncation import Truncation
from borrowspec.distributions.families import NORMAL, NORMAL_ON
from borrowspec.expressions.symbols import X
from borrowspec.graph import arrangements, nodes
from borrowspec.graph.model import ArmGraph, arm_graph
from borrowspec.spec.planned_arms import Arm, Patients
from borrowspec.spec.tree import Setting

Bounds = tuple[sp.Expr, sp.Expr]
DirectHistory = DirectMetaAnalysis | DirectMetaRegression


@dataclass(frozen=True)
class ArmTerms:
    """An arm's graph, with the terms of each prior in it."""

    graph: ArmGraph
    prior: list[PriorTerm]
    hyperpriors: Hyperpriors
    """Those of any nuisance parameters, and then the arm's own."""
    moments: dict[sp.Symbol, list[PriorTerm]]
    """For each symbol that stands for a mean or an sd, the prior that it is taken from."""


def _spike_of(mixture: nodes.Mixture) -> nodes.Node | None:
    """If the mixture is a spike and a slab, the spike: the very node around which the slab is linked."""
    first, last = mixture.children[0], mixture.children[-1]
    return first if isinstance(last, arrangements.Linked) and last.historical is first else None


def _given(node: nodes.Node, values: Values) -> tuple[nodes.Node, object]:
    """A key for a node at the values of its symbols. It is the same wherever the prior was typed."""
    return node, frozenset((symbol, value_of(symbol, values)) for symbol in node.symbols)


class GraphReader:
    """One serves a whole audit at one effort, so that a meta-analysis or a patient table is integrated once."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self._arms: dict[Arm, ArmTerms] = {}
        self._meta_analyses: dict[object, DirectHistory] = {}
        self._adjusted: dict[object, SampledLikelihood] = {}

    def of_arm(self, arm: Arm) -> ArmTerms:
        """An arm is read once, so that what a density remembers serves every value of the constants."""
        if arm not in self._arms:
            graph = arm_graph(arm)
            priors = {**graph.shared, **graph.hyperpriors}
            hyperpriors = {symbol: self.terms(prior) for symbol, prior in priors.items()}
            moments = {symbol: self.terms(moment.prior) for symbol, moment in graph.moments.items()}
            self._arms[arm] = ArmTerms(graph, self.terms(graph.prior), hyperpriors, moments)
        return self._arms[arm]

    def terms(self, node: nodes.Node) -> list[PriorTerm]:
        match node:
            case arrangements.Declared():
                return [replace(term, role=term.role or node.role) for term in self.terms(node.distribution)]
            case nodes.Point():
                return [PriorTerm(node.value)]
            case nodes.Member():
                return [self._member(node)]
            case nodes.Mixture():
                return self._mixed(node)
            case nodes.Truncated():
                return self._truncated(self.terms(node.whole), node.cut)
            case arrangements.Linked():
                return [self._linked(term, node) for term in self.terms(node.historical)]
            case arrangements.MetaAnalytic():
                return [self._meta_analytic(node)]
        raise AssertionError(f"no prior is built with a {type(node).__name__} node")

    def given(self, node: nodes.Node, values: Values) -> GivenMixture:
        """A prior without hyperparameters, in numbers."""
        parts = []
        for term in self.terms(node):
            part = term.density.given(values) if term.density else PointMass(float(value_of(term.distribution, values)))
            parts.append((float(term.log_weight(values)), part))
        return parts

    def _member(self, member: nodes.Member) -> PriorTerm:
        density = member_density(member, self.effort)
        if member.family.normalised:
            return PriorTerm(density)
        return PriorTerm(Truncation(density, member.cut, self.effort).density)

    def _mixed(self, mixture: nodes.Mixture) -> list[PriorTerm]:
        symbols, spike = symbols_of(*mixture.formulas), _spike_of(mixture)
        mixed = []
        for part in mixture.parts:
            for term in self.terms(part.distribution):
                weighted = term.times(partial(log_size_of, part.weight), symbols, part.name)
                mixed.append(replace(weighted, is_spike=True) if part.distribution is spike else weighted)
        return mixed

    def _cut(self, term: PriorTerm, bounds: Bounds) -> tuple[PriorTerm, Callable[[Values], Array]]:
        """The term inside the bounds, and the log of the mass that it has there."""
        if term.density:
            truncation = Truncation(term.density, bounds, self.effort)
            return replace(term, distribution=truncation.density), truncation.log_mass

        def log_mass(values: Values) -> Array:
            return span_of(bounds, values).restricted(Points(value_of(term.distribution, values)), 0.0)

        return term, log_mass

    def _truncated(self, terms: Sequence[PriorTerm], bounds: Bounds) -> list[PriorTerm]:
        """Each term is normalised by itself, and the weights are scaled by the masses that the terms keep."""
        cuts = [self._cut(term, bounds) for term in terms]
        if len(cuts) == 1:
            return [cuts[0][0]]
        symbols = symbols_of(*bounds) | symbols_of_terms(terms)
        kept = [term.times(log_mass, symbols) for term, log_mass in cuts]

        def log_scale(values: Values) -> Array:
            return -np.logaddexp.reduce(np.broadcast_arrays(*(term.log_weight(values) for term in kept)))

        return [term.times(log_scale, symbols) for term in kept]

    def _linked(self, term: PriorTerm, link: arrangements.Linked) -> PriorTerm:
        if term.density:
            density = NormalLink(term.density, link.variance, link.scale, self.effort).density
        else:
            centre = link.scale.coordinate.xreplace({X: term.distribution})
            density = member_density(nodes.Member(NORMAL_ON[link.scale], (centre, link.variance)), self.effort)
        return replace(term, distribution=density, is_spike=False)

    def _meta_analytic(self, node: arrangements.MetaAnalytic) -> PriorTerm:
        means = self.terms(node.mean) if node.mean else []
        mean_is_smooth = all(term.density and term.density.is_smooth for term in means)
        # A point mass or a corner in the mean's prior shows through a heterogeneity that can be as small as one likes.
        has_corner = not mean_is_smooth and any(term.density for term in self.terms(node.heterogeneity))
        density = ConditionalDensity(
            lambda values: self.meta_analysis(node, values).predictive,
            node.symbols,
            holds_integral=True,
            has_corner=has_corner,
        )
        return PriorTerm(density, meta_analysis=node)

    def meta_analysis(
        self, node: arrangements.MetaAnalytic, values: Values, without: str | None = None, is_loose: bool = False
    ) -> DirectHistory:
        """Of all the studies but any that is named. Alternatives often repeat a meta-analysis, and then share it.

        `is_loose` says that it is for numbers with three or four digits.
        """
        analysis, likelihood = node.analysis, node.analysis.likelihood

        def place(setting: Setting) -> Place:
            covariates = (float(value_of(setting.covariates[name], values)) for name in analysis.coefficients)
            return Place((1.0, *covariates), list(node.stratum_priors).index(setting.stratum))

        rows = []
        for study in analysis.included:
            if study.name != without:
                outcome, size = (value_of(study.data[part], values) for part in (likelihood.outcome, likelihood.size))
                rows.append(Row(study.name, Observation(likelihood, outcome, size), place(study.setting)))
        current = place(analysis.current)
        flat = nodes.Member(NORMAL, NORMAL.flat or ())
        priors = [prior or flat for prior in (node.mean, *node.coefficients)], list(node.stratum_priors.values())
        key = (
            tuple(rows),
            current,
            is_loose and analysis.is_plain,
            tuple(_given(prior, values) for prior in chain(*priors)),
        )
        if key not in self._meta_analyses:
            coefficients, sds = ([self.given(prior, values) for prior in some] for some in priors)
            # The route of a meta-regression is the quicker, but needs a normal or flat prior for the mean.
            if analysis.is_plain and not (is_loose and has_normal_priors(coefficients)):
                studies = [row.observation for row in rows]
                self._meta_analyses[key] = DirectMetaAnalysis(studies, coefficients[0], sds[0], self.effort)
            else:
                self._meta_analyses[key] = DirectMetaRegression(rows, current, coefficients, sds, self.effort)
        return self._meta_analyses[key]

    def adjusted_likelihood(
        self, graph: ArmGraph, patients: Patients, values: Values, strata: Sequence[Stratum], baseline: object = None
    ) -> SampledLikelihood:
        """`baseline` tells apart the `strata` of one table under different baselines."""
        key = patients, graph.groups, baseline, tuple(_given(prior, values) for prior in graph.nuisance.values())
        if key not in self._adjusted:
            priors = [self.given(prior, values) for prior in graph.nuisance.values()]
            self._adjusted[key] = SampledLikelihood(strata, priors, self.effort)
        return self._adjusted[key]
