"""The operating characteristics at each truth, as tables and panels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from borrowspec.graph.derivation.names import latex_of
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report import markup
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.figures.canvas import arm_label, glyph, parameter_label
from borrowspec.presentation.report.figures.lines import Panel
from borrowspec.presentation.report.sections.layout import thinned
from borrowspec.results.serialise import Json
from borrowspec.search.hypotheses import claims_true, is_null_truth, tested_null

MAIN, PLAIN = "This design", "No borrowing"
ERROR, POWER, FALSE, PLAIN_SUCCESS = "Type I error", "Power", "False claim", "Probability of success"
TITLES = {"bias": "Bias", "mse": "MSE", "coverage": "Coverage", "width": "Width"}
DECISIONS = {"go": "Go", "consider": "Consider", "stop": "Stop"}
_MOST_ROWS, _MOST_COLUMNS = 15, 7


def designs_of(design: Json) -> dict[str, Json]:
    """By the names that the report gives them, the comparator second."""
    found = {MAIN: design} | ({PLAIN: design["comparator"]} if design["comparator"] else {})
    for name, own in design["alternatives"].items():
        if name != NO_BORROWING:
            title = words.capital(words.label(name))
            while title in (*found, PLAIN):
                title += "′"
            found[title] = own
    return found


def trials_of(context: Context, design: Json) -> dict[str, Trial]:
    """The trial behind each of `designs_of`. The protective components alone share all but the prior with the main."""
    trials = [context.trial]
    if design["comparator"]:
        trials.append(context.alternatives.get(NO_BORROWING, context.trial))
    trials += [trial for name, trial in context.alternatives.items() if name != NO_BORROWING]
    return dict(zip(designs_of(design), trials, strict=True))


def _lowered(title: str) -> str:
    """For the middle of a phrase. An abbreviation or a symbol stays as it is."""
    return title[0].lower() + title[1:] if title[1:2].islower() else title


@dataclass(frozen=True, eq=False)
class Grid:
    """The metrics of some designs over the truths that they share. `trial` is the first design's."""

    context: Context
    trial: Trial
    designs: dict[str, Json]

    @property
    def first(self) -> Json:
        return next(iter(self.designs.values()))

    @property
    def name(self) -> str:
        return self.context.plan.main.parameter.name

    @cached_property
    def truths(self) -> list[Json]:
        return [point["truth"] for point in self.first["points"]]

    @cached_property
    def axes(self) -> dict[str, list[float]]:
        return {key: list(dict.fromkeys(own[key] for own in self.truths)) for key in (self.truths or [{}])[0]}

    @cached_property
    def null(self) -> float | None:
        return tested_null(self.trial)

    def is_at_null(self, value: float) -> bool:
        return self.null is not None and math.isclose(value, self.null, abs_tol=1e-300)

    @cached_property
    def meanings(self) -> dict[float, str]:
        """What the probability of success is called at each true value of the parameter."""

        def meaning(value: float) -> str:
            if self.null is None:
                return PLAIN_SUCCESS
            if is_null_truth(self.trial, value):
                return ERROR
            return POWER if any(claims_true(self.trial, value)) else FALSE

        return {value: meaning(value) for value in self.axes.get(self.name, [])}

    def _chosen(self, key: str, most: int) -> list[float]:
        values = self.axes[key]
        return thinned(values, most, [i for i, x in enumerate(values) if key == self.name and self.is_at_null(x)])

    @cached_property
    def shown(self) -> list[int]:
        """The points that the tables hold, by the parameter and then by the control."""
        keys = sorted(self.axes, key=lambda key: len(self.axes[key]))
        chosen = self.axes
        if len(self.truths) > _MOST_ROWS and len(keys) == 1:
            chosen = {keys[0]: self._chosen(keys[0], 9)}
        elif len(self.truths) > _MOST_ROWS:
            few = self._chosen(keys[0], 3)
            chosen = {keys[0]: few, keys[1]: self._chosen(keys[1], _MOST_ROWS // len(few))}
        rows = [i for i, own in enumerate(self.truths) if all(own[key] in chosen[key] for key in keys)]
        return sorted(rows, key=lambda i: self.axes[self.name].index(self.truths[i][self.name]))

    def tables(self, metrics: dict[str, str]) -> Iterator[Json]:
        """A column for each metric and design, in as few tables as fit the page."""
        keys, names = sorted(self.axes, key=lambda key: key != self.name), list(self.designs)
        given = [metric for metric in metrics if self.truths and metric in self.first["points"][0]]
        named = "success" in given and self.null is not None
        room, columns = _MOST_COLUMNS - len(keys) - named, list(product(given, names))
        width = room // len(names) * len(names) or room
        leading = [markup.markup("True {}", markup.math(latex_of(key)) if key == self.name else key) for key in keys]
        for own in (columns[i : i + width] for i in range(0, len(columns), width)):
            titles = list(dict.fromkeys(metrics[metric] for metric, _ in own))
            header = [
                metrics[metric] if len(names) == 1 else f"{metrics[metric]}, {_lowered(name)}" if titles[1:] else name
                for metric, name in own
            ]
            rows = [
                [self.context.numbers.given(self.truths[i][key]) for key in keys]
                + [self.meanings[self.truths[i][self.name]]] * named
                + [self._cell(metric, self.designs[name]["points"][i]) for metric, name in own]
                for i in self.shown
            ]
            yield {
                "titles": [titles[0], *map(_lowered, titles[1:])],
                "header": [*leading, *["Meaning"] * named, *header],
                "rows": rows,
                "whose": self._whose(metrics),
            }

    def _whose(self, metrics: dict[str, str]) -> str:
        """Words to end a caption with, for designs that stand apart from the main one."""
        if MAIN in self.designs:
            return ""
        whose = markup.markup(" under {}", markup.listing(map(markup.emphasis, self.designs)))
        if {"coverage", "width"} & metrics.keys():
            return markup.markup("{}, with {} intervals", whose, self.context.numbers.percent(self.trial.level))
        return whose

    def _cell(self, metric: str, point: Json) -> str:
        value, numbers = point[metric], self.context.numbers
        if metric == "bias" and value is not None and abs(value) < 1e-7 * math.sqrt(point.get("mse") or 1e-6):
            return numbers.num(0)
        return numbers.num(value) if metric in ("bias", "mse", "width") else numbers.prob(value)

    def extremes(self, meaning: str) -> dict[str, Json]:
        """Each design's points of least and greatest success, among those with that meaning."""
        found = {}
        for name, design in self.designs.items():
            points = [
                p
                for p in design["points"]
                if p.get("success") is not None and self.meanings[p["truth"][self.name]] == meaning
            ]
            if points:
                found[name] = {
                    "low": min(points, key=lambda p: p["success"]),
                    "high": max(points, key=lambda p: p["success"]),
                    "count": len(points),
                }
        return found

    def panels(self, metrics: dict[str, str], slices: int, least: int) -> list[Panel]:
        """Against the key with the most values, if it has at least `least`, at a few values of the other."""
        along, *others = sorted(self.axes, key=lambda key: (-len(self.axes[key]), key != self.name)) or [""]
        if len(self.axes.get(along, ())) < least:
            return []
        arm, parameter = self.context.plan.main.arms[-1], self.context.plan.main.parameter
        control = arm_label("binomial" if arm.sampling.key == "logistic" else arm.sampling.key, parameter)
        label = (
            parameter_label(self.context.plan.main, brief=True)
            if along == self.name
            else f"control {_lowered(control)}"
        )
        label = f"True {_lowered(label)}"
        marks = [(self.null, "null")] if along == self.name and self.null is not None else []
        panels = []
        for metric, fixed in product(metrics, self._chosen(others[0], slices) if others else [None]):
            rows = [i for i, own in enumerate(self.truths) if not others or own[others[0]] == fixed]
            lines = {name: [own["points"][i].get(metric) for i in rows] for name, own in self.designs.items()}
            title = (
                ""
                if fixed is None
                else f"{glyph(others[0]) if along != self.name else 'Control'} = {self.context.numbers.given(fixed)}"
            )
            y = (
                self.meanings[fixed]
                if metric == "success" and fixed is not None and along != self.name
                else metrics[metric]
            )
            levels = {"bias": [0.0], "coverage": [self.trial.level]}.get(metric, [])
            x = [self.truths[i][along] for i in rows]
            panels.append(Panel(title, label, y, x, lines, levels, marks, metric in ("success", *DECISIONS)))
        return panels


def grids_of(context: Context, design: Json) -> list[Grid]:
    """The main design's grid, then one for each set of alternatives whose constants change what a row would mean."""
    trials, groups = trials_of(context, design), dict[str, dict[str, Json]]()
    for name, metrics in designs_of(design).items():
        alone = Grid(context, trials[name], {name: metrics})
        rows = repr((alone.truths, alone.null, alone.meanings, alone.trial.level))
        groups.setdefault(rows, {})[name] = metrics
    return [Grid(context, trials[next(iter(designs))], designs) for designs in groups.values()]
