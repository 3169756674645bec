"""The check of elicited priors against what was said."""

from collections.abc import Iterator

from borrowspec.analysis.diagnostics.fits import ModelFit
from borrowspec.analysis.elicited import elicited_results
from borrowspec.results.diagnostics import Fields

LARGEST_GAP, LARGEST_BEYOND = 0.05, 0.1
"""In probability: from a judgement that is fitted, and beyond a value past which the expert puts nothing."""


def poor_elicited_fit(fit: ModelFit) -> Iterator[Fields]:
    for result in elicited_results(fit.trial):
        missed = [each for each in result.judgements if each.gap > (LARGEST_GAP if each.used else LARGEST_BEYOND)]
        if missed:
            worst = max(missed, key=lambda each: round(each.gap, 6))
            yield {
                "prior": result.name,
                "family": result.family,
                "value": worst.value,
                "probability": worst.probability,
                "fitted_probability": worst.fitted_probability,
            }
