"""What the analyses of arms and of groups have in common: the overall verdict, and one list of diagnostics."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.spec.plan import Varied


@dataclass(frozen=True)
class Asked:
    """What is asked of a model beyond its posteriors. Of an alternative, nothing is."""

    is_main: bool = False
    alternatives: Mapping[str, ProtocolTrial] = field(default_factory=dict)
    """The comparator may be among them."""
    varied: Mapping[str, Varied] = field(default_factory=dict)
    """The constants whose tipping points are looked for."""


def overall(results: Iterable[ScenarioResult]) -> tuple[bool | None, str | None]:
    """Whether any substudy succeeds; and at a look, the decision on the whole trial.

    Either is None if it turns on a substudy without a verdict.
    """
    results = list(results)
    verdicts = [result.success for result in results]
    success = True if True in verdicts else None if None in verdicts else False
    if results[0].look is None:
        return success, None
    decisions = {result.decision for result in results}
    return success, next(decision for decision in ("continue", None, "go", "stop") if decision in decisions)


def gathered(diagnostics: Mapping[str, Iterable[Diagnostic]]) -> tuple[Diagnostic, ...]:
    """The substudies' diagnostics, each once. One that not all of them have says in `substudies` which do."""
    found: list[tuple[Diagnostic, list[str]]] = []
    for name, listed in diagnostics.items():
        for diagnostic in listed:
            names = next((names for earlier, names in found if earlier == diagnostic), None)
            if names is None:
                found.append((diagnostic, [name]))
            elif name not in names:
                names.append(name)
    return tuple(
        each if len(names) == len(diagnostics) else Diagnostic(each.code, {**each.fields, "substudies": tuple(names)})
        for each, names in found
    )
