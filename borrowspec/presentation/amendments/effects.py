"""The numbers of two specs, side by side."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from borrowspec.metrics import METRICS, SUCCESS
from borrowspec.presentation.amendments.versions import SpecVersion
from borrowspec.results.analysis import ModelResult
from borrowspec.results.design import Characteristics, DesignResult
from borrowspec.results.priors import PriorSummary
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.summaries import Summary

Value = float | bool | str | None
_Key = tuple[str | None, str, str, str]
"""The alternative, which is None for the main model; then the section, the subject and the quantity."""

_NOISE = 1e-7
"""A smaller difference, relative to its yardstick, counts as none."""
_ZERO = 1e-14
"""Two values with no other yardstick than themselves are both 0 if they are this near each other."""


@dataclass(frozen=True)
class Effect:
    """One quantity under both specs. A value is None where a spec has no such quantity."""

    alternative: str | None
    section: str
    subject: str
    quantity: str
    old: Value
    new: Value
    changed: bool


@dataclass(frozen=True)
class _Measurement:
    """One quantity of one analysis."""

    section: str
    subject: str
    quantity: str
    value: Value
    yardstick: float | None = None
    """The size against which a difference is judged, such as 1 for a probability. By default, the value's own."""


def _summary(summary: Summary, section: str, subject: str) -> Iterator[_Measurement]:
    width = None if summary.lower is None or summary.upper is None else summary.upper - summary.lower
    values = {
        "mean": summary.mean,
        "sd": summary.sd,
        "median": summary.median,
        "lower limit": summary.lower,
        "upper limit": summary.upper,
    }
    for quantity, value in values.items():
        yield _Measurement(section, subject, quantity, value, width)


def _priors(result: ModelResult) -> Iterator[_Measurement]:
    arms = {f"{name} arm": arm.prior for name, arm in result.arms.items() if name}
    priors: dict[str, PriorSummary | None] = {"contrast" if arms else "prior": result.prior, **arms}
    for subject, prior in priors.items():
        if prior:
            yield from _summary(prior, "prior", subject)
        if prior and prior.ess:
            for method, size in asdict(prior.ess).items():
                yield _Measurement("prior", subject, f"ESS ({method})", size)


def _probabilities(scenario: ScenarioResult) -> Iterator[tuple[str, Value]]:
    """The weights, the probabilities and the verdict, each after its name."""
    for arm, result in scenario.arms.items():
        for name, component in result.components.items():
            yield f"weight of {name} ({arm})" if arm else f"weight of {name}", component.posterior_weight
    for name, value in scenario.probabilities.items():
        yield f"probability {name}", value
    for kind, criteria in (("criterion", scenario.criteria), ("futility criterion", scenario.futility)):
        for number, criterion in enumerate(criteria, 1):
            yield f"probability for {kind} {number}", criterion.probability
    yield "predictive success", scenario.predictive_success
    yield "success", scenario.success
    yield "decision", scenario.decision


def _model(result: ModelResult) -> Iterator[_Measurement]:
    yield from _priors(result)
    for name, scenario in result.results.items():
        yield from _summary(scenario.posterior, "results", name)
        for quantity, value in _probabilities(scenario):
            yield _Measurement("results", name, quantity, value, 1)


def _characteristics(result: Characteristics) -> Iterator[_Measurement]:
    for metric in result.points[0].metrics if result.points else ():
        quantity = "probability of success" if metric == SUCCESS.name else metric
        yardstick = 1 if METRICS[metric].is_probability else None
        for point in result.points:
            truth = ", ".join(f"{name} = {value:.10g}" for name, value in sorted(point.truth.items()))
            yield _Measurement("design", truth, quantity, point.metrics[metric], yardstick)
    for name, averages in result.design_priors.items():
        for field, value in asdict(averages).items():
            yield _Measurement("design", f"design prior {name}", field.replace("_", " "), value, 1)


def _design(design: DesignResult) -> Iterator[_Measurement]:
    """The main model's entries."""
    yield from _characteristics(design.main)
    for name, solution in design.solve.items():
        yield _Measurement("design", f"search {name}", solution.constant, solution.value)


def _entries(version: SpecVersion) -> dict[_Key, _Measurement]:
    analysis = version.results
    sources: list[tuple[str | None, Iterator[_Measurement]]] = [(None, _model(analysis.main))]
    sources += [(name, _model(result)) for name, result in analysis.alternatives.items()]
    if version.plan.main.design:
        design = version.design_results
        sources.append((None, _design(design)))
        sources += [(name, _characteristics(result)) for name, result in design.alternatives.items()]
    found: dict[_Key, _Measurement] = {}
    for alternative, entries in sources:
        found |= {(alternative, entry.section, entry.subject, entry.quantity): entry for entry in entries}
    return found


def _differs(old: Value, new: Value, yardstick: float | None) -> bool:
    if not (isinstance(old, float) and isinstance(new, float)):
        return old != new
    if yardstick:
        return abs(old - new) > _NOISE * yardstick
    return abs(old - new) > max(_NOISE * max(abs(old), abs(new)), _ZERO)


def effects(old: SpecVersion, new: SpecVersion) -> list[Effect]:
    """Every quantity that either spec has a value for."""
    before = _entries(old)
    after = _entries(new)
    found = []
    for key, entry in (before | after).items():
        first = before[key].value if key in before else None
        second = after[key].value if key in after else None
        if first is not None or second is not None:
            found.append(Effect(*key, first, second, bool(_differs(first, second, entry.yardstick))))
    return found
