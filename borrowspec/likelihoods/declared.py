"""A likelihood that the spec declares, by the log density of one patient's row."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from borrowspec.expressions.domains import COUNT, REAL
from borrowspec.expressions.symbols import N, X
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.inputs import Entry, Formulas, Inputs, Key, PatientRows
from borrowspec.likelihoods.likelihood import Likelihood, OnlyRows, Words
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.likelihoods.poisson import POISSON
from borrowspec.likelihoods.rows import RowDensity
from borrowspec.likelihoods.settings import NamedSetting

SUPPORTS = {"real": NORMAL_LIKELIHOOD, "positive": POISSON, "unit": BINOMIAL}
"""Each with the likelihood that has such a parameter. It lends its scale, its contrasts and its form of history."""

_N = Key("n", "the number of patients", COUNT)


class _RowInputs(Inputs):
    """A table with these columns. The only total is the number of its rows, which a plan may state."""

    planned = (Key("n", "The planned number of patients, which only looks need", COUNT),)
    ways_to_plan = ((), ("n",))
    data = (_N,)
    amount = _N

    def __init__(self, columns: Sequence[str]) -> None:
        self.patients = PatientRows(dict.fromkeys(columns, REAL), totals=lambda sums, rows: {"n": rows})

    def read(self, entry: Entry, planned: Formulas, sd: sp.Expr | None) -> Formulas:
        return {N: entry.value(_N) if entry.given("n") else planned.get(N, sp.S.One)}

    def is_complete(self, entry: Entry) -> bool:
        return bool(entry.given("n"))


DECLARED = Likelihood(
    key="declared",
    description="Any likelihood of independent patients, given by the log density of one row of their table",
    inputs=_RowInputs(()),
    scale=NORMAL_LIKELIHOOD.scale,
    truths=REAL,
    contrasts=(),
    # These formulas are those of a total, and serve only for an arm without patients.
    outcome=N,
    size=N,
    outcomes=OnlyRows(mean=N, variance=sp.S.Zero),
    notation="",
    arguments=(),
    density=sp.S.One,
    information=sp.nan,
    estimate=sp.nan,
    centre=sp.S.Zero,
    width=sp.oo,
    two_sided=sp.S.Zero,
    words=Words(
        parameter="the unknown in the declared density",
        parameters="values of the parameter",
        axis="parameter",
        data="the rows of a table of patients",
        outcome=("patient", "patients"),
        preposition="of",
        unit=("patient", "patients"),
        assumptions="",
    ),
)
"""What all declared likelihoods share. `declared_likelihood` makes one."""


def declared_likelihood(support: str, columns: Sequence[str], log_density: sp.Expr) -> Likelihood:
    """`log_density` is in X, the `column_symbol` of each column, and names of the spec, which become its settings."""
    like = SUPPORTS[support]
    rows = RowDensity(tuple(columns), sp.exp(log_density, evaluate=False))
    names = sorted(symbol.name for symbol in log_density.free_symbols - {X, *rows.symbols})
    return replace(
        DECLARED,
        inputs=_RowInputs(columns),
        settings=tuple(NamedSetting(name, "", latex="", words="") for name in names),
        history=like,
        scale=like.scale,
        truths=like.truths,
        contrasts=like.contrasts,
        rows=rows,
    )
