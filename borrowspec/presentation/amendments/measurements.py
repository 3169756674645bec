"""The numbers of one spec that an amendment compares, each under the names by which the other spec's is found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import Enum, auto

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
Key = tuple[str | None, str, str, str]
"""The alternative, which is None for the main model; then the section, the subject and the quantity."""

WORST_CASE = "worst case"
_PEAK_YARDSTICK = 1000
"""In ranges. A peak is flat, so its place is known to far fewer digits than its height."""


class Form(Enum):
    """What kind of number a value is, which decides how it is printed."""

    PLAIN = auto()
    PROBABILITY = auto()
    SIZE = auto()
    CONSTANT = auto()
    """One that is solved for."""
    QUANTILE = auto()
    """Of the parameter, as is a moment."""
    MOMENT = auto()


@dataclass(frozen=True)
class Measurement:
    """One quantity of one analysis."""

    section: str
    subject: str
    quantity: str
    value: Value
    form: Form = Form.PLAIN
    width: float | None = None
    """The size against which a difference is judged, if that is not the value's own."""
    truth: Mapping[str, TrueValue] | None = None
    """That which the subject has in words."""
    metric: str | None = None
    substudy: str | None = None
    """The arm or the group that the metric is about."""

    @property
    def yardstick(self) -> float | None:
        return 1 if self.form is Form.PROBABILITY else self.width


def _summary(summary: Summary, section: str, subject: str) -> Iterator[Measurement]:
    width = None if summary.lower is None or summary.upper is None else summary.upper - summary.lower
    for quantity, value in (("mean", summary.mean), ("sd", summary.sd)):
        yield Measurement(section, subject, quantity, value, Form.MOMENT, width)
    for quantity, value in (("median", summary.median), ("lower limit", summary.lower), ("upper limit", summary.upper)):
        yield Measurement(section, subject, quantity, value, Form.QUANTILE, width)


def _priors(result: ModelResult | ProtocolModel) -> Iterator[Measurement]:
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
                yield Measurement("prior", subject, f"ESS ({method})", size, Form.SIZE)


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


def _hyperparameters(name: str, posteriors: Mapping[str, Summary]) -> Iterator[Measurement]:
    for hyperparameter, posterior in posteriors.items():
        yield Measurement("results", name, f"median of {hyperparameter}", posterior.median, width=posterior.sd)


def _scenario(name: str, scenario: ScenarioResult) -> Iterator[Measurement]:
    yield from _summary(scenario.posterior, "results", name)
    for quantity, value in _probabilities(scenario):
        form = Form.PLAIN if quantity.startswith("mean for") else Form.PROBABILITY
        yield Measurement("results", name, quantity, value, form)
    if scenario.look and scenario.look.final:
        yield Measurement("results", name, "final size", scenario.look.final.size, Form.SIZE)


def decided(name: str, scenario: ScenarioResult | ProtocolScenario) -> dict[str, ScenarioResult]:
    """Each result of a scenario that has a verdict of its own, by its subject."""
    if isinstance(scenario, ScenarioResult):
        return {name: scenario}
    return {f"{name} ({substudy})": result for substudy, result in scenario.substudies.items()}


def _of_all_substudies(name: str, scenario: ProtocolScenario) -> Iterator[Measurement]:
    for arm, ranked in scenario.arms.items():
        for quantity, value in (*_weights(arm, ranked.result), (f"probability that {arm} is best", ranked.best)):
            yield Measurement("results", name, quantity, value, Form.PROBABILITY)
    yield from _hyperparameters(name, scenario.hyperparameters)


def _model(result: ModelResult | ProtocolModel) -> Iterator[Measurement]:
    yield from _priors(result)
    for name, scenario in result.results.items():
        for subject, own in decided(name, scenario).items():
            yield from _scenario(subject, own)
        if isinstance(scenario, ProtocolScenario):
            yield from _of_all_substudies(name, scenario)
        else:
            yield from _hyperparameters(name, scenario.nuisance)


def _true_value_words(value: TrueValue) -> str:
    return " / ".join(f"{part:.10g}" for part in (value if isinstance(value, tuple) else (value,)))


def _at(truth: Mapping[str, TrueValue], quantity: str, value: Value, form: Form) -> Measurement:
    subject = ", ".join(f"{name} = {_true_value_words(true)}" for name, true in sorted(truth.items()))
    return Measurement("design", subject, quantity, value, form, truth=truth)


def _points(points: Sequence[DesignPoint], with_looks: bool) -> Iterator[Measurement]:
    """Each metric at each truth. Those about looks are compared only `with_looks`."""
    for name in points[0].metrics if points else ():
        metric = METRICS[name]
        if metric in OF_LOOKS and not with_looks:
            continue
        quantity = "probability of success" if metric is SUCCESS else name.replace("_", " ")
        form = Form.PROBABILITY if metric.is_probability else Form.SIZE if metric is EXPECTED_SIZE else Form.PLAIN
        for point in points:
            yield replace(_at(point.truth, quantity, point.metrics[name], form), metric=name)
    for reason in ("success", "futility"):
        for point in points:
            if point.looks:
                stopped = getattr(point.looks[-2], f"{reason}_so_far")
                yield _at(point.truth, f"early stop for {reason}", stopped, Form.PROBABILITY)


def _protocol_points(points: Sequence[ProtocolPoint], with_looks: bool) -> Iterator[Measurement]:
    for point in points:
        for metric, value in point.metrics.items():
            is_size = metric == EXPECTED_SIZE.name
            if with_looks or not (is_size or metric.endswith("ignoring_futility")):
                quantity = "probability of any success" if metric == SUCCESS.name else metric.replace("_", " ")
                yield _at(point.truth, quantity, value, Form.SIZE if is_size else Form.PROBABILITY)
        for name, own in point.substudies.items():
            for entry in _points([replace(own, truth=point.truth)], with_looks):
                yield replace(entry, quantity=f"{entry.quantity} ({name})", substudy=name)


def _worst_case(worst: WorstCase) -> Iterator[Measurement]:
    low, high = worst.range["control"]
    yield Measurement("design", WORST_CASE, "type I error", worst.type_1_error, Form.PROBABILITY)
    yield Measurement("design", WORST_CASE, "control", worst.truth["control"], width=_PEAK_YARDSTICK * (high - low))
    yield Measurement("design", WORST_CASE, "still rising at an end", worst.at_least)


def _characteristics(result: Characteristics | ProtocolCharacteristics, with_looks: bool) -> Iterator[Measurement]:
    if result.worst_case:
        yield from _worst_case(result.worst_case)
    if isinstance(result, ProtocolCharacteristics):
        yield from _protocol_points(result.points, with_looks)
    else:
        yield from _points(result.points, with_looks)
    for name, averages in result.design_priors.items():
        for field, value in vars(averages).items():
            if field != "standard_error":
                yield Measurement("design", f"design prior {name}", field.replace("_", " "), value, Form.PROBABILITY)


def _design(design: DesignResult | ProtocolDesign, with_looks: bool) -> Iterator[Measurement]:
    """The main model's entries."""
    yield from _characteristics(design.main, with_looks)
    for name, solution in design.solve.items():
        yield Measurement("design", f"search {name}", solution.constant, solution.value, Form.CONSTANT)
        yield Measurement("design", f"search {name}", "value of the entry given", solution.given)


def models_of(version: SpecVersion) -> dict[str | None, ModelResult | ProtocolModel]:
    """The results of the main model, under None, and of each alternative."""
    return dict([(None, version.results.main), *version.results.alternatives.items()])


def measurements(version: SpecVersion, with_looks: bool) -> dict[Key, Measurement]:
    sources = [(name, _model(result)) for name, result in models_of(version).items()]
    if version.plan.main.design:
        design = version.design_results
        sources.append((None, _design(design, with_looks)))
        sources += [(name, _characteristics(result, with_looks)) for name, result in design.alternatives.items()]
    found: dict[Key, Measurement] = {}
    for alternative, entries in sources:
        found |= {(alternative, entry.section, entry.subject, entry.quantity): entry for entry in entries}
    return found
