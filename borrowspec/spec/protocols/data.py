"""One substudy's part of a scenario, or of the real data."""

from collections.abc import Sequence
from dataclasses import replace

from borrowspec.likelihoods.groups import ARMS
from borrowspec.spec.observations import resolve_scenario
from borrowspec.spec.planned_arms import Sampling, Scenario
from borrowspec.spec.planned_rules import DeclaredLook
from borrowspec.spec.schema.data import DataKeys, OccasionKeys, OutcomeKeys
from borrowspec.spec.schema.protocols import ProtocolDataKeys
from borrowspec.spec.scope import Scope
from borrowspec.spec.substudy import CONTROL, Substudy


def _as_ordinary(node: ProtocolDataKeys, substudy: Substudy) -> DataKeys:
    """The same data as one parameter or two arms would have them."""
    fields = {key: getattr(node, key) for key in OccasionKeys.model_fields}
    if node.patients is not None:
        return DataKeys.built(node.typed(), fields)
    own = [node.entries[name] for name in substudy.own]
    if substudy.roster.has_control:
        return DataKeys.built(node.typed(), fields | dict(zip(ARMS, own, strict=True)))
    (entry,) = own
    fields |= {key: getattr(entry, key) for key in OutcomeKeys.model_fields}
    return DataKeys.built(node.typed().plus(entry.typed()), fields)


def _has_every_name(scope: Scope, node: ProtocolDataKeys, substudy: Substudy) -> bool:
    """Whether the entries are those of the trial's arms or groups. If not, that is reported."""
    mistakes = substudy.roster.mistakes(node.entries, "this set of data")
    if node.patients is not None:
        mistakes.pop(None, None)
        for name, entry in node.entries.items():
            if not entry.broken and entry.given(*OutcomeKeys.known()):
                mistakes.setdefault(name, f"'patients' holds all the data; under '{name}' keep only any 'stopped'")
    for key, message in mistakes.items():
        scope.refuse(node.at if key is None else node.line_of(key), message)
    return not mistakes


def _stopped(scope: Scope, node: ProtocolDataKeys, substudy: Substudy, looks: Sequence[DeclaredLook]) -> str | None:
    """How the substudy ended at an earlier look, if the data say that it did."""
    control = node.entries.get(CONTROL)
    if control and control.stopped:
        scope.refuse(control.line_of("stopped"), "the control goes on while any other arm does; remove 'stopped'")
    entry = node.entries.get(substudy.name)
    if entry is None or entry.stopped is None:
        return None
    at = entry.line_of("stopped")
    earlier = looks if node.look is None else looks[: max(node.look - 1, 0)]
    if not looks:
        if not scope.workspace.ledger.incomplete:
            scope.refuse(at, "the spec plans no look at which to stop; add 'looks' to it, or remove 'stopped'")
    elif not earlier:
        scope.refuse(at, "'stopped' tells of an earlier look, and these are the data of the first; remove it")
    elif not any(getattr(look, entry.stopped) for look in earlier):
        scope.refuse(at, f"no earlier look has a rule of '{entry.stopped}'; correct 'stopped', or remove it")
    return entry.stopped


def substudy_scenario(
    scope: Scope, node: ProtocolDataKeys, samplings: list[Sampling], looks: Sequence[DeclaredLook], real: bool = False
) -> Scenario:
    """The data of the substudy that `scope` is for, with those of any control."""
    substudy = scope.substudy
    assert substudy is not None
    if node.broken or not _has_every_name(scope, node, substudy):
        scope.skip()
        return Scenario((), False, node.at)
    if any(node.entries[name].broken for name in substudy.own if name in node.entries):
        scope.skip()
        return Scenario((), False, node.at)
    stopped = _stopped(scope, node, substudy, looks)
    if stopped and node.patients is None:
        entry = node.entries[substudy.name]
        inputs = samplings[0].likelihood.inputs
        if not real and not entry.given(*(key.name for key in inputs.data if key.symbol in samplings[0].planned)):
            message = f"one that has stopped is short of the planned size; add the '{inputs.amount.name}' that it had"
            scope.refuse(entry.line_of("stopped"), message)
    scenario = resolve_scenario(scope, _as_ordinary(node, substudy), samplings, looks, real)
    return replace(scenario, stopped=stopped)
