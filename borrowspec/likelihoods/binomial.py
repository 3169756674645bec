"""A count of patients with an event."""

import sympy as sp

from borrowspec.distributions.families import BETA, a, b
from borrowspec.expressions.domains import COUNT, PROBABILITY
from borrowspec.expressions.scales import LOGIT
from borrowspec.expressions.special import BetaRatio, Choose
from borrowspec.expressions.symbols import EVENTS, N, X
from borrowspec.likelihoods.conjugate import DILUTION, MEAN, VARIANCE, ConjugateRule
from borrowspec.likelihoods.inputs import BINARY, CountInputs, Key, PatientRows
from borrowspec.likelihoods.likelihood import Counts, Likelihood, Pivot, Words

_HALF = sp.S.Half
_MATCHED_SIZE = MEAN * (1 - MEAN) / VARIANCE - 1

BINOMIAL = Likelihood(
    key="binomial",
    description="A count of patients with an event",
    inputs=CountInputs(
        outcome=Key("events", "the number of events", COUNT),
        size=Key("n", "the number of patients", COUNT),
        planned_meaning="The planned number of patients",
        patients=PatientRows(
            columns={"outcome": BINARY},
            totals=lambda sums, rows: {"events": sums["outcome"], "n": rows},
            other_headers={"outcome": ("event", "response", "responder")},
        ),
    ),
    scale=LOGIT,
    truths=PROBABILITY,
    contrasts=("difference", "ratio", "odds_ratio"),
    outcome=EVENTS,
    size=N,
    outcomes=Counts(mean=N * X, variance=N * X * (1 - X), most=N),
    notation="Binomial",
    arguments=(N, X),
    density=Choose(N, EVENTS) * X**EVENTS * (1 - X) ** (N - EVENTS),
    information=X * (1 - X),
    estimate=EVENTS / N,
    centre=sp.log(EVENTS + _HALF) - sp.log(N - EVENTS + _HALF),
    width=sp.sqrt(1 / (EVENTS + _HALF) + 1 / (N - EVENTS + _HALF)),
    two_sided=EVENTS * (N - EVENTS),
    words=Words(
        parameter="the probability of an event",
        parameters="event probabilities",
        axis="probability",
        data="a binomial count of events",
        outcome=("event", "events"),
        preposition="among",
        unit=("patient", "patients"),
        assumptions="The data are the number of events {} in a sample of size {}. The outcomes are taken to be "
        "independent, each with the same probability of an event.",
    ),
    conjugate=ConjugateRule(
        family=BETA,
        posterior=(a + EVENTS, b + N - EVENTS),
        predictive=Choose(N, EVENTS) * BetaRatio(a, b, EVENTS, N - EVENTS),
        predictive_title="beta-binomial",
        size=a + b,
        matched=(MEAN * _MATCHED_SIZE, (1 - MEAN) * _MATCHED_SIZE),
        vague=(X / DILUTION, (1 - X) / DILUTION),
    ),
    pivot=Pivot(BETA, below=(EVENTS + 1, N - EVENTS), above=(EVENTS, N - EVENTS + 1)),
    log_concave=True,
    light_tails=True,
)
