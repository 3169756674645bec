"""Resolves data: a scenario, the real data, or a historical study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp

from borrowspec.errors import listing
from borrowspec.expressions.domains import FRACTION, NON_NEGATIVE, POSITIVE, Domain
from borrowspec.expressions.symbols import N, datum_name
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.inputs import Key
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.spec.covariates import NEEDS_PATIENTS
from borrowspec.spec.intervals import resolve_lists
from borrowspec.spec.patients import resolve_patients
from borrowspec.spec.plan import DEFAULT_LEVEL
from borrowspec.spec.planned_arms import Sampling, Scenario, Values, has_two_groups
from borrowspec.spec.planned_rules import DeclaredLook
from borrowspec.spec.priors.distributions import sd_from_interval
from borrowspec.spec.schema.data import DataKeys, IntervalKeys, OutcomeKeys
from borrowspec.spec.scope import Scope


@dataclass(frozen=True)
class TypedEntry:
    """One group's data in a spec, as the `Entry` that a likelihood reads."""

    scope: Scope
    node: OutcomeKeys

    def given(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self.node, key, None) is not None]

    def value(self, key: Key) -> sp.Expr:
        return self.scope.value(getattr(self.node, key.name), key.name, key.domain)

    def interval(self, key: Key, domain: Domain) -> tuple[sp.Expr, sp.Expr]:
        low, high = getattr(self.node, key.name)
        return self.scope.value(low, key.name, domain), self.scope.value(high, key.name, domain)

    def sd_from_interval(self, centre: sp.Expr, ends: tuple[sp.Expr, sp.Expr], advice: str) -> sp.Expr:
        level = getattr(self.node, "ci_level", None)
        return sd_from_interval(self.scope, centre, ends, level, self.node.line_of("ci"), advice)

    def require(self, value: sp.Expr, domain: Domain, message: str, key: str | None = None) -> None:
        self.scope.require(value, domain, getattr(self.node, key).at if key else self.node.at, message, plain=True)

    def refuse(self, message: str, key: str | None = None) -> sp.Expr:
        return self.scope.refuse(getattr(self.node, key).at if key else self.node.at, message)


def _data_keys(likelihood: Likelihood) -> list[str]:
    return [key.name for key in likelihood.inputs.data]


def _check_count(scope: Scope, node: OutcomeKeys, likelihood: Likelihood, data: Values) -> None:
    """Requires that a count can occur at its size."""
    outcome_key, size_key = map(datum_name, (likelihood.outcome, likelihood.size))
    typed = getattr(node, outcome_key)
    count = data[likelihood.outcome]
    if typed is None or count == 0:
        return
    most = likelihood.count_limit.xreplace(data)
    words = likelihood.words
    if likelihood.outcomes.is_bounded:
        unit = words.unit[1]
        fault = f"are more than the {most} {unit}" if most.is_number else f"are more than the {unit} ({most})"
    else:
        fault = f"cannot occur without {size_key}"
    message = f"{typed.text} {words.outcome[1]} {fault}; correct '{outcome_key}' or '{size_key}'"
    scope.require(most - count, NON_NEGATIVE, typed.at, message, plain=True)


def resolve_outcome(
    scope: Scope, node: OutcomeKeys, likelihood: Likelihood, planned: Values, sd: sp.Expr | None
) -> Values:
    """One group's data, by their symbols. A size that `planned` lacks must be given."""
    if node.broken:
        return {likelihood.outcome: scope.skip()}
    keys = _data_keys(likelihood)
    stray = [key for key in node.given(*OutcomeKeys.known()) if key not in keys]
    if stray:
        uncertain = " with an unknown sd" if likelihood.ancillary else ""
        message = f"'{stray[0]}' is no part of {likelihood.key} data{uncertain}; write {listing(keys)}"
        return {likelihood.outcome: scope.refuse(node.line_of(stray[0]), message)}
    data = likelihood.inputs.read(TypedEntry(scope, node), planned, sd)
    if likelihood.has_count:
        _check_count(scope, node, likelihood, data)
    return data


def _regression_data(scope: Scope, totals: list[OutcomeKeys], sampling: Sampling, real: bool) -> Values:
    """The data of every group, each under that group's symbols."""
    data: dict[sp.Symbol, sp.Expr] = {}
    for group, node in zip(sampling.groups, totals, strict=True):
        likelihood = group.likelihood
        planned = {} if real else group.data_in(sampling.planned)
        counts = resolve_outcome(scope, node, likelihood, planned, None)
        data |= {group.symbol_of(symbol): value for symbol, value in counts.items()}
        if sampling.is_approximate and likelihood.size in counts:
            message = (
                f"the {group.name} arm has an empty cell, where the normal approximation has no estimate; "
                "use the exact likelihood: give an 'intercept' prior in place of 'approximation'"
            )
            # The square spares a second message about a count that is above its size.
            scope.require(likelihood.two_sided.xreplace(counts) ** 2, POSITIVE, node.at, message, plain=True)
    return data


def _from_totals(
    scope: Scope, node: DataKeys, totals: list[OutcomeKeys], samplings: list[Sampling], real: bool
) -> Scenario:
    """`totals` are each arm's data, as typed or as summed from a table."""
    if samplings[0].regression:
        return Scenario((_regression_data(scope, totals, samplings[0], real),), bool(node.interim), node.at)
    data = []
    implied = []
    for outcome, sampling in zip(totals, samplings, strict=True):
        planned = {} if real else sampling.planned
        data.append(resolve_outcome(scope, outcome, sampling.likelihood, planned, sampling.sd))
        implied.append(sampling.likelihood.inputs.implies_amount(TypedEntry(scope, outcome)))
    is_sound = len(data) == 1 and not any(value.has(sp.nan) for value in data[0].values())
    interval = _ratio_interval(scope, totals[0]) if is_sound else None
    return Scenario(tuple(data), bool(node.interim), node.at, n_is_implied=tuple(implied), ratio_interval=interval)


def _ratio_interval(scope: Scope, node: OutcomeKeys) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """For the words alone: the analysis takes only its standard error, which does not give the ends back."""
    ends, level = getattr(node, "ci", None), getattr(node, "ci_level", None)
    if ends is None or getattr(node, "ratio", None) is None:
        return None
    low, high = (scope.value(end, "ci", POSITIVE) for end in ends)
    return low, high, scope.value(level, "ci_level", FRACTION) if level else DEFAULT_LEVEL


def _check_totals_suffice(
    scope: Scope, totals: list[OutcomeKeys], samplings: list[Sampling], scenario: Scenario
) -> None:
    """Where the likelihood needs every patient's row, the only data without a table are those of no patients."""
    for node, sampling, data in zip(totals, samplings, scenario.data, strict=False):
        if sampling.needs_rows and N in data:
            message = f"this {sampling.key} likelihood needs each patient's row; write 'patients: FILE', or list them"
            scope.require(-data[N], NON_NEGATIVE, node.at, message, plain=True)


def _why_no_patients(samplings: list[Sampling]) -> str | None:
    for sampling in samplings:
        reason = sampling.group_likelihood.inputs.why_no_patients(sampling.planned)
        if reason:
            return reason
    return None


def _from_patients(scope: Scope, node: DataKeys, samplings: list[Sampling], paired: bool, real: bool) -> Scenario:
    """The data of every arm, from a table of patients."""
    reason = _why_no_patients(samplings)
    stray = node.given(*ARMS, *OutcomeKeys.known())
    if reason:
        scope.refuse(node.line_of("patients"), reason)
    elif stray:
        scope.refuse(node.line_of(stray[0]), f"'patients' holds all the data; remove {listing(stray, 'and')}")
    elif node.interim and samplings[0].covariates:
        message = "success cannot be predicted without the covariates of the patients to come; remove 'interim'"
        scope.refuse(node.line_of("interim"), message)
    elif resolved := resolve_patients(scope, node, samplings[0], paired, real):
        patients = resolved.patients
        return replace(
            _from_totals(scope, node, resolved.totals, samplings, real),
            rows=resolved.rows,
            patients=patients if samplings[0].regression else None,
            survival_times=patients if patients and patients.times else None,
        )
    return Scenario((), False, node.at)


def _look_of(scope: Scope, node: DataKeys, looks: Sequence[DeclaredLook]) -> int | None:
    """The index of the look that the data name; None if they name none, or after a mistake."""
    if node.look is None:
        return None
    at = node.line_of("look")
    if node.interim is not None:
        scope.refuse(node.line_of("interim"), "'look' already says that these are interim data; remove 'interim'")
    if 1 <= node.look <= len(looks):
        return node.look - 1
    if looks:
        numbers = "1" if len(looks) == 1 else f"from 1 to {len(looks)}"
        advice = f"write the look's number, {numbers}, or leave 'look' out at the final analysis"
        scope.refuse(at, f"there is no look {node.look}; {advice}")
    elif not scope.workspace.ledger.incomplete:
        scope.refuse(at, "the spec plans no look; add 'looks' to it, or write 'interim: true' for a prediction alone")
    return None


def resolve_scenario(
    scope: Scope, node: DataKeys, samplings: list[Sampling], looks: Sequence[DeclaredLook], real: bool = False
) -> Scenario:
    """The data of every arm. Hypothetical data take the plan's sizes, or their look's; `real` ones state theirs."""
    if node.broken:
        scope.skip()
        return Scenario((), False, node.at)
    look = _look_of(scope, node, looks)
    if look is not None:
        at_look = zip(samplings, looks[look].sizes, strict=True)
        samplings = [replace(sampling, planned=sizes) for sampling, sizes in at_look]
    return replace(_data_of(scope, node, samplings, real), look=look)


def _data_of(scope: Scope, node: DataKeys, samplings: list[Sampling], real: bool) -> Scenario:
    paired = has_two_groups(samplings)
    if node.patients is not None:
        return _from_patients(scope, node, samplings, paired, real)
    table_keys = node.given("coding", *node.table_keys)
    arms = node.given(*ARMS)
    baseline = samplings[0].baseline
    if table_keys:
        scope.refuse(node.line_of(table_keys[0]), f"'{table_keys[0]}' has no effect without 'patients'; remove it")
    elif samplings[0].covariates:
        scope.refuse(node.at, f"{NEEDS_PATIENTS}; write 'patients: FILE', a table with a row for each patient")
    elif baseline and baseline.is_partial:
        message = f"'baseline: {baseline.regression.partial}' needs the order of the events, so totals are not enough"
        scope.refuse(node.at, f"{message}; write 'patients: FILE', a table with a row for each patient")
    elif arms and not paired:
        keys = _data_keys(samplings[0].likelihood)
        scope.refuse(node.line_of(arms[0]), f"this model has no arms; write {listing(keys)}")
    elif paired and (len(arms) < len(ARMS) or node.given(*OutcomeKeys.known())):
        scope.refuse(node.at, "this model has two arms; write the data as {treatment: {...}, control: {...}}")
    elif baseline:
        lists = resolve_lists(scope, [getattr(node, arm) for arm in ARMS], baseline)
        return Scenario((lists,), bool(node.interim), node.at)
    elif listed := [arm for arm in arms if isinstance(getattr(node, arm), IntervalKeys)]:
        scope.refuse(node.line_of(listed[0]), f"{samplings[0].key} data have no intervals; write numbers, not lists")
    else:
        totals: list[OutcomeKeys] = [getattr(node, arm) for arm in ARMS] if paired else [node]
        scenario = _from_totals(scope, node, totals, samplings, real)
        _check_totals_suffice(scope, totals, samplings, scenario)
        return scenario
    return Scenario((), False, node.at)
