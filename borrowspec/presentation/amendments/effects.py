"""The numbers of two specs, side by side."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from borrowspec.design.truths import TrueValue
from borrowspec.metrics import METRICS, OF_LOOKS, SUCCESS
from borrowspec.presentation.amendments.versions import SpecVersion
from borrowspec.results.analysis import ModelResult
from borrowspec.results.design import Characteristics, DesignPoint, DesignResult, WorstCase
from borrowspec.results.priors import PriorSummary
from borrowspec.results.scenarios import ScenarioResult
from borrowspec.results.summaries import MeanResult, Summary

Value = float | bool | str | None
_Key = tuple[str | None, str, str, str]
"""The alternative, which is None for the main model; then the section, the subject and the quantity."""

_NOISE = 1e-7
"""A smaller difference, relative to its yardstick, counts as none."""
_ZERO = 1e-14
"""Two values with no other yardstick than themselves are both 0 if they are this near each other."""
_PEAK_YARDSTICK = 1000
"""In ranges. A peak is flat, so its place is known to far fewer digits than its height."""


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
            measure = "mean" if isinstance(criterion, MeanResult) else "probability"
            yield f"{measure} for {kind} {number}", criterion.value
    yield "predictive success", scenario.predictive_success
    yield "success", scenario.success
    yield "decision", scenario.decision


def _model(result: ModelResult) -> Iterator[_Measurement]:
    yield from _priors(result)
    for name, scenario in result.results.items():
        yield from _summary(scenario.posterior, "results", name)
        for quantity, value in _probabilities(scenario):
            yield _Measurement("results", name, quantity, value, None if quantity.startswith("mean for") else 1)
        if scenario.look and scenario.look.final:
            yield _Measurement("results", name, "final size", scenario.look.final.size)


def _true_value_words(value: TrueValue) -> str:
    return " / ".join(f"{part:.10g}" for part in (value if isinstance(value, tuple) else (value,)))


def _truth_words(point: DesignPoint) -> str:
    return ", ".join(f"{name} = {_true_value_words(value)}" for name, value in sorted(point.truth.items()))


def _points(result: Characteristics, with_looks: bool) -> Iterator[_Measurement]:
    """Each metric at each truth. Those about looks are compared only `with_looks`, in either spec."""
    for metric in result.points[0].metrics if result.points else ():
        if METRICS[metric] in OF_LOOKS and not with_looks:
            continue
        quantity = "probability of success" if metric == SUCCESS.name else metric.replace("_", " ")
        yardstick = 1 if METRICS[metric].is_probability else None
        for point in result.points:
            yield _Measurement("design", _truth_words(point), quantity, point.metrics[metric], yardstick)
    for point in result.points if result.looks else ():
        last_look = point.looks[-2]
        yield _Measurement("design", _truth_words(point), "early stop for success", last_look.success_so_far, 1)
        yield _Measurement("design", _truth_words(point), "early stop for futility", last_look.futility_so_far, 1)


def _worst_case(worst: WorstCase) -> Iterator[_Measurement]:
    low, high = worst.range["control"]
    yield _Measurement("design", "worst case", "type I error", worst.type_1_error, 1)
    yield _Measurement("design", "worst case", "control", worst.truth["control"], _PEAK_YARDSTICK * (high - low))
    yield _Measurement("design", "worst case", "still rising at an end", worst.at_least)


def _characteristics(result: Characteristics, with_looks: bool) -> Iterator[_Measurement]:
    if result.worst_case:
        yield from _worst_case(result.worst_case)
    yield from _points(result, with_looks)
    for name, averages in result.design_priors.items():
        for field, value in vars(averages).items():
            if field == "standard_error":
                continue
            yield _Measurement("design", f"design prior {name}", field.replace("_", " "), value, 1)


def _design(design: DesignResult, with_looks: bool) -> Iterator[_Measurement]:
    """The main model's entries."""
    yield from _characteristics(design.main, with_looks)
    for name, solution in design.solve.items():
        yield _Measurement("design", f"search {name}", solution.constant, solution.value)
        yield _Measurement("design", f"search {name}", "value of the entry given", solution.given)


def _entries(version: SpecVersion, with_looks: bool) -> dict[_Key, _Measurement]:
    analysis = version.results
    sources: list[tuple[str | None, Iterator[_Measurement]]] = [(None, _model(analysis.main))]
    sources += [(name, _model(result)) for name, result in analysis.alternatives.items()]
    if version.plan.main.design:
        design = version.design_results
        sources.append((None, _design(design, with_looks)))
        sources += [(name, _characteristics(result, with_looks)) for name, result in design.alternatives.items()]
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
    with_looks = bool(old.plan.main.looks or new.plan.main.looks)
    before = _entries(old, with_looks)
    after = _entries(new, with_looks)
    found = []
    for key, entry in (before | after).items():
        first = before[key].value if key in before else None
        second = after[key].value if key in after else None
        if first is not None or second is not None:
            found.append(Effect(*key, first, second, bool(_differs(first, second, entry.yardstick))))
    return found
