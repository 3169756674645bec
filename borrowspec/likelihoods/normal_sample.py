"""Normal observations whose sd is unknown: what `normal` means once a hyperparameter stands in its `sd`.

Given the true sd, their mean is an estimate with a known standard error, so the normal likelihood's formulas hold.
The spread of the observations about that mean is a further factor, which bears on the sd alone.
"""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

import sympy as sp

from borrowspec.expressions.domains import COUNT, NON_NEGATIVE, POSITIVE, REAL
from borrowspec.expressions.parser import Call, Tree, folded
from borrowspec.expressions.symbols import ESTIMATE, SE, N, X
from borrowspec.likelihoods.inputs import WHY_SIZE, Entry, Formulas, Inputs, Key, PatientRows
from borrowspec.likelihoods.likelihood import Ancillary
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.likelihoods.settings import SettingKey

TRUE_SD = SettingKey("true_sd", "The sd of one observation", POSITIVE, latex=r"\sigma", words="an unknown true sd {}")

_ESTIMATE = Key("estimate", "the sample mean")
_SD = Key("sd", "the sample sd", NON_NEGATIVE)
_N = Key("n", "the number of patients", COUNT)
_SIGMA = TRUE_SD.symbol
_NORMALISER = sp.sqrt(2 * sp.pi) * _SIGMA
_SQUARES = (N - 1) * SAMPLE_SD**2
"""Of the observations about their mean."""


def _mean_and_sd(sums: Mapping[str, Tree], rows: Fraction) -> dict[str, Tree]:
    """The sums are exact, so their difference loses no digits."""
    total = sums["outcome"]
    data = {"estimate": folded(Call("*", (total, 1 / rows))), "n": rows}
    if rows > 1:
        squares = folded(Call("+", (sums["outcome squared"], folded(Call("*", (total, total, -1 / rows))))))
        data["sd"] = Call("sqrt", (folded(Call("*", (squares, 1 / (rows - 1)))),))
    return data


class _SampleInputs(Inputs):
    """The mean, the sample sd and the number of the observations."""

    planned = (Key("n", "The planned number of patients", COUNT),)
    ways_to_plan = (("n",),)
    data = (_ESTIMATE, _SD, _N)
    amount = _N
    patients = PatientRows(
        {"outcome": REAL}, _mean_and_sd, other_headers={"outcome": ("response",)}, squared=("outcome",)
    )

    def read(self, entry: Entry, planned: Formulas, sd: sp.Expr | None) -> Formulas:
        n = entry.value(_N) if entry.given("n") else planned.get(N)
        if n is None:
            return {ESTIMATE: entry.refuse(f"'n' is missing: {WHY_SIZE}")}
        if n != 0 and not entry.given("estimate"):
            return {ESTIMATE: entry.refuse("'estimate' is missing; add it")}
        data = {ESTIMATE: entry.value(_ESTIMATE) if entry.given("estimate") else sp.S.Zero, N: n}
        if not entry.given("sd"):
            entry.require(1 - n, NON_NEGATIVE, "the sample 'sd' is missing, and the true sd is unknown; add it")
            return data
        entry.require(
            n - 1, POSITIVE, "fewer than two observations have no sample 'sd'; remove it, or correct 'n'", "sd"
        )
        return data | {SAMPLE_SD: entry.value(_SD)}

    def is_complete(self, entry: Entry) -> bool:
        return bool(entry.given("estimate") and entry.given("n"))


NORMAL_SAMPLE = replace(
    NORMAL_LIKELIHOOD,
    inputs=_SampleInputs(),
    settings=(TRUE_SD,),
    history=NORMAL_LIKELIHOOD,
    implied={SE: _SIGMA / sp.sqrt(N)},
    ancillary=Ancillary(
        statistic=SAMPLE_SD,
        density=_NORMALISER ** (1 - N) * sp.exp(_SQUARES / (-2 * _SIGMA**2)) / sp.sqrt(N),
        whole=_NORMALISER**-N * sp.exp((_SQUARES + N * (ESTIMATE - X) ** 2) / (-2 * _SIGMA**2)),
        words="The density of the {} observations themselves depends on them only through that mean and their sample "
        "standard deviation {}, which counts as 0 for a single one. It is the likelihood above times a factor {} that "
        "does not involve {}:",
    ),
    words=replace(
        NORMAL_LIKELIHOOD.words,
        data="the mean and the sample sd of normal observations",
        assumptions="The observations are taken to be independent and normally distributed, with an unknown standard "
        "deviation. Given that, their mean {} is normal with standard error {}.",
    ),
)
