"""The steps about the data: the likelihood, what a logistic model adds to it, and the contrast of two arms."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.special import Expit, Logit, defined
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N, V, X, positive, real
from borrowspec.graph.components import Flattener
from borrowspec.graph.derivation.forms import Follows, applied, equal, given, notated, probability
from borrowspec.graph.derivation.names import label
from borrowspec.graph.derivation.priors import formula_statements
from borrowspec.graph.derivation.steps import Block, Step
from borrowspec.graph.derivation.terms import (
    DATA,
    LIKELIHOOD,
    POINT,
    distribution,
    ends_of,
    integral,
    named_mixture,
    working,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.model import ARM_PARAMETERS, contrast_formula, node_of
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.groups import ARMS, CONTRASTS, INTERCEPT
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.logistic import CELLS, LOG_ODDS_RATIO, WALD_SE
from borrowspec.spec.plan import Analysis, Sampling

COEFFICIENTS = real(r"\gamma")
RISKS = {arm: positive(rf"q_{{\mathrm{{{arm[0].upper()}}}}}") for arm in ARMS}

_ASSUMPTIONS = {
    "normal": "The data are an estimate {} with standard error {}. The estimate is taken to be unbiased and normally "
    "distributed, and its standard error to be known.",
    "binomial": "The data are the number of events {} in a sample of size {}. The outcomes are taken to be "
    "independent, each with the same probability of an event.",
    "poisson": "The data are the number of events {} over a total exposure {}. Events are taken to occur "
    "independently and at a constant rate, with no overdispersion.",
}


def sampling_law(likelihood: Likelihood, parameter: sp.Expr = X) -> sp.Expr:
    match likelihood.key:
        case "binomial":
            return distribution("Binomial", N, parameter)
        case "poisson":
            return distribution("Poisson", EXPOSURE * parameter)
    return distribution("N", parameter, SE**2)


def _one_parameter(write: Writer, likelihood: Likelihood) -> Iterator[Block]:
    yield write.show(
        Follows(given(likelihood.outcome, X), sampling_law(likelihood)), equal(LIKELIHOOD, likelihood.density)
    )


def _two_binomials(write: Writer) -> Iterator[Block]:
    treatment, control = (CELLS[arm] for arm in ARMS)
    yield write.say(
        "The data {} are the numbers of events, {} among {} on treatment and {} among {} on control. Outcomes are "
        "taken to be independent, with the probabilities {} and {} of an event, and {} is the log odds ratio of "
        "treatment against control.",
        *(DATA, treatment[EVENTS], treatment[N], control[EVENTS], control[N], *RISKS.values(), X),
    )
    yield write.show(
        *(Follows(CELLS[arm][EVENTS], sampling_law(BINOMIAL, RISKS[arm]).xreplace(CELLS[arm])) for arm in ARMS)
    )


def _exact(write: Writer, arm: ReducedArm) -> Iterator[Block]:
    yield from _two_binomials(write)
    yield write.say(
        "The intercept {} is the log odds on control. Its prior is independent of that of {}:", INTERCEPT, X
    )
    yield write.show(
        equal(Logit(RISKS["control"]), INTERCEPT),
        equal(Logit(RISKS["treatment"]), INTERCEPT + X),
        Follows(INTERCEPT, named_mixture(arm.intercept)),
        *formula_statements(INTERCEPT, arm.intercept),
    )


def _adjusted(write: Writer, arm: ReducedArm) -> Iterator[Block]:
    outcome, treated, risk = real("y_{i}"), real("z_{i}"), positive("q_{i}")
    covariate, coefficient = real("x_{i,j}"), real(r"\gamma_{j}")
    yield write.say(
        "The data {} have a row for each patient {}: the outcome {}, which is 1 for an event; {}, which is 1 on "
        "treatment and 0 on control; and the value {} of each covariate {}. Outcomes are taken to be independent, and "
        "the log odds of an event to be linear in the covariates, with no interaction.",
        *(DATA, real("i"), outcome, treated, covariate, real("j")),
    )
    cells = [CELLS[name][symbol] for name in ARMS for symbol in (EVENTS, N)]
    totals = write.say("In all there are {} events among {} on treatment, and {} among {} on control.", *cells)
    linear = notated(r"#1 + #2 + \sum_{j} #3", INTERCEPT, X * treated, coefficient * covariate)
    yield write.show(Follows(outcome, distribution("Bernoulli", risk)), equal(Logit(risk), linear))
    yield totals
    yield write.say(
        "The effect {} is therefore conditional: it is the log odds ratio between two patients with the same "
        "covariates. Even under randomisation it generally differs from the unadjusted log odds ratio, so the "
        "historical evidence must be about the same conditional effect. The other coefficients have independent "
        "priors.",
        X,
    )
    flattener = Flattener(arm.hyperpriors)
    terms = {"intercept": (INTERCEPT, arm.intercept)} | {
        f"covariate {label(name)}": (real(rf"\gamma_{{{number}}}"), flattener.parts(node_of(prior)))
        for number, (name, prior) in enumerate(arm.arm.sampling.covariates.items(), 1)
    }
    rows = ((symbol, term, named_mixture(parts)) for term, (symbol, parts) in terms.items())
    yield write.table("Priors of the other coefficients", ("Coefficient", "Term", "Prior"), rows)
    if formulas := [statement for own in terms.values() for statement in formula_statements(*own)]:
        yield write.show(*formulas)


def _approximate(write: Writer) -> Iterator[Block]:
    cells = [CELLS[arm][symbol] for arm in ARMS for symbol in (EVENTS, N)]
    yield write.say(
        "The trial counts {} events among {} on treatment and {} among {} on control, and {} is the log odds ratio of "
        "treatment against control. The counts are reduced to the sample log odds ratio {} and its Wald standard "
        "error {}:",
        *(*cells, X, ESTIMATE, SE),
    )
    yield write.show(equal(ESTIMATE, LOG_ODDS_RATIO), equal(SE, WALD_SE))
    yield write.say(
        "The likelihood is replaced by its normal approximation, which needs every cell of the two-by-two table to "
        "be well away from zero:"
    )


def _likelihood_blocks(write: Writer, arm: ReducedArm) -> Iterator[Block]:
    sampling = arm.arm.sampling
    if sampling.intercept:
        yield from _adjusted(write, arm) if sampling.covariates else _exact(write, arm)
        return
    if sampling.key == "logistic":
        yield from _approximate(write)
    else:
        words = write.say(_ASSUMPTIONS[sampling.key], sampling.likelihood.outcome, sampling.likelihood.size)
        apart = write.say(
            "The two arms are independent and are analysed apart, so {} stands for the parameter of either one, and "
            "{} for its data; in a statement about {}, {} is the data of both.",
            *(X, DATA, write.notation.parameter, DATA),
        )
        yield apart + words if arm.arm.name else words
    yield from _one_parameter(write, sampling.likelihood)


def likelihood_step(write: Writer, arm: ReducedArm) -> Step:
    return write.step("likelihood", "The likelihood", *_likelihood_blocks(write, arm))


def intercept_step(write: Writer, sampling: Sampling) -> Step:
    if sampling.covariates:
        return _coefficients_step(write)
    joint = applied("L", INTERCEPT, X)
    treatment, control = (BINOMIAL.density.xreplace({**CELLS[arm], X: RISKS[arm]}) for arm in ARMS)
    return write.step(
        "intercept",
        "Integrating out the intercept",
        write.say("The joint likelihood is the product of the two arms’ binomial probabilities,"),
        write.show(equal(joint, notated(r"#1 \times #2", treatment, control))),
        write.say(
            "where {} and {}. Averaging it over the prior of the intercept leaves a likelihood of {} alone:",
            *(equal(RISKS["treatment"], Expit(INTERCEPT + X)), equal(RISKS["control"], Expit(INTERCEPT)), X),
        ),
        write.show(equal(LIKELIHOOD, integral(applied("p", INTERCEPT) * joint, INTERCEPT))),
        write.say(
            "This integral is computed numerically. It needs no normal approximation, and holds with empty cells."
        ),
        general=True,
    )


def _coefficients_step(write: Writer) -> Step:
    joint = applied("L", INTERCEPT, X, COEFFICIENTS)
    one = BINOMIAL.density.as_independent(X)[1].xreplace({X: positive("q_{i}"), EVENTS: real("y_{i}"), N: 1})
    priors = applied("p", INTERCEPT) * applied("p", COEFFICIENTS)
    return write.step(
        "coefficients",
        "Integrating out the other coefficients",
        write.say(
            "The joint likelihood is a product over the patients. Averaging it over the priors of the intercept and "
            "of all the covariates’ coefficients {} leaves a likelihood of the conditional effect {} alone:",
            *(COEFFICIENTS, X),
        ),
        write.show(
            equal(joint, notated(r"\prod_{i} #1", one)),
            equal(LIKELIHOOD, sp.Integral(priors * joint, INTERCEPT, COEFFICIENTS)),
        ),
        write.say("This integral has no closed form, and is computed by a fixed quasi-Monte Carlo rule."),
        general=True,
    )


def contrast_bound(contrast: str, value: sp.Expr) -> sp.Expr:
    """The treatment's parameter at which, given the control's, the contrast has this value."""
    common = CONTRASTS[contrast]
    shift = value if common == IDENTITY else sp.log(value)
    return common.value.xreplace({V: working(ARM_PARAMETERS["control"], common) + shift})


def contrast_cdf(analysis: Analysis, value: sp.Expr) -> sp.Integral:
    control = ARM_PARAMETERS["control"]
    below = applied(r"F_{\mathrm{T}}", contrast_bound(str(analysis.parameter.contrast), value))
    density = applied(r"p_{\mathrm{C}}", given(control, DATA))
    return integral(density * below, control, ends_of(analysis.arms[0].sampling.scale))


def contrast_step(write: Writer, analysis: Analysis, has_prior: bool) -> Step:
    """`has_prior` says whether both arms’ priors are distributions before the data."""
    parameter, contrast = write.notation.parameter, str(analysis.parameter.contrast)
    treatment, control = ARM_PARAMETERS.values()
    formula, value = contrast_formula(contrast), positive("x")
    uses = write.say(
        "The median, the interval and every probability of {} come from this distribution function, which is "
        "computed numerically unless both arms are normal or mixtures of normals.",
        parameter,
    )
    if has_prior:
        uses += write.say("With the priors in place of the posteriors it gives the induced prior of {}.", parameter)
    return write.step(
        "contrast",
        "The contrast of the two arms",
        write.say(
            "The arms share neither parameters nor data, so their posteriors are independent. The decision "
            "compares the treatment’s parameter {} with the control’s {}:",
            *(treatment, control),
        ),
        write.show(equal(parameter, formula)),
        write.say(
            "Given {}, this contrast is at most {} exactly when {} is at most {}. Averaging the treatment’s posterior "
            "distribution function {} over the control’s posterior {} gives",
            *(control, POINT, treatment, contrast_bound(contrast, POINT)),
            *(notated(r"F_{\mathrm{T}}"), notated(r"p_{\mathrm{C}}")),
        ),
        write.show(equal(probability(sp.Le(parameter, POINT, evaluate=False), DATA), contrast_cdf(analysis, POINT))),
        uses,
        identities=[(defined(formula.xreplace({treatment: contrast_bound(contrast, value)})), value)],
        general=True,
    )
