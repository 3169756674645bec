"""The components of an arm's prior by the part that they play, as indices into its `components`."""

from borrowspec.graph.reduction import ReducedArm


def with_role(arm: ReducedArm, role: str | None) -> list[int]:
    """Those that are historical, protective or, for None, unmarked."""
    return [i for i, component in enumerate(arm.components) if component.role == role]


def borrows(arm: ReducedArm) -> bool:
    """Whether its prior, or that of any baseline hazard, has a historical component."""
    return any(with_role(part, "historical") for part in (arm, *arm.hazards))


def not_historical(arm: ReducedArm) -> list[int]:
    return [i for i, component in enumerate(arm.components) if component.role != "historical"]


def spikes(arm: ReducedArm) -> list[int]:
    """Those in which the current effect equals the historical one."""
    slab_places = set()
    for component in arm.components:
        if any(link.spike is not None for link in component.links):
            slab_places.add(component.at)
    return [
        i
        for i, component in enumerate(arm.components)
        if component.at in slab_places and "spike" in component.path and not component.links
    ]
