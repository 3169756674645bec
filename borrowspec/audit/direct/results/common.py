"""The parts that the recomputed prior and the recomputed results have in common."""

from collections.abc import Callable
from functools import partial

from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedPart, relative
from borrowspec.audit.direct.results.summaries import summary
from borrowspec.audit.direct.results.verdicts import DirectJudge
from borrowspec.expressions.symbols import datum_name
from borrowspec.graph.survival import IntervalGraph
from borrowspec.spec.planned_rules import Event


def asked(trial: DirectTrial, distribution: Callable[[], TabulatedDistribution]) -> RecomputedPart:
    """The probabilities, derived quantities and criteria of the final success that the spec names."""

    def probability(event: Event) -> float:
        return trial.probability(event, distribution())

    analysis = trial.analysis
    return {
        "probabilities": {name: partial(probability, event) for name, event in analysis.probabilities.items()},
        "derived": {name: summary(trial, distribution, name) for name in analysis.derived},
        "criteria": DirectJudge(trial, distribution).results(analysis.success),
    }


def ends_of(trial: DirectTrial, interval: IntervalGraph) -> RecomputedPart:
    """Of an interval of a baseline. The last has no end, and an infinite number stands for null."""
    return {"start": relative(trial.value(interval.start)), "end": relative(trial.value(interval.end))}


def data_of(data: Values) -> RecomputedPart:
    return {datum_name(symbol): relative(value) for symbol, value in data.items()}
