"""Resolves a baseline hazard: its cuts, and the prior in each interval."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import sympy as sp

from borrowspec.expressions.domains import POSITIVE
from borrowspec.expressions.scales import LOG
from borrowspec.likelihoods.proportional_hazards import HazardRegression
from borrowspec.spec.intervals import intervals_words
from borrowspec.spec.planned_arms import Arm, Baseline, Sampling
from borrowspec.spec.priors.resolve import resolve_prior, with_hyperparameters
from borrowspec.spec.sampling import hyperparameters_in
from borrowspec.spec.schema.base import Expression, Keys, Parsed
from borrowspec.spec.schema.likelihoods import HazardKeys
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.scope import Place, Scope

MAX_INTERVALS = 100
_NO_DATA = {"data.": "the prior of a baseline hazard cannot depend on the current data"}


def _cuts(scope: Scope, typed: Sequence[Expression]) -> tuple[sp.Expr, ...]:
    """The ends of all the intervals but the last, which must rise."""
    cuts = tuple(scope.value(cut, "cuts", POSITIVE) for cut in typed)
    for index in range(1, len(cuts)):
        order = f"'cuts' must rise, but {typed[index].text} follows {typed[index - 1].text}"
        message = f"{order}; list each once, from the earliest to the latest"
        scope.require(cuts[index] - cuts[index - 1], POSITIVE, typed[index].at, message, plain=True)
    return cuts


def _hazard(
    scope: Scope, node: PriorKeys, name: str, sampling: Sampling, hyperparameters: Mapping[str, PriorKeys]
) -> Arm:
    """One interval's hazard with its prior. `name` tells its structure's hyperparameters from other intervals'."""
    shared = dict(scope.workspace.hyperparameters)
    label = name or "baseline"
    workspace = replace(scope.workspace, arm=label, sampling=sampling, hyperparameters=dict(shared), moments={})
    inner = with_hyperparameters(replace(scope, workspace=workspace, elsewhere=_NO_DATA), hyperparameters)
    place = Place("a hazard", LOG, is_parameter=True, path=(name,) if name else (), is_whole=True)
    prior = resolve_prior(inner, node, place)
    private = {symbol: value for symbol, value in workspace.hyperparameters.items() if symbol not in shared}
    for symbol, hyperparameter in private.items():
        if hyperparameter.maximize:
            message = f"'{symbol}' is in the baseline, where 'maximize' is not supported; give it a prior"
            scope.refuse(hyperparameter.at, message)
    return Arm(label, sampling, prior, private, workspace.moments, shared)


def _hazards(
    scope: Scope, nodes: Sequence[PriorKeys], sampling: Sampling, hyperparameters: Mapping[str, PriorKeys]
) -> tuple[Arm, ...]:
    """One for each of these priors. A prior that has no hyperparameter of its own is resolved once."""
    likelihood = sampling.group_likelihood
    of_hazard = Sampling(likelihood.in_repeat, {}, None, None, sampling.at)
    hazards: list[Arm] = []
    for index, node in enumerate(nodes):
        if hazards and node is nodes[0] and not hazards[0].hyperparameters:
            hazards.append(hazards[0])
        else:
            name = f"interval_{index + 1}" if len(nodes) > 1 else ""
            hazards.append(_hazard(scope, node, name, of_hazard, hyperparameters))
    return tuple(hazards)


def resolve_baseline(
    scope: Scope, node: HazardKeys, sampling: Sampling, hyperparameters: Mapping[str, PriorKeys]
) -> Baseline | None:
    """The baseline, whose priors may use these hyperparameters and any that `scope` has. None after a mistake."""
    declared = sampling.declared
    assert isinstance(declared, HazardRegression)
    at = node.line_of("baseline")
    if node.baseline == declared.partial:
        if node.cuts:
            scope.refuse(node.line_of("cuts"), f"'cuts' has no effect with 'baseline: {declared.partial}'; remove it")
        return Baseline(declared, (), (), at)
    if sampling.covariates and scope.workspace.hyperparameters:
        name = next(iter(scope.workspace.hyperparameters))
        message = f"'covariates' are not supported while an interval shares '{name}' with another prior"
        scope.refuse(node.line_of("covariates"), f"{message}; give each prior a hyperparameter of its own")
    count = len(node.cuts or ()) + 1
    if count > MAX_INTERVALS:
        scope.refuse(node.line_of("cuts"), f"{intervals_words(count)}: the limit is {MAX_INTERVALS}")
        return None
    assert not isinstance(node.baseline, str)
    priors = node.baseline if isinstance(node.baseline, list) else [node.baseline] * count
    if len(priors) != count:
        advice = "list a prior for each interval, or give one prior without a list"
        scope.refuse(at, f"'baseline' lists {len(priors)}, but {intervals_words(count)}; {advice}")
        return None
    return Baseline(declared, _cuts(scope, node.cuts or ()), _hazards(scope, priors, sampling, hyperparameters), at)


def _formulas_in(part: object) -> Iterator[Expression]:
    """Every formula in a part of a spec, however deeply it is nested."""
    if isinstance(part, Parsed):
        yield part
    elif isinstance(part, Keys):
        yield from _formulas_in(dict(part))
    elif isinstance(part, Mapping):
        yield from _formulas_in(list(part.values()))
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _formulas_in(item)


def _hyperparameters_of(prior: PriorKeys | None, nodes: Mapping[str, PriorKeys]) -> set[str]:
    """The names of the spec's hyperparameters that a prior uses, directly or through the prior of another."""
    found: set[str] = set()
    unread = [prior]
    while unread:
        for formula in _formulas_in(unread.pop()):
            new = set(hyperparameters_in(formula, nodes)) - found
            found |= new
            unread += [nodes[name] for name in new]
    return found


def shared_by_baseline(node: HazardKeys, prior: PriorKeys | None, nodes: Mapping[str, PriorKeys]) -> list[str]:
    """The hyperparameters that one interval shares with another, or with the parameter's `prior`."""
    if node.broken or isinstance(node.baseline, str):
        return []
    hazards = node.baseline if isinstance(node.baseline, list) else [node.baseline] * (len(node.cuts or ()) + 1)
    users = Counter(name for user in (prior, *hazards) for name in _hyperparameters_of(user, nodes))
    return [name for name in nodes if users[name] > 1]
