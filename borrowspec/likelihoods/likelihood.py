"""What it takes to declare the likelihood of one parameter.

Formulas are SymPy expressions in X, the parameter on its own scale, in the symbols `outcome` and `size`, and in
those of any `settings`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sympy as sp

from borrowspec.distributions.family import Family
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.domains import Domain
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import X
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.likelihoods.inputs import Inputs
from borrowspec.likelihoods.rows import RowDensity
from borrowspec.likelihoods.settings import SettingKey

_MOST_PER_UNIT = 10**100


@dataclass(frozen=True)
class Outcomes:
    """What a group's outcome can be. It is `Counts`, `Estimates`, `SurvivalTimes` or `OnlyRows`."""

    mean: sp.Expr
    variance: sp.Expr
    most: sp.Expr = sp.oo
    """The highest outcome, in terms of the size."""

    @property
    def is_bounded(self) -> bool:
        return bool(self.most != sp.oo)


class Counts(Outcomes):
    """Outcomes that are whole numbers from 0. Those of the parts of a trial add up to that of the whole."""


class Estimates(Outcomes):
    """Outcomes that are normal around the parameter, with the size as their standard error."""


class SurvivalTimes(Outcomes):
    """Outcomes that count events, with the total time at risk as their size. The size is then as random as they are.

    No sum goes over such outcomes. The moments, and any pivot, are those of the count in a repeat of the trial that
    goes on until it has the same time at risk. That count has the likelihood's `history`.
    """


class OnlyRows(Outcomes):
    """Data that no outcome sums up. They have no design, no predictive tails and no effective sample size."""


@dataclass(frozen=True)
class Pivot:
    """The tails of an outcome Y that rises with the parameter, as probabilities of a variable U of this family."""

    family: Family
    below: tuple[sp.Expr, ...]
    """The parameters for which P(Y <= y | X) = P(U >= X)."""
    above: tuple[sp.Expr, ...]
    """The parameters for which P(Y >= y | X) = P(U <= X)."""


@dataclass(frozen=True)
class Ancillary:
    """The density of the rest of the data, given the outcome. It is free of the parameter, but not of the settings."""

    statistic: sp.Symbol
    """The datum that sums those data up. Where there are too few data to have it, the density does not depend on it."""
    density: sp.Expr
    """A product of factors that are never negative. It holds for data that are not empty."""
    whole: sp.Expr
    """The density of all the data, which is this one times that of the outcome."""
    words: str
    """The derivation's sentence before both, with {} for the amount, the statistic, this factor and the parameter."""


@dataclass(frozen=True)
class Words:
    """What reports and messages call things. The examples are those of the binomial likelihood."""

    parameter: str
    """As in "the parameter is the probability of an event"."""
    parameters: str
    """As in "the difference in event probabilities"."""
    axis: str
    """The parameter on a figure's axis: "probability"."""
    data: str
    """As in "the data are a binomial count of events among 20 patients", up to the preposition."""
    outcome: tuple[str, str]
    """In the singular and the plural: "event" and "events"."""
    preposition: str
    """What joins an outcome to its size: "among"."""
    unit: tuple[str, str]
    """What a size counts, in the singular and the plural: "patient" and "patients"."""
    assumptions: str
    """The derivation's sentences about the data, with {} for each of `Likelihood.data_symbols`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Likelihood:
    """The distribution of one outcome, given its size and one parameter."""

    key: str
    """Its name in a spec."""
    description: str
    """What an editor shows on hover."""
    inputs: Inputs
    """The keys of its planned size, its data and its tables."""
    settings: tuple[SettingKey, ...] = ()
    """What is planned beside the size, such as a follow-up or a dispersion."""
    implied: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    """The symbols of `density` that are no data, but follow from the data and an uncertain setting."""
    ancillary: Ancillary | None = None
    history: "Likelihood | None" = None
    """The likelihood whose form structures and historical studies take, if it is not this one."""
    scale: Scale
    """The range of the parameter, and its working scale."""
    truths: Domain
    """The true values that a design may give the parameter."""
    contrasts: tuple[str, ...]
    """The ways in which two arms may be compared."""

    outcome: sp.Symbol
    size: sp.Symbol
    outcomes: Outcomes

    notation: str
    arguments: tuple[sp.Expr, ...]
    """The outcome is distributed as `notation(arguments)`."""
    density: sp.Expr
    """Of the outcome, written as a product of factors that are never negative, so that it can be evaluated in logs."""
    information: sp.Expr
    """Fisher information on the working scale, in one patient (of unit sd) or one unit of exposure."""
    estimate: sp.Expr
    """Of the parameter, from these data alone."""
    centre: sp.Expr
    width: sp.Expr
    """A normal approximation on the working scale, finite even for an empty cell. It only places nodes."""
    two_sided: sp.Expr
    """Positive for data whose likelihood falls off on both sides of the working scale, and otherwise zero."""
    words: Words

    rows: RowDensity | None = None
    """For a table of patients that says more than its totals: the density of one row, which such data then have."""
    conjugate: ConjugateRule | None = None
    """Without one, every posterior is integrated, and `elir` is the only effective sample size."""
    pivot: Pivot | None = None
    """Without one, tail probabilities are sums over the counts."""
    log_concave: bool = False
    """On the working scale. It allows a quicker integrator, which looks for one peak only."""
    light_tails: bool = False
    """Whether it falls off faster than any power of the parameter, so that every posterior moment exists."""

    def __post_init__(self) -> None:
        # The data's share in the posterior mean and the prior's size in patients are printed for every conjugate rule.
        if self.conjugate and self.outcomes.mean not in (X, self.size * X):
            raise ValueError(f"'{self.key}' may have a conjugate rule only if its outcome's mean is X or size * X")

    @cached_property
    def data_symbols(self) -> tuple[sp.Symbol, ...]:
        """All that the density takes beside the parameter: the outcome, the size, and each setting that it uses."""
        return self.outcome, self.size, *(key.symbol for key in self.settings if self.density.has(key.symbol))

    def settings_in(self, data: Values) -> dict[sp.Symbol, Any]:
        """The values of its settings, out of an arm's sizes or data."""
        return {key.symbol: data[key.symbol] for key in self.settings if key.symbol in data}

    @property
    def is_normal(self) -> bool:
        """Whether the outcome is an estimate, so that the likelihood has the shape of a normal density."""
        return isinstance(self.outcomes, Estimates)

    @property
    def is_survival(self) -> bool:
        """Whether the data are survival times, whose size no plan fixes."""
        return isinstance(self.outcomes, SurvivalTimes)

    @property
    def has_totals(self) -> bool:
        """Whether there is an outcome that data can be given as."""
        return not isinstance(self.outcomes, OnlyRows)

    @property
    def has_count(self) -> bool:
        """Whether the outcome is a whole number from 0."""
        return isinstance(self.outcomes, Counts | SurvivalTimes)

    @property
    def in_repeat(self) -> "Likelihood":
        """The one whose density is the distribution of the outcome, in a repeat of the trial at the same size."""
        return self.history if self.history and self.is_survival else self

    @property
    def count_limit(self) -> sp.Expr:
        """A finite formula in the size that no count exceeds. Even a count without a bound is 0 at a size of 0."""
        return self.outcomes.most if self.outcomes.is_bounded else _MOST_PER_UNIT * self.size

    @property
    def empty_size(self) -> float:
        """The size of data that say nothing: no patients, or an infinite standard error."""
        return float("inf") if self.is_normal else 0.0
