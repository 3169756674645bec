"""Resolves `looks`: each look's sizes, its criteria, and the formulas that resize the trial.

Whether the sizes rise and stay below the plan takes numbers, and is checked in `inference.looks`.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from borrowspec.errors import Location, listing
from borrowspec.expressions.domains import COUNT, FRACTION
from borrowspec.expressions.rounding import Ceil
from borrowspec.expressions.symbols import LOOK_FRACTION, N, named
from borrowspec.likelihoods.groups import ARMS, Group
from borrowspec.likelihoods.survival import ALL_EVENTS
from borrowspec.spec.design import resolve_grid
from borrowspec.spec.planned_arms import Sampling, Values, has_two_groups
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredLook, LookRule, Resize
from borrowspec.spec.questions import resolve_rules
from borrowspec.spec.schema.base import Expression, Parsed, as_list
from borrowspec.spec.schema.design import StepsKeys
from borrowspec.spec.schema.looks import LookKeys, SizeStepsKeys
from borrowspec.spec.schema.spec import SpecKeys
from borrowspec.spec.scope import Meaning, Scope
from borrowspec.spec.substudy import Substudy

MAX_LOOKS = 1000
ESS_METHODS = ("elir", "elir_rbest", "moment", "morita")
ONLY_AT_LOOKS = {
    LOOK_FRACTION.name: "it belongs in the criteria of a look or of the final analysis",
    "ess.": "an effective sample size belongs in the 'resize' of the last look",
}
"""Names that exist only in some formulas, each with the reason why it cannot stand elsewhere."""

_PERCENTAGE = re.compile(r"[\d.]+\s*%")
_TOO_MANY = f"too many looks: the limit is {MAX_LOOKS:,}"

Amounts = tuple[sp.Expr, ...]
"""For each group, its patients or its exposure so far. The treatment comes before the control."""
Placed = tuple[tuple[Values, ...], Location]
"""One look's sizes for each arm, with the line that gives them."""


def _groups(samplings: list[Sampling]) -> list[tuple[Sampling, Group]]:
    return [(sampling, group) for sampling in samplings for group in sampling.groups]


def _sizes_at(samplings: list[Sampling], amounts: Amounts) -> tuple[Values, ...]:
    """Each arm's sizes by their symbols, when its groups have these amounts."""
    remaining = iter(amounts)
    arms = []
    for sampling in samplings:
        sizes: dict[sp.Symbol, sp.Expr] = {}
        for group in sampling.groups:
            of_group = group.likelihood.inputs.sizes_at(next(remaining), sampling.sd)
            sizes |= {group.symbols.get(symbol, symbol): size for symbol, size in of_group.items()}
        arms.append(sizes)
    return tuple(arms)


def _counts_patients(group: Group) -> bool:
    return bool(group.likelihood.inputs.amount.symbol == N)


def _fraction_of(sampling: Sampling, fraction: sp.Expr) -> Values:
    """An arm's sizes at a fraction of its plan."""
    if sampling.plans_information:
        return {symbol: se / sp.sqrt(fraction) for symbol, se in sampling.planned.items()}
    amounts = []
    for group in sampling.groups:
        amount = fraction * sampling.planned[group.amount]
        amounts.append(Ceil(amount) if _counts_patients(group) else amount)
    return _sizes_at([sampling], tuple(amounts))[0]


def _lines_of(typed: Any, count: int, otherwise: Location) -> list[Location]:
    """Each value's own line if they are listed, and else the same line for all."""
    if isinstance(typed, list):
        return [value.at if isinstance(value, Parsed) else otherwise for value in typed]
    return [otherwise] * count


def _fractions(scope: Scope, node: LookKeys) -> list[tuple[sp.Expr, Location]]:
    """Each with its line."""
    fractions = resolve_grid(scope, node.fraction, "fraction")
    placed = []
    for fraction, at in zip(fractions, _lines_of(node.fraction, len(fractions), node.line_of("fraction")), strict=True):
        advice = "write 0.5 or 50%; the final analysis is no look, and has the top-level criteria"
        if not scope.require(fraction, FRACTION, at, "a look's 'fraction'", advice):
            fraction = sp.nan
        placed.append((fraction, at))
    return placed


def _by_fraction(scope: Scope, node: LookKeys, samplings: list[Sampling]) -> list[Placed]:
    return [
        (tuple(_fraction_of(sampling, fraction) for sampling in samplings), at)
        for fraction, at in _fractions(scope, node)
    ]


def _numbers_of_events(scope: Scope, node: LookKeys) -> list[tuple[sp.Expr, Location]]:
    """Those that a survival look's `size` gives, each with its line."""
    at, typed = node.line_of("size"), node.size
    ends = [typed.start, typed.to] if isinstance(typed, SizeStepsKeys) and not typed.broken else as_list(typed)
    if any(isinstance(entry, Mapping) for entry in ends):
        scope.refuse(at, "a look of a survival trial counts the events of all arms together; write one number for each")
        return []
    sizes = resolve_grid(scope, typed, "size")
    lines = _lines_of(typed, len(sizes), at)
    if not all(scope.require(size, COUNT, line, "a look's 'size'") for size, line in zip(sizes, lines, strict=True)):
        return []
    return list(zip(sizes, lines, strict=True))


def _by_events(scope: Scope, node: LookKeys, samplings: list[Sampling], final: sp.Expr) -> list[Placed]:
    """For a survival trial that ends at `final` events. The plan fixes nothing else of a look's size."""
    if node.fraction is None:
        counts = _numbers_of_events(scope, node)
    else:
        counts = [(Ceil(fraction * final), at) for fraction, at in _fractions(scope, node)]
    first, *others = (sampling.planned for sampling in samplings)
    return [(({**first, ALL_EVENTS: events}, *others), at) for events, at in counts]


def _of_substudy(scope: Scope, typed: Any, substudy: Substudy, at: Location) -> list[Any] | None:
    """What a size that names every arm or group gives for this one, and for any control; None after a mistake."""
    if not isinstance(typed, Mapping):
        scope.refuse(at, "this model has several arms; write each arm's size under its name, or use 'fraction'")
        return None
    mistakes = substudy.roster.mistakes(typed, "this look's 'size'")
    for message in mistakes.values():
        scope.refuse(at, message)
    return None if mistakes else [typed[name] for name in substudy.own]


def _by_group(scope: Scope, typed: Any, samplings: list[Sampling], at: Location) -> list[Any] | None:
    """What a size gives for each group, in their order; None after a mistake."""
    if scope.substudy and (scope.substudy.roster.has_control or isinstance(typed, Mapping)):
        return _of_substudy(scope, typed, scope.substudy, at)
    if not has_two_groups(samplings):
        if not isinstance(typed, Mapping):
            return [typed]
        scope.refuse(at, "this model has no arms; write the size as a number, a list, or {from, to, steps}")
    elif isinstance(typed, Mapping) and sorted(typed) == sorted(ARMS):
        return [typed[name] for name in ARMS]
    else:
        scope.refuse(at, "this model has two arms; write the size as {treatment: ..., control: ...}, or use 'fraction'")
    return None


def _amounts(scope: Scope, typed: Any, samplings: list[Sampling], at: Location) -> Amounts:
    """Of one look."""
    values = _by_group(scope, typed, samplings, at)
    if values is None:
        return (sp.nan,) * len(_groups(samplings))
    return tuple(scope.value(value, "size") for value in values)


def _amounts_in_steps(scope: Scope, node: SizeStepsKeys, samplings: list[Sampling]) -> list[Amounts]:
    if node.broken:
        scope.skip()
        return []
    if not 2 <= node.steps <= MAX_LOOKS:
        scope.refuse(node.line_of("steps"), f"'steps' must be at least 2 and at most {MAX_LOOKS:,}")
        return []
    first = _amounts(scope, node.start, samplings, node.line_of("from"))
    last = _amounts(scope, node.to, samplings, node.line_of("to"))
    shares = [sp.Rational(step, node.steps - 1) for step in range(node.steps)]
    return [tuple(low + (high - low) * share for low, high in zip(first, last, strict=True)) for share in shares]


def _length(grid: Any) -> int | None:
    """How many values a grid has, as it is typed."""
    if isinstance(grid, StepsKeys):
        return None if grid.broken else grid.steps
    return len(as_list(grid))


def _amounts_by_arm(scope: Scope, typed: Mapping[str, Any], samplings: list[Sampling], at: Location) -> list[Amounts]:
    """Each arm has one size, or as many as the other."""
    grids = [resolve_grid(scope, grid, "size") for grid in _by_group(scope, typed, samplings, at) or ()]
    if grids and len(set(map(_length, typed.values()))) > 1:
        kind = scope.substudy.roster.kind if scope.substudy else "arm"
        scope.refuse(at, f"the {kind}s have different numbers of sizes; give each a size at every look")
        return []
    return list(zip(*grids, strict=True))


def _has_percentage(typed: Any) -> bool:
    """Whether some size is typed as a share. As an exposure, 50% would pass for 0.5."""
    if isinstance(typed, SizeStepsKeys):
        return not typed.broken and _has_percentage([typed.start, typed.to])
    if isinstance(typed, Mapping):
        return _has_percentage(list(typed.values()))
    if isinstance(typed, list):
        return any(map(_has_percentage, typed))
    return isinstance(typed, Parsed) and bool(_PERCENTAGE.fullmatch(typed.text))


def _by_size(scope: Scope, node: LookKeys, samplings: list[Sampling]) -> list[Placed]:
    at = node.line_of("size")
    if any(sampling.plans_information for sampling in samplings):
        scope.refuse(at, "a likelihood that is planned by 'se' counts no patients; give the look a 'fraction'")
        return []
    if _has_percentage(node.size):
        scope.refuse(at, "a look's 'size' is the total so far; for a share of the plan, write 'fraction'")
        return []
    if isinstance(node.size, SizeStepsKeys):
        looks = _amounts_in_steps(scope, node.size, samplings)
        lines = [at] * len(looks)
    elif isinstance(node.size, Mapping):
        looks = _amounts_by_arm(scope, node.size, samplings, at)
        lines = [at] * len(looks)
    else:
        lines = [typed.at for typed in as_list(node.typed("size"))]
        looks = [_amounts(scope, typed, samplings, at) for typed, at in zip(as_list(node.size), lines, strict=True)]
    placed = []
    for amounts, line in zip(looks, lines, strict=True):
        for (_, group), amount in zip(_groups(samplings), amounts, strict=True):
            domain = COUNT if _counts_patients(group) else group.likelihood.inputs.amount.domain
            if not scope.require(amount, domain, line, "a look's 'size'"):
                return []
        placed.append((_sizes_at(samplings, amounts), line))
    return placed


def _ess_symbols(samplings: list[Sampling]) -> dict[sp.Symbol, tuple[int, str]]:
    """Every effective sample size that a formula may use, with its arm and its method."""
    prefixes = ["ess"] if len(samplings) == 1 else [f"ess.{name}" for name in ARMS]
    return {named(f"{prefix}.{method}"): (arm, method) for arm, prefix in enumerate(prefixes) for method in ESS_METHODS}


def _formulas_of_resize(scope: Scope, node: LookKeys, samplings: list[Sampling]) -> dict[int, Expression]:
    """The formula of each arm that has one, by the arm's index; none after a mistake."""
    at = node.line_of("resize")
    if scope.substudy:
        scope.refuse(at, f"a trial with several {scope.substudy.roster.kind}s cannot be resized; remove 'resize'")
    elif samplings[0].group_likelihood.is_survival:
        scope.refuse(at, "a survival trial ends at a number of events, which 'resize' cannot set; remove it")
    elif samplings[0].regression or any(sampling.plans_information for sampling in samplings):
        advice = "write the trial with 'arms'" if samplings[0].regression else "plan it with 'sd' and 'n', not 'se'"
        scope.refuse(at, f"this likelihood gives no effective sample size to resize by; {advice}")
    elif not samplings[0].likelihood.has_totals:
        scope.refuse(at, "a declared likelihood gives no effective sample size to resize by; remove 'resize'")
    elif len(samplings) == 1:
        if isinstance(node.resize, Parsed):
            return {0: node.resize}
        scope.refuse(at, "this model has no arms; write one formula, for its final size")
    elif isinstance(node.resize, Mapping) and node.resize and node.resize.keys() <= set(ARMS):
        return {arm: node.resize[name] for arm, name in enumerate(ARMS) if name in node.resize}
    else:
        scope.refuse(at, f"this model has two arms; write arm to formula, where an arm is {listing(ARMS)}")
    return {}


def _resize(scope: Scope, node: LookKeys, samplings: list[Sampling]) -> tuple[Resize, ...]:
    if node.resize is None:
        return ()
    symbols = _ess_symbols(samplings)
    names: dict[str, Meaning] = {symbol.name: partial(sp.Add, symbol) for symbol in symbols}
    elsewhere = {name: reason for name, reason in scope.elsewhere.items() if name not in ONLY_AT_LOOKS}
    scope = replace(scope.plus(names), elsewhere=elsewhere)
    resizes = []
    for arm, typed in _formulas_of_resize(scope, node, samplings).items():
        formula = scope.formula(typed)
        used = {symbol: meaning for symbol, meaning in symbols.items() if formula.has(symbol)}
        resizes.append(Resize(arm, typed.text, formula, used, typed.at))
    return tuple(resizes)


def _check_forecasts(scope: Scope, rules: tuple[LookRule, ...], sampling: Sampling) -> None:
    """Refuses `predictive_success` where the rest of the trial cannot be predicted."""
    for rule in rules:
        if isinstance(rule, DeclaredForecast) and not sampling.group_likelihood.has_totals:
            scope.refuse(rule.at, "a declared likelihood predicts no rows; use a posterior probability")
        elif isinstance(rule, DeclaredForecast) and sampling.group_likelihood.is_survival:
            message = "success cannot be predicted from survival data, which do not say who is still at risk"
            scope.refuse(rule.at, f"{message}; use a posterior probability")
        elif isinstance(rule, DeclaredForecast) and sampling.covariates:
            message = "success cannot be predicted without the covariates of the patients to come"
            scope.refuse(rule.at, f"{message}; use a posterior probability")
        elif isinstance(rule, DeclaredForecast) and sampling.is_approximate:
            message = "the normal approximation predicts no counts"
            scope.refuse(rule.at, f"{message}; give an 'intercept' prior in place of 'approximation'")


def _entry(
    scope: Scope, node: LookKeys, samplings: list[Sampling], quantities: Collection[str], events: sp.Expr | None
) -> list[DeclaredLook]:
    """The looks of one entry of the list."""
    if node.broken:
        scope.skip()
        return []
    in_rules = scope.plus({LOOK_FRACTION.name: lambda: LOOK_FRACTION})
    success = resolve_rules(in_rules, node.success, quantities)
    futility = resolve_rules(in_rules, node.futility, quantities)
    _check_forecasts(scope, success + futility, samplings[0])
    resize = _resize(in_rules, node, samplings)
    if not node.typed().keys() & {"success", "futility", "resize"} or [] in (node.success, node.futility):
        scope.refuse(node.at, "this look has no rule; give it criteria of 'success' or 'futility', or a 'resize'")
    if len(node.given("fraction", "size")) != 1:
        scope.refuse(node.at, "a look takes either 'fraction' or 'size'; write exactly one")
        return []
    if samplings[0].group_likelihood.is_survival and events is not None:
        placed = _by_events(scope, node, samplings, events)
    else:
        placed = _by_size(scope, node, samplings) if node.fraction is None else _by_fraction(scope, node, samplings)
    return [DeclaredLook(sizes, success, futility, resize, at) for sizes, at in placed]


def resolve_looks(
    scope: Scope, spec: SpecKeys, samplings: list[Sampling], quantities: Collection[str], events: sp.Expr | None
) -> tuple[DeclaredLook, ...]:
    """Every look, with lists expanded; none if their number is in doubt. `samplings` are empty after a mistake.

    `events` are those that end a survival trial.
    """
    if spec.looks is None or not samplings:
        return ()
    if samplings[0].group_likelihood.is_survival and events is None:
        message = "the looks of a survival trial count events, so its final analysis needs a number of them"
        scope.refuse(spec.line_of("looks"), f"{message}; add 'design: {{events: ...}}'")
        return ()
    if not all(sampling.planned for sampling in samplings):
        scope.refuse(spec.line_of("looks"), "'looks' need a planned size; add 'n' to the likelihood")
        return ()
    if not spec.looks:
        scope.refuse(spec.line_of("looks"), "'looks' is empty; add a look, or remove it")
    elif not spec.success:
        scope.refuse(spec.line_of("looks"), "'looks' needs 'success' beside it, for the final analysis; add that")
    looks: list[DeclaredLook] = []
    is_whole = True
    for node in spec.looks:
        of_entry = _entry(scope, node, samplings, quantities, events)
        is_whole &= bool(of_entry)
        looks += of_entry
        if len(looks) > MAX_LOOKS:
            scope.refuse(node.at, _TOO_MANY)
            return ()
    early = next((look.resize[0] for look in looks[:-1] if look.resize), None)
    if early:
        scope.refuse(early.at, "only the last look may resize the trial; give it an entry of its own, with 'resize'")
    return tuple(looks) if is_whole else ()
