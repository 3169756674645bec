"""Design priors in words."""

from collections.abc import Iterator, Mapping

from borrowspec.design.truths import has_control, nuisance_keys
from borrowspec.expressions.scales import IDENTITY, LOG
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import ARMS
from borrowspec.presentation.words.phrases import Phrase, join_phrases, label_name, phrase, symbol_name
from borrowspec.presentation.words.priors import hyperparameter_words, prior_words, whole_prior_words
from borrowspec.presentation.words.telling import AS_IT_IS, Telling, arm_telling, is_the_ratio, telling
from borrowspec.spec.plan import TruthPrior
from borrowspec.spec.tree import MetaAnalysis


def truth_prior_words(prior: TruthPrior, trial: Trial, told: Telling = AS_IT_IS) -> Phrase:
    """A noun phrase for the design prior of one key."""
    if not prior.is_analysis_prior:
        return whole_prior_words(prior.arm.prior, trial, prior.arm.sampling.scale, told)
    whole = "the prior that the main model’s analysis gives it"
    return phrase("the component {} of {}", label_name(prior.component), whole) if prior.component else Phrase(whole)


def _details(prior: TruthPrior, trial: Trial) -> Iterator[Phrase]:
    """Sentences on the priors of the hyperparameters and inside the meta-analyses of a prior that is written out."""
    yield from hyperparameter_words(prior.arm, trial)
    scale = prior.arm.sampling.scale
    where = "" if scale == IDENTITY else f", on the {scale.name} scale,"
    bodies = dict.fromkeys(part.body for part in prior.arm.prior.walk() if isinstance(part.body, MetaAnalysis))
    for body in bodies:
        mean = prior_words(body.mean, trial, IDENTITY) if body.mean else "a flat prior"
        clauses = [phrase("the mean has {}", mean)]
        for name, slope in body.coefficients.items():
            stated = prior_words(slope, trial, IDENTITY) if slope else "a flat prior"
            clauses.append(phrase("the coefficient of {} {}", label_name(name), stated))
        sds = {phrase(" in {}", label_name(name)): sd for name, sd in body.strata.items()}
        sds = sds or {Phrase(""): body.heterogeneity}
        *others, last = (phrase("the between-study sd{} {}", of, prior_words(sd, trial, LOG)) for of, sd in sds.items())
        yield phrase("In the meta-analysis{} {}, and {}.", where, join_phrases([*clauses, *others], ", "), last)


def design_prior_words(priors: Mapping[str, TruthPrior], trial: Trial) -> Phrase:
    """Sentences that state a design prior, whichever way it is keyed."""
    analysis = trial.analysis
    clauses: list[Phrase] = []
    details: list[Phrase] = []
    nuisance = nuisance_keys(trial)
    quantities = (analysis.parameter.name, *analysis.derived, *nuisance)
    for key in sorted(priors, key=lambda key: (key in nuisance, key == "control")):
        is_arm = has_control(trial) and (key == "control" or key not in quantities)
        subject = f"{key} value" if is_arm else symbol_name(key)
        told = AS_IT_IS
        if key not in (*quantities, *ARMS):
            told = arm_telling(analysis)
            subject = phrase("{} in {}", told.ratio or "value", label_name(key))  # one of several arms, or a group
        elif key == analysis.parameter.name and not is_arm:
            told = telling(analysis)
            subject = told.noun
        elif is_the_ratio(key, analysis):
            subject = telling(analysis).noun
        clauses.append(phrase("true {} has {}", subject, truth_prior_words(priors[key], trial, told)))
        if not priors[key].is_analysis_prior:
            details += _details(priors[key], trial)
    return join_phrases([phrase("The {}.", join_phrases(clauses, ", and independently the ")), *details], " ")
