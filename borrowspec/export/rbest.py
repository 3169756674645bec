"""An arm's prior as the JSON that RBesT's read_mix_json opens."""

import json
from collections.abc import Iterator

import numpy as np

from borrowspec.distributions.families import NORMAL
from borrowspec.distributions.family import Family
from borrowspec.errors import AccuracyError, refusal
from borrowspec.export.fitting import MOST_COMPONENTS, Fit, Target, fitted
from borrowspec.expressions.compiler import evaluate
from borrowspec.graph.nodes import Member
from borrowspec.inference.arms import ArmPrior
from borrowspec.inference.cases import CasePrior
from borrowspec.inference.trial import Trial
from borrowspec.spec.tree import UNBOUNDED

WORST_ERROR = 0.01
_CLASSES = {"normal": ("normMix", "wms"), "binomial": ("betaMix", "wab"), "poisson": ("gammaMix", "wab")}
Row = tuple[float, ...]
"""A weight, and the family's parameters."""


def _exact(own: CasePrior, family: Family) -> Row | None:
    block, distribution = own.case.reduced
    if (
        block.variables
        or not isinstance(distribution, Member)
        or distribution.family is not family
        or distribution.cut != UNBOUNDED
    ):
        return None
    values = (np.exp(own.log_weight), *(evaluate(parameter, own.values) for parameter in distribution.parameters))
    return tuple(float(np.ravel(value)[0]) for value in values)


def _components(prior: ArmPrior, family: Family) -> Iterator[tuple[str, list[Row], bool]]:
    """Each leaf's name and rows, and whether they are fitted."""
    for i, component in enumerate(prior.derived.components):
        cases = [own for own in prior.components[i] if np.exp(own.log_weight).any()]
        rows = [row for own in cases if (row := _exact(own, family))]
        if len(rows) == len(cases):
            yield component.name or "prior", rows, False
            continue
        density = prior.component([i])
        if density.atoms[1].any():
            message = "RBesT's mixtures cannot hold a single value; write a narrow distribution in its place"
            raise refusal(component.at, message)
        fit = fitted(density, family)
        columns = (fit.weights * np.exp(prior.log_weight([i])), *fit.parameters)
        yield component.name or "prior", sorted(map(tuple, np.transpose(columns).tolist()), reverse=True), True


def _named(components: list[tuple[str, list[Row], bool]]) -> dict[str, Row]:
    named: dict[str, Row] = {}
    for name, rows, _ in components:
        for i, row in enumerate(rows, 1):
            label = name if len(rows) == 1 else f"{name}_{i}"
            while label in named:
                label += "_"
            named[label] = row
    return named


def rbest_json(trial: Trial, index: int, fingerprint: str) -> str:
    """Of the arm at `index`. The key `borrowspec`, which RBesT ignores, says what was fitted and how well."""
    arm = trial.arms[index]
    if arm.prior is None:
        reason = "is improper" if arm.is_improper else "depends on the current data"
        message = f"this prior {reason}, unlike any RBesT mixture; use 'export --to r'"
        raise refusal(arm.derived.arm.prior.at, message)
    key = arm.sampling.likelihood.key
    rule = arm.sampling.likelihood.conjugate
    assert rule is not None
    family, (kind, row_names) = rule.family, _CLASSES[key]
    components = list(_components(arm.prior, family))
    named, approximate = _named(components), [name for name, _, is_fitted in components if is_fitted]
    weights, first, second = np.transpose(list(named.values()))
    error = Target(arm.prior.density).largest_error(Fit(family, weights, (first, second))) if approximate else 0.0
    if error > WORST_ERROR:
        raise AccuracyError(
            f"no mixture of {MOST_COMPONENTS} {family.title} distributions was found within {WORST_ERROR} of this "
            f"prior's distribution function (the best is {error:.2g} away), so none is written; use 'export --to r'"
        )
    meta = {"dim": [3, len(named)], "dimnames": [list(row_names), list(named)], "link": ["identity"]}
    meta |= {"sigma": [trial.value(arm.sampling.sd)]} if arm.sampling.sd is not None else {}
    content = {
        "meta": meta | {"class": [kind, "mix"], "likelihood": [key]},
        "comp": [weights.tolist(), first.tolist(), (np.sqrt(second) if family is NORMAL else second).tolist()],
        "borrowspec": {"fingerprint": fingerprint, "fitted": approximate, "largest_cdf_error": float(f"{error:.3g}")},
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"
