"""Turns the counts or means of two arms into an estimate of treatment against control, with its Wald error."""

from collections.abc import Mapping
from dataclasses import dataclass

from borrowspec.expressions.domains import COUNT, NON_NEGATIVE, REAL
from borrowspec.expressions.parser import Tree, parse
from borrowspec.spec.tables.studies.columns import StudyColumns
from borrowspec.spec.tables.text.formulas import evaluated, substituted


@dataclass(frozen=True)
class Measure:
    """One contrast of two arms. Its formulas are in the columns' keys, and in the `cells` that are made from those."""

    words: str
    of_one_arm: StudyColumns
    cells: Mapping[str, str]
    """The counts that each get 0.5 added if any of them is zero."""
    estimate: str
    variance: str

    @property
    def columns(self) -> StudyColumns:
        return self.of_one_arm.for_both_arms()

    def _counts(self, numbers: Mapping[str, Tree]) -> dict[str, Tree]:
        return {name: substituted(parse(formula), numbers) for name, formula in self.cells.items()}

    def correction(self, numbers: Mapping[str, Tree]) -> Tree:
        """0.5 if a count is zero, and otherwise 0. It is a formula, because a count may be one."""
        formula = f"max(0, 1 - min({', '.join(self.cells)})) / 2" if self.cells else "0"
        return evaluated(substituted(parse(formula), self._counts(numbers)))

    def contrast(self, numbers: Mapping[str, Tree]) -> dict[str, Tree]:
        """The `estimate` and the `se` of a study with these numbers in its columns."""
        added = self.correction(numbers)
        values = dict(numbers)
        for name, count in self._counts(numbers).items():
            values[name] = substituted(parse("count + added"), {"count": count, "added": added})
        formulas = {"estimate": self.estimate, "se": f"sqrt({self.variance})"}
        return {key: substituted(parse(formula), values) for key, formula in formulas.items()}


_EVENTS_OF_N = StudyColumns({"events": COUNT, "n": COUNT}, amounts=("n",), counts=("events",), at_most={"events": "n"})
_TWO_BY_TWO = {
    "a": "treatment_events",
    "b": "treatment_n - treatment_events",
    "c": "control_events",
    "d": "control_n - control_events",
}

MEASURES = {
    "log_odds_ratio": Measure(
        words="log odds ratio",
        of_one_arm=_EVENTS_OF_N,
        cells=_TWO_BY_TWO,
        estimate="log(a * d / (b * c))",
        variance="1/a + 1/b + 1/c + 1/d",
    ),
    "log_risk_ratio": Measure(
        words="log risk ratio",
        of_one_arm=_EVENTS_OF_N,
        cells=_TWO_BY_TWO,
        estimate="log(a / (a + b) / (c / (c + d)))",
        variance="1/a - 1/(a + b) + 1/c - 1/(c + d)",
    ),
    "risk_difference": Measure(
        words="risk difference",
        of_one_arm=_EVENTS_OF_N,
        cells=_TWO_BY_TWO,
        estimate="a / (a + b) - c / (c + d)",
        variance="a * b / (a + b)^3 + c * d / (c + d)^3",
    ),
    "log_rate_ratio": Measure(
        words="log rate ratio",
        of_one_arm=StudyColumns({"events": COUNT, "exposure": NON_NEGATIVE}, amounts=("exposure",), counts=("events",)),
        cells={"a": "treatment_events", "c": "control_events"},
        estimate="log(a / treatment_exposure / (c / control_exposure))",
        variance="1/a + 1/c",
    ),
    "mean_difference": Measure(
        words="mean difference",
        of_one_arm=StudyColumns({"estimate": REAL, "sd": NON_NEGATIVE, "n": COUNT}, amounts=("n",)),
        cells={},
        estimate="treatment_estimate - control_estimate",
        variance="treatment_sd^2 / treatment_n + control_sd^2 / control_n",
    ),
}
