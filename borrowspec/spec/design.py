"""Resolves `design` and the grids of `sensitivity`."""

from collections.abc import Collection, Mapping
from math import prod
from typing import Any

import sympy as sp

from borrowspec.errors import Location, listing, suggestion
from borrowspec.expressions.domains import FRACTION, POSITIVE
from borrowspec.expressions.scales import IDENTITY
from borrowspec.metrics import DEFAULTS
from borrowspec.spec.plan import Design, Grid, Solve, Varied
from borrowspec.spec.priors.resolve import resolve_prior
from borrowspec.spec.schema import design as schema
from borrowspec.spec.schema.base import as_list
from borrowspec.spec.schema.spec import SpecKeys
from borrowspec.spec.scope import Place, Scope
from borrowspec.spec.tree import Prior

MAX_STEPS, MAX_TRUTHS, MAX_VARIANTS = 2001, 20_000, 2_700


def resolve_grid(scope: Scope, typed: Any, key: str) -> Grid:
    """The values of a list, of a single value, or of {from, to, steps}."""
    if not isinstance(typed, schema.StepsKeys):
        return tuple(scope.value(value, key) for value in as_list(typed))
    if typed.broken:
        return (scope.skip(),)
    if not 2 <= typed.steps <= MAX_STEPS:
        return (scope.refuse(typed.line_of("steps"), f"'steps' must be at least 2 and at most {MAX_STEPS:,}"),)
    first = scope.value(typed.start, "from")
    last = scope.value(typed.to, "to")
    return tuple(first + (last - first) * sp.Rational(i, typed.steps - 1) for i in range(typed.steps))


def _has_keys(scope: Scope, given: Collection[str], keys: tuple[str, ...], at: Location) -> bool:
    """Whether exactly these keys are given. If not, that is reported."""
    if sorted(given) != sorted(keys):
        scope.refuse(at, f"this has {listing(given, 'and')}; write {listing(keys, 'and')}")
    return sorted(given) == sorted(keys)


def _truth(scope: Scope, typed: Mapping[str, Any], keys: tuple[str, ...], at: Location) -> dict[str, Grid]:
    _has_keys(scope, typed, keys, at)
    truth = {key: resolve_grid(scope, values, key) for key, values in typed.items()}
    if prod(map(len, truth.values())) > MAX_TRUTHS:
        scope.refuse(at, f"too many combinations of truths: the limit is {MAX_TRUTHS:,}")
    return truth


def _solve(scope: Scope, node: schema.SolveKeys, keys: tuple[str, ...], constants: Collection[str]) -> Solve | None:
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
    truth = _truth(scope, node.truth, keys, node.line_of("truth"))
    return Solve(node.vary, (low, high), targets[0], level, truth, node.at)


def _design_priors(scope: Scope, node: schema.DesignKeys, keys: tuple[str, ...]) -> dict[str, dict[str, Prior]]:
    """Each named design prior, with a prior for each key of a truth."""
    place = Place("a truth", IDENTITY)
    priors = {}
    for name, typed in (node.priors or {}).items():
        if _has_keys(scope, typed, keys, node.line_of("priors", name)):
            priors[name] = {key: resolve_prior(scope, prior, place) for key, prior in typed.items()}
    return priors


def resolve_design(scope: Scope, spec: SpecKeys, keys: tuple[str, ...]) -> Design | None:
    """The spec's `design`, if it has a sound one. `keys` name what a truth consists of."""
    node = spec.design
    if node is None:
        return None
    if node.broken:
        scope.skip()
        return None
    if not node.given("truth", "priors", "solve"):
        scope.refuse(node.at, "'design' has nothing to compute; add 'truth'")
    by_default = [name for name in DEFAULTS if spec.success or name != "success"]
    metrics = tuple(node.metrics or by_default)
    if not spec.success and ("success" in metrics or node.given("priors", "solve")):
        scope.refuse(node.at, "the probability of success needs a rule; add 'success' criteria to the spec")
    priors = _design_priors(scope, node, keys)
    solved = {name: _solve(scope, typed, keys, spec.constants or {}) for name, typed in (node.solve or {}).items()}
    truth = _truth(scope, node.truth, keys, node.line_of("truth")) if node.truth is not None else {}
    if node.binding_futility and not any(look.broken or look.futility for look in spec.looks or ()):
        scope.refuse(node.line_of("binding_futility"), "no look has 'futility' that could bind; remove this")
    solves = {name: solve for name, solve in solved.items() if solve}
    return Design(truth, metrics, priors, solves, node.at, bool(node.binding_futility))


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
