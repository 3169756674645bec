"""The comparator of a design with groups: each group analysed without the others' data, as a trial of its own."""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from borrowspec.design.looks import RepeatedTrials, TrialDesign
from borrowspec.design.protocols.groups.endings import size_of_all
from borrowspec.design.protocols.groups.outcomes import like_groups, rules_of, sets_of
from borrowspec.design.protocols.repetitions import Predictive, SummedJointDesign, Tally, count_distribution
from borrowspec.design.protocols.truths import ProtocolTruths, Ranges
from borrowspec.design.truths import truths_at
from borrowspec.expressions.arrays import Array
from borrowspec.inference.protocols.trial import ProtocolTrial


class IndependentGroups:
    """A `JointRepetitions` of groups that share nothing."""

    def __init__(self, design: "GroupsAlone", truths: ProtocolTruths) -> None:
        self.design, self.truths = design, truths

    @cached_property
    def substudies(self) -> Mapping[str, RepeatedTrials]:
        return {name: RepeatedTrials(self.design.alone[name], own) for name, own in self.truths.substudies.items()}

    def successes(self, tally: Tally) -> Array:
        groups = self.substudies.values()
        chances = [group.success if tally.obeys_futility else group.success_ignoring_futility for group in groups]
        return count_distribution(np.array(chances) * tally.among)

    @property
    def expected_size(self) -> Array:
        return size_of_all(self.design.trial, np.array([group.expected_size for group in self.substudies.values()]))


class GroupsAlone(SummedJointDesign):
    """Like groups with the same criteria have one design."""

    def __init__(self, trial: ProtocolTrial, ranges: Ranges) -> None:
        self.trial = trial
        names, groups = list(trial.substudies), list(trial.substudies.values())
        designs: dict[int, TrialDesign] = {}
        for kind in like_groups(trial, ranges):
            for alike in sets_of([(rules_of(groups[group]), groups[group].level) for group in kind.members]):
                members = [kind.members[index] for index in alike]
                designs |= dict.fromkeys(members, TrialDesign(groups[members[0]], [kind.truths]))
        self.alone = {name: designs[group] for group, name in enumerate(names)}

    def repeated(self, truths: ProtocolTruths) -> IndependentGroups:
        return IndependentGroups(self, truths)

    def success_if_independent(self, predictive: Predictive) -> float:
        def verdicts(design: TrialDesign, values: Array) -> Array:
            success = RepeatedTrials(design, truths_at(design.trial, values)).success
            return np.column_stack([success, 1 - success])

        chances = [predictive(name, partial(verdicts, design))[0] for name, design in self.alone.items()]
        return float(count_distribution(chances)[1:].sum())
