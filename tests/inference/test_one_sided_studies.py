"""A meta-analysis in which no study has an event, or every patient has one, against a grid over the mean and tau."""

import numpy as np
import pytest
from numeric_specs import spec_of
from pytest import approx
from scipy import special, stats

import borrowspec

HERMITE = np.polynomial.hermite_e.hermegauss(24)
EFFECTS, STEP = np.linspace(-36, 24, 301, retstep=True)
SIZE = {"binomial": "n", "poisson": "exposure"}
CORNER = -2


def panels(*edges):
    nodes, weights = np.polynomial.legendre.leggauss(12)
    halves = np.diff(edges)[:, None] / 2
    return (np.array(edges[:-1])[:, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()


def over_means(law):
    """Nodes and masses out to 1e12, with an edge at the Laplace prior's corner."""
    t, weights = panels(*np.arange(-28, -4, 1.5), *np.arange(-4, 4, 0.25), *np.arange(4, 28.1, 1.5))
    mu = CORNER + 2 * np.sinh(t)
    return mu, weights * 2 * np.cosh(t) * law.pdf(mu)


def over_taus(law, *edges):
    tau, weights = panels(*edges)
    return tau, weights * law.pdf(tau)


def chance(kind, events, size, effect):
    if kind == "binomial":
        logs = events * special.log_expit(effect) + (size - events) * special.log_expit(-effect)
        return special.comb(size, events) * np.exp(logs)
    log_mean = np.log(size) + np.minimum(effect, 50)
    return np.exp(events * log_mean - np.exp(log_mean)) / special.factorial(events)


def given(kind, events, size, mu, tau):
    """The chance of a count for each mean, at one tau."""
    if tau < 0.35:
        return chance(kind, events, size, mu[:, None] + tau * HERMITE[0]) @ HERMITE[1] / np.sqrt(2 * np.pi)
    if kind == "binomial" and events == size:
        return given(kind, 0, size, -mu, tau)
    standard = (EFFECTS - mu[:, None]) / tau
    if events:
        return np.exp(-(standard**2) / 2) @ chance(kind, events, size, EFFECTS) * STEP / tau / np.sqrt(2 * np.pi)
    # By parts, with the rate at which the chance of no event falls as the effect rises.
    hazard = size * (special.expit(EFFECTS) if kind == "binomial" else np.exp(EFFECTS))
    return special.ndtr(standard) @ (hazard * chance(kind, 0, size, EFFECTS)) * STEP


class Grid:
    """The posterior masses of tau (rows) and the mean (columns)."""

    def __init__(self, kind, studies, means, taus):
        self.kind, self.mu, self.tau = kind, means[0], taus[0]
        self.masses = np.outer(taus[1], means[1])
        for study in studies:
            self.masses *= self.chances(*study)
        self.masses /= self.masses.sum()

    def chances(self, events, size):
        return np.array([given(self.kind, events, size, self.mu, tau) for tau in self.tau])

    def predictive(self, events, size):
        return (self.masses * self.chances(events, size)).sum()


MEANS = {
    "normal": ({"normal": {"mean": -2, "sd": 2}}, stats.norm(-2, 2)),
    "vague": ({"normal": {"mean": 0, "sd": 100}}, stats.norm(0, 100)),
    "t": ({"student_t": {"df": 3, "location": -2, "scale": 2}}, stats.t(3, -2, 2)),
    "Cauchy": ({"cauchy": {"location": 0, "scale": 2.5}}, stats.cauchy(0, 2.5)),
    "Laplace": ({"laplace": {"location": CORNER, "scale": 2}}, stats.laplace(CORNER, 2)),
}
SLAB = over_taus(stats.laplace(0.5, 0.3), 0, 0.5, 1.5, 3)
HETEROGENEITIES = {
    "none": ({"point": 0}, (np.zeros(1), np.ones(1))),
    "half-normal": ({"half_normal": {"scale": 0.5}}, over_taus(stats.halfnorm(scale=0.5), 0, 0.5, 1.5, 3, 5)),
    "spike and slab": (
        {
            "components": {
                "spike": {"weight": 0.3, "point": 0},
                "slab": {"laplace": {"location": 0.5, "scale": 0.3}, "truncate": [0, 3]},
            }
        },
        (np.append(0, SLAB[0]), np.append(0.3, 0.7 * SLAB[1] / SLAB[1].sum())),
    ),
}
NO_EVENTS, ONLY_EVENTS = [(0, 30), (0, 40)], [(30, 30), (12, 12)]


def prior_of(kind, studies, mean, heterogeneity):
    rows = [{"study": str(i), "events": events, SIZE[kind]: size} for i, (events, size) in enumerate(studies)]
    return {"meta_analysis": {"studies": rows, "mean": mean, "heterogeneity": heterogeneity}}


def analysed(kind, studies, mean, heterogeneity, counts):
    """What the product gives for a new trial of size 50 with each of these counts, and the grid."""
    (mean, law), (heterogeneity, taus) = MEANS[mean], HETEROGENEITIES[heterogeneity]
    spec = spec_of(
        likelihood={kind: {SIZE[kind]: 50}},
        prior=prior_of(kind, studies, mean, heterogeneity),
        scenarios={f"with_{events}": {"events": events} for events in counts},
    )
    return borrowspec.load(spec).analyze(), Grid(kind, studies, over_means(law), taus)


@pytest.mark.parametrize(
    ("studies", "mean", "heterogeneity", "counts"),
    [
        (NO_EVENTS, "t", "spike and slab", (0, 2)),
        (NO_EVENTS, "Laplace", "half-normal", (2,)),
        (NO_EVENTS, "vague", "none", (0, 2)),
        (ONLY_EVENTS, "Cauchy", "half-normal", (50, 45)),
    ],
)
def test_the_chance_of_a_new_count(studies, mean, heterogeneity, counts):
    output, grid = analysed("binomial", studies, mean, heterogeneity, counts)
    for events in counts:
        expected = np.log(grid.predictive(events, 50))
        assert output["results"][f"with_{events}"]["log_predictive"] == approx(expected, abs=1e-8)
    assert output["prior"]["mean"] == approx(grid.predictive(1, 1), abs=1e-8)


def test_a_cauchy_mean_with_a_half_cauchy_heterogeneity():
    """The value is that of `Grid` with the edges 0 and geomspace(0.25, 1e10, 24) for tau, which is slow to sum."""
    prior = prior_of("binomial", NO_EVENTS, MEANS["Cauchy"][0], {"half_cauchy": {"scale": 0.5}})
    spec = spec_of(likelihood={"binomial": {"n": 50}}, prior=prior, scenarios={"none": {"events": 0}})
    found = borrowspec.load(spec).analyze()["results"]["none"]["log_predictive"]
    assert found == approx(-0.142227588042, abs=1e-8)


@pytest.mark.parametrize(("scale", "exists"), [(0.4, True), (2, False)])
def test_the_mean_of_one_over_a_rate_is_left_to_the_prior_of_the_mean(scale, exists):
    prior = prior_of("poisson", NO_EVENTS, {"laplace": {"location": CORNER, "scale": scale}}, {"point": 0.5})
    spec = spec_of(likelihood={"poisson": {"exposure": 50}}, prior=prior, derived={"wait": "1 / theta"})
    found = borrowspec.load(spec).analyze()["prior"]["derived"]["wait"]["mean"]
    if exists:
        grid = Grid("poisson", NO_EVENTS, over_means(stats.laplace(CORNER, scale)), (np.array([0.5]), np.ones(1)))
        assert found == approx((grid.masses * np.exp(np.minimum(-grid.mu, 100) + 0.5**2 / 2)).sum(), rel=1e-7)
    else:
        assert found is None


def test_a_rate_has_the_moments_that_the_studies_leave_it():
    """Under a t prior, only the two studies hold the mean back. That leaves the rate a mean, but no variance."""
    output, grid = analysed("poisson", NO_EVENTS, "t", "half-normal", (2,))
    assert output["results"]["with_2"]["log_predictive"] == approx(np.log(grid.predictive(2, 50)), abs=1e-8)
    rates = np.exp(np.minimum(grid.mu, 100) + grid.tau[:, None] ** 2 / 2)
    assert output["prior"]["mean"] == approx((grid.masses * rates).sum(), rel=1e-7)
    assert output["prior"]["variance"] is None
