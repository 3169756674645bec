"""The instances for the equations of a design: a small made-up trial, and the design's own where it can be listed."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.steps.looks.published import region_of
from borrowspec.audit.steps.protocols.formulas import Claim, Instance, Nodes, Place, along
from borrowspec.design.protocols.truths import are_null, has_null_values, protocol_grid
from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation import protocol_terms as names
from borrowspec.graph.derivation.protocol_terms import ProtocolTerms
from borrowspec.graph.derivation.terms import DATA
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.results.serialise import Json

_MADE_UP_COUNTS = {CONTROL: 4, "first": 3, "second": 5, "third": 2}
"""How many outcomes each can have."""
_MADE_UP_NULLS = ["first", "third"]
_MOST_TRUTHS = 3
_UNLIKELY = 1e-9

Chances = Mapping[str, Array]
"""For each arm or group, the probability of each of its outcomes."""


def _every_node(axis: int, count: int) -> Nodes:
    return Nodes(axis, along(np.zeros(count), axis))


def _claims(successes: Mapping[str, float | None], error: float | None) -> dict[object, list[Claim]]:
    own = [Claim(Place(name), chance) for name, chance in successes.items() if chance is not None]
    return {names.OWN_SUCCESS: own, names.FAMILYWISE: [] if error is None else [Claim(Place(), error)]}


def _through_control(
    chances: Chances, verdicts: Chances, nulls: Sequence[str], claims: Mapping[object, list[Claim]], is_made_up: bool
) -> Instance:
    """Each comparison's `verdicts` have a row for each outcome of the control, and a column for each of its arm's."""
    return Instance(
        values={
            names.CONTROL_SAMPLING: lambda _: Points(along(chances[CONTROL], 0)),
            names.OWN_SAMPLING: lambda place: Points(along(chances[place.each], 1)),
            names.PAIR_SUCCEEDS: lambda place: Points(1.0 * verdicts[place.each][..., None]),
        },
        nodes={
            names.CONTROL_DATA: lambda _: _every_node(0, len(chances[CONTROL])),
            names.OWN_DATA: lambda place: _every_node(1, len(chances[place.each])),
        },
        members={names.EACH: lambda _: list(verdicts), names.NULLS: lambda _: nulls},
        claims=claims,
        is_made_up=is_made_up,
    )


def made_up_design(terms: ProtocolTerms) -> Instance:
    """With arbitrary distributions and verdicts. Its claims come from going through every outcome of the trial."""
    random = np.random.default_rng(0)
    chances = {name: random.dirichlet(np.ones(count)) for name, count in _MADE_UP_COUNTS.items()}
    outcomes = dict(zip(chances, np.transpose(list(product(*map(range, _MADE_UP_COUNTS.values())))), strict=True))
    count = len(outcomes[CONTROL])
    pairs = {name: random.random((len(chances[CONTROL]), len(own))) < 0.4 for name, own in list(chances.items())[1:]}
    succeeds = {name: table[outcomes[CONTROL], outcomes[name]] for name, table in pairs.items()}
    if not terms.is_conditional_on_control:
        succeeds = {name: random.random(count) < 0.4 for name in pairs}
    joint = np.prod([chances[name][outcomes[name]] for name in chances], 0)
    error = joint[np.any([succeeds[name] for name in _MADE_UP_NULLS], 0)].sum()
    claims = _claims({name: joint[verdicts].sum() for name, verdicts in succeeds.items()}, error)
    if terms.is_conditional_on_control:
        return _through_control(chances, pairs, _MADE_UP_NULLS, claims, is_made_up=True)
    return Instance(
        values={
            names.OWN_SAMPLING: lambda place: Points(along(chances[place.each][outcomes[place.each]], 0)),
            names.SUCCEEDS: lambda place: Points(along(1.0 * succeeds[place.each], 0)),
        },
        nodes={DATA: lambda _: _every_node(0, count)},
        members={names.EACH: lambda _: list(chances), names.NULLS: lambda _: _MADE_UP_NULLS},
        claims=claims,
        is_made_up=True,
    )


def _count_chances(arm: ArmModel, truth: float, most: int) -> Array:
    """Of the counts from 0 up to this one, or to the highest possible."""
    likelihood = arm.sampling.likelihood
    counts = np.arange(min(most, value_of(likelihood.count_limit, arm.planned)) + 1.0)
    return value_of(likelihood.density, {**arm.planned, likelihood.outcome: counts, X: np.float64(truth)})


def published_designs(trial: ProtocolTrial, terms: ProtocolTerms, design: Json | None) -> Iterator[Instance]:
    """At some of the design's truths, if its output lists the counts that succeed at each count of the control."""
    declared = terms.first.design
    if not (design and declared and declared.truth and terms.is_conditional_on_control) or terms.first.looks:
        return
    boundaries = {name: rule["boundary"] for name, rule in design.get("comparisons", {}).items()}
    if design.get("trials") or not boundaries or not trial.first.arms[0].sampling.likelihood.has_count:
        return
    if not all(boundary and boundary.get("by_control") for boundary in boundaries.values()):
        return
    _, truths = protocol_grid(trial, declared.truth)
    most = {name: boundary["examined_up_to"] for name, boundary in boundaries.items()}
    most[CONTROL] = min(boundary["by_control"][-1]["control"] for boundary in boundaries.values())
    for index in np.flatnonzero(truths.possible)[:_MOST_TRUTHS]:
        point = design["points"][index]
        chances = {
            name: _count_chances(arm, point["truth"][name], most[name]) for name, arm in trial.arms.models.items()
        }
        if any(abs(own.sum() - 1) > _UNLIKELY for own in chances.values()):
            continue
        counts = {name: np.arange(len(own)) for name, own in chances.items()}
        verdicts = {name: region_of(rows)((counts[name], counts[CONTROL])).T for name, rows in boundaries.items()}
        is_null = are_null(trial, truths)[:, index] if has_null_values(trial) else np.zeros(len(verdicts), bool)
        nulls = [name for name, holds in zip(verdicts, is_null, strict=True) if holds]
        successes = {name: own.get("success") for name, own in point["comparisons"].items()}
        yield _through_control(chances, verdicts, nulls, _claims(successes, point.get("familywise_error")), False)
