"""The results as one constant varies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, product
from math import isclose
from typing import Any

from borrowspec.analysis.roles import with_role
from borrowspec.expressions.symbols import named
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.figures.lines import MAX_LINES, LinePanel, line_figure
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.report.sections.looks import CRITERIA_NOTE, any_at_a_look
from borrowspec.presentation.report.sections.sensitivity.tipping import TippingCase, measure_label, tipping_figure
from borrowspec.presentation.report.sections.summaries import centre_cell, centre_name
from borrowspec.presentation.tables.borrowing import HISTORY_WEIGHT
from borrowspec.presentation.tables.rows import observed_first, thinned
from borrowspec.presentation.tables.sensitivity import at_ends, grid_value
from borrowspec.presentation.tables.summaries import (
    criterion_cells,
    interval_cell,
    look_criteria_cells,
    posterior_weight_cell,
    shared_interval_title,
    thresholds_of,
    verdict_of,
)
from borrowspec.presentation.tables.table import Cells, Table, yes_or_no
from borrowspec.results.analysis import SensitivityPoint
from borrowspec.results.scenarios import ComponentResult, ScenarioResult
from borrowspec.spec.planned_rules import DeclaredMean, LookRule

_MOST_ROWS = 15
_LEAST_VALUES, _MOST_VALUES = 5, 11
"""Of a constant, in the rows of one scenario."""
_MOST_CRITERIA = 2
_MOST_LOOK_PANELS = 4

Reader = Callable[[ScenarioResult], float | None]


@dataclass(frozen=True)
class _History:
    """The one component that holds all of history, beside others that do not."""

    arm: str
    component: str

    @property
    def title(self) -> str:
        return f"{HISTORY_WEIGHT}, {self.arm}" if self.arm else HISTORY_WEIGHT

    def of(self, result: ScenarioResult) -> ComponentResult:
        return result.arms[self.arm].components[self.component]


def _history(trial: Trial) -> _History | None:
    """None unless exactly one arm has such a component."""
    found = {}
    for arm in trial.reduced:
        historical = with_role(arm, "historical")
        names = [name for name, members in arm.by_name.items() if list(members) == historical]
        if names and len(historical) < len(arm.components):
            found[arm.arm.name] = names[0]
    return _History(*found.popitem()) if len(found) == 1 else None


def _criterion_titles(trial: Trial) -> list[str]:
    """Of the criteria that a table has room for."""
    if len(trial.success) == 1:
        return [words.capital(words.first_probability(trial))]
    listed = enumerate(trial.analysis.success[:_MOST_CRITERIA], 1)
    return [f"{_measure_name(rule)}, criterion {number}" for number, rule in listed]


def _measure_name(rule: LookRule) -> str:
    return "Mean" if isinstance(rule, DeclaredMean) else "Probability"


def _value_in(index: int, result: ScenarioResult) -> float | None:
    """Of a criterion, counted through those of success and then those of futility."""
    return (result.criteria + result.futility)[index].value


@dataclass(frozen=True)
class _VariedConstant:
    """Each scenario's results at the values of one constant."""

    context: Context
    name: str
    points: Sequence[SensitivityPoint]
    """By rising value."""

    @property
    def trial(self) -> Trial:
        return self.context.trial

    @property
    def values(self) -> list[float]:
        return [point.value for point in self.points]

    @property
    def planned(self) -> float:
        return float(self.trial.constants[named(self.name)])

    @property
    def scenarios(self) -> list[str]:
        return observed_first(self.context.results.main.results)

    @cached_property
    def ends(self) -> list[Trial]:
        return at_ends(self.trial, self.name, self.values)

    @cached_property
    def history(self) -> _History | None:
        return _history(self.trial)

    @cached_property
    def centre(self) -> str:
        results = chain.from_iterable(point.results.values() for point in self.points)
        return centre_name(self.context.told.summary(result.posterior) for result in results)

    @cached_property
    def has_fixed_thresholds(self) -> bool:
        """A threshold may itself be the constant that varies."""

        def thresholds(trial: Trial) -> list[float]:
            return [criterion.threshold for criterion in trial.success[:_MOST_CRITERIA]]

        return all(thresholds(end) == thresholds(self.trial) for end in self.ends)

    @property
    def drawn(self) -> list[str]:
        """The scenarios that the figure has a style of line for."""
        return self.scenarios[:MAX_LINES]

    def _results(self, scenario: str) -> list[ScenarioResult]:
        return [point.results[scenario] for point in self.points]

    def _panel(self, title: str, label: str, read: Reader, scenarios: Sequence[str] = (), **style: Any) -> LinePanel:
        """A line for each of these scenarios, or for all that are drawn."""
        lines = {words.label(name): list(map(read, self._results(name))) for name in scenarios or self.drawn}
        marks = [(self.planned, "planned")]
        return LinePanel(title, words.glyph(self.name), label, self.values, lines, marks=marks, **style)

    def _final_panels(self) -> Iterator[LinePanel]:
        """Of the final criteria of success, for the scenarios that name no look."""
        scenarios = [name for name in self.drawn if self.trial.analysis.scenarios[name].look is None]
        for index, rule in enumerate(self.trial.analysis.success[:_MOST_CRITERIA] if scenarios else ()):
            title = f"Criterion {index + 1}" if len(self.trial.success) > 1 else "The criterion"
            if self.trial.analysis.looks:
                title = f"Final, success {index + 1}" if len(self.trial.success) > 1 else "Final, success"
            levels = [self.trial.success[index].threshold] if self.has_fixed_thresholds else []
            yield self._panel(title, measure_label(rule), partial(_value_in, index), scenarios, levels=levels)

    def _look_panels(self) -> Iterator[LinePanel]:
        """Of each look that some scenario names: its first criterion of success, and its first of futility."""
        by_look: dict[int, list[str]] = {}
        for name in self.drawn:
            look = self.trial.analysis.scenarios[name].look
            if look is not None:
                by_look.setdefault(look, []).append(name)
        for look, scenarios in by_look.items():
            declared = self.trial.analysis.looks[look]
            results = list(chain.from_iterable(map(self._results, scenarios)))
            firsts = {"success": (declared.success, 0), "futility": (declared.futility, len(declared.success))}
            for purpose, (rules, index) in firsts.items():
                if rules:
                    thresholds = {thresholds_of(result, self.trial)[index] for result in results}
                    title = f"Look {look + 1}, {purpose}{' 1' if rules[1:] else ''}"
                    levels = list(thresholds) if len(thresholds) == 1 else []
                    yield self._panel(
                        title, measure_label(rules[0]), partial(_value_in, index), scenarios, levels=levels
                    )

    def panels(self) -> Iterator[LinePanel]:
        """None for two values, which the table shows as well."""
        if len(self.points) <= 2:
            return
        yield from islice(self._look_panels(), _MOST_LOOK_PANELS)
        yield from self._final_panels()
        label = words.told_label(self.trial.analysis, brief=True)
        title, told = f"Posterior {self.centre}", self.context.told
        yield self._panel(title, label, lambda result: getattr(result.posterior, self.centre), y_told=told)
        if history := self.history:
            label = "Posterior weight"
            yield self._panel(
                history.title, label, lambda result: history.of(result).posterior_weight, probability=True
            )

    @property
    def listed(self) -> list[str]:
        """The scenarios of the table. With real data, those alone."""
        return self.scenarios[:1] if self.context.is_results else self.scenarios

    @cached_property
    def with_looks(self) -> bool:
        return any_at_a_look(self.points[0].results[name] for name in self.listed)

    def _verdict_cells(self, result: ScenarioResult, value: float) -> Cells:
        """The values in the criteria, and what they decide."""
        trial = self.trial
        numbers = self.context.numbers
        if not self.has_fixed_thresholds:
            trial = trial.with_constants({self.name: value})
        if self.with_looks:
            return [
                *look_criteria_cells(result, trial, numbers),
                ("Decision", verdict_of(result)),
            ]
        cells = list(
            zip(_criterion_titles(trial), criterion_cells(result.criteria, trial.success, numbers), strict=False)
        )
        if trial.success and trial.futility:
            cells.append(("Decision", result.decision or MISSING))
        elif trial.success:
            cells.append(("Success", yes_or_no(result.success)))
        return cells

    def _cells(self, scenario: str, point: SensitivityPoint) -> Cells:
        numbers = self.context.numbers
        result = point.results[scenario]
        cells: Cells = [] if self.context.is_results else [("Scenario", words.label(scenario))]
        cells.append((symbol_of(self.name), grid_value(point.value)))
        if self.history and len(self.trial.success) < _MOST_CRITERIA and not self.with_looks:
            component = self.history.of(result)
            weight = posterior_weight_cell(component.prior_weight, component.posterior_weight, numbers)
            cells.append((self.history.title, weight))
        posterior = self.context.told.summary(result.posterior)
        cells.append(centre_cell(posterior, self.centre, numbers))
        cells.append((shared_interval_title(self.trial, self.ends), interval_cell(posterior, numbers)))
        return cells + self._verdict_cells(result, point.value)

    def table(self) -> Variables:
        """It keeps the planned value, if that is among the others."""
        room = min(max(_MOST_ROWS // len(self.listed), _LEAST_VALUES), _MOST_VALUES)
        planned = [index for index, value in enumerate(self.values) if isclose(value, self.planned, rel_tol=1e-12)]
        shown = thinned(self.points, room, keep=planned)
        table = Table.of(self._cells(name, point) for name, point in product(self.listed, shown))
        return {
            **vars(table),
            "thinned": len(shown) < len(self.points),
            "note": CRITERIA_NOTE if self.with_looks else None,
        }

    def tipping(self) -> Iterator[Variables]:
        """For each scenario with a final verdict. `first` is that at the lowest value; it alternates at each root."""
        for name in self.scenarios:
            result = self.context.results.main.results[name]
            if result.success is not None and result.look is None:
                roots = result.tipping[self.name]
                first = self.points[0].results[name].success
                yield {"name": name, "first": first, "roots": None if roots is None else list(roots)}

    def tipping_at_looks(self) -> Iterator[Variables]:
        """For each scenario at a look with criteria. `first` is the decision at the lowest value."""
        for name in self.scenarios:
            result = self.context.results.main.results[name]
            if result.look and (result.criteria or result.futility):
                first = self.points[0].results[name].decision
                yield {"name": name, "look": result.look.number, "first": first, "roots": result.tipping[self.name]}


def varied_constant(context: Context, name: str, points: Sequence[SensitivityPoint]) -> Variables:
    """What the template says of one constant: its tipping points, its table and its figure."""
    varied = _VariedConstant(context, name, sorted(points, key=lambda point: point.value))
    results = context.results.main.results
    cases = [
        TippingCase(words.label(scenario), context.trial, scenario, results[scenario].tipping.get(name))
        for scenario in varied.scenarios
    ]
    return {
        **tipping_figure(cases, name, varied.values),
        "symbol": symbol_of(name),
        "constant": name,
        "planned": varied.planned,
        "values": varied.values,
        "fixed": varied.has_fixed_thresholds,
        "whole": context.trial.must_be_whole(name),
        "tipping": list(varied.tipping()),
        "tipping_at_looks": list(varied.tipping_at_looks()),
        **varied.table(),
        "cut": len(varied.scenarios) > MAX_LINES,
        "figure": partial(line_figure, list(varied.panels())),
    }
