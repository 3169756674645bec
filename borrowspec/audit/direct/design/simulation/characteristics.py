"""The output of a simulated design, from the second simulation. Two simulations agree within their standard errors."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial

import numpy as np

from borrowspec.audit.direct.design.averages import truth_distribution
from borrowspec.audit.direct.design.simulation.cells import CellPosteriors
from borrowspec.audit.direct.design.simulation.course import TRIALS, AtEnd, Endings, SecondSimulation, covers
from borrowspec.audit.direct.design.truths import DirectKey, TruthScales, truth_grid
from borrowspec.audit.direct.integration.effort import Unchecked
from borrowspec.audit.direct.integration.spans import Array, Points
from borrowspec.audit.direct.model.looks import amounts_in, final_analysis, fraction_at, planned_looks, planned_sizes
from borrowspec.audit.direct.model.mixtures import nodes_cut_at
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart, entry_of
from borrowspec.audit.direct.results.verdicts import size_of_trial, thresholds_of
from borrowspec.spec.plan import TruthPrior

STANDARD_ERRORS = 4.5
"""Of their difference: how far two simulations may lie apart. Chance alone passes that once in 150,000 numbers."""
_RARE = 3
"""An outcome that the audit never saw may be expected so many times in its trials."""
_DEFAULT_TRIALS = 62_500
CONTROLS_TRIED = 7
_SPLITS = 8
_NOTE = "It is off by more than chance allows between two simulations."

Truth = Mapping[str, float]
ByTrial = Callable[[], Array]
"""Gives a number for each of the audit's trials."""


class SimulatedCharacteristics:
    """Of one analysis: the main model, an alternative or the comparator."""

    def __init__(self, trial: DirectTrial) -> None:
        assert trial.analysis.design
        self.trial, self.declared = trial, trial.analysis.design
        self.scales = TruthScales(trial.analysis)
        self.looks = [*planned_looks(trial), final_analysis(trial, planned_sizes(trial))]
        self.reported_trials = _DEFAULT_TRIALS if self.declared.trials is None else trial.value(self.declared.trials)

    @cached_property
    def simulation(self) -> SecondSimulation:
        if not self.trial.analysis.arms[0].sampling.group_likelihood.is_survival:
            raise Unchecked("the audit has no second simulation for this likelihood")
        return SecondSimulation(self.trial)

    def _chance_of(self, values: Array) -> tuple[float, float]:
        """The sd of one trial's value, and the most that a rare outcome could add to it unseen."""
        # A verdict or a number of patients may be the same in all these trials, and yet not in every one.
        is_count = np.array_equal(values, np.round(values))
        span = max(np.max(values), 1) if is_count else np.ptp(values)
        unseen = span * np.sqrt(_RARE / len(values))
        return float(np.std(values)), float(unseen)

    def mean(self, by_trial: ByTrial) -> RecomputedNumber:
        values = by_trial()
        sd, unseen = self._chance_of(values)
        fewest = min(len(values), self.reported_trials)
        error = np.hypot(sd, unseen * np.sqrt(len(values) / fewest)) * np.sqrt(
            1 / len(values) + 1 / self.reported_trials
        )
        mean = float(values.mean())
        return RecomputedNumber(mean, abs(mean) + sd, play=STANDARD_ERRORS * error, note=_NOTE, is_simulated=True)

    def _standard_error(self, by_trial: ByTrial) -> RecomputedNumber:
        """An sd is off by at most the root of the error of the variance, which is a mean too."""
        values = by_trial()
        variance = self.mean(lambda: (values - values.mean()) ** 2)
        sd, unseen = self._chance_of(values)
        play = min(np.sqrt(variance.play), variance.play / sd) if sd else 0.0
        root = np.sqrt(self.reported_trials)
        return RecomputedNumber(sd / root, sd / root, play=(play + unseen) / root, note=_NOTE, is_simulated=True)

    def _with_errors(self, quantities: Mapping[str, ByTrial]) -> RecomputedPart:
        errors = {name: partial(self._standard_error, by_trial) for name, by_trial in quantities.items()}
        return {name: partial(self.mean, by_trial) for name, by_trial in quantities.items()} | {
            "standard_error": errors
        }

    def true_values(self, truth: Truth) -> list[Array] | None:
        """Each group's, as (trials, intervals). None if the truth is impossible."""
        controls = np.atleast_1d(truth.get("control", np.nan))
        value = np.float64(truth[self.trial.analysis.parameter.name])
        groups = [self.scales.first_group(value, controls if self.scales.common else None)]
        if self.scales.common:
            groups.append(self.scales.inside(controls))
        if np.isnan(groups).any():
            return None
        return [np.broadcast_to(hazards, (TRIALS, len(controls))) for hazards in groups]

    def is_possible(self, truth: Truth) -> bool:
        return self.true_values(truth) is not None

    def endings(self, truth: Truth, statistic: AtEnd | None = None) -> Endings:
        """Under a possible truth."""
        return self.simulation.endings(self.true_values(truth) or [], statistic)

    def errors_of_type_1(self, endings: Endings) -> Array:
        return endings.success.sum(0) if self.declared.binding_futility else endings.success_ignoring_futility

    def _error_of_estimate(self, value: float, posteriors: CellPosteriors) -> Array:
        if posteriors.reaches_beyond:
            raise Unchecked("some simulated posteriors reach beyond the audit's grid")
        on_scale = self.scales.effect.coordinate
        return posteriors.mean_of(lambda x: on_scale(Points(x))) - self.scales.shift(value)

    def _look_endings(self, endings: Callable[[], Endings], look: int) -> RecomputedPart:
        return self._with_errors(
            {
                "success": lambda: endings().success[look],
                "futility": lambda: endings().futility[look],
                "success_so_far": lambda: endings().success[: look + 1].sum(0),
                "futility_so_far": lambda: endings().futility[: look + 1].sum(0),
            }
        )

    def point(self, truth: Truth) -> RecomputedPart:
        """One entry of `points`. The width of an interval is not recomputed."""
        value = truth[self.trial.analysis.parameter.name]
        endings = cache(partial(self.endings, truth))
        errors = cache(lambda: endings(partial(self._error_of_estimate, value)).statistic)
        metrics: dict[str, ByTrial] = {
            "success": lambda: endings().success.sum(0),
            "go": lambda: endings().success.sum(0),
            "stop": lambda: endings().futility.sum(0),
            "consider": lambda: 1 - endings().success.sum(0) - endings().futility.sum(0),
            "success_ignoring_futility": lambda: endings().success_ignoring_futility,
            "expected_size": lambda: endings().patients,
            "bias": errors,
            "mse": lambda: errors() ** 2,
            "coverage": cache(lambda: endings(partial(covers, self.trial.level, value)).statistic),
        }
        analyses = range(len(self.looks))
        found = self._with_errors(metrics) | {"looks": [self._look_endings(endings, look) for look in analyses]}
        if not self.is_possible(truth):
            found = dict.fromkeys([*found, "width"]) | {"looks": [None for _ in analyses]}
        return found | {"truth": dict(truth)}

    def _assurance(self, priors: Mapping[str, TruthPrior]) -> RecomputedPart:
        """Each trial's truth is one of the nodes of the design prior, drawn by its mass."""
        random = np.random.default_rng(TRIALS)
        drawn = {}
        for name, prior in priors.items():
            values, masses = nodes_cut_at(truth_distribution(prior, self.trial), np.zeros(0), _SPLITS)
            drawn[name] = random.choice(values, TRIALS, p=masses / masses.sum())
        key = DirectKey(self.trial, priors)
        groups = [key.first_group(drawn[key.name], drawn.get("control"))]
        if self.scales.common:
            groups.append(drawn["control"])
        is_possible = ~np.isnan(groups[0])
        endings = self.simulation.endings([hazards[is_possible, None] for hazards in groups])
        return {"assurance": self.mean(lambda: endings.success.sum(0))}

    def null_errors(self, control: float) -> Array:
        """Whether each trial is a type I error, at this control, the null value and the worst true nuisance values."""
        parameter = self.trial.analysis.parameter
        assert parameter.null_value is not None
        null = {parameter.name: self.trial.value(parameter.null_value), "control": control}
        truths = [null] if not self.trial.analysis.nuisance else []
        for listed in (self.declared.truth, *(solve.truth for solve in self.declared.solve.values())):
            for point in truth_grid(self.trial, listed):
                if point | null not in truths:
                    truths.append(point | null)
        errors = [self.errors_of_type_1(self.endings(truth)) for truth in truths if self.is_possible(truth)]
        return max(errors, key=np.mean, default=np.zeros(TRIALS))

    def _controls_across(self, low: float, high: float) -> Array:
        return np.geomspace(low or high / CONTROLS_TRIED**2, high, CONTROLS_TRIED)

    def worst_case(self, reported: RecomputedPart) -> RecomputedPart:
        """The error where it is reported, and the largest of that and of some others across the stated range."""
        parameter = self.trial.analysis.parameter
        assert self.declared.control_range and parameter.null_value is not None
        low, high = map(self.trial.value, self.declared.control_range)
        at_peak = cache(partial(self.null_errors, reported["truth"]["control"]))

        def maximum() -> RecomputedNumber:
            controls = self._controls_across(low, high)
            return self.mean(lambda: max([at_peak(), *map(self.null_errors, controls)], key=np.mean))

        return {
            "type_1_error": partial(self.mean, at_peak),
            "standard_error": partial(self._standard_error, at_peak),
            "maximum": maximum,
            "range": {"control": [low, high]},
            "truth": {parameter.name: self.trial.value(parameter.null_value)},
        }

    def analyses(self) -> list[RecomputedPart]:
        """Their sizes and thresholds. A simulated design lists no boundaries."""
        return [
            size_of_trial(amounts_in(self.trial, look.sizes))
            | {
                "fraction": fraction_at(self.trial, look.sizes),
                "success_thresholds": thresholds_of(self.trial, look.success),
                "futility_thresholds": thresholds_of(self.trial, look.futility),
                "success": None,
                "futility": None,
            }
            for look in self.looks
        ]

    def recomputed(self, reported: RecomputedPart) -> RecomputedPart:
        averages = {name: cache(partial(self._assurance, priors)) for name, priors in self.declared.priors.items()}
        return {
            "points": [self.point(truth) for truth in truth_grid(self.trial, self.declared.truth)],
            "boundary": None,
            "assurance": {name: partial(entry_of, average, "assurance") for name, average in averages.items()},
            "design_priors": averages,
            "worst_case": lambda: self.worst_case(reported["worst_case"]),
            "looks": self.analyses,
            "trials": self.reported_trials,
        }
