"""The parts that the recomputed prior and the recomputed results have in common."""

from collections.abc import Callable, Sequence
from functools import partial

from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.model.mixtures import TabulatedDistribution
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedPart, relative
from borrowspec.audit.direct.results.summaries import summary
from borrowspec.expressions.symbols import datum_name
from borrowspec.spec.plan import DeclaredCriterion, Event


def criteria_of(
    trial: DirectTrial, criteria: Sequence[DeclaredCriterion], distribution: Callable[[], TabulatedDistribution]
) -> list[RecomputedPart]:
    """Each criterion's probability, and whether it is met. `distribution` is called only when one is asked for."""

    def judged(criterion: DeclaredCriterion) -> RecomputedPart:
        return {
            "probability": lambda: trial.probability(criterion.event, distribution()),
            "met": lambda: trial.holds([criterion], distribution()),
        }

    return [judged(criterion) for criterion in criteria]


def asked(trial: DirectTrial, distribution: Callable[[], TabulatedDistribution]) -> RecomputedPart:
    """The probabilities, derived quantities and criteria that the spec names."""

    def probability(event: Event) -> float:
        return trial.probability(event, distribution())

    analysis = trial.analysis
    return {
        "probabilities": {name: partial(probability, event) for name, event in analysis.probabilities.items()},
        "derived": {name: summary(trial, distribution, name) for name in analysis.derived},
        "criteria": criteria_of(trial, analysis.success, distribution),
        "futility": criteria_of(trial, analysis.futility, distribution),
    }


def data_of(data: Values) -> RecomputedPart:
    return {datum_name(symbol): relative(value) for symbol, value in data.items()}
