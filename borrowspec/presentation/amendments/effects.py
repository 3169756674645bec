"""The numbers and the verdicts of two specs, side by side."""

from borrowspec.presentation.amendments.measurements import Measurement, Value, decided, measurements, models_of
from borrowspec.presentation.amendments.versions import SpecVersion
from borrowspec.presentation.tables.summaries import verdict_of
from borrowspec.results.result import Result
from borrowspec.results.serialise import hidden

_NOISE = 1e-7
"""A smaller difference, relative to its yardstick, counts as none."""
_ZERO = 1e-14
"""Two values with no other yardstick than themselves are both 0 if they are this near each other."""


class Effect(Result, kw_only=False):
    """One quantity under both specs. A value is None where a spec has no such quantity."""

    alternative: str | None
    section: str
    subject: str
    quantity: str
    old: Value
    new: Value
    changed: bool
    measurement: Measurement = hidden()
    """That of either spec, which says what kind of number this is."""


class Verdicts(Result, kw_only=False):
    """What each spec decides on the same scenario, in words."""

    alternative: str | None
    subject: str
    old: str
    new: str


def _differs(old: Value, new: Value, yardstick: float | None) -> bool:
    if not (isinstance(old, float) and isinstance(new, float)):
        return old != new
    if yardstick:
        return abs(old - new) > _NOISE * yardstick
    return abs(old - new) > max(_NOISE * max(abs(old), abs(new)), _ZERO)


def effects(old: SpecVersion, new: SpecVersion) -> list[Effect]:
    """Every quantity that either spec has a value for."""
    with_looks = bool(old.plan.main.looks or new.plan.main.looks)
    before = measurements(old, with_looks)
    after = measurements(new, with_looks)
    found = []
    for key, entry in (before | after).items():
        first = before[key].value if key in before else None
        second = after[key].value if key in after else None
        if first is not None or second is not None:
            found.append(Effect(*key, first, second, bool(_differs(first, second, entry.yardstick)), entry))
    return found


def _verdicts(version: SpecVersion) -> dict[tuple[str | None, str], str]:
    found = {}
    for alternative, model in models_of(version).items():
        for name, scenario in model.results.items():
            for subject, result in decided(name, scenario).items():
                if result.success is not None or result.decision:
                    found[alternative, subject] = verdict_of(result)
    return found


def verdicts(old: SpecVersion, new: SpecVersion) -> list[Verdicts]:
    """Of every scenario that both specs decide, under the main model and under each alternative that both have."""
    before, after = _verdicts(old), _verdicts(new)
    return [Verdicts(*key, before[key], verdict) for key, verdict in after.items() if key in before]
