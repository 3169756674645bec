"""Overdispersed counts of events: their total at the planned follow-up, or each patient's in a time of their own."""

import sympy as sp

from borrowspec.expressions.domains import COUNT, NON_NEGATIVE, POSITIVE
from borrowspec.expressions.scales import LOG
from borrowspec.expressions.special import Factorial, GammaRatio, Share
from borrowspec.expressions.symbols import EVENTS, N, X
from borrowspec.likelihoods.inputs import CountInputs, Key, PatientRows
from borrowspec.likelihoods.likelihood import Counts, Likelihood, Words
from borrowspec.likelihoods.poisson import POISSON
from borrowspec.likelihoods.rows import RowDensity, column_symbol
from borrowspec.likelihoods.settings import SettingKey

FOLLOW_UP = SettingKey(
    "follow_up", "The planned time at risk of each patient", POSITIVE, latex="t", words="a follow-up of {} each"
)
DISPERSION = SettingKey(
    "dispersion",
    "The k for which a patient's count with mean m has variance m + k m^2",
    POSITIVE,
    may_be_uncertain=True,
    latex=r"\kappa",
    words="a dispersion of {}",
)

_HALF = sp.S.Half
_TIME, _K = FOLLOW_UP.symbol, DISPERSION.symbol
_ODDS = _K * _TIME * X
"""One patient's variance over the mean, less 1."""


_TOTAL_DENSITY = (
    GammaRatio(N / _K, EVENTS) / Factorial(EVENTS) * Share(1, _ODDS) ** (N / _K) * Share(_ODDS, 1) ** EVENTS
)
_ONE_PATIENT = {N: sp.S.One, EVENTS: column_symbol("events"), _TIME: column_symbol("exposure")}

NEGATIVE_BINOMIAL = Likelihood(
    key="negative_binomial",
    description="Overdispersed counts of events, such as relapses or exacerbations",
    inputs=CountInputs(
        outcome=Key("events", "the number of events", COUNT),
        size=Key("n", "the number of patients", COUNT),
        planned_meaning="The planned number of patients",
        patients=PatientRows(
            columns={"events": COUNT, "exposure": NON_NEGATIVE},
            totals=lambda sums, rows: {"events": sums["events"], "n": rows},
        ),
    ),
    settings=(FOLLOW_UP, DISPERSION),
    history=POISSON,
    scale=LOG,
    truths=NON_NEGATIVE,
    contrasts=("difference", "ratio"),
    outcome=EVENTS,
    size=N,
    outcomes=Counts(mean=N * _TIME * X, variance=N * _TIME * X * (1 + _ODDS)),
    notation="NegBin",
    arguments=(N / _K, 1 / (1 + _ODDS)),
    density=_TOTAL_DENSITY,
    information=_TIME * X / (1 + _ODDS),
    estimate=EVENTS / (N * _TIME),
    centre=sp.log(EVENTS + _HALF) - sp.log(N * _TIME),
    width=sp.sqrt(1 / (EVENTS + _HALF) + _K / N),
    two_sided=EVENTS,
    words=Words(
        parameter="the event rate",
        parameters="event rates",
        axis="rate",
        data="a negative binomial count of events",
        outcome=("event", "events"),
        preposition="among",
        unit=("patient", "patients"),
        assumptions="The data are the total number of events {} among {} patients, each followed for a time {}. Their "
        "counts are taken to be independent and negative binomial, with a dispersion {}: a count’s variance exceeds "
        "its mean by the dispersion times the square of that mean. The total is then negative binomial too.",
    ),
    rows=RowDensity(
        columns=("events", "exposure"),
        density=_TOTAL_DENSITY.xreplace(_ONE_PATIENT),
        planned={column_symbol("exposure"): _TIME},
        assumptions="Each patient has a count {} in a time at risk {}. The counts are taken to be independent and "
        "negative binomial, each with the rate times that time as its mean.",
    ),
    log_concave=True,
)
