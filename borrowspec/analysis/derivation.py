"""The derivation of a trial, whose constants decide whether a prior is improper."""

from borrowspec.graph.derivation import Derivation, Notation, derive
from borrowspec.inference.trial import Trial


def derivation_of(trial: Trial, notation: Notation | None = None) -> Derivation:
    """`notation` is for a spec with alternatives, whose derivations should all use the same one."""
    return derive(trial.analysis, trial.derived, notation, [arm.derived for arm in trial.arms if arm.is_improper])
