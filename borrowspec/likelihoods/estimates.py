"""The ways in which a user may give an estimate and its standard error."""

from collections.abc import Callable, Mapping
from fractions import Fraction

import sympy as sp

from borrowspec.errors import listing
from borrowspec.expressions.domains import COUNT, NON_NEGATIVE, POSITIVE, REAL, Domain
from borrowspec.expressions.parser import Call, Tree, folded
from borrowspec.expressions.symbols import ESTIMATE, SE, N
from borrowspec.likelihoods.inputs import WHY_SIZE, Entry, Formulas, Inputs, Key, PatientRows

_ESTIMATE = Key("estimate", "the estimate")
_RATIO = Key("ratio", "a ratio, whose log is the estimate; `ci` is then an interval for the ratio", POSITIVE)
_SE = Key("se", "the standard error of the estimate", POSITIVE)
_CI = Key("ci", "a confidence interval [low, high], in place of `se`", is_interval=True)
_CI_LEVEL = Key("ci_level", "the level of `ci`; 0.95 unless given")
_SD = Key("sd", "the sd of one observation, if not the planned one; with an unknown sd, the sample sd", POSITIVE)
_N = Key("n", "the number of patients", NON_NEGATIVE)
_VARIANCE = Key("variance", "the variance of the estimate, in place of `se`", POSITIVE)

_STUDY_COLUMNS = {
    "estimate": REAL,
    "ratio": POSITIVE,
    "se": POSITIVE,
    "variance": POSITIVE,
    "ci_lower": REAL,
    "ci_upper": REAL,
    "ci_level": Domain("a level such as 0.95 or 95%", 0, 100),
    "sd": POSITIVE,
    "n": COUNT,
}


def _standard_error(sd: sp.Expr, n: sp.Expr) -> sp.Expr:
    return sp.oo if n == 0 else sd / sp.sqrt(n)


def _sample_mean(sums: Mapping[str, Tree], rows: Fraction) -> dict[str, Tree]:
    return {"estimate": folded(Call("*", (sums["outcome"], 1 / rows))), "n": rows}


def _read_estimate(entry: Entry, n: sp.Expr | None) -> sp.Expr:
    if entry.given("ratio"):
        return sp.log(entry.value(_RATIO), evaluate=False)
    if entry.given("estimate"):
        return entry.value(_ESTIMATE)
    if n == 0:
        return sp.S.Zero
    return entry.refuse("'estimate' is missing; add it")


def _error_from_interval(entry: Entry, estimate: sp.Expr) -> sp.Expr:
    if entry.given("ratio"):
        low, high = entry.interval(_CI, POSITIVE)
        logs = sp.log(low, evaluate=False), sp.log(high, evaluate=False)
        return entry.sd_from_interval(estimate, logs, "check both")
    advice = "for a ratio and its interval, write 'ratio' in place of 'estimate'"
    return entry.sd_from_interval(estimate, entry.interval(_CI, REAL), advice)


def _sizes_from_patients(entry: Entry, n: sp.Expr | None, sd: sp.Expr | None) -> Formulas:
    if entry.given("sd"):
        sd = entry.value(_SD)
    if n is None or (sd is None and n != 0):
        return {SE: entry.refuse("a standard error needs both 'sd' and 'n'; add the other, or write 'se'")}
    return {SE: _standard_error(sd, n), N: n}


def _read_sizes(entry: Entry, data: Formulas, planned: Formulas, sd: sp.Expr | None) -> Formulas:
    """The standard error, and the number of patients if it comes from that. `data` hold the estimate and any n."""
    ways = entry.given("variance", "se", "ci", "sd")
    if len(ways) > 1:
        return {SE: entry.refuse(f"{listing(ways, 'and')} each set the standard error; keep one")}
    if entry.given("ci_level", "ci") == ["ci_level"]:
        return {SE: entry.refuse("'ci_level' has no effect without 'ci'; remove it", "ci_level")}
    if entry.given("variance"):
        return {SE: sp.sqrt(entry.value(_VARIANCE))}
    if entry.given("se"):
        return {SE: entry.value(_SE)}
    if entry.given("ci"):
        return {SE: _error_from_interval(entry, data[ESTIMATE])}
    if entry.given("sd", "n"):
        return _sizes_from_patients(entry, data.get(N, planned.get(N)), sd)
    if SE in planned:
        return planned
    others = "'ci'" if sd is None else "'ci', or n"
    return {SE: entry.refuse(f"'se' (or {others}) is missing: {WHY_SIZE}")}


class EstimateInputs(Inputs):
    """An estimate, or a ratio whose log it is, with a standard error, an interval, or an sd and a sample size."""

    planned = (
        Key("se", "The planned standard error of the estimate", POSITIVE),
        Key("sd", "The sd of one observation: known, or else a hyperparameter", POSITIVE, may_be_uncertain=True),
        Key("n", "The planned number of patients", NON_NEGATIVE),
    )
    ways_to_plan = (("se",), ("sd", "n"))
    data = (_ESTIMATE, _RATIO, _SE, _CI, _CI_LEVEL, _SD, _N)
    study_only = (_VARIANCE,)
    amount = _N
    study_columns = _STUDY_COLUMNS
    patients = PatientRows({"outcome": REAL}, _sample_mean, other_headers={"outcome": ("response",)})

    def read(self, entry: Entry, planned: Formulas, sd: sp.Expr | None) -> Formulas:
        data = {N: entry.value(_N)} if entry.given("n") else {}
        if len(entry.given("estimate", "ratio")) > 1:
            return {ESTIMATE: entry.refuse("both 'estimate' and 'ratio' are given; keep one")}
        data[ESTIMATE] = _read_estimate(entry, data.get(N))
        data.update(_read_sizes(entry, data, planned, sd))
        if N not in data and sd is not None:
            data[N] = (sd / data[SE]) ** 2
        return data

    def is_complete(self, entry: Entry) -> bool:
        return bool(entry.given("estimate", "ratio") and entry.given("variance", "se", "ci", "n"))

    def implies_amount(self, entry: Entry) -> bool:
        return bool(entry.given("variance", "se", "ci")) and not entry.given("n")

    def implied_sizes(self, given: Mapping[str, Callable[[], sp.Expr]]) -> dict[str, Callable[[], sp.Expr]]:
        if given.keys() != {"sd", "n"}:
            return {}
        return {"se": lambda: _standard_error(given["sd"](), given["n"]())}

    def sizes_at(self, amount: sp.Expr, sd: sp.Expr | None) -> Formulas:
        return {N: amount, SE: _standard_error(sd, amount)}

    def unplanned_names(self, planned: Formulas) -> dict[str, str]:
        if N in planned:
            return {}
        advice = "give the likelihood as 'sd' and 'n', not 'se'"
        return dict.fromkeys(("likelihood.sd", "likelihood.n", "data.n"), advice)

    def why_no_patients(self, planned: Formulas) -> str | None:
        if N in planned:
            return None
        return "'patients' needs the sd of one observation; write the likelihood with 'sd' and 'n' in place of 'se'"
