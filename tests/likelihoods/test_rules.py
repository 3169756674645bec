"""Each conjugate rule's formulas against quadrature of prior times likelihood."""

from math import exp

import brute_force
import pytest
from pytest import approx

from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import datum
from borrowspec.likelihoods import LIKELIHOODS

CASES = {
    "normal": [(("mean", "variance"), (1.5, 0.7), {"estimate": -0.4, "se": 0.6})],
    "binomial": [(("a", "b"), (2.5, 7), {"events": events, "n": 9}) for events in (0, 4, 9)],
    "poisson": [(("shape", "rate"), (1.5, 0.8), {"events": events, "exposure": 3.5}) for events in (0, 6)],
}


@pytest.mark.parametrize(("key", "case"), [(key, case) for key in CASES for case in CASES[key]])
def test_a_rule_agrees_with_quadrature(key, case):
    rule, (names, parameters, data) = LIKELIHOODS[key].conjugate, case
    prior = {rule.family.key: dict(zip(names, parameters, strict=True))}
    expected = brute_force.posterior({"likelihood": {key: {}}, "prior": prior}, data)
    values = dict(zip(rule.family.parameters, parameters, strict=True)) | {datum(k): v for k, v in data.items()}
    updated = {symbol: own.subs(values) for symbol, own in zip(rule.family.parameters, rule.posterior, strict=True)}
    assert float(defined(rule.predictive).subs(values)) == approx(exp(expected.log_predictive), rel=1e-9)
    assert float(rule.family.mean.subs(updated)) == approx(expected.mean, rel=1e-9)
    assert float(rule.family.variance.subs(updated)) == approx(expected.sd**2, rel=1e-9)
