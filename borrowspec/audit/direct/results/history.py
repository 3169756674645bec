"""What `analyze` says about a meta-analysis, again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from borrowspec.audit.direct.integration.effort import Exhausted, Unchecked
from borrowspec.audit.direct.integration.existence import RemotePrior
from borrowspec.audit.direct.integration.formulas import value_of
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.priors.densities import span_of_scale
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.common import data_of
from borrowspec.audit.direct.results.numbers import RecomputedNumber, RecomputedPart, relative
from borrowspec.audit.direct.results.summaries import summary
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.spec.tree import Study

_SHRUNKEN, _LEFT_OUT = 1e3, 1e2
"""How many times looser than others these are judged, since they are promised to 1e-3 and 1e-4 of their sds."""


def _interval(values: Sequence[float], looser: float = 1) -> RecomputedPart:
    """From an estimate and the ends of its interval. Each is judged against the interval's width, times `looser`."""
    estimate, lower, upper = (RecomputedNumber(value, looser * (values[2] - values[1])) for value in values)
    return {"estimate": estimate, "lower": lower, "upper": upper}


def _loosened(compute: Callable[[], RecomputedNumber], looser: float) -> RecomputedNumber:
    number = compute()
    return replace(number, unit=looser * number.unit)


def _effect_in(arm: DirectArm, node: MetaAnalytic, index: int) -> TabulatedMixture:
    """By the quicker route, unless the posterior is too far from normal for that."""
    try:
        return arm.reader.meta_analysis(node, arm.values, is_loose=True).effect_in(index)
    except Exhausted:
        raise
    except Unchecked:
        return arm.reader.meta_analysis(node, arm.values).effect_in(index)


def _shrunken(trial: DirectTrial, arm: DirectArm, node: MetaAnalytic, index: int) -> RecomputedPart:
    """A row's median and interval on the parameter's scale, and its mean and sd on the working scale."""
    effect, tail = _effect_in(arm, node, index), (1 - trial.level) / 2
    ends = [
        span_of_scale(node.analysis.likelihood.scale).at(effect.quantile(p, trial.effort)).x
        for p in (0.5, tail, 1 - tail)
    ]
    moments = summary(trial, lambda: effect)
    return _interval(ends, _SHRUNKEN) | {name: partial(_loosened, moments[name], _SHRUNKEN) for name in ("mean", "sd")}


def _left_out(trial: DirectTrial, arm: DirectArm, node: MetaAnalytic, name: str) -> RecomputedPart:
    """The whole meta-analysis again, without one study."""
    history = cache(partial(arm.reader.meta_analysis, node, arm.values, name, is_loose=True))

    def prediction() -> TabulatedMixture:
        density = history().predictive
        table = tabulate(density.log_density, density.span, density.peaks, trial.effort)
        table.remote = RemotePrior(density.span, density.peaks[0], density.remote_log_density), lambda _: 0.0
        table.raw_moment = density.raw_moment
        return TabulatedMixture([(0.0, table)])

    fields = summary(trial, prediction)
    # A variance has twice the relative error of its sd.
    fields["variance"] = partial(_loosened, fields["variance"], 2)
    return {
        "prediction": {field: partial(_loosened, number, _LEFT_OUT) for field, number in fields.items()},
        "heterogeneity": partial(_loosened, summary(trial, lambda: history().heterogeneity)["median"], _LEFT_OUT),
    }


def meta_analysis(trial: DirectTrial, arm: DirectArm, node: MetaAnalytic) -> RecomputedPart:
    """One entry of `meta_analyses`."""
    analysis, history = node.analysis, arm.reader.meta_analysis(node, arm.values)

    def row(study: Study) -> RecomputedPart:
        data = {symbol: value_of(expression, arm.values) for symbol, expression in study.data.items()}
        covariates = {name: relative(value_of(value, arm.values)) for name, value in study.setting.covariates.items()}
        found: RecomputedPart = {"data": data_of(data), "covariates": covariates, "shrunken": None, "observed": None}
        if not study.excluded:
            index = analysis.included.index(study)
            found["shrunken"] = partial(_shrunken, trial, arm, node, index)
            found["observed"] = lambda: _interval(history.studies[index].interval(trial.level))
        return found

    predicted = summary(trial, lambda: arm.plain(node).whole)
    mean, *slopes = (summary(trial, partial(history.coefficient, i)) for i in range(1 + len(analysis.coefficients)))
    return {
        "prediction": {"estimate": predicted["median"], "lower": predicted["lower"], "upper": predicted["upper"]},
        "heterogeneity": summary(trial, lambda: history.heterogeneity),
        "heterogeneity_prior": summary(trial, lambda: arm.plain(node.heterogeneity).whole),
        "mean": mean,
        "coefficients": dict(zip(analysis.coefficients, slopes, strict=True)),
        "strata": {name: summary(trial, partial(history.sd_in, i)) for i, name in enumerate(analysis.strata)},
        "studies": [row(study) for study in analysis.studies],
        "left_out": [partial(_left_out, trial, arm, node, rows[0].name) for rows in analysis.rows_by_study],
    }
