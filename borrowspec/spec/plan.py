"""A resolved spec: each analysis that it asks for, in SymPy expressions of its constants."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from borrowspec.errors import Location
from borrowspec.expressions.domains import Domain
from borrowspec.expressions.scales import IDENTITY, LOG, Scale
from borrowspec.expressions.symbols import N, named
from borrowspec.likelihoods.groups import CONTRASTS, Group, Regression, groups_of
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.spec.tables.reading import Reading
from borrowspec.spec.tree import Hyperparameter, Moment, Prior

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
class Sampling:
    """An arm's likelihood."""

    declared: Likelihood | Regression
    planned: Values
    """The planned sizes, by the data's symbols."""
    sd: sp.Expr | None
    """Of one observation, for normal."""
    unit: str | None
    at: Location
    intercept: Prior | None = None
    """For the exact logistic likelihood. Without it, logistic is the normal approximation."""
    covariates: Mapping[str, Prior] = field(default_factory=dict)
    """For the covariate-adjusted logistic likelihood: the prior of each covariate's coefficient."""
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each covariate's column, with the levels of a factor. All but the first have an entry in `covariates`."""

    @property
    def key(self) -> str:
        """Its name in the spec, for messages."""
        return self.declared.key

    @property
    def regression(self) -> Regression | None:
        return self.declared if isinstance(self.declared, Regression) else None

    @property
    def likelihood(self) -> Likelihood:
        """That of an estimate of the parameter: for a regression, its approximation. Historical studies have it."""
        return self.declared.approximation if isinstance(self.declared, Regression) else self.declared

    @property
    def groups(self) -> tuple[Group, ...]:
        """The data as they are observed: one group, or a regression's two."""
        return groups_of(self.declared)

    @property
    def scale(self) -> Scale:
        return self.likelihood.scale


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    """treatment or control; empty in a one-parameter analysis."""
    sampling: Sampling
    prior: Prior
    hyperparameters: Mapping[sp.Symbol, Hyperparameter]
    """Each after those that its own prior uses."""
    moments: Mapping[sp.Symbol, Moment]


@dataclass(frozen=True)
class Patients:
    """A patient table, by column."""

    file: str = field(compare=False)
    treated: tuple[int, ...]
    outcomes: tuple[int, ...]
    covariates: tuple[tuple[float, ...], ...]
    """In the order of the likelihood's `covariates`."""


@dataclass(frozen=True, eq=False)
class Scenario:
    data: tuple[Values, ...]
    """One for each arm, by the data's symbols."""
    interim: bool
    at: Location
    patients: Patients | None = None
    """Under a covariate-adjusted likelihood, the table. `data` then hold its counts by arm."""
    n_is_implied: tuple[bool, ...] = (False, False)
    """For each arm, whether its data give only `se` or `ci`. Any `n` in them then counts information, not patients."""

    @property
    def stated(self) -> list[Values]:
        """Each arm's data, without an `n` that is only implied."""
        return [
            {symbol: value for symbol, value in data.items() if not (symbol == N and implied)}
            for data, implied in zip(self.data, self.n_is_implied, strict=False)
        ]


@dataclass(frozen=True)
class Event:
    """lower < quantity < upper, where the quantity is the parameter or a derived one and either end may be absent."""

    text: str
    at: Location
    quantity: str
    lower: sp.Expr | None
    upper: sp.Expr | None
    closed: tuple[bool, bool]


@dataclass(frozen=True)
class DeclaredCriterion:
    text: str
    event: Event
    comparison: str
    threshold: sp.Expr


@dataclass(frozen=True)
class Derived:
    formula: sp.Expr
    """In X."""
    text: str
    at: Location


@dataclass(frozen=True)
class Parameter:
    name: str
    description: str | None
    unit: str | None
    contrast: str | None
    benefit: str | None
    null_value: sp.Expr | None
    is_log: bool
    null_is_default: bool = True
    """Whether the spec leaves `null_value` out."""


Grid = tuple[sp.Expr, ...]


@dataclass(frozen=True)
class Solve:
    vary: str
    within: tuple[sp.Expr, sp.Expr]
    target: str
    """power or type_1_error."""
    level: sp.Expr
    truth: Mapping[str, Grid]
    at: Location


@dataclass(frozen=True)
class Design:
    truth: Mapping[str, Grid]
    metrics: tuple[str, ...]
    priors: Mapping[str, Mapping[str, Prior]]
    solve: Mapping[str, Solve]
    at: Location


@dataclass(frozen=True, eq=False)
class Analysis:
    """The main model, or one alternative, complete in itself."""

    at: Location
    parameter: Parameter
    constants: Values
    """Each after those that it uses."""
    arms: tuple[Arm, ...]
    """One; or treatment, then control."""
    scenarios: Mapping[str, Scenario]
    probabilities: Mapping[str, Event]
    derived: Mapping[str, Derived]
    success: tuple[DeclaredCriterion, ...]
    futility: tuple[DeclaredCriterion, ...]
    level: sp.Expr
    design: Design | None
    requirements: tuple[Requirement, ...]
    title: str | None = None
    description: str | None = None

    @property
    def scale(self) -> Scale:
        """The working scale of the parameter that is decided on."""
        if self.parameter.contrast is None:
            return self.arms[0].sampling.scale
        return IDENTITY if CONTRASTS[self.parameter.contrast] == IDENTITY else LOG

    def with_constants(self, values: Mapping[str, float]) -> "Analysis":
        changed = {named(name): sp.Float(value) for name, value in values.items()}
        return replace(self, constants={symbol: changed.get(symbol, value) for symbol, value in self.constants.items()})


@dataclass(frozen=True)
class Varied:
    values: Grid
    at: Location


@dataclass(frozen=True, eq=False)
class Plan:
    main: Analysis
    alternatives: Mapping[str, Analysis]
    sensitivity: Mapping[str, Varied]
    sensitivity_map: Mapping[str, Varied]
    fingerprint: str
    study: Mapping[str, str | list[str]]
    text: str
    """The spec as typed; empty for a dict."""
    overrides: Mapping[str, str]
    """What `--set` changed."""
    files: tuple[str, ...] = field(default=())
    """Every file that was read."""
    data_files: tuple[str, ...] = ()
    """Those that only the real data name, and that the fingerprint therefore leaves out."""
    tables: tuple[Reading, ...] = ()
    """What was read from each table of the spec and of the real data."""
