"""The numbers of two specs, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from borrowspec.design.truths import TrueValue
from borrowspec.metrics import EXPECTED_SIZE, METRICS, OF_LOOKS, SUCCESS
from borrowspec.presentation.amendments.versions import SpecVersion
from borrowspec.results.analysis import ModelResult
from borrowspec.results.design import Characteristics, DesignPoint, DesignResult, WorstCase
from borrowspec.results.priors import PriorSummary
from borrowspec.results.protocols.analysis import ProtocolModel, ProtocolScenario
from borrowspec.results.protocols.design import ProtocolCharacteristics, ProtocolDesign, ProtocolPoint
from borrowspec.results.scenarios import ArmResult, ScenarioResult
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


def _priors(result: ModelResult | ProtocolModel) -> Iterator[_Measurement]:
    arms = {f"{name} arm": arm.prior for name, arm in result.arms.items() if name}
    priors: dict[str, PriorSummary | None] = {}
    if isinstance(result, ProtocolModel):
        priors |= {f"{name} v control" if arms else name: each.prior for name, each in result.substudies.items()}
    else:
        priors["contrast" if arms else "prior"] = result.prior
    for subject, prior in (priors | arms).items():
        if prior:
            yield from _summary(prior, "prior", subject)
        if prior and prior.ess:
            for method, size in asdict(prior.ess).items():
                yield _Measurement("prior", subject, f"ESS ({method})", size)


def _weights(arm: str, result: ArmResult) -> Iterator[tuple[str, Value]]:
    for name, component in result.components.items():
        yield f"weight of {name} ({arm})" if arm else f"weight of {name}", component.posterior_weight


def _probabilities(scenario: ScenarioResult) -> Iterator[tuple[str, Value]]:
    """The weights, the probabilities and the verdict, each after its name."""
    for arm, result in () if scenario.is_comparison else scenario.arms.items():
        yield from _weights(arm, result)
    for name, value in scenario.probabilities.items():
        yield f"probability {name}", value
    for kind, criteria in (("criterion", scenario.criteria), ("futility criterion", scenario.futility)):
        for number, criterion in enumerate(criteria, 1):
            measure = "mean" if isinstance(criterion, MeanResult) else "probability"
            yield f"{measure} for {kind} {number}", criterion.value
    yield "predictive success", scenario.predictive_success
    yield "success", scenario.success
    yield "decision", scenario.decision


def _scenario(name: str, scenario: ScenarioResult) -> Iterator[_Measurement]:
    yield from _summary(scenario.posterior, "results", name)
    for quantity, value in _probabilities(scenario):
        yield _Measurement("results", name, quantity, value, None if quantity.startswith("mean for") else 1)
    if scenario.look and scenario.look.final:
        yield _Measurement("results", name, "final size", scenario.look.final.size)


def _protocol_scenario(name: str, scenario: ProtocolScenario) -> Iterator[_Measurement]:
    for substudy, result in scenario.substudies.items():
        yield from _scenario(f"{name} ({substudy})", result)
    for arm, ranked in scenario.arms.items():
        for quantity, value in (*_weights(arm, ranked.result), (f"probability that {arm} is best", ranked.best)):
            yield _Measurement("results", name, quantity, value, 1)
    for hyperparameter, posterior in scenario.hyperparameters.items():
        yield _Measurement("results", name, f"median of {hyperparameter}", posterior.median, posterior.sd)


def _model(result: ModelResult | ProtocolModel) -> Iterator[_Measurement]:
    yield from _priors(result)
    for name, scenario in result.results.items():
        yield from (
            _scenario(name, scenario) if isinstance(scenario, ScenarioResult) else _protocol_scenario(name, scenario)
        )


def _true_value_words(value: TrueValue) -> str:
    return " / ".join(f"{part:.10g}" for part in (value if isinstance(value, tuple) else (value,)))


def _truth_words(point: DesignPoint | ProtocolPoint) -> str:
    return ", ".join(f"{name} = {_true_value_words(value)}" for name, value in sorted(point.truth.items()))


def _points(points: Sequence[tuple[str, DesignPoint]], with_looks: bool) -> Iterator[_Measurement]:
    """Each metric at each truth, which comes in words. Those about looks are compared only `with_looks`."""
    for metric in points[0][1].metrics if points else ():
        if METRICS[metric] in OF_LOOKS and not with_looks:
            continue
        quantity = "probability of success" if metric == SUCCESS.name else metric.replace("_", " ")
        yardstick = 1 if METRICS[metric].is_probability else None
        for truth, point in points:
            yield _Measurement("design", truth, quantity, point.metrics[metric], yardstick)
    for truth, point in points:
        if point.looks:
            yield _Measurement("design", truth, "early stop for success", point.looks[-2].success_so_far, 1)
            yield _Measurement("design", truth, "early stop for futility", point.looks[-2].futility_so_far, 1)


def _protocol_points(points: Sequence[ProtocolPoint], with_looks: bool) -> Iterator[_Measurement]:
    for point in points:
        truth = _truth_words(point)
        for metric, value in point.metrics.items():
            is_size = metric == EXPECTED_SIZE.name
            if with_looks or not (is_size or metric.endswith("ignoring_futility")):
                quantity = "probability of any success" if metric == SUCCESS.name else metric.replace("_", " ")
                yield _Measurement("design", truth, quantity, value, None if is_size else 1)
        for name, own in point.substudies.items():
            for entry in _points([(truth, own)], with_looks):
                yield replace(entry, quantity=f"{entry.quantity} ({name})")


def _worst_case(worst: WorstCase) -> Iterator[_Measurement]:
    low, high = worst.range["control"]
    yield _Measurement("design", "worst case", "type I error", worst.type_1_error, 1)
    yield _Measurement("design", "worst case", "control", worst.truth["control"], _PEAK_YARDSTICK * (high - low))
    yield _Measurement("design", "worst case", "still rising at an end", worst.at_least)


def _characteristics(result: Characteristics | ProtocolCharacteristics, with_looks: bool) -> Iterator[_Measurement]:
    if result.worst_case:
        yield from _worst_case(result.worst_case)
    if isinstance(result, ProtocolCharacteristics):
        yield from _protocol_points(result.points, with_looks)
    else:
        yield from _points([(_truth_words(point), point) for point in result.points], with_looks)
    for name, averages in result.design_priors.items():
        for field, value in vars(averages).items():
            if field == "standard_error":
                continue
            yield _Measurement("design", f"design prior {name}", field.replace("_", " "), value, 1)


def _design(design: DesignResult | ProtocolDesign, with_looks: bool) -> Iterator[_Measurement]:
    """The main model's entries."""
    yield from _characteristics(design.main, with_looks)
    for name, solution in design.solve.items():
        yield _Measurement("design", f"search {name}", solution.constant, solution.value)
        yield _Measurement("design", f"search {name}", "value of the entry given", solution.given)


def _entries(version: SpecVersion, with_looks: bool) -> dict[_Key, _Measurement]:
    analysis = version.protocol_results if version.protocol else version.results
    sources: list[tuple[str | None, Iterator[_Measurement]]] = [(None, _model(analysis.main))]
    sources += [(name, _model(result)) for name, result in analysis.alternatives.items()]
    if version.plan.main.design:
        design = version.protocol_design_results if version.protocol else version.design_results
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
