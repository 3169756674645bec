"""The few numbers by which a design is judged, with and without borrowing: of a plan's first page and of `design`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from borrowspec.design.truths import nuisance_keys, trial_groups, truth_grid
from borrowspec.inference.looks import plans_information
from borrowspec.inference.trial import Trial
from borrowspec.metrics import DECISIONS, EXPECTED_SIZE, IGNORING_FUTILITY, SUCCESS
from borrowspec.presentation.numbers import MISSING, Number, Numbers, given, with_standard_error
from borrowspec.presentation.tables.looks import expected_size_cell, expected_size_unit, futility_binds, stops_for
from borrowspec.presentation.tables.rows import spread
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words.phrases import Phrase, join_phrases, list_phrases, phrase, symbol_name
from borrowspec.presentation.words.telling import telling
from borrowspec.results.design import BorrowedAtTruth, Characteristics, DesignPoint, WorstCase
from borrowspec.search.hypotheses import claims_true, is_null_truth, tested_null

MAIN = "This design"
PLAIN = "No borrowing"
NONE_BORROWED = given(0)

_NOTABLE_EXCESS = 1e-6
"""By how much a type I error must pass the worst case, to be more than the error of that search."""
_BY_CHANCE = 2
"""The same in its standard errors, if it is simulated."""
_MOST_POWERS = 3
"""At so many truths the power is given. One fewer if each has other rows too."""


@dataclass(frozen=True)
class Headline:
    """One row of the table at a glance."""

    title: str
    at: str
    """Where it holds; or, without cells, why it is not given."""
    cells: Sequence[str] = ()
    """With borrowing, and then without."""


def glance_table(rows: Iterable[Headline], titles: Sequence[str], typeset: Callable[[str], str] = str) -> Table:
    """`titles` are those of the design and of any comparator."""
    padding = [MISSING] * len(titles)
    cells = [[typeset(row.title), typeset(row.at), *[*row.cells, *padding][: len(titles)]] for row in rows]
    return Table(["", "At", *titles], cells)


def chance_cell(value: float | None, numbers: Numbers) -> Number:
    return with_standard_error(numbers.prob(value), value)


def exceeds(error: float, worst: WorstCase) -> bool:
    """Whether an error is above the worst case, by more than that search can be off."""
    return error > worst.type_1_error + _NOTABLE_EXCESS + _BY_CHANCE * (worst.standard_error or 0)


def equals(name: str, value: str) -> Phrase:
    return phrase("{}\u00a0=\u00a0{}", symbol_name(name), value)


def truth_phrase(truth: Mapping[str, float], trial: Trial, numbers: Numbers, control: str | None = None) -> Phrase:
    """Such as "theta = 0, control 0.25, sigma = 7". `control` takes the place of the words for the control."""
    told = telling(trial.analysis)
    value = numbers.typed(told.value(truth[told.name]))
    parts: list[str] = [phrase("{}\u00a0{}", told.noun, value) if told.ratio else equals(told.name, value)]
    if "control" in truth:
        parts.append(control or phrase("control\u00a0{}", numbers.typed(truth["control"])))
    for key in nuisance_keys(trial):
        parts += [equals(key, numbers.typed(truth[key]))] if key in truth else []
    return join_phrases(parts, ", ")


def worst_headline(title: str, found: Sequence[WorstCase | None], trial: Trial, numbers: Numbers) -> Headline:
    """`found` are the worst cases of the design, which must have one, and of any comparator."""
    assert found[0] is not None
    low, high = found[0].range["control"]
    control = f"control {numbers.num(low)} only" if low == high else f"worst control in {numbers.interval(low, high)}"
    cells = []
    for worst in found:
        cell = chance_cell(worst.type_1_error if worst else None, numbers)
        cells.append(Number(f"at\u00a0least\u00a0{cell}", cell.value) if worst and worst.at_least else cell)
    return Headline(title, truth_phrase(found[0].truth, trial, numbers, control), cells)


def worst_notes(found: Sequence[WorstCase | None], trial: Trial, numbers: Numbers) -> Iterator[str]:
    """Sentences on where those worst cases lie, and on what was not searched."""
    main, plain = (*found, None)[:2]
    assert main is not None
    low, high = main.range["control"]
    if low == high:
        yield "No other control value was searched, and the error may be higher at another."
    else:
        place = f"The worst case lies at a true control value of {numbers.num(main.truth['control'])}"
        if plain:
            place += f", and without borrowing at {numbers.num(plain.truth['control'])}"
        yield f"{place}, among the values simulated." if main.standard_error is not None else f"{place}."
    if plain and plain.range != main.range:
        yield f"Without borrowing, the range searched is {numbers.interval(*plain.range['control'])}."
    if low != high and any(worst and worst.at_least for worst in found):
        yield "“At least” marks an error that is largest at an end of the range, and may be higher beyond."
    if unknown := [symbol_name(key) for key in nuisance_keys(trial)]:
        yield phrase("The search tried only the truths’ own values of {}.", list_phrases(unknown))


def in_arm(title: str, owner: str) -> str:
    return phrase("{}, {}", title, owner) if owner else title


def borrowed_headlines(
    borrowed: Sequence[BorrowedAtTruth], arm: str, trial: Trial, numbers: Numbers
) -> Iterator[Headline]:
    """At the truth at which the arm with this name borrows the most patients, of those tried."""
    known = [each for each in borrowed if arm in each.arms and each.arms[arm].patients is not None]
    if not known:
        return
    most = max(known, key=lambda each: each.arms[arm].patients or 0)
    place = truth_phrase(most.truth, trial, numbers)
    # Another truth may well borrow more events.
    of_most = phrase("{} (the most, of {} truths)", place, str(len(known))) if known[1:] else place
    amounts = most.arms[arm]
    rows = ("Patients borrowed", of_most, amounts.patients), ("Events borrowed", place, amounts.events)
    for title, at, amount in rows:
        if amount is not None:
            cell = with_standard_error(numbers.num(amount, digits=3), amount)
            yield Headline(in_arm(title, arm), at, [cell, NONE_BORROWED])


def borrowed_notes(borrowed: Sequence[BorrowedAtTruth]) -> Iterator[str]:
    """The sentence on how those rows were found, if there are any. They rest on fewer trials than the others."""
    if any(amount.patients is not None for each in borrowed for amount in each.arms.values()):
        count = borrowed[0].trials
        yield f"The amounts borrowed, with their standard errors, are from {count} simulated final analyses."


def _central(points: list[DesignPoint]) -> DesignPoint:
    """Of some at one value of the parameter, the one with the middle value of the control."""
    in_order = sorted(points, key=lambda point: float(np.mean(point.truth.get("control", 0))))
    return in_order[(len(points) - 1) // 2]


@dataclass(frozen=True, eq=False)
class Glance:
    """Of a trial with one parameter or two arms."""

    trials: Sequence[Trial]
    results: Sequence[Characteristics]
    """Of the design, and then of any comparator."""
    numbers: Numbers

    @property
    def trial(self) -> Trial:
        return self.trials[0]

    @cached_property
    def _points(self) -> list[DesignPoint]:
        """Those whose truth is possible."""
        return [point for point in self.results[0].points if any(x is not None for x in point.metrics.values())]

    def _value(self, point: DesignPoint) -> float:
        return point.truth[self.trial.analysis.parameter.name]

    def _row(self, title: str, point: DesignPoint, cell: Callable[[Mapping[str, float | None]], str]) -> Headline:
        """The comparator has a cell if it has the same truth, and success means the same there."""
        cells = [cell(point.metrics)]
        for trial, result in zip(self.trials[1:], self.results[1:], strict=True):
            same = [other for other in result.points if other.truth == point.truth]
            cells += [cell(same[0].metrics)] if same and tested_null(trial) == tested_null(self.trial) else []
        return Headline(title, truth_phrase(point.truth, self.trial, self.numbers), cells)

    def _chance(self, title: str, point: DesignPoint, metric: str) -> Headline:
        return self._row(title, point, lambda metrics: chance_cell(metrics.get(metric), self.numbers))

    @cached_property
    def _error_metric(self) -> str:
        is_ignored = stops_for(self.trial, "futility") and not futility_binds(self.trial)
        return IGNORING_FUTILITY.name if is_ignored or SUCCESS.name not in self._metrics else SUCCESS.name

    @property
    def _metrics(self) -> Mapping[str, float | None]:
        """Of any one point: all have the same names."""
        return self._points[0].metrics if self._points else {}

    @cached_property
    def _has_chances(self) -> bool:
        """Without a stop for futility, the probability that ignores those stops stands in for that of success."""
        return SUCCESS.name in self._metrics or not stops_for(self.trial, "futility")

    @cached_property
    def _nulls(self) -> list[DesignPoint]:
        return [point for point in self._points if is_null_truth(self.trial, self._value(point))]

    @cached_property
    def _highest_null(self) -> DesignPoint | None:
        if futility_binds(self.trial) and not self._has_chances:
            return None
        return max(self._nulls, key=lambda point: point.metrics[self._error_metric] or 0, default=None)

    @property
    def listed_error(self) -> float | None:
        """The largest type I error at the design's own truths."""
        return self._highest_null.metrics[self._error_metric] if self._highest_null else None

    def _some(self, points: Iterable[DesignPoint], most: int) -> list[DesignPoint]:
        """One for each of so many values of the parameter, from the least benefit to the most."""
        by_value: dict[str, list[DesignPoint]] = {}
        for point in sorted(points, key=lambda point: (self.trial.direction or 1) * self._value(point)):
            by_value.setdefault(f"{self._value(point):.12g}", []).append(point)
        alike = list(by_value.values())
        # The ends of a long grid have a power near the type I error, and near 1.
        return list(map(_central, spread(alike, most + 2)[1:-1] if len(alike) > most + 1 else alike[:most]))

    @cached_property
    def _hoped(self) -> list[DesignPoint]:
        """The truths at which the power is given; without a null value, the probability of success."""
        has_null = tested_null(self.trial) is not None
        points = [
            point
            for point in self._points
            if not has_null or (point not in self._nulls and any(claims_true(self.trial, self._value(point))))
        ]
        most = _MOST_POWERS - bool(self.trial.futility or self._size_varies)
        aimed = [point for point in points if point.truth in self._aims][:most]
        others = [point for point in points if self._value(point) not in map(self._value, aimed)]
        chosen = aimed + self._some(others, most - len(aimed))
        return sorted(chosen, key=lambda point: (self.trial.direction or 1) * self._value(point))

    @cached_property
    def _aims(self) -> list[Mapping[str, float]]:
        """The truths at which `solve` asks for a power."""
        design = self.trial.analysis.design
        searches = [solve for solve in design.solve.values() if solve.target == "power"] if design else []
        return [truth for solve in searches for truth in truth_grid(self.trial, solve.truth)[0]]

    @cached_property
    def _shown(self) -> list[DesignPoint]:
        """A truth at the null value, or the nearest null one, and then the `_hoped`."""
        best = max((self.trial.direction * self._value(point) for point in self._nulls), default=0)
        nearest = [point for point in self._nulls if math.isclose(self.trial.direction * self._value(point), best)]
        return [*self._some(nearest, 1), *self._hoped]

    @property
    def _size_varies(self) -> bool:
        return bool(self.trial.analysis.looks) or self.trial.analysis.events is not None

    def _errors(self) -> Iterator[Headline]:
        worst, listed = self.results[0].worst_case, self._highest_null
        if worst:
            found = [result.worst_case for result in self.results]
            yield worst_headline("Type I error, worst case", found, self.trial, self.numbers)
            if listed and exceeds(listed.metrics[self._error_metric] or 0, worst):
                yield self._chance("Type I error, outside that search", listed, self._error_metric)
        elif listed:
            title = f"Type I error, largest of {len(self._nulls)}" if self._nulls[1:] else "Type I error"
            yield self._chance(title, listed, self._error_metric)
        elif tested_null(self.trial) is None:
            yield Headline("Type I error", "not named: the spec states no null value at which the claim is false")
        elif self._nulls:
            yield Headline("Type I error", "not given: success is not among the design’s metrics")
        else:
            yield Headline("Type I error", "not given: no truth of the design is null")

    def _powers(self) -> Iterator[Headline]:
        title = "Probability of success" if tested_null(self.trial) is None else "Power"
        if not self._hoped:
            yield Headline(title, "not given: the design lists no truth at which a claim is true")
        elif not self._has_chances:
            yield Headline(title, "not given: success is not among the design’s metrics")
        else:
            metric = SUCCESS.name if SUCCESS.name in self._metrics else IGNORING_FUTILITY.name
            yield from (self._chance(title, point, metric) for point in self._hoped)

    def _decisions(self, metrics: Mapping[str, float | None]) -> str:
        values = tuple(metrics.get(metric.name) for metric in DECISIONS)
        short = Numbers(min(self.numbers.digits, 3))
        return Number("\u00a0/ ".join(map(short.prob, values)), " / ".join(map(repr, values)))

    def _size_title(self) -> str:
        trial = self.trial
        if plans_information(trial):
            return "Expected share of the information"
        planned = sum(trial.arms[arm].planned[group.planned_amount] for arm, group in trial_groups(trial))
        return f"Expected {expected_size_unit(trial)}, of {expected_size_cell(float(planned), trial)} planned"

    def _size(self, metrics: Mapping[str, float | None]) -> str:
        value = metrics[EXPECTED_SIZE.name]
        cell = expected_size_cell(value, self.trial)
        return cell if plans_information(self.trial) else with_standard_error(cell, value)

    def headlines(self) -> Iterator[Headline]:
        """The type I error, the power, and where they apply go, consider and stop, and the expected size."""
        yield from self._errors()
        yield from self._powers()
        if DECISIONS[0].name in self._metrics:
            yield from (self._row("Go / consider / stop", point, self._decisions) for point in self._shown)
        if self._size_varies:
            yield from (self._row(self._size_title(), point, self._size) for point in self._shown)

    def _gaps(self) -> list[str]:
        """Where the type I error was not computed, for a design without a worst case."""
        null = tested_null(self.trial)
        assert null is not None
        gaps: list[str] = []
        if not any(math.isclose(self._value(point), null, abs_tol=1e-300) for point in self._nulls):
            gaps.append("the null value itself")
        if "control" in self._nulls[0].truth:
            gaps.append("any other control value")
        return gaps + [phrase("any other value of {}", symbol_name(key)) for key in nuisance_keys(self.trial)]

    def notes(self) -> Iterator[str]:
        """Sentences on what the type I error does and does not cover, and on any simulation."""
        main = self.results[0]
        if main.worst_case:
            yield from worst_notes([result.worst_case for result in self.results], self.trial, self.numbers)
        elif self._highest_null and (gaps := self._gaps()):
            pattern = "The type I error was not computed at {}, and may be higher there."
            yield phrase(pattern, join_phrases(gaps, " or at "))
        if (main.worst_case or self._highest_null) and stops_for(self.trial, "futility"):
            if futility_binds(self.trial):
                yield "Futility binds: the type I error can be higher if a stop for futility is overruled."
            else:
                yield "Futility does not bind, so the type I error is that of a trial that never stops for it."
        if main.trials:
            yield f"The design is simulated, from {main.trials:,} trials at each truth; brackets hold standard errors."
