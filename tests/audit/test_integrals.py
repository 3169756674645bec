"""The classical integrals are recognised in a density as a textbook writes it."""

from dataclasses import replace

import pytest
import sympy as sp
from scipy import stats

from borrowspec.audit.integrals import raw_moment
from borrowspec.distributions.families import GAMMA, a, b
from borrowspec.expressions.symbols import X


@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_moments_of_a_weibull_density(order):
    weibull = replace(GAMMA, density=a / b * (X / b) ** (a - 1) * sp.exp(-((X / b) ** a)))
    moment = raw_moment(weibull, order).subs({a: 1.7, b: 2.5})
    assert float(moment) == pytest.approx(stats.weibull_min(1.7, scale=2.5).moment(order))
