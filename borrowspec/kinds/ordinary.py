"""A trial of one parameter, or of two arms."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from borrowspec.errors import Location, listing, refusal
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.kinds.kind import Choice, Kind
from borrowspec.loading.data import GivenData, batch_of

if TYPE_CHECKING:
    from borrowspec.presentation.report.context import AnyContext
    from borrowspec.presentation.tables.table import Table
    from borrowspec.results.analysis import AnalysisResult
    from borrowspec.results.design import DesignResult


def refuse_group(choice: Choice) -> None:
    if choice.group is not None:
        raise refusal(Location("group"), "this model has no groups; leave 'group' out")


class Ordinary(Kind[Trial, "AnalysisResult", "DesignResult"]):
    @property
    def first(self) -> Trial:
        return self.main

    def _analyse(self) -> "AnalysisResult":
        from borrowspec.analysis.analyze import analyse

        return analyse(self.plan, self.main, self.alternatives)

    def _design(self) -> "DesignResult":
        from borrowspec.design.characteristics import design

        return design(self.plan, self.main, self.alternatives)

    def _context_class(self) -> "type[AnyContext]":
        from borrowspec.presentation.report.context import Context

        return Context

    def chosen(self, choice: Choice) -> tuple[Trial, int | None]:
        refuse_group(choice)
        if choice.comparison is not None:
            raise refusal(Location("comparison"), "this model does not compare several arms; leave 'comparison' out")
        if choice.arm is None:
            return self.main, None
        names = [declared.name for declared in self.plan.main.arms if declared.name]
        if choice.arm not in names:
            raise refusal(Location("arm"), f"this model has no arm '{choice.arm}'; it has {listing(names, 'and')}")
        return self.main, names.index(choice.arm)

    def after(self, choice: Choice, data: GivenData) -> Posteriors:
        (of_arms,) = batch_of(self.loaded.spec, {"": self.main}, data).values()
        return self.main.posteriors(of_arms, math.prod(data.shape))

    def show_check(self, spec: Path) -> None:
        from borrowspec.presentation.terminal.check import show_check

        show_check(spec, self.plan, self.main)

    def show_analysis(self, everything: bool) -> None:
        from borrowspec.presentation.terminal.analysis import show_analysis

        show_analysis(self.results, self.plan, self.main, self.alternatives, everything)

    def show_design(self) -> None:
        from borrowspec.presentation.terminal.design import show_design

        show_design(self.design_results, self.main, self.alternatives)

    def points_table(self) -> "Table":
        from borrowspec.presentation.terminal.design import points_table

        return points_table(self.design_results, self.main, self.alternatives)
