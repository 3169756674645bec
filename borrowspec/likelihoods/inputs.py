"""What a user gives for a likelihood: the keys of its planned size, of its data, and of its tables.

The schema, the readers of tables and the checks of data are all made from these declarations.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Protocol

import sympy as sp

from borrowspec.expressions.domains import REAL, Domain
from borrowspec.expressions.parser import Tree
from borrowspec.expressions.symbols import datum

Formulas = Mapping[sp.Symbol, sp.Expr]

WHY_SIZE = "the actual size is needed here, as it may differ from the planned one"
BINARY = Domain("1 or 0", 0, 1, closed=True, whole=True)


@dataclass(frozen=True)
class Key:
    """A key that takes a number."""

    name: str
    meaning: str
    """What an editor shows on hover."""
    domain: Domain = REAL
    is_interval: bool = False
    """Whether it takes a list [low, high]."""
    may_be_uncertain: bool = False
    """For a key of the plan: whether a hyperparameter may stand in it, as a nuisance parameter."""

    @property
    def symbol(self) -> sp.Symbol:
        return datum(self.name)


@dataclass(frozen=True)
class PatientRows:
    """What a table holds for each patient, and how the rows add up."""

    columns: Mapping[str, Domain]
    totals: Callable[[Mapping[str, Tree], Fraction], dict[str, Tree]]
    """From the sum of each column and the number of rows, to the data as a scenario would state them."""
    other_headers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a column, the other headers that it is known by."""
    squared: tuple[str, ...] = ()
    """The columns whose sum of squares `totals` gets too, under "NAME squared"."""
    negations: Mapping[str, str] = field(default_factory=dict)
    """For a column of 1 and 0, another that may stand in its place: 0 there means 1, and any higher count means 0."""


class Entry(Protocol):
    """One group's data, as a user typed them. After reporting a mistake, a method returns NaN."""

    def given(self, *keys: str) -> list[str]:
        """Those of the keys that were typed."""

    def value(self, key: Key) -> sp.Expr:
        """The value under a key, which must lie in its domain."""

    def interval(self, key: Key, domain: Domain) -> tuple[sp.Expr, sp.Expr]:
        """Both ends of the interval under a key, which must lie in this domain."""

    def sd_from_interval(self, centre: sp.Expr, ends: tuple[sp.Expr, sp.Expr], advice: str) -> sp.Expr:
        """The sd for which `ends` are the interval `ci` at `ci_level`. The advice is for one that is off centre."""

    def require(self, value: sp.Expr, domain: Domain, message: str, key: str | None = None) -> None:
        """Reports a mistake, as `refuse` does, wherever the value leaves the domain."""

    def refuse(self, message: str, key: str | None = None) -> sp.Expr:
        """Reports a mistake at the value of a key, or else at the whole entry."""


class Inputs(ABC):
    """The keys of one likelihood, and how their values become its outcome and its size."""

    planned: tuple[Key, ...]
    """The keys under the likelihood's name in a spec."""
    ways_to_plan: tuple[tuple[str, ...], ...]
    """Each set of those keys that gives a size."""
    data: tuple[Key, ...]
    """The keys of one group's data."""
    study_only: tuple[Key, ...] = ()
    """The further keys of a historical study."""
    amount: Key
    """The key of the data that counts patients or exposure. There are no data where it is 0."""
    study_columns: Mapping[str, Domain]
    """The numbers in a table of studies, with the values that they may take."""
    patients: PatientRows

    @property
    def planned_amount(self) -> Key:
        """The key by which a plan counts patients or exposure."""
        return self.amount

    @abstractmethod
    def read(self, entry: Entry, planned: Formulas, sd: sp.Expr | None) -> Formulas:
        """The data by their symbols. A size that the entry lacks is taken from `planned`, or else refused."""

    @abstractmethod
    def is_complete(self, entry: Entry) -> bool:
        """Whether the entry gives both an outcome and a size."""

    def implies_amount(self, entry: Entry) -> bool:
        """Whether any amount that `read` gives for this entry measures information, and counts no patients."""
        return False

    def implied_sizes(self, given: Mapping[str, Callable[[], sp.Expr]]) -> dict[str, Callable[[], sp.Expr]]:
        """The planned sizes that follow from those `given`. All are worked out on first use."""
        return {}

    def sizes_at(self, amount: sp.Expr, sd: sp.Expr | None) -> Formulas:
        """The planned sizes by their symbols, with so many patients or so much exposure in place of the plan's."""
        return {self.amount.symbol: amount}

    def unplanned_names(self, planned: Formulas) -> dict[str, str]:
        """The names that a prior could use if the size were planned in another way, each with the advice."""
        return {}

    def why_no_patients(self, planned: Formulas) -> str | None:
        """The message that refuses a table of patients, if a size that is planned in this way does not allow one."""
        return None


class CountInputs(Inputs):
    """A count with its size, each under one key. The size is planned under the same key."""

    def __init__(self, outcome: Key, size: Key, planned_meaning: str, patients: PatientRows) -> None:
        self.outcome = outcome
        self.amount = size
        self.planned = (Key(size.name, planned_meaning, size.domain),)
        self.ways_to_plan = ((size.name,),)
        self.data = (outcome, size)
        self.study_columns = {key.name: key.domain for key in self.data}
        self.patients = patients

    def read(self, entry: Entry, planned: Formulas, sd: sp.Expr | None) -> Formulas:
        if entry.given(self.amount.name):
            size = entry.value(self.amount)
        elif self.amount.symbol in planned:
            size = planned[self.amount.symbol]
        else:
            size = entry.refuse(f"'{self.amount.name}' is missing: {WHY_SIZE}")
        if entry.given(self.outcome.name):
            count = entry.value(self.outcome)
        elif size == 0:
            count = sp.S.Zero
        else:
            count = entry.refuse(f"'{self.outcome.name}' is missing; add it")
        return {self.outcome.symbol: count, self.amount.symbol: size}

    def is_complete(self, entry: Entry) -> bool:
        return bool(entry.given(self.outcome.name) and entry.given(self.amount.name))
