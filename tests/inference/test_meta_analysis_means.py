"""A meta-analysis whose mean is known, bounded or has a corner, against a product grid over the mean and tau."""

import numpy as np
import pytest
from numeric_specs import spec_of
from pytest import approx
from scipy import special, stats
from typed_specs import NORMAL, problems, saved

import borrowspec

HERMITE = np.polynomial.hermite_e.hermegauss(150)


def panels(*edges):
    nodes, weights = np.polynomial.legendre.leggauss(24)
    halves = np.diff(edges)[:, None] / 2
    return (np.array(edges[:-1])[:, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()


def weighted(law, *edges):
    points, weights = panels(*edges)
    return points, weights * law.pdf(points)


MEANS = {
    "known": ({"point": 0.5}, (np.array([0.5]), np.ones(1))),
    "all but known": ({"normal": {"mean": 0.5, "sd": 1e-6}}, (np.array([0.5]), np.ones(1))),
    "two values": ({"discrete": {"values": [0, 0.9], "weights": [0.3, 0.7]}}, np.array([[0, 0.9], [0.3, 0.7]])),
    "a narrow peak beside a uniform": (
        {
            "components": {
                "a": {"weight": 0.4, "normal": {"mean": 0.7, "sd": 1e-5}},
                "b": {"uniform": {"lower": 0, "upper": 1}},
            }
        },
        np.hstack([[[0.7], [0.4]], np.array(panels(0, 1)) * [[1], [0.6]]]),
    ),
    "uniform": ({"uniform": {"lower": 0, "upper": 1}}, weighted(stats.uniform(), 0, 1)),
    "uniform, beside the studies": ({"uniform": {"lower": -2, "upper": -1}}, weighted(stats.uniform(-2), -2, -1)),
    "Laplace": ({"laplace": {"location": 0.5, "scale": 1}}, weighted(stats.laplace(0.5), -14, -4, -1, 0.5, 2, 5, 15)),
}


def normal_study(estimate, se):
    return lambda mu, tau: stats.norm.pdf(estimate, mu, np.hypot(se, tau))


def binomial_study(events, n):
    def likelihood(mu, tau):
        rates = special.expit(mu[..., None] + tau[..., None] * HERMITE[0])
        return stats.binom.pmf(events, n, rates) @ HERMITE[1] / np.sqrt(2 * np.pi)

    return likelihood


DATA = {
    "normal": (
        {"se": 0.3},
        [{"estimate": 0.4, "se": 0.3}, {"estimate": 1.1, "se": 0.4}],
        {"estimate": -0.2, "se": 0.3},
    ),
    "binomial": ({"n": 8}, [{"events": 6, "n": 10}, {"events": 9, "n": 12}], {"events": 2, "n": 8}),
}
STUDIES = {"normal": normal_study, "binomial": binomial_study}
CASES = [*(("normal", name) for name in MEANS), *(("binomial", name) for name in ("known", "all but known"))]


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_the_predictive_is_the_evidence_with_the_new_study_over_that_without(kind, name):
    (planned, rows, data), (mean, (mu, mu_weights)) = DATA[kind], MEANS[name]
    tau, tau_weights = weighted(stats.halfnorm(scale=0.5), 0, 0.5, 1.5, 4.5)
    mu, tau = np.meshgrid(mu, tau, indexing="ij")
    masses = np.outer(mu_weights, tau_weights) * np.prod([STUDIES[kind](**row)(mu, tau) for row in rows], 0)
    masses /= masses.sum()
    analysis = {
        "studies": [{"study": str(i), **row} for i, row in enumerate(rows)],
        "mean": mean,
        "heterogeneity": {"half_normal": {"scale": 0.5}},
    }
    spec = spec_of(likelihood={kind: planned}, prior={"meta_analysis": analysis}, scenarios={"new": data})
    output = borrowspec.load(spec).analyze()
    predictive = (masses * STUDIES[kind](**data)(mu, tau)).sum()
    assert output["results"]["new"]["log_predictive"] == approx(np.log(predictive), abs=2e-8)
    assert output["prior"]["heterogeneity"]["mean"] == approx((masses * tau).sum(), abs=1e-8)
    if kind == "normal":
        variance = (masses * (mu**2 + tau**2)).sum() - (masses * mu).sum() ** 2
        assert output["prior"]["variance"] == approx(variance, rel=1e-7)
        shrunken = mu + tau**2 / (tau**2 + 0.3**2) * (0.4 - mu)
        found = output["prior"]["meta_analyses"][0]["studies"][0]["shrunken"]["mean"]
        assert found == approx((masses * shrunken).sum(), abs=2e-4)


def test_a_known_mean_without_heterogeneity_is_refused(tmp_path):
    studies = "studies: [{study: A, estimate: 1, se: 1}]"
    text = f"{NORMAL}prior:\n  meta_analysis:\n    {studies}\n    mean: {{point: 1}}\n    heterogeneity: {{point: 0}}\n"
    (problem,) = problems(saved(tmp_path, text))
    assert problem.at.line == 7 and "no uncertainty" in problem.message
