"""An arm's prior as the JSON that RBesT's read_mix_json opens."""

import json
from dataclasses import dataclass

import numpy as np
import sympy as sp

from borrowspec.distributions.families import BETA, GAMMA, NORMAL, a, b, m, v
from borrowspec.distributions.family import Family
from borrowspec.errors import AccuracyError, refusal
from borrowspec.export.fitting import MOST_COMPONENTS, ConjugateMixture, FitTarget, fitted
from borrowspec.expressions.compiler import evaluate
from borrowspec.graph.nodes import Member
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.cases import CasePrior
from borrowspec.inference.trial import Trial
from borrowspec.spec.planned_arms import Sampling
from borrowspec.spec.priors.rbest import CLASSES
from borrowspec.spec.tree import UNBOUNDED

WORST_ERROR = 0.01
"""In the prior's distribution function. A fit that is further off is not written."""

_OUTCOME, _SIZE = sp.symbols("outcome size")
_UPDATES = {
    NORMAL: ("normal", ((_SIZE**2 * m + v * _OUTCOME) / (_SIZE**2 + v), _SIZE**2 * v / (_SIZE**2 + v))),
    BETA: ("binomial", (a + _OUTCOME, b + _SIZE - _OUTCOME)),
    GAMMA: ("poisson", (a + _OUTCOME, b + _SIZE)),
}
"""For each family of RBesT's mixtures: what RBesT calls their likelihood, and the parameters after its data."""

Row = tuple[float, ...]
"""A weight, and the family's parameters."""


@dataclass(frozen=True)
class _WrittenComponent:
    """A component of the prior, as one or more of RBesT's."""

    name: str
    rows: list[Row]
    is_fitted: bool


def _conjugate_family(sampling: Sampling) -> Family:
    """The family of the mixture. The likelihood is refused unless RBesT would update that mixture as it does."""
    likelihood = sampling.likelihood
    rule = likelihood.conjugate
    if rule and rule.family in _UPDATES:
        _, parameters = _UPDATES[rule.family]
        data = {_OUTCOME: likelihood.outcome, _SIZE: likelihood.size}
        pairs = zip(parameters, rule.posterior, strict=True)
        if all(sp.cancel(theirs.xreplace(data) - ours) == 0 for theirs, ours in pairs):
            return rule.family
    message = f"RBesT has no {sampling.key} likelihood, so it could not update this prior; use 'export --to r'"
    raise refusal(sampling.at, message)


def _exact_row(case: CasePrior, family: Family) -> Row | None:
    """None unless this case of a component is a plain member of the family."""
    block, distribution = case.case.reduced
    if block.variables or not isinstance(distribution, Member):
        return None
    if distribution.family is not family or distribution.cut != UNBOUNDED:
        return None
    parameters = [evaluate(parameter, case.values) for parameter in distribution.parameters]
    return tuple(float(np.ravel(value)[0]) for value in (np.exp(case.log_weight), *parameters))


def _written(prior: ArmPrior, index: int, family: Family) -> _WrittenComponent:
    """The component at `index`: exactly if it is conjugate, and otherwise fitted, with the heaviest row first."""
    component = prior.reduced.components[index]
    name = component.name or "prior"
    rows = [_exact_row(case, family) for case in prior.components[index] if np.exp(case.log_weight).any()]
    if None not in rows:
        return _WrittenComponent(name, [row for row in rows if row], is_fitted=False)
    density = prior.component([index])
    _, atom_masses = density.atoms
    if atom_masses.any():
        message = "RBesT's mixtures cannot hold a single value; write a narrow distribution in its place"
        raise refusal(component.at, message)
    mixture = fitted(density, family)
    weights = mixture.weights * np.exp(prior.log_weight([index]))
    table = np.column_stack([weights, *mixture.parameters]).tolist()
    return _WrittenComponent(name, sorted(map(tuple, table), reverse=True), is_fitted=True)


def _rows_by_label(components: list[_WrittenComponent]) -> dict[str, Row]:
    """A component's rows are numbered if it has several. No label is used twice."""
    labelled: dict[str, Row] = {}
    for component in components:
        for number, row in enumerate(component.rows, 1):
            label = component.name if len(component.rows) == 1 else f"{component.name}_{number}"
            while label in labelled:
                label += "_"
            labelled[label] = row
    return labelled


def _checked_error(prior: ArmPrior, mixture: ConjugateMixture) -> float:
    """The largest error of the mixture's distribution function, unless that is too large to accept."""
    error = FitTarget(prior.density).largest_error(mixture)
    if error > WORST_ERROR:
        raise AccuracyError(
            f"no mixture of {MOST_COMPONENTS} {mixture.family.title} distributions was found within {WORST_ERROR} of "
            f"this prior's distribution function (the best is {error:.2g} away), so none is written; "
            "use 'export --to r'"
        )
    return error


def _attributes(family: Family, labels: list[str], sigma: float | None) -> dict[str, list[object]]:
    """The R attributes of the mixture's matrix."""
    kind = next(kind for kind, (its_family, _) in CLASSES.items() if its_family is family)
    row_names = CLASSES[kind][1].split()
    attributes: dict[str, list[object]] = {
        "dim": [len(row_names), len(labels)],
        "dimnames": [row_names, labels],
        "link": ["identity"],
    }
    if sigma is not None:
        attributes["sigma"] = [sigma]
    return attributes | {"class": [kind, "mix"], "likelihood": [_UPDATES[family][0]]}


def rbest_json(trial: Trial, index: int, fingerprint: str) -> str:
    """Of the arm at `index`. The key `borrowspec`, which RBesT ignores, says what was fitted and how well."""
    arm = trial.arms[index]
    family = _conjugate_family(arm.sampling)
    prior = arm.prior
    if arm.reduced.shared_in_prior:
        message = f"this prior depends on the unknown '{arm.reduced.shared_in_prior[-1]}', unlike any RBesT mixture"
        raise refusal(arm.reduced.arm.prior.at, f"{message}; write a number in its place")
    if prior is None:
        reason = "is improper" if arm.is_improper else "depends on the current data"
        message = f"this prior {reason}, unlike any RBesT mixture; use 'export --to r'"
        raise refusal(arm.reduced.arm.prior.at, message)
    components = [_written(prior, number, family) for number in range(len(prior.components))]
    fitted_names = [component.name for component in components if component.is_fitted]
    rows = _rows_by_label(components)
    weights, first, second = np.transpose(list(rows.values()))
    error = _checked_error(prior, ConjugateMixture(family, weights, (first, second))) if fitted_names else 0.0
    if family is NORMAL:
        second = np.sqrt(second)  # RBesT takes an sd.
    sigma = None if arm.sampling.sd is None else trial.value(arm.sampling.sd)
    content = {
        "meta": _attributes(family, list(rows), sigma),
        "comp": [weights.tolist(), first.tolist(), second.tolist()],
        "borrowspec": {"fingerprint": fingerprint, "fitted": fitted_names, "largest_cdf_error": float(f"{error:.3g}")},
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"
