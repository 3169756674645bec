"""Several arms whose control has too many paths to go through. Only what the comparisons do together is simulated."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np
from scipy.special import ndtri

from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.counts.space import CountSpace
from borrowspec.design.estimates.space import EstimateSpace
from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.arms.design import added_sizes
from borrowspec.design.protocols.arms.outcomes import CONTROL, TREATMENT, added_counts
from borrowspec.design.protocols.repetitions import (
    JointRepetitions,
    SimulatedJointDesign,
    SubstudyRepetitions,
    Tally,
    count_distribution,
)
from borrowspec.design.protocols.truths import ProtocolTruths
from borrowspec.design.simulated.draws import Draws
from borrowspec.design.space import OutcomeSpace
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import LookCriterion
from borrowspec.inference.protocols.trial import ProtocolTrial


def _count_quantiles(counts: GroupCounts, truths: Array, uniforms: Array) -> Array:
    """For each trial, its count under its own truth."""
    if np.all(truths == truths[0]):
        below = np.searchsorted(counts.masses(truths[:1]).cumsum(), uniforms)
    else:
        parts = counts.chunks(len(truths))
        below = np.concatenate([(counts.masses(truths[i]).cumsum(1) < uniforms[i, None]).sum(1) for i in parts])
    return np.asarray(np.minimum(below, len(counts) - 1))


def _estimates(spaces: Sequence[EstimateSpace], arm: int, truths: Array, uniforms: Array) -> Array:
    """As (analyses, trials), from independent increments of the score."""
    groups = [space.groups[arm] for space in spaces]
    information = np.array([0.0 if group.is_empty else group.se**-2 for group in groups])[:, None]
    scores = np.cumsum(np.sqrt(np.maximum(np.diff(information, axis=0, prepend=0), 0)) * ndtri(uniforms), 0)
    return np.asarray(truths + scores / np.where(information > 0, information, 1))


def _meets(space: OutcomeSpace, criteria: Sequence[LookCriterion], treatments: Array, controls: Array) -> Array:
    """Whether each pair of outcomes meets all the criteria, by the comparison's own boundary."""
    if not criteria or not len(treatments):
        return np.zeros(len(treatments), bool)
    if isinstance(space, CountSpace):
        met = space.met(criteria)
        return np.asarray(met[np.minimum(treatments, met.shape[0] - 1), np.minimum(controls, met.shape[1] - 1)])
    lower, upper = cast(EstimateSpace, space).regions.met(criteria, controls)
    return np.asarray(((lower < treatments[:, None]) & (treatments[:, None] < upper)).any(1))


class _Trials:
    """Both tallies of each of some trials. An arm that stops for futility is followed further for the second."""

    def __init__(self, designs: Mapping[str, TrialDesign], truths: ProtocolTruths, outcomes: Sequence[Array]) -> None:
        """`outcomes` are the control's and then each arm's, as (analyses, trials)."""
        self.designs, self.truths = designs, truths
        self.substudies: Mapping[str, SubstudyRepetitions] = {}
        controls, *arms = outcomes
        self.succeeds, self.ever_succeeds = np.zeros((2, len(arms), len(truths)), bool)
        self.is_open = np.ones((len(arms), len(controls) + 1, len(truths)), bool)
        """Whether each comparison reaches each analysis."""
        for arm, (design, treatments) in enumerate(zip(designs.values(), arms, strict=True)):
            for analysis, space in enumerate(design.spaces):
                success, futility = np.zeros((2, len(truths)), bool)
                is_open, undecided = self.is_open[arm, analysis], ~self.ever_succeeds[arm]
                pairs = np.array([treatments[analysis], controls[analysis]])
                success[undecided] = _meets(space, space.look.success, *pairs[:, undecided])
                futility[is_open] = _meets(space, space.look.futility, *pairs[:, is_open])
                self.succeeds[arm] |= success & is_open
                self.ever_succeeds[arm] |= success
                self.is_open[arm, analysis + 1] = is_open & ~success & ~futility

    def successes(self, tally: Tally) -> Array:
        return count_distribution((self.succeeds if tally.obeys_futility else self.ever_succeeds) & tally.among)

    @property
    def expected_size(self) -> Array:
        reaches = self.is_open[:, :-1]
        added = added_sizes(self.designs, range(reaches.shape[1]))
        return np.asarray(np.einsum("al,alt->t", added, np.vstack([reaches.any(0)[None], reaches])))


class SimulatedPaths(SimulatedJointDesign):
    """It draws each arm's outcomes at every analysis, and reads the verdicts off the exact boundaries."""

    def __init__(self, trial: ProtocolTrial, alone: Mapping[str, TrialDesign]) -> None:
        self.alone = alone
        self._first = next(iter(alone.values()))
        super().__init__(trial, 4 * (len(alone) + 1) * len(self._first.looks))

    def _outcomes(self, design: TrialDesign, arm: int, truths: Array, uniforms: Array) -> Array:
        if not isinstance(design.final, CountSpace):
            return _estimates(cast(Sequence[EstimateSpace], design.spaces), arm, truths, uniforms)
        added = added_counts(design, range(len(design.looks)), arm)
        return np.cumsum(
            [_count_quantiles(counts, truths, row) for counts, row in zip(added, uniforms, strict=True)], 0
        )

    def simulate(self, batch: Sequence[Draws], truths: Sequence[ProtocolTruths]) -> Iterator[JointRepetitions]:
        uniforms = {
            name: np.vstack([draws.uniforms(f"arm {name}", len(self._first.looks)) for draws in batch]).T
            for name in ("control", *self.alone)
        }
        for of_trials in truths:
            outcomes = [self._outcomes(self._first, CONTROL, of_trials.first.groups[CONTROL], uniforms["control"])]
            for name, own in of_trials.substudies.items():
                outcomes.append(self._outcomes(self.alone[name], TREATMENT, own.groups[TREATMENT], uniforms[name]))
            yield _Trials(self.alone, of_trials, outcomes)
