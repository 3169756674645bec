"""What a trial with several arms or with groups cannot be asked."""

from collections.abc import Iterator

from borrowspec.errors import Location
from borrowspec.spec.plan import DeclaredForecast, MasterProtocol
from borrowspec.spec.schema.spec import SpecKeys
from borrowspec.spec.scope import Scope


def _unsupported(spec: SpecKeys, protocol: MasterProtocol) -> Iterator[tuple[Location, str]]:
    """Each with its line."""
    first = next(iter(protocol.substudies.values()))
    trial = "several arms" if protocol.has_control else "groups"
    if first.arms and first.arms[0].sampling.regression:
        sampling = first.arms[0].sampling
        yield (
            sampling.at,
            f"'{sampling.key}' compares two arms, and a group has one; give each group's estimate instead",
        )
    if spec.design and not spec.design.broken and spec.design.events and not protocol.has_control:
        yield spec.design.line_of("events"), f"a trial with {trial} cannot end at a number of events; remove this"
    if spec.sensitivity_map:
        yield spec.line_of("sensitivity_map"), f"a trial with {trial} has no 'sensitivity_map'; use 'sensitivity'"
    for look in () if protocol.has_control else first.looks:
        for rule in look.success + look.futility:
            if isinstance(rule, DeclaredForecast):
                yield rule.at, f"success is not predicted in a trial with {trial}; use a posterior probability"


def check_supported(scope: Scope, spec: SpecKeys, protocol: MasterProtocol) -> None:
    """Refuses what only a trial of one parameter or of two arms can have."""
    for at, message in _unsupported(spec, protocol):
        scope.refuse(at, message)
