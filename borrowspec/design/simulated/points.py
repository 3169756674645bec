"""A simulated design's metrics at each truth, and what it says of each analysis."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from borrowspec.design.simulated.design import SimulatedDesign
from borrowspec.design.truths import Truths
from borrowspec.expressions.arrays import Array
from borrowspec.metrics import Metric
from borrowspec.results.design import DesignPoint, Ending
from borrowspec.results.simulated import standard_errors

_OF_ENDING = [declared.name for declared in fields(Ending) if declared.name != "standard_error"]


def _endings(trials: Any) -> Array:
    """As (analyses, fields of an `Ending`, trials)."""
    at_each = np.stack([trials.success_by_look, trials.futility_by_look], 1)
    return np.concatenate([at_each, np.minimum(at_each.cumsum(0), 1)], 1)


def known(names: Iterable[str], values: Iterable[float | None]) -> dict[str, float | None]:
    """The values by these names, with None for one that is not finite."""
    return {
        name: value if value is not None and np.isfinite(value) else None
        for name, value in zip(names, values, strict=True)
    }


def at_every_truth(answer: Array, possible: Array) -> Array:
    """From an answer at the possible truths, to one that has None at the others."""
    filled = np.full((len(possible), *answer.shape[1:]), None)
    filled[possible] = answer
    return filled


class PointQuestions:
    """What the points of one analysis ask of its trials, and the points that the answers make."""

    def __init__(self, metrics: Sequence[Metric], analyses: int, is_simulated: bool = True) -> None:
        self.names = [metric.name for metric in metrics]
        self.is_simulated = is_simulated
        self.questions: list[Callable[[Any], Array]] = [metric.compute for metric in metrics]
        self.no_answers = [np.zeros(0) for _ in metrics]
        """They stand for the answers if no truth is possible."""
        if analyses > 1:
            self.questions.append(_endings)
            self.no_answers.append(np.zeros((0, analyses, len(_OF_ENDING))))

    def _errors(self, values: Mapping[str, float | None]) -> dict[str, float | None]:
        return standard_errors(values) if self.is_simulated else {}

    def points(
        self, answers: Sequence[Array], named_truths: Sequence[Mapping[str, float]], possible: Array
    ) -> tuple[DesignPoint, ...]:
        """`answers` are those to the `questions`, with the possible truths first."""
        filled = [at_every_truth(answer, possible) for answer in answers]
        by_metric, endings = filled[: len(self.names)], filled[len(self.names) :]
        points = []
        for row, truth in enumerate(named_truths):
            values = known(self.names, (answer[row] for answer in by_metric))
            of_looks = [known(_OF_ENDING, probabilities) for probabilities in endings[0][row]] if endings else []
            looks = tuple(Ending(**ending, standard_error=self._errors(ending)) for ending in of_looks)
            points.append(DesignPoint(truth, values, looks, standard_error=self._errors(values)))
        return tuple(points)


def simulated_points(
    design: SimulatedDesign, metrics: Sequence[Metric], named_truths: Sequence[Mapping[str, float]], truths: Truths
) -> tuple[DesignPoint, ...]:
    """Every metric at each truth, from one pass through the trials. `named_truths` are the same by the spec's keys."""
    asked = PointQuestions(metrics, len(design.looks))
    possible = truths.possible
    answers = design.expectations(truths[possible], asked.questions) if possible.any() else asked.no_answers
    return asked.points(answers, named_truths, possible)
