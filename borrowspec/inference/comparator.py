"""The same trial without borrowing, against which borrowing is measured."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from borrowspec.errors import listing
from borrowspec.graph.components import Component
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial

NO_BORROWING = "no_borrowing"
GROUPS_ALONE = "each group analysed alone, under the same prior"


@dataclass(frozen=True)
class Comparator:
    trial: Trial
    description: str
    """What it is, in words that follow "Without borrowing means"."""


def _kept_words(owner: str, components: Iterable[Component]) -> str:
    names = list(dict.fromkeys(f"'{component.name}'" for component in components))
    noun = "components" if len(names) > 1 else "component"
    return f"{owner} protective {noun} {listing(names, 'and')} alone"


def _is_unprotected(arm: ReducedArm) -> bool:
    roles = {component.role for component in arm.components}
    return "historical" in roles and "protective" not in roles


def _protective_part(arm: ReducedArm) -> ReducedArm:
    """The same object, unless its prior has both protective components and others."""
    protective = [i for i, component in enumerate(arm.components) if component.role == "protective"]
    if not 0 < len(protective) < len(arm.components):
        return arm
    components = tuple(arm.components[i] for i in protective)
    return replace(arm, components=components, cases=tuple(arm.cases[i] for i in protective))


def protective_parts(whole: Mapping[str, ReducedArm]) -> tuple[list[ReducedArm], str] | None:
    """These named arms with only the protective components of each prior, a baseline's included; and that in words.

    None if no component is protective, or a prior that borrows has none: a role is never guessed.
    """
    arms, changes = [], []
    for name, arm in whole.items():
        if any(map(_is_unprotected, (arm, *arm.hazards))):
            return None
        kept = _protective_part(arm)
        if kept is not arm:
            changes.append(_kept_words(f"the {name} arm's" if name else "the", kept.components))
        hazards = {hazard: _protective_part(hazard) for hazard in arm.hazards}
        if changed := [part for hazard, part in hazards.items() if part is not hazard]:
            changes.append(_kept_words("the baseline's", chain.from_iterable(part.components for part in changed)))
            kept = replace(kept, hazards=tuple(hazards[hazard] for hazard in arm.hazards))
        arms.append(kept)
    return (arms, listing(changes, "and")) if changes else None


def protective_alone(trial: Trial) -> Comparator | None:
    """The trial with its `protective_parts`, if it has any."""
    parts = protective_parts({arm.arm.name: arm for arm in trial.reduced})
    return None if parts is None else Comparator(Trial(trial.analysis, trial.evaluator, parts[0]), parts[1])


def comparator_of(main: Trial, alternatives: Mapping[str, Trial]) -> Comparator | None:
    """The alternative named `no_borrowing` if there is one, and else the protective components alone."""
    if NO_BORROWING in alternatives:
        return Comparator(alternatives[NO_BORROWING], f"the alternative '{NO_BORROWING}'")
    return protective_alone(main)
