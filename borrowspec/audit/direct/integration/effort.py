"""How fine the grids are, how much work they may take, and the two ways in which they give no number."""

import math
import time
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
OUT_OF_TIME = "the audit's time ran out; allow more with --seconds"
OUT_OF_WORK = "it is a side result, and the work allowed for those was used up; allow more with --seconds"
BREAKDOWN = "the audit's own grid breaks down on it"
_STEP_COST = 5000
"""The work that is booked for any step, beside its own evaluations."""


class Unchecked(Exception):
    """Says why a number cannot be recomputed."""


class Exhausted(Unchecked):
    """The work or the time that was allowed is used up."""


class Absent(Exception):
    """The quantity does not exist, so that only null is right."""


@dataclass
class Meter:
    """Counts work in evaluations of a density. Unlike time, that is the same on every machine."""

    deadline: float = math.inf
    """In processor time; finite only if the user set a limit."""
    work_left: float = math.inf


@dataclass(frozen=True)
class Effort:
    """Everything is computed twice. The coarse and the fine grids share no setting, so their gap gauges the error."""

    fine: bool
    meter: Meter = field(default_factory=Meter)

    def __call__(self, coarse: T, fine: T) -> T:
        """Of two values of a setting, the one for this grid."""
        return fine if self.fine else coarse

    def spend(self, evaluations: int = 0) -> None:
        """Books one step of work before it is done. Raises Exhausted if no more is allowed."""
        if self.meter.work_left <= 0:
            raise Exhausted(OUT_OF_WORK)
        if time.process_time() >= self.meter.deadline:
            raise Exhausted(OUT_OF_TIME)
        self.meter.work_left -= _STEP_COST + evaluations
