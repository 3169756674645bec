"""The covariate-adjusted model against integrals on dense grids, which share no code with it."""

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermegauss
from numpy.polynomial.legendre import leggauss
from scipy import optimize, stats
from scipy.special import expit, log_expit, logsumexp

import borrowspec
from borrowspec.errors import AccuracyError

NORMAL = {"normal": {"mean": 0, "sd": 2.5}}, stats.norm(0, 2.5)
CAUCHY = {"cauchy": {"location": 0, "scale": 2.5}}, stats.cauchy(0, 2.5)
LAPLACE = {"laplace": {"location": 0, "scale": 1}}, stats.laplace(0, 1)
HALF_NORMAL = {"half_normal": {"scale": 1}}, stats.halfnorm(0, 1)
CUT = 0.3


def spec_for(folder, treated, outcomes, covariates, intercept, priors, **more):
    names = [f"x{j}" for j in range(covariates.shape[1])]
    header, path = ",".join(["treatment", "outcome", *names]), folder / "patients.csv"
    np.savetxt(path, np.column_stack([treated, outcomes, covariates]), "%.12g", ",", header=header, comments="")
    sizes = {"treatment": {"n": 10}, "control": {"n": 10}}
    parts = {"history": {"weight": 0.7, "normal": {"mean": 0.8, "sd": 0.3}}, "vague": {"normal": {"mean": 0, "sd": 2}}}
    return {
        "borrowspec": 1,
        "likelihood": {
            "logistic": {**sizes, "intercept": intercept, "covariates": dict(zip(names, priors, strict=True))}
        },
        "prior": {"components": parts},
        "success": f"P(theta > {CUT}) > 0.9",
        "scenarios": {"trial": {"patients": str(path)}},
        **more,
    }


def result_of(*arguments, **more):
    return borrowspec.load(spec_for(*arguments, **more)).analyze()["results"]["trial"]


def panels(edges, order):
    x, w = leggauss(order)
    half, middle = np.diff(edges)[:, None] / 2, (edges[1:] + edges[:-1])[:, None] / 2
    return (middle + half * x).ravel(), (half * w).ravel()


def line(prior, reach, count, order=6):
    """Nodes with their log prior masses. A panel ends at 0, where a prior may have a corner."""
    t, w = panels(np.linspace(-reach, reach, 2 * count + 1), order)
    return np.sinh(t), np.log(w * np.cosh(t)) + prior.logpdf(np.sinh(t))


EFFECTS, WIDTHS = panels(CUT + np.array([-12, -6, -3, -1.5, -0.7, 0, 0.5, 1, 1.7, 3, 6, 12]), 7)


def assert_agrees(result, log_likelihood):
    top = log_likelihood.max()
    parts = np.array([0.7 * stats.norm.pdf(EFFECTS, 0.8, 0.3), 0.3 * stats.norm.pdf(EFFECTS, 0, 2)])
    parts *= np.exp(log_likelihood - top) * WIDTHS
    total, error = parts.sum(), result["error_estimate"]
    assert 0 < error <= 1e-4
    allowed = error + 2e-6
    assert result["criteria"][0]["probability"] == pytest.approx(parts[:, EFFECTS > CUT].sum() / total, abs=allowed)
    assert result["components"]["history"]["posterior_weight"] == pytest.approx(parts[0].sum() / total, abs=allowed)
    assert result["posterior"]["mean"] == pytest.approx(parts.sum(0) @ EFFECTS / total, abs=3e-4)
    assert result["log_predictive"] == pytest.approx(np.log(total) + top, abs=5e-3)


def simulated(size, count, seed):
    random = np.random.default_rng(seed)
    treated, covariates = np.arange(size) % 2, random.normal(size=(size, count)).round(1)
    chances = expit(-0.5 + 0.6 * treated + covariates @ random.normal(0, 0.4, count))
    return treated, (random.random(size) < chances) * 1, covariates


def over_two_coefficients(treated, outcomes, x, intercepts, slopes):
    rows, counts = np.unique(np.column_stack([treated, 2 * outcomes - 1, x]), axis=0, return_counts=True)
    rest = intercepts[0][:, None, None] + slopes[0][:, None] * rows[:, 2]
    priors = intercepts[1][:, None] + slopes[1]
    return np.array([logsumexp(log_expit(rows[:, 1] * (rest + b * rows[:, 0])) @ counts + priors) for b in EFFECTS])


@pytest.mark.parametrize(
    ("separation", "intercept", "slope"),
    [
        (None, NORMAL, NORMAL),
        (None, CAUCHY, LAPLACE),
        (None, NORMAL, HALF_NORMAL),
        ("in one group", CAUCHY, CAUCHY),
        ("by the covariate", NORMAL, NORMAL),
        ("by treatment", NORMAL, CAUCHY),
    ],
)
def test_one_covariate_against_brute_force(tmp_path, separation, intercept, slope):
    treated, outcomes, x = simulated(40, 1, 1)
    x = np.clip(x.round(), -1, 1)
    if separation == "in one group":
        x = (x > 0) * 1
        outcomes[x[:, 0] == 1] = 1
    elif separation:
        outcomes = (x[:, 0] > 0) * 1 if separation == "by the covariate" else outcomes | treated
    grids = line(intercept[1], 4, 10), line(slope[1], *((15, 30) if separation == "in one group" else (4, 10)))
    result = result_of(tmp_path, treated, outcomes, x, intercept[0], [slope[0]])
    assert_agrees(result, over_two_coefficients(treated, outcomes, x[:, 0], *grids))


def test_a_mixture_with_a_spike_on_a_coefficient(tmp_path):
    treated, outcomes, x = simulated(40, 1, 2)
    x = x.round()
    mixture = {"components": {"spike": {"weight": 0.4, "point": 0.5}, "slab": NORMAL[0]}}
    nodes, logs = line(NORMAL[1], 4, 10)
    slopes = np.append(nodes, 0.5), np.append(logs + np.log(0.6), np.log(0.4))
    result = result_of(tmp_path, treated, outcomes, x, NORMAL[0], [mixture])
    assert_agrees(result, over_two_coefficients(treated, outcomes, x[:, 0], (nodes, logs), slopes))


def test_every_nuisance_coefficient_may_be_fixed(tmp_path):
    treated, outcomes, x = simulated(40, 1, 2)
    result = result_of(tmp_path, treated, outcomes, x, {"point": -0.5}, [{"point": 0.25}])
    fixed = [(np.array([value]), np.zeros(1)) for value in (-0.5, 0.25)]
    assert_agrees(result, over_two_coefficients(treated, outcomes, x[:, 0], *fixed))


def test_three_correlated_covariates_against_a_product_rule(tmp_path):
    treated, outcomes, x = simulated(120, 3, 3)
    x[:, 1] += x[:, 0]
    x[:, 2] = 60 + 10 * x[:, 2]
    signs, design = 2 * outcomes - 1, np.column_stack([np.ones(120), x])
    z, w = hermegauss(7)
    index = np.indices((7,) * 4).reshape(4, -1)

    def log_integral(effect):
        def log_joint(theta):
            return log_expit(signs * (theta @ design.T + effect * treated)).sum(-1) + NORMAL[1].logpdf(theta).sum(-1)

        def hessian(theta):
            chances = expit(design @ theta + effect * treated)
            return design.T * (chances * (1 - chances)) @ design + np.eye(4) / 2.5**2

        def gradient(theta):
            return design.T @ (expit(design @ theta + effect * treated) - outcomes) + theta / 2.5**2

        mode = optimize.minimize(
            lambda t: -log_joint(t), np.zeros(4), jac=gradient, hess=hessian, method="trust-exact"
        ).x
        root = np.linalg.cholesky(np.linalg.inv(hessian(mode)))
        weights = (np.log(w) + z**2 / 2)[index].sum(0)
        return logsumexp(log_joint(mode + z[index].T @ root.T) + weights) + np.log(np.diag(root)).sum()

    result = result_of(tmp_path, treated, outcomes, x, NORMAL[0], [NORMAL[0]] * 3)
    assert_agrees(result, np.array([log_integral(effect) for effect in EFFECTS]))


@pytest.mark.parametrize(("size", "prior", "separated"), [(320, NORMAL, 0), (480, CAUCHY, 2)])
def test_fifteen_centres_against_nested_integrals(tmp_path, size, prior, separated):
    """Given the intercept and the effect, the centres' coefficients are independent, so each is a plain integral."""
    treated, outcomes, _ = simulated(size, 1, 4)
    centre = np.arange(size) // 2 % 16
    outcomes[centre > 15 - separated] = 1
    intercepts, widths = panels(np.linspace(-9, 9, 25), 6)
    t, w = panels(np.concatenate([[-15, -9, -5], np.linspace(-3.5, 3.5, 57), [5, 9, 15]]), 6)
    levels = np.sinh(t)
    kernel = prior[1].pdf(levels - intercepts[:, None]) * w * np.cosh(t)

    def likelihood(k, level):
        in_centre = centre == k
        cells = [
            (arm, sign, np.sum(in_centre & (treated == arm) & (2 * outcomes - 1 == sign)))
            for arm in (0, 1)
            for sign in (1, -1)
        ]
        return np.exp(sum(count * log_expit(sign * (level[:, None] + arm * EFFECTS)) for arm, sign, count in cells))

    logs = np.log(likelihood(0, intercepts)) + sum(np.log(kernel @ likelihood(k, levels)) for k in range(1, 16))
    expected = logsumexp(logs + (prior[1].logpdf(intercepts) + np.log(widths))[:, None], 0)
    dummies = (centre[:, None] == np.arange(1, 16)) * 1
    assert_agrees(result_of(tmp_path, treated, outcomes, dummies, prior[0], [prior[0]] * 15), expected)


@pytest.mark.parametrize(
    ("separation", "prior"),
    [("none", NORMAL), ("one group", CAUCHY), ("treated arm", CAUCHY), ("complete", NORMAL)],
)
def test_two_thousand_patients_and_fifteen_covariates_reach_the_accuracy(tmp_path, separation, prior):
    treated, outcomes, x = simulated(2000, 15, 5)
    x[:, -1] = np.arange(2000) < 50
    separated = {"one group": outcomes | (x[:, -1] > 0), "treated arm": outcomes | treated, "complete": x[:, 0] > 0.3}
    result = result_of(tmp_path, treated, separated.get(separation, outcomes), x, prior[0], [prior[0]] * 15)
    assert result["error_estimate"] <= 1e-4


def test_a_missed_accuracy_gives_no_number(tmp_path):
    treated, outcomes, x = simulated(2000, 15, 6)
    with pytest.raises(AccuracyError, match="narrower priors"):
        result_of(tmp_path, treated, 0 * outcomes, x, NORMAL[0], [NORMAL[0]] * 15)


def test_the_order_of_the_patients_changes_no_digit(tmp_path):
    table = simulated(80, 2, 7)
    results = [result_of(tmp_path, *(part[::step] for part in table), NORMAL[0], [CAUCHY[0]] * 2) for step in (1, -1)]
    assert results[0] == results[1]


def test_a_coefficient_fixed_at_zero_gives_the_unadjusted_posterior_under_a_random_link(tmp_path):
    more = {
        "hyperparameters": {"kappa": {"gamma": {"shape": 2, "rate": 1}}},
        "prior": {"normal": {"mean": 0.8, "sd": 0.3}, "link": {"spike": 0.5, "precision": "kappa"}},
    }
    spec = spec_for(tmp_path, *simulated(80, 1, 8), NORMAL[0], [{"point": 0}], **more)
    unadjusted = {key: value for key, value in spec["likelihood"]["logistic"].items() if key != "covariates"}
    output = borrowspec.load(spec | {"alternatives": {"plain": {"likelihood": {"logistic": unadjusted}}}}).analyze()
    adjusted, plain = output["results"]["trial"], output["alternatives"]["plain"]["results"]["trial"]
    expected = pytest.approx(plain["criteria"][0]["probability"], abs=adjusted["error_estimate"])
    assert adjusted["criteria"][0]["probability"] == expected


def test_under_separation_a_cauchy_prior_leaves_no_mean(tmp_path):
    treated, outcomes, x = simulated(60, 1, 9)
    result = result_of(tmp_path, treated, outcomes | treated, x, NORMAL[0], [NORMAL[0]], prior=CAUCHY[0])
    assert result["posterior"]["mean"] is None
    assert result["posterior"]["lower"] > 0
