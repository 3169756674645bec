"""The verdicts and the estimates of the groups after joint outcomes, each as accurate as its part in a design needs."""

from collections.abc import Callable, Sequence

import numpy as np

from borrowspec.design.protocols.groups.answers import Answers
from borrowspec.design.protocols.groups.outcomes import JointOutcomes, LikeGroups
from borrowspec.design.protocols.groups.questions import Asked, Mean, PosteriorQuestion, Quantile, question_of
from borrowspec.design.protocols.groups.tabulation import Tabulation
from borrowspec.expressions.arrays import Array
from borrowspec.inference.criteria import Criterion, LookCriterion, MeanCriterion, NoMeanError
from borrowspec.inference.densities.density import Probability
from borrowspec.inference.looks import looks_of
from borrowspec.inference.protocols.trial import ProtocolTrial

_SAFETY = 3
"""A verdict is in doubt if its number lies within so many times its error of the threshold."""
_ERROR_IN_FULL = 1e-9
_QUANTILES_AT_WORST = 100
"""In leeways. A quantile can lie at a cusp, which a bound on a hyperparameter or a fixed centre leaves."""
_SAME_VALUE = 1e-12
"""How near a truth, relative to its size, the end of an interval is on it. One at an atom can be."""
_ANSWERS_AT_ONCE = 250_000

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
            self._tabulation, self._answers = like._tabulation, like._answers
            # A constant that moves a criterion's region would otherwise leave answers behind at each of its values.
            for asked in self._answers.keys() - map(self._asked_at, range(self.analyses)):
                del self._answers[asked]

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
            self._answers[asked] = Answers(self._tabulation, asked, self._answers.values())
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

        is_interval = isinstance(answers.asked[0][0], Quantile)
        return answers.settled(outcomes, is_doubtful, _QUANTILES_AT_WORST if is_interval else 1)[..., :count]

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

    def interval_ends(self, level: float) -> tuple[Quantile, Quantile]:
        tail = (1 - level) / 2
        return Quantile(self.parameter, tail), Quantile(self.parameter, 1 - tail)

    def _covering(self, answers: Answers, truths: Array, outcomes: JointOutcomes, is_wanted: Array) -> Array:
        matters = is_wanted & (self.leeway(outcomes) < 1)[:, None]

        def is_doubtful(trials: Array, ends: Array, errors: Array) -> Array:
            # No table is off by a hair, so an end that is just the truth lies at an atom.
            distances = np.abs(ends - truths[trials, :, None])
            is_clear = (distances > _SAFETY * errors) | (distances <= slack[trials, :, None])
            return np.asarray((matters[trials] & ~is_clear.all(2)).any(1))

        slack = _SAME_VALUE * np.abs(truths)
        lower, upper = np.moveaxis(answers.settled(outcomes, is_doubtful), -1, 0)
        return np.asarray(is_wanted & (lower <= truths + slack) & (truths - slack <= upper))

    def covers(self, level: float, truths: Array, outcomes: JointOutcomes, is_wanted: Array) -> Array:
        """Whether the equal-tailed interval of each wanted group holds its truth."""
        answers = self._answers_to((self.interval_ends(level),) * len(self.kinds))
        truths, covers = np.broadcast_to(truths, is_wanted.shape), np.zeros(is_wanted.shape, bool)
        for trials in self._parts(is_wanted):
            covers[trials] = self._covering(answers, truths[trials], outcomes[trials], is_wanted[trials])
        return covers
