"""What a trial with several arms or with groups cannot be asked."""

from collections.abc import Iterator

from borrowspec.errors import Location
from borrowspec.spec.plan import MasterProtocol
from borrowspec.spec.planned_rules import DeclaredForecast
from borrowspec.spec.schema.spec import SpecKeys
from borrowspec.spec.scope import Scope


def _unsupported(spec: SpecKeys, protocol: MasterProtocol) -> Iterator[tuple[Location, str]]:
    """Each with its line."""
    if spec.sensitivity_map:
        fault = f"a trial with several {protocol.roster.kind}s has no 'sensitivity_map'"
        yield spec.line_of("sensitivity_map"), f"{fault}; use 'sensitivity'"
    if protocol.has_control:
        return
    group = protocol.as_analysis()
    instead = "give each group's estimate, under a 'normal' likelihood with a known 'se' or 'sd'"
    for sampling in (arm.sampling for arm in group.arms):
        if sampling.regression:
            yield sampling.at, f"'{sampling.key}' compares two arms, and a group has one; {instead}"
        elif group.nuisance:
            yield sampling.at, f"groups cannot have a hyperparameter in the likelihood; write a constant, or {instead}"
    if spec.design and not spec.design.broken and spec.design.events:
        yield spec.design.line_of("events"), "a trial with groups cannot end at a number of events; remove this"
    for look in group.looks:
        for rule in look.success + look.futility:
            if isinstance(rule, DeclaredForecast):
                yield rule.at, "success is not predicted in a trial with groups; use a posterior probability"


def check_supported(scope: Scope, spec: SpecKeys, protocol: MasterProtocol) -> None:
    """Refuses what only a trial of one parameter or of two arms can have."""
    for at, message in _unsupported(spec, protocol):
        scope.refuse(at, message)
