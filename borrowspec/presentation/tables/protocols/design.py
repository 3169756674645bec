"""The tables of a design with several arms or with groups. Its truths are numbered from 1, as the spec lists them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from borrowspec.design.protocols.truths import are_null, has_null_values, protocol_grid
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.metrics import EXPECTED_SIZE, IGNORING_FUTILITY, SUCCESS
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Number, Numbers, given, with_standard_error
from borrowspec.presentation.tables.design import metric_cell, metric_title
from borrowspec.presentation.tables.looks import expected_size_cell, futility_binds, stops_for
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.phrases import Phrase, label_name, phrase, symbol_name
from borrowspec.presentation.words.protocols import alike, by_member, member_noun, members, nouns, who_words
from borrowspec.presentation.words.telling import arm_telling
from borrowspec.results.design import DesignPoint
from borrowspec.results.protocols.design import ProtocolCharacteristics, ProtocolPoint
from borrowspec.search.hypotheses import claims_true, tested_null

ERROR, POWER, FALSE_CLAIM = "type I error", "power", "false claim"
_MOST_APART = 12
"""With more groups than this, those that differ only by the noise of a simulation share a row."""


def truth_words(truth: Mapping[str, float], trial: ProtocolTrial, numbers: Numbers) -> Phrase:
    """Such as "0.3 in lung and colon; 0.1 in skin", with any nuisance parameter."""
    told = arm_telling(trial.first.analysis)
    values: dict[str, str] = {name: numbers.typed(told.value(truth[name])) for name in members(trial)}
    if told.ratio:
        values = {name: value if value is MISSING else told.at(value) for name, value in values.items()}
    own = {name: "an impossible value" if value is MISSING else value for name, value in values.items()}
    words = by_member(own, member_noun(trial))
    for symbol in trial.first.analysis.nuisance:
        words = phrase("{}; {} = {}", words, symbol_name(symbol), numbers.typed(truth.get(symbol.name)))
    return words


def truth_cells(truth: Mapping[str, float], trial: ProtocolTrial, numbers: Numbers) -> Cells:
    """The same as a cell for each arm or group, and for any nuisance parameter."""
    told = arm_telling(trial.first.analysis)
    cells: Cells = [(label_name(name), numbers.typed(told.value(truth[name]))) for name in members(trial)]
    return cells + [(symbol_name(each), numbers.typed(truth.get(each.name))) for each in trial.first.analysis.nuisance]


def probability_cell(value: float | None, numbers: Numbers) -> Number:
    return with_standard_error(numbers.prob(value), value)


@dataclass(frozen=True)
class Performance:
    """One analysis, and how it performs at each truth."""

    trial: ProtocolTrial
    result: ProtocolCharacteristics

    @cached_property
    def tests_a_null(self) -> bool:
        """Whether success at the null value is a type I error, in every substudy."""
        substudies = self.trial.substudies.values()
        is_tested = all(each.success and (tested_null(each) is not None or not each.direction) for each in substudies)
        return has_null_values(self.trial) and is_tested

    @cached_property
    def ignores_futility(self) -> bool:
        """Whether some look stops for futility, and the error rates do not count on that."""
        return stops_for(self.trial.first, "futility") and not futility_binds(self.trial.first)

    def true_value(self, index: int, name: str) -> float:
        """Of the parameter, in one substudy."""
        return self.result.points[index].substudies[name].truth[self.trial.first.analysis.parameter.name]

    def true_cell(self, index: int, name: str, numbers: Numbers) -> Number:
        return numbers.typed(words.telling(self.trial.first.analysis).value(self.true_value(index, name)))

    def _meaning(self, index: int, name: str, is_null: bool) -> str:
        if is_null:
            return ERROR
        return POWER if any(claims_true(self.trial.substudies[name], self.true_value(index, name))) else FALSE_CLAIM

    @cached_property
    def meanings(self) -> list[dict[str, str]]:
        """At each truth, what each substudy's probability of success is called. Empty words without a null value."""
        names, design = list(self.trial.substudies), self.trial.first.analysis.design
        if not (self.tests_a_null and design):
            return [dict.fromkeys(names, "") for _ in self.result.points]
        nulls = are_null(self.trial, protocol_grid(self.trial, design.truth)[1]).T
        return [
            {name: self._meaning(index, name, is_null) for name, is_null in zip(names, row, strict=True)}
            for index, row in enumerate(nulls)
        ]

    def success(self, index: int, name: str) -> float | None:
        """Of one substudy. A type I error ignores the stops for futility that do not bind."""
        is_ignored = self.ignores_futility and self.meanings[index][name] == ERROR
        metrics = self.result.points[index].substudies[name].metrics
        return metrics.get(IGNORING_FUTILITY.name if is_ignored else SUCCESS.name)

    @cached_property
    def stops_can_raise_errors(self) -> bool:
        """Whether the error rates ignore stops for futility, although those change what other substudies learn."""
        arm = self.trial.first.analysis.arms[0]
        are_tied = arm.nuisance or (arm.hyperparameters and not self.trial.protocol.has_control)
        return self.ignores_futility and bool(are_tied or self.trial.first.analysis.events is not None)

    def familywise_error(self, index: int, obeyed: bool = False) -> float | None:
        """None if no substudy is null. With `obeyed`, even the stops for futility that do not bind are."""
        if ERROR not in self.meanings[index].values():
            return None
        name = "familywise_error_ignoring_futility" if self.ignores_futility and not obeyed else "familywise_error"
        return self.result.points[index].metrics.get(name)

    def power(self, index: int) -> float | None:
        """The probability that some substudy with a real effect succeeds. None if none has one."""
        if not self.tests_a_null or set(self.meanings[index].values()) == {ERROR}:
            return None
        return self.result.points[index].metrics.get("power")


def _whole_trial_cells(design: Performance, index: int, numbers: Numbers) -> Cells:
    point, first = design.result.points[index], design.trial.first
    obeyed = design.familywise_error(index, obeyed=True) if design.stops_can_raise_errors else None
    cells: Cells = [
        ("Familywise error", probability_cell(design.familywise_error(index), numbers)),
        ("The same, futility obeyed", probability_cell(obeyed, numbers)),
        ("Power", probability_cell(design.power(index), numbers)),
        ("Any succeeds", probability_cell(point.metrics.get("success"), numbers)),
        ("All succeed", probability_cell(point.metrics.get("all_succeed"), numbers)),
    ]
    if first.analysis.looks:
        cells.append(("Expected size", expected_size_cell(point.metrics.get(EXPECTED_SIZE.name), first)))
    return cells


def whole_trial_table(designs: Mapping[str, Performance], indices: Sequence[int], numbers: Numbers) -> Table:
    """A row for each truth and design."""
    rows = []
    for index in indices:
        for title, design in designs.items():
            cells: Cells = [("Truth", given(index + 1)), ("Design", title if len(designs) > 1 else "")]
            rows.append(cells + _whole_trial_cells(design, index, numbers))
    return Table.of(rows).without_empty_columns()


def spanned(cells: Sequence[str]) -> str:
    """The one cell that they all are, or else the range of their values."""
    if len(set(cells)) == 1:
        return cells[0]
    known = sorted((cell for cell in cells if isinstance(cell, Number) and cell is not MISSING), key=lambda c: c.value)
    low, high = (cell.partition("\u00a0(")[0] for cell in (known[0], known[-1]))
    text = f"{low} to {high}"
    # A bound such as "< 0.01" could lie beyond the other end.
    if low == high:
        text = low
    elif low.startswith("<") != high.startswith(">"):
        text = f"up to {high}" if low.startswith("<") else f"{low} or more"
    return Number(text, (known[0].value, known[-1].value))


def _merged(
    design: Performance, indices: Sequence[int], cells: Mapping[str, Cells], most_apart: int = _MOST_APART
) -> Iterator[Cells]:
    """The `cells` of each substudy at these truths, after its name. Like substudies share a row."""
    trial = design.trial
    is_spanned = len(cells) > most_apart and not trial.protocol.has_control
    keys = {}
    for name, own in cells.items():
        constants = tuple(map(float, trial.substudies[name].constants.values()))
        keys[name] = (*(design.true_value(index, name) for index in indices), constants if is_spanned else tuple(own))
    noun = nouns(trial)[0]
    for names in alike(keys).values():
        columns = zip(*(cells[name] for name in names), strict=True)
        shared = [(column[0][0], spanned([cell for _, cell in column])) for column in columns]
        yield [(noun.capitalize(), who_words(names, cells, noun)), *shared]


def substudy_rows(
    design: Performance, index: int, cells: Mapping[str, Cells], numbers: Numbers, most_apart: int = _MOST_APART
) -> Iterator[Cells]:
    """At one truth: the `cells` of each substudy, after its name and its true value. Like ones share a row."""
    told = words.telling(design.trial.first.analysis)
    title = f"True {told.ratio}" if told.ratio else f"True\u00a0{words.glyph(told.name)}"
    valued = {name: [(title, design.true_cell(index, name, numbers)), *own] for name, own in cells.items()}
    return ([("Truth", given(index + 1)), *row] for row in _merged(design, [index], valued, most_apart))


def truths_abreast(designs: Mapping[str, Performance], indices: Sequence[int], numbers: Numbers) -> Table:
    """A row for each substudy, with its true value and its success under each design, at each of a few truths.

    A dagger marks a true value that is null. The last row has the familywise error, if any is.
    """
    lead = next(iter(designs.values()))
    cells: dict[str, Cells] = {name: [] for name in lead.trial.substudies}
    errors: Cells = [("", "Familywise error")]
    for index in indices:
        for name, own in cells.items():
            value = lead.true_cell(index, name, numbers)
            is_null = lead.meanings[index][name] == ERROR
            own.append((f"Truth {index + 1}", Number(f"{value}†", value.value) if is_null else value))
            own += [(title, numbers.prob(design.success(index, name))) for title, design in designs.items()]
        errors += [("", ""), *(("", numbers.prob(design.familywise_error(index))) for design in designs.values())]
    has_errors = any(lead.familywise_error(index) is not None for index in indices)
    return Table.of([*_merged(lead, indices, cells), *([errors] if has_errors else [])])


def success_cells(designs: Mapping[str, Performance], index: int, name: str, numbers: Numbers) -> Cells:
    """What one substudy's probability of success is called, and its value under each design."""
    cells: Cells = [("Success is", next(iter(designs.values())).meanings[index][name])]
    for title, design in designs.items():
        value = probability_cell(design.success(index, name), numbers)
        cells.append((title if len(designs) > 1 else SUCCESS.title, value))
    return cells


def metric_cells(
    points: Mapping[str, DesignPoint], metrics: Sequence[str], trial: ProtocolTrial, numbers: Numbers, main: str = ""
) -> Cells:
    """Of one substudy under some designs, by their titles. Those name all columns but the `main` or first one's."""
    cells: Cells = []
    for metric in metrics:
        for title, point in points.items():
            whose = "" if title == (main or next(iter(points))) else f", {words.lowered(title)}"
            value = metric_cell(metric, point, numbers) if metric in point.metrics else MISSING
            cells.append((metric_title(metric, trial.first) + whose, value))
    return cells


def likely_counts(points: Iterable[ProtocolPoint], numbers: Numbers) -> range:
    """The numbers of successes from the least to the greatest whose probability shows at any of these points."""
    least = 10.0**-numbers.digits
    counts = [count for point in points for count, value in enumerate(point.successes) if (value or 0) >= least]
    return range(min(counts, default=0), max(counts, default=-1) + 1)


def successes_table(points: Mapping[int, ProtocolPoint], numbers: Numbers) -> Table:
    """A column for each of these truths, by its index, and a row for each of the likely counts."""
    columns = {f"Truth {index + 1}": point.successes for index, point in points.items()}
    return Table.of(
        [("Successes", given(count)), *((title, numbers.prob(column[count])) for title, column in columns.items())]
        for count in likely_counts(points.values(), numbers)
    )
