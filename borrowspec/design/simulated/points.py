"""A simulated design's metrics at each truth, and what it says of each analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields

import numpy as np

from borrowspec.design.simulated.design import SimulatedDesign
from borrowspec.design.simulated.trials import SimulatedTrials
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Metric
from borrowspec.results.design import DesignPoint, Ending
from borrowspec.results.simulated import Simulated, standard_errors

_OF_ENDING = [declared.name for declared in fields(Ending) if declared.name != "standard_error"]


def _endings(trials: SimulatedTrials) -> Array:
    """As (analyses, fields of an `Ending`, trials)."""
    at_each = np.stack([trials.success_by_look, trials.futility_by_look], 1)
    return np.concatenate([at_each, at_each.cumsum(0)], 1)


def _known(names: Sequence[str], values: Iterable[Simulated | None]) -> dict[str, Simulated | None]:
    return {
        name: value if value is not None and np.isfinite(value) else None
        for name, value in zip(names, values, strict=True)
    }


def simulated_points(
    design: SimulatedDesign, metrics: Sequence[Metric], named_truths: Sequence[Mapping[str, float]], truths: Truths
) -> tuple[DesignPoint, ...]:
    """Every metric at each truth, from one pass through the trials. `named_truths` are the same by the spec's keys."""
    possible = truths.possible
    has_looks = len(design.looks) > 1
    table = np.full((len(truths), len(metrics)), None)
    endings = np.full((len(truths), len(design.looks) if has_looks else 0, len(_OF_ENDING)), None)
    if possible.any():
        questions = [metric.compute for metric in metrics]
        if has_looks:
            *by_metric, endings[possible] = design.expectations(truths[possible], [*questions, _endings])
        else:
            by_metric = design.expectations(truths[possible], questions)
        table[possible] = np.stack(by_metric, 1)

    points = []
    for truth, row, by_analysis in zip(named_truths, table, endings, strict=True):
        values = _known([metric.name for metric in metrics], row)
        of_looks = [_known(_OF_ENDING, probabilities) for probabilities in by_analysis]
        looks = tuple(Ending(**known, standard_error=standard_errors(known)) for known in of_looks)
        points.append(DesignPoint(truth, values, looks, standard_error=standard_errors(values)))
    return tuple(points)
