"""The warning of a poor elicited fit, for the commands that make no analysis."""

from collections.abc import Mapping

from borrowspec.analysis.elicited import poor_fits
from borrowspec.inference.trial import Trial
from borrowspec.presentation.diagnostics import message
from borrowspec.results.diagnostics import Diagnostic


def poor_fit_messages(trials: Trial | Mapping[str, Trial]) -> list[str]:
    """Of the main model's only trial, or of each substudy's by its name."""
    named = {"treatment": trials} if isinstance(trials, Trial) else trials
    found = (fields for name, trial in named.items() for fields in poor_fits(trial, name))
    return [message(Diagnostic("poor_elicited_fit", fields)) for fields in found]
