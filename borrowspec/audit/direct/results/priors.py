"""What `analyze` says about the prior, again."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from scipy.special import ndtri

from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.tables import moments_of
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.mixtures import Mixture
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.common import asked, data_of
from borrowspec.audit.direct.results.numbers import Mirror, Number
from borrowspec.audit.direct.results.sizes import sizes
from borrowspec.audit.direct.results.summaries import summary
from borrowspec.spec.tree import MetaAnalysis

_LOOSER = 1e3
"""A study's own effect is promised to 1e-3 of its sd, and is judged at that."""


def _interval(values: Sequence[float], looser: float = 1) -> Mirror:
    return {
        key: Number(own, looser * (values[2] - values[1]))
        for key, own in zip(("estimate", "lower", "upper"), values, strict=True)
    }


def _meta_analysis(trial: DirectTrial, arm: DirectArm, analysis: MetaAnalysis) -> Mirror:
    pooling = arm.reader.pooling(analysis, arm.values)

    def prior() -> Mixture:
        return arm.plain(analysis.heterogeneity).whole

    def shrunken(i: int) -> Mirror:
        mean, variance = moments_of(*pooling.effect_in(i).on_scale(arm.scale, 0))
        sd = np.sqrt(variance)
        ends = arm.scale.at(mean + sd * ndtri([0.5, (1 - trial.level) / 2, (1 + trial.level) / 2])).x
        return _interval(ends, _LOOSER) | {"mean": Number(mean, _LOOSER * sd), "sd": Number(sd, _LOOSER * sd)}

    def included(i: int) -> Mirror:
        return {
            "shrunken": partial(shrunken, i),
            "observed": lambda: _interval(pooling.studies[i].interval(trial.level)),
        }

    studies = [
        {"data": data_of({symbol: value_of(own, arm.values) for symbol, own in study.data.items()})}
        | ({"shrunken": None, "observed": None} if study.excluded else included(analysis.included.index(study)))
        for study in analysis.studies
    ]
    heterogeneity = summary(trial, lambda: pooling.heterogeneity)
    return {"heterogeneity": heterogeneity, "heterogeneity_prior": summary(trial, prior), "studies": studies}


def _arm_prior(trial: DirectTrial, arm: DirectArm) -> Mirror | None:
    if arm.depends_on_data:
        return None

    def component(members: list[int]) -> Mirror:
        weight = np.exp(arm.prior.log_prior_weight(members))
        return {"weight": weight} | summary(trial, partial(arm.prior.of, members))

    analyses = dict.fromkeys(piece.analysis for piece in arm.pieces if piece.analysis)
    pooled = [cache(partial(_meta_analysis, trial, arm, analysis)) for analysis in analyses]
    return summary(trial, lambda: arm.prior.whole) | {
        "ess": lambda: sizes(arm, arm.prior),
        "components": {name: partial(component, members) for name, members in arm.named_components.items()},
        "heterogeneity": lambda: pooled[0]()["heterogeneity"],
        "meta_analyses": pooled,
    }


def priors(trial: DirectTrial) -> Mirror:
    arms = {arm.arm.name: _arm_prior(trial, arm) for arm in trial.arms}
    induced = cache(lambda: trial.combined([arm.prior for arm in trial.arms]))
    prior = (arms.get("") or summary(trial, induced)) | asked(trial, induced)
    is_fixed = not any(arm.depends_on_data for arm in trial.arms)
    return {"prior": prior if is_fixed else None, "arms": {name: {"prior": own} for name, own in arms.items()}}
