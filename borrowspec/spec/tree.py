"""A prior as the user defined it, with every name resolved to a SymPy expression. Nothing is derived yet."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import sympy as sp

from borrowspec.distributions.families import SPREADS
from borrowspec.distributions.family import ArgumentForm, Family
from borrowspec.errors import Location
from borrowspec.likelihoods.likelihood import Likelihood

Bounds = tuple[sp.Expr, sp.Expr]
UNBOUNDED: Bounds = (-sp.oo, sp.oo)


def _tighter(extreme: type[sp.Expr], first: sp.Expr, second: sp.Expr) -> sp.Expr:
    """The Max of two lower bounds, or the Min of two upper ones."""
    if first == second or second.is_infinite:
        return first
    if first.is_infinite:
        return second
    return extreme(first, second, evaluate=bool(first.is_Number and second.is_Number))


def intersection(first: Bounds, second: Bounds) -> Bounds:
    """The widest bounds that lie within both."""
    return _tighter(sp.Max, first[0], second[0]), _tighter(sp.Min, first[1], second[1])


def hull(first: Bounds, second: Bounds) -> Bounds:
    """The narrowest bounds that hold both."""
    return sp.Min(first[0], second[0]), sp.Max(first[1], second[1])


@dataclass(frozen=True)
class Elicitation:
    """What an expert said: quantiles with their probabilities, or the edges of bins with their chips."""

    values: tuple[sp.Expr, ...]
    weights: tuple[sp.Expr, ...]

    @property
    def is_histogram(self) -> bool:
        return len(self.values) > len(self.weights)


@dataclass(frozen=True)
class DeclaredDistribution:
    """A family with its arguments, as they were typed."""

    family: Family
    form: ArgumentForm
    given: tuple[sp.Expr, ...]
    """The values of `form.keys`."""
    may_be_improper: bool = False
    """Whether they may reach the family's improper limit, as those of `flat` do."""
    elicitation: Elicitation | None = None
    """What they are fitted to, if they were not typed."""

    @property
    def parameters(self) -> tuple[sp.Expr, ...]:
        """The values of `family.parameters`."""
        return self.form.parameters(*self.given)

    @property
    def is_flat(self) -> bool:
        """Whether it is flat on the working scale, whatever the constants."""
        return self.parameters == self.family.flat


@dataclass(frozen=True)
class Atoms:
    """A `point`, or `discrete`."""

    values: tuple[sp.Expr, ...]
    weights: tuple[sp.Expr, ...]


@dataclass(frozen=True)
class DeclaredComponent:
    """One named part of a mixture."""

    name: str
    weight: sp.Expr
    prior: "Prior"


@dataclass(frozen=True)
class ReferenceScale:
    """The sd of one observation, as an RBesT file states it. It is no part of the density."""

    file: str
    sigma: float


@dataclass(frozen=True)
class DeclaredMixture:
    """Priors with weights that sum to 1."""

    components: tuple[DeclaredComponent, ...]
    reference_scale: ReferenceScale | None = None


@dataclass(frozen=True)
class StructureInput:
    """An input that a structure used, for the report."""

    name: str
    description: str | None
    value: "sp.Expr | None"
    """None for a prior, and for a `choice`."""
    is_default: bool
    choice: str | None = None


@dataclass(frozen=True)
class Structure:
    """One use of a structure, with the prior that it expands to."""

    name: str
    title: str
    description: str | None
    source: str | None
    inputs: tuple[StructureInput, ...]
    prior: "Prior"
    without_borrowing: "Prior | None" = None
    """The prior that it declares for the comparator. It is resolved only where the structure is a whole prior."""
    reported: tuple[tuple[str, sp.Expr], ...] = ()
    """The constants whose values a report states after each set of data, each after the words for it."""


@dataclass(frozen=True, eq=False)
class Setting:
    """The circumstances of one row of history, or of the new trial."""

    covariates: Mapping[str, sp.Expr] = field(default_factory=dict)
    """By the names of the `coefficients`. A level of a factor is 1 or 0."""
    stratum: str | None = None


@dataclass(frozen=True, eq=False)
class Study:
    """One row of a meta-analysis. Rows with one name are one study, and share its random effect and its stratum."""

    name: str
    data: Mapping[sp.Symbol, sp.Expr]
    excluded: str | None
    """The reason, if it is left out."""
    n_is_implied: bool = False
    """Whether it gives only `se` or `ci`. Any `n` in its data then counts information, not patients."""
    setting: Setting = Setting()
    given: Mapping[str, sp.Expr] = field(default_factory=dict)
    """Its numbers as they were typed or read, by their keys. `ci` is `ci_lower` and `ci_upper`."""


def row_names(studies: Iterable[str]) -> list[str]:
    """From each row's study, a name for the row: the study's own, or with a number where it has several."""
    names = list(studies)
    return [
        f"{name}, row {names[: i + 1].count(name)}" if names.count(name) > 1 else name for i, name in enumerate(names)
    ]


ROUGH_ACCURACY = 1e-5


@dataclass(frozen=True, eq=False)
class MetaAnalysis:
    """The predictive distribution for a new study, where studies are normal around a mean on the working scale."""

    likelihood: Likelihood
    studies: tuple[Study, ...]
    mean: "Prior | None"
    """Where every covariate is 0. None is flat."""
    heterogeneity: "Prior"
    """With strata, that of the new trial's."""
    coefficients: Mapping[str, "Prior | None"] = field(default_factory=dict)
    """The prior of each covariate's coefficient, on the working scale. None is flat."""
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each covariate's column, with the levels of a factor. All but the first have an entry in `coefficients`."""
    strata: Mapping[str, "Prior"] = field(default_factory=dict)
    """The prior of the between-study sd in each stratum."""
    by: str | None = None
    """The column that names a row's stratum."""
    current: Setting = Setting()
    at: Location = field(kw_only=True)

    @property
    def is_plain(self) -> bool:
        """Whether all studies are exchangeable with the new one, as they stand."""
        return not self.coefficients and not self.strata

    @property
    def is_rough(self) -> bool:
        """Whether its integral has so many dimensions that probabilities are promised only to `ROUGH_ACCURACY`."""
        is_beyond = len(self.coefficients) + max(len(self.strata), 1) > 2
        return is_beyond and not self.likelihood.is_normal

    @property
    def included(self) -> tuple[Study, ...]:
        return tuple(study for study in self.studies if study.excluded is None)

    @property
    def rows_by_study(self) -> tuple[tuple[Study, ...], ...]:
        """The included rows of each study, in the order in which the studies first appear."""
        rows: dict[str, list[Study]] = {}
        for row in self.included:
            rows.setdefault(row.name, []).append(row)
        return tuple(map(tuple, rows.values()))


@dataclass(frozen=True)
class Link:
    """A normal spread of the current effect around the historical one. `spike` is the chance that they are equal."""

    spread: str
    """sd, variance or precision."""
    value: sp.Expr
    spike: sp.Expr | None

    @property
    def variance(self) -> sp.Expr:
        return SPREADS[self.spread](self.value)


Body = DeclaredDistribution | Atoms | DeclaredMixture | Structure | MetaAnalysis


@dataclass(frozen=True)
class Prior:
    """The body, then cut to `truncate`, then spread by `link`. A body of None stands for a reported mistake."""

    body: Body | None
    at: Location
    truncate: Bounds | None = None
    link: Link | None = None
    role: str | None = None
    rationale: str | None = None
    source: str | None = None

    @property
    def has_mistake(self) -> bool:
        return any(part.body is None for part in self.walk())

    def walk(self) -> Iterator["Prior"]:
        """Itself and every prior of the same variable inside it."""
        yield self
        if isinstance(self.body, DeclaredMixture):
            for component in self.body.components:
                yield from component.prior.walk()
        elif isinstance(self.body, Structure):
            yield from self.body.prior.walk()


@dataclass(frozen=True)
class Hyperparameter:
    """Random, with a `prior`; or set within the bounds of `maximize` to maximise the predictive of the data."""

    symbol: sp.Symbol
    at: Location
    prior: Prior | None
    maximize: Bounds | None
    threshold: sp.Expr | None


@dataclass(frozen=True)
class DeclaredMoment:
    """What a symbol such as `informative.mean` stands for."""

    prior: Prior
    which: str
    """mean or sd."""
