"""What every likelihood of survival times shares: the trial's calendar, and the columns of its patients."""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from scipy.special import exprel

from borrowspec.expressions.arrays import Array, Values
from borrowspec.expressions.domains import NON_NEGATIVE
from borrowspec.expressions.symbols import datum
from borrowspec.likelihoods.inputs import BINARY, PatientRows
from borrowspec.likelihoods.settings import SettingKey, periods_in

ACCRUAL = SettingKey(
    "accrual",
    "The time over which patients enter, uniformly; or a list of periods, each {duration, relative_rate}",
    NON_NEGATIVE,
    latex=r"t_{\mathrm{A}}",
    words="accrual over a time of {}",
    has_periods=True,
)
LAST_FOLLOW_UP = SettingKey(
    "follow_up",
    "The time from the end of accrual to the analysis",
    NON_NEGATIVE,
    latex="t",
    words="a further follow-up of {}",
)
DROPOUT = SettingKey(
    "dropout",
    "The hazard of being lost to follow-up; 0 unless given",
    NON_NEGATIVE,
    latex=r"\eta",
    words="a hazard of dropout of {}",
    default=sp.S.Zero,
    is_hazard=True,
)
TIMING = (ACCRUAL, LAST_FOLLOW_UP, DROPOUT)

ALL_EVENTS = datum("all_events")
"""The events of all arms together at which an analysis is planned. It stands among the first arm's sizes."""

TIMES_TO_EVENT = PatientRows(
    columns={"time": NON_NEGATIVE, "event": BINARY},
    totals=lambda sums, rows: {"events": sums["event"], "exposure": sums["time"], "n": rows},
    other_headers={
        "time": ("aval", "survival time", "time to event"),
        "treatment": ("trtp", "trt01p"),
        "censored": ("cnsr",),
    },
    negations={"event": "censored"},
)
"""The other headers include those of a CDISC time-to-event dataset."""

_NEGLIGIBLE_HAZARD = 1e-6
"""A cumulative hazard below this shortens no time at risk by a share that matters."""


@dataclass(frozen=True)
class Timing:
    """When the patients of one arm enter and leave. Time runs from the start of accrual."""

    edges: Array
    """Of the periods of accrual, from 0 to its end. Uniform accrual has one period."""
    shares: Array
    """The probability of entering in each period. Within one, entry is uniform."""
    follow_up: float
    dropout: float

    @classmethod
    def of(cls, settings: Values) -> "Timing":
        """From an arm's settings, or from any of its sizes or data, which hold them."""
        periods = np.array(periods_in(ACCRUAL, settings) or [(settings[ACCRUAL.symbol], 1.0)], float)
        durations, rates = periods.T
        weights = durations * rates if len(periods) > 1 else np.ones(1)
        return cls(
            edges=np.append(0, np.cumsum(durations)),
            shares=weights / weights.sum(),
            follow_up=float(settings[LAST_FOLLOW_UP.symbol]),
            dropout=float(settings[DROPOUT.symbol]),
        )

    @property
    def end(self) -> float:
        """The time of the analysis."""
        return float(self.edges[-1] + self.follow_up)

    def entry_times(self, probabilities: Array) -> Array:
        """The quantiles of a patient's time of entry."""
        return np.interp(probabilities, np.append(0, np.cumsum(self.shares)), self.edges)

    def mean_time_at_risk(self, hazard: float) -> float:
        """Of one patient under a constant hazard, up to the event, dropout or the analysis."""
        shortest = self.end - self.edges[1:]
        durations = np.diff(self.edges)
        leaving = hazard + self.dropout
        if leaving * self.end < _NEGLIGIBLE_HAZARD:
            return float(self.shares @ (shortest + durations / 2))
        still_at_risk = np.exp(-leaving * shortest) * exprel(-leaving * durations)
        return float(self.shares @ (1 - still_at_risk) / leaving)
