"""Which second simulation serves a design that the audit can neither sum nor integrate."""

from borrowspec.audit.direct.design.simulation.characteristics import SimulatedCharacteristics
from borrowspec.audit.direct.design.simulation.counts import CountCharacteristics
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.samples.trials import SampleCharacteristics
from borrowspec.likelihoods.negative_binomial import DISPERSION
from borrowspec.likelihoods.normal_sample import TRUE_SD


def second_simulation(trial: DirectTrial) -> SimulatedCharacteristics:
    settings = trial.analysis.arms[0].sampling.settings
    if TRUE_SD.symbol in settings:
        return SampleCharacteristics(trial)
    if DISPERSION.symbol in settings:
        return CountCharacteristics(trial)
    return SimulatedCharacteristics(trial)
