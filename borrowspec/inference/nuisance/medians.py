"""A trial with its nuisance parameters held at their prior medians, for the measures before the data."""

from borrowspec.inference.distribution import Distribution
from borrowspec.inference.trial import Trial


def at_prior_medians(trial: Trial) -> Trial | None:
    """The trial with its nuisance parameters known to be at their prior medians; None if a prior is improper."""
    medians = {}
    for symbol, density in trial.nuisance_priors.items():
        if density is None:
            return None
        medians[symbol] = float(Distribution(density).median())
    return trial.given_nuisance(medians) if medians else trial
