"""Survival times under a constant hazard. The number of events and the total time at risk hold all that they say."""

from dataclasses import replace

import sympy as sp

from borrowspec.distributions.families import a, b
from borrowspec.expressions.domains import COUNT, NON_NEGATIVE
from borrowspec.expressions.special import GammaRatio, Share
from borrowspec.expressions.symbols import EVENTS, EXPOSURE, N, X
from borrowspec.likelihoods.inputs import Entry, Formulas, Inputs, Key
from borrowspec.likelihoods.likelihood import SurvivalTimes, Words
from borrowspec.likelihoods.poisson import GAMMA_RULE, POISSON
from borrowspec.likelihoods.survival import TIMES_TO_EVENT, TIMING

_EVENTS = Key("events", "the number of events", COUNT)
_EXPOSURE = Key("exposure", "the total time at risk", NON_NEGATIVE)
_N = Key("n", "the number of patients", COUNT)


class _SurvivalInputs(Inputs):
    """A number of patients is planned. The data are their events and their time at risk, which no plan fixes."""

    planned = (Key("n", "The planned number of patients", COUNT),)
    ways_to_plan = (("n",),)
    data = (_EVENTS, _EXPOSURE, _N)
    amount = _EXPOSURE
    patients = TIMES_TO_EVENT

    @property
    def planned_amount(self) -> Key:
        return _N

    def read(self, entry: Entry, planned: Formulas, sd: sp.Expr | None) -> Formulas:
        patients = {N: entry.value(_N)} if entry.given("n") else {}
        if entry.given("exposure"):
            exposure = entry.value(_EXPOSURE)
        elif patients.get(N, planned.get(N)) == 0:
            exposure = sp.S.Zero
        else:
            exposure = entry.refuse("'exposure' is missing; add the total time at risk, or give a table of 'patients'")
        if entry.given("events"):
            events = entry.value(_EVENTS)
        elif exposure == 0:
            events = sp.S.Zero
        else:
            events = entry.refuse("'events' is missing; add it")
        if patients:
            message = "there are more events than patients, who have at most one each; correct 'events' or 'n'"
            entry.require(patients[N] - events, NON_NEGATIVE, message)
        if patients.get(N) == 0:
            entry.require(-exposure, NON_NEGATIVE, "there is no time at risk without patients; correct 'n'")
        return {EVENTS: events, EXPOSURE: exposure, **patients}

    def is_complete(self, entry: Entry) -> bool:
        return bool(entry.given("events") and entry.given("exposure"))

    def sizes_at(self, amount: sp.Expr, sd: sp.Expr | None) -> Formulas:
        return {N: amount}

    def unplanned_names(self, planned: Formulas) -> dict[str, str]:
        return {
            "likelihood.exposure": "the time at risk is not planned; write 'data.exposure'",
            "data.n": "survival data need not state their number of patients; write 'data.events' or 'data.exposure'",
        }


EXPONENTIAL = replace(
    POISSON,
    key="exponential",
    description="Survival times under a constant hazard",
    inputs=_SurvivalInputs(),
    settings=TIMING,
    history=POISSON,
    outcomes=SurvivalTimes(mean=EXPOSURE * X, variance=EXPOSURE * X),
    notation="Exp",
    arguments=(X,),
    density=X**EVENTS * sp.exp(-EXPOSURE * X),
    words=Words(
        parameter="the hazard",
        parameters="hazards",
        axis="hazard",
        data="exponential survival times",
        outcome=("event", "events"),
        preposition="over",
        unit=("unit of time at risk", "units of time at risk"),
        assumptions="The data are survival times, with {} events in a total time at risk {}. The times are taken to "
        "be independent and to have one constant hazard, and censoring to say nothing about that hazard.",
    ),
    conjugate=replace(
        GAMMA_RULE,
        predictive=GammaRatio(a, EVENTS) * Share(b, EXPOSURE) ** a * (b + EXPOSURE) ** -EVENTS,
        predictive_title="multivariate Lomax",
    ),
)
