"""Tipping points against dense scans of the closed forms in scipy.stats."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import borrowspec
from borrowspec.inference.densities.posteriors import Posterior

RULE = ["P(theta > 0) > 0.975"]


def analyzed(name, planned, ends, data, **spec):
    likelihood = {} if "arms" in spec else {"likelihood": {"normal": {"se": 1}}}
    whole = {"borrowspec": 1, **likelihood, "success": RULE, **spec}
    whole |= {"constants": {name: planned}, "sensitivity": {name: list(ends)}, "scenarios": {"s": data}}
    return borrowspec.load(whole).analyze()["results"]["s"]


def tipping(name, *arguments, **spec):
    return analyzed(name, *arguments, **spec)["tipping"][name]


def mixture(*components):
    """Each is (weight, mean, sd). The last has the rest of the weight."""
    typed = [{"weight": weight, "normal": {"mean": mean, "sd": sd}} for weight, mean, sd in components]
    del typed[-1]["weight"]
    return {"components": {f"part{i}": component for i, component in enumerate(typed)}}


def posterior(estimate, components, se=1):
    """Weights, means and sds, with the components on the first axis."""
    weight, mean, sd = (
        np.array(np.broadcast_arrays(*sum(components, ()), se)[:-1]).reshape(len(components), 3, -1).swapaxes(0, 1)
    )
    shares = special.softmax(np.log(weight + 1e-300) + stats.norm.logpdf(estimate, mean, np.hypot(sd, se)), 0)
    variance = 1 / (1 / sd**2 + 1 / se**2)
    return shares, variance * (mean / sd**2 + estimate / se**2), np.sqrt(variance)


def above(bound, estimate, *components, se=1):
    shares, mean, sd = posterior(estimate, components, se)
    return (shares * stats.norm.sf(bound, mean, sd)).sum(0)


def roots(excess, grid):
    signs = excess(grid) > 0
    changes = np.flatnonzero(signs[1:] != signs[:-1])
    return [optimize.brentq(lambda x: excess(np.array([x]))[0], grid[i], grid[i + 1], xtol=1e-14) for i in changes]


@pytest.mark.parametrize("ends", [(-100, 200), (-1e9, 3e9)])
def test_a_window_in_a_location_however_wide_the_range(ends):
    found = tipping("m", -50, ends, {"estimate": 1.5}, prior=mixture((0.8, "m", 0.3), (0.2, 0, 10)))
    assert found == pytest.approx([0.4885822698, 4.109987018], abs=1e-8)


def test_a_window_between_two_criteria():
    rules = ["P(theta > 0) > 0.975", "P(theta < 2.7725) > 0.975"]
    found = tipping("m", 50, (-1e3, 1e3), {"estimate": 0}, prior={"normal": {"mean": "m", "sd": 1}}, success=rules)
    edge = np.sqrt(2) * stats.norm.ppf(0.975)
    assert found == pytest.approx([edge, 2 * 2.7725 - edge], abs=1e-8)


def test_a_window_in_a_spread():
    def excess(s):
        return above(0, 2.2, (1, 0.5, s)) - 0.975

    prior = {"normal": {"mean": 0.5, "variance": "s^2 + 1e-12"}}
    expected = roots(excess, np.geomspace(1e-3, 1e3, 5000))
    assert len(expected) == 2
    found = tipping("s", 1e5, (0, 1e6), {"estimate": 2.2}, prior=prior)
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("typed", "weight"),
    [
        ("0.05 + 0.9 * exp(-1e6 * (c - 3)^2)", lambda c: 0.05 + 0.9 * np.exp(-1e6 * (c - 3) ** 2)),
        ("max(0.05, 0.9 - 500 * abs(c - 3))", lambda c: np.maximum(0.05, 0.9 - 500 * np.abs(c - 3))),
    ],
)
def test_a_window_that_a_formula_makes(typed, weight):
    expected = roots(
        lambda c: above(0, 1.5, (weight(c), 2, 0.3), (1 - weight(c), 0, 10)) - 0.975, np.linspace(2.9, 3.1, 999)
    )
    assert len(expected) == 2
    found = tipping("c", 0, (-100, 100), {"estimate": 1.5}, prior=mixture((typed, 2, 0.3), (None, 0, 10)))
    assert found == pytest.approx(expected, abs=1e-8)


def test_a_window_in_the_bounds_of_an_event():
    rule = ["P(c - 2 < theta < c + 2) > 0.95"]
    found = tipping("c", 300, (-1e4, 1e4), {"estimate": 7}, prior="flat", success=rule)
    half = optimize.brentq(lambda d: stats.norm.cdf(2 - d) - stats.norm.cdf(-2 - d) - 0.95, 0, 1)
    assert found == pytest.approx([7 - half, 7 + half], abs=1e-7)


def test_a_threshold():
    found = tipping("cut", 0.9, (0.5, 0.9999), {"estimate": 2}, prior="flat", success=["P(theta > 0) > cut"])
    assert found == pytest.approx([stats.norm.cdf(2)], abs=1e-9)


def test_a_heavy_tailed_location_whose_posterior_follows_the_data_elsewhere():
    def excess(m):
        def joint(x):
            return stats.norm.pdf(x, 1.5) / (1 + ((x - m) / 0.3) ** 2)

        below, beyond = (integrate.quad(joint, *ends)[0] for ends in ((-9, 0), (0, 12)))
        return beyond / (below + beyond) - 0.975

    found = tipping("m", -500, (-1e4, 3e4), {"estimate": 1.5}, prior={"cauchy": {"location": "m", "scale": 0.3}})
    assert found == pytest.approx([optimize.brentq(excess, 0, 2), optimize.brentq(excess, 2, 40)], abs=1e-5)


def test_a_power_from_zero():
    prior = {"structure": {"use": "power_prior", "with": {"power": "a", "estimate": 1, "se": 0.01}}}
    expected = optimize.brentq(lambda a: above(0, 1, (1, 1, 0.01 / np.sqrt(a)))[0] - 0.975, 1e-9, 1, xtol=1e-15)
    assert tipping("a", 0.5, (0, 1), {"estimate": 1}, prior=prior) == pytest.approx([expected], rel=1e-7)


@pytest.mark.parametrize("largest", [30, 5000, 10**7])
def test_a_window_among_sizes(largest):
    sizes = np.arange(7, 5000)
    met = stats.beta.cdf(0.42, 8, sizes - 6) - stats.beta.cdf(0.1, 8, sizes - 6) > 0.955
    spec = {"likelihood": {"binomial": {"n": "size"}}, "prior": {"beta": {"a": 1, "b": 1}}}
    found = tipping("size", 9, (7, largest), {"events": 7}, success=["P(0.1 < theta < 0.42) > 0.955"], **spec)
    changes = sizes[1:][np.diff(met)]
    assert len(changes) == 2
    assert found == changes[changes <= largest].tolist()


def test_a_window_with_two_arms():
    def excess(m):
        shares, mean, sd = posterior(0, [(0.8, m, 0.3), (0.2, 0, 10)])
        return (shares * stats.norm.cdf(2.2, mean, np.hypot(sd, 1))).sum(0) - 0.975

    size = {"normal": {"se": 1}}
    arms = {
        "treatment": {"likelihood": size, "prior": "flat"},
        "control": {"likelihood": size, "prior": mixture((0.8, "m", 0.3), (0.2, 0, 10))},
    }
    data = {"treatment": {"estimate": 2.2}, "control": {"estimate": 0}}
    expected = roots(excess, np.linspace(-20, 20, 4000))
    assert len(expected) == 2
    assert tipping("m", 40, (-700, 900), data, arms=arms) == pytest.approx(expected, abs=1e-7)


def test_a_probability_that_equals_its_threshold_throughout_never_tips():
    prior = mixture((0.25, "-m", 1), (0.25, "m", 1), (0.5, 0, 5))
    assert tipping("m", 1, (0.5, 4), {"estimate": 0}, prior=prior, success=["P(theta > 0) > 0.5"]) == []


@pytest.mark.parametrize("seed", range(12))
def test_drawn_mixtures(seed):
    draw = np.random.default_rng(seed)
    estimate, slopes, sds = draw.normal(1, 1), draw.normal(0, 1, 2), np.exp(draw.normal(-1, 1, 2))
    offsets, threshold = draw.normal(0, 10, 2), draw.uniform(0.5, 0.99)

    def components(m):
        return (0.5, slopes[0] * m + offsets[0], sds[0]), (0.4, slopes[1] * m + offsets[1], sds[1]), (0.1, 0, 30)

    prior = mixture(
        *((w, f"{a} * m + ({b})", float(sd)) for w, a, b, sd in zip((0.5, 0.4), slopes, offsets, sds, strict=True)),
        (0.1, 0, 30),
    )
    expected = roots(lambda m: above(0, estimate, *components(m)) - threshold, np.sinh(np.linspace(-9, 9, 40_000)))
    rule = [f"P(theta > 0) > {threshold}"]
    found = tipping("m", 0, (-np.sinh(9).item(), np.sinh(9).item()), {"estimate": estimate}, prior=prior, success=rule)
    assert found == pytest.approx(expected, abs=1e-6)


def test_tipping_points_that_cannot_all_be_found_are_withheld():
    weight = "0.05 + 0.9 * exp(-1e6 * (c^2 - 6 * c + 9))"
    result = analyzed("c", 0, (-100, 100), {"estimate": 1.5}, prior=mixture((weight, 2, 0.3), (None, 0, 10)))
    assert result["tipping"]["c"] is None
    assert "no_tipping_points" in [note["code"] for note in result["diagnostics"]]


def test_a_weight_needs_no_new_integral(monkeypatch):
    built, build = [], Posterior.__init__
    monkeypatch.setattr(Posterior, "__init__", lambda *arguments: (built.append(1), build(*arguments))[1])
    prior = {
        "components": {
            "a": {"weight": "w", "cauchy": {"location": 2, "scale": 0.1}},
            "b": {"normal": {"mean": 0, "sd": 9}},
        }
    }
    assert len(tipping("w", 0.5, (0, 0.3, 0.6, 1), {"estimate": 1.5}, prior=prior)) == 1
    assert len(built) == 1


@pytest.mark.parametrize(
    ("weight", "rules", "flipped"),
    [
        (0.0003, [("theta > 0", 0, 0.000405, ">")], "0.0005"),
        (0.5, [("theta > 0", 0, 0.51022, ">"), ("theta > 1", 1, 0.51068, "<")], "0.5103"),
    ],
)
def test_a_fragile_verdict_between_weights_of_three_decimals(weight, rules, flipped):
    """Each rule has the threshold at which it changes at the given weight."""
    success = [
        f"P({event}) {sign} {above(bound, 1.5, (tips, 2, 0.3), (1 - tips, 0, 10))[0]}"
        for event, bound, tips, sign in rules
    ]
    result = analyzed(
        "w", weight, (0, 1), {"estimate": 1.5}, prior=mixture(("w", 2, 0.3), (None, 0, 10)), success=success
    )
    assert result["tipping"]["w"] == pytest.approx([rule[2] for rule in rules], abs=1e-8)
    (message,) = (note["message"] for note in result["diagnostics"] if note["code"] == "verdict_fragile")
    assert f"had a prior weight of {flipped} in place" in message
