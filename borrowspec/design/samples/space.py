"""The outcomes of a look at one arm whose sd is unknown, and the stages of a design that has several such."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from borrowspec.design.estimates.space import listed_intervals
from borrowspec.design.samples.course import Rules, SampleCourse
from borrowspec.design.samples.forecast import sample_forecast
from borrowspec.design.samples.regions import Criteria, SampleRegions, box_around, decided_now
from borrowspec.design.samples.sds import true_sds
from borrowspec.design.space import OutcomeSpace
from borrowspec.design.stages import Stage
from borrowspec.design.truths import TruthRange, Truths, nuisance_keys, nuisance_points
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.symbols import ESTIMATE, N, datum_name
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.criteria import LookCriterion
from borrowspec.inference.looks import Look
from borrowspec.inference.resizing import resizes_of
from borrowspec.inference.trial import Trial
from borrowspec.metrics import Statistic
from borrowspec.results.design import EstimateBoundary, SdRow
from borrowspec.spec.planned_rules import DeclaredForecast

_LISTED_SDS, _LISTED_REACH = 41, 3
"""The boundary is listed at so many sample sds, up to so many of their standard errors beyond the true ones."""
_ALONG_RANGE = 9
"""At so many values of each nuisance parameter, the formula of the true sd is looked at for its own range."""


def refuse_unsupported(trial: Trial) -> None:
    """Refuses what a design of one arm with an unknown sd cannot integrate over."""
    subject = "with an unknown sd, a design"
    for look in trial.analysis.looks:
        for rule in look.success + look.futility:
            if isinstance(rule, DeclaredForecast):
                raise refusal(rule.at, f"{subject} does not support 'predictive_success'; use a posterior probability")
    for resize in resizes_of(trial):
        raise refusal(resize.at, f"{subject} does not support 'resize'; remove it, or give the sd as a number")


def _range_of_sds(trial: Trial, nuisance: Sequence[TruthRange]) -> TruthRange:
    corners = np.array(list(product(*(np.linspace(*ends, _ALONG_RANGE) for ends in nuisance))))
    sds = true_sds(trial, 0, dict(zip(nuisance_keys(trial), corners.T, strict=True)))
    return float(sds.min()), float(sds.max())


class SampleSpace(OutcomeSpace):
    """`ranges` are that of the true mean, and then that of each nuisance parameter."""

    def __init__(self, trial: Trial, look: Look, ranges: Sequence[TruthRange]) -> None:
        super().__init__(trial, look, None)
        refuse_unsupported(trial)
        if look.sizes[0][N] < 2:
            at = trial.analysis.looks[0].at if look.fraction < 1 else trial.arms[0].sampling.at
            raise refusal(at, "with an unknown sd, a design needs at least 2 patients at each analysis; plan more")
        self.sds = _range_of_sds(trial, ranges[1:])
        box = box_around(int(look.sizes[0][N]), ranges[0], self.sds, decided_now(look.success + look.futility))
        self.regions = SampleRegions(trial, look, box)
        self._alone = lru_cache(None)(self._as_only_analysis)

    def means_and_sds(self, truths: Truths) -> tuple[Array, Array]:
        """The true values of each."""
        sds = true_sds(self.trial, 0, truths.nuisance)
        if not np.allclose(sds, np.clip(sds, *self.sds), rtol=1e-9, atol=0):
            message = "a design needs the unknown sd to rise or fall steadily with each hyperparameter in it"
            raise refusal(self.trial.arms[0].sampling.at, f"{message}; give the sd itself a prior")
        return truths.groups[0], sds

    def _as_only_analysis(self, criteria: Criteria = ()) -> SampleCourse:
        """A trial with this analysis only, which succeeds if it meets the criteria."""
        return SampleCourse([self.regions], [Rules(criteria, ())])

    def probability(self, criteria: Sequence[LookCriterion], truths: Truths) -> Array:
        return np.asarray(self._alone(decided_now(criteria)).endings(*self.means_and_sds(truths))[0, 0])

    def error_moments(self, truths: Truths) -> tuple[Array, Array]:
        bias, mse = self._alone().error_sums(*self.means_and_sds(truths))[0]
        return bias, mse

    def mean_of(self, statistic: Statistic, truths: Truths) -> Array:
        return np.asarray(self._alone().sum_of(statistic, *self.means_and_sds(truths))[0])

    def forecast(self, criteria: Sequence[LookCriterion], interim: Sequence[ArmPosterior]) -> float:
        return sample_forecast(self.trial, replace(self.look, success=tuple(criteria)), interim[0])

    def predicted_truths(self) -> list[TruthRange]:
        raise AssertionError("a design whose looks predict is refused")

    @cached_property
    def _listed_sds(self) -> Array:
        """Around the true sds of the spec's truths. Without those, across all that the design priors hold."""
        stated = [float(true_sds(self.trial, 0, point)) for point in nuisance_points(self.trial)]
        spread = np.exp(_LISTED_REACH / np.sqrt(2 * (self.regions.n - 1)))
        low, high = np.clip([min(stated), max(stated)], *self.sds) if stated else self.sds
        low, high = np.clip([low / spread, high * spread], *self.regions.box.sds)
        return np.linspace(low, high, _LISTED_SDS) if stated else np.geomspace(low, high, _LISTED_SDS)

    def boundary(self, criteria: Sequence[LookCriterion]) -> EstimateBoundary:
        intervals = listed_intervals(*self.regions.met(decided_now(criteria), self._listed_sds))
        low, high = self.regions.box.means
        return EstimateBoundary(
            outcome=datum_name(ESTIMATE),
            by_sd=tuple(map(SdRow, self._listed_sds.tolist(), intervals)),
            complete=False,
            examined_from=float(low),
            examined_up_to=float(high),
        )


def course_of(spaces: Sequence[SampleSpace], obeys_futility: bool) -> SampleCourse:
    """Through these analyses. The last one's list for futility stops nothing, so it always stands."""
    rules = []
    for space in spaces:
        futility = space.look.futility if obeys_futility or space is spaces[-1] else ()
        rules.append(Rules(decided_now(space.look.success), decided_now(futility)))
    return SampleCourse([space.regions for space in spaces], rules)


def sample_stages(course: SampleCourse, final: SampleSpace, truths: Truths) -> list[Stage]:
    """They serve these truths only. The course answers for all the analyses at once, so they share its answers."""
    means, sds = final.means_and_sds(truths)
    answers: dict[tuple[object, ...], Array] = {}

    def ask(question: Callable[..., Array], *arguments: object) -> Array:
        if (question, *arguments) not in answers:
            answers[question, *arguments] = question(*arguments, means, sds)
        return answers[question, *arguments]

    return [_SampleStage(course, analysis, ask) for analysis in course.analyses]


class _SampleStage(Stage):
    """`ask` calls one of the course's methods at the truths that the stage serves."""

    def __init__(self, course: SampleCourse, analysis: int, ask: Callable[..., Array]) -> None:
        self.course, self.analysis, self.ask = course, analysis, ask

    def success(self, truths: Truths) -> Array:
        return np.asarray(self.ask(self.course.endings)[self.analysis, 0])

    def futility(self, truths: Truths) -> Array:
        return np.asarray(self.ask(self.course.endings)[self.analysis, 1])

    def ended(self, truths: Truths) -> Array:
        return np.asarray(self.ask(self.course.endings)[self.analysis, 2])

    def error_sums(self, truths: Truths) -> Array:
        return np.asarray(self.ask(self.course.error_sums)[self.analysis])

    def covered(self, level: float, truths: Truths) -> Array:
        return np.asarray(self.ask(self.course.covered, level)[self.analysis])

    def sum_of(self, statistic: Statistic, truths: Truths) -> Array:
        return np.asarray(self.ask(self.course.sum_of, statistic)[self.analysis])
