"""What must hold for any spec, over seeded random mixtures."""

import numpy as np
import pytest
from numeric_specs import spec_of
from pytest import approx

import borrowspec

SEEDS = range(4)
KEYS = ("normal", "binomial", "poisson")
EVERY = pytest.mark.parametrize(("key", "seed"), [(key, seed) for key in KEYS for seed in SEEDS])
LEVELS = np.array([1e-4, 0.025, 0.4, 0.975, 1 - 1e-4])


def generated(key, seed, unit=1.0):
    """Components, a likelihood and data. Every location is multiplied by `unit`, and every scale by its size."""
    rng, size = np.random.default_rng([seed, KEYS.index(key)]), abs(unit)

    def between(low, high):
        return round(float(rng.uniform(low, high)), 3)

    def located(**more):
        return {"location": between(-2, 2) * unit, "scale": between(0.2, 2) * size, **more}

    priors = {
        "normal": [
            {"normal": {"mean": between(-2, 2) * unit, "sd": between(0.1, 3) * size}},
            {"student_t": located(df=between(3, 9))},
            {"laplace": located()},
            {"uniform": dict(zip(("lower", "upper"), sorted([-unit, 2 * unit]), strict=True))},
        ],
        "binomial": [
            {"beta": {"a": between(0.5, 30), "b": between(0.5, 30)}},
            {"logit_normal": {"mean": between(-2, 2), "sd": between(0.2, 1.5)}},
            {"beta": {"a": between(1, 5), "b": between(1, 5)}, "truncate": [0.1, 0.9]},
        ],
        "poisson": [
            {"gamma": {"shape": between(0.5, 30), "rate": between(1, 10) / size}},
            {"log_normal": {"mean": between(-1, 1) + np.log(size), "sd": between(0.2, 1)}},
            {"half_normal": {"scale": between(1, 3) * size}},
        ],
    }[key]
    chosen = [priors[i] for i in rng.permutation(len(priors))[:3]]
    if seed % 2:
        chosen[0] |= {"link": {"sd": between(0.2, 1) * (size if key == "normal" else 1), "spike": between(0.1, 0.9)}}
    components = {name: prior | {"weight": w} for name, w, prior in zip("abc", (0.5, 0.3, 0.2), chosen, strict=True)}
    planned, data = {
        "normal": ({"se": between(0.3, 2) * size}, {"estimate": between(-4, 4) * unit}),
        "binomial": ({"n": 30}, {"events": int(rng.integers(31))}),
        "poisson": ({"exposure": between(2, 9) / size}, {"events": int(rng.integers(20))}),
    }[key]
    return components, {key: planned}, data


def posterior(components, likelihood, data):
    return borrowspec.load(spec_of(likelihood=likelihood, prior={"components": components})).posterior(**data)


def assert_same(first, second, unit=1.0):
    """`second` is the distribution of `unit` times the first's variable."""
    x = first.mean() + first.std() * np.array([-1, 0.1, 0.7])
    assert second.mean() / unit == approx(first.mean(), abs=1e-7 * first.std())
    assert second.std() / abs(unit) == approx(first.std(), rel=1e-7)
    assert (second.cdf if unit > 0 else second.sf)(x * unit) == approx(first.cdf(x), abs=1e-8)


@pytest.mark.parametrize(("key", "unit"), [("normal", 1e-6), ("normal", -1.0), ("poisson", 1e-6)])
@pytest.mark.parametrize("seed", SEEDS)
def test_units_and_sign_change_nothing_else(key, unit, seed):
    assert_same(posterior(*generated(key, seed)), posterior(*generated(key, seed, unit)), unit)


@EVERY
def test_order_splitting_and_a_weight_of_zero_change_nothing(key, seed):
    components, *rest = generated(key, seed)
    original, a, b = posterior(components, *rest), components["a"], components["b"]
    assert_same(original, posterior(dict(reversed(components.items())), *rest))
    assert_same(original, posterior(components | {"b": b | {"weight": 0.1}, "twin": b | {"weight": 0.2}}, *rest))
    other = generated(key, seed + 2)[0]["b"]
    assert_same(original, posterior(components | {"unused": other | {"weight": 0}}, *rest))
    alone = {name: own | {"weight": int(own is a)} for name, own in components.items()}
    bare = {name: own for name, own in a.items() if name != "weight"}
    assert_same(borrowspec.load(spec_of(likelihood=rest[0], prior=bare)).posterior(**rest[1]), posterior(alone, *rest))


@EVERY
def test_quantiles_invert_the_distribution_function(key, seed):
    components, likelihood, data = generated(key, seed)
    model = borrowspec.load(spec_of(likelihood=likelihood, prior={"components": components}))
    for distribution in (model.prior, model.posterior(**data)):
        assert distribution.cdf(distribution.ppf(LEVELS)) == approx(LEVELS, abs=1e-8)


STEPS = {
    "normal": ("normal", {"estimate": 1, "se": 1}, {"estimate": 6, "se": 2}, {"estimate": 2, "se": 0.8**0.5}),
    "binomial": ("beta", {"events": 2, "n": 9}, {"events": 8, "n": 11}, {"events": 10, "n": 20}),
    "poisson": ("gamma", {"events": 3, "exposure": 2}, {"events": 0, "exposure": 3}, {"events": 3, "exposure": 5}),
}


@EVERY
def test_updating_in_two_steps_is_updating_once(key, seed):
    family, first, second, pooled = STEPS[key]
    likelihood = {key: {name: 1 for name in first if name not in ("events", "estimate")}}

    def member(weight, mean, sd):
        given = {"shape": (mean / sd) ** 2, "rate": mean / sd**2} if family == "gamma" else {"mean": mean, "sd": sd}
        return {"weight": weight, family: given}

    rng = np.random.default_rng(seed)
    before = {name: member(0.5, rng.uniform(0.2, 0.8), rng.uniform(0.05, 0.3)) for name in "ab"}
    spec = spec_of(likelihood=likelihood, prior={"components": before}, scenarios={"first": first})
    found = borrowspec.load(spec).analyze()["results"]["first"]["components"]
    after = {name: member(own["posterior_weight"], own["mean"], own["sd"]) for name, own in found.items()}
    assert_same(posterior(before, likelihood, pooled), posterior(after, likelihood, second))
