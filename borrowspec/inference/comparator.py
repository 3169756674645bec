"""The same trial without borrowing, against which borrowing is measured."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from borrowspec.errors import listing
from borrowspec.inference.trial import Trial

NO_BORROWING = "no_borrowing"


@dataclass(frozen=True)
class Comparator:
    trial: Trial
    description: str
    """What it is, in words that follow "Without borrowing means"."""


def protective_alone(trial: Trial) -> Comparator | None:
    """None if no component is protective, or an arm that borrows has none: a role is never guessed."""
    arms, kept = [], []
    for derived in trial.derived:
        protective = [i for i, component in enumerate(derived.components) if component.role == "protective"]
        if not protective and any(component.role == "historical" for component in derived.components):
            return None
        if protective and len(protective) < len(derived.components):
            components = tuple(derived.components[i] for i in protective)
            cases = tuple(derived.cases[i] for i in protective)
            names = list(dict.fromkeys(f"'{component.name}'" for component in components))
            owner = f"the {derived.arm.name} arm's" if derived.arm.name else "the"
            kept.append(f"{owner} protective component{'s' * (len(names) > 1)} {listing(names, 'and')} alone")
            derived = replace(derived, components=components, cases=cases)
        arms.append(derived)
    return Comparator(Trial(trial.analysis, arms), listing(kept, "and")) if kept else None


def comparator_of(main: Trial, alternatives: Mapping[str, Trial]) -> Comparator | None:
    if NO_BORROWING in alternatives:
        return Comparator(alternatives[NO_BORROWING], f"the alternative '{NO_BORROWING}'")
    return protective_alone(main)
