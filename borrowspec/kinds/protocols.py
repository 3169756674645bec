"""Trials with several arms, and trials with groups."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from borrowspec.errors import Location, refusal
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.protocols.arms import ArmsPosterior, ComparisonTrial
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.kinds.kind import Choice, Kind
from borrowspec.kinds.ordinary import refuse_group
from borrowspec.loading.arms import batch_of_arms, chosen_arm
from borrowspec.loading.groups import chosen_group, group_posterior
from borrowspec.loading.sources import checked

if TYPE_CHECKING:
    from borrowspec.presentation.report.context import AnyContext
    from borrowspec.results.protocols.analysis import ProtocolAnalysis
    from borrowspec.results.protocols.design import ProtocolDesign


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

    def points_csv(self) -> bytes:
        from borrowspec.presentation.terminal.protocols.design import protocol_csv

        return protocol_csv(self.design_results, self.main, self.alternatives)


class SeveralArms(_Protocol):
    def chosen(self, choice: Choice) -> tuple[ComparisonTrial, int | None]:
        refuse_group(choice)
        return chosen_arm(self.main.arms, choice.arm, choice.comparison)

    def posterior(self, choice: Choice, data: Mapping[str, Any]) -> Distribution:
        trial, index = self.chosen(choice)
        shape: tuple[int, ...] = ()
        if "patients" in data:
            trial, _ = SeveralArms(checked(self.loaded.spec, data)).chosen(choice)
            posteriors = trial.posteriors_of(trial.analysis.scenarios["observed"])
        else:
            of_arms, shape = batch_of_arms(trial.whole, data)
            posteriors = trial.part_of(ArmsPosterior(trial.whole, of_arms, math.prod(shape)))
        if index is None:
            return Distribution(posteriors.density, shape, trial.extent)
        return Distribution(posteriors.arms[index].density, shape)


class Groups(_Protocol):
    def chosen(self, choice: Choice) -> tuple[Trial, int | None]:
        if choice.arm is not None or choice.comparison is not None:
            raise refusal(Location("group"), "this model has groups, and no arms; name one with 'group'")
        return self.main.substudies[chosen_group(self.main, choice.group)], None

    def posterior(self, choice: Choice, data: Mapping[str, Any]) -> Distribution:
        trial, _ = self.chosen(choice)
        group = chosen_group(self.main, choice.group)
        if "patients" not in data:
            return Distribution(*group_posterior(self.main, group, data), trial.extent)
        observed = Groups(checked(self.loaded.spec, data)).main
        return Distribution(observed.groups.posterior_of("observed").groups[group].density, (), trial.extent)
