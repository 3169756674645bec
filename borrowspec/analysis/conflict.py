"""How far into the tails of a predictive distribution the data lie."""

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.likelihoods import Sample
from borrowspec.quadrature.logs import Logs


def tail_probabilities(density: Density, sample: Sample) -> dict[str, float]:
    """P(Y <= y) and P(Y >= y) when the parameter has this density, for one set of data.

    Each equals the chance that the parameter lies to one side of the likelihood's pivot, so it needs only the
    parameter's distribution function, and holds for atoms and for mass beyond the range of a float.
    """
    likelihood, tails = sample.likelihood, {}
    focus = density.hints.beside()
    assert likelihood.pivot is not None
    for side, formulas in (("below", likelihood.pivot.below), ("above", likelihood.pivot.above)):
        parameters = [evaluate(formula, sample.data) for formula in formulas]
        pivot = FamilyDensity.member(likelihood.pivot.family, density.scale, 1, *parameters)

        def beyond(rows: Array, z: Array, upper: bool = side == "above") -> Logs:
            tail = density.tail(rows, z, upper)
            relative = np.where(tail.error > 0, np.minimum(1e-3 * tail.error / tail.value, 1), 0.0)
            return Logs(np.log(tail.value), relative)

        if sample.is_empty or (likelihood.key != "normal" and min(parameters) == 0):
            tails[side] = 1.0
            continue
        total = pivot.expect(beyond, 1, focus)
        tails[side] = min(float(np.exp(total.value[0])), 1.0)
        total.checked_sum("the predictive tail")
    return tails
