"""What arms and groups may share, and what must be the same in all of them."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass

import sympy as sp

from borrowspec.distributions.family import ArgumentForm, Family
from borrowspec.errors import Location
from borrowspec.expressions.symbols import is_datum, named
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.spec.plan import Analysis, MasterProtocol, Varied
from borrowspec.spec.schema.spec import SpecKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.substudy import quoted

Shared = tuple[object, Location, str]
"""A resolved part of the spec that holds for all groups: itself, its line, and words for it."""


def _symbols_in(part: object) -> set[sp.Symbol]:
    """Those of every formula that the user wrote in a resolved prior, or in any other part of a plan."""
    if isinstance(part, sp.Basic):
        return set(part.free_symbols)
    inner: list[object] = []
    if isinstance(part, Mapping):
        inner = list(part.values())
    elif isinstance(part, tuple | list):
        inner = list(part)
    elif is_dataclass(part) and not isinstance(part, Family | ArgumentForm | Likelihood):
        inner = [getattr(part, field.name) for field in fields(part)]
    return set().union(*map(_symbols_in, inner))


def _differing(protocol: MasterProtocol) -> dict[sp.Symbol, str]:
    """Each constant or moment that may differ between groups, with words for the cause."""
    causes: dict[sp.Symbol, str] = {}
    for group, names in protocol.own_constants.items():
        for name in sorted(names):
            causes.setdefault(named(name), f"'{name}', which the group '{group}' sets")
    first = protocol.as_analysis()
    moments = first.arms[0].moments if first.arms else {}
    # What no group sets is defined in the same way in all of them, and after all that it uses.
    for symbol, definition in (*first.constants.items(), *moments.items()):
        if cause := _cause(definition, causes):
            causes.setdefault(symbol, cause)
    return causes


def _cause(part: object, differing: Mapping[sp.Symbol, str]) -> str | None:
    """Words for something in this part that differs between groups, if anything does."""
    for symbol in sorted(_symbols_in(part), key=str):
        if symbol in differing:
            return differing[symbol]
        if is_datum(symbol):
            return f"'{symbol}', which is each group's own"
    return None


def _shared_by_groups(spec: SpecKeys, protocol: MasterProtocol) -> Iterator[Shared]:
    first = protocol.as_analysis()
    for arm in first.arms:
        for symbol, hyperparameter in {**arm.nuisance, **arm.hyperparameters}.items():
            yield hyperparameter, hyperparameter.at, f"the hyperparameter '{symbol}'"
    if spec.level:
        yield first.level, spec.level.at, "'level'"
    if first.design is None:
        return
    if first.design.trials_at:
        yield first.design.trials, first.design.trials_at, "'trials'"
    for solve in first.design.solve.values():
        yield (solve.within, solve.level), solve.at, "the range and the target of this search"
    for priors in first.design.priors.values():
        for key in priors.keys() - protocol.substudies.keys():
            if not priors[key].is_analysis_prior:
                arm = priors[key].arm
                yield (arm.prior, arm.hyperparameters), priors[key].at, f"this prior of '{key}'"


def _refuse_differences(scope: Scope, protocol: MasterProtocol, parts: list[Shared]) -> None:
    differing = _differing(protocol)
    for part, at, words in parts:
        if cause := _cause(part, differing):
            advice = "write a number, or a constant that no group sets"
            scope.refuse(at, f"all groups share {words}, so that cannot depend on {cause}; {advice}")


def _check_independent_arms(scope: Scope, substudies: Mapping[str, Analysis]) -> None:
    """Each comparison has checked its arm against the control."""
    users: dict[sp.Symbol, list[str]] = {}
    for name, analysis in substudies.items():
        for symbol in analysis.arms[0].hyperparameters if analysis.arms else ():
            if symbol not in analysis.arms[1].hyperparameters:
                users.setdefault(symbol, []).append(name)
    for symbol, names in users.items():
        at = substudies[names[0]].arms[0].hyperparameters[symbol].at
        if len(names) > 1 and (at, symbol.name) in scope.workspace.ledger.declared:
            advice = "give each its own, or write 'groups' to let them borrow from one another"
            scope.refuse(at, f"the arms {quoted(names)} use '{symbol}', but arms are independent; {advice}")


def check_sharing(scope: Scope, spec: SpecKeys, protocol: MasterProtocol) -> None:
    """Refuses a group's own constant in what all groups share, and a hyperparameter in the priors of two arms."""
    for symbol, unknown in protocol.as_analysis().nuisance.items():
        if symbol.name in protocol.roster.names:
            scope.refuse(unknown.at, f"'{symbol}' also names one of the {protocol.roster.kind}s; rename one")
    if protocol.has_control:
        _check_independent_arms(scope, protocol.substudies)
    else:
        _refuse_differences(scope, protocol, list(_shared_by_groups(spec, protocol)))


def check_varied(
    scope: Scope,
    spec: SpecKeys,
    protocol: MasterProtocol,
    sensitivity: Mapping[str, Varied],
    overrides: Mapping[str, str],
) -> None:
    """Refuses to change a constant that every group sets, as each keeps its own. `overrides` are those of --set."""
    design = protocol.as_analysis().design
    changes = [(name, varied.at) for name, varied in sensitivity.items()]
    changes += [(name, Location(f"--set {name}={value}")) for name, value in overrides.items()]
    changes += [(solve.vary, solve.at) for solve in (design.solve.values() if design else ())]
    for alternative in (spec.alternatives or {}).values():
        constants = None if alternative.broken else alternative.constants
        changes += [(name, value.at) for name, value in (constants or {}).items()]
    for name, at in changes:
        if all(name in own for own in protocol.own_constants.values()):
            advice = "write each group's value as a formula in another constant, and change that"
            scope.refuse(at, f"every group sets its own '{name}', so changing it has no effect; {advice}")
    grids = [(varied.values, varied.at, f"the values of '{name}'") for name, varied in sensitivity.items()]
    _refuse_differences(scope, protocol, list(grids))
