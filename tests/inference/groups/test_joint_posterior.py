"""The joint posterior of groups, against plain sums over fixed grids and against the ordinary analysis."""

from itertools import product

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from scipy import optimize, special, stats

import borrowspec
from borrowspec.errors import SpecError
from borrowspec.inference.protocols.groups import combining

COUNTS = [(2, 15), (0, 13), (7, 7), (9, 28), (0, 0)]
MU = {"normal": {"mean": -1, "sd": 1.5}}
TAU = {"uniform": {"lower": 0.3, "upper": 1.5}}
HALF_NORMAL = {"half_normal": {"scale": 1}}
TOGETHER = {"logit_normal": {"mean": "mu", "sd": "tau"}}
ALONE = {"logit_normal": {"mean": -1, "sd": 2}}


def exnex(weight=0.5):
    together = {"role": "historical", "weight": weight, **TOGETHER}
    return {"components": {"together": together, "alone": {"role": "protective", **ALONE}}}


def spec(prior, hyperparameters, data=COUNTS, likelihood="binomial", **more):
    outcome, size = {"binomial": ("events", "n"), "poisson": ("events", "exposure"), "normal": ("estimate", "se")}[
        likelihood
    ]
    return {
        "borrowspec": 1,
        "groups": {f"g{i}": {} for i in range(len(data))},
        **({"hyperparameters": hyperparameters} if hyperparameters else {}),
        "likelihood": {likelihood: {size: 30}},
        "prior": prior,
        "success": "P(theta > 0.5) > 0.8",
        "scenarios": {"seen": {f"g{i}": {outcome: a, size: b} for i, (a, b) in enumerate(data)}},
        **more,
    }


def result(*arguments, **keywords):
    return borrowspec.load(spec(*arguments, **keywords)).analyze()["results"]["seen"]


def rule(*edges, order=16):
    """Gauss-Legendre nodes and weights between the edges."""
    nodes, weights = leggauss(order)
    halves = np.diff(edges)[:, None] / 2
    return (np.array(edges[:-1])[:, None] + halves * (1 + nodes)).ravel(), (halves * weights).ravel()


def grid(*axes):
    """Each axis's value at every node of their product, and then the weights."""
    values = [each.ravel() for each in np.meshgrid(*(nodes for nodes, _ in axes), indexing="ij")]
    return *values, np.prod([each.ravel() for each in np.meshgrid(*(w for _, w in axes), indexing="ij")], 0)


def assert_agrees(found, weights, priors, likelihoods, theta, hyperparameters):
    """`priors` are each component's weight times its masses, as (nodes, theta); `likelihoods` are (groups, theta)."""
    terms = np.array([prior @ likelihoods.T for prior in priors.values()])
    factors = terms.sum(0)
    joint = weights * factors.prod(1)
    assert found["log_predictive"] == pytest.approx(np.log(joint.sum()), abs=2e-8)
    joint /= joint.sum()
    for name, values in hyperparameters.items():
        mean = joint @ values
        assert found["hyperparameters"][name]["mean"] == pytest.approx(mean, abs=1e-7)
        assert found["hyperparameters"][name]["variance"] == pytest.approx(joint @ (values - mean) ** 2, rel=1e-6)
    for g, group in enumerate(found["groups"].values()):
        parts = {name: (joint / factors[:, g]) @ prior * likelihoods[g] for name, prior in priors.items()}
        masses = sum(parts.values())
        assert group["posterior"]["mean"] == pytest.approx(masses @ theta, abs=2e-8)
        assert group["posterior"]["variance"] == pytest.approx(masses @ (theta - masses @ theta) ** 2, rel=1e-6)
        assert group["criteria"][0]["probability"] == pytest.approx(masses[theta > 0.5].sum(), abs=2e-8)
        for name, component in group["components"].items():
            assert component["posterior_weight"] == pytest.approx(parts[name].sum(), abs=2e-8)
            assert component["mean"] == pytest.approx(parts[name] @ theta / parts[name].sum(), abs=1e-7)


Z, DZ = rule(*range(-20, 19))
P = special.expit(Z)
BINOMIAL = np.array([stats.binom.pmf(events, n, P) for events, n in COUNTS])
MU_NODES, MU_STEPS = rule(*range(-11, 10, 2))
MU_AXIS = MU_NODES, MU_STEPS * stats.norm.pdf(MU_NODES, -1, 1.5)
TAU_AXIS = rule(0.3, 1.5)[0], rule(0.3, 1.5)[1] / 1.2


def normal_masses(mean, sd):
    return stats.norm.pdf(Z, np.reshape(mean, (-1, 1)), np.reshape(sd, (-1, 1))) * DZ


def test_exnex_with_no_events_only_events_and_no_patients():
    mu, tau, weights = grid(MU_AXIS, TAU_AXIS)
    priors = {"together": 0.3 * normal_masses(mu, tau), "alone": 0.7 * normal_masses(0 * mu - 1, 2)}
    found = result(exnex(0.3), {"mu": MU, "tau": TAU})
    assert_agrees(found, weights, priors, BINOMIAL, P, {"mu": mu, "tau": tau})
    assert found["groups"]["g4"]["components"]["together"]["posterior_weight"] == pytest.approx(0.3, abs=1e-12)


def test_an_uncertain_weight_a_discrete_spread_and_a_hyperprior_with_a_corner():
    w, steps = rule(0, 1, order=6)
    mu, mu_steps = rule(*range(-19, 18))
    spreads = np.array([0.4, 1.0]), np.array([0.25, 0.75])
    mu, tau, w, weights = grid((mu, mu_steps * stats.laplace.pdf(mu, -1, 0.6)), spreads, (w, steps * 2 * w))
    priors = {"together": w[:, None] * normal_masses(mu, tau), "alone": (1 - w[:, None]) * normal_masses(-1, 2)}
    hyperparameters = {
        "mu": {"laplace": {"location": -1, "scale": 0.6}},
        "tau": {"discrete": {"values": [0.4, 1], "weights": [0.25, 0.75]}},
        "w": {"beta": {"a": 2, "b": 1}},
    }
    assert_agrees(result(exnex("w"), hyperparameters), weights, priors, BINOMIAL, P, {"mu": mu, "tau": tau, "w": w})


def test_two_exchangeable_components():
    axis = np.arange(-11, 9, 0.25), 0.25 * stats.norm.pdf(np.arange(-11, 9, 0.25), -1, 1.5)
    mu, other, weights = grid(axis, axis)
    components = {
        "tight": {"weight": 0.3, "logit_normal": {"mean": "mu", "sd": 0.5}},
        "loose": {"weight": 0.4, "logit_normal": {"mean": "other + 1", "sd": 0.8}},
        "alone": ALONE,
    }
    priors = {
        "tight": 0.3 * normal_masses(mu, 0.5),
        "loose": 0.4 * normal_masses(other + 1, 0.8),
        "alone": 0.3 * normal_masses(0 * mu - 1, 2),
    }
    found = result({"components": components}, {"mu": MU, "other": MU})
    assert_agrees(found, weights, priors, BINOMIAL, P, {"mu": mu, "other": other})


def test_a_beta_hierarchy():
    (m, m_steps), (k, k_steps) = rule(0.2, 0.4, 0.6), rule(10, 20, 50, 200)
    m, k, weights = grid((m, m_steps / 0.4), (k, k_steps / 190))
    z, steps = rule(*np.arange(-14, 8, 0.5))
    p = special.expit(z)
    priors = {"": stats.beta.pdf(p, (m * k)[:, None], (k - m * k)[:, None]) * p * (1 - p) * steps}
    hyperparameters = {"m": {"uniform": {"lower": 0.2, "upper": 0.6}}, "k": {"uniform": {"lower": 10, "upper": 200}}}
    likelihoods = np.array([stats.binom.pmf(events, n, p) for events, n in COUNTS])
    found = result({"beta": {"mean": "m", "n": "k"}}, hyperparameters)
    assert_agrees(found, weights, priors, likelihoods, p, {"m": m, "k": k})


def test_t_random_effects():
    data = [(0.2, 0.4), (1.1, 0.5), (-2.5, 0.6)]
    z, steps = rule(*np.arange(-9, 7, 0.5))
    mu, tau, weights = grid((rule(*range(-11, 10))[0], rule(*range(-11, 10))[1]), TAU_AXIS)
    priors = {"": stats.t.pdf(z, 4, mu[:, None], tau[:, None]) * steps}
    likelihoods = np.array([stats.norm.pdf(estimate, z, se) for estimate, se in data])
    found = result({"student_t": {"df": 4, "location": "mu", "scale": "tau"}}, {"mu": MU, "tau": TAU}, data, "normal")
    assert_agrees(found, weights * stats.norm.pdf(mu, -1, 1.5), priors, likelihoods, z, {"mu": mu, "tau": tau})


def test_poisson_rates():
    data = [(0, 10), (3, 12), (24, 20)]
    mu, tau, weights = grid(MU_AXIS, TAU_AXIS)
    z, steps = rule(*(np.log(0.5) + np.arange(-18, 4, 0.5)))
    priors = {"": stats.norm.pdf(z, mu[:, None], tau[:, None]) * steps}
    likelihoods = np.array([stats.poisson.pmf(events, exposure * np.exp(z)) for events, exposure in data])
    found = result({"log_normal": {"mean": "mu", "sd": "tau"}}, {"mu": MU, "tau": TAU}, data, "poisson")
    assert_agrees(found, weights, priors, likelihoods, np.exp(z), {"mu": mu, "tau": tau})


def test_two_modes_far_apart_and_a_spread_near_zero():
    """With normal data and one exchangeable component, each subset of the groups has a closed form given tau."""
    y, se = np.array([-3, -3.02, -2.97, 4, 4.03, 3.99]), 0.05
    log_tau, steps = rule(*range(-30, 4))
    tau = np.exp(log_tau)
    weights = steps * tau * stats.halfnorm.pdf(tau, scale=0.3)
    evidence, means = {}, {}
    for inside in product([False, True], repeat=len(y)):
        own, variance = y[list(inside)], se**2 + tau**2
        precision = 1 / 25 + len(own) / variance
        centre = own.sum() / variance / precision
        logs = -len(own) * np.log(2 * np.pi * variance) - np.log(25 * precision)
        logs += precision * centre**2 - (own**2).sum() / variance
        given = weights * np.exp(logs / 2) * stats.norm.pdf(y[~np.array(inside)], 0, np.hypot(5, se)).prod() / 2**6
        shrunk = (y[0] * tau**2 + centre * se**2) / variance if inside[0] else y[0] * 25 / (25 + se**2)
        evidence[inside], means[inside] = given.sum(), (given * shrunk).sum()
    wide = {"normal": {"mean": 0, "sd": 5}}
    prior = {"components": {"together": {"weight": 0.5, "normal": {"mean": "mu", "sd": "tau"}}, "alone": wide}}
    found = result(prior, {"mu": wide, "tau": {"half_normal": {"scale": 0.3}}}, [(a, se) for a in y], "normal")
    total, first = sum(evidence.values()), found["groups"]["g0"]
    together = sum(value for inside, value in evidence.items() if inside[0]) / total
    assert 0.3 < together < 0.7
    assert found["log_predictive"] == pytest.approx(np.log(total), abs=1e-8)
    assert first["components"]["together"]["posterior_weight"] == pytest.approx(together, abs=1e-8)
    assert first["posterior"]["mean"] == pytest.approx(sum(means.values()) / total, abs=1e-8)


@pytest.mark.parametrize(
    ("prior", "hyperparameters"),
    [
        (exnex(), {"mu": MU, "tau": {"half_cauchy": {"scale": 1}}}),
        (
            {"beta": {"mean": "m", "n": "k"}},
            {"m": {"beta": {"a": 2, "b": 3}}, "k": {"gamma": {"shape": 3, "rate": 0.2}}},
        ),
        ({"logit_normal": {"mean": -1, "sd": 0.5}, "link": {"sd": "tau", "spike": 0.3}}, {"tau": HALF_NORMAL}),
        ({"beta": {"a": 1, "b": 2}}, None),
    ],
)
def test_groups_without_patients_leave_the_ordinary_analysis(prior, hyperparameters):
    whole = spec(prior, hyperparameters, [(4, 11), (0, 0)])
    single = {key: value for key, value in whole.items() if key not in ("groups", "scenarios")}
    found = borrowspec.load(whole).posterior(group="g0", **whole["scenarios"]["seen"])
    expected = borrowspec.load(single).posterior(events=4, n=11)
    assert found.cdf([0.1, 0.3, 0.6]) == pytest.approx(expected.cdf([0.1, 0.3, 0.6]), abs=1e-8)
    assert found.std() == pytest.approx(expected.std(), abs=1e-8)


def test_the_sarcoma_trial():
    """Counts of Chugh et al. (2009) under the priors of Neuenschwander et al. (2016); values by another quadrature."""
    counts = [(2, 15), (0, 13), (1, 12), (6, 28), (7, 29), (3, 29), (5, 26), (1, 5), (0, 2), (3, 20)]
    prior = exnex()
    prior["components"]["alone"] = {"logit_normal": {"mean": -1.734, "precision": 0.128}}
    found = result(prior, {"mu": {"normal": {"mean": -1.735, "precision": 0.146}}, "tau": HALF_NORMAL}, counts)
    tau, ewing = found["hyperparameters"]["tau"], found["groups"]["g1"]["posterior"]
    assert found["log_predictive"] == pytest.approx(-21.373892282, abs=1e-8)
    assert [tau["lower"], tau["upper"]] == pytest.approx([0.013573651388, 1.2369945893], abs=1e-8)
    assert [ewing["lower"], ewing["median"]] == pytest.approx([0.00031081029629, 0.027060543591], abs=5e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_density_has_the_tails_and_the_mean_that_are_reported(seed):
    """Those come from one lattice for all the groups, and the density from each group's own integrals."""
    random = np.random.default_rng(seed)
    n = random.integers(1, 60, 4)
    counts = zip(random.binomial(n, random.random(4)).tolist(), n.tolist(), strict=True)
    whole = spec(exnex(), {"mu": MU, "tau": HALF_NORMAL}, list(counts))
    posterior = borrowspec.load(whole).posterior(group="g0", **whole["scenarios"]["seen"])
    masses = posterior.pdf(P) * P * (1 - P) * DZ
    assert posterior.cdf(0.5) == pytest.approx(masses[P < 0.5].sum(), abs=1e-8)
    assert posterior.mean() == pytest.approx(masses @ P, abs=1e-8)
    assert posterior.cdf(posterior.ppf([1e-9, 0.3])) == pytest.approx([1e-9, 0.3], rel=1e-6, abs=0)


def test_maximize_takes_all_the_groups_data():
    def loss(k):
        return -sum(stats.betabinom.logpmf(events, n, 0.3 * k, 0.7 * k) for events, n in COUNTS if n)

    best = optimize.minimize_scalar(loss, bounds=(0.1, 50), method="bounded", options={"xatol": 1e-9})
    found = result({"beta": {"mean": 0.3, "n": "k"}}, {"k": {"maximize": {"lower": 0.1, "upper": 50}}})
    assert found["hyperparameters"]["k"]["mean"] == pytest.approx(best.x, rel=1e-5)
    assert found["log_predictive"] == pytest.approx(-best.fun, abs=1e-8)
    assert found["groups"]["g0"]["posterior"]["mean"] == pytest.approx((0.3 * best.x + 2) / (best.x + 15), abs=1e-6)


def test_a_moment_that_does_not_exist_is_withheld():
    hyperparameters = {"mu": MU, "tau": {"half_cauchy": {"scale": 1}}}
    model = borrowspec.load(
        spec({"log_normal": {"mean": "mu", "sd": "tau"}}, hyperparameters, [(5, 9), (0, 0)], "poisson")
    )
    found = model.analyze()["results"]["seen"]
    assert found["groups"]["g1"]["posterior"]["mean"] is None
    assert found["groups"]["g0"]["posterior"]["sd"] > 0
    # One group's data leave tau a tail of power 3: it has a mean, and no variance.
    assert found["hyperparameters"]["tau"]["mean"] > 0 and found["hyperparameters"]["tau"]["variance"] is None


def test_under_exnex_a_hyperparameter_keeps_the_tails_of_its_prior():
    """Forty groups agree so well that no node lies where they all stand alone, which leaves tau as it was."""
    prior = exnex()
    prior["components"]["alone"] = {"beta": {"a": 1, "b": 1}}
    tau = result(prior, {"mu": MU, "tau": {"half_cauchy": {"scale": 1}}}, [(60, 200)] * 40)["hyperparameters"]["tau"]
    assert tau["mean"] is None and 0 < tau["upper"] < 0.1


@pytest.mark.parametrize("gain", [1e-9, 1e9])
def test_both_ways_to_combine_blocks_give_the_plain_sum(gain, monkeypatch):
    monkeypatch.setattr(combining, "_MATRIX_GAIN", gain)
    monkeypatch.setattr(combining, "_SIDE", 5)
    monkeypatch.setattr(combining, "_IN_CACHE", 100)
    random = np.random.default_rng(5)
    weights = [random.random(count) for count in (4, 1, 6, 3)]
    terms = [random.random((5, 3, len(each))) for each in weights]
    products = np.einsum("gka,gkb,gkc,gkd->gkabcd", *terms)
    joint = np.einsum("a,b,c,d->abcd", *weights) * products.sum(1).prod(0)
    shares = products / products.sum(1, keepdims=True) * joint / joint.sum()
    total, found = combining.combine([np.log(each) for each in weights], [np.log(each) for each in terms])
    assert total == pytest.approx(np.log(joint.sum()))
    for letter, each in zip("abcd", found, strict=True):
        assert each.masses == pytest.approx(np.einsum(f"gkabcd->gk{letter}", shares))


@pytest.mark.parametrize(
    ("spread", "nodes"),
    [
        (TAU, TAU_AXIS),
        (
            {"components": {"a": {"weight": 0.25, "point": 0.4}, "b": TAU}},
            (np.append(TAU_AXIS[0], 0.4), np.append(0.75 * TAU_AXIS[1], 0.25)),
        ),
    ],
)
def test_two_means_with_a_shared_spread_and_an_uncertain_weight(spread, nodes):
    components = {
        "low": {"weight": "w / 2", **TOGETHER},
        "high": {"weight": "w / 2", "logit_normal": {"mean": "other + 1", "sd": "tau"}},
        "alone": ALONE,
    }
    hyperparameters = {"mu": MU, "other": MU, "tau": spread, "w": {"uniform": {"lower": 0, "upper": 1}}}
    found = result({"components": components}, hyperparameters, COUNTS[:4])

    means = np.arange(-12, 10, 0.2)
    steps = 0.2 * stats.norm.pdf(means, -1, 1.5)
    (tau, tau_steps), (w, w_steps) = nodes, rule(0, 1, order=3)
    tau, w = tau[:, None, None, None], w[:, None, None]
    joint = tau_steps[:, None, None, None] * w_steps[:, None, None] * steps[:, None] * steps

    def terms(heights):
        """By component, as (tau, w, mu, other): the weight times the integral of these heights."""
        low, high = (np.array([normal_masses(means + by, sd) @ heights for sd in nodes[0]]) for by in (0, 1))
        return w / 2 * low[:, None, :, None], w / 2 * high[:, None, None], (1 - w) * (normal_masses(-1, 2) @ heights)

    for likelihood in BINOMIAL[:4]:
        joint = joint * sum(terms(likelihood))
    assert found["log_predictive"] == pytest.approx(np.log(joint.sum()), abs=1e-8)
    joint /= joint.sum()
    for name, values in {"tau": tau, "w": w, "mu": means[:, None], "other": means}.items():
        assert found["hyperparameters"][name]["mean"] == pytest.approx((joint * values).sum(), abs=1e-7)
    for group, likelihood in zip(found["groups"].values(), BINOMIAL, strict=False):
        others = joint / sum(terms(likelihood))
        assert group["posterior"]["mean"] == pytest.approx((others * sum(terms(likelihood * P))).sum(), abs=1e-8)
        above = (others * sum(terms(likelihood * (P > 0.5)))).sum()
        assert group["criteria"][0]["probability"] == pytest.approx(above, abs=1e-8)
        for component, term in zip(group["components"].values(), terms(likelihood), strict=True):
            assert component["posterior_weight"] == pytest.approx((others * term).sum(), abs=1e-8)


def test_too_many_hyperparameters_that_components_share_are_refused():
    components = {
        "a": {"weight": 0.5, "logit_normal": {"mean": "mu + shift", "sd": "tau"}},
        "b": {"logit_normal": {"mean": "mu + shift", "sd": "other"}},
        "c": {"weight": 0.1, "logit_normal": {"mean": "mu", "sd": "other + tau"}},
    }
    with pytest.raises(SpecError, match="the limit is 3 continuous"):
        borrowspec.load(spec({"components": components}, {"mu": MU, "shift": MU, "tau": TAU, "other": TAU}))


def test_t_effects_with_continuous_degrees_of_freedom_are_refused():
    prior = {"student_t": {"df": "nu", "location": "mu", "scale": "tau"}}
    hyperparameters = {"mu": MU, "tau": TAU, "nu": {"gamma": {"shape": 2, "rate": 0.1}}}
    with pytest.raises(SpecError, match="can have 2 continuous"):
        result(prior, hyperparameters, [(0.2, 0.4), (1.1, 0.5)], "normal")


def test_the_conflict_under_a_beta_hierarchy():
    m, k, weights = grid(rule(0.2, 0.4, 0.6), rule(10, 20, 50))
    hyperparameters = {"m": {"uniform": {"lower": 0.2, "upper": 0.6}}, "k": {"uniform": {"lower": 10, "upper": 50}}}
    found = result({"beta": {"mean": "m", "n": "k"}}, hyperparameters, COUNTS[:2])["groups"]["g0"]["conflict"]
    counts = stats.betabinom(15, m * k, k - m * k)
    assert found["below"] == pytest.approx(np.average(counts.cdf(2), weights=weights), abs=1e-8)
    assert found["above"] == pytest.approx(np.average(counts.sf(1), weights=weights), abs=1e-8)
