"""Builds the graph of an analysis: its variables with their priors, its groups of data, and its estimands.

Nothing is simplified here. The audit and the R export read this graph, and `reduction` rewrites it for speed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import V, X, real
from borrowspec.graph.arrangements import Declared, Linked, MetaAnalytic
from borrowspec.graph.nodes import (
    Factor,
    Marginal,
    Member,
    Mixture,
    Node,
    Observed,
    ObservedRows,
    Point,
    Product,
    Truncated,
    Weighted,
)
from borrowspec.graph.survival import BaselineGraph, IntervalGraph
from borrowspec.likelihoods.groups import ARMS, CONTRASTS, INTERCEPT, Group
from borrowspec.likelihoods.proportional_hazards import hazard_symbol
from borrowspec.likelihoods.rows import PatientColumns
from borrowspec.spec import tree
from borrowspec.spec.plan import Analysis
from borrowspec.spec.planned_arms import Arm, Baseline, Patients

ARM_PARAMETERS = {arm: real(rf"\theta_{{\mathrm{{{arm[0].upper()}}}}}") for arm in ARMS}
"""With two arms, each one's parameter in the estimands."""


@dataclass(frozen=True)
class Moment:
    """The mean or the sd of a prior, which a structure uses as a number."""

    prior: Node
    which: str


@dataclass(frozen=True, eq=False)
class ArmGraph:
    """A parameter X with its data. Given the `shared` variables, it is independent of any other arm."""

    name: str
    scale: Scale
    prior: Node
    """Of X, given the hyperparameters."""
    hyperpriors: Mapping[sp.Symbol, Node]
    """Each after those that it uses."""
    maximised: Mapping[sp.Symbol, tree.Bounds]
    """The hyperparameters that have no prior, and take the value at which the predictive of the data is highest."""
    moments: Mapping[sp.Symbol, Moment]
    groups: tuple[Group, ...]
    """The data whose likelihood counts. They are independent, given X and the nuisance variables."""
    statistics: Mapping[sp.Symbol, sp.Expr]
    """Those of the groups' data that are computed from what was observed, as a sample log odds ratio is."""
    nuisance: Mapping[sp.Symbol, Node]
    """The other variables of the likelihood, with their priors: any intercept, then each covariate's coefficient."""
    baseline: BaselineGraph | None = None
    """Under proportional hazards it holds the data, and `groups` are only each arm's totals."""
    shared: Mapping[sp.Symbol, Node] = field(default_factory=dict)
    """The hyperparameters of any arm's likelihood, with their priors, each after those that it uses.

    Every arm has the same. Its prior and its likelihood are both given these.
    """
    uncertain: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    """The symbols of the likelihood that are no data, as formulas in the data, the constants and the `shared`."""

    @property
    def coefficients(self) -> list[sp.Symbol]:
        """In the order of the columns of `Patients.covariates`."""
        return [symbol for symbol in self.nuisance if symbol != INTERCEPT]

    def marginal_prior(self) -> Node:
        """The prior of X, with every random hyperparameter integrated out."""
        return _integrated_out(self.hyperpriors, self.prior)

    def likelihood(self, patients: Patients | None = None) -> Node:
        """The likelihood of X, with the nuisance variables integrated out. With covariates it needs the `patients`."""
        if self.baseline:
            return _integrated_out(self.nuisance, self.baseline.likelihood(patients, self.coefficients))
        if patients is None:
            terms: list[Node] = [term for group in self.groups for term in self._terms(group)]
        else:
            rows = zip(patients.treated, patients.outcomes, *patients.covariates, strict=True)
            terms = [self._patient(*row) for row in rows]
        return _integrated_out(self.nuisance, Product(tuple(terms)))

    def _terms(self, group: Group) -> list[Node]:
        """The likelihood of a group's outcome, and any factor for the rest of its data."""
        whole = observed(group)
        terms: list[Node] = [replace(whole, data={**whole.data, **self.uncertain})]
        if group.likelihood.ancillary:
            terms.append(Factor(group.likelihood.ancillary.density.xreplace(self.uncertain)))
        return terms

    def likelihood_of_rows(self, table: PatientColumns) -> Node:
        """The likelihood of X after a scenario's `rows`, which takes the place of that of their totals."""
        return ObservedRows(self.groups[0].likelihood, table, self.uncertain)

    def _patient(self, treated: int, outcome: int, *covariates: float) -> Observed:
        treatment, control = self.groups
        group = treatment if treated else control
        likelihood = group.likelihood
        adjustment = sp.Add(*(symbol * value for symbol, value in zip(self.coefficients, covariates, strict=True)))
        parameter = likelihood.scale.value.xreplace({V: group.predictor + adjustment})
        return Observed(likelihood, {likelihood.outcome: sp.Integer(outcome), likelihood.size: sp.S.One}, parameter)


@dataclass(frozen=True, eq=False)
class Graph:
    arms: tuple[ArmGraph, ...]
    estimands: Mapping[str, sp.Expr]
    """The parameter that is decided on, then each derived quantity: in X, or with two arms in ARM_PARAMETERS."""

    @property
    def shared(self) -> Mapping[sp.Symbol, Node]:
        """The variables given which the arms are independent, with their priors. They are integrated outermost."""
        return self.arms[0].shared


def observed(group: Group) -> Observed:
    """The likelihood of one group's data."""
    return Observed(group.likelihood, group.symbols, group.parameter)


def _integrated_out(priors: Mapping[sp.Symbol, Node], body: Node) -> Node:
    """The first variable is integrated outermost, since the priors of later ones may use it."""
    for symbol, prior in reversed(list(priors.items())):
        body = Marginal(symbol, prior, body)
    return body


def _body(body: tree.Body | None, scale: Scale) -> Node:
    match body:
        case tree.DeclaredDistribution():
            return Member(body.family, body.parameters)
        case tree.Atoms():
            pairs = zip(body.weights, body.values, strict=True)
            return Mixture(tuple(Weighted(weight, Point(value)) for weight, value in pairs))
        case tree.DeclaredMixture():
            return Mixture(
                tuple(Weighted(part.weight, node_of(part.prior, scale), part.name) for part in body.components)
            )
        case tree.Structure():
            return node_of(body.prior, scale)
        case tree.MetaAnalysis():
            mean, *coefficients = (
                node_of(prior) if prior else None for prior in (body.mean, *body.coefficients.values())
            )
            strata = tuple(map(node_of, body.strata.values()))
            return MetaAnalytic(body, mean, node_of(body.heterogeneity), tuple(coefficients), strata)
    raise AssertionError("a prior with mistakes has no graph")


def spike_and_slab(chance: sp.Expr, spike: Node, slab: Node) -> Mixture:
    """The spike with this probability, and otherwise the slab."""
    return Mixture((Weighted(chance, spike, "spike"), Weighted(1 - chance, slab, "slab")))


def _behind_link(historical: Node, link: tree.Link, scale: Scale) -> Node:
    slab = Linked(historical, link.variance, scale, link)
    if link.spike is None:
        return slab
    return spike_and_slab(link.spike, historical, slab)


def node_of(prior: tree.Prior, scale: Scale = IDENTITY) -> Node:
    """The node of a prior as the spec declares it. `scale` is the working scale of its variable."""
    node = _body(prior.body, scale)
    if prior.truncate:
        node = Truncated(node, prior.truncate)
    if prior.link:
        node = _behind_link(node, prior.link, scale)
    return Declared(node, prior.at, prior.role)


def _baseline_graph(baseline: Baseline) -> BaselineGraph:
    ends = (sp.S.Zero, *baseline.cuts, sp.oo)
    priors = {hazard: arm_graph(hazard) for hazard in dict.fromkeys(baseline.hazards)}
    intervals = (
        IntervalGraph(ends[index], ends[index + 1], hazard_symbol(index + 1), priors[hazard], baseline.groups[index])
        for index, hazard in enumerate(baseline.hazards)
    )
    return BaselineGraph(tuple(intervals))


def _uncertain(arm: Arm) -> dict[sp.Symbol, sp.Expr]:
    """The settings that hold a nuisance parameter, and then what those imply."""
    settings = arm.sampling.settings
    uncertain = {symbol: value for symbol, value in settings.items() if value.free_symbols & arm.nuisance.keys()}
    implied = arm.sampling.likelihood.implied
    return uncertain | {symbol: formula.xreplace(uncertain) for symbol, formula in implied.items()}


def arm_graph(arm: Arm) -> ArmGraph:
    sampling, scale = arm.sampling, arm.sampling.scale
    groups, statistics, nuisance = sampling.groups, {}, {}
    if sampling.intercept:
        nuisance[INTERCEPT] = node_of(sampling.intercept)
    for number, prior in enumerate(sampling.covariates.values(), 1):
        nuisance[real(rf"\gamma_{{{number}}}")] = node_of(prior)
    if sampling.regression and sampling.is_approximate:
        groups, statistics = (Group(sampling.regression.approximation),), dict(sampling.regression.statistics)
    hyperparameters = arm.hyperparameters.values()
    return ArmGraph(
        name=arm.name,
        scale=scale,
        prior=node_of(arm.prior, scale),
        hyperpriors={unknown.symbol: node_of(unknown.prior) for unknown in hyperparameters if unknown.prior},
        maximised={unknown.symbol: unknown.maximize for unknown in hyperparameters if unknown.maximize},
        moments={symbol: Moment(node_of(moment.prior, scale), moment.which) for symbol, moment in arm.moments.items()},
        groups=groups,
        statistics=statistics,
        nuisance=nuisance,
        baseline=_baseline_graph(sampling.baseline) if sampling.baseline else None,
        shared={symbol: node_of(unknown.prior) for symbol, unknown in arm.nuisance.items() if unknown.prior},
        uncertain=_uncertain(arm),
    )


def contrast_formula(contrast: str) -> sp.Expr:
    """A contrast of two arms, in ARM_PARAMETERS."""
    common = CONTRASTS[contrast]
    treatment, control = (common.coordinate.xreplace({X: parameter}) for parameter in ARM_PARAMETERS.values())
    if common == IDENTITY:
        return treatment - control
    return sp.exp(defined(treatment - control))


def contrast_bound(contrast: str, value: sp.Expr) -> sp.Expr:
    """The treatment's parameter at which, given the control's, the contrast has this value."""
    common = CONTRASTS[contrast]
    shift = value if common == IDENTITY else sp.log(value)
    return common.value.xreplace({V: common.coordinate.xreplace({X: ARM_PARAMETERS["control"]}) + shift})


def graph_of(analysis: Analysis) -> Graph:
    contrast = analysis.parameter.contrast
    parameter = contrast_formula(contrast) if contrast else X
    estimands = {analysis.parameter.name: parameter}
    for name, derived in analysis.derived.items():
        estimands[name] = derived.formula.xreplace({X: parameter})
    return Graph(tuple(map(arm_graph, analysis.arms)), estimands)
