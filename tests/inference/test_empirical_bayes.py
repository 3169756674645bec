"""The highest predictive, against dense grids of the closed forms in scipy.stats."""

import numpy as np
import pytest
from scipy import optimize, stats

import borrowspec


def estimated(prior, bounds, data, likelihood=None, **hyperparameters):
    hyperparameters |= {name: {"maximize": {"lower": low, "upper": high}} for name, (low, high) in bounds.items()}
    spec = {"borrowspec": 1, "likelihood": likelihood or {"normal": {"se": 1}}, "prior": prior}
    spec |= {"hyperparameters": hyperparameters, "scenarios": {"s": data}}
    result = borrowspec.load(spec).analyze()["results"]["s"]
    return [result["hyperparameters"][name]["median"] for name in bounds], result["log_predictive"]


@pytest.mark.parametrize("shift", [-40, 40, 700])
def test_the_higher_of_two_narrow_peaks_within_one_component(shift):
    offset = {"discrete": {"values": [0, shift, 2 * shift], "weights": [0.3, 0.4, 0.3]}}
    prior = {"normal": {"mean": "m + offset", "sd": 0.1}}
    (found,), _ = estimated(prior, {"m": (-1e4, 3e4)}, {"estimate": 3}, offset=offset)
    assert found == pytest.approx(3 - shift, abs=1e-5)


def test_a_peak_that_a_formula_makes():
    prior = {"normal": {"mean": "5 * max(0, 1 - 1000 * abs(h - 0.313))", "sd": 1}}
    assert estimated(prior, {"h": (0, 1)}, {"estimate": 7})[0] == pytest.approx([0.313], abs=1e-7)


def test_a_peak_that_no_single_coordinate_leads_to():
    wide = {"weight": 0.5, "normal": {"mean": "a / 100", "variance": "400 + b^2"}}
    narrow = {"normal": {"mean": "abs(a - 30)^2 + abs(b + 25)^2", "sd": 0.1}}

    def log_predictive(point):
        a, b = point
        wide, narrow = stats.norm(a / 100, np.sqrt(401 + b**2)), stats.norm((a - 30) ** 2 + (b + 25) ** 2, 1.01**0.5)
        return np.log((wide.pdf(-0.3) + narrow.pdf(-0.3)) / 2)

    best = optimize.minimize(lambda point: -log_predictive(point), [30, -25], method="Nelder-Mead", tol=1e-10)
    prior = {"components": {"wide": wide, "narrow": narrow}}
    found, height = estimated(prior, {"a": (-50, 50), "b": (-50, 50)}, {"estimate": -0.3})
    assert found == pytest.approx(best.x, abs=1e-4)
    assert height == pytest.approx(-best.fun, abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_the_powers_of_two_studies(seed):
    draw = np.random.default_rng(seed)
    (first, second), events = draw.integers(5, 95, 2).tolist(), int(draw.integers(5, 35))
    a, b = np.meshgrid(*[np.linspace(0, 1, 201) ** 2] * 2)
    heights = stats.betabinom.logpmf(events, 40, 1 + a * first + b * second, 1 + a * (100 - first) + b * (100 - second))
    prior = {"beta": {"a": f"1 + a * {first} + b * {second}", "b": f"1 + a * {100 - first} + b * {100 - second}"}}
    _, height = estimated(prior, {"a": (0, 1), "b": (0, 1)}, {"events": events}, {"binomial": {"n": 40}})
    assert heights.max() - 1e-9 <= height < heights.max() + 1e-3
