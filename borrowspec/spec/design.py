"""Resolves `design` and the grids of `sensitivity`."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Protocol, cast

import sympy as sp

from borrowspec.errors import Location, listing, suggestion
from borrowspec.expressions.domains import FRACTION, POSITIVE, Domain
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.metrics import DEFAULTS
from borrowspec.spec.document import Entries
from borrowspec.spec.events import control_hazards
from borrowspec.spec.plan import DeclaredTruths, Design, Grid, Solve, TruthMapping, TruthPrior, Varied
from borrowspec.spec.planned_arms import Sampling
from borrowspec.spec.schema import design as schema
from borrowspec.spec.schema.base import Keys, as_list
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.schema.spec import SpecKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.tree import Bounds

MAX_STEPS, MAX_TRUTHS, MAX_VARIANTS = 2001, 20_000, 2_700
_TRIALS = Domain("a whole number from 100 to 10,000,000", 100, 1e7, closed=True, whole=True)
_NO_CONTROL = "the worst case is over a control's true value, and there is no control"


class DesignPriors(Protocol):
    """Resolves the prior of each key of a design prior. `typed` are the same nodes as they were read."""

    def resolve(self, nodes: Mapping[str, PriorKeys | str], typed: Entries) -> dict[str, TruthPrior]: ...


def resolve_grid(scope: Scope, typed: Any, key: str) -> Grid:
    """The values of a list, of a single value, or of {from, to, steps}."""
    if not isinstance(typed, Keys):
        return tuple(scope.value(value, key) for value in as_list(typed))
    typed = cast(schema.StepsKeys, typed)
    if typed.broken:
        return (scope.skip(),)
    if not 2 <= typed.steps <= MAX_STEPS:
        return (scope.refuse(typed.line_of("steps"), f"'steps' must be at least 2 and at most {MAX_STEPS:,}"),)
    first = scope.value(typed.start, "from")
    last = scope.value(typed.to, "to")
    span = last - first
    if first.is_Rational and span.is_Rational:
        # The same in whole numbers, which is several times as quick.
        start, step, unit = first.p * span.q * (typed.steps - 1), span.p * first.q, first.q * span.q * (typed.steps - 1)
        return tuple(sp.Rational(start + step * i, unit) for i in range(typed.steps))
    return tuple(first + span * sp.Rational(i, typed.steps - 1) for i in range(typed.steps))


def nuisance_names(samplings: Iterable[Sampling], constants: Collection[sp.Symbol]) -> tuple[str, ...]:
    """The hyperparameters that stand in these likelihoods. The data depend on them, so a truth must give each."""
    symbols: set[sp.Symbol] = set()
    for sampling in samplings:
        symbols = symbols.union(*(formula.free_symbols for formula in sampling.settings.values()))
    return tuple(sorted(symbol.name for symbol in symbols if symbol not in constants))


@dataclass(frozen=True)
class TruthKeys:
    """The names by which a truth or a design prior may be keyed."""

    parameter: str
    derived: tuple[str, ...]
    has_control: bool
    nuisance: tuple[str, ...] = ()
    of_other_models: tuple[str, ...] = ()
    """The nuisance parameters that the spec's other analyses may have, with which this one shares its design."""
    cuts: tuple[sp.Expr, ...] = ()
    """Those of a baseline hazard, if a truth's `control` may change at them."""

    def in_use(self, entries: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a truth's entries that are about this analysis."""
        unused = set(self.of_other_models) - {*self.nuisance, *self.effects, "control"}
        return {key: entry for key, entry in entries.items() if key not in unused}

    @property
    def effects(self) -> list[str]:
        """The keys that can stand for the parameter."""
        if not self.has_control:
            return [self.parameter, *self.derived]
        return [name for name in dict.fromkeys((self.parameter, *self.derived, "treatment")) if name != "control"]

    def _mistake_of_nuisance(self, given: Collection[str]) -> str | None:
        missing = [f"'{name}'" for name in self.nuisance if name not in given]
        if missing:
            return f"the data depend on {listing(missing, 'and')}, which this leaves out; add what is true of that too"
        return None

    def _mistake(self, given: Collection[str]) -> str | None:
        others = ["control", *self.nuisance] if self.has_control else list(self.nuisance)
        if len({*self.effects, *others}) < len(self.effects) + len(others):
            return "a hyperparameter of the likelihood has the name of another key of a truth; rename it"
        if mistake := self._mistake_of_nuisance(given):
            return mistake
        if not any(sorted(given) == sorted([effect, *others]) for effect in self.effects):
            advice = f"write {listing([self.parameter, *others], 'and')}"
            if self.effects[1:]:
                advice += f"; {listing(self.effects[1:])} may stand in place of {self.parameter}"
            return f"this has {listing(given, 'and')}; {advice}"
        if self.has_control and "treatment" in given and "treatment" in self.derived:
            return "'treatment' names both an arm and a derived quantity; rename the derived quantity"
        return None

    def accept(self, scope: Scope, given: Collection[str], at: Location) -> bool:
        """Whether these keys state a truth. If not, that is reported."""
        mistake = self._mistake(given)
        if mistake:
            scope.refuse(at, mistake)
        return mistake is None


def _true_values(scope: Scope, typed: Any, key: str, keys: TruthKeys, at: Location) -> Grid:
    """Those that a truth gives one of its keys."""
    if not isinstance(typed, list):
        return resolve_grid(scope, typed, key)
    if key == "control" and keys.cuts:
        return control_hazards(scope, typed, len(keys.cuts) + 1, at)
    if any(isinstance(entry, list) for entry in typed):
        fault = f"'{key}' holds a list within a list, which only 'control' may, under a baseline with 'cuts'"
        return (scope.refuse(at, f"{fault}; write one list of values"),)
    return resolve_grid(scope, typed, key)


def _truths(scope: Scope, node: schema.DesignKeys | schema.SolveKeys, keys: TruthKeys) -> DeclaredTruths:
    """The mappings under a node's `truth`; none if it has no such key, or asks for the worst case."""
    if node.truth is None or isinstance(node.truth, str):
        return ()
    lines = [node.line_of("truth")]
    if isinstance(node.truth, list):
        lines = [entries.at for entries in node.typed("truth")]
    truths = []
    for typed, at in zip(map(keys.in_use, as_list(node.truth)), lines, strict=True):
        keys.accept(scope, typed, at)
        grids = {key: _true_values(scope, values, key, keys, at) for key, values in typed.items()}
        if "treatment" in grids and any(isinstance(control, sp.Tuple) for control in grids.get("control", ())):
            scope.refuse(at, f"one hazard on 'treatment' is in no one ratio to several; give {keys.parameter} instead")
        truths.append(TruthMapping(grids, at))
    if count_truths(truths) > MAX_TRUTHS:
        scope.refuse(node.line_of("truth"), f"too many combinations of truths: the limit is {MAX_TRUTHS:,}")
    return tuple(truths)


def count_truths(truths: Iterable[Mapping[str, Grid]]) -> int:
    """How many points the mappings stand for."""
    return sum(prod(map(len, truth.values())) for truth in truths)


def _why_no_worst_case(node: schema.SolveKeys, design: schema.DesignKeys, keys: TruthKeys) -> str | None:
    """Why this search cannot have `truth: worst_case`, if it cannot."""
    if not keys.has_control:
        return (
            f"the worst case is over a control's true value, and there is no control; write {{{keys.parameter}: ...}}"
        )
    if node.power:
        return "the worst case is that of the type I error; for 'power', write the truths at which it must hold"
    if design.worst_case is False:
        return "'worst_case: false' leaves the worst case out; remove that, or write the truths here"
    return None


def _solve(
    scope: Scope, node: schema.SolveKeys, design: schema.DesignKeys, keys: TruthKeys, constants: Collection[str]
) -> Solve | None:
    """One search, or None after a mistake."""
    if node.broken:
        scope.skip()
        return None
    if node.vary not in constants:
        advice = suggestion(node.vary, constants) if constants else "name the size, threshold or weight as a constant"
        scope.refuse(node.line_of("vary"), f"'{node.vary}' is no constant; {advice}")
        return None
    targets = node.given("power", "type_1_error")
    if len(targets) != 1:
        scope.refuse(node.at, "write exactly one target, 'power' or 'type_1_error'")
        return None
    low, high = (scope.value(end, "within") for end in node.within)
    scope.require(high - low, POSITIVE, node.line_of("within"), "'within' must be [low, high]", plain=True)
    level = scope.value(getattr(node, targets[0]), targets[0], FRACTION)
    is_worst_case = node.truth == "worst_case"
    if is_worst_case and (reason := _why_no_worst_case(node, design, keys)):
        scope.refuse(node.line_of("truth"), reason)
    truths = _truths(scope, node, keys)
    return Solve(node.vary, (low, high), targets[0], level, truths, node.at, is_worst_case, node.inner)


def _mistake_of_given(name: str, entries: Mapping[str, schema.SolveKeys]) -> str | None:
    """What is wrong with an entry's `given`, followed through every entry that it leads to."""
    entry = entries[name]
    if entry.inner is not None and entry.inner not in entries:
        others = [other for other in entries if other != name]
        advice = suggestion(entry.inner, others) if others else "add that entry, or remove 'given'"
        return f"'{entry.inner}' is no entry of 'solve'; {advice}"
    chain = [name]
    inner = entry.inner
    while inner is not None and inner in entries and inner not in chain and not entries[inner].broken:
        if entries[inner].vary == entry.vary:
            return f"'{name}' and '{inner}' both vary '{entry.vary}'; let 'given' name a search for another constant"
        chain.append(inner)
        inner = entries[inner].inner
    if inner == name:
        return f"'{name}' would need its own solution ({' -> '.join([*chain, name])}); remove a 'given'"
    return None


def _solves(scope: Scope, design: schema.DesignKeys, keys: TruthKeys, constants: Collection[str]) -> dict[str, Solve]:
    """The searches that have no mistake of shape, by name."""
    entries = design.solve or {}
    solves = {}
    for name, node in entries.items():
        solve = _solve(scope, node, design, keys, constants)
        if solve is None:
            continue
        solves[name] = solve
        if mistake := _mistake_of_given(name, entries):
            scope.refuse(node.line_of("given"), mistake)
    return solves


def _control_range(scope: Scope, spec: SpecKeys, keys: TruthKeys, likelihood: Likelihood) -> Bounds | None:
    """The range that `worst_case` states, if it does. `likelihood` is that of each group's data."""
    node = spec.design
    if node is None or node.worst_case is None:
        return None
    at = node.line_of("worst_case")
    if not keys.has_control:
        scope.refuse(at, f"{_NO_CONTROL}; remove this")
        return None
    if not spec.success:
        scope.refuse(at, "without 'success' criteria there is no type I error; add them, or remove this")
    if isinstance(node.worst_case, bool):
        return None
    if node.worst_case.broken:
        scope.skip()
        return None
    low, high = (scope.value(end, "control", likelihood.truths) for end in node.worst_case.control)
    at = node.worst_case.line_of("control")
    scope.require(high - low, POSITIVE, at, "'control' must be [low, high], with low below high", plain=True)
    return low, high


def _design_priors(
    scope: Scope, node: schema.DesignKeys, keys: TruthKeys, resolver: DesignPriors
) -> dict[str, dict[str, TruthPrior]]:
    """Each named design prior, with a prior for each key of a truth."""
    priors = {}
    for name, typed in (node.priors or {}).items():
        nodes = keys.in_use(typed)
        if keys.accept(scope, nodes, node.line_of("priors", name)):
            priors[name] = resolver.resolve(nodes, node.typed("priors", name))
    return priors


def _has_listed_truths(node: schema.DesignKeys) -> bool:
    searches = (node.solve or {}).values()
    return bool(node.truth) or any(search.broken or search.truth != "worst_case" for search in searches)


def resolve_design(
    scope: Scope, spec: SpecKeys, keys: TruthKeys, likelihood: Likelihood, priors: DesignPriors
) -> Design | None:
    """The spec's `design`, if it has a sound one. `likelihood` is that of each group's data."""
    node = spec.design
    if node is None:
        return None
    if node.broken:
        scope.skip()
        return None
    if not node.given("truth", "priors", "solve") and not isinstance(node.worst_case, schema.WorstCaseKeys):
        scope.refuse(node.at, "'design' has nothing to compute; add 'truth'")
    by_default = [name for name in DEFAULTS if spec.success or name != "success"]
    metrics = tuple(node.metrics or by_default)
    if not spec.success and ("success" in metrics or node.given("priors", "solve")):
        scope.refuse(node.at, "the probability of success needs a rule; add 'success' criteria to the spec")
    if keys.nuisance and isinstance(node.worst_case, schema.WorstCaseKeys) and not _has_listed_truths(node):
        message = f"the worst case takes each value that the truths give {listing(keys.nuisance, 'and')}"
        scope.refuse(node.line_of("worst_case"), f"{message}, and there are no truths; add 'truth'")
    if node.binding_futility and not any(look.broken or look.futility for look in spec.looks or ()):
        scope.refuse(node.line_of("binding_futility"), "no look has 'futility' that could bind; remove this")
    return Design(
        priors=_design_priors(scope, node, keys, priors),
        solve=_solves(scope, node, keys, spec.constants or {}),
        truth=_truths(scope, node, keys),
        metrics=metrics,
        at=node.at,
        binding_futility=bool(node.binding_futility),
        has_worst_case=node.worst_case is not False,
        control_range=_control_range(scope, spec, keys, likelihood),
        trials=None if node.trials is None else scope.value(node.trials, "trials", _TRIALS),
        trials_at=None if node.trials is None else node.line_of("trials"),
        cuts=keys.cuts,
    )


def resolve_sensitivity(scope: Scope, spec: SpecKeys, key: str, used: Collection[str]) -> dict[str, Varied]:
    """The constants that are varied under `key`. `used` are those that the main model depends on."""
    varied = {}
    for name, typed in (getattr(spec, key) or {}).items():
        at = spec.line_of(key, name)
        if name not in (spec.constants or {}):
            advice = suggestion(name, spec.constants) if spec.constants else "define it under 'constants', and use it"
            scope.refuse(at, f"'{name}' is no constant; {advice}")
        elif name not in used and not scope.workspace.ledger.incomplete:
            scope.refuse(at, f"varying '{name}' has no effect on the main model; use it there, or remove it here")
        varied[name] = Varied(resolve_grid(scope, typed, name), at)
    if key == "sensitivity_map" and varied:
        if len(varied) != 2:
            scope.refuse(spec.line_of(key), "'sensitivity_map' takes exactly two constants")
        elif prod(len(axis.values) for axis in varied.values()) > MAX_VARIANTS:
            scope.refuse(spec.line_of(key), f"too many points on the map: the limit is {MAX_VARIANTS:,}")
    return varied
