"""A monotone likelihood ratio is claimed only where the declared density has one."""

from dataclasses import replace

import pytest
from likelihoods.relapses import OVERDISPERSED

from borrowspec.expressions.symbols import X
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.likelihoods.groups import groups_of
from borrowspec.search.ordering import has_monotone_ratio


@pytest.mark.parametrize("declared", [*LIKELIHOODS.values(), OVERDISPERSED], ids=lambda declared: declared.key)
def test_an_exponential_family_has_one(declared):
    assert all(has_monotone_ratio(group.likelihood) for group in groups_of(declared))


@pytest.mark.parametrize("rate", [1 / X, (X - 1) ** 2 + 1, X + 1 / X])
def test_a_rate_that_does_not_rise_with_the_parameter_has_none(rate):
    assert not has_monotone_ratio(replace(OVERDISPERSED, density=OVERDISPERSED.density.xreplace({X: rate})))


def test_a_factor_that_is_no_power_shows_nothing():
    heavy_tailed = 1 / (1 + (OVERDISPERSED.outcome - X) ** 2)
    assert not has_monotone_ratio(replace(OVERDISPERSED, density=heavy_tailed))
