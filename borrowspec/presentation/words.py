"""The model and its rule in plain words, as plain text: for the report, and for the terminal."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import sympy as sp

from borrowspec.distributions.families import NORMAL_ON
from borrowspec.errors import listing
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N, is_datum
from borrowspec.graph.derivation.names import label as label
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.presentation.numbers import Numbers
from borrowspec.search.hypotheses import claims_true, is_null_truth
from borrowspec.spec.plan import Analysis, Arm, DeclaredCriterion, Event, Scenario, Solve, Values
from borrowspec.spec.tree import Atoms, Bounds, DeclaredMixture, Distribution, Link, MetaAnalysis, Prior, Structure

Text = TypeVar("Text", bound=str)

_COMPARISONS = {">": "exceeds", ">=": "is at least", "<": "is below", "<=": "is at most"}
_CONTRASTS = {"difference": "difference", "ratio": "ratio", "odds_ratio": "odds ratio"}
_PARAMETERS = {
    "normal": ("the mean", "means"),
    "binomial": ("the probability of an event", "event probabilities"),
    "poisson": ("the event rate", "event rates"),
    "logistic": ("the log odds ratio of treatment against control", ""),
}
_ARGUMENTS = {"a": "first shape", "b": "second shape", "n": "size", "df": "degrees of freedom"}
_MOST_LISTED = 6

SYMBOL, LABEL = "\ufdd2", "\ufdd3"
"""Noncharacters that enclose a name inside `names_marked`, so that a document can typeset it."""
_MARKING = ContextVar("marking", default=False)


@contextmanager
def names_marked() -> Iterator[None]:
    token = _MARKING.set(True)
    try:
        yield
    finally:
        _MARKING.reset(token)


def _name(name: object, mark: str = SYMBOL) -> str:
    text = label(str(name)) if mark == LABEL else str(name)
    return f"{mark}{text}{mark}" if _MARKING.get() else text


def capital(text: Text) -> Text:
    """Markup stays markup; words such as pH, mRNA and θ stay as they are."""
    plain = re.match(r"[a-z][a-zß-ÿ'’-]*[,.:;]?(\s|$)", text)
    return type(text)(text[:1].upper() + text[1:]) if plain else text


def sentence(text: Text) -> Text:
    words = capital(text.strip())
    return type(text)(words + "." * (not words.endswith((".", "?", "!")))) if words else text


def with_article(percentage: str) -> str:
    """Such as "a 95%" or "an 80%"."""
    return f"an {percentage}" if re.match(r"8|1[18]\b", percentage) else f"a {percentage}"


def _figure(value: float) -> str:
    """With all its digits if it looks typed, else rounded."""
    return Numbers().num(value, 10 if float(f"{value:.8g}") == float(f"{value:.13g}") else 4)


def value_words(value: sp.Expr, trial: Trial) -> str:
    """Its number; or, if it has none before the data, what it depends on."""
    unknown = value.free_symbols - trial.constants.keys()
    if not unknown:
        return _figure(trial.value(value))
    if isinstance(value, sp.Symbol) and not is_datum(value):
        return _name(value)
    names = {"the current data" if is_datum(symbol) else _name(symbol) for symbol in unknown}
    return f"depending on {listing(sorted(names), 'and')}"


def ratio_name(analysis: Analysis) -> str | None:
    """What the parameter is the log of, if it is a log."""
    if not analysis.parameter.is_log:
        return None
    return "odds ratio" if analysis.arms[0].sampling.key == "logistic" else "ratio"


def parameter_words(analysis: Analysis) -> str:
    """A sentence that says what the parameter is."""
    parameter = analysis.parameter
    one, several = _PARAMETERS[analysis.arms[0].sampling.key]
    if parameter.contrast == "difference":
        one = f"the difference in {several}, treatment minus control"
    elif parameter.contrast:
        compared = "" if parameter.contrast == "odds_ratio" else f" of {several}"
        one = f"the {_CONTRASTS[parameter.contrast]}{compared}, treatment over control"
    elif analysis.arms[0].sampling.key == "normal":
        one = "the log of a ratio" if parameter.is_log else "the effect that the trial estimates"
    unit = f" ({parameter.unit})" if parameter.unit else ""
    if parameter.description:
        kind = f" It is {one}." if parameter.contrast else ""
        return f"The parameter is {_name(parameter.name)}: {parameter.description.strip().rstrip('.')}{unit}.{kind}"
    return f"The parameter is {_name(parameter.name)}, {one}{unit}."


def _range_words(ends: tuple[str | None, str | None], closed: tuple[bool, bool]) -> str:
    lower, upper = ends
    if lower and upper and not any(closed):
        return f"between {lower} and {upper}"
    words = ("at least" if closed[0] else "above", "at most" if closed[1] else "below")
    return " and ".join(f"{word} {end}" for word, end in zip(words, ends, strict=True) if end)


def event_words(event: Event, trial: Trial) -> str:
    """Such as "theta is below 0 (a ratio below 1)"."""
    parameter, ratio = trial.analysis.parameter, ratio_name(trial.analysis)
    own = event.quantity == parameter.name
    values = [None if end is None else trial.value(end) for end in (event.lower, event.upper)]
    lower, upper = (None if value is None else _figure(value) for value in values)
    words = f"{_name(event.quantity, SYMBOL if own else LABEL)} is {_range_words((lower, upper), event.closed)}"
    words += f" {parameter.unit}" if own and parameter.unit and not ratio else ""
    if own and ratio and all(abs(value or 0) < 700 for value in values):
        lower, upper = (None if value is None else _figure(math.exp(value)) for value in values)
        words += f" ({'an' if ratio[0] == 'o' else 'a'} {ratio} {_range_words((lower, upper), event.closed)})"
    return words


def criterion_words(criterion: DeclaredCriterion, trial: Trial) -> str:
    verb, threshold = _COMPARISONS[criterion.comparison], value_words(criterion.threshold, trial)
    return f"the posterior probability that {event_words(criterion.event, trial)} {verb} {threshold}"


def rule_words(trial: Trial) -> list[str]:
    """Sentences: when the trial succeeds, and when it is futile. None without criteria."""

    def conditions(criteria: Iterable[DeclaredCriterion]) -> str:
        return ", and ".join(criterion_words(criterion, trial) for criterion in criteria)

    success, futility = trial.analysis.success, trial.analysis.futility
    sentences = [f"The trial succeeds if {conditions(success)}."] if success else []
    if futility:
        sentences.append(f"Otherwise it is futile if {conditions(futility)}.")
    return sentences


def benefit(trial: Trial) -> str | None:
    """`higher` or `lower`: as the spec says, or as every criterion of success asks."""
    return {1: "higher", -1: "lower"}.get(trial.direction)


def benefit_words(trial: Trial) -> str:
    """A sentence, or nothing if no direction is known."""
    parameter, direction = trial.analysis.parameter, benefit(trial)
    if parameter.benefit:
        return f"{parameter.benefit.capitalize()} values of {_name(parameter.name)} are better."
    return f"The rule favours {direction} values of {_name(parameter.name)}." if direction else ""


def target_words(solve: Solve, trial: Trial) -> str:
    """What a search aims at. It is named a power or a type I error only if it is one at each of its truths."""
    truths = [trial.value(value) for value in solve.truth[trial.analysis.parameter.name]]
    if solve.target == "power":
        name = "power"
        fits = all(any(claims_true(trial, truth)) and not is_null_truth(trial, truth) for truth in truths)
    else:
        name = "type I error"
        fits = all(is_null_truth(trial, truth) or not all(claims_true(trial, truth)) for truth in truths)
    return name if fits else "probability of success"


OWN_LEVEL = "Interval at the level of the row"
"""The title of a column of intervals whose level is a constant that changes from row to row."""


def unit_of(arm: Arm) -> str:
    return arm.sampling.unit or ("units of exposure" if arm.sampling.key == "poisson" else "patients")


def amount_words(amount: str, arm: Arm) -> str:
    """Such as "24 patients" or "1 unit of exposure". A unit that the spec names stays as it is typed."""
    unit = unit_of(arm)
    if amount == "1" and not arm.sampling.unit:
        unit = {"patients": "patient", "units of exposure": "unit of exposure"}[unit]
    return f"{amount} {unit}"


def size_words(arm: Arm, sizes: Values, trial: Trial) -> str:
    """The planned sizes of an arm, or those that some data state."""

    def amount(symbol: sp.Symbol) -> str:
        return amount_words(value_words(sizes[symbol], trial), arm)

    if arm.sampling.key == "logistic":
        treated, controls = (CELLS[name][N] for name in ARMS)
        return f"{amount(treated)} on treatment and {value_words(sizes[controls], trial)} on control"
    if EXPOSURE in sizes:
        return amount(EXPOSURE)
    if SE not in sizes or is_empty(sizes, trial):
        return amount(N)
    error = f"a standard error of {value_words(sizes[SE], trial)}"
    return f"{amount(N)} ({error})" if N in sizes else error


def is_empty(sizes: Values, trial: Trial) -> bool:
    """Whether these are an estimate's sizes, with nobody behind it."""
    return SE in sizes and math.isinf(trial.value(sizes[SE]))


def likelihood_words(arm: Arm, trial: Trial) -> str:
    """What the data are, as words that follow "The data are"."""
    sampling, size = arm.sampling, size_words(arm, arm.sampling.planned, trial)
    match sampling.key:
        case "binomial":
            return f"a binomial count of events among {size}"
        case "poisson":
            return f"a Poisson count of events over {size}"
        case "logistic" if sampling.covariates:
            covariates = listing((_name(name, LABEL) for name in sampling.covariates), "and")
            return f"a binary outcome for each of {size}, analysed by logistic regression adjusted for {covariates}"
        case "logistic":
            how = "the exact likelihood" if sampling.intercept else "the normal approximation to the log odds ratio"
            return f"binomial counts of events among {size}, analysed by {how}"
    return f"a normally distributed estimate {'from' if N in sampling.planned else 'with'} {size}"


def _estimate_words(estimate: sp.Expr, trial: Trial) -> str:
    """Its number; for data that gave a ratio, that ratio too."""
    words = value_words(estimate, trial)
    return f"{words} (the log of {value_words(estimate.args[0], trial)})" if isinstance(estimate, sp.log) else words


def data_words(scenario: Scenario, trial: Trial) -> str:
    """Such as "14 events among 24 patients on treatment and 1 event among 6 patients on control"."""

    def events(count: sp.Expr) -> str:
        return f"{value_words(count, trial)} event{'s' * (trial.value(count) != 1)}"

    def of_arm(arm: Arm, data: Values) -> str:
        if arm.sampling.key == "logistic":
            cells = ((name, data[CELLS[name][EVENTS]], data[CELLS[name][N]]) for name in ARMS)
            return " and ".join(
                f"{events(y)} among {amount_words(value_words(n, trial), arm)} on {name}" for name, y, n in cells
            )
        size = size_words(arm, data, trial) + (f" on {arm.name}" if arm.name else "")
        if is_empty(data, trial):
            return size
        if ESTIMATE in data:
            return f"an estimate of {_estimate_words(data[ESTIMATE], trial)} {'from' if N in data else 'with'} {size}"
        return f"{events(data[EVENTS])} {'over' if EXPOSURE in data else 'among'} {size}"

    return " and ".join(of_arm(arm, data) for arm, data in zip(trial.analysis.arms, scenario.stated, strict=True))


def _distribution_words(body: Distribution, trial: Trial) -> str:
    title = f"{'an' if body.family.title[0] in 'ei' else 'a'} {body.family.title} distribution"
    values = [value_words(value, trial) for value in body.given]
    if len(values) > 1 and len(set(values)) == 1 and values[0].startswith("depending"):
        return f"{title} with parameters {values[0]}"
    if tuple(body.form.keys) == ("a", "b") and not any(own.startswith("depending") for own in values):
        return f"{title} with shapes {listing(values, 'and')}"
    arguments = (f"{_ARGUMENTS.get(key, key)} {own}" for key, own in zip(body.form.keys, values, strict=True))
    words = f"{title} with {listing(arguments, 'and')}"
    # The arguments of a log-normal or a logit-normal are those of its log or its logit.
    support = body.family.support
    return words + _on_scale(support) if body.family in NORMAL_ON.values() else words


def _is_improper(body: Distribution, trial: Trial) -> bool:
    priors = (prior for arm in trial.arms if arm.is_improper for prior in arm.derived.arm.prior.walk())
    return any(prior.body is body for prior in priors)


def _improper_words(body: Distribution, trial: Trial, scale: Scale) -> str:
    # A normal prior has only one improper limit, whatever its mean.
    if body.is_flat or scale == IDENTITY:
        return f"flat{_on_scale(scale)}, and so improper"
    return f"the improper limit of {_distribution_words(body, trial)}"


def _on_scale(scale: Scale) -> str:
    return "" if scale == IDENTITY else f" on the {scale.name} scale"


def _body_words(prior: Prior, trial: Trial, scale: Scale) -> str:
    match body := prior.body:
        case Distribution() if not body.family.normalised:
            return "a density given by a formula"
        case Distribution() if _is_improper(body, trial):
            return _improper_words(body, trial, scale)
        case Distribution():
            return _distribution_words(body, trial)
        case Atoms() if len(body.values) == 1:
            return f"the single value {value_words(body.values[0], trial)}"
        case Atoms() if len(body.values) > _MOST_LISTED:
            return f"a discrete distribution on {len(body.values)} values"
        case Atoms():
            values, weights = ((value_words(x, trial) for x in own) for own in (body.values, body.weights))
            return f"a distribution on {listing(values, 'and')}, with probabilities {listing(weights, 'and')}"
        case MetaAnalysis():
            count = len(body.included)
            return f"the prediction for a new study from a meta-analysis of {count} stud{'y' if count == 1 else 'ies'}"
        case Structure():
            return prior_words(body.prior, trial, scale)
        case DeclaredMixture() if not body.components[0].name:
            # A structure wraps a prior that it takes as an input in a mixture of one, which has no name.
            return prior_words(body.components[0].prior, trial, scale)
        case DeclaredMixture() if len(body.components) > _MOST_LISTED:
            return f"a mixture of {len(body.components)} components"
        case DeclaredMixture():
            parts = [
                f"{_name(part.name, LABEL)} (weight {value_words(part.weight, trial)})" for part in body.components
            ]
            return f"a mixture of the component{'s' * (len(parts) > 1)} {listing(parts, 'and')}"
    raise AssertionError("a prior with mistakes is never described")


def _cut_words(cut: Bounds, trial: Trial) -> str:
    lower, upper = (None if end.is_infinite else value_words(end, trial) for end in cut)
    return f", truncated to values {_range_words((lower, upper), (False, False))}" if lower or upper else ""


def _link_words(link: Link, trial: Trial, scale: Scale) -> str:
    around = f"is normal around it{_on_scale(scale)}, with {link.spread} {value_words(link.value, trial)}"
    if link.spike is None:
        return f"the current effect {around}"
    return f"the current effect equals it with probability {value_words(link.spike, trial)} and otherwise {around}"


def prior_words(prior: Prior, trial: Trial, scale: Scale | None = None) -> str:
    """A noun phrase. A mixture's components are named, and `component_words` describes them."""
    scale = scale or trial.analysis.arms[0].sampling.scale
    words = _body_words(prior, trial, scale) + (_cut_words(prior.truncate, trial) if prior.truncate else "")
    return f"{words} for the historical effect; {_link_words(prior.link, trial, scale)}" if prior.link else words


def component_words(prior: Prior, trial: Trial, scale: Scale | None = None) -> list[str]:
    """A sentence for each component that `prior_words` names, and for theirs."""
    return [
        f"The component {_name(part.name, LABEL)} is {prior_words(part.prior, trial, scale)}."
        for own in prior.walk()
        if isinstance(own.body, DeclaredMixture) and len(own.body.components) <= _MOST_LISTED
        for part in own.body.components
        if part.name
    ]


def whole_prior_words(prior: Prior, trial: Trial, scale: Scale) -> str:
    """The noun phrase, with a mixture's components described in brackets."""
    components = " ".join(component_words(prior, trial, scale)).removesuffix(".")
    words = prior_words(prior, trial, scale)
    return f"{words} (t{components[1:]})" if components else words


def arm_words(arm: Arm, trial: Trial) -> list[str]:
    """Sentences: the arm's data, its prior and its hyperparameters."""
    data = f"In the {arm.name} arm, the data" if arm.name else "The data"
    sentences = [
        f"{data} are {likelihood_words(arm, trial)}.",
        f"{'Its' if arm.name else 'The'} prior is {prior_words(arm.prior, trial)}.",
        *component_words(arm.prior, trial),
    ]
    for symbol, hyper in arm.hyperparameters.items():
        if hyper.prior:
            sentences.append(f"The prior of {_name(symbol)} is {prior_words(hyper.prior, trial, IDENTITY)}.")
        elif hyper.maximize:
            lower, upper = (value_words(end, trial) for end in hyper.maximize)
            sentences.append(
                f"The value of {_name(symbol)} is the one from {lower} to {upper} that best predicts the data."
            )
    if arm.sampling.intercept:
        intercept = "intercept" if arm.sampling.covariates else "control log odds"
        sentences.append(f"The prior of the {intercept} is {prior_words(arm.sampling.intercept, trial)}.")
    for name, prior in arm.sampling.covariates.items():
        sentences.append(f"The prior of the coefficient of {_name(name, LABEL)} is {prior_words(prior, trial)}.")
    return sentences


def why_no_prior(arms: Iterable[ArmModel]) -> str:
    """Such as "The control arm’s prior is improper". Empty if each prior is a distribution before the data."""
    reasons = []
    for arm in (arm for arm in arms if arm.prior is None):
        name = arm.derived.arm.name
        subject = f"the {name} arm’s prior" if name else "the prior"
        reasons.append(f"{subject} {'is improper' if arm.is_improper else 'depends on the current data'}")
    return capital(" and ".join(reasons))


def model_words(trial: Trial) -> list[str]:
    """Sentences: the parameter, then each arm."""
    return [parameter_words(trial.analysis), *(own for arm in trial.analysis.arms for own in arm_words(arm, trial))]
