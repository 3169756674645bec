"""The warnings about the size of one set of data."""

from collections.abc import Sequence
from functools import partial

from borrowspec.errors import listing
from borrowspec.presentation.diagnostics.phrases import Messages, as_typed, rounded
from borrowspec.results.diagnostics import StatedSize

_DIGITS = 6


def _against_plan(size: StatedSize, allowed: str) -> str:
    where = f" on {size.group}" if size.group else ""
    return f"{as_typed(size.size)}{where} against {allowed} {as_typed(size.planned)}"


def larger_than_planned(
    limit_is: str, allowed: str, *, sizes: Sequence[StatedSize], total: StatedSize, limit: float
) -> str:
    found = listing((_against_plan(size, allowed) for size in sizes), "and")
    if len(sizes) > 1:
        found += f", or in all {as_typed(total.size)} against {as_typed(total.planned)}"
    return (
        f"A size in the data is more than {limit} times {limit_is}: {found}. Check that no patient is counted "
        "twice, and that the units are the plan's."
    )


def _at_look(sizes: Sequence[StatedSize], is_information: bool) -> str:
    """These sizes may be worked out from a standard error, and so are rounded."""
    phrases = []
    for stated in sizes:
        where = f" on {stated.group}" if stated.group else ""
        phrases.append(f"{rounded(stated.size, _DIGITS)}{where} against a planned {rounded(stated.planned, _DIGITS)}")
    unit = ", as shares of the planned information" if is_information else ""
    return listing(phrases, "and") + unit


def trial_beyond_plan(*, look: int, sizes: Sequence[StatedSize], is_information: bool) -> str:
    return (
        f"The data are given for look {look}, but already have the size of the final analysis: "
        f"{_at_look(sizes, is_information)}. The look's criteria are applied to them. If they are the final data, "
        "leave 'look' out."
    )


def arm_beyond_plan(*, look: int, sizes: Sequence[StatedSize], has_forecast: bool, is_information: bool) -> str:
    forecast = " Predictive success takes that arm to end at its present size." if has_forecast else ""
    return f"At look {look}, one arm has already passed its final size: {_at_look(sizes, is_information)}.{forecast}"


def look_size_differs(*, look: int, sizes: Sequence[StatedSize], nearest: int, is_information: bool) -> str:
    """`nearest` is the look whose planned size is nearest to that of the data."""
    advice = "" if nearest == look else f" Check the look's number: look {nearest} is nearer in size."
    return (
        f"The data do not have the size of look {look}: {_at_look(sizes, is_information)}. They are judged at their "
        f"own size, but the design's error rates are those of the planned sizes.{advice}"
    )


MESSAGES: Messages = {
    "larger_than_planned": partial(larger_than_planned, "the planned one", "a planned"),
    "larger_than_planned/resized": partial(larger_than_planned, "the most that the plan allows for", "at most"),
    "look_beyond_plan/trial": trial_beyond_plan,
    "look_beyond_plan/arm": arm_beyond_plan,
    "look_size_differs": look_size_differs,
}
