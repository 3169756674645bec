"""The steps of a meta-analysis: the model of the historical studies, and the prior that it gives a new one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import X, real
from borrowspec.graph import pooling
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.derivation.blocks import EquationSubject, StepBlock
from borrowspec.graph.derivation.distributions import follows
from borrowspec.graph.derivation.forms import (
    FunctionName,
    OrderedProduct,
    ProductOver,
    Proportional,
    SumOver,
    equal,
)
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.meta_regression import RegressionTerms, model_blocks, pooling_blocks
from borrowspec.graph.derivation.steps.priors import prior_statements
from borrowspec.graph.derivation.terms import (
    HISTORY,
    NEW_STUDY,
    ROW,
    STUDY_EFFECT,
    STUDY_LIKELIHOOD,
    NumberedComponent,
    density_name,
    has_conjugate_mean,
    meta_analyses,
    on_scale,
    step_name,
    words_for,
)
from borrowspec.graph.derivation.writer import Fill, Writer
from borrowspec.graph.nodes import Marginal, Member, Mixture, Node, Observed, Placeholder
from borrowspec.graph.pooling import HETEROGENEITY, POOLED_MEAN
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.likelihood import Likelihood

_BOTH = POOLED_MEAN, HETEROGENEITY
_POSITIVE = sp.S.Zero, sp.oo

_MEAN_PRIOR = density_name(POOLED_MEAN)
_HETEROGENEITY_PRIOR = density_name(HETEROGENEITY)
_STUDY_VALUE = FunctionName("p", [X], _BOTH)
"""The density of any one study's true value."""


def _study_symbols(write: Writer, likelihood: Likelihood) -> dict[sp.Symbol, sp.Expr]:
    return {symbol: write.notation.of_study(symbol) for symbol in (likelihood.outcome, likelihood.size)}


def _one_study(write: Writer, likelihood: Likelihood) -> Observed:
    """The data of study i."""
    return Observed(likelihood, _study_symbols(write, likelihood), STUDY_EFFECT)


def _study_outcome(write: Writer, likelihood: Likelihood) -> FunctionName:
    return density_name(write.notation.of_study(likelihood.outcome), STUDY_EFFECT)


def _subject(write: Writer, numbered: NumberedComponent, node: MetaAnalytic) -> EquationSubject:
    """Says what the letters of these steps stand for in one meta-analysis."""
    likelihood = node.analysis.likelihood
    observed = _one_study(write, likelihood).definition(X)
    names: dict[sp.Basic, sp.Expr | Node] = {
        _MEAN_PRIOR: Mixture(node.mean_parts) if node.mean_parts else sp.S.One,
        _HETEROGENEITY_PRIOR: Mixture(node.heterogeneity_parts),
        STUDY_LIKELIHOOD: observed,
        _study_outcome(write, likelihood): observed,
    }
    if not node.analysis.is_plain:
        return numbered.held(prior=node, studies=node, names=names | RegressionTerms(node).names)
    names[_STUDY_VALUE] = node.study_value(*_BOTH)
    if has_conjugate_mean(node):
        mean, variance = sp.S.Zero, sp.oo
        for part in node.mean_parts:
            assert isinstance(part.distribution, Member)
            mean, variance = part.distribution.parameters
        names |= {pooling.PRIOR_MEAN: mean, pooling.PRIOR_PRECISION: 1 / variance}
    return numbered.held(prior=node, studies=node, names=names)


def _studies_step(write: Writer, numbered: NumberedComponent, node: MetaAnalytic, name: str, prior: Fill) -> Step:
    likelihood = node.analysis.likelihood
    write = write.about(replace(_subject(write, numbered, node), prior=None))
    title = write.say("The historical studies behind {}", prior)
    outcome = follows(_study_outcome(write, likelihood)(), _one_study(write, likelihood))
    if not node.analysis.is_plain:
        return write.step(name, title, *model_blocks(write, RegressionTerms(node), outcome))
    if node.mean_parts:
        mean = prior_statements(POOLED_MEAN, node.mean_parts)
    else:
        mean = [Proportional(_MEAN_PRIOR(), sp.S.One)]
    return write.step(
        name,
        title,
        write.say(
            "Historical study {} has data and a true value {} of its own. These values, the "
            "current one among them, are taken to be exchangeable: normal{} around a mean {}, with a between-study "
            "standard deviation {}.",
            *(ROW, STUDY_EFFECT, on_scale(likelihood.scale), *_BOTH),
        ),
        write.show(outcome, follows(_STUDY_VALUE(STUDY_EFFECT), node.study_value(*_BOTH))),
        write.say("The mean and the standard deviation have independent priors:"),
        write.show(*mean, *prior_statements(HETEROGENEITY, node.heterogeneity_parts)),
    )


def studies_steps(write: Writer, arm: ReducedArm) -> Iterator[Step]:
    """The model of each of the arm's meta-analyses."""
    for number, (numbered, node) in enumerate(meta_analyses(arm), 1):
        yield _studies_step(write, numbered, node, step_name(f"studies/{number}", arm), words_for([numbered]))


def _normal_pooling(write: Writer, node: MetaAnalytic) -> Iterator[StepBlock]:
    symbols = _study_symbols(write, node.analysis.likelihood)

    def over_studies(formula: sp.Expr) -> sp.Expr:
        return formula.xreplace(symbols).replace(Total, lambda term: SumOver(ROW, term))

    likelihood = FunctionName("L", [HETEROGENEITY])
    posterior = density_name(HETEROGENEITY, HISTORY)
    new_value = FunctionName("p", [X], [HETEROGENEITY, HISTORY])
    yield write.say(
        "With its true value integrated out, the estimate of study {} is normal around {} with variance {}. Let the "
        "prior of {} have mean {} and precision {}, which is 0 if that prior is flat. Given {} and the historical "
        "data {}, the mean {} is then normal, with variance and mean",
        *(ROW, POOLED_MEAN, over_studies(pooling.STUDY_VARIANCE), POOLED_MEAN),
        *(pooling.PRIOR_MEAN, pooling.PRIOR_PRECISION, HETEROGENEITY, HISTORY, POOLED_MEAN),
    )
    yield write.show(
        equal(pooling.SPREAD, over_studies(pooling.MEAN_VARIANCE)),
        equal(pooling.CENTRE, over_studies(pooling.MEAN_CENTRE)),
    )
    yield write.say("Integrating {} out leaves, up to a constant, the likelihood of {}:", *_BOTH)
    yield write.show(equal(2 * sp.log(likelihood()), over_studies(2 * pooling.LOG_EVIDENCE)))
    yield write.say(
        "Given {}, the value in a new study is {}. The prior for the current trial averages that normal density "
        "over the posterior of {}:",
        *(HETEROGENEITY, write.right_side(follows(new_value(), Member(NORMAL, pooling.NEW_STUDY))), HETEROGENEITY),
    )
    averaged = Marginal(HETEROGENEITY, Placeholder(posterior, _POSITIVE), Placeholder(new_value))
    yield write.show(
        Proportional(posterior(), OrderedProduct(_HETEROGENEITY_PRIOR(), likelihood())),
        equal(NEW_STUDY(), averaged.definition(X)),
    )


def _exact_pooling(write: Writer, node: MetaAnalytic) -> Iterator[StepBlock]:
    study_value = node.study_value(*_BOTH)
    posterior = FunctionName("p", _BOTH, [HISTORY])
    one_study = Marginal(STUDY_EFFECT, Placeholder(_STUDY_VALUE, study_value.support), Placeholder(STUDY_LIKELIHOOD))
    all_studies = ProductOver(ROW, one_study.definition(STUDY_EFFECT))
    yield write.say("Given {} and {}, the true value in any one study has the density", *_BOTH)
    yield write.show(equal(_STUDY_VALUE(), study_value.definition(X)))
    yield write.say(
        "Each study contributes its own exact likelihood {}, with its true value integrated out. Given the historical "
        "data {},",
        *(real(STUDY_LIKELIHOOD.latex), HISTORY),
    )
    yield write.show(Proportional(posterior(), OrderedProduct(_MEAN_PRIOR(), _HETEROGENEITY_PRIOR(), all_studies)))
    yield write.say("The prior for the current trial is the predictive distribution of the value in a new study:")
    over_mean = Marginal(
        POOLED_MEAN, Placeholder(lambda mean: posterior(mean, HETEROGENEITY)), Placeholder(_STUDY_VALUE)
    )
    yield write.show(equal(NEW_STUDY(), sp.Integral(over_mean.definition(X), (HETEROGENEITY, *_POSITIVE))))


def _naming(write: Writer) -> StepBlock:
    sentence = "This is the distribution written {}. It is used as it stands, and no mixture is fitted to it."
    return write.say(sentence, real(r"\mathrm{MAP}"))


def pooling_steps(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[Step]:
    """One step for the meta-analyses whose mean is conjugate, and one for the others, as far as there are any.

    One with covariates or strata has a step of its own.
    """
    kinds: dict[bool, list[EquationSubject]] = {}
    for arm in arms:
        for number, (numbered, node) in enumerate(meta_analyses(arm), 1):
            subject = _subject(write, numbered, node)
            if node.analysis.is_plain:
                kinds.setdefault(has_conjugate_mean(node), []).append(subject)
                continue
            title = write.say("From the historical studies to {}", words_for([numbered]))
            own = pooling_blocks(write.about(subject), RegressionTerms(node))
            yield write.step(step_name(f"meta_regression/{number}", arm), title, *own, _naming(write))
    for is_conjugate, subjects in kinds.items():
        first = subjects[0].studies
        assert first is not None
        blocks = _normal_pooling if is_conjugate else _exact_pooling
        yield write.step(
            "normal_meta_analysis" if is_conjugate else "meta_analysis",
            "The meta-analytic-predictive prior",
            *blocks(write.about(*subjects), first),
            _naming(write),
            general=True,
        )


@dataclass(frozen=True)
class NuisanceStudies:
    """A meta-analysis in the prior of a nuisance parameter. `write` prints that parameter for X."""

    write: Writer
    numbered: NumberedComponent
    """Any component of an arm that has the parameter."""
    node: MetaAnalytic
    name: str
    """What its steps' names start with."""
    number: int

    def studies_step(self) -> Step:
        prior = self.write.say("the prior of {}", X)
        return _studies_step(self.write, self.numbered, self.node, f"{self.name}/studies/{self.number}", prior)

    def pooling_step(self) -> Step:
        write = self.write.about(_subject(self.write, self.numbered, self.node))
        title = write.say("The meta-analytic-predictive prior of {}", X)
        node = self.node
        blocks = _exact_pooling(write, node) if node.analysis.is_plain else pooling_blocks(write, RegressionTerms(node))
        return write.step(f"{self.name}/meta_analysis/{self.number}", title, *blocks, _naming(write))
