"""Data that come in groups: independent of one another, given the parameter and any nuisance variables."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp

from borrowspec.expressions.arrays import Values
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT
from borrowspec.expressions.symbols import V, X, datum, datum_name, real
from borrowspec.likelihoods.likelihood import Likelihood

TREATMENT, CONTROL = ARMS = ("treatment", "control")

CONTRASTS = {"difference": IDENTITY, "ratio": LOG, "odds_ratio": LOGIT}
"""Each contrast compares the arms by their difference on this scale."""

INTERCEPT = real(r"\alpha")
"""The control group's parameter in a regression, on the working scale."""


@dataclass(frozen=True)
class Group:
    """One outcome with its size, under a likelihood of one parameter."""

    likelihood: Likelihood
    name: str = ""
    """Empty if these are all the data of an arm."""
    predictor: sp.Expr | None = None
    """In a regression: the group's parameter on its working scale, in terms of the effect X and the INTERCEPT."""

    def symbol_of(self, symbol: sp.Symbol) -> sp.Symbol:
        """This group's own symbol for one of its likelihood's data."""
        if not self.name:
            return symbol
        return datum(f"{self.name}.{datum_name(symbol)}")

    @property
    def outcome(self) -> sp.Symbol:
        return self.symbol_of(self.likelihood.outcome)

    @property
    def size(self) -> sp.Symbol:
        return self.symbol_of(self.likelihood.size)

    @property
    def amount(self) -> sp.Symbol:
        """The datum that counts its patients or exposure. That is its size, unless the size is a standard error."""
        return self.symbol_of(self.likelihood.inputs.amount.symbol)

    @property
    def planned_amount(self) -> sp.Symbol:
        """What its plan counts. That is its amount, but for survival times, where it is the patients."""
        return self.symbol_of(self.likelihood.inputs.planned_amount.symbol)

    @property
    def symbols(self) -> dict[sp.Symbol, sp.Symbol]:
        """The likelihood's symbols of the outcome and the size, each with this group's in its place."""
        return {self.likelihood.outcome: self.outcome, self.likelihood.size: self.size}

    def data_in(self, data: Values) -> Values:
        """As much of its outcome, size and settings as an arm's `data` hold, under the symbols of its likelihood."""
        found = {symbol: data[in_group] for symbol, in_group in self.symbols.items() if in_group in data}
        return found | self.likelihood.settings_in(data)

    @property
    def whole(self) -> set[sp.Symbol]:
        """The data that must be whole numbers: a count, and a size that bounds it."""
        if not self.likelihood.has_count:
            return set()
        return {self.outcome, self.size} if self.likelihood.outcomes.is_bounded else {self.outcome}

    @property
    def parameter(self) -> sp.Expr:
        """The group's parameter on its own scale."""
        if self.predictor is None:
            return X
        return self.likelihood.scale.value.xreplace({V: self.predictor})


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression:
    """A treatment and a control group, whose parameters differ by the effect X on their working scale.

    The intercept, and the coefficient of any covariate, have priors and are integrated out. Without an intercept
    prior, the groups are reduced to `statistics`, which are the data of the likelihood `approximation`.
    """

    key: str
    """Its name in a spec."""
    description: str
    """What an editor shows on hover."""
    groups: tuple[Group, Group]
    """Treatment, then control."""
    approximation: Likelihood
    statistics: Mapping[sp.Symbol, sp.Expr]
    """Each datum of `approximation`, in terms of the groups' data."""
    ratio: str
    """What the effect is the log of, such as "odds ratio"."""
    intercept: str
    """What the intercept is in the control group, such as "log odds"."""
    method: str
    """As in "analysed by logistic regression"."""
    data: str
    """As in "the data are binomial counts of events among 20 patients", up to the preposition."""
    patient_data: str
    """The same for a table of patients: "a binary outcome for each of"."""

    @property
    def group_likelihood(self) -> Likelihood:
        return self.groups[0].likelihood


def groups_of(declared: Likelihood | Regression) -> tuple[Group, ...]:
    """The data as they are observed: one group, or a regression's two."""
    return declared.groups if isinstance(declared, Regression) else (Group(declared),)
