"""The verdicts and the estimates of the groups after joint outcomes, each as accurate as its part in a design needs."""

from collections.abc import Callable, Sequence

import numpy as np

from borrowspec.design.protocols.groups.answers import Answers, Asked
from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups, looks_of
from borrowspec.design.protocols.groups.questions import Mean, PosteriorQuestion, question_of
from borrowspec.design.protocols.groups.tables import Tabulation
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion, LookCriterion, MeanCriterion, NoMeanError
from borrowspec.inference.densities.density import Probability
from borrowspec.inference.protocols.trial import ProtocolTrial

_SAFETY = 3
"""A verdict is in doubt if its number lies within so many times its error of the threshold."""
_ERROR_IN_FULL = 1e-9
_ANSWERS_AT_ONCE = 400_000

Leeway = Callable[[JointOutcomes], Array]
"""For each outcome, the error that its estimates may have, in units. From 1, even its verdicts cannot matter."""


def _met(criterion: LookCriterion, values: Array) -> Array:
    if isinstance(criterion, Criterion):
        return criterion.met(Probability(values, _ERROR_IN_FULL))
    assert isinstance(criterion, MeanCriterion)
    if np.isnan(values).any():
        raise NoMeanError(criterion.event, 0, "the data of some trial")
    return criterion.met(values)


class GroupPosteriors:
    """Answers are (trials, groups), and mean something only for the groups that are wanted."""

    def __init__(
        self, trial: ProtocolTrial, kinds: Sequence[LikeGroups], leeway: Leeway, like: "GroupPosteriors | None"
    ) -> None:
        """`like` belongs to any other design. If that has the same model and outcomes, its answers are shared."""
        self.trial, self.kinds, self.leeway = trial, kinds, leeway
        self.looks = [looks_of(group) for group in trial.substudies.values()]
        """For each group, its analyses."""
        self.parameter = next(iter(trial.first.quantities.values()))
        self._tabulation = Tabulation(trial, kinds)
        self._answers: dict[Asked, Answers] = {}
        if like and [kind.key for kind in like.kinds] == [kind.key for kind in kinds]:
            self._tabulation = like._tabulation
            in_use = map(self._asked_at, range(self.analyses))
            self._answers = {asked: like._answers[asked] for asked in in_use if asked in like._answers}

    @property
    def analyses(self) -> int:
        return len(self.looks[0])

    def _asked_at(self, analysis: int) -> Asked:
        """The posterior mean, and then each number that a criterion of any of the like groups is about."""
        asked = []
        for kind in self.kinds:
            looks = [self.looks[group][analysis] for group in kind.members]
            questions = [question_of(criterion) for look in looks for criterion in look.success + look.futility]
            asked.append(tuple(dict.fromkeys([Mean(self.parameter), *questions])))
        return tuple(asked)

    def _answers_to(self, asked: Asked) -> Answers:
        if asked not in self._answers:
            self._answers[asked] = Answers(self._tabulation, asked)
        return self._answers[asked]

    @staticmethod
    def _parts(is_wanted: Array) -> list[Array]:
        """The trials in which any group is wanted, in parts that fit in memory."""
        trials = np.flatnonzero(is_wanted.any(1))
        step = max(_ANSWERS_AT_ONCE // is_wanted.shape[1], 1)
        return [trials[start : start + step] for start in range(0, len(trials), step)]

    def _meeting(
        self, analysis: int, lists: Sequence[Sequence[LookCriterion]], outcomes: JointOutcomes, is_open: Array
    ) -> Array:
        """Whether each open group meets all of its own list of criteria."""
        asked = self._asked_at(analysis)
        criteria = [
            (group, questions.index(question_of(criterion)), criterion)
            for kind, questions in zip(self.kinds, asked, strict=True)
            for group in kind.members
            for criterion in lists[group]
        ]
        matters = self.leeway(outcomes) < 1

        def is_doubtful(trials: Array, answers: Array, errors: Array) -> Array:
            doubtful = np.zeros(len(trials), bool)
            for group, column, criterion in criteria:
                is_clear = np.abs(answers[:, group, column] - criterion.threshold) > _SAFETY * errors[:, group, column]
                doubtful |= is_open[trials, group] & ~is_clear
            return np.asarray(doubtful & matters[trials] | np.isnan(answers).any((1, 2)))

        answers = self._answers_to(asked).settled(outcomes, is_doubtful)
        meets = is_open.copy()
        for group, column, criterion in criteria:
            meets[is_open[:, group], group] &= _met(criterion, answers[is_open[:, group], group, column])
        return meets

    def meets(self, analysis: int, reason: str, outcomes: JointOutcomes, is_open: Array) -> Array:
        """Whether each open group meets its criteria for `success`, or for `futility`. An empty list is never met."""
        lists = [getattr(looks[analysis], reason) for looks in self.looks]
        meets = np.zeros(is_open.shape, bool)
        for trials in self._parts(is_open) if any(lists) else ():
            meets[trials] = self._meeting(analysis, lists, outcomes[trials], is_open[trials])
        return meets

    def _accurate(self, answers: Answers, count: int, outcomes: JointOutcomes, is_wanted: Array) -> Array:
        """The first so many answers, each within the outcome's leeway."""
        leeway = self.leeway(outcomes)

        def is_doubtful(trials: Array, _: Array, errors: Array) -> Array:
            largest = (errors / answers.units)[..., :count].max(2)
            return np.asarray((is_wanted[trials] & ~(largest <= leeway[trials, None])).any(1))

        return answers.settled(outcomes, is_doubtful)[..., :count]

    def summaries(
        self, analysis: int, questions: tuple[PosteriorQuestion, ...], outcomes: JointOutcomes, is_wanted: Array
    ) -> Array:
        """As (questions, trials, groups). The posterior mean comes from the same tables as the verdicts there."""
        is_mean = questions == (Mean(self.parameter),)
        answers = self._answers_to(self._asked_at(analysis) if is_mean else (questions,) * len(self.kinds))
        summaries = np.zeros((*is_wanted.shape, len(questions)))
        for trials in self._parts(is_wanted):
            summaries[trials] = self._accurate(answers, len(questions), outcomes[trials], is_wanted[trials])
        return np.moveaxis(summaries, -1, 0)
