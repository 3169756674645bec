"""The arms of a resolved spec: their likelihoods, their priors and their data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from borrowspec.errors import Location
from borrowspec.expressions.domains import Domain
from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import N
from borrowspec.likelihoods.groups import ARMS, Group, Regression, groups_of
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.likelihoods.proportional_hazards import HazardRegression
from borrowspec.likelihoods.rows import PatientColumns
from borrowspec.spec.tree import DeclaredMoment, Hyperparameter, Prior, Structure

Values = Mapping[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Requirement:
    """A value that must lie in a domain, whatever the hyperparameters and the data. Checking it takes numbers."""

    value: sp.Expr
    domain: Domain
    at: Location
    subject: str
    advice: str = ""
    arm: str | None = None
    plain: bool = False
    """Whether `subject` is the whole message."""


@dataclass(frozen=True, eq=False)
class Baseline:
    """The control's hazard under proportional hazards: constant between cuts, or left out by the partial likelihood."""

    regression: HazardRegression
    cuts: tuple[sp.Expr, ...]
    """The ends of all the intervals but the last. An event at a cut belongs to the interval that ends there."""
    hazards: tuple["Arm", ...]
    """For each interval, its hazard as the parameter of an arm without data. Empty for the partial likelihood.

    Intervals that take the same prior, without a hyperparameter, have the same object. They are independent even so.
    """
    at: Location

    @property
    def is_partial(self) -> bool:
        return not self.hazards

    @cached_property
    def groups(self) -> tuple[tuple[Group, Group], ...]:
        """For each interval, the treatment's data and the control's."""
        return tuple(self.regression.groups_in(index + 1) for index in range(len(self.hazards)))


@dataclass(frozen=True, eq=False)
class Sampling:
    """An arm's likelihood."""

    declared: Likelihood | Regression
    planned: Values
    """The planned sizes, by the data's symbols."""
    sd: sp.Expr | None
    """Of one observation, if it is known and the size of an estimate is planned by it. An unknown one is a setting."""
    unit: str | None
    at: Location
    intercept: Prior | None = None
    """For an exact regression. Without it, a regression is its normal approximation."""
    covariates: Mapping[str, Prior] = field(default_factory=dict)
    """For a regression with covariates: the prior of each covariate's coefficient."""
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each covariate's column, with the levels of a factor. All but the first have an entry in `covariates`."""
    settings: Values = field(default_factory=dict)
    """The formula of each of the likelihood's settings, by its symbol. They are the same at every size."""
    is_uncertain: bool = False
    """Whether a hyperparameter stands in any of them."""
    baseline: Baseline | None = None
    """Under proportional hazards, it stands in place of `intercept`."""

    @property
    def key(self) -> str:
        """Its name in the spec, for messages."""
        return self.declared.key

    @property
    def regression(self) -> Regression | None:
        return self.declared if isinstance(self.declared, Regression) else None

    @property
    def likelihood(self) -> Likelihood:
        """That of an estimate of the parameter: for a regression, its approximation."""
        return self.declared.approximation if isinstance(self.declared, Regression) else self.declared

    @property
    def historical_likelihood(self) -> Likelihood:
        """The one whose form structures and historical studies take."""
        return self.likelihood.history or self.likelihood

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        """The data as they are observed: one group, or a regression's two."""
        return groups_of(self.declared)

    @property
    def group_likelihood(self) -> Likelihood:
        """That of the data as they are observed: in a regression, of each group's."""
        return self.groups[0].likelihood

    @property
    def plans_information(self) -> bool:
        """Whether its size is planned as a standard error, and not as patients or exposure."""
        return self.group_likelihood.is_normal and self.groups[0].planned_amount not in self.planned

    @property
    def needs_rows(self) -> bool:
        """Whether no total holds all that the patients say, so that data must be a table."""
        likelihood = self.group_likelihood
        return likelihood.rows is not None and (self.is_uncertain or not likelihood.has_totals)

    @property
    def is_approximate(self) -> bool:
        """Whether a regression's counts are reduced to an estimate, which an empty cell leaves without a value."""
        return self.regression is not None and self.intercept is None and self.baseline is None

    @property
    def scale(self) -> Scale:
        return self.likelihood.scale


def has_two_groups(samplings: Iterable[Sampling]) -> bool:
    """Whether these are two arms or one regression, so that the data are those of a treatment and a control."""
    return sum(len(sampling.groups) for sampling in samplings) == len(ARMS)


@dataclass(frozen=True, eq=False)
class Arm:
    """One likelihood with its prior. Arms are independent of one another, given the nuisance parameters."""

    name: str
    """treatment or control; empty in a one-parameter analysis."""
    sampling: Sampling
    prior: Prior
    hyperparameters: Mapping[sp.Symbol, Hyperparameter]
    """Each after those that its own prior uses."""
    moments: Mapping[sp.Symbol, DeclaredMoment]
    nuisance: Mapping[sp.Symbol, Hyperparameter] = field(default_factory=dict)
    """The hyperparameters that stand in any arm's likelihood, each after those that its own prior uses.

    Every arm has the same, and none of them is among its `hyperparameters`.
    """

    @property
    def reported(self) -> dict[str, sp.Expr]:
        """The constants that the structures in its prior report, by the words for each."""
        found: dict[str, sp.Expr] = {}
        structures = [part.body for part in self.prior.walk() if isinstance(part.body, Structure)]
        for number, structure in enumerate((each for each in structures if each.reported), 1):
            for words, formula in structure.reported:
                found[f"{words} in structure {number}" if words in found else words] = formula
        return found

    @property
    def hazards(self) -> tuple["Arm", ...]:
        """Those of the intervals of any baseline, each once."""
        return tuple(dict.fromkeys(self.sampling.baseline.hazards)) if self.sampling.baseline else ()


@dataclass(frozen=True)
class Patients:
    """A patient table, by column."""

    file: str = field(compare=False)
    treated: tuple[int, ...]
    outcomes: tuple[int, ...]
    covariates: tuple[tuple[float, ...], ...]
    """In the order of the likelihood's `covariates`."""
    times: tuple[float, ...] = ()
    """Of survival data. An outcome of 1 is then an event at that time, and 0 a censoring."""


@dataclass(frozen=True, eq=False)
class Scenario:
    """One set of data, hypothetical or real."""

    data: tuple[Values, ...]
    """One for each arm, by the data's symbols."""
    interim: bool
    at: Location
    patients: Patients | None = None
    """The table, where the likelihood needs its rows: with covariates, or a baseline. `data` hold its totals by arm."""
    n_is_implied: tuple[bool, ...] = (False, False)
    """For each arm, whether its data give only `se` or `ci`. Any `n` in them then counts information, not patients."""
    look: int | None = None
    """The index, from 0, of the planned look whose rules judge these data. `interim` is then false."""
    rows: tuple[PatientColumns, ...] = ()
    """Each arm's rows, if the data are a table and the likelihood has `rows`. `data` then hold their totals."""
    survival_times: Patients | None = None
    """The table, if these are survival data and come from one. A trial of one arm has all its patients treated."""
    ratio_interval: tuple[sp.Expr, sp.Expr, sp.Expr] | None = None
    """The lower end, the upper end and the level, as they were given, if the data are one ratio with its interval."""
    stopped: str | None = None
    """success or futility, for a substudy that ended so at an earlier look. It is not judged again."""

    @property
    def stated(self) -> list[Values]:
        """Each arm's data, without an `n` that is only implied."""
        stated: list[Values] = []
        for data, is_implied in zip(self.data, self.n_is_implied, strict=False):
            stated.append({symbol: value for symbol, value in data.items() if symbol != N or not is_implied})
        return stated
