"""Puts the arms' own names into the diagnostics of comparisons, which know their arms as treatment and control."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from borrowspec.analysis.protocols.common import gathered
from borrowspec.likelihoods.groups import CONTROL, TREATMENT
from borrowspec.results.diagnostics import Diagnostic, DistributionLabel, Notes, StatedSize

_ABOUT_THE_VERDICT = {"verdict_fragile"}
"""These name an arm, but what they say of it holds for one comparison."""


def _renamed(value: Any, name: str) -> Any:
    if isinstance(value, tuple):
        return tuple(_renamed(item, name) for item in value)
    if isinstance(value, DistributionLabel) and value.arm == TREATMENT:
        return replace(value, arm=name)
    if isinstance(value, StatedSize) and value.group == TREATMENT:
        return replace(value, group=name)
    return value


def _in_own_name(diagnostic: Diagnostic, name: str) -> Diagnostic:
    fields = {key: _renamed(value, name) for key, value in diagnostic.fields.items()}
    if fields.get("arm") == TREATMENT:
        fields["arm"] = name
    if "substudies" in fields:
        fields["substudies"] = tuple(name if arm == TREATMENT else arm for arm in fields["substudies"])
    return Diagnostic(diagnostic.code, fields)


def _stands_alone(diagnostic: Diagnostic) -> bool:
    """Whether it is about an arm or a hyperparameter that it names, whichever comparison brought it up."""
    label = diagnostic.fields.get("distribution")
    if isinstance(label, DistributionLabel) and (label.arm or label.of == "hyperparameter"):
        return True
    return bool(diagnostic.fields.get("arm")) and diagnostic.code not in _ABOUT_THE_VERDICT


def of_all_arms(diagnostics: Mapping[str, Iterable[Diagnostic]], further: Notes) -> tuple[Diagnostic, ...]:
    """One list from those of the comparisons, by their arms' names, and the `further` ones of the whole trial."""
    naming_arms = Notes()
    of_arms: dict[str, list[Diagnostic]] = {name: [] for name in (CONTROL, *diagnostics)}
    of_comparisons: dict[str, list[Diagnostic]] = {name: [] for name in diagnostics}
    for name, listed in diagnostics.items():
        for diagnostic in (_in_own_name(each, name) for each in listed):
            fields = dict(diagnostic.fields)
            arms = fields.pop("substudies", ())
            if _stands_alone(diagnostic):
                naming_arms.add(diagnostic.code, **fields)
            elif arms:
                for arm in arms:
                    of_arms[arm].append(Diagnostic(diagnostic.code, fields))
            else:
                of_comparisons[name].append(diagnostic)
    return (*naming_arms.items, *gathered(of_arms), *gathered(of_comparisons), *further.items)
