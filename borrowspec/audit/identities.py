"""The first layer of the audit: the identities that a model's derivation rests on, each proved or tested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from borrowspec.analysis.derivation import derivation_of
from borrowspec.audit.findings import IdentityFailure, IdentityFinding
from borrowspec.audit.integrals import gaussian, on_working_scale, raw_moment
from borrowspec.audit.proofs import by_linearity, decide, worst
from borrowspec.distributions.families import NORMAL, NORMAL_ON, m, v
from borrowspec.distributions.family import Family
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.special import Total, defined
from borrowspec.expressions.symbols import ESTIMATE, SE, V, X, positive, real
from borrowspec.graph import mixture, pooling
from borrowspec.graph.components import Component
from borrowspec.graph.nodes import Linked, Member, MetaAnalytic, Node, Point, Truncated, is_normal
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE, ConjugateRule
from borrowspec.likelihoods.likelihood import Likelihood

Equation = tuple[sp.Expr, sp.Expr]
_ROUNDED_WEIGHTS = 2e-12


@dataclass(frozen=True)
class Identity:
    name: str
    equations: tuple[Equation, ...]
    tolerance: float = 1e-25


def _member(family: Family, formula: sp.Expr, parameters: Sequence[sp.Expr]) -> sp.Expr:
    return formula.xreplace(dict(zip(family.parameters, parameters, strict=True)))


def _where_it_exists(moment: sp.Expr) -> sp.Expr:
    return moment.args[0][0] if isinstance(moment, sp.Piecewise) else moment


def _of_family(family: Family) -> Iterator[Identity]:
    def moment(order: int) -> sp.Expr:
        try:
            return _gammas_shifted(raw_moment(family, order))
        except NotImplementedError:
            return sp.Integral(X**order * family.density, (X, family.support.lower, family.support.upper))

    yield Identity(f"The {family.title} density integrates to one", ((moment(0), sp.S.One),))
    if family.mean is not None and family.variance is not None and family.mean != sp.nan:
        mean, variance = (_gammas_shifted(defined(_where_it_exists(own))) for own in (family.mean, family.variance))
        equations = (moment(1), mean), (moment(2), variance + mean**2)
        yield Identity(f"The {family.title} distribution has the stated mean and variance", equations)


def _gammas_shifted(formula: sp.Expr) -> sp.Expr:
    return formula.replace(sp.gamma, lambda x: sp.expand_func(sp.gamma(sp.expand(x))))


def _of_rule(likelihood: Likelihood, rule: ConjugateRule) -> Iterator[Identity]:
    family = rule.family
    pair = f"{family.title} prior, {likelihood.key} likelihood"
    joint = family.density * likelihood.density, rule.predictive * _member(family, family.density, rule.posterior)
    yield Identity(f"Prior times likelihood equals predictive times posterior ({pair})", (joint,))
    matched = tuple(
        (_member(family, own, rule.matched), wanted)
        for own, wanted in ((family.mean, MEAN), (family.variance, VARIANCE))
    )
    slope = 1 / likelihood.scale.coordinate.diff(X)
    score = sum(slope * factor.diff(X) / factor for factor in sp.Mul.make_args(family.density * slope))
    information = -slope * sp.powsimp(score).diff(X), rule.size * likelihood.information
    yield Identity(f"The effective sample size matches the information and moments ({pair})", (*matched, information))


def _of_mixture() -> Iterator[Identity]:
    w, f, mean = mixture.WEIGHT, mixture.PREDICTIVE, mixture.COMPONENT_MEAN
    varying = w, f, mean, mixture.COMPONENT_VARIANCE, mixture.DENSITY

    def summed(*equations: Equation) -> tuple[Equation, ...]:
        sides = [[side.xreplace({MEAN: mixture.MIXTURE_MEAN}) for side in pair] for pair in equations]
        return tuple((by_linearity(a, varying, {w: sp.S.One}), by_linearity(b, varying, {w: 1})) for a, b in sides)

    total = Total(mixture.POSTERIOR_WEIGHT), sp.S.One
    yield Identity("The posterior weights sum to one", summed(total))
    posterior = Total(mixture.POSTERIOR_WEIGHT * mixture.DENSITY)
    bayes = Total(w * f * mixture.DENSITY), mixture.MIXTURE_PREDICTIVE * posterior
    yield Identity("Prior times likelihood equals predictive times posterior (mixture)", summed(bayes))
    rest = mixture.REST_WEIGHT * mixture.REST_PREDICTIVE
    share = mixture.POSTERIOR_WEIGHT.replace(Total, lambda term: term + rest)
    yield Identity(
        "The posterior odds are the prior odds times the Bayes factor", ((share / (1 - share), mixture.POSTERIOR_ODDS),)
    )
    first, second = Total(w * mean), Total(w * (mixture.COMPONENT_VARIANCE + mean**2))
    moments = (first, mixture.MIXTURE_MEAN), (second - first**2, mixture.MIXTURE_VARIANCE)
    yield Identity("The variance of a mixture is within plus between", summed(*moments))


def _of_link(component: Component, scale: Scale) -> Iterator[Equation]:
    """The convolution for any mean and variances, then that the leaf holds its own."""
    family, drift, historical = NORMAL_ON[scale], positive("d"), real("h")
    assert isinstance(component.distribution, Member)
    if isinstance(component.declared, Point):
        mean, variance = scale.coordinate.xreplace({X: component.declared.value}), sp.S.Zero
    else:
        assert isinstance(component.declared, Member)
        mean, variance = component.declared.parameters
        density = on_working_scale(family)
        joint = density.xreplace({V: historical}) * NORMAL.density.xreplace({X: V, m: historical, v: drift})
        yield gaussian(joint, historical), density.xreplace({v: v + drift})
    yield component.distribution.parameters[0], mean
    yield component.distribution.parameters[1], variance + sum(link.variance for link in component.links)


def _of_pooling() -> Identity:
    mean, spread = pooling.POOLED_MEAN, pooling.SPREAD
    variance = SE**2 + pooling.HETEROGENEITY**2
    prior = pooling.PRIOR_PRECISION * (mean - pooling.PRIOR_MEAN) ** 2
    joint = -(Total(sp.log(variance) + (ESTIMATE - mean) ** 2 / variance) + prior) / 2
    factored = pooling.LOG_EVIDENCE - (sp.log(spread) + (mean - pooling.CENTRE) ** 2 / spread) / 2
    left, right, centre, width = (
        by_linearity(formula, (ESTIMATE, SE), {})
        for formula in (joint, factored, pooling.MEAN_CENTRE, pooling.MEAN_VARIANCE)
    )
    right = right.xreplace({pooling.CENTRE: centre}).xreplace({spread: width})
    return Identity("Given the heterogeneity, the mean of the studies has the stated posterior", ((left, right),))


def _parts(distribution: Node) -> Iterator[Node]:
    yield distribution
    if isinstance(distribution, Linked | Truncated):
        yield from _parts(distribution.historical if isinstance(distribution, Linked) else distribution.whole)
    elif isinstance(distribution, MetaAnalytic):
        yield from (
            part
            for weighted in (*distribution.mean_parts, *distribution.heterogeneity_parts)
            for part in _parts(weighted.distribution)
        )


def _total_weight(arm: ReducedArm, trial: Trial) -> sp.Expr:
    total = sp.Add(*(component.weight for component in arm.components))
    if total == 1 or sp.expand(total) == 1:
        return sp.S.One
    for symbol, value in reversed(list(trial.analysis.constants.items())):
        total = total.xreplace({symbol: value})
    # A weight and the rest, expit(x) and expit(-x), cancel once exp(x) is one symbol.
    return defined(total).replace(sp.exp, _exponential)


def _exponential(x: sp.Expr) -> sp.Expr:
    x = sp.expand_mul(x)
    return 1 / _exponential(-x) if x.could_extract_minus_sign() else positive(f"exp({x})")


def identities_of(trials: Sequence[Trial]) -> Iterator[Identity]:
    arms = [(arm, trial) for trial in trials for arm in trial.derived]
    components = [(arm, component) for arm, _ in arms for component in arm.components]
    parts = [weighted for arm, _ in arms for own in (arm.intercept, *arm.hyperpriors.values()) for weighted in own]
    distributions = [
        part
        for distribution in (*(component.distribution for _, component in components), *(p.distribution for p in parts))
        for part in _parts(distribution)
    ]
    for family in dict.fromkeys(
        distribution.family
        for distribution in distributions
        if isinstance(distribution, Member) and distribution.family.normalised
    ):
        yield from _of_family(family)
    links = [
        equation
        for arm, component in components
        if component.links and isinstance(component.distribution, Member)
        if isinstance(component.declared, Point) or is_normal(component.declared, arm.arm.sampling.scale)
        for equation in _of_link(component, arm.arm.sampling.scale)
    ]
    if links:
        yield Identity("Integrating out the historical effect of a link adds the variances", tuple(links))
    if any(
        isinstance(distribution, MetaAnalytic) and distribution.analysis.likelihood.key == "normal"
        for distribution in distributions
    ):
        yield _of_pooling()
    rules = {arm.rule_for(component.distribution): arm.arm.sampling.likelihood for arm, component in components}
    for rule, likelihood in rules.items():
        if rule:
            yield from _of_rule(likelihood, rule)
    if totals := tuple((_total_weight(arm, trial), sp.S.One) for arm, trial in arms if len(arm.components) > 1):
        yield Identity("The prior weights sum to one", totals, _ROUNDED_WEIGHTS)
        yield from _of_mixture()


def _judged(identity: Identity) -> IdentityFinding:
    decision = worst(decide(left, right, identity.tolerance) for left, right in identity.equations)
    failure = IdentityFailure(decision.counterexample, decision.sides) if decision.verdict == "failed" else None
    return IdentityFinding(identity.name, decision.verdict, failure)


def check_identities(trials: Sequence[Trial]) -> list[IdentityFinding]:
    """`name` and `verdict` (proved, tested or failed) of each; one that failed has a `counterexample`."""
    steps = (step for trial in trials for step in derivation_of(trial))
    printed: dict[str, dict[Equation, None]] = {}
    for step in (step for step in steps if step.identities):
        printed.setdefault(f"The algebra printed under “{step.title}”", {}).update(dict.fromkeys(step.identities))
    identities = *identities_of(trials), *(Identity(name, tuple(own)) for name, own in printed.items())
    return [_judged(identity) for identity in identities]
