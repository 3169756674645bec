"""The section Derivation: the main model's steps, then whatever an alternative needs beyond them."""

from typing import Any

from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.sections.model import alternative_derivations
from borrowspec.presentation.report.sections.typeset import step_of, unseen


def _kind(trial: Trial) -> tuple[str, bool]:
    sampling = trial.analysis.arms[0].sampling
    return sampling.key, sampling.intercept is None


def build(context: Context) -> dict[str, Any]:
    # A general step, such as the conjugate rule, is general only under one kind of likelihood.
    seen = {_kind(context.trial): list(context.derivation.working)}
    further = {
        name: unseen(derivation.working, seen.setdefault(_kind(context.alternatives[name]), []))
        for name, derivation in alternative_derivations(context).items()
    }
    return {
        "steps": [step_of(step) for step in context.derivation.working],
        "alternatives": {name: [step_of(step) for step in steps] for name, steps in further.items() if steps},
    }
