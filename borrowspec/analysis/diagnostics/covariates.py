"""The checks of covariates and strata: where a prediction leaves the history, and where a covariate's 0 lies."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from borrowspec.analysis.diagnostics.fits import ModelFit, ScenarioFit
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY, LOG, Scale
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.nodes import Mixture, Node, parts_of
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.regression.likelihood import WithPatients
from borrowspec.inference.trial import Trial
from borrowspec.quadrature.hints import NodeHints
from borrowspec.results.diagnostics import Fields
from borrowspec.spec.covariates import by_column

FAR, SHARE = 3, 0.2
"""A covariate is far from 0 at so many of its sds. That matters if the prior at 0 gives this share of a precision."""
_ROUNDING = 1e-9


def _hints(arm: ArmModel, prior: Node, scale: Scale = IDENTITY) -> NodeHints:
    return arm.evaluator.mixture(parts_of(prior), scale, arm.defined_constants).hints


def _width(arm: ArmModel, prior: Node | None) -> float:
    return np.inf if prior is None else float(_hints(arm, prior).width[0])


@dataclass(frozen=True)
class _History:
    """A meta-analysis with covariates or strata, in an arm."""

    arm: ArmModel
    name: str
    """The arm's, or nothing."""
    node: MetaAnalytic

    def numbers(self, formulas: Iterable[sp.Expr]) -> Array:
        return np.array([np.ravel(evaluate(formula, self.arm.defined_constants))[0] for formula in formulas], float)

    @cached_property
    def columns(self) -> dict[str, Array]:
        """For each coefficient, its covariate in the included rows."""
        analysis = self.node.analysis
        settings = [row.setting for row in analysis.included]
        return {name: self.numbers(row.covariates[name] for row in settings) for name in analysis.coefficients}


def _histories(trial: Trial) -> Iterator[_History]:
    """Those in the priors of a parameter, of its baseline and of its nuisance parameters."""
    seen = set()
    for arm in trial.arms:
        for model in (arm, *arm.hazards.values()):
            reduced = model.reduced
            nodes: list[Node | None] = [component.meta_analysis for component in reduced.components]
            for symbol in reduced.shared:
                nodes += Mixture(reduced.shared_priors[symbol]).walk()
            for node in nodes:
                if isinstance(node, MetaAnalytic) and not node.analysis.is_plain and node.analysis not in seen:
                    seen.add(node.analysis)
                    yield _History(model, arm.reduced.arm.name, node)


def _outside_each(history: _History) -> Iterator[Fields]:
    """The covariates, one by one, whose value in the new trial is beyond those of the included studies."""
    analysis = history.node.analysis
    rows = [by_column(analysis, row.setting) for row in analysis.included]
    for name, current in by_column(analysis, analysis.current).items():
        if isinstance(current, str):
            if all(row[name] != current for row in rows):
                yield {"kind": "level", "covariate": name, "level": current}
            continue
        (value,) = map(float, history.numbers([current]))
        lowest, highest = float(history.columns[name].min()), float(history.columns[name].max())
        slack = _ROUNDING * (highest - lowest)
        if not lowest - slack <= value <= highest + slack:
            yield {"kind": "range", "covariate": name, "value": value, "lowest": lowest, "highest": highest}


def _is_new_combination(history: _History) -> bool:
    """Whether the new trial has more leverage than any study, or lies off a plane that holds them all."""
    analysis = history.node.analysis
    current = history.numbers(analysis.current.covariates[name] for name in history.columns)
    rows = np.vstack([np.column_stack(list(history.columns.values())), current])
    spreads = np.ptp(rows, axis=0)
    rows = (rows - rows[:-1].mean(0)) / np.where(spreads > 0, spreads, 1)
    # The ridge gives a direction without any spread a vast leverage.
    information = rows[:-1].T @ rows[:-1] + _ROUNDING * np.eye(len(current))
    leverages = np.sum(rows.T * np.linalg.solve(information, rows.T), 0)
    return bool(leverages[-1] > leverages[:-1].max() * (1 + 1e-6))


def outside_history(fit: ModelFit) -> Iterator[Fields]:
    for history in _histories(fit.trial):
        analysis = history.node.analysis
        found = list(_outside_each(history))
        if not found and len(analysis.levels) > 1 and _is_new_combination(history):
            found.append({"kind": "combination", "covariates": tuple(analysis.levels)})
        if all(row.setting.stratum != analysis.current.stratum for row in analysis.included):
            found.append({"kind": "stratum", "stratum": analysis.current.stratum})
        yield from ({"arm": history.name, **fields} for fields in found)


def _far_from_zero(
    columns: Mapping[str, Array], weights: Array, width_at_zero: float, widths: Sequence[float]
) -> Iterator[Fields]:
    """The covariates whose coefficient gets much of its precision from the prior at 0, by a normal approximation.

    `weights` are the rows' precisions, and `widths` those of the coefficients' priors. The data fix the level at a
    covariate's centre, so the prior at 0 bounds the slope between the two places.
    """
    rows = np.column_stack(list(columns.values()))
    centres = np.average(rows, 0, weights)
    scatter = (rows - centres).T @ ((rows - centres) * weights[:, None])
    # The bounds keep a flat prior, and a single value, from making the matrix singular.
    own = np.clip(widths, 1e-50, 1e6 / (np.abs(rows).max(0) + _ROUNDING)) ** -2.0
    variances = np.diag(np.linalg.inv(scatter + np.diag(own + _ROUNDING * np.diag(scatter))))
    for (name, values), centre, variance in zip(columns.items(), centres, variances, strict=True):
        is_far = abs(centre) > FAR * values.std() > 0 and not values.min() <= 0 <= values.max()
        share = centre**2 * variance / (centre**2 * variance + width_at_zero**2 + 1 / weights.sum())
        if is_far and share > SHARE:
            yield {"covariate": name, "centre": float(values.mean()), "share": float(share)}


def _far_in_history(history: _History) -> Iterator[Fields]:
    node, arm = history.node, history.arm
    likelihood, rows = node.analysis.likelihood, node.analysis.included
    errors = history.numbers(likelihood.width.xreplace(row.data) for row in rows)
    sds = {stratum: np.exp(_hints(arm, prior, LOG).centre[0]) for stratum, prior in node.stratum_priors.items()}
    weights = 1 / (errors**2 + np.array([sds[row.setting.stratum] for row in rows]) ** 2)
    widths = [_width(arm, prior) for prior in node.coefficients]
    return _far_from_zero(history.columns, weights, _width(arm, node.mean), widths)


def _far_among_patients(fit: ScenarioFit) -> Iterator[Fields]:
    arm, data = fit.trial.arms[0], fit.posteriors.arms[0].data
    if not (arm.reduced.intercept and arm.reduced.covariates and isinstance(data, WithPatients)):
        return
    outcomes = data.patients.outcomes
    rate = (sum(outcomes) + 0.5) / (len(outcomes) + 1)
    columns = dict(zip(arm.sampling.covariates, map(np.array, data.patients.covariates), strict=True))
    widths = [_width(arm, Mixture(parts)) for parts in arm.reduced.covariates.values()]
    weights = np.full(len(outcomes), rate * (1 - rate))
    yield from _far_from_zero(columns, weights, _width(arm, Mixture(arm.reduced.intercept)), widths)


def covariate_far_from_zero(fit: ModelFit | ScenarioFit) -> Iterator[Fields]:
    """Of a model's meta-regressions, or of a logistic model's table of patients."""
    if isinstance(fit, ScenarioFit):
        yield from ({"kind": "intercept", **fields} for fields in _far_among_patients(fit))
        return
    for history in _histories(fit.trial):
        if history.node.coefficients and history.node.mean:
            yield from ({"kind": "mean", "arm": history.name, **fields} for fields in _far_in_history(history))


MODEL_CHECKS = outside_history, covariate_far_from_zero
DATA_CHECKS = (covariate_far_from_zero,)
