"""A resolved spec: each analysis that it asks for, in SymPy expressions of its constants."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp

from borrowspec.errors import Location
from borrowspec.expressions.rounding import Rounding
from borrowspec.expressions.scales import IDENTITY, LOG, Scale
from borrowspec.expressions.symbols import N, named
from borrowspec.likelihoods.groups import CONTRASTS
from borrowspec.spec.approvals import Revision, Signatory
from borrowspec.spec.planned_arms import Arm, Requirement, Scenario, Values
from borrowspec.spec.planned_rules import DeclaredLook, Event, PosteriorRule
from borrowspec.spec.substudy import Roster
from borrowspec.spec.tables.reading import Reading
from borrowspec.spec.tree import Hyperparameter, MetaAnalysis

DEFAULT_LEVEL = sp.Rational(95, 100)
"""Of any interval, given or asked for."""


@dataclass(frozen=True)
class Derived:
    """A monotone function of the parameter."""

    formula: sp.Expr
    """In X."""
    text: str
    at: Location


@dataclass(frozen=True)
class Parameter:
    """The quantity that is decided on: one arm's parameter, or the `contrast` of two."""

    name: str
    description: str | None
    unit: str | None
    contrast: str | None
    benefit: str | None
    null_value: sp.Expr | None
    is_log: bool
    null_is_default: bool = True
    """Whether the spec leaves `null_value` out."""
    measure: str | None = None
    """What the spec's first table of two-arm studies is read as, such as a log odds ratio. It names the ratio."""


Grid = tuple[sp.Expr, ...]


class TruthMapping(dict[str, Grid]):
    """Stands for every combination of its values, with the first key slowest.

    It is keyed by the parameter, a derived name or `treatment`, and with two groups by `control` too.
    """

    def __init__(self, grids: Mapping[str, Grid], at: Location) -> None:
        super().__init__(grids)
        self.at = at


DeclaredTruths = tuple[TruthMapping, ...]


@dataclass(frozen=True, eq=False)
class TruthPrior:
    """What a design prior says of one key of a truth."""

    arm: Arm
    """Holds the prior with its hyperparameters. Its likelihood sets the prior's working scale, and sees no data."""
    constants: Values
    """Those of the analysis that the prior is written in. For the word `prior`, that is the main model."""
    at: Location
    requirements: tuple[Requirement, ...] = ()
    is_analysis_prior: bool = False
    """Whether it is written as `prior` or `prior/NAME`. `arm` is then an arm of the main model."""
    component: str = ""
    """The NAME of `prior/NAME`. The prior of `arm` is then that component alone."""

    def as_analysis(self) -> "Analysis":
        """An analysis that has this prior and asks nothing, so that it is checked and computed as any prior is."""
        parameter = Parameter("truth", None, None, None, None, None, is_log=False)
        return Analysis(
            at=self.at,
            parameter=parameter,
            constants=self.constants,
            arms=(self.arm,),
            scenarios={},
            probabilities={},
            derived={},
            success=(),
            futility=(),
            looks=(),
            level=DEFAULT_LEVEL,
            design=None,
            requirements=self.requirements,
        )


@dataclass(frozen=True)
class Solve:
    """A search for the value of the constant `vary` at which the `target` reaches its `level`."""

    vary: str
    within: tuple[sp.Expr, sp.Expr]
    target: str
    """power or type_1_error."""
    level: sp.Expr
    truth: DeclaredTruths
    at: Location
    is_worst_case: bool = False
    """Whether the target is asked of the worst case. `truth` is then empty."""
    given: str | None = None
    """The entry that is solved afresh at every value tried."""


@dataclass(frozen=True)
class Design:
    """The truths and design priors at which operating characteristics are asked for."""

    truth: DeclaredTruths
    metrics: tuple[str, ...]
    priors: Mapping[str, Mapping[str, TruthPrior]]
    """Each is keyed like a truth."""
    solve: Mapping[str, Solve]
    at: Location
    binding_futility: bool = False
    """Whether a type I error may count on the stops for futility at the looks."""
    has_worst_case: bool = True
    """False if the spec leaves the worst case out."""
    control_range: tuple[sp.Expr, sp.Expr] | None = None
    """That of the worst case, if the spec states it."""
    trials: sp.Expr | None = None
    """How many are simulated at each truth, if the spec states it."""
    trials_at: Location | None = None
    cuts: tuple[sp.Expr, ...] = ()
    """Those between the intervals for which a truth's `control` may be a Tuple of hazards."""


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
    success: tuple[PosteriorRule, ...]
    futility: tuple[PosteriorRule, ...]
    looks: tuple[DeclaredLook, ...]
    """The interim analyses, in order. `success` and `futility` are those of the final analysis."""
    level: sp.Expr
    design: Design | None
    requirements: tuple[Requirement, ...]
    title: str | None = None
    description: str | None = None
    events: sp.Expr | None = None
    """Of all arms together, if they end a survival trial. The size of each analysis then counts events."""
    protocol: "MasterProtocol | None" = None
    """With several arms or with groups. The rest of this object is then the first substudy."""
    is_group: bool = False
    """Whether it is one group of a trial. Its size may then stand still from look to look, while other groups grow."""

    @property
    def scale(self) -> Scale:
        """The working scale of the parameter that is decided on."""
        if self.parameter.contrast is None:
            return self.arms[0].sampling.scale
        return IDENTITY if CONTRASTS[self.parameter.contrast] == IDENTITY else LOG

    @property
    def estimates_a_log(self) -> bool:
        """Whether the outcome is an estimate of the parameter itself, and that is the log of a ratio."""
        is_estimate = self.arms[0].sampling.group_likelihood.is_normal and not self.parameter.contrast
        return is_estimate and self.parameter.is_log

    @property
    def nuisance(self) -> Mapping[sp.Symbol, Hyperparameter]:
        """The hyperparameters that stand in a likelihood, with any that their priors use."""
        return self.arms[0].nuisance if self.arms else {}

    @property
    def has_rough_history(self) -> bool:
        """Whether the prior of an arm, a baseline hazard or a nuisance parameter holds a rough meta-analysis."""
        priors = [part.prior for arm in self.arms for part in (arm, *arm.hazards)]
        priors += [hyperparameter.prior for hyperparameter in self.nuisance.values() if hyperparameter.prior]
        bodies = (part.body for prior in priors for part in prior.walk())
        return any(isinstance(body, MetaAnalysis) and body.is_rough for body in bodies)

    def solves_for_patients(self, solve: Solve) -> bool:
        """Whether the entry's values are whole, even if no count of the likelihood needs them to be.

        That is so of a constant that `resize` does not round; and, with `given` or looks, of an arm's `n`.
        """
        symbol = named(solve.vary)
        for resize in self.looks[-1].resize if self.looks else ():
            if resize.formula.replace(lambda part: isinstance(part, Rounding), lambda _: sp.Dummy()).has(symbol):
                return True
        is_planned_size = any(arm.sampling.planned.get(N) == symbol for arm in self.arms)
        return is_planned_size and bool(solve.given or self.looks)

    @property
    def has_rows(self) -> bool:
        """Whether some data are taken row by row, as they are under some likelihoods whatever the scenarios."""
        needs_rows = any(arm.sampling.needs_rows for arm in self.arms)
        return needs_rows or any(scenario.rows for scenario in self.scenarios.values())

    def with_constants(self, values: Mapping[str, float]) -> "Analysis":
        changed = {named(name): sp.Float(value) for name, value in values.items()}
        constants = {symbol: changed.get(symbol, value) for symbol, value in self.constants.items()}
        if self.protocol is None:
            return replace(self, constants=constants)
        return self.protocol.with_constants(values).as_analysis()


@dataclass(frozen=True, eq=False)
class MasterProtocol:
    """A trial that decides on each of several arms against one control, or on each of some groups.

    Each decision is a substudy: an ordinary analysis of two arms, named treatment and control, or of one parameter.
    All have the same scenarios by name, as many looks, and one `design`, whose truths may be keyed by their names.
    """

    substudies: Mapping[str, Analysis]
    """By the name of the arm or the group. A group by itself is that group analysed alone, under the same prior."""
    has_control: bool
    """True for arms, which share the control and any nuisance parameter. Groups share every hyperparameter."""
    own_constants: Mapping[str, frozenset[str]]
    """For each substudy, the constants that it sets for itself. Only a group can set any."""
    at: Location

    @cached_property
    def roster(self) -> Roster:
        return Roster(tuple(self.substudies), self.has_control)

    def truths_of(self, name: str, truths: DeclaredTruths) -> DeclaredTruths:
        """The part of each mapping that is about one substudy, keyed as that of an ordinary analysis is.

        A comparison keeps every arm's nuisance parameters, since the other arms' data can bear on it.
        """
        analysis = self.substudies[name]
        parameter = analysis.parameter.name
        related = self.substudies.values() if self.has_control else [analysis]
        settings = (formula for each in related for arm in each.arms for formula in arm.sampling.settings.values())
        nuisance = {symbol.name for formula in settings for symbol in formula.free_symbols - analysis.constants.keys()}
        kept = {parameter, *analysis.derived, "control", *nuisance}
        keys = {key: key for key in kept} | {name: "treatment" if self.has_control else parameter}
        return tuple(
            TruthMapping({keys[key]: grid for key, grid in truth.items() if key in keys}, truth.at) for truth in truths
        )

    def with_constants(self, values: Mapping[str, float]) -> "MasterProtocol":
        """The same at other values of the spec's constants. A group keeps those that it sets for itself."""
        substudies = {}
        for name, substudy in self.substudies.items():
            inherited = {key: value for key, value in values.items() if key not in self.own_constants[name]}
            substudies[name] = substudy.with_constants(inherited)
        return replace(self, substudies=substudies)

    def as_analysis(self) -> Analysis:
        return replace(next(iter(self.substudies.values())), protocol=self)


@dataclass(frozen=True)
class Varied:
    """The values that a constant takes in a sensitivity analysis."""

    values: Grid
    at: Location


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a spec and its files say."""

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
    signatories: tuple[Signatory, ...] = ()
    history: tuple[Revision, ...] = ()
