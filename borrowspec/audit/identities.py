"""The identities that a model's rules rest on, each proved or tested for all values of its symbols.

The printed equations themselves are evaluated in `steps`. Those that are pure algebra are taken from the derivation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from borrowspec.analysis.derivation import derivation_of, ordinary_trials
from borrowspec.audit import declarations
from borrowspec.audit.declarations import Equation
from borrowspec.audit.findings import IdentityFailure, IdentityFinding
from borrowspec.audit.integrals import gaussian, on_working_scale, raw_moment
from borrowspec.audit.proofs import EXACT, by_linearity, decide, worst
from borrowspec.distributions.families import NORMAL, NORMAL_ON, m, v
from borrowspec.distributions.family import Family
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.special import Total, defined
from borrowspec.expressions.symbols import ESTIMATE, SE, V, X, positive, real
from borrowspec.graph import mixture, pooling
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.components import Component
from borrowspec.graph.derivation.terms import at_parameters, inner_nodes
from borrowspec.graph.nodes import Member, Node, Point, is_normal, parts_of
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE, ConjugateRule
from borrowspec.likelihoods.likelihood import Likelihood

_ADDED_IN_FLOATS = 1e-9
_ROUNDED_WEIGHTS = 2e-12
"""How far from 1 the sum of weights that were typed as decimals may be."""

_DENSITY = positive("p_{k}")
"""A component's posterior density at some value."""


@dataclass(frozen=True)
class Identity:
    """Equations that are judged together, under one name."""

    name: str
    equations: tuple[Equation, ...]
    tolerance: float = EXACT


def _where_it_exists(moment: sp.Expr) -> sp.Expr:
    """A family's moment, without the condition under which it is finite."""
    return moment.args[0][0] if isinstance(moment, sp.Piecewise) else moment


def _gammas_shifted(formula: sp.Expr) -> sp.Expr:
    """With Γ(x + 1) as x Γ(x), and so on, so that gamma functions cancel."""
    return formula.replace(sp.gamma, lambda x: sp.expand_func(sp.gamma(sp.expand(x))))


def _moment(family: Family, order: int) -> sp.Expr:
    """A raw moment from the density: in closed form if it is a classical integral."""
    try:
        return _gammas_shifted(raw_moment(family, order))
    except NotImplementedError:
        return sp.Integral(X**order * family.density, (X, family.support.lower, family.support.upper))


def _of_family(family: Family) -> Iterator[Identity]:
    yield Identity(f"The {family.title} density integrates to one", ((_moment(family, 0), sp.S.One),))
    forms = tuple(equation for form in family.forms for equation in declarations.of_form(family, form))
    yield Identity(f"The arguments of the {family.title} distribution mean what their names say", forms)
    if family.mean is None or family.variance is None or family.mean == sp.nan:
        return
    mean = _gammas_shifted(defined(_where_it_exists(family.mean)))
    variance = _gammas_shifted(defined(_where_it_exists(family.variance)))
    equations = (_moment(family, 1), mean), (_moment(family, 2), variance + mean**2)
    yield Identity(f"The {family.title} distribution has the stated mean and variance", equations)


def _information(family: Family, scale: Scale) -> sp.Expr:
    """Minus the second derivative of the log density, on the working scale."""
    slope = 1 / scale.coordinate.diff(X)
    score = sum(slope * factor.diff(X) / factor for factor in sp.Mul.make_args(family.density * slope))
    return -slope * sp.powsimp(score).diff(X)


def _of_rule(likelihood: Likelihood, rule: ConjugateRule) -> Iterator[Identity]:
    family = rule.family
    pair = f"{family.title} prior, {likelihood.key} likelihood"
    posterior = at_parameters(family.density, family, rule.posterior)
    bayes = family.density * likelihood.density, rule.predictive * posterior
    yield Identity(f"Prior times likelihood equals predictive times posterior ({pair})", (bayes,))
    equations = (
        (at_parameters(family.mean, family, rule.matched), MEAN),
        (at_parameters(family.variance, family, rule.matched), VARIANCE),
        (_information(family, likelihood.scale), rule.size * likelihood.information),
    )
    yield Identity(f"The effective sample size matches the information and moments ({pair})", equations)


def _for_any_mixture(left: sp.Expr, right: sp.Expr) -> Equation:
    """An equation with totals, in a form that holds for any number of components whose weights sum to one."""
    varying = mixture.WEIGHT, mixture.PREDICTIVE, mixture.COMPONENT_MEAN, mixture.COMPONENT_VARIANCE, _DENSITY

    def linear(side: sp.Expr) -> sp.Expr:
        return by_linearity(side.xreplace({MEAN: mixture.MIXTURE_MEAN}), varying, {mixture.WEIGHT: sp.S.One})

    return linear(left), linear(right)


def _of_mixture() -> Iterator[Identity]:
    weight, mean = mixture.WEIGHT, mixture.COMPONENT_MEAN
    yield Identity("The posterior weights sum to one", (_for_any_mixture(Total(mixture.POSTERIOR_WEIGHT), sp.S.One),))

    posterior = Total(mixture.POSTERIOR_WEIGHT * _DENSITY)
    bayes = _for_any_mixture(Total(weight * mixture.PREDICTIVE * _DENSITY), mixture.MIXTURE_PREDICTIVE * posterior)
    yield Identity("Prior times likelihood equals predictive times posterior (mixture)", (bayes,))

    rest = mixture.REST_WEIGHT * mixture.REST_PREDICTIVE
    share = mixture.POSTERIOR_WEIGHT.replace(Total, lambda term: term + rest)
    odds = share / (1 - share), mixture.POSTERIOR_ODDS
    yield Identity("The posterior odds are the prior odds times the Bayes factor", (odds,))

    first = Total(weight * mean)
    second = Total(weight * (mixture.COMPONENT_VARIANCE + mean**2))
    moments = (
        _for_any_mixture(first, mixture.MIXTURE_MEAN),
        _for_any_mixture(second - first**2, mixture.MIXTURE_VARIANCE),
    )
    yield Identity("The variance of a mixture is within plus between", moments)


def _of_link(component: Component, scale: Scale) -> Iterator[Equation]:
    """For a link in closed form: the convolution for any mean and variances, then that the component has its result."""
    historical, current = component.declared, component.distribution
    if not (component.links and isinstance(current, Member)):
        return
    if isinstance(historical, Point):
        mean, variance = scale.coordinate.xreplace({X: historical.value}), sp.S.Zero
    elif isinstance(historical, Member) and is_normal(historical, scale):
        mean, variance = historical.parameters
        drift, effect = positive("d"), real("h")
        density = on_working_scale(NORMAL_ON[scale])
        joint = density.xreplace({V: effect}) * NORMAL.density.xreplace({X: V, m: effect, v: drift})
        yield gaussian(joint, effect), density.xreplace({v: v + drift})
    else:
        return
    yield current.parameters[0], mean
    yield current.parameters[1], variance + sum(link.variance for link in component.links)


def _of_pooling() -> Identity:
    """The joint density of normal estimates and their mean is the evidence times the mean's stated posterior."""

    def for_any_studies(formula: sp.Expr) -> sp.Expr:
        return by_linearity(formula, (ESTIMATE, SE), {})

    mean, spread = pooling.POOLED_MEAN, pooling.SPREAD
    variance = SE**2 + pooling.HETEROGENEITY**2
    prior = pooling.PRIOR_PRECISION * (mean - pooling.PRIOR_MEAN) ** 2
    joint = -(Total(sp.log(variance) + (ESTIMATE - mean) ** 2 / variance) + prior) / 2
    factored = for_any_studies(pooling.LOG_EVIDENCE - (sp.log(spread) + (mean - pooling.CENTRE) ** 2 / spread) / 2)
    factored = factored.xreplace({pooling.CENTRE: for_any_studies(pooling.MEAN_CENTRE)})
    factored = factored.xreplace({spread: for_any_studies(pooling.MEAN_VARIANCE)})
    name = "Given the heterogeneity, the mean of the studies has the stated posterior"
    return Identity(name, ((for_any_studies(joint), factored),))


def _exponential(x: sp.Expr) -> sp.Expr:
    """exp(x) as a symbol, of which exp(-x) is the reciprocal."""
    x = sp.expand_mul(x)
    return 1 / _exponential(-x) if x.could_extract_minus_sign() else positive(f"exp({x})")


def _total_weight(arm: ReducedArm, trial: Trial) -> sp.Expr:
    """The sum of the components' weights, with the constants put in if it is not plainly 1."""
    total = sp.Add(*(component.weight for component in arm.components))
    if total == 1 or sp.expand(total) == 1:
        return sp.S.One
    for symbol, value in reversed(list(trial.analysis.constants.items())):
        total = total.xreplace({symbol: value})
    # A weight and the rest, expit(x) and expit(-x), cancel once exp(x) is one symbol.
    return defined(total).replace(sp.exp, _exponential)


def _with_inner(node: Node) -> Iterator[Node]:
    """A distribution, and all that it is built on."""
    for inner in inner_nodes(node):
        yield inner
        if isinstance(inner, MetaAnalytic):
            for prior in inner.children:
                for part in parts_of(prior):
                    yield from _with_inner(part.distribution)


def _distributions(arms: Sequence[ReducedArm]) -> list[Node]:
    """Those of the components, then those of the intercept and the hyperparameters."""
    outermost = [component.distribution for arm in arms for component in arm.components]
    for arm in arms:
        for parts in (arm.intercept, *arm.hyperpriors.values()):
            outermost += [part.distribution for part in parts]
    return [inner for node in outermost for inner in _with_inner(node)]


def _of_components(arms: Sequence[ReducedArm]) -> Iterator[Identity]:
    """Of the families, links, meta-analyses and conjugate rules that the arms use."""
    distributions = _distributions(arms)
    for family in dict.fromkeys(node.family for node in distributions if isinstance(node, Member)):
        if family.normalised:
            yield from _of_family(family)
    links: list[Equation] = []
    rules: dict[ConjugateRule, Likelihood] = {}
    for arm in arms:
        for component in arm.components:
            links += _of_link(component, arm.graph.scale)
            if rule := arm.rule_for(component.distribution):
                rules[rule] = arm.arm.sampling.likelihood
    if links:
        yield Identity("Integrating out the historical effect of a link adds the variances", tuple(links))
    if any(isinstance(node, MetaAnalytic) and node.analysis.likelihood.is_normal for node in distributions):
        yield _of_pooling()
    for rule, likelihood in rules.items():
        yield from _of_rule(likelihood, rule)


def _of_patients(likelihood: Likelihood) -> Iterator[Identity]:
    """What ties a likelihood of totals to the patients' own data."""
    if likelihood.ancillary:
        name = "The likelihood of a sample's mean and sd is that of its normal observations"
        yield Identity(name, tuple(declarations.of_sample(likelihood)))
    if likelihood.is_survival:
        name = "The likelihood of events and time at risk is that of censored exponential times"
        yield Identity(name, tuple(declarations.of_survival_times(likelihood)))
    if likelihood.rows and likelihood.has_totals:
        name = f"A row under the {likelihood.key} likelihood has the density of one patient's count"
        yield Identity(name, tuple(declarations.of_rows(likelihood)))


def _of_sampling(arms: Sequence[ReducedArm]) -> Iterator[Identity]:
    """Of the likelihoods and the regressions that the arms use, those of historical studies included."""
    likelihoods = [
        group.likelihood.in_repeat for arm in arms for group in arm.graph.groups if group.likelihood.has_totals
    ]
    likelihoods += [node.analysis.likelihood for node in _distributions(arms) if isinstance(node, MetaAnalytic)]
    shared = [node for arm in arms for prior in arm.graph.shared.values() for node in prior.walk()]
    likelihoods += [node.analysis.likelihood for node in shared if isinstance(node, MetaAnalytic)]
    for likelihood in dict.fromkeys(likelihoods):
        name = f"The {likelihood.key} likelihood is a distribution with the printed mean and variance"
        yield Identity(name, tuple(declarations.of_likelihood(likelihood)), _ADDED_IN_FLOATS)
    for likelihood in dict.fromkeys(group.likelihood for arm in arms for group in arm.graph.groups):
        yield from _of_patients(likelihood)
    for regression in dict.fromkeys(arm.arm.sampling.regression for arm in arms):
        if regression:
            name = f"The effect in the {regression.method} is the log {regression.ratio} of treatment against control"
            yield Identity(name, tuple(declarations.of_regression(regression)))


def _of_graph(arms: Sequence[ReducedArm]) -> IdentityFinding:
    name = "The model has the priors that the spec declares"
    if all(map(declarations.has_typed_priors, arms)):
        return IdentityFinding(name, "proved", None)
    return IdentityFinding(name, "failed", IdentityFailure({}, None))


def _of_weights(trials: Sequence[Trial]) -> Iterator[Identity]:
    """Those of mixtures, if any prior is one."""
    totals = []
    for trial in trials:
        totals += [(_total_weight(arm, trial), sp.S.One) for arm in trial.reduced if len(arm.components) > 1]
    if totals:
        yield Identity("The prior weights sum to one", tuple(totals), _ROUNDED_WEIGHTS)
        yield from _of_mixture()


def _of_printed_algebra(trials: Sequence[Trial | ProtocolTrial]) -> Iterator[Identity]:
    """One for each step of the derivations that prints an equation of pure algebra."""
    by_title: dict[str, list[Equation]] = {}
    for trial in trials:
        for step in derivation_of(trial):
            if step.identities:
                by_title.setdefault(str(step.title), []).extend(step.identities)
    for title, equations in by_title.items():
        yield Identity(f"The algebra printed under “{title}”", tuple(dict.fromkeys(equations)))


def _judged(identity: Identity) -> IdentityFinding:
    decision = worst(decide(left, right, identity.tolerance) for left, right in identity.equations)
    failure = IdentityFailure(decision.counterexample, decision.sides) if decision.verdict == "failed" else None
    return IdentityFinding(identity.name, decision.verdict, failure)


def check_identities(models: Sequence[Trial | ProtocolTrial]) -> list[IdentityFinding]:
    """The verdict on each identity that these models use."""
    trials = [trial for model in models for trial in ordinary_trials(model)]
    arms = [arm for trial in trials for arm in trial.reduced]
    identities = *_of_sampling(arms), *_of_components(arms), *_of_weights(trials), *_of_printed_algebra(models)
    return [_of_graph(arms), *map(_judged, identities)]
