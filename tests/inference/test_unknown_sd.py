"""Normal observations with an unknown sd, against the t distribution and against sums on plain grids."""

from functools import cached_property

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_simpson, quad
from scipy.interpolate import CubicSpline
from scipy.special import softmax

import borrowspec

LOG_NORMAL = {"log_normal": {"mean": 1, "sd": 0.6}}
ROBUST = {
    "components": {
        "history": {"role": "historical", "weight": 0.7, "normal": {"mean": 1, "sd": 0.5}},
        "vague": {"role": "protective", "normal": {"mean": 1, "sd": "likelihood.sd"}},
    }
}


def one_arm(prior, sigma, data, **more):
    return {
        "borrowspec": 1,
        "hyperparameters": {"sigma": sigma, **more.pop("hyperparameters", {})},
        "likelihood": {"normal": {"n": 10, "sd": "sigma"}},
        "prior": prior,
        "success": ["P(theta > 0) > 0.975"],
        "scenarios": {"seen": data},
        **more,
    }


def two_arms(priors, hyperparameters, data, sds=("sigma", "sigma"), **more):
    arms = zip(("treatment", "control"), priors, sds, strict=True)
    return {
        "borrowspec": 1,
        "parameter": {"name": "delta", "contrast": "difference"},
        "hyperparameters": hyperparameters,
        "arms": {name: {"likelihood": {"normal": {"n": 10, "sd": sd}}, "prior": prior} for name, prior, sd in arms},
        "success": ["P(delta > 0) > 0.975"],
        "scenarios": {"seen": dict(zip(("treatment", "control"), data, strict=True))},
        **more,
    }


def seen(spec):
    return borrowspec.load(spec).analyze()["results"]["seen"]


def observations(estimate, n, sd=0.0):
    """Some numbers with this mean and this sample sd."""
    return estimate + sd * stats.zscore(np.arange(n), ddof=1) if n > 1 else np.full(n, float(estimate))


class Joint:
    """Prior times likelihood on a grid of sigma (rows) and theta (columns), from the observations one by one."""

    def __init__(self, prior, sigma_prior, data, thetas=(-40, 40), sigmas=(0.05, 200)):
        self.theta, self.step = np.linspace(*thetas, 4001, retstep=True)
        log_sigma, log_step = np.linspace(*np.log(sigmas), 300, retstep=True)
        self.sigma = np.exp(log_sigma)[:, None]
        self.sigma_weights = sigma_prior(self.sigma) * self.sigma * log_step
        values = observations(**data)
        squares = ((values[:, None] - self.theta) ** 2).sum(0)
        self.likelihood = np.exp(-squares / (2 * self.sigma**2)) / (np.sqrt(2 * np.pi) * self.sigma) ** len(values)
        self.masses = self.under(prior)

    def under(self, prior):
        return self.sigma_weights * prior(self.theta, self.sigma) * self.likelihood * self.step

    @cached_property
    def total(self):
        return self.masses.sum()

    def mean(self, values):
        return (self.masses * values).sum() / self.total

    def cdf(self, x):
        return CubicSpline(self.theta, cumulative_simpson(self.masses.sum(0), initial=0) / self.total)(x)

    def assert_summary(self, summary):
        mean = self.mean(self.theta)
        assert summary["mean"] == pytest.approx(mean, abs=1e-7)
        assert summary["variance"] == pytest.approx(self.mean((self.theta - mean) ** 2), rel=1e-6)
        ends = [summary[key] for key in ("lower", "median", "upper")]
        assert self.cdf(ends) == pytest.approx([0.025, 0.5, 0.975], abs=2e-7)


def log_normal(sigma):
    return stats.lognorm.pdf(sigma, 0.6, scale=np.e)


def history(theta, sigma):
    return stats.norm.pdf(theta, 1, 0.5) + 0 * sigma


def vague(theta, sigma):
    return stats.norm.pdf(theta, 1, sigma)


def robust(theta, sigma):
    return 0.7 * history(theta, sigma) + 0.3 * vague(theta, sigma)


@pytest.mark.parametrize("n", [2, 3, 4, 12, 100_000])
def test_flat_priors_give_the_t_distribution_with_the_moments_that_it_has(n):
    spec = one_arm("flat", "reference", {"estimate": 1.5, "sd": 2, "n": n}, derived={"odds": "exp(theta)"})
    result = seen(spec)
    t = stats.t(n - 1, 1.5, 2 / np.sqrt(n))
    posterior = result["posterior"]
    assert [posterior["lower"], posterior["upper"]] == pytest.approx(t.interval(0.95), rel=1e-7)
    assert result["criteria"][0]["probability"] == pytest.approx(t.sf(0), abs=1e-9)
    assert posterior["mean"] == (pytest.approx(1.5) if n > 2 else None)
    assert posterior["variance"] == (pytest.approx(t.var(), rel=1e-7) if n > 3 else None)
    assert result["derived"]["odds"]["mean"] is None
    assert result["log_predictive"] is None
    sigma = result["hyperparameters"]["sigma"]
    assert sigma["median"] == pytest.approx(2 * np.sqrt((n - 1) / stats.chi2.median(n - 1)), rel=1e-7)
    assert (sigma["mean"] is None, sigma["variance"] is None) == (n <= 2, n <= 3)


def test_the_far_tails_of_the_cauchy_posterior_of_a_batch():
    model = borrowspec.load(one_arm("flat", "reference", {"estimate": 0, "sd": 1}))
    sds = np.array([1e-6, 1, 1e6])
    posterior = model.posterior(estimate=0, sd=sds, n=2)
    points = np.array([[0.1], [30], [3e3], [3e5]])
    expected = np.broadcast_to(stats.cauchy.sf(points), (4, 3))
    assert posterior.sf(points * sds / np.sqrt(2)) == pytest.approx(expected, abs=1e-9)


def test_a_shared_sd_gives_the_pooled_t_test():
    data = [{"estimate": 3, "sd": 2, "n": 4}, {"estimate": 1, "n": 1}]
    result = seen(two_arms(["flat", "flat"], {"sigma": "reference"}, data))
    t = stats.t(3, 2, 2 * np.sqrt(1 / 4 + 1))
    assert result["criteria"][0]["probability"] == pytest.approx(t.sf(0), abs=1e-9)
    assert result["posterior"]["variance"] == pytest.approx(t.var(), rel=1e-7)


def test_an_sd_for_each_arm_gives_the_behrens_fisher_distribution():
    data = [{"estimate": 3, "sd": 2, "n": 4}, {"estimate": 1, "sd": 5, "n": 7}]
    spec = two_arms(["flat", "flat"], {"s1": "reference", "s2": "reference"}, data, sds=("s1", "s2"))
    result = seen(spec)
    treatment, control = stats.t(3, 3, 1), stats.t(6, 1, 5 / np.sqrt(7))
    expected, _ = quad(lambda x: control.pdf(x) * treatment.sf(x), -np.inf, np.inf, epsabs=1e-11)
    assert result["criteria"][0]["probability"] == pytest.approx(expected, abs=1e-8)
    assert result["posterior"]["variance"] == pytest.approx(treatment.var() + control.var(), rel=1e-7)
    assert list(result["hyperparameters"]) == ["s1", "s2"]


@pytest.mark.parametrize("data", [{"estimate": 2, "sd": 3, "n": 6}, {"estimate": 9, "sd": 1, "n": 25}])
def test_a_robust_mixture_whose_vague_component_has_the_unknown_sd(data):
    output = borrowspec.load(one_arm(ROBUST, LOG_NORMAL, data)).analyze()
    result = output["results"]["seen"]
    joint = Joint(robust, log_normal, data)
    joint.assert_summary(result["posterior"])
    assert result["log_predictive"] == pytest.approx(np.log(joint.total), abs=1e-8)
    assert result["hyperparameters"]["sigma"]["mean"] == pytest.approx(joint.mean(joint.sigma), rel=1e-7)
    # In the second case history has next to no weight, and its own posterior wants a much larger sd.
    alone = Joint(history, log_normal, data)
    alone.assert_summary(result["components"]["history"])
    assert result["components"]["history"]["posterior_weight"] == pytest.approx(0.7 * alone.total / joint.total)
    without = Joint(vague, log_normal, data)
    assert result["borrowing"]["estimate_without_borrowing"] == pytest.approx(without.mean(without.theta), abs=1e-7)

    def below(sigma):
        se = sigma / np.sqrt(data["n"])
        chances = stats.norm.cdf(data["estimate"], 1, np.hypot(se, [0.5, sigma]))
        return log_normal(sigma) * (chances @ [0.7, 0.3])

    assert result["conflict"]["below"] == pytest.approx(quad(below, 0, np.inf, epsabs=1e-11)[0], abs=1e-8)
    repeat = stats.norm.cdf(data["estimate"], joint.theta, joint.sigma / np.sqrt(data["n"]))
    assert result["posterior_predictive"]["below"] == pytest.approx(joint.mean(repeat), abs=1e-6)
    assert output["prior"]["variance"] == pytest.approx(0.7 * 0.25 + 0.3 * np.exp(2 + 2 * 0.36), rel=1e-7)
    assert output["prior"]["hyperparameters"]["sigma"]["median"] == pytest.approx(np.e)


def test_both_modes_count_where_the_data_are_either_in_conflict_or_noisy():
    data = {"estimate": 13.1, "sd": 1, "n": 40}
    joint = Joint(lambda theta, _: stats.norm.pdf(theta, 0, 0.95), lambda sigma: 1 / sigma, data, (-8, 18))
    # The valley between the modes is deep, and each holds a good share.
    density = joint.masses.sum(0)
    assert density[np.searchsorted(joint.theta, 10)] < 1e-3 * density.max()
    assert 0.01 < joint.cdf(10) < 0.99
    result = seen(one_arm({"normal": {"mean": 0, "sd": 0.95}}, "reference", data))
    joint.assert_summary(result["posterior"])
    assert result["hyperparameters"]["sigma"]["mean"] == pytest.approx(joint.mean(joint.sigma), rel=1e-7)


def test_a_light_and_narrow_second_mode_is_much_of_the_variance():
    n, sd, prior_sd = 2400, 2000, 600
    log_sigma = np.linspace(7, 13, 20_001)
    errors = np.exp(2 * log_sigma) / n
    shares = prior_sd**2 / (prior_sd**2 + errors)
    estimates = np.linspace(76_000, 80_000, 41)[:, None]
    logs = -(n - 1) * (log_sigma + sd**2 / (2 * n * errors))
    weights = softmax(logs + stats.norm.logpdf(estimates, 0, np.sqrt(errors + prior_sd**2)), axis=1)
    means = (weights * shares * estimates).sum(1, keepdims=True)
    variances = (weights * (shares * errors + (shares * estimates - means) ** 2)).sum(1)
    noisy = weights[:, log_sigma > 8].sum(1)
    assert np.any((noisy > 1e-9) & (noisy < 1e-5))
    model = borrowspec.load(one_arm({"normal": {"mean": 0, "sd": prior_sd}}, "reference", {"estimate": 0, "sd": sd}))
    assert model.posterior(estimate=estimates[:, 0], sd=sd, n=n).var() == pytest.approx(variances, rel=1e-6)


def test_a_prior_without_a_conjugate_rule_and_a_mixture_on_the_sd():
    data = {"estimate": 4, "sd": 2, "n": 5}
    parts = {"usual": {"weight": 0.6, "gamma": {"shape": 20, "rate": 20}}, "other": LOG_NORMAL}
    result = seen(one_arm({"student_t": {"df": 3, "location": 0, "scale": 1}}, {"components": parts}, data))
    joint = Joint(
        lambda theta, _: stats.t.pdf(theta, 3),
        lambda sigma: 0.6 * stats.gamma.pdf(sigma, 20, scale=1 / 20) + 0.4 * log_normal(sigma),
        data,
    )
    joint.assert_summary(result["posterior"])
    assert result["log_predictive"] == pytest.approx(np.log(joint.total), abs=1e-8)


def test_a_discrete_sd_and_a_point_mass():
    data = {"estimate": 1.2, "sd": 2, "n": 8}
    prior = {"components": {"null": {"weight": 0.5, "point": 0}, "effect": {"normal": {"mean": 0, "sd": 2}}}}
    sigma = {"discrete": {"values": [1, 3], "weights": [0.25, 0.75]}, "threshold": 3}
    result = seen(one_arm(prior, sigma, data))
    values = observations(**data)
    chances = np.array(
        [
            [weight * stats.multivariate_normal.pdf(values, cov=sd**2 * np.eye(8) + spread) for spread in (0, 4)]
            for sd, weight in ((1, 0.25), (3, 0.75))
        ]
    )
    assert result["log_predictive"] == pytest.approx(np.log(chances.sum() / 2))
    assert result["components"]["null"]["posterior_weight"] == pytest.approx(chances[:, 0].sum() / chances.sum())
    assert result["hyperparameters"]["sigma"]["threshold"]["joint"] == pytest.approx(chances[1].sum() / chances.sum())
    assert result["posterior"]["median"] == 0


def test_a_hyperparameter_of_the_prior_beside_the_unknown_sd():
    data = {"estimate": 3, "sd": 2, "n": 6}
    prior = {"normal": {"mean": 1, "sd": 0.5}, "link": {"sd": "tau"}}
    result = seen(one_arm(prior, LOG_NORMAL, data, hyperparameters={"tau": {"half_normal": {"scale": 1}}}))
    taus = np.linspace(-9, 9, 181)[:, None]

    def averaged(factor):
        terms = 0.1 * stats.norm.pdf(taus) * factor
        return lambda theta, _: (terms * stats.norm.pdf(theta, 1, np.hypot(0.5, taus))).sum(0)

    joint = Joint(averaged(1), log_normal, data)
    joint.assert_summary(result["posterior"])
    tau = result["hyperparameters"]["tau"]
    assert tau["variance"] + tau["mean"] ** 2 == pytest.approx(joint.under(averaged(taus**2)).sum() / joint.total)


def test_a_weight_that_depends_on_the_sd():
    data = {"estimate": 2, "sd": 3, "n": 6}
    parts = ROBUST["components"]
    prior = {"components": {**parts, "history": {**parts["history"], "weight": "1 / (1 + sigma)"}}}
    result = seen(one_arm(prior, LOG_NORMAL, data))
    joint = Joint(
        lambda theta, sigma: (history(theta, sigma) + sigma * vague(theta, sigma)) / (1 + sigma), log_normal, data
    )
    joint.assert_summary(result["posterior"])
    part = Joint(lambda theta, sigma: history(theta, sigma) / (1 + sigma), log_normal, data)
    component = result["components"]["history"]
    part.assert_summary(component)
    assert component["posterior_weight"] == pytest.approx(part.total / joint.total)
    assert component["prior_weight"] == pytest.approx(quad(lambda x: log_normal(x) / (1 + x), 0, np.inf)[0])


def test_two_nuisance_parameters_one_of_them_shared():
    data = [{"estimate": 3, "sd": 2, "n": 5}, {"estimate": 1, "sd": 3, "n": 4}]
    hyperparameters = {"sigma": LOG_NORMAL, "ratio": {"log_normal": {"mean": 0, "sd": 0.3}}}
    prior = {"normal": {"mean": 1, "sd": 4}}
    result = seen(two_arms([prior, prior], hyperparameters, data, sds=("sigma * ratio", "sigma")))
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    sigma, ratio = np.exp(1 + 0.6 * nodes)[:, None], np.exp(0.3 * nodes)
    masses = np.outer(weights, weights) / (2 * np.pi)
    means, variances = [], []
    for arm, sd in zip(data, (sigma * ratio, sigma), strict=True):
        variances.append(1 / (1 / 16 + arm["n"] / sd**2))
        means.append(variances[-1] * (1 / 16 + arm["n"] * arm["estimate"] / sd**2))
        # Prior times likelihood over the posterior, all at 0.
        logs = sum(stats.norm.logpdf(value, 0, sd) for value in observations(**arm)) + stats.norm.logpdf(0, 1, 4)
        masses = masses * np.exp(logs - stats.norm.logpdf(0, means[-1], np.sqrt(variances[-1])))
    chance = (masses * stats.norm.sf(0, means[0] - means[1], np.sqrt(sum(variances)))).sum() / masses.sum()
    assert result["criteria"][0]["probability"] == pytest.approx(chance, abs=1e-8)
    assert result["log_predictive"] == pytest.approx(np.log(masses.sum()), abs=1e-7)
    assert result["arms"]["control"]["log_predictive"] is None


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ({"normal": {"mean": 0, "sd": 2}}, stats.norm(0, 2)),
        ({"student_t": {"df": 4, "location": 0, "scale": 2}}, stats.t(4, 0, 2)),
    ],
)
def test_one_observation_under_a_prior_that_lets_the_sd_reach_zero(prior, density):
    result = seen(one_arm(prior, {"half_normal": {"scale": 1}}, {"estimate": 1.5, "n": 1}))
    noise, weights = np.polynomial.hermite_e.hermegauss(60)

    def predictive(sigma):
        return stats.halfnorm.pdf(sigma) * (weights @ density.pdf(1.5 + sigma * noise)) / np.sqrt(2 * np.pi)

    assert result["log_predictive"] == pytest.approx(np.log(quad(predictive, 0, 9)[0]), abs=1e-6)


def test_an_error_too_small_for_a_float_to_integrate_is_not_passed_over():
    prior = {"student_t": {"df": 4, "location": 0, "scale": 1e9}}
    with pytest.raises(borrowspec.AccuracyError, match="shift the origin"):
        seen(one_arm(prior, LOG_NORMAL, {"estimate": 1e9, "sd": 2}))


def test_no_patients_leave_every_prior_as_it_was():
    output = borrowspec.load(one_arm(ROBUST, {"half_cauchy": {"scale": 2}}, {"n": 0})).analyze()
    result = output["results"]["seen"]
    assert result["hyperparameters"]["sigma"]["median"] == pytest.approx(2)
    assert result["components"]["history"]["posterior_weight"] == pytest.approx(0.7)
    assert result["log_predictive"] == pytest.approx(0, abs=1e-9)
    assert result["posterior"]["upper"] == pytest.approx(output["prior"]["upper"])
    assert output["prior"]["mean"] is None


def test_a_tipping_point_and_a_sensitivity_analysis_under_a_shared_sd():
    parts = ROBUST["components"]
    control = {"components": {**parts, "history": {**parts["history"], "weight": "w"}}}
    data = [{"estimate": 4.2, "sd": 2.5}, {"estimate": 2.4, "sd": 2}]
    spec = two_arms(["flat", control], {"sigma": LOG_NORMAL}, data, constants={"w": 0.5}, sensitivity={"w": [0, 1]})
    output = borrowspec.load(spec).analyze()
    (point,) = output["results"]["seen"]["tipping"]["w"]
    assert [step["results"]["seen"]["success"] for step in output["sensitivity"]["w"]] == [False, True]
    at_point = borrowspec.load(spec, constants={"w": point}).posterior(treatment=data[0], control=data[1])
    assert at_point.sf(0) == pytest.approx(0.975, abs=1e-7)


def test_patients_give_what_their_summary_gives():
    rows = [{"outcome": 1e9 + value} for value in (1, 2, 6)]
    spec = one_arm("flat", "reference", {"patients": rows})
    assert seen(spec)["data"] == pytest.approx({"estimate": 1e9 + 3, "n": 3, "sd": np.sqrt(7)}, rel=1e-12)
    assert seen(one_arm("flat", LOG_NORMAL, {"patients": rows[:1]}))["data"] == {"estimate": 1e9 + 1, "n": 1}


def test_a_meta_analysis_of_sds_from_a_table(tmp_path):
    table = tmp_path / "sds.csv"
    table.write_text("study,sd,n\nA,2.0,4\nB,3.5,12\nC,2.6,2\n")
    sigma = {"meta_analysis": {"studies": str(table), "mean": "flat", "heterogeneity": {"point": 0.3}}}
    prior = borrowspec.load(one_arm("flat", sigma, {"estimate": 1, "sd": 2})).analyze()["prior"]
    # With a known heterogeneity, a new study's log sd is normal around the studies' mean.
    mean = np.linspace(-4, 6, 1001)[:, None]
    noise, weights = np.polynomial.hermite_e.hermegauss(80)
    variances = np.exp(2 * (mean + 0.3 * noise))
    masses = np.ones(len(mean))
    for sd, n in ((2.0, 4), (3.5, 12), (2.6, 2)):
        masses *= (stats.chi2.pdf((n - 1) * sd**2 / variances, n - 1) / variances) @ weights
    summary = prior["hyperparameters"]["sigma"]
    assert masses @ stats.norm.cdf(np.log(summary["upper"]), mean[:, 0], 0.3) / masses.sum() == pytest.approx(0.975)
    first = summary["meta_analyses"][0]["studies"][0]["observed"]
    assert [first["upper"], first["lower"]] == pytest.approx(2 * np.sqrt(3 / np.array(stats.chi2.interval(0.95, 3))))


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_under_the_conjugate_prior_of_mean_and_variance_is_t(seed):
    random = np.random.default_rng(seed)
    shape, scale, worth = random.uniform(0.6, 5), 10 ** random.uniform(-4, 4), 10 ** random.uniform(-2, 2)
    spec = one_arm({"normal": {"mean": 0, "variance": f"sigma / {worth}"}}, None, {"n": 0})
    spec["hyperparameters"]["sigma"] = {"inverse_gamma": {"shape": shape, "scale": scale}}
    spec["likelihood"]["normal"]["sd"] = "sqrt(sigma)"
    n = random.integers(2, 300, 6)
    estimate, sd = random.normal(0, 5 * np.sqrt(scale), 6), np.sqrt(scale) * random.lognormal(0, 1, 6)
    posterior = borrowspec.load(spec).posterior(estimate=estimate, sd=sd, n=n)
    squares = 2 * scale + (n - 1) * sd**2 + n * worth / (n + worth) * estimate**2
    df = 2 * shape + n
    t = stats.t(df, n * estimate / (n + worth), np.sqrt(squares / df / (n + worth)))
    assert posterior.cdf(t.ppf(0.01)) == pytest.approx(0.01, abs=1e-8)
    assert posterior.var() == pytest.approx(t.var(), rel=1e-7)


def test_data_at_a_look_are_judged_by_its_rule():
    looks = [{"size": 4, "success": ["P(theta > 0) > 0.99"]}]
    result = seen(one_arm("flat", "reference", {"look": 1, "estimate": 5, "sd": 2}, looks=looks))
    assert result["criteria"][0]["probability"] == pytest.approx(stats.t.cdf(5, 3))
    assert result["decision"] == "go"


NORMAL = {"normal": {"mean": 0, "sd": 2}}
USUAL = {"estimate": 1, "sd": 2}
MISTAKES = {
    "have no sample 'sd'": one_arm(NORMAL, LOG_NORMAL, {"estimate": 1, "sd": 2, "n": 1}),
    "sample 'sd' is missing": one_arm(NORMAL, LOG_NORMAL, {"estimate": 1}),
    "'se' is no part of normal data with an unknown sd": one_arm(NORMAL, LOG_NORMAL, {"estimate": 1, "se": 2}),
    "n = 1 leave the posterior of 'sigma' improper": one_arm(NORMAL, "reference", {"estimate": 1, "n": 1}),
    "n = 0 leave the posterior of 'sigma' improper": one_arm(NORMAL, "reference", {"n": 0}),
    "sd = 0 leave the posterior of 'sigma' improper": one_arm(
        NORMAL, {"half_normal": {"scale": 1}}, {**USUAL, "sd": 0}
    ),
    "reaches beyond the range of 'sigma'": one_arm(NORMAL, NORMAL, USUAL),
    "needs a prior": one_arm(NORMAL, {"maximize": {"lower": 1, "upper": 2}}, USUAL),
    "cannot be a component": one_arm(NORMAL, {"components": {"only": "reference"}}, USUAL),
    "may be 'reference'": one_arm("reference", LOG_NORMAL, USUAL),
    "'flat' is no prior of an sd": one_arm(NORMAL, "flat", USUAL),
    "cannot depend on the current data": one_arm(NORMAL, {"half_normal": {"scale": "data.n"}}, USUAL),
    "moves with the nuisance parameter": one_arm({"uniform": {"lower": 0, "upper": "sigma"}}, LOG_NORMAL, USUAL),
    "this is uncertain": one_arm(NORMAL, LOG_NORMAL, USUAL, probabilities={"large": "theta > likelihood.sd"}),
    "at least 2": one_arm(
        NORMAL,
        {"meta_analysis": {"mean": "flat", "heterogeneity": LOG_NORMAL, "studies": [{"study": "A", "sd": 2, "n": 1}]}},
        USUAL,
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused(message):
    with pytest.raises(borrowspec.SpecError, match=message):
        borrowspec.load(MISTAKES[message])
