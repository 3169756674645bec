"""The tables of one set of data: a row for each comparison, arm or group."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from borrowspec.expressions.symbols import SE, N, datum_name
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import MISSING, Number, Numbers
from borrowspec.presentation.tables.borrowing import amount_cell
from borrowspec.presentation.tables.summaries import (
    course,
    criterion_cells,
    interval_cell,
    interval_title,
    look_criteria_cells,
    mean_cell,
    posterior_weight_cell,
    verdict,
    verdict_of,
)
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.protocols import member_noun, members
from borrowspec.results.priors import StudyEstimate
from borrowspec.results.protocols.analysis import ProtocolAnalysis, ProtocolScenario
from borrowspec.results.scenarios import ArmResult, ScenarioResult
from borrowspec.spec.planned_rules import DeclaredMean

_MOST_CRITERIA = 2
"""With more, their values share one cell."""
_MOST_COMPONENTS = 4
_LONGEST_WORD = 22
"""That a table in a document keeps whole."""


def name_cell(name: str, trial: ProtocolTrial) -> tuple[str, str]:
    return member_noun(trial).capitalize(), words.label(name)


def without_title(trial: ProtocolTrial, alternatives: Iterable[str]) -> str:
    """Words that follow a title, to say that it is the comparator's."""
    return "without borrowing" if trial.protocol.has_control or NO_BORROWING in alternatives else "alone"


def joined_table(rows: Iterable[Cells]) -> Table:
    """From rows of which some lack a column. Those without any number are left out."""
    titled = [dict(row) for row in rows]
    header: list[str] = []
    for row in titled:
        place = 0
        for title in row:
            if title not in header:
                header.insert(place, title)
            place = header.index(title) + 1
    return Table(header, [[row.get(title, MISSING) for title in header] for row in titled]).without_empty_columns()


def as_told(estimate: StudyEstimate | None, trial: Trial) -> StudyEstimate | None:
    """As a ratio, if the parameter is the log of one."""
    told = words.telling(trial.analysis)
    return estimate and StudyEstimate(
        told.value(estimate.estimate), told.value(estimate.lower), told.value(estimate.upper)
    )


def estimate_of(result: ScenarioResult) -> StudyEstimate:
    """The posterior median and interval: of the ratio, if the parameter is the log of one."""
    told = result.ratio or result.posterior
    return StudyEstimate(told.median, told.lower, told.upper)


def _on_one_line(interval: Number) -> Number:
    """So that a wide table does not give each row two lines. One too long for that may still break at its spaces."""
    if interval == MISSING or len(interval) > _LONGEST_WORD:
        return interval
    return Number(interval.replace(" ", "\u00a0"), interval.value, interval.tex)


def median_cells(estimate: StudyEstimate | None, trial: Trial, numbers: Numbers, whose: str = "") -> Cells:
    """A median and its interval. `whose` ends their titles."""
    median, lower, upper = (estimate.estimate, estimate.lower, estimate.upper) if estimate else (None, None, None)
    noun = f"Median {words.ratio_name(trial.analysis) or ''}".strip()
    interval = f"Interval {whose}" if whose else interval_title(trial.level)
    return [
        (f"{noun} {whose}".strip(), numbers.located(median, lower, upper)),
        (interval, _on_one_line(numbers.interval(lower, upper))),
    ]


def judgement_titles(trial: Trial) -> list[str]:
    """Of the value in each final criterion of success."""
    titles = ["Mean" if isinstance(rule, DeclaredMean) else "Probability" for rule in trial.analysis.success]
    if len(titles) == 1:
        return [f"{titles[0]} in the rule"]
    return [f"{title} in criterion {number}" for number, title in enumerate(titles, 1)]


def judgement_cells(result: ScenarioResult, trial: Trial, numbers: Numbers) -> Cells:
    """The probabilities or the means that the criteria of the data's analysis compare with their thresholds."""
    if result.look or trial.futility or len(trial.success) > _MOST_CRITERIA:
        return look_criteria_cells(result, trial, numbers)
    return list(zip(judgement_titles(trial), criterion_cells(result.criteria, trial.success, numbers), strict=False))


@dataclass(frozen=True)
class Findings:
    """What one model makes of one set of data."""

    trial: ProtocolTrial
    scenario: str
    result: ProtocolScenario
    numbers: Numbers
    without: Mapping[str, StudyEstimate | None]
    """The comparator's estimate for each substudy, as it is told. Empty for an alternative."""
    whose: str
    """As `without_title` gives it."""

    @classmethod
    def of(cls, trial: ProtocolTrial, analysis: ProtocolAnalysis, scenario: str, numbers: Numbers) -> "Findings":
        """Those of the main model."""
        result = analysis.main.results[scenario]
        without = {name: as_told(estimate, trial.first) for name, estimate in result.alone.items()}
        if stated := analysis.alternatives.get(NO_BORROWING):
            without = {name: estimate_of(each) for name, each in stated.results[scenario].substudies.items()}
        return cls(trial, scenario, result, numbers, without, without_title(trial, analysis.alternatives))

    @property
    def is_interim(self) -> bool:
        return self.trial.first.analysis.scenarios[self.scenario].interim

    def stopped(self, name: str) -> str | None:
        """The reason for which a substudy ended at an earlier look."""
        return self.trial.substudies[name].analysis.scenarios[self.scenario].stopped

    def decision(self, name: str) -> str:
        if reason := self.stopped(name):
            return f"stopped earlier for {reason}"
        return verdict_of(self.result.substudies[name])

    def decision_without(self, name: str) -> str:
        """The comparator's. A dash if it has none, as for a substudy that is not judged again."""
        result = self.result.substudies[name]
        plain = result.without_borrowing
        if plain is None or self.stopped(name):
            return MISSING
        if result.look:
            return course(plain.decision_without_borrowing) if plain.decision_without_borrowing else MISSING
        if plain.success_without_borrowing is None:
            return MISSING
        return verdict(plain.success_without_borrowing, plain.decision_without_borrowing)

    def member(self, name: str) -> ArmResult:
        """The result of an arm or a group."""
        return self.result.arms[name].result if self.result.arms else self.result.groups[name].arms[""]

    def _data(self, name: str) -> dict[str, str]:
        """By the title of each: what the data of an arm or a group state."""
        substudy, position = members(self.trial)[name]
        arm = substudy.analysis.arms[position]
        likelihood = arm.sampling.likelihood
        scenario = substudy.analysis.scenarios[self.scenario]
        told, outcome = words.outcome_telling(substudy.analysis), datum_name(likelihood.outcome)
        titles = {
            outcome: words.told_outcome_label(substudy.analysis) if told.ratio else words.outcome_label(likelihood),
            datum_name(words.size_symbol(arm)): words.capital(words.unit_of(arm)),
            datum_name(SE): told.moment("SE"),
            "sd": told.moment("Sample SD"),
        }
        data = dict(self.member(name).data)
        if scenario.n_is_implied[position]:
            data.pop(datum_name(N), None)
        if outcome in data:
            data[outcome] = told.value(data[outcome])
        ordered = dict.fromkeys([*(key for key in titles if key in data), *data])
        return {titles.get(key, words.capital(words.label(key))): self.numbers.typed(data[key]) for key in ordered}

    def data_cells(self, name: str) -> Cells:
        return list(self._data(name).items())

    def brief_data_cell(self, name: str) -> tuple[str, str]:
        """Such as "8 / 20": the outcome, and the size or the standard error."""
        data = self._data(name)
        first, *others = data
        titles = [first, *([title for title in others if title.startswith("SE")] or others)[:1]]
        return " / ".join(titles), "\u00a0/\u00a0".join(data[title] for title in titles)

    def answer_cells(self, name: str) -> Cells:
        """A substudy's estimate, the values in its criteria and its decision."""
        result, substudy = self.result.substudies[name], self.trial.substudies[name]
        cells = median_cells(estimate_of(result), substudy, self.numbers)
        if substudy.success:
            cells += judgement_cells(result, substudy, self.numbers)
        if result.is_interim and result.predictive_success is not None:
            cells.append(("Predictive probability of success", self.numbers.prob(result.predictive_success)))
        if substudy.success and not self.is_interim:
            cells.append(("Decision", self.decision(name)))
        return cells

    def decisions(self) -> Table:
        """Each substudy's data and answer."""
        return joined_table(
            [name_cell(name, self.trial), self.brief_data_cell(name), *self.answer_cells(name)]
            for name in self.trial.substudies
        )

    def comparison(self) -> Table:
        """The comparator's estimate and verdict for each substudy. Empty without a comparator."""
        rows = []
        for name, substudy in self.trial.substudies.items() if self.without else ():
            result = self.result.substudies[name]
            cells = [name_cell(name, self.trial), *median_cells(self.without.get(name), substudy, self.numbers)]
            if (plain := result.without_borrowing) and not self.stopped(name):
                its = replace(
                    result, criteria=plain.criteria_without_borrowing, futility=plain.futility_without_borrowing
                )
                cells += judgement_cells(its, substudy, self.numbers)
            rows.append([*cells, ("Decision", self.decision_without(name))])
        return joined_table(rows)

    def borrowing_cells(self, name: str) -> Cells:
        """The posterior weight on the historical components of an arm or a group, and the amount that it borrows."""
        substudy, position = members(self.trial)[name]
        measures = self.member(name).borrowing
        if measures is None:
            return []
        is_implied = substudy.analysis.scenarios[self.scenario].n_is_implied[position]
        arm = substudy.analysis.arms[position]
        in_units = words.has_planned_count(arm) and not is_implied
        cells: Cells = []
        if len(substudy.reduced[position].components) > 1:
            cells.append((weight_title(self.trial), self.numbers.prob(measures.historical_weight)))
        return [*cells, amount_cell(measures, arm, in_units, self.numbers)]

    def arms(self) -> Table:
        """Each arm's data and own posterior, the probability that it is the best, and what it borrows."""
        title = interval_title(self.trial.first.level)
        return joined_table(
            [
                name_cell(name, self.trial),
                *self.data_cells(name),
                ("Mean", mean_cell(arm.result.posterior, self.numbers)),
                (title, _on_one_line(interval_cell(arm.result.posterior, self.numbers))),
                ("Probability of being best", self.numbers.prob(arm.best)),
                *self.borrowing_cells(name),
            ]
            for name, arm in self.result.arms.items()
        )

    def _weight_cells(self, name: str) -> Cells:
        """Of each outermost component, where one weight does not tell them all."""
        outermost = {key: part for key, part in self.member(name).components.items() if "/" not in key}
        borrowing = self.member(name).borrowing
        has_history = borrowing is not None and borrowing.historical_weight is not None
        if len(outermost) > _MOST_COMPONENTS or len(outermost) < (3 if has_history else 2):
            return []
        cells: Cells = []
        for key, part in outermost.items():
            weight = posterior_weight_cell(part.prior_weight, part.posterior_weight, self.numbers)
            cells.append((f"Weight on {words.label(key)}", weight))
        return cells

    def groups(self) -> Table:
        """Each group's data, its components' posterior weights, and what it borrows."""
        return joined_table(
            [
                name_cell(name, self.trial),
                *self.data_cells(name),
                *self._weight_cells(name),
                *self.borrowing_cells(name),
            ]
            for name in self.result.groups
        )


def weight_title(trial: ProtocolTrial) -> str:
    """Of the weight on the historical components. A group is exchangeable under those, if they alone are shared."""
    if trial.protocol.has_control:
        return "Weight on history"
    arm = trial.first.reduced[0]
    is_exchangeable = all((part.role == "historical") == bool(arm.uses(part)) for part in arm.components)
    return "Probability of being exchangeable" if is_exchangeable else "Weight on historical components"
