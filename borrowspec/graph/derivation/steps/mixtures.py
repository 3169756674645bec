"""The steps that put the components' posteriors together again."""

from collections.abc import Iterator, Sequence

import sympy as sp

from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import X, positive, real
from borrowspec.graph import mixture
from borrowspec.graph.derivation.blocks import EquationSubject, StepBlock
from borrowspec.graph.derivation.forms import K, OrderedSum, SignedProduct, equal
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.terms import (
    CDF,
    POSTERIOR,
    UPDATED_WEIGHT,
    WHOLE_CDF,
    WHOLE_POSTERIOR,
    WHOLE_PREDICTIVE,
    components_of,
)
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import REST_PREDICTIVE, REST_WEIGHT, WEIGHT
from borrowspec.graph.nodes import Mixture, Placeholder, Weighted
from borrowspec.graph.reduction import ReducedArm
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE

BAYES_FACTOR = positive(r"\mathrm{BF}_{k}")


def _updated(formula: sp.Expr) -> sp.Expr:
    """A formula of any mixture, for the posterior one."""
    return formula.xreplace({WEIGHT: UPDATED_WEIGHT, mixture.TAIL: CDF()})


# The worked scenarios print these same equations, with numbers in.
PREDICTIVE_EQUATION = equal(WHOLE_PREDICTIVE, mixture.MIXTURE_PREDICTIVE)
WEIGHT_EQUATION = equal(UPDATED_WEIGHT, mixture.POSTERIOR_WEIGHT)
REST_EQUATION = equal(REST_WEIGHT, 1 - WEIGHT)
ODDS_EQUATION = equal(
    UPDATED_WEIGHT / (1 - UPDATED_WEIGHT), SignedProduct(mixture.POSTERIOR_ODDS / mixture.BAYES_FACTOR, BAYES_FACTOR)
)
CDF_EQUATION = equal(WHOLE_CDF(), _updated(mixture.MIXTURE_TAIL))
MEAN_EQUATION = equal(MEAN, _updated(mixture.MIXTURE_MEAN))
VARIANCE_EQUATION = equal(VARIANCE, OrderedSum(_updated(mixture.WITHIN), _updated(mixture.BETWEEN)))


def _weights_step(write: Writer, has_groups: bool) -> Step:
    blocks: list[StepBlock] = [
        write.say(
            "Which component holds is itself unknown, and Bayes’ rule applies to it too. The prior predictive {} of "
            "the whole mixture is the weighted sum of the components’, and each component’s posterior weight {} is "
            "its share of that sum:",
            *(WHOLE_PREDICTIVE, UPDATED_WEIGHT),
        ),
        write.show(PREDICTIVE_EQUATION, WEIGHT_EQUATION),
    ]
    if has_groups:
        blocks.append(write.say("The weight of a group of components is the sum of its members’ weights."))
    return write.step("weights", "Posterior weights", *blocks, general=True)


def _odds_step(write: Writer) -> Step:
    """Its equations are algebra, since a weight of 0 or 1 leaves no odds to compute."""
    joint, rest = WEIGHT * mixture.PREDICTIVE, 1 - WEIGHT
    where = {
        REST_WEIGHT: rest,
        UPDATED_WEIGHT: joint / (joint + rest * REST_PREDICTIVE),
        BAYES_FACTOR: mixture.BAYES_FACTOR,
    }
    return write.step(
        "odds",
        "Prior odds times the Bayes factor",
        write.say(
            "Take all the components but {} as one, with weight {} and prior predictive {}, the weighted average of "
            "theirs. The posterior odds of component {} are then its prior odds times its Bayes factor:",
            *(K, write.state(REST_EQUATION, where), REST_PREDICTIVE, K),
        ),
        write.show(ODDS_EQUATION, equal(BAYES_FACTOR, mixture.BAYES_FACTOR), where=where),
        write.say(
            "A weight other than 0 or 1 rises exactly when its Bayes factor exceeds 1. That depends on the spread of "
            "each component as well as on its distance from the data, and high prior odds can outweigh a small Bayes "
            "factor."
        ),
        general=True,
    )


def _mixture_step(write: Writer) -> Step:
    one_term = Mixture((Weighted(UPDATED_WEIGHT, Placeholder(POSTERIOR)),)).definition(X)
    return write.step(
        "mixture",
        "The posterior mixture",
        write.say("The posterior is the mixture of the components’ posteriors, with the posterior weights:"),
        write.show(equal(WHOLE_POSTERIOR(), Total(one_term)), CDF_EQUATION),
        write.say(
            "Every probability is read from the distribution function {}. The median and the ends of the credible "
            "interval are its quantiles, found numerically; they are not averages of the components’ quantiles.",
            real(WHOLE_CDF.latex),
        ),
        general=True,
    )


def _moments_step(write: Writer) -> Step:
    return write.step(
        "moments",
        "Mean and variance of the mixture",
        write.say(
            "The posterior mean {} is the weighted mean of the components’ means. By the law of total variance, the "
            "posterior variance {} is the variance within the components plus that between them:",
            *(MEAN, VARIANCE),
        ),
        write.show(MEAN_EQUATION, VARIANCE_EQUATION),
        write.say("The second sum is large when the data leave open which of two distant components holds."),
        general=True,
    )


def mixture_steps(write: Writer, arms: Sequence[ReducedArm]) -> Iterator[Step]:
    """For the arms that have several components, if there are any."""
    if not arms:
        return
    about_components = write.about(*(numbered.averaged() for numbered in components_of(*arms)))
    about_arms = write.about(*map(EquationSubject, arms))
    has_groups = any(len(members) > 1 for arm in arms for members in arm.by_name.values())
    yield _weights_step(about_components, has_groups)
    yield _odds_step(write)
    yield _mixture_step(about_arms)
    yield _moments_step(about_arms)
