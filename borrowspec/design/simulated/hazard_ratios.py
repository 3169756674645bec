"""Survival trials that are analysed by proportional hazards, with a piecewise constant baseline or with Cox's."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from borrowspec.design.simulated.nodes import fixed_prior, masses_of, masses_under
from borrowspec.design.simulated.sampler import Snapshot
from borrowspec.design.simulated.survival import Cohort, Followed, SurvivalSampler
from borrowspec.design.simulated.tables import OneParameterTable, PosteriorTable
from borrowspec.design.truths import BY_INTERVAL, Truths
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.symbols import datum
from borrowspec.inference.likelihoods import LogLikelihood
from borrowspec.inference.survival.baseline import WithRiskSets
from borrowspec.inference.survival.partial import PartialLikelihood
from borrowspec.inference.survival.risk import RiskSets, interval_totals
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.logs import Logs

_RISK_SETS = [datum(f"risk_sets.{declared.name}") for declared in fields(RiskSets)]
"""The symbols under which a snapshot holds the fields of its risk sets."""
_FEWEST_TERMS, _MOST_TERMS = 8, 40
_ACCURACY, _ERROR_OF_PROBABILITY = 5e-5, 1e-5
"""The last terms of the series of a log likelihood that is interpolated, and what that may cost a probability."""


class InterpolatedLikelihood(LogLikelihood):
    """A smooth and costly one. Where all trials are asked for the same many points, it is worked out at a few."""

    def __init__(self, likelihood: LogLikelihood) -> None:
        self.likelihood, self.size = likelihood, likelihood.size
        # A partial likelihood would otherwise build a table for each trial.
        self._log = likelihood.summed if isinstance(likelihood, PartialLikelihood) else likelihood.log
        self._terms = _MOST_TERMS // 2
        """Those of the series that is tried first. Nearly all the trials of the last call needed no more."""

    @property
    def focus(self) -> NodeHints:
        return self.likelihood.focus

    @property
    def is_empty(self) -> bool:
        return self.likelihood.is_empty

    def log(self, rows: Array, z: Array) -> Logs:
        if len(z) > 1 or z.size <= _MOST_TERMS:
            return self._log(rows, z)
        middle, half = (z.max() + z.min()) / 2, np.ptp(z) / 2
        values = np.empty((len(rows), z.size))
        rough, needed = np.arange(len(rows)), np.empty(len(rows))
        for order in sorted({self._terms, _MOST_TERMS}):
            nodes = chebyshev.chebpts1(order)
            at_nodes = self._log(rows[rough], (middle + half * nodes)[None]).value
            series = at_nodes @ np.linalg.inv(chebyshev.chebvander(nodes, order - 1)).T
            values[rough] = series @ chebyshev.chebvander((z[0] - middle) / half, order - 1).T
            is_small = np.abs(series[:, :-1]) + np.abs(series[:, 1:]) < _ACCURACY
            needed[rough] = order + 1 - np.cumprod(is_small[:, ::-1], 1).sum(1)
            rough = rough[~is_small[:, -1]]
            if not len(rough):
                break
        else:
            values[rough] = self._log(rows[rough], z).value
        self._terms = int(np.clip(np.quantile(needed, 0.98) + 1, _FEWEST_TERMS, _MOST_TERMS))
        return Logs(values)


class HazardRatioSampler(SurvivalSampler):
    """The control's true hazard may change at the cuts of the design, which need not be those of the analysis."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        (self.arm,) = trial.arms
        assert self.arm.baseline is not None and trial.analysis.design is not None
        if self.arm.reduced.shared:
            name = self.arm.reduced.shared[0]
            message = f"a design is not supported while an interval shares '{name}' with another prior"
            raise refusal(trial.analysis.design.at, f"{message}; make it a constant, or give each prior its own")
        self.baseline = self.arm.baseline
        self.true_cuts = np.array([trial.value(cut) for cut in trial.analysis.design.cuts])
        self.most_events = self.events[-1] or sum(self.patients)
        self.numbers_per_snapshot += 4 * len(self.baseline.priors) or 10 * self.most_events

    def event_times(self, cohorts: Sequence[Cohort], truths: Truths) -> list[Array]:
        """Trials that are drawn together have the same hazards by interval, if they have any."""
        if BY_INTERVAL not in truths.nuisance:
            return super().event_times(cohorts, truths)
        end = self.timings[0].end
        knots = np.minimum(np.concatenate([[0], self.true_cuts, [end]]), end)
        cumulative = np.append(0, np.cumsum(truths.nuisance[BY_INTERVAL][0] * np.diff(knots)))
        pairs = zip(cohorts, (np.exp(truths.value[:, None]), 1), strict=True)
        return [np.interp(cohort.cumulative_hazard / ratio, cumulative, knots, right=np.inf) for cohort, ratio in pairs]

    @cached_property
    def _is_treated(self) -> Array:
        return np.repeat([True, False], self.patients)

    def _risk_sets(self, groups: Sequence[Followed]) -> Values:
        """Drawn times have no ties, so one sort gives them. They are padded to the most events of any trial."""
        times, events = np.hstack([of.times for of in groups]), np.hstack([of.events for of in groups])
        # Times sort as their bits do, and the last two bits can carry the rest along. Patients who entered together
        # are censored at the very time of the last event, and so come before it.
        keys = np.sort(times.view(np.int64) & ~3 | np.uint8(2) * ~events | self._is_treated, 1)
        latest_first = keys.astype(np.uint8)[:, ::-1]
        is_treated = latest_first & 1 > 0
        (cells,) = np.nonzero(np.ravel(latest_first & 2 == 0))
        treatment = np.cumsum(is_treated, 1, np.int32).ravel()[cells]
        at_events = (treatment, cells % times.shape[1] + 1 - treatment, is_treated.ravel()[cells])
        is_filled = np.arange(self.most_events) < events.sum(1, keepdims=True)
        parts = {}
        for symbol, values in zip(_RISK_SETS, at_events, strict=True):
            parts[symbol] = np.zeros(is_filled.shape, values.dtype)
            parts[symbol][is_filled] = values
        return parts

    def data_of(self, groups: Sequence[Followed]) -> tuple[Values, ...]:
        data = dict(self.arm.planned)
        for index, (whole, followed) in enumerate(zip(self.arm.sampling.groups, groups, strict=True)):
            events, exposure = interval_totals(followed.times, followed.events, self.baseline.cuts)
            data |= {whole.outcome: events.sum(1), whole.size: exposure.sum(1)}
            for interval, pair in enumerate(self.baseline.declared.groups):
                data |= {pair[index].outcome: events[:, interval], pair[index].size: exposure[:, interval]}
        return (data if self.baseline.priors else {**data, **self._risk_sets(groups)},)

    def _data_in(self, snapshot: Snapshot) -> Values:
        """In the form that an analysis takes."""
        (data,) = snapshot.data
        if self.baseline.priors:
            return data
        longest = max(np.count_nonzero(data[_RISK_SETS[0]] + data[_RISK_SETS[1]], axis=1).max(), 1)
        totals = {symbol: value for symbol, value in data.items() if symbol not in _RISK_SETS}
        return WithRiskSets(totals, RiskSets(*(data[symbol][:, :longest] for symbol in _RISK_SETS)))

    def posteriors(self, snapshot: Snapshot) -> Posteriors:
        return self.trial.posteriors([self._data_in(snapshot)], len(snapshot))

    def table(self, snapshot: Snapshot) -> PosteriorTable | None:
        data, prior = self._data_in(snapshot), fixed_prior(self.arm)
        if prior is None:
            nodes = masses_of(self.arm.posterior(data, len(snapshot)))
        else:
            nodes = masses_under(prior, InterpolatedLikelihood(self.arm.log_likelihood(data, len(snapshot))))
        return OneParameterTable(replace(nodes, error=nodes.error + _ERROR_OF_PROBABILITY)) if nodes else None
