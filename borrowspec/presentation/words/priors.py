"""Priors in words, and with them the whole model."""

from collections.abc import Iterable, Iterator

import sympy as sp

from borrowspec.distributions.families import NORMAL, NORMAL_ON
from borrowspec.distributions.reference import REFERENCE
from borrowspec.expressions.scales import IDENTITY, LOG, Scale
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.trial import Trial
from borrowspec.presentation.words.data import likelihood_words
from borrowspec.presentation.words.parameters import parameter_words
from borrowspec.presentation.words.phrases import (
    Phrase,
    capital,
    counted,
    indefinite,
    join_phrases,
    label_name,
    list_phrases,
    phrase,
    symbol_name,
)
from borrowspec.presentation.words.telling import Telling, prior_telling
from borrowspec.presentation.words.values import is_dependent, is_open, number_words, range_words, value_words
from borrowspec.spec.covariates import by_column
from borrowspec.spec.planned_arms import Arm
from borrowspec.spec.tree import (
    Atoms,
    Bounds,
    DeclaredDistribution,
    DeclaredMixture,
    Elicitation,
    Link,
    MetaAnalysis,
    Prior,
    Structure,
)

_ARGUMENTS = {"a": "first shape", "b": "second shape", "n": "size", "df": "degrees of freedom"}
_MOST_LISTED = 6
"""More components or atoms than this are counted, and not named."""


def _on_scale(scale: Scale) -> str:
    return "" if scale == IDENTITY else f" on the {scale.name} scale"


def _family_words(body: DeclaredDistribution, trial: Trial) -> Phrase:
    """Such as "a gamma distribution with shape 2 and rate 1"."""
    title = f"{indefinite(body.family.title)} distribution"
    values = [value_words(value, trial) for value in body.given]
    dependent = any(is_dependent(value, trial) for value in body.given)
    if dependent and len(values) > 1 and len(set(values)) == 1:
        return phrase("{} with parameters {}", title, values[0])
    if tuple(body.form.keys) == ("a", "b") and not dependent:
        return phrase("{} with shapes {}", title, list_phrases(values))
    names = [_ARGUMENTS.get(key, key) for key in body.form.keys]
    arguments = list_phrases(phrase("{} {}", name, value) for name, value in zip(names, values, strict=True))
    # The arguments of a log-normal or a logit-normal are those of its log or its logit.
    scale = _on_scale(body.family.support) if body.family in NORMAL_ON.values() else ""
    return phrase("{} with {}{}", title, arguments, scale)


def _told_family_words(body: DeclaredDistribution, trial: Trial, told: Telling) -> Phrase:
    """The same for what may be the log of a ratio. A normal distribution is then placed by the ratio at its centre."""
    if not told.ratio:
        return _family_words(body, trial)
    mean = dict(zip(body.form.keys, body.given, strict=True)).get("mean")
    if body.family is not NORMAL or mean is None or not mean.free_symbols <= trial.constants.keys():
        return phrase("{} on the log scale", _family_words(body, trial))
    spread = [
        phrase("{} {}", _ARGUMENTS.get(key, key), value_words(value, trial))
        for key, value in zip(body.form.keys, body.given, strict=True)
        if key != "mean"
    ]
    centre = _told_words(mean, trial, told)
    return phrase(
        "a normal distribution on the log scale, centred on {}, with {}", told.at(centre), list_phrases(spread)
    )


def _told_words(value: sp.Expr, trial: Trial, told: Telling) -> str:
    """A value of what a prior is for."""
    if not told.ratio:
        return value_words(value, trial)
    if value.free_symbols <= trial.constants.keys():
        return number_words(told.value(trial.value(value)))
    return value_words(value, trial) if is_dependent(value, trial) else phrase("exp({})", value_words(value, trial))


def _elicited_words(body: DeclaredDistribution, elicitation: Elicitation, trial: Trial, told: Telling) -> Phrase:
    """Its arguments are left out where they differ between groups."""
    count = len(elicitation.weights)
    source = f"chips in {count} bins" if elicitation.is_histogram else f"{count} quantiles"
    if any(is_open(value, trial) for value in body.given):
        return phrase("{} distribution fitted to {}", indefinite(body.family.title), source)
    return phrase("{}, fitted to {}", _told_family_words(body, trial, told), source)


def _is_improper(body: DeclaredDistribution, trial: Trial) -> bool:
    for arm in (*trial.arms, *trial.arms[0].hazards.values()):
        is_at_limit = arm.is_improper and not arm.reduced.shared_in_prior
        if is_at_limit and any(prior.body is body for prior in arm.reduced.arm.prior.walk()):
            return True
    return False


def _distribution_words(body: DeclaredDistribution, trial: Trial, scale: Scale, told: Telling) -> str:
    if body.family is REFERENCE:
        return "the reference prior, which is flat on its logarithm, and so improper"
    if not body.family.normalised:
        return "a density given by a formula"
    if body.elicitation:
        return _elicited_words(body, body.elicitation, trial, told)
    if not _is_improper(body, trial):
        return _told_family_words(body, trial, told)
    # A normal prior has only one improper limit, whatever its mean.
    if body.is_flat or scale == IDENTITY:
        return f"flat{_on_scale(LOG if told.ratio else scale)}, and so improper"
    return phrase("the improper limit of {}", _family_words(body, trial))


def _atoms_words(body: Atoms, trial: Trial, told: Telling) -> str:
    if len(body.values) == 1:
        return phrase("the single {} {}", told.ratio or "value", _told_words(body.values[0], trial, told))
    if len(body.values) > _MOST_LISTED:
        return f"a discrete distribution on {len(body.values)} values"
    values = list_phrases(_told_words(value, trial, told) for value in body.values)
    if told.ratio:
        values = phrase("the {}s {}", told.ratio, values)
    weights = list_phrases(value_words(weight, trial) for weight in body.weights)
    return phrase("a distribution on {}, with probabilities {}", values, weights)


def _mixture_words(body: DeclaredMixture, trial: Trial, scale: Scale, told: Telling) -> str:
    if not body.components[0].name:
        # A structure wraps a prior that it takes as an input in a mixture of one, which has no name.
        return prior_words(body.components[0].prior, trial, scale, told)
    if len(body.components) > _MOST_LISTED:
        return f"a mixture of {len(body.components)} components"
    parts = [
        phrase("{} (weight {})", label_name(component.name), value_words(component.weight, trial))
        for component in body.components
    ]
    return phrase("a mixture of the {} {}", "components" if len(parts) > 1 else "component", list_phrases(parts))


def _meta_analysis_words(body: MetaAnalysis, trial: Trial) -> str:
    studies = counted(str(len(body.rows_by_study)), ("study", "studies"))
    if body.is_plain:
        return f"the prediction for a new study from a meta-analysis of {studies}"
    current = by_column(body, body.current) | ({body.by: body.current.stratum} if body.by else {})
    values = [
        phrase("{} = {}", label_name(name), label_name(value) if isinstance(value, str) else value_words(value, trial))
        for name, value in current.items()
    ]
    method = "meta-regression" if body.coefficients else "stratified meta-analysis"
    return phrase("the prediction for a new study ({}) from a {} of {}", join_phrases(values, ", "), method, studies)


def _body_words(prior: Prior, trial: Trial, scale: Scale, told: Telling) -> str:
    """The prior without its truncation and its link."""
    body = prior.body
    match body:
        case DeclaredDistribution():
            return _distribution_words(body, trial, scale, told)
        case Atoms():
            return _atoms_words(body, trial, told)
        case MetaAnalysis():
            return _meta_analysis_words(body, trial)
        case Structure():
            return prior_words(body.prior, trial, scale, told)
        case DeclaredMixture():
            return _mixture_words(body, trial, scale, told)
    raise AssertionError("a prior with mistakes is never described")


def _truncation_words(bounds: Bounds, trial: Trial, told: Telling) -> str:
    lower, upper = (None if end.is_infinite else _told_words(end, trial, told) for end in bounds)
    if not (lower or upper):
        return ""
    return phrase(", truncated to {}s {}", told.ratio or "value", range_words(lower, upper))


def _link_words(link: Link, trial: Trial, scale: Scale) -> Phrase:
    around = phrase("is normal around it{}, with {} {}", _on_scale(scale), link.spread, value_words(link.value, trial))
    if link.spike is None:
        return phrase("the current effect {}", around)
    spike = value_words(link.spike, trial)
    return phrase("the current effect equals it with probability {} and otherwise {}", spike, around)


def prior_words(prior: Prior, trial: Trial, scale: Scale | None = None, told: Telling | None = None) -> Phrase:
    """A noun phrase, which names a mixture's components but does not describe them.

    `scale` is the working scale of what the prior is for; by default, of an arm's parameter. `told` is how its
    values are told, and is needed only for a prior that is no part of the analysis.
    """
    scale = scale or trial.analysis.arms[0].sampling.scale
    told = told or prior_telling(prior.body, trial.analysis)
    words = Phrase(_body_words(prior, trial, scale, told))
    if prior.truncate:
        words = Phrase(words, _truncation_words(prior.truncate, trial, told))
    if prior.link:
        words = phrase(
            "{} for the historical effect; {}", words, _link_words(prior.link, trial, LOG if told.ratio else scale)
        )
    return words


def component_words(
    prior: Prior, trial: Trial, scale: Scale | None = None, told: Telling | None = None
) -> Iterator[Phrase]:
    """Words that follow "The component", for each that `prior_words` names and for those inside them."""
    for part in prior.walk():
        if isinstance(part.body, DeclaredMixture) and len(part.body.components) <= _MOST_LISTED:
            for component in part.body.components:
                if component.name:
                    words = prior_words(component.prior, trial, scale, told)
                    yield phrase("{} is {}", label_name(component.name), words)


def whole_prior_words(prior: Prior, trial: Trial, scale: Scale, told: Telling | None = None) -> Phrase:
    """The noun phrase, with a mixture's components described in brackets."""
    words = prior_words(prior, trial, scale, told)
    components = join_phrases(component_words(prior, trial, scale, told), ". The component ")
    return phrase("{} (the component {})", words, components) if components else words


def hyperparameter_words(arm: Arm, trial: Trial) -> Iterator[Phrase]:
    for symbol, hyperparameter in arm.hyperparameters.items():
        name = symbol_name(symbol)
        if hyperparameter.prior:
            yield phrase("The prior of {} is {}.", name, prior_words(hyperparameter.prior, trial, IDENTITY))
        elif hyperparameter.maximize:
            lower, upper = (value_words(end, trial) for end in hyperparameter.maximize)
            yield phrase("The value of {} is the one from {} to {} that best predicts the data.", name, lower, upper)


def _baseline_words(arm: Arm, trial: Trial) -> Iterator[Phrase]:
    """The priors of the hazards of any baseline, and of their hyperparameters. A list is told in brief."""
    baseline = arm.sampling.baseline
    if baseline is None or baseline.is_partial:
        return
    subject = "the baseline hazard" if arm.sampling.covariates else "the control’s hazard"
    count = len(arm.hazards)
    if count > _MOST_LISTED:
        yield phrase("In each of the {} intervals, {} has a prior of its own.", str(count), subject)
        return
    for number, hazard in enumerate(arm.hazards, 1):
        opening = f"In interval {number}, the" if count > 1 else "In each interval, independently, the"
        words = prior_words(hazard.prior, trial, LOG)
        yield phrase("{} prior of {} is {}.", opening if baseline.cuts else "The", subject, words)
        if count == 1:
            yield from (phrase("Its component {}.", part) for part in component_words(hazard.prior, trial, LOG))
    for hazard in arm.hazards:
        yield from hyperparameter_words(hazard, trial)


def _nuisance_words(arm: Arm, trial: Trial) -> Iterator[Phrase]:
    """The priors of a regression's intercept and coefficients."""
    sampling = arm.sampling
    if sampling.regression and sampling.intercept:
        intercept = "intercept" if sampling.covariates else f"control {sampling.regression.intercept}"
        yield phrase("The prior of the {} is {}.", intercept, prior_words(sampling.intercept, trial))
    for name, prior in sampling.covariates.items():
        yield phrase("The prior of the coefficient of {} is {}.", label_name(name), prior_words(prior, trial))


def _prior_subject(arm: Arm, trial: Trial) -> str:
    """The sentence before it may end on a nuisance parameter, whose prior this is not."""
    if not trial.analysis.nuisance:
        return "Its prior" if arm.name else "The prior"
    return "That arm’s prior" if arm.name else phrase("The prior of {}", symbol_name(trial.analysis.parameter.name))


def arm_words(arm: Arm, trial: Trial) -> list[Phrase]:
    """Sentences: the arm's data, its prior and its hyperparameters."""
    data = f"In the {arm.name} arm, the data" if arm.name else "The data"
    return [
        phrase("{} are {}.", data, likelihood_words(arm, trial)),
        phrase("{} is {}.", _prior_subject(arm, trial), prior_words(arm.prior, trial)),
        *(phrase("The component {}.", words) for words in component_words(arm.prior, trial)),
        *hyperparameter_words(arm, trial),
        *_baseline_words(arm, trial),
        *_nuisance_words(arm, trial),
    ]


def shared_words(trial: Trial) -> Iterator[Phrase]:
    """Sentences: the prior of each hyperparameter that stands in a likelihood, and whether the arms share it."""
    for symbol, declared in trial.analysis.nuisance.items():
        assert declared.prior is not None
        name, prior = symbol_name(symbol), whole_prior_words(declared.prior, trial, IDENTITY)
        if sum(symbol in arm.shared for arm in trial.reduced) > 1:
            yield phrase("The arms share {}, whose prior is {}.", name, prior)
        else:
            yield phrase("The prior of {} is {}.", name, prior)


def model_words(trial: Trial) -> list[Phrase]:
    """Sentences: the parameter, then each arm, then any nuisance parameters."""
    sentences = [parameter_words(trial.analysis)]
    for arm in trial.analysis.arms:
        sentences += arm_words(arm, trial)
    return [*sentences, *shared_words(trial)]


def why_no_prior(arms: Iterable[ArmModel]) -> str:
    """Such as "The control arm’s prior is improper". Empty if each prior is a distribution before the data."""
    reasons = []
    for arm in arms:
        if arm.is_improper or arm.reduced.depends_on_data:
            name = arm.reduced.arm.name
            subject = f"the {name} arm’s prior" if name else "the prior"
            reason = "is improper" if arm.is_improper else "depends on the current data"
            reasons.append(f"{subject} {reason}")
    return capital(" and ".join(reasons))
