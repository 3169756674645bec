"""Trials with several arms, and trials with groups."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from borrowspec.errors import Location, listing, refusal
from borrowspec.expressions.arrays import take
from borrowspec.inference.densities.mixtures import MixtureDensity
from borrowspec.inference.protocols.arms import ArmsPosterior, ComparisonTrial
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.kinds.kind import Choice, Kind
from borrowspec.kinds.ordinary import refuse_group
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.loading.data import AT, GivenData, batch_of

if TYPE_CHECKING:
    from borrowspec.presentation.report.context import AnyContext
    from borrowspec.presentation.tables.table import Table
    from borrowspec.results.protocols.analysis import ProtocolAnalysis
    from borrowspec.results.protocols.design import ProtocolDesign

MAX_SETS = 200
"""Of groups' data, in one call. Each is an integral of its own."""


class _Protocol(Kind[ProtocolTrial, "ProtocolAnalysis", "ProtocolDesign"]):
    """What the two have in common."""

    @property
    def first(self) -> Trial:
        return self.main.first

    def _analyse(self) -> "ProtocolAnalysis":
        from borrowspec.analysis.protocols.analyze import analyse_protocol

        return analyse_protocol(self.plan, self.main, self.alternatives)

    def _design(self) -> "ProtocolDesign":
        from borrowspec.design.protocols.characteristics import protocol_design

        return protocol_design(self.plan, self.main, self.alternatives)

    def _context_class(self) -> "type[AnyContext]":
        from borrowspec.presentation.report.sections.protocols.context import ProtocolContext

        return ProtocolContext

    def show_check(self, spec: Path) -> None:
        from borrowspec.presentation.terminal.protocols.check import show_protocol_check

        show_protocol_check(spec, self.plan, self.main)

    def show_analysis(self, everything: bool) -> None:
        from borrowspec.presentation.terminal.protocols.analysis import show_protocol_analysis

        show_protocol_analysis(self.results, self.plan, self.main, self.alternatives, everything)

    def show_design(self) -> None:
        from borrowspec.presentation.terminal.protocols.design import show_protocol_design

        show_protocol_design(self.design_results, self.main, self.alternatives)

    def points_table(self) -> "Table":
        from borrowspec.presentation.terminal.protocols.design import protocol_points_table

        return protocol_points_table(self.design_results, self.main, self.alternatives)


class SeveralArms(_Protocol):
    def chosen(self, choice: Choice) -> tuple[ComparisonTrial, int | None]:
        refuse_group(choice)
        comparisons = self.main.arms.comparisons
        names, arm, comparison = list(comparisons), choice.arm, choice.comparison
        if arm is not None and comparison is not None:
            raise refusal(Location("comparison"), "give 'arm' for an arm's own value, or 'comparison', but not both")
        if arm == CONTROL:
            return comparisons[names[0]], 1
        if arm is not None:
            if arm not in names:
                message = f"this model has no arm '{arm}'; it has {listing(self.main.arms.models, 'and')}"
                raise refusal(Location("arm"), message)
            return comparisons[arm], 0
        if comparison is None and len(names) == 1:
            comparison = names[0]
        if comparison is None or comparison not in names:
            advice = f"give 'comparison' as {listing(map(repr, names))}"
            raise refusal(Location("comparison"), f"name the arm that is compared with the control: {advice}")
        return comparisons[comparison], None

    def after(self, choice: Choice, data: GivenData) -> Posteriors:
        trial, _ = self.chosen(choice)
        of_arms = {}
        for name, pair in batch_of(self.loaded.spec, self.main.substudies, data).items():
            of_arms[name], of_arms[CONTROL] = pair
        return trial.part_of(ArmsPosterior(trial.whole, of_arms, math.prod(data.shape)))


class Groups(_Protocol):
    def chosen(self, choice: Choice) -> tuple[Trial, int | None]:
        if choice.arm is not None or choice.comparison is not None:
            raise refusal(Location("group"), "this model has groups, and no arms; name one with 'group'")
        groups = self.main.substudies
        if choice.group is None or choice.group not in groups:
            raise refusal(Location("group"), f"name a group: give 'group' as {listing(map(repr, groups))}")
        return groups[choice.group], None

    def after(self, choice: Choice, data: GivenData) -> Posteriors:
        count = math.prod(data.shape)
        if count > MAX_SETS:
            raise refusal(AT, f"these are {count:,} sets of data: with groups, the limit is {MAX_SETS} in one call")
        batch = batch_of(self.loaded.spec, self.main.substudies, data)
        each = []
        for row in range(count):
            of_groups = {name: take(own, np.array(row)) if data.shape else own for name, (own,) in batch.items()}
            each.append(self.main.groups.posterior(of_groups).groups[choice.name])
        if count == 1:
            return Posteriors((each[0],), each[0].density)
        # Each row is a mixture with all its weight on one part.
        return Posteriors((), MixtureDensity([one.density for one in each], np.log(np.eye(count))))

    def after_scenario(self, choice: Choice, name: str) -> Posteriors:
        posterior = self.main.groups.posterior_of(name).groups[choice.name]
        return Posteriors((posterior,), posterior.density)
