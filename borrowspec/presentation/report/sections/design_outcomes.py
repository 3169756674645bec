"""Which outcomes succeed, in words, a table and a figure."""

import math
from functools import partial

from borrowspec.errors import listing
from borrowspec.expressions.symbols import SE, N
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.logistic import CELLS
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.figures.canvas import with_unit
from borrowspec.presentation.report.figures.regions import Intervals, outcomes_figure, pairs_figure
from borrowspec.presentation.report.sections.layout import thinned
from borrowspec.results.serialise import Json

_MOST_ROWS, _MOST_DESIGNS = 11, 5


def stretch_words(intervals: Intervals, counts: bool, size: float | None, numbers: Numbers) -> str:
    """Such as "12 or more" or "above 3.5"; "none" and "any" for the two extremes."""

    def one(lower: float | None, upper: float | None) -> str:
        low, high = (numbers.given(end) if counts else numbers.num(end) for end in (lower, upper))
        first, last = lower is None or (counts and lower == 0), upper is None or (counts and upper == size)
        if first and last:
            return "any"
        if not counts:
            return f"below {high}" if first else f"above {low}" if last else f"between {low} and {high}"
        return (
            low if lower == upper else f"{high} or fewer" if first else f"{low} or more" if last else f"{low} to {high}"
        )

    return listing((one(*pair) for pair in intervals), "or") if intervals else "none"


def largest_count(trial: Trial) -> float | None:
    """The treatment's planned size, if it bounds the outcome."""
    arm = trial.arms[0]
    key = arm.sampling.key
    return (
        float(arm.planned[N if key == "binomial" else CELLS["treatment"][N]])
        if key in ("binomial", "logistic")
        else None
    )


def outcomes(context: Context, designs: dict[str, Json], sizes: dict[str, float | None]) -> Json | None:
    """`sizes` hold each design's largest count, which an alternative may change."""
    (main, design), numbers, arm = next(iter(designs.items())), context.numbers, context.trial.arms[0]
    if not (first := design["boundary"]):
        return None
    # An alternative with another likelihood may have estimates where the main design has counts.
    boundaries = {
        name: other["boundary"]
        for name, other in designs.items()
        if other["boundary"] and other["boundary"]["outcome"] == first["outcome"]
    }
    counts, unit = first["outcome"] == "events", context.plan.main.parameter.unit
    size = None if sizes[main] is None else max(own or 0 for own in sizes.values())

    def said(name: str, intervals: Intervals) -> str:
        return stretch_words(intervals, counts, sizes[name], numbers)

    def label(owner: str) -> str:
        return (
            f"{owner} events".strip().capitalize()
            if counts
            else with_unit(f"{owner} estimate".strip().capitalize(), unit)
        )

    if "intervals" in first:
        largest = max((end or 0 for pair in first["intervals"] for end in pair), default=0)
        noise = math.sqrt(largest + 1) if counts else float(arm.planned[SE])
        return {
            "counts": counts,
            "said": {name: said(name, own["intervals"]) for name, own in boundaries.items()},
            "figure": partial(outcomes_figure, boundaries, label(""), size, noise),
        }
    by_control = {
        name: {row["control"]: row["intervals"] for row in own["by_control"]} for name, own in boundaries.items()
    }
    controls = list(by_control[main])
    # Beyond the last count at which anything changes, further rows would say the same.
    changes = [
        i
        for i in range(1, len(controls))
        if any(own.get(controls[i]) != own.get(controls[i - 1]) for own in by_control.values())
    ]
    shown = thinned(controls[max(min(changes, default=1) - 1, 0) : max(changes, default=0) + 1], _MOST_ROWS)
    names = [name for name, own in by_control.items() if all(y in own for y in shown)][:_MOST_DESIGNS]
    example = next((y for y in [*shown[len(shown) // 3 :], *controls] if by_control[main][y]), None)
    style = numbers.given if counts else numbers.num
    return {
        "counts": counts,
        "said": None,
        "example": None
        if example is None
        else {"control": style(example), "treatment": said(main, by_control[main][example])},
        "header": [label("control"), *(names if len(boundaries) > 1 else [label("treatment")])],
        "rows": [[style(y), *(said(name, by_control[name][y]) for name in names)] for y in shown],
        "complete": size is not None,
        "thinned": size is None or len(shown) < len(controls),
        "figure": partial(
            pairs_figure,
            boundaries,
            (label("control"), label("treatment")),
            size,
            1 if counts else float(arm.planned[SE]) / 4,
        ),
    }
