"""Chooses the way to go through a trial's outcomes."""

from collections.abc import Sequence

import numpy as np

from borrowspec.design.counts import OneCount
from borrowspec.design.estimates import OneEstimate
from borrowspec.design.logistic import LogisticArms
from borrowspec.design.space import Extents, Seen, Space
from borrowspec.design.truths import Truths
from borrowspec.design.two_arms import TwoArms
from borrowspec.design.two_estimates import TwoEstimates
from borrowspec.inference.trial import Trial


def extents_of(truths: Sequence[Truths]) -> Extents:
    arms = [np.concatenate([own.arms[i][own.possible] for own in truths]) for i in range(len(truths[0].arms))]
    return [(float(arm.min()), float(arm.max())) if len(arm) else (0.0, 0.0) for arm in arms]


def space_of(trial: Trial, extents: Extents, seen: Seen = (None, None)) -> Space:
    key, paired = trial.arms[0].sampling.key, len(trial.arms) == 2
    if key == "logistic":
        return LogisticArms(trial, extents, seen)
    if key == "normal":
        return TwoEstimates(trial, extents) if paired else OneEstimate(trial, extents)
    return TwoArms(trial, extents, seen) if paired else OneCount(trial, extents, seen)
