"""The same trial without borrowing, against which borrowing is measured."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from borrowspec.errors import listing
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.trial import Trial

NO_BORROWING = "no_borrowing"


@dataclass(frozen=True)
class Comparator:
    trial: Trial
    description: str
    """What it is, in words that follow "Without borrowing means"."""


def _kept_words(arm: ReducedArm) -> str:
    names = list(dict.fromkeys(f"'{component.name}'" for component in arm.components))
    owner = f"the {arm.arm.name} arm's" if arm.arm.name else "the"
    noun = "components" if len(names) > 1 else "component"
    return f"{owner} protective {noun} {listing(names, 'and')} alone"


def protective_alone(trial: Trial) -> Comparator | None:
    """The trial with only the protective components of each prior.

    None if no component is protective, or an arm that borrows has none: a role is never guessed.
    """
    arms, changes = [], []
    for arm in trial.reduced:
        roles = [component.role for component in arm.components]
        protective = [i for i, role in enumerate(roles) if role == "protective"]
        if not protective and "historical" in roles:
            return None
        if 0 < len(protective) < len(roles):
            components = tuple(arm.components[i] for i in protective)
            arm = replace(arm, components=components, cases=tuple(arm.cases[i] for i in protective))
            changes.append(_kept_words(arm))
        arms.append(arm)
    if not changes:
        return None
    return Comparator(Trial(trial.analysis, trial.evaluator, arms), listing(changes, "and"))


def comparator_of(main: Trial, alternatives: Mapping[str, Trial]) -> Comparator | None:
    """The alternative named `no_borrowing` if there is one, and else the protective components alone."""
    if NO_BORROWING in alternatives:
        return Comparator(alternatives[NO_BORROWING], f"the alternative '{NO_BORROWING}'")
    return protective_alone(main)
