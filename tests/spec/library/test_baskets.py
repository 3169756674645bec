"""The structures for groups, against published fits and against a sum over every way to assign groups to components."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import borrowspec

THETA = np.linspace(-12, 12, 801)
MU = np.linspace(-7, 7, 141)
OFFSETS = (0, 0.4, -0.3)
SETTINGS = {
    "binomial": ({"n": 12}, "events", (0, 5, 7), special.expit, lambda y, p: stats.binom.pmf(y, 12, p)),
    "poisson": ({"exposure": 4}, "events", (0, 5, 9), np.exp, lambda y, rate: stats.poisson.pmf(y, 4 * rate)),
    "normal": ({"se": 0.6}, "estimate", (-2, 0.5, 0.9), lambda z: z, lambda y, mean: stats.norm.pdf(y, mean, 0.6)),
}
MEAN = {"normal": {"mean": -0.5, "sd": 1}}
SPREAD = {"uniform": {"lower": 0.2, "upper": 1.2}}
ALONE = {"own_mean": -1, "own_sd": 1.5}


def cluster(mean=-0.5, offsets=(0, 0, 0), sd_of=lambda tau: tau):
    """The weight of each node of (mu, tau), and each group's density of theta there."""
    nodes, weights = np.polynomial.legendre.leggauss(16)
    sd = sd_of(0.7 + nodes / 2)[:, None]
    prior = np.outer(stats.norm.pdf(MU, mean, 1) * (MU[1] - MU[0]), weights / 2).ravel()
    return prior, [stats.norm.pdf(THETA, MU[:, None, None] + shift, sd).reshape(len(prior), -1) for shift in offsets]


def alone():
    return np.ones(1), [stats.norm.pdf(THETA, -1, 1.5)[None]] * 3


def fixed(*weights):
    return lambda choice: np.prod([weights[k] for k in choice])


MODELS = {
    "exchangeable": (
        {"mean": MEAN, "heterogeneity": SPREAD, "offset": "shift"},
        lambda: [cluster(offsets=OFFSETS)],
        fixed(1),
    ),
    "exchangeable_precision": (
        {"mean": MEAN, "precision": {"uniform": {"lower": 1, "upper": 6}}},
        lambda: [cluster(sd_of=lambda tau: (5 * tau) ** -0.5)],
        fixed(1),
    ),
    "exnex": (
        {"mean": MEAN, "heterogeneity": SPREAD, "offset": "shift", "weight": 0.7, **ALONE},
        lambda: [cluster(offsets=OFFSETS), alone()],
        fixed(0.7, 0.3),
    ),
    "exnex_uncertain_weight": (
        {"mean": MEAN, "heterogeneity": SPREAD, "weight": {"beta": {"a": 3, "b": 2}}, **ALONE},
        lambda: [cluster(), alone()],
        lambda choice: special.beta(3 + choice.count(0), 2 + choice.count(1)),
    ),
    "exnex_two_clusters": (
        {"mean_1": MEAN, "mean_2": {"normal": {"mean": 1, "sd": 1}}, "weight_1": 0.4, **ALONE}
        | {"heterogeneity_1": SPREAD, "heterogeneity_2": SPREAD},
        lambda: [cluster(), cluster(mean=1), alone()],
        fixed(0.4, 0.25, 0.35),
    ),
}


def fitted(structure, inputs, likelihood, data, **more):
    spec = {
        "borrowspec": 1,
        "groups": list(range(len(data))),
        "likelihood": likelihood,
        "prior": {"structure": {"use": structure, "with": inputs}},
        "scenarios": {"data": dict(enumerate(data))},
    }
    return list(borrowspec.load(spec | more).analyze()["results"]["data"]["groups"].values())


def summed(components, chance, integrands):
    """The integral of the product of the groups' integrands, each a function of that group's theta."""
    total = 0
    for choice in product(range(len(components)), repeat=len(integrands)):
        term = chance(choice)
        for k, (prior, densities) in enumerate(components):
            inner = [densities[g] @ integrands[g] for g, chosen in enumerate(choice) if chosen == k]
            term *= np.sum(prior * np.prod(inner, 0))
        total += term
    return total


@pytest.mark.parametrize(("structure", "key"), list(product(MODELS, SETTINGS)))
def test_a_structure_is_the_model_that_it_describes(structure, key):
    inputs, components, chance = MODELS[structure]
    planned, outcome, outcomes, natural, density = SETTINGS[key]
    shifted = {"constants": {"shift": 0}, "groups": {g: {"shift": shift} for g, shift in enumerate(OFFSETS)}}
    data = [{outcome: y} for y in outcomes]
    groups = fitted(structure, inputs, {key: planned}, data, **(shifted if "offset" in inputs else {}))
    components, likelihoods = components(), [density(y, natural(THETA)) for y in outcomes]
    evidence = summed(components, chance, likelihoods)
    for g, group in enumerate(groups):
        weighted = [own * natural(THETA) if other == g else own for other, own in enumerate(likelihoods)]
        assert group["posterior"]["mean"] == pytest.approx(summed(components, chance, weighted) / evidence, abs=2e-6)


def counts(events, sizes):
    return [{"events": y, "n": n} for y, n in zip(events, sizes, strict=True)]


def test_the_sarcoma_example_of_thall_and_others():
    """The means and their standard errors are those in the vignette of the R package trialr 0.1.6, from 4,000 draws."""
    inputs = {"mean": {"normal": {"mean": -1.3863, "precision": 0.1}}, "precision": {"gamma": {"shape": 2, "rate": 20}}}
    data = counts([0, 0, 1, 3, 5, 0, 1, 2, 0, 0], [0, 2, 1, 7, 5, 0, 2, 3, 1, 0])
    groups = fitted("exchangeable_precision", inputs, {"binomial": {"n": 10}}, data)
    means = [0.498, 0.151, 0.771, 0.433, 0.925, 0.512, 0.496, 0.637]
    errors = [0.006, 0.003, 0.004, 0.003, 0.002, 0.006, 0.004, 0.003]
    for group, mean, error in zip(groups, means, errors, strict=False):
        assert group["posterior"]["mean"] == pytest.approx(mean, abs=3 * error)


def test_the_sarcoma_example_of_neuenschwander_and_others():
    """The means are those in the vignette of the R package bhmbasket 1.1.0, which finds the paper's to two decimals."""
    inputs = {
        "mean": {"normal": {"mean": -1.735, "precision": 0.146}},
        "heterogeneity": {"half_normal": {"scale": 1}},
        "own_mean": -1.734,
        "own_sd": "0.128^-0.5",
    }
    data = counts([2, 0, 1, 6, 7, 3, 5, 1, 0, 3], [15, 13, 12, 28, 29, 29, 26, 5, 2, 20])
    groups = fitted("exnex", inputs, {"binomial": {"n": 30}}, data)
    means = [0.1508, 0.0529, 0.1270, 0.1885, 0.2051, 0.1314, 0.1767, 0.1786, 0.1302, 0.1573]
    assert [group["posterior"]["mean"] for group in groups] == pytest.approx(means, abs=0.002)
