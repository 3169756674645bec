"""What holds for any mixture, whether over named components or over the nodes of an integral."""

from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import positive, real
from borrowspec.likelihoods.conjugate import MEAN

WEIGHT, PREDICTIVE = positive("w_{k}"), positive("f_{k}")
"""Component k's probability, and its prior predictive density or mass at the data."""

MIXTURE_PREDICTIVE = Total(WEIGHT * PREDICTIVE)
POSTERIOR_WEIGHT = WEIGHT * PREDICTIVE / MIXTURE_PREDICTIVE

REST_WEIGHT, REST_PREDICTIVE = positive("w_{-k}"), positive("f_{-k}")
"""The same for all the other components, taken as one."""

BAYES_FACTOR = PREDICTIVE / REST_PREDICTIVE
POSTERIOR_ODDS = WEIGHT / REST_WEIGHT * BAYES_FACTOR

TAIL = positive("F_{k}")
MIXTURE_TAIL = Total(WEIGHT * TAIL)

COMPONENT_MEAN, COMPONENT_VARIANCE = real("E_{k}"), positive("V_{k}")
MIXTURE_MEAN = Total(WEIGHT * COMPONENT_MEAN)
WITHIN = Total(WEIGHT * COMPONENT_VARIANCE)
BETWEEN = Total(WEIGHT * (COMPONENT_MEAN - MEAN) ** 2)
MIXTURE_VARIANCE = WITHIN + BETWEEN
