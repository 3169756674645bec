"""Effective sample sizes against what RBesT 1.9-0 prints for `ess(mix, method)`."""

import pytest
from numeric_specs import spec_of
from pytest import approx

import borrowspec

BINOMIAL, POISSON = {"binomial": {"n": 10}}, {"poisson": {"exposure": 10}}
ARGUMENTS = {"beta": ("a", "b"), "normal": ("mean", "sd"), "gamma": ("shape", "rate")}


def sizes(likelihood, family, rows):
    components = {
        f"c{i}": {"weight": weight, family: dict(zip(ARGUMENTS[family], given, strict=True))}
        for i, (weight, *given) in enumerate(rows)
    }
    return borrowspec.load(spec_of(likelihood=likelihood, prior={"components": components})).analyze()["prior"]["ess"]


@pytest.mark.parametrize(
    ("likelihood", "family", "rows", "elir", "moment", "morita"),
    [
        (BINOMIAL, "beta", [(0.2, 1, 1), (0.8, 10, 2)], 7.65152018, 3.1610338, 8.48760272),
        (BINOMIAL, "beta", [(1, 5, 15)], 20, 20, 19.9908199),
        (BINOMIAL, "beta", [(0.6, 19, 58), (0.4, 3.5, 9.4)], 35.6966424, 25.2594945, 61.8705547),
        ({"normal": {"sd": 8, "n": 9}}, "normal", [(0.8, 10, 1), (0.2, 10, 5)], 41.6085963, 11.0344828, 61.0486857),
        ({"normal": {"sd": 3, "n": 9}}, "normal", [(0.5, 0, 0.5), (0.5, 1, 2)], 11.6794136, 3.78947368, 29.7372714),
        (POISSON, "gamma", [(0.7, 20, 10), (0.3, 2, 1)], 5.16695747, 2.7027027, 8.87393031),
        (POISSON, "gamma", [(1, 6, 4)], 4, 4, 3.99265514),
    ],
)
def test_the_sizes_are_those_of_rbest(likelihood, family, rows, elir, moment, morita):
    found = sizes(likelihood, family, rows)
    assert found["moment"] == approx(moment, rel=1e-7)
    # RBesT integrates, and finds the mode, to three or four digits.
    assert (found["elir_rbest"], found["morita"]) == approx((elir, morita), rel=5e-4)


@pytest.mark.parametrize(("a", "b"), [(0.001, 0.001), (0.5, 1), (1, 1), (7, 300)])
def test_a_beta_is_worth_the_sum_of_its_shapes(a, b):
    assert sizes(BINOMIAL, "beta", [(1, a, b)])["elir"] == approx(a + b)


def test_moritas_method_finds_a_peak_far_from_the_mass():
    """Its peak is at 0.025. A gamma is worth its rate, less the little that the vague reference holds."""
    spec = {
        "borrowspec": 1,
        "likelihood": {"poisson": {"exposure": 10}},
        "prior": {"gamma": {"shape": 1.05, "rate": 2}},
    }
    assert borrowspec.load(spec).analyze()["prior"]["ess"]["morita"] == pytest.approx(2, rel=1e-3)


def test_a_density_that_vanishes_slowly_at_the_ends_has_one_elir_on_both_scales():
    """The two differ by the density at the ends. Here that falls to 0 as the inverse root of the logit."""
    spec = spec_of(
        likelihood=BINOMIAL,
        hyperparameters={"tau": {"half_normal": {"scale": 1}}},
        prior={"logit_normal": {"mean": -1, "variance": "4 + tau^2"}},
    )
    found = borrowspec.load(spec).analyze()["prior"]["ess"]
    assert found["elir_rbest"] == approx(found["elir"], rel=1e-4)
