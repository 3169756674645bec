"""A count of events in a time at risk."""

import sympy as sp

from borrowspec.distributions.families import GAMMA, a, b
from borrowspec.expressions.domains import COUNT, NON_NEGATIVE
from borrowspec.expressions.scales import LOG
from borrowspec.expressions.special import Factorial, GammaRatio, Share
from borrowspec.expressions.symbols import EVENTS, EXPOSURE, X
from borrowspec.likelihoods.conjugate import DILUTION, MEAN, VARIANCE, ConjugateRule
from borrowspec.likelihoods.inputs import CountInputs, Key, PatientRows
from borrowspec.likelihoods.likelihood import Counts, Likelihood, Pivot, Words

_HALF = sp.S.Half

GAMMA_RULE = ConjugateRule(
    family=GAMMA,
    posterior=(a + EVENTS, b + EXPOSURE),
    predictive=GammaRatio(a, EVENTS) / Factorial(EVENTS) * Share(b, EXPOSURE) ** a * Share(EXPOSURE, b) ** EVENTS,
    predictive_title="negative binomial",
    size=b,
    matched=(MEAN**2 / VARIANCE, MEAN / VARIANCE),
    vague=(X / DILUTION, sp.Rational(1, DILUTION)),
)

POISSON = Likelihood(
    key="poisson",
    description="A count of events in a time at risk",
    inputs=CountInputs(
        outcome=Key("events", "the number of events", COUNT),
        size=Key("exposure", "the total time at risk", NON_NEGATIVE),
        planned_meaning="The planned total time at risk",
        patients=PatientRows(columns={"events": COUNT, "exposure": NON_NEGATIVE}, totals=lambda sums, rows: dict(sums)),
    ),
    scale=LOG,
    truths=NON_NEGATIVE,
    contrasts=("difference", "ratio"),
    outcome=EVENTS,
    size=EXPOSURE,
    outcomes=Counts(mean=EXPOSURE * X, variance=EXPOSURE * X),
    notation="Poisson",
    arguments=(EXPOSURE * X,),
    density=EXPOSURE**EVENTS * X**EVENTS * sp.exp(-EXPOSURE * X) / Factorial(EVENTS),
    information=X,
    estimate=EVENTS / EXPOSURE,
    centre=sp.log(EVENTS + _HALF) - sp.log(EXPOSURE),
    width=1 / sp.sqrt(EVENTS + _HALF),
    two_sided=EVENTS,
    words=Words(
        parameter="the event rate",
        parameters="event rates",
        axis="rate",
        data="a Poisson count of events",
        outcome=("event", "events"),
        preposition="over",
        unit=("unit of exposure", "units of exposure"),
        assumptions="The data are the number of events {} over a total exposure {}. Events are taken to occur "
        "independently and at a constant rate, with no overdispersion.",
    ),
    conjugate=GAMMA_RULE,
    pivot=Pivot(GAMMA, below=(EVENTS + 1, EXPOSURE), above=(EVENTS, EXPOSURE)),
    log_concave=True,
    light_tails=True,
)
