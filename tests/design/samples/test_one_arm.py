"""One normal arm with an unknown sd, against the t distributions and against whole simulated trials."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import borrowspec

T_TEST = {
    "borrowspec": 1,
    "parameter": {"name": "theta", "benefit": "higher", "null_value": 0},
    "hyperparameters": {"sigma": "reference"},
    "prior": "flat",
    "success": ["P(theta > 0) > 0.975"],
}


def t_test(n, **changes):
    return borrowspec.load({**T_TEST, "likelihood": {"normal": {"n": n, "sd": "sigma"}}, **changes})


def over_sample_sd(function, n, sigma):
    sd = stats.chi(n - 1, scale=sigma / np.sqrt(n - 1))
    return integrate.quad(lambda s: function(s) * sd.pdf(s), 0, sd.isf(1e-12), epsabs=1e-11, limit=200)[0]


@pytest.mark.parametrize("n", [3, 400])
def test_flat_priors_give_the_t_tests_power(n):
    design = t_test(n, design={"truth": {"theta": [-0.1, 0, 0.6], "sigma": 2.5}, "metrics": ["success"]}).design()
    critical = stats.t.ppf(0.975, n - 1)
    for point in design["points"]:
        assert "standard_error" not in point
        power = stats.nct.sf(critical, n - 1, point["truth"]["theta"] * np.sqrt(n) / 2.5)
        assert point["success"] == pytest.approx(power, abs=1e-8)
    for row in design["boundary"]["by_sd"]:
        assert row["intervals"] == [[pytest.approx(critical * row["sd"] / np.sqrt(n), rel=1e-7), None]]


def test_flat_priors_give_the_t_intervals_coverage_and_width():
    request = {"truth": {"theta": 7, "sigma": 2}, "metrics": ["bias", "mse", "coverage", "width"]}
    (point,) = t_test(8, design=request).design()["points"]
    mean_sd = stats.chi(7, scale=2 / np.sqrt(7)).mean()
    expected = {"bias": 0, "mse": 4 / 8, "coverage": 0.95, "width": 2 * stats.t.ppf(0.975, 7) * mean_sd / np.sqrt(8)}
    assert {name: point[name] for name in expected} == pytest.approx(expected, abs=1e-7)


def test_a_variance_may_be_the_unknown_and_lower_may_be_better():
    changes = {
        "parameter": {"name": "theta", "benefit": "lower"},
        "hyperparameters": {"variance": {"inverse_gamma": {"shape": 2, "scale": 3}}},
        "likelihood": {"normal": {"n": 9, "sd": "sqrt(variance)"}},
        "success": ["P(theta < 1) > 0.9"],
        "design": {"truth": {"theta": 0, "variance": 4}, "metrics": ["success"]},
    }
    (point,) = t_test(9, **changes).design()["points"]

    def given_sd(s):
        # The conjugate prior adds 4 degrees of freedom, and 6 to the sum of squares.
        return stats.norm.cdf(1 - stats.t.ppf(0.9, 12) * np.sqrt((6 + 8 * s**2) / 12 / 9), 0, 2 / 3)

    assert point["success"] == pytest.approx(over_sample_sd(given_sd, 9, 2), abs=1e-8)


def above_zero(means, sds, n):
    """Under the prior N(1, 0.4^2) and the reference prior, by a sum over the mean with the sd integrated out."""
    theta = (np.arange(-2000, 4000) + 0.5) / 1000
    squares = (n - 1) * sds[:, None] ** 2 + n * (means[:, None] - theta) ** 2
    weights = special.softmax(stats.norm.logpdf(theta, 1, 0.4) - n / 2 * np.log(squares), 1)
    return weights[:, theta > 0].sum(1)


def test_a_remote_mean_is_put_down_to_the_sd_so_the_verdict_changes_twice():
    request = {"truth": {"theta": -1.5, "sigma": 1}, "metrics": ["success"]}
    design = t_test(
        6, prior={"normal": {"mean": 1, "sd": 0.4}}, success=["P(theta > 0) > 0.9"], design=request
    ).design()
    rows = [row for row in design["boundary"]["by_sd"] if len(row["intervals"]) == 2]
    assert rows and design["boundary"]["by_sd"][-1]["intervals"] == [[None, None]]
    sds = np.array([row["sd"] for row in rows])
    for ends in ([row["intervals"][0][1] for row in rows], [row["intervals"][1][0] for row in rows]):
        assert above_zero(np.array(ends), sds, 6) == pytest.approx(0.9, abs=1e-6)

    shares = stats.qmc.Sobol(2, seed=1).random(2048)
    means, sds = stats.norm.ppf(shares[:, 0], -1.5, 6**-0.5), stats.chi.ppf(shares[:, 1], 5, scale=5**-0.5)
    assert design["points"][0]["success"] == pytest.approx(np.mean(above_zero(means, sds, 6) > 0.9), abs=4e-3)


def test_an_equivalence_rule_is_scanned():
    request = {"truth": {"theta": 0.2, "sigma": 1}, "metrics": ["success"]}
    (point,) = t_test(30, success=["P(-0.8 < theta < 0.8) > 0.9"], design=request).design()["points"]

    def given_sd(s):
        low, high = 0.0, 0.8
        for _ in range(40):
            middle = (low + high) / 2
            inside = np.diff(special.stdtr(29, (np.array([-0.8, 0.8]) - middle) * np.sqrt(30) / s))[0]
            low, high = (middle, high) if inside > 0.9 else (low, middle)
        return np.diff(special.ndtr((np.array([-low, low]) - 0.2) * np.sqrt(30)))[0]

    assert point["success"] == pytest.approx(over_sample_sd(given_sd, 30, 1), abs=1e-7)


def test_the_type_1_error_of_two_t_tests_in_a_row():
    looks = [{"size": 6, "success": ["P(theta > 0) > 0.99"]}]
    request = {"truth": {"theta": 0, "sigma": 3}, "metrics": ["success"]}
    (point,) = t_test(13, looks=looks, design=request).design()["points"]
    first, last = stats.t.ppf(0.99, 5), stats.t.ppf(0.975, 12)

    # Given the final t, the 12 deviations point in a uniform direction. One moves the mean, and 5 are the look's.
    angles, weights = np.polynomial.legendre.leggauss(2000)
    angles = angles * np.pi / 2
    weights = weights * np.cos(angles) ** 10

    def stopped_before(t):
        early = np.maximum(np.sqrt(6 / 13) * t / np.sqrt(12) + np.sqrt(7 / 13) * np.sin(angles), 0)
        shares = np.minimum(5 * (early / first / np.cos(angles)) ** 2, 1)
        return special.betainc(5 / 2, 3, shares) @ weights / weights.sum()

    both = integrate.quad(lambda t: stopped_before(t) * stats.t.pdf(t, 12), last, np.inf, epsabs=1e-10)[0]
    assert [look["success"] for look in point["looks"]] == pytest.approx([0.01, 0.025 - both], abs=2e-8)


def test_looks_against_whole_simulated_trials():
    looks = [{"size": [8, 14], "success": ["P(theta > 0) > 0.99"], "futility": ["P(theta > 1) < 0.2"]}]
    request = {"truth": {"theta": 0.8, "sigma": 2}, "metrics": ["success", "bias", "mse", "coverage"]}
    (point,) = t_test(20, looks=looks, design=request).design()["points"]

    patients = np.random.default_rng(5).normal(0.8, 2, (300_000, 20))
    running = np.ones(len(patients), bool)
    found = {name: np.zeros(len(patients)) for name in ("success", "bias", "coverage", "expected_size")}
    ever = np.zeros(len(patients), bool)
    for n, level in ((8, 0.99), (14, 0.99), (20, 0.975)):
        mean, se = patients[:, :n].mean(1), patients[:, :n].std(1, ddof=1) / np.sqrt(n)
        success = mean > stats.t.ppf(level, n - 1) * se
        here = {"success": success, "bias": mean - 0.8, "expected_size": n}
        here["coverage"] = np.abs(mean - 0.8) < stats.t.ppf(0.975, n - 1) * se
        found = {name: np.where(running, here[name], values) for name, values in found.items()}
        running &= ~success & (mean > 1 + stats.t.ppf(0.2, n - 1) * se)
        ever |= success
    found |= {"mse": found["bias"] ** 2, "success_ignoring_futility": ever}
    for name, values in found.items():
        assert point[name] == pytest.approx(values.mean(), abs=4 * stats.sem(values)), name


def test_assurance_averages_over_the_true_sd():
    belief = {"theta": {"normal": {"mean": 1, "sd": 0.5}}, "sigma": {"log_normal": {"mean": 0.5, "sd": 0.2}}}
    assurance = t_test(12, design={"priors": {"belief": belief}}).design()["assurance"]["belief"]
    scores, weights = np.polynomial.hermite_e.hermegauss(30)
    sigmas = np.exp(0.5 + 0.2 * scores)
    inflation = np.sqrt(1 + 12 * 0.25 / sigmas**2)
    powers = stats.nct.sf(stats.t.ppf(0.975, 11) / inflation, 11, np.sqrt(12) / sigmas / inflation)
    assert assurance == pytest.approx(powers @ weights / weights.sum(), abs=1e-7)


def test_the_sample_size_is_that_of_the_t_test():
    search = {"vary": "size", "within": [14, 22], "power": 0.8, "truth": {"theta": 1, "sigma": [1, 1.4]}}
    solved = t_test("size", constants={"size": 10}, design={"solve": {"size": search}}).design()["solve"]["size"]
    sizes = np.arange(14, 23)
    powers = stats.nct.sf(stats.t.ppf(0.975, sizes - 1), sizes - 1, np.sqrt(sizes) / 1.4)
    assert solved["value"] == sizes[np.argmax(powers >= 0.8)]


@pytest.mark.parametrize("planned", [7, 9, 40])
def test_the_predictive_probability_of_success(planned):
    scenarios = {"so far": {"estimate": 1.3, "sd": 1.5, "n": 6, "interim": True}}
    result = t_test(planned, scenarios=scenarios).analyze()["results"]["so far"]
    rest, squares = planned - 6, 5 * 1.5**2
    critical = stats.t.ppf(0.975, planned - 1) ** 2 / (planned * (planned - 1))

    def given_spread(added):
        """The final mean has a t distribution, and succeeds where a quadratic in it is positive."""
        bend, total = 6 * planned / rest, squares + added
        a, b, c = 1 - critical * bend, 2 * critical * bend * 1.3, -critical * (total + bend * 1.3**2)
        if b * b < 4 * a * c:
            return 0.0
        ends = np.append(np.sort([root for root in np.roots([a, b, c]) if root > 0]), np.inf)[:2]
        return np.diff(stats.t.cdf(ends, 4 + rest, 1.3, np.sqrt(total / (4 + rest) / bend)))[0]

    expected = given_spread(0)
    if rest > 1:
        added = stats.betaprime((rest - 1) / 2, 5 / 2, scale=squares)
        expected = integrate.quad(lambda share: given_spread(added.ppf(share)), 0, 1, epsabs=1e-9, limit=200)[0]
    assert result["predictive_success"] == pytest.approx(expected, abs=1e-7)


SPEC = """\
borrowspec: 1
hyperparameters: {{spread: {{half_normal: {{scale: 10}}}}}}
likelihood: {{normal: {{n: 20, sd: spread}}}}
prior: {{normal: {{mean: 0, sd: 2 * likelihood.sd}}}}
success: [P(theta > 0) > 0.975]
{}
"""
TRUTH = "\ndesign: {truth: {theta: 0, spread: 1}}"
NORMAL = "{normal: {mean: 1, sd: 1}}"
MISTAKES = [
    ("design: {truth: {theta: 0}}", "depend on 'spread', which this leaves out"),
    ("design: {truth: {theta: 0, spread: [1, 0]}}", "where spread is 0"),
    (f"design: {{priors: {{a: {{theta: {NORMAL}}}}}}}", "depend on 'spread'"),
    (f"design: {{priors: {{a: {{theta: {NORMAL}, spread: {NORMAL}}}}}}}", "truncate"),
    ("design: {priors: {a: {theta: prior, spread: prior}}}", "depends on 'spread'"),
    ("looks: [{size: 10, futility: predictive_success < 0.1}]" + TRUTH, "does not support 'predictive_success'"),
    ("looks: [{size: 10, resize: 30}]" + TRUTH, "'resize'"),
    ("looks: [{size: 1, futility: P(theta > 0) < 0.1}]" + TRUTH, "at least 2 patients"),
]


@pytest.mark.parametrize(("lines", "reason"), MISTAKES)
def test_what_cannot_be_done_is_refused_at_its_line(tmp_path, lines, reason):
    path = tmp_path / "spec.yaml"
    path.write_text(SPEC.format(lines))
    with pytest.raises(borrowspec.SpecError, match=rf"spec.yaml:6\b.*{reason}"):
        borrowspec.load(path).design()


def test_the_reference_prior_is_no_design_prior():
    with pytest.raises(borrowspec.SpecError, match="'reference' is improper"):
        t_test(10, design={"priors": {"a": {"theta": {"point": 1}, "sigma": "prior"}}})


def test_an_alternative_with_a_known_sd_ignores_the_true_one():
    known = {"known": {"likelihood": {"normal": {"n": 10, "sd": 2}}}}
    request = {"truth": {"theta": 1, "sigma": [1, 3]}, "metrics": ["success"]}
    (point,) = t_test(10, alternatives=known, design=request).design()["alternatives"]["known"]["points"]
    assert point["truth"] == {"theta": 1}
    assert point["success"] == pytest.approx(stats.norm.sf(stats.norm.ppf(0.975) - np.sqrt(10) / 2))
