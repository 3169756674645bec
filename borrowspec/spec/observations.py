"""Resolves data: a scenario, the real data, or a historical study."""

from dataclasses import replace

import sympy as sp

from borrowspec.errors import listing
from borrowspec.expressions.domains import COUNT, NON_NEGATIVE, POSITIVE, Domain
from borrowspec.expressions.symbols import ESTIMATE, EVENTS, EXPOSURE, SE, N
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.spec.covariates import NEEDS_PATIENTS
from borrowspec.spec.patients import resolve_patients
from borrowspec.spec.plan import Sampling, Scenario, Values
from borrowspec.spec.priors.distributions import sd_from_interval
from borrowspec.spec.schema.data import Data, Outcome
from borrowspec.spec.scope import Scope

FIELDS = {
    "normal": ("estimate", "ratio", "se", "ci", "ci_level", "sd", "n"),
    "binomial": ("events", "n"),
    "poisson": ("events", "exposure"),
}
"""The keys of one arm's data."""

_WHY_SIZE = "the actual size is needed here, as it may differ from the planned one"


def standard_error(sd: sp.Expr, n: sp.Expr) -> sp.Expr:
    return sp.oo if n == 0 else sd / sp.sqrt(n)


def n_is_implied(node: Outcome) -> bool:
    """Whether an estimate comes with its error and without a size."""
    return bool(node.se or node.ci) and not node.n


def resolve_outcome(scope: Scope, node: Outcome, key: str, planned: Values, sd: sp.Expr | None) -> Values:
    """One arm's data. A size that `planned` lacks must be given."""
    if node.broken:
        return {EVENTS: scope.skip()}
    if stray := [field for field in node.given(*Outcome.model_fields) if field not in FIELDS[key]]:
        message = f"'{stray[0]}' is no part of {key} data; write {listing(FIELDS[key])}"
        return {EVENTS: scope.refuse(node.line_of(stray[0]), message)}
    if key == "normal":
        return _estimate(scope, node, planned, sd)
    symbol, field, domain = (N, "n", COUNT) if key == "binomial" else (EXPOSURE, "exposure", NON_NEGATIVE)
    if typed := getattr(node, field):
        size = scope.value(typed, field, domain)
    else:
        size = planned[symbol] if symbol in planned else scope.refuse(node.at, f"'{field}' is missing: {_WHY_SIZE}")
    if node.events is None:
        return {EVENTS: sp.S.Zero if size == 0 else scope.refuse(node.at, "'events' is missing; add it"), symbol: size}
    events = scope.value(node.events, "events", COUNT)
    if key == "binomial":
        message = f"{node.events.text} events are more than the {size} patients; correct 'events' or 'n'"
        scope.require(size - events, NON_NEGATIVE, node.events.at, message, plain=True)
    elif events != 0:
        message = f"{node.events.text} events cannot occur without exposure; correct 'events' or 'exposure'"
        scope.require(size * 10**100 - events, NON_NEGATIVE, node.events.at, message, plain=True)
    return {EVENTS: events, symbol: size}


def _estimate(scope: Scope, node: Outcome, planned: Values, sd: sp.Expr | None) -> Values:
    data = {N: scope.value(node.n, "n", NON_NEGATIVE)} if node.n else {}
    if node.estimate and node.ratio:
        return {ESTIMATE: scope.refuse(node.at, "both 'estimate' and 'ratio' are given; keep one")}
    if node.ratio:
        data[ESTIMATE] = sp.log(scope.value(node.ratio, "ratio", POSITIVE), evaluate=False)
    elif node.estimate:
        data[ESTIMATE] = scope.value(node.estimate, "estimate")
    else:
        data[ESTIMATE] = sp.S.Zero if data.get(N) == 0 else scope.refuse(node.at, "'estimate' is missing; add it")
    if len(ways := node.given("se", "ci", "sd")) > 1:
        data[SE] = scope.refuse(node.at, f"{listing(ways, 'and')} each set the standard error; keep one")
    elif node.ci_level and not node.ci:
        data[SE] = scope.refuse(node.ci_level.at, "'ci_level' has no effect without 'ci'; remove it")
    elif node.se:
        data[SE] = scope.value(node.se, "se", POSITIVE)
    elif node.ci:
        low, high = (
            sp.log(scope.value(end, "ci", POSITIVE), evaluate=False) if node.ratio else scope.value(end, "ci")
            for end in node.ci
        )
        advice = "check both" if node.ratio else "for a ratio and its interval, write 'ratio' in place of 'estimate'"
        data[SE] = sd_from_interval(scope, data[ESTIMATE], (low, high), node.ci_level, node.line_of("ci"), advice)
    elif node.sd or node.n:
        sd, n = scope.value(node.sd, "sd", POSITIVE) if node.sd else sd, data.get(N, planned.get(N))
        if n is None or (sd is None and n != 0):
            data[SE] = scope.refuse(node.at, "a standard error needs both 'sd' and 'n'; add the other, or write 'se'")
        else:
            data |= {SE: standard_error(sd, n), N: n}
    elif SE in planned:
        data |= planned
    else:
        data[SE] = scope.refuse(node.at, f"'se' (or 'ci'{', or n' * (sd is not None)}) is missing: {_WHY_SIZE}")
    if N not in data and sd is not None:
        data[N] = (sd / data[SE]) ** 2
    return data


def _logistic(scope: Scope, nodes: list[Outcome], sampling: Sampling, real: bool) -> Values:
    data: dict[sp.Symbol, sp.Expr] = {}
    for arm, node in zip(ARMS, nodes, strict=True):
        counts = resolve_outcome(scope, node, "binomial", {} if real else {N: sampling.planned[CELLS[arm][N]]}, None)
        data |= {CELLS[arm][symbol]: value for symbol, value in counts.items()}
        if sampling.intercept is None and N in counts:
            message = (
                f"the {arm} arm has an empty cell, where the normal approximation has no estimate; "
                "use the exact likelihood: give an 'intercept' prior in place of 'approximation'"
            )
            for cell in (counts[EVENTS], counts[N] - counts[EVENTS]):
                scope.require(cell**2, Domain("", 0), node.at, message, plain=True)
    return data


def _from_totals(scope: Scope, node: Data, totals: list[Outcome], samplings: list[Sampling], real: bool) -> Scenario:
    """`totals` are each arm's data, as typed or as summed from a table."""
    if samplings[0].key == "logistic":
        return Scenario((_logistic(scope, totals, samplings[0], real),), bool(node.interim), node.at)
    data = tuple(
        resolve_outcome(scope, outcome, sampling.key, {} if real else sampling.planned, sampling.sd)
        for outcome, sampling in zip(totals, samplings, strict=True)
    )
    return Scenario(data, bool(node.interim), node.at, n_is_implied=tuple(map(n_is_implied, totals)))


def _from_patients(scope: Scope, node: Data, samplings: list[Sampling], paired: bool, real: bool) -> Scenario:
    if any(sampling.key == "normal" and sampling.sd is None for sampling in samplings):
        message = "'patients' needs the sd of one observation; write the likelihood with 'sd' and 'n' in place of 'se'"
        scope.refuse(node.line_of("patients"), message)
    elif stray := node.given(*ARMS, *Outcome.model_fields):
        scope.refuse(node.line_of(stray[0]), f"'patients' holds all the data; remove {listing(stray, 'and')}")
    elif node.interim and samplings[0].covariates:
        message = "success cannot be predicted without the covariates of the patients to come; remove 'interim'"
        scope.refuse(node.line_of("interim"), message)
    elif resolved := resolve_patients(scope, node, samplings[0], paired, real):
        totals, patients = resolved
        return replace(_from_totals(scope, node, totals, samplings, real), patients=patients)
    return Scenario((), False, node.at)


def resolve_scenario(scope: Scope, node: Data, samplings: list[Sampling], real: bool = False) -> Scenario:
    """Hypothetical data take the planned sizes; `real` ones must state their own."""
    paired = len(samplings) == 2 or samplings[0].key == "logistic"
    if node.broken:
        scope.skip()
    elif node.patients is not None:
        return _from_patients(scope, node, samplings, paired, real)
    elif stray := node.given("coding", *node.table_keys):
        scope.refuse(node.line_of(stray[0]), f"'{stray[0]}' has no effect without 'patients'; remove it")
    elif samplings[0].covariates:
        scope.refuse(node.at, f"{NEEDS_PATIENTS}; write 'patients: FILE', a table with a row for each patient")
    elif not paired and (stray := node.given(*ARMS)):
        scope.refuse(node.line_of(stray[0]), f"this model has no arms; write {listing(FIELDS[samplings[0].key])}")
    elif paired and (node.treatment is None or node.control is None or node.given(*Outcome.model_fields)):
        scope.refuse(node.at, "this model has two arms; write the data as {treatment: {...}, control: {...}}")
    else:
        totals: list[Outcome] = [getattr(node, arm) for arm in ARMS] if paired else [node]
        return _from_totals(scope, node, totals, samplings, real)
    return Scenario((), False, node.at)
