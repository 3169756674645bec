"""The posterior after each combination of the groups' counts."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np

from borrowspec.design.counts.group import GroupCounts
from borrowspec.design.counts.pair_table import PairTable
from borrowspec.design.space import OutcomePosteriors
from borrowspec.design.truths import common_scale, trial_groups
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import NoMeanError
from borrowspec.inference.densities.contrasts import Comparison
from borrowspec.inference.densities.posteriors import Normalised
from borrowspec.inference.looks import Look, data_in_words
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps

Cells = tuple[Array, ...]
"""Some outcomes: for each group, the index of its count in each. `np.nonzero` of a table gives them."""
Question = Callable[[OutcomePosteriors], Array]
"""Its answer has the outcomes on its last axis."""

_BATCH_OF_COMBINATIONS, _BATCH_OF_COUNTS = 1000, 2000
"""How many posteriors are worked out at once, for several groups and for one."""
_BATCH_ON_GRIDS = 2
"""The same for a group whose every posterior holds a grid over several hyperparameters."""
_ALL_ATOMS = 1 - 1e-12
_OUT_OF_REACH = 1e-18


def log_marginal(posterior: ArmPosterior) -> Array:
    """The log prior predictive. A flat prior has none, but the integral of the likelihood serves in a ratio of two."""
    if not posterior.prior.is_improper:
        return posterior.log_predictive()
    assert isinstance(posterior.density, Normalised)
    return posterior.density.panels.total.value


def holds_grids(arm: ReducedArm) -> bool:
    """Whether each of the arm's posteriors holds a grid over several hyperparameters, so that few fit in memory."""
    return any(len(case.reduced[0].variables) > 1 for cases in arm.cases for case in cases)


def pair_table(trial: Trial, arms: Sequence[ArmPosterior], tolerance: float) -> PairTable | None:
    """Of two arms. None where two atoms could tie, or an arm has nothing but atoms."""
    atom_masses = [arm.density.atoms[1] for arm in arms]
    if all(masses.size for masses in atom_masses):
        return None
    if any((masses.sum(1) > _ALL_ATOMS).all() for masses in atom_masses):
        return None
    treatment, control = arms
    return PairTable(treatment, control, Comparison(trial.arms[0].scale, common_scale(trial)), tolerance)


class CountPosteriors:
    """Tables over the outcomes have one axis for each group, in the `shape` of their numbers of counts."""

    def __init__(self, trial: Trial, look: Look, groups: Sequence[GroupCounts]) -> None:
        self.trial = trial
        self.look = look
        self.groups = groups
        self.shape = tuple(map(len, groups))
        self._kept: dict[bytes, OutcomePosteriors] = {}

    @cached_property
    def _batch_size(self) -> int:
        if len(self.groups) > 1:
            return _BATCH_OF_COMBINATIONS
        return _BATCH_ON_GRIDS if holds_grids(self.trial.reduced[0]) else _BATCH_OF_COUNTS

    @property
    def _keeps_batches(self) -> bool:
        """Whether the posteriors are few and small enough to be kept for the next question."""
        return self._batch_size == _BATCH_OF_COUNTS

    @cached_property
    def analysable(self) -> Array:
        """The table of whether each outcome has a posterior."""
        if not self.trial.arms[0].sampling.is_approximate:
            return np.broadcast_to(True, self.shape)
        filled = []
        for group in self.groups:
            data = {group.likelihood.outcome: group.counts, group.likelihood.size: group.size}
            filled.append(evaluate(group.likelihood.two_sided, data) > 0)
        return np.asarray(reduce(np.logical_and.outer, filled))

    def within_reach(self, truths: Array) -> Array:
        """With one group: the table of the outcomes with a posterior that are near those which the truths can give.

        They come in whole batches, which are kept and so serve other truths too.
        """
        (group,) = self.groups
        if len(group) <= _BATCH_OF_COUNTS:
            return self.analysable
        batches = np.arange(len(group)) // _BATCH_OF_COUNTS
        likely = np.any([group.is_likely(truths[part], _OUT_OF_REACH).any(0) for part in group.chunks(len(truths))], 0)
        return np.asarray(self.analysable & np.isin(batches, batches[likely]))

    def of_arm(self, arm: int, chosen: Array | slice = slice(None)) -> ArmPosterior:
        """With several arms: one's posterior after some of its own counts. That after all of them is kept."""
        group = self.groups[arm]
        counts = group.counts[chosen]
        data = {group.outcome: counts, **self.look.sizes[arm]}
        return self.trial.arms[arm].posterior(data, len(counts), keep=len(counts) == len(group))

    @cached_property
    def of_arms(self) -> list[ArmPosterior]:
        """With several arms: each one's posterior after each of its own counts."""
        return list(map(self.of_arm, range(len(self.groups))))

    def data_after(self, cells: Cells) -> Values:
        """With one arm: its data at each of these outcomes."""
        counts = {group.outcome: group.counts[index] for group, index in zip(self.groups, cells, strict=True)}
        return {**counts, **self.look.sizes[0]}

    def of_only_arm(self, cells: Cells) -> ArmPosterior:
        """With one arm: its posterior after each of these outcomes."""
        return self.trial.arms[0].posterior(self.data_after(cells), len(cells[0]), keep=self._keeps_batches)

    def after(self, cells: Cells) -> OutcomePosteriors:
        """The parameter's posterior after each of these outcomes."""
        count = len(cells[0])
        if len(self.trial.arms) > 1:
            treatment, control = cells
            densities = [arm.density for arm in self.of_arms]
            return OutcomePosteriors(self.trial.combined(densities, (treatment, control)), count)
        if not self._keeps_batches:
            return OutcomePosteriors(self.of_only_arm(cells).density, count)
        key = cells[0].tobytes()
        if key not in self._kept:
            self._kept[key] = OutcomePosteriors(self.of_only_arm(cells).density, count)
        return self._kept[key]

    def batches(self, cells: Cells) -> list[Cells]:
        """The outcomes, in batches whose posteriors fit in memory."""
        starts = range(0, len(cells[0]), self._batch_size)
        return [tuple(index[start : start + self._batch_size] for index in cells) for start in starts]

    def _in_words(self, outcome: Sequence[int]) -> str:
        data = {arm: dict(sizes) for arm, sizes in enumerate(self.look.sizes)}
        for (arm, _), group, index in zip(trial_groups(self.trial), self.groups, outcome, strict=True):
            data[arm][group.outcome] = group.counts[index]
        return data_in_words(self.trial, data)

    def answers(self, question: Question, cells: Cells) -> Array:
        """The answer after each of these outcomes."""
        answers = []
        for batch in steps("Posteriors", self.batches(cells)):
            try:
                answer = question(self.after(batch))
            except NoMeanError as error:
                raise error.after(self._in_words([index[error.row] for index in batch])) from None
            # A group without patients has one posterior, which serves every outcome.
            answers.append(np.broadcast_to(answer, (*answer.shape[:-1], len(batch[0]))))
        return np.concatenate(answers, -1) if answers else np.zeros(0)

    def table(self, question: Question, wanted: Array, dtype: type = float) -> Array:
        """The table of one answer for each outcome that is `wanted`, with zeros elsewhere."""
        table: Array = np.zeros(self.shape, dtype)
        cells = np.nonzero(wanted)
        table[cells] = self.answers(question, cells)
        return table

    @cached_property
    def log_predictives(self) -> Array:
        """With one arm: the table of each outcome's `log_marginal`."""
        logs = np.zeros(self.shape)
        for cells in steps("Outcomes", self.batches(np.nonzero(self.analysable))):
            logs[cells] = log_marginal(self.of_only_arm(cells))
        return logs

    @cached_property
    def rough_pairs(self) -> PairTable | None:
        """The contrast's tails after every pair of counts, near enough to decide all but the closest verdicts."""
        return pair_table(self.trial, self.of_arms, 1e-7) if len(self.trial.arms) == 2 else None
