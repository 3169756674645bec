"""Which designs are simulated, and what draws their trials."""

from borrowspec.design.simulated.sampler import Sampler
from borrowspec.inference.trial import Trial


def sampler_of(trial: Trial) -> type[Sampler] | None:
    """None if the design's outcomes can be summed or integrated."""
    return None


def is_simulated(trial: Trial) -> bool:
    return sampler_of(trial) is not None
