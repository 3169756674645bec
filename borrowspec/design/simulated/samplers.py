"""Which designs are simulated, and what draws their trials."""

from borrowspec.design.samples.sampler import SampleSampler
from borrowspec.design.samples.sds import has_unknown_sd
from borrowspec.design.simulated.hazard_ratios import HazardRatioSampler
from borrowspec.design.simulated.patient_counts import PatientCountSampler
from borrowspec.design.simulated.sampler import Sampler
from borrowspec.design.simulated.survival import SurvivalSampler
from borrowspec.inference.trial import Trial


def sampler_of(trial: Trial) -> type[Sampler] | None:
    """None if the design's outcomes can be summed or integrated."""
    sampling = trial.arms[0].sampling
    if sampling.group_likelihood.is_survival:
        return HazardRatioSampler if sampling.baseline else SurvivalSampler
    if sampling.group_likelihood.has_totals and any(arm.sampling.needs_rows for arm in trial.every_arm):
        return PatientCountSampler
    if has_unknown_sd(trial) and len(trial.arms) > 1:
        return SampleSampler
    return None


def is_simulated(trial: Trial) -> bool:
    return sampler_of(trial) is not None
