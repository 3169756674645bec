"""The check of elicited priors against what was said."""

from collections.abc import Iterator

from borrowspec.analysis.diagnostics.fits import ModelFit
from borrowspec.analysis.elicited import poor_fits
from borrowspec.results.diagnostics import Fields


def poor_elicited_fit(fit: ModelFit) -> Iterator[Fields]:
    return poor_fits(fit.trial)
