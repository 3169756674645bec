"""Each built-in structure against its definition, by quadrature of prior times likelihood with no conjugate algebra."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from scipy import optimize, special, stats

import borrowspec
from borrowspec.spec.library import built_in, read_structure, unused_names


@dataclass(frozen=True)
class Setting:
    """A likelihood, on a grid of its working scale."""

    key: str
    planned: dict
    data: dict
    history: dict
    other: dict
    informative: dict
    z: np.ndarray

    @property
    def theta(self):
        return {"normal": self.z, "binomial": special.expit(self.z), "poisson": np.exp(np.minimum(self.z, 50))}[
            self.key
        ]

    @property
    def slope(self):
        return {"normal": 1.0, "binomial": self.theta * special.expit(-self.z), "poisson": self.theta}[self.key]

    def log_likelihood(self, data, theta=None):
        theta = self.theta if theta is None else theta
        if self.key == "normal":
            return stats.norm.logpdf(data["estimate"], theta, data["se"])
        if self.key == "binomial":
            return stats.binom.logpmf(data["events"], data["n"], theta)
        return stats.poisson.logpmf(data["events"], theta * data["exposure"])

    def integral(self, values):
        return np.sum(values, axis=-1) * (self.z[1] - self.z[0])

    def normalised(self, values):
        return values / self.integral(values)[..., None]

    def density(self, law):
        return law.pdf(self.theta) * self.slope

    @property
    def law(self):
        return {"normal": stats.norm(2, 0.7), "binomial": stats.beta(12, 28), "poisson": stats.gamma(20, scale=0.04)}[
            self.key
        ]

    @property
    def protective(self):
        mean = self.law.mean()
        laws = {"normal": stats.norm(mean, 5), "binomial": stats.uniform(), "poisson": stats.expon(scale=abs(mean))}
        return self.density(laws[self.key])

    def powered(self, power):
        """The initial prior is flat, uniform or Jeffreys'."""
        initial = self.slope / (np.sqrt(self.theta) if self.key == "poisson" else 1)
        return self.normalised(initial * np.exp(np.multiply.outer(power, self.log_likelihood(self.history))))

    def predictive(self, prior):
        return self.integral(prior * np.exp(self.log_likelihood(self.data)))

    def linked(self, precisions, weights):
        """The informative prior, convolved with a mixture of normals."""
        offsets = self.z - self.z[len(self.z) // 2]
        kernel = weights @ stats.norm.pdf(offsets, scale=np.asarray(precisions)[:, None] ** -0.5)
        return np.convolve(self.density(self.law), kernel, "same") * (self.z[1] - self.z[0])


NORMAL = Setting(
    "normal",
    {"sd": 5, "n": 25},
    {"estimate": -0.4, "se": 1},
    {"estimate": 2, "se": 0.7},
    {"estimate": 0.8, "se": 1.1},
    {"normal": {"mean": 2, "sd": 0.7}},
    np.linspace(-60, 60, 4001),
)
BINOMIAL = Setting(
    "binomial",
    {"n": 30},
    {"events": 16, "n": 30},
    {"events": 18, "n": 60},
    {"events": 17, "n": 40},
    {"beta": {"a": 12, "b": 28}},
    np.linspace(-30, 30, 4001),
)
POISSON = Setting(
    "poisson",
    {"exposure": 15},
    {"events": 22, "exposure": 15},
    {"events": 20, "exposure": 25},
    {"events": 14, "exposure": 12},
    {"gamma": {"shape": 20, "rate": 25}},
    np.linspace(-50, 50, 6001),
)
each_likelihood = pytest.mark.parametrize("s", [NORMAL, BINOMIAL, POISSON], ids=lambda s: s.key)


def load(s, name, inputs):
    prior = {"structure": {"use": name, "with": inputs}}
    return borrowspec.load({"borrowspec": 1, "likelihood": {s.key: s.planned}, "prior": prior})


def posterior(s, name, inputs):
    return load(s, name, inputs).posterior(**s.data)


def result(s, name, inputs):
    return load(s, name, inputs).analyze(s.data)["results"]["observed"]


def assert_agrees(s, found, prior, tolerance=1e-7):
    density = s.normalised(prior * np.exp(s.log_likelihood(s.data)))
    mean = s.integral(density * s.theta)
    sd = np.sqrt(s.integral(density * (s.theta - mean) ** 2))
    assert found.mean() == pytest.approx(mean, abs=tolerance * sd)
    assert np.sqrt(found.var()) == pytest.approx(sd, rel=tolerance)


def legendre(low, high, count=60):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return low + (high - low) * (nodes + 1) / 2, weights * (high - low) / 2


def gamma_nodes(shape, rate):
    logs = np.linspace(-9, 3.5, 100)
    return np.exp(logs), stats.gamma.pdf(np.exp(logs), shape, scale=1 / rate) * np.exp(logs) * (logs[1] - logs[0])


def test_the_library_is_complete_and_each_entry_explains_itself():
    untested = set(built_in()) - {name.removeprefix("test_") for name in globals()} - {"discount_function"}
    # That has a file of its own, and those for groups are in test_baskets.py.
    assert len(untested) == 5 and all(name.startswith(("exchangeable", "exnex")) for name in untested)
    assert len(built_in()) == 18
    for path in built_in().values():
        definition = read_structure(path)
        assert definition.description and definition.source
        assert all(entry.description for entry in definition.inputs.values())
        assert not list(unused_names(definition))


@each_likelihood
def test_robust_mixture(s):
    found = posterior(s, "robust_mixture", {"informative": s.informative, "historical_weight": 0.7})
    assert_agrees(s, found, 0.7 * s.density(s.law) + 0.3 * s.protective)


def test_a_robust_mixture_centres_on_the_mean_of_a_mixture():
    parts = {"a": {"weight": 0.25, "normal": {"mean": 0, "sd": 1}}, "b": {"normal": {"mean": 4, "sd": 2}}}
    found = posterior(NORMAL, "robust_mixture", {"informative": {"components": parts}, "historical_weight": 0.6})
    a, b, vague = (NORMAL.density(stats.norm(*moments)) for moments in ((0, 1), (4, 2), (3, 5)))
    assert_agrees(NORMAL, found, 0.15 * a + 0.45 * b + 0.4 * vague)


@each_likelihood
def test_commensurate(s):
    found = posterior(s, "commensurate", {"historical": s.informative, "precision": {"gamma": {"shape": 3, "rate": 2}}})
    assert_agrees(s, found, s.linked(*gamma_nodes(3, 2)))


@each_likelihood
def test_spike_and_slab(s):
    precision = {"discrete": {"values": [0.5, 6], "weights": [0.25, 0.75]}}
    found = posterior(s, "spike_and_slab", {"historical": s.informative, "spike_weight": 0.3, "precision": precision})
    assert_agrees(s, found, 0.3 * s.density(s.law) + 0.7 * s.linked([0.5, 6], np.array([0.25, 0.75])))


def test_an_input_prior_may_bring_a_threshold():
    s, precision = NORMAL, {"discrete": {"values": [0.5, 6], "weights": [0.25, 0.75]}, "threshold": 1}
    found = result(s, "spike_and_slab", {"historical": s.informative, "spike_weight": 0.3, "precision": precision})
    spike, loose, tight = stats.norm.pdf(-0.4, 2, np.sqrt(1.49 + np.array([0, 2, 1 / 6]))) * [0.3, 0.175, 0.525]
    assert found["components"]["spike"]["posterior_weight"] == pytest.approx(spike / (spike + loose + tight))
    assert found["hyperparameters"]["kappa"]["threshold"]["conditional"] == pytest.approx(tight / (loose + tight))


@each_likelihood
def test_finite_spike(s):
    slab = {"slab_lower": 0.1, "slab_upper": 2}
    found = posterior(
        s, "finite_spike", {"historical": s.informative, "spike_weight": 0.3, "spike_precision": 50, **slab}
    )
    nodes, weights = legendre(0.1, 2)
    assert_agrees(s, found, s.linked([50, *nodes], np.append(0.3, 0.7 * weights / 1.9)))


@each_likelihood
def test_power_prior(s):
    assert_agrees(s, posterior(s, "power_prior", {"power": 0.4, **s.history}), s.powered(0.4))


@each_likelihood
def test_normalized_power_prior(s):
    found = posterior(s, "normalized_power_prior", {"power": {"beta": {"a": 4, "b": 2}}, **s.history})
    roots, weights = legendre(0, 1, 80)
    weights = weights * 2 * roots * stats.beta.pdf(roots**2, 4, 2)
    assert_agrees(s, found, weights @ s.powered(roots**2))


def test_the_power_is_uniform_by_default():
    roots, weights = legendre(0, 1, 80)
    found = posterior(BINOMIAL, "normalized_power_prior", BINOMIAL.history)
    assert_agrees(BINOMIAL, found, (weights * 2 * roots) @ BINOMIAL.powered(roots**2))


@each_likelihood
def test_empirical_bayes_power_prior(s):
    best = optimize.minimize_scalar(lambda a: -s.predictive(s.powered(a)), bounds=(0.01, 1), options={"xatol": 1e-10})
    assert 0.02 < best.x < 0.9
    assert_agrees(s, posterior(s, "empirical_bayes_power_prior", s.history), s.powered(best.x), 1e-6)


def test_empirical_bayes_pools_data_that_agree():
    found = load(NORMAL, "empirical_bayes_power_prior", NORMAL.history).posterior(estimate=2.5, se=1)
    assert found.mean() == pytest.approx((2 / 0.49 + 2.5) / (1 / 0.49 + 1))


@each_likelihood
def test_self_adapting_mixture(s):
    centre, difference = s.law.mean(), {"normal": 1.5, "binomial": 0.1, "poisson": 0.2}[s.key]
    at_centre, *rivals = np.exp(s.log_likelihood(s.data, centre + np.array([0, -difference, difference])))
    weight = at_centre / (at_centre + max(rivals))
    found = posterior(s, "self_adapting_mixture", {"informative": s.informative, "difference": difference})
    assert_agrees(s, found, weight * s.density(s.law) + (1 - weight) * s.protective)


@pytest.mark.parametrize("s", [NORMAL, BINOMIAL], ids=lambda s: s.key)
def test_elastic(s):
    if s is NORMAL:
        share = special.expit(2 - 1.5 * np.log(2.4 / np.hypot(1, 0.7) / 60**0.25))
        law = stats.norm(2, 0.7 / np.sqrt(share))
    else:
        chi_square = stats.chi2_contingency([[16, 14], [18, 42]], correction=False)[0]
        share = special.expit(2 - 1.5 * np.log(chi_square / 60**0.25))
        law = stats.beta(19 * share, 43 * share)
    assert_agrees(s, posterior(s, "elastic", {"intercept": -2, "slope": 1.5, "n": 60, **s.history}), s.density(law))


@pytest.mark.parametrize(("history", "events", "n"), [(18, 9, 30), (0, 0, 30), (18, 0, 0)])
def test_an_elastic_prior_keeps_everything_where_the_data_show_no_difference(history, events, n):
    model = load(BINOMIAL, "elastic", {"intercept": -2, "slope": 1.5, "events": history, "n": 60})
    assert model.posterior(events=events, n=n).mean() == pytest.approx((1 + history + events) / (62 + n))


MULTISOURCE = {
    "normal": ({"initial_mean": 1, "initial_sd": 6}, stats.norm(1, 6)),
    "binomial": ({}, stats.uniform()),
    "poisson": ({"initial_shape": 2, "initial_rate": 1.5}, stats.gamma(2, scale=1 / 1.5)),
}


def two_sources(*sources):
    return {f"{key}_{i + 1}": value for i, source in enumerate(sources) for key, value in source.items()}


@each_likelihood
@pytest.mark.parametrize("inclusions", [(0.3, 0.8), (1, 1), (0, 0.5)])
def test_multisource_exchangeability(s, inclusions):
    (inputs, law), sources, prior = MULTISOURCE[s.key], (s.history, s.other), 0
    for pattern in product((True, False), repeat=2):
        joint = s.density(law)
        for shared, inclusion, source in zip(pattern, inclusions, sources, strict=True):
            likelihood = np.exp(s.log_likelihood(source))
            joint = joint * (
                inclusion * likelihood if shared else (1 - inclusion) * s.integral(s.density(law) * likelihood)
            )
        prior = prior + joint
    inputs = inputs | two_sources(*sources) | {"inclusion_1": inclusions[0], "inclusion_2": inclusions[1]}
    assert_agrees(s, posterior(s, "multisource_exchangeability", inputs), prior)


@pytest.mark.parametrize(("s", "size"), [(BINOMIAL, "n"), (POISSON, "exposure")], ids=["binomial", "poisson"])
def test_sources_in_utter_conflict_are_never_both_shared(s, size):
    inputs = MULTISOURCE[s.key][0] | two_sources({"events": 1000, size: 10000}, {"events": 9000, size: 10000})
    components = result(s, "multisource_exchangeability", inputs)["components"]
    weights = {name: component["prior_weight"] for name, component in components.items()}
    assert weights == pytest.approx({"both": 0, "first": 1 / 3, "second": 1 / 3, "neither": 1 / 3})


OPINIONS = [(NORMAL, 0, 3), (NORMAL, 0, -3), (BINOMIAL, 0.2, 0.45), (POISSON, 1, 0.6)]


@pytest.mark.parametrize(("s", "null", "hope"), OPINIONS)
def test_sceptical(s, null, hope):
    prior = load(s, "sceptical", {"no_effect": null, "hoped_for": hope}).prior
    assert prior.cdf([null, hope]) == pytest.approx([0.5, 0.95 if hope > null else 0.05])


@pytest.mark.parametrize(("s", "null", "hope"), OPINIONS)
def test_enthusiastic(s, null, hope):
    prior = load(s, "enthusiastic", {"no_effect": null, "hoped_for": hope, "tail": 0.1}).prior
    assert prior.cdf([hope, null]) == pytest.approx([0.5, 0.1 if hope > null else 0.9])


def test_a_design_prior_takes_the_form_for_the_likelihood():
    history = {"structure": {"use": "power_prior", "with": {"events": 2, "n": 9, "power": 1}}}
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 5}}, "prior": {"beta": {"a": 1, "b": 1}}}
    spec |= {"success": "P(theta > 0.5) > 0.5", "design": {"priors": {"history": {"theta": history}}}}
    assert borrowspec.load(spec).design()["assurance"]["history"] == pytest.approx(stats.betabinom.sf(2, 5, 3, 8))


def test_a_normal_structure_serves_the_logistic_likelihood():
    logistic = {"treatment": {"n": 50}, "control": {"n": 50}, "approximation": "normal"}
    prior = {"structure": {"use": "power_prior", "with": {"estimate": 0.5, "se": 0.2, "power": 0.25}}}
    model = borrowspec.load({"borrowspec": 1, "likelihood": {"logistic": logistic}, "prior": prior})
    assert (model.prior.mean(), model.prior.var()) == pytest.approx((0.5, 0.16))
