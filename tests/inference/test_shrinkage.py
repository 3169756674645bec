"""Each study's effect, the studies' mean, and the prior without each study: by a lattice, closed forms and refits."""

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from pytest import approx
from scipy import integrate, optimize, signal, special, stats

import borrowspec
from borrowspec.analysis import left_out
from borrowspec.analysis.summaries import median_and_interval, summarise
from borrowspec.inference.meta_analysis.mean import posterior_of_mean
from borrowspec.inference.meta_analysis.shrinkage import shrunken
from borrowspec.results.diagnostics import DistributionLabel, Notes

LEVELS = np.array([0.5, 0.025, 0.975])
QUANTILES = ("median", "lower", "upper")
KEYS = {"binomial": ("events", "n"), "poisson": ("events", "exposure"), "normal": ("estimate", "se")}
SIZES = {"binomial": {"n": 20}, "poisson": {"exposure": 10}, "normal": {"sd": 1, "n": 10}}
COUNTS = [(0, 10), (14, 40), (22, 55), (9, 32)]
ESTIMATES = [(0.4, 0.3), (-0.1, 0.2), (0.9, 0.5), (0.3, 0.25)]
HALF_NORMAL, HALF_CAUCHY = {"half_normal": {"scale": 1}}, {"half_cauchy": {"scale": 1}}
STEP = 0.01
LINE = STEP * (np.arange(-2500, 2500) + 0.5)
NODES, WEIGHTS = leggauss(50)
TAUS = 3.5 * (NODES + 1)
TAU_MASSES = 3.5 * WEIGHTS * stats.halfnorm.pdf(TAUS)


def normal(mean, sd):
    return {"normal": {"mean": mean, "sd": sd}}


def halves(first, second):
    return {"components": {"a": {"weight": 0.5, **first}, "b": {"weight": 0.5, **second}}}


def model_of(kind, rows, mean, heterogeneity):
    studies = [{"study": f"S{i}", **dict(zip(KEYS[kind], row, strict=True))} for i, row in enumerate(rows)]
    prior = {"meta_analysis": {"studies": studies, "mean": mean, "heterogeneity": heterogeneity}}
    return borrowspec.load({"borrowspec": 1, "likelihood": {kind: SIZES[kind]}, "prior": prior})


def analysed(*spec, **options):
    return model_of(*spec).analyze(**options)["prior"]


def pooled_of(*spec):
    """The meta-analysis alone, whose predictive density takes long under some of these priors and is not needed."""
    trial = model_of(*spec).trial
    (arm,) = trial.arms
    ((_, pooled),) = arm.evaluator.meta_analyses(arm.reduced.components, trial.constants)
    return pooled


def on_lattice(masses):
    """The quantiles, the mean and the sd."""
    masses = masses / masses.sum()
    mean = masses @ LINE
    quantiles = np.interp(LEVELS, np.cumsum(masses), LINE + STEP / 2)
    return np.array([*quantiles, mean, np.sqrt(masses @ (LINE - mean) ** 2)])


def by_lattice(likelihoods, prior, taus, tau_masses):
    """The summaries of each study's effect, and of the mean, by convolutions."""
    effects, means = np.zeros(likelihoods.shape), np.zeros(len(LINE))
    for tau, mass in zip(taus, tau_masses, strict=True):
        kernel = stats.norm.pdf(STEP * np.arange(-2500, 2501), 0, max(tau, 1e-6))[None]
        kernel /= kernel.sum()
        each = np.maximum(signal.fftconvolve(likelihoods, kernel, "same", 1), 0)
        others = np.array([prior * np.delete(each, i, 0).prod(0) for i in range(len(each))])
        effects += mass * likelihoods * np.maximum(signal.fftconvolve(others, kernel, "same", 1), 0)
        means += mass * prior * each.prod(0)
    return [on_lattice(effect) for effect in effects], on_lattice(means)


VAGUE = normal(0, 2), stats.norm(0, 2).pdf(LINE)
SPREAD = HALF_NORMAL, TAUS, TAU_MASSES
SPIKED = halves({"point": 0}, HALF_NORMAL), [0, *TAUS], [1, *TAU_MASSES]
EDGED = {"uniform": {"lower": -0.5, "upper": 1}}, stats.uniform(-0.5, 1.5).pdf(LINE)
CORNERED = {"laplace": {"location": -0.7, "scale": 0.3}}, stats.laplace(-0.7, 0.3).pdf(LINE)
CONFLICTING = {"student_t": {"df": 1, "location": 3, "scale": 0.1}}, stats.cauchy(3, 0.1).pdf(LINE)
TWO_PEAKS = halves(normal(-1, 0.1), normal(1, 1)), stats.norm(-1, 0.1).pdf(LINE) + stats.norm(1, 1).pdf(LINE)
CASES = {
    "a study without events": ("binomial", COUNTS, VAGUE, SPREAD),
    "no events at all": ("binomial", [(0, 10), (0, 30)], VAGUE, SPREAD),
    "a spike at no heterogeneity": ("binomial", COUNTS, VAGUE, SPIKED),
    "rates with a flat mean": ("poisson", [(0, 5), (12, 20), (30, 41), (3, 9)], ("flat", LINE * 0 + 1), SPREAD),
    "an edge": ("normal", ESTIMATES, EDGED, SPIKED),
    "a corner": ("normal", ESTIMATES, CORNERED, SPREAD),
    "a heavy tail in conflict": ("normal", ESTIMATES, CONFLICTING, SPREAD),
    "two peaks": ("normal", ESTIMATES, TWO_PEAKS, SPIKED),
}


@pytest.mark.parametrize("name", CASES)
def test_the_effects_and_the_mean_agree_with_a_lattice(name):
    kind, rows, (mean, prior), (heterogeneity, *taus) = CASES[name]
    first, second = np.array(rows).T[..., None]
    likelihoods = {
        "binomial": lambda: stats.binom.pmf(first, second, special.expit(LINE)),
        "poisson": lambda: stats.poisson.pmf(first, second * np.exp(LINE)),
        "normal": lambda: stats.norm.pdf(first, LINE, second),
    }[kind]()
    effects, expected_mean = by_lattice(likelihoods, prior, *taus)
    with np.errstate(all="ignore"):
        pooled = pooled_of(kind, rows, mean, heterogeneity)
        found, posterior = shrunken(pooled, LEVELS), posterior_of_mean(pooled)
        (centre,), (variance,) = posterior.moments
        summary = [*posterior.quantile(np.zeros(3, int), LEVELS), centre, np.sqrt(variance)]
    for values, expected in zip(found.T, effects, strict=True):
        assert values == approx(expected, abs=1e-3 * expected[-1])
    assert summary == approx(expected_mean, abs=1e-3 * expected_mean[-1])


def test_the_mean_of_normal_estimates_has_its_full_accuracy_under_a_heavy_tail():
    estimates, errors = np.array(ESTIMATES).T

    def average(function):
        def integrand(tau):
            weights = 1 / (errors**2 + tau**2)
            centre, sd = weights @ estimates / weights.sum(), weights.sum() ** -0.5
            evidence = sd * np.prod(np.sqrt(weights)) * np.exp(-weights @ (estimates - centre) ** 2 / 2)
            return evidence / (1 + tau**2) * function(centre, sd)

        return integrate.quad(integrand, 0, np.inf, epsabs=0, epsrel=1e-11)[0]

    total = average(lambda *_: 1)
    mean = average(lambda centre, _: centre) / total
    sd = np.sqrt(average(lambda centre, sd: (centre - mean) ** 2 + sd**2) / total)
    upper = optimize.brentq(lambda x: average(lambda centre, sd: special.ndtr((x - centre) / sd)) / total - 0.975, 0, 9)
    found = analysed("normal", ESTIMATES, "flat", HALF_CAUCHY)["meta_analyses"][0]["mean"]
    assert [found["mean"], found["sd"], found["upper"]] == approx([mean, sd, upper], abs=1e-7 * sd)


def test_a_far_outlier_under_a_known_heterogeneity_has_its_closed_form():
    rows, tau = [*ESTIMATES, (30, 0.1)], 0.05
    estimates, errors = np.array(rows).T
    covariance = 100 + tau**2 * np.eye(len(rows))
    posterior = np.linalg.inv(np.linalg.inv(covariance) + np.diag(errors**-2))
    means, sds = posterior @ (estimates / errors**2), np.sqrt(np.diag(posterior))
    studies = analysed("normal", rows, normal(0, 10), {"point": tau})["meta_analyses"][0]["studies"]
    for study, mean, sd in zip(studies, means, sds, strict=True):
        expected = [*stats.norm(mean, sd).ppf(LEVELS), mean, sd]
        assert list(study["shrunken"].values()) == approx(expected, abs=1e-3 * sd)


def test_an_effect_without_a_variance_keeps_its_interval():
    # Tau's posterior falls as its -3rd power, and the empty study's effect follows it.
    found = analysed("binomial", COUNTS[:2], normal(0, 2), HALF_CAUCHY)["meta_analyses"][0]
    empty, other = (study["shrunken"] for study in found["studies"])
    assert empty["sd"] is None
    assert 0 <= empty["lower"] < empty["estimate"] < empty["upper"] < other["upper"]
    assert other["sd"] > 0


def random_estimates(seed):
    generator = np.random.default_rng(seed)
    return np.column_stack([generator.normal(0, 0.5, 6), generator.uniform(0.1, 0.5, 6)]).round(3).tolist()


@pytest.mark.parametrize(
    ("kind", "rows", "mean", "heterogeneity"),
    [
        ("binomial", COUNTS, normal(0, 2), HALF_NORMAL),
        ("poisson", [(2, 5), (12, 20), (30, 41)], normal(0, 2), {"half_normal": {"scale": 0.25}}),
        ("normal", [*ESTIMATES, (9, 0.1)], normal(0, 10), halves({"point": 0.1}, HALF_NORMAL)),
        ("normal", [*[(0.1 * (i % 3), 0.1) for i in range(12)], (2, 0.02)], "flat", halves({"point": 0}, HALF_NORMAL)),
        ("normal", ESTIMATES[:3], "flat", HALF_CAUCHY),
        ("normal", random_estimates(1), "flat", HALF_NORMAL),
    ],
)
def test_leaving_a_study_out_gives_the_prior_of_the_others(kind, rows, mean, heterogeneity):
    names = [f"S{i}" for i in range(len(rows))]
    with np.errstate(all="ignore"):
        found = left_out.plain_left_out(names, pooled_of(kind, rows, mean, heterogeneity), 0.95)
    assert [row.study for row in found] == names
    for i in (0, len(rows) - 1):
        with np.errstate(all="ignore"):
            others = pooled_of(kind, rows[:i] + rows[i + 1 :], mean, heterogeneity)
            expected = summarise(others, 0.95, DistributionLabel("prior"), Notes())
            tau = median_and_interval(others.heterogeneity, 0.95).estimate
        spread = expected.sd or expected.upper - expected.lower
        for key in (*QUANTILES, "mean", "sd"):
            assert getattr(found[i].prediction, key) == approx(getattr(expected, key), abs=1e-4 * spread), key
        assert found[i].heterogeneity == approx(tau, rel=1e-4)


def test_among_many_studies_only_an_outlier_is_refitted(monkeypatch):
    refitted, without = [], left_out.without
    monkeypatch.setattr(left_out, "without", lambda pooled, study: refitted.append(study) or without(pooled, study))
    rows = [row for seed in range(10) for row in random_estimates(seed)] + [[25, 0.1]]
    found = analysed("normal", rows, normal(0, 10), HALF_NORMAL, leave_out=True)["meta_analyses"][0]["left_out"]
    assert refitted == [60]
    assert found[60]["heterogeneity"] < 1 < found[0]["heterogeneity"]


def test_no_prior_is_given_where_too_little_is_left():
    (only,) = analysed("normal", ESTIMATES[:1], "flat", HALF_NORMAL, leave_out=True)["meta_analyses"][0]["left_out"]
    assert (only["reason"], only["heterogeneity"], only["prediction"]["median"]) == ("only_study", None, None)
    found = analysed("binomial", COUNTS[:2], "flat", HALF_NORMAL, leave_out=True)["meta_analyses"][0]["left_out"]
    assert [row["reason"] for row in found] == [None, "improper"]


def test_leaving_out_is_written_only_if_asked_for():
    assert "left_out" not in analysed("normal", ESTIMATES, "flat", HALF_NORMAL)["meta_analyses"][0]
