"""Whether a moment exists, by the audit's own route, against what is known of each tail."""

import numpy as np
import pytest
from audit.audited import load
from scipy import special, stats

from borrowspec.audit.direct.integration.effort import Absent, Effort
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.summaries import summary
from borrowspec.expressions.environment import quiet

NORMAL = "likelihood: {normal: {se: 1}}\n"
RATE = "likelihood: {poisson: {exposure: 10}}\n"
SHARE = "likelihood: {binomial: {n: 10}}\n"
SPREAD = "hyperparameters: {s: %s}\nprior: {%s: {mean: 0, sd: s}}\n"
HALF = "prior: {%s, truncate: [0, inf]}\nderived: "
ARM = "{likelihood: {poisson: {exposure: 5}}, prior: {gamma: {shape: %s, rate: 1}}}"
RATIO = f"parameter: {{name: r, contrast: ratio}}\narms: {{treatment: {ARM}, control: {ARM}}}\n"
LINKED = "{likelihood: {poisson: {exposure: 5}}, prior: {point: 1, link: {sd: s}}}"
DIFFERENCE = f"parameter: {{contrast: difference}}\narms: {{treatment: {LINKED}, control: {ARM % 2}}}\n"
STUDIES = "[{study: A, estimate: 0.4, se: 0.3}, {study: B, estimate: 1.1, se: 0.4}]"
POOLED = NORMAL + "prior: {meta_analysis: {studies: %s, mean: flat, heterogeneity: {half_cauchy: {scale: 1}}}}"


@quiet
def recomputed(text, field):
    """Of the prior, or of `d` if the spec derives it; None if it does not exist."""
    trial = DirectTrial(load(text).plan.main, GraphReader(Effort(True)))
    prior = trial.combined([arm.prior for arm in trial.arms])
    try:
        return summary(trial, lambda: prior, "d" if "derived" in text else None)[field]().value
    except Absent:
        return None


@pytest.mark.parametrize(
    ("text", "field", "value"),
    [
        (NORMAL + "prior: {student_t: {df: 2, location: 0, scale: 1}}", "variance", None),
        (NORMAL + "prior: {student_t: {df: 2.1, location: 0, scale: 1}}", "variance", 21),
        (NORMAL + "prior: {cauchy: {location: 0, scale: 1}}", "mean", None),
        (NORMAL + "prior: {cauchy: {location: 0, scale: 1}, truncate: [-1, 1], link: {sd: 1}}", "variance", 4 / np.pi),
        (NORMAL + SPREAD % ("{half_t: {df: 2, scale: 1}}", "normal"), "variance", None),
        (NORMAL + SPREAD % ("{half_t: {df: 3, scale: 1}}", "normal"), "variance", 3),
        (RATE + SPREAD % ("{half_normal: {scale: 0.6}}", "log_normal"), "mean", 1.25),
        (RATE + SPREAD % ("{half_normal: {scale: 1}}", "log_normal"), "mean", None),
        (RATE + SPREAD % ("{half_normal: {scale: 0.5}}", "log_normal"), "variance", None),
        (RATE + SPREAD % ("{inverse_gamma: {shape: 500, scale: 50}}", "log_normal"), "mean", None),
        (SHARE + "prior: {beta: {a: 3, b: 1}}\nderived: {d: theta / (1 - theta)}", "mean", None),
        (SHARE + "prior: {beta: {a: 1.05, b: 2}}\nderived: {d: 1 / theta}", "mean", 41),
        (NORMAL + "prior: {laplace: {location: 0, scale: 0.5}}\nderived: {d: exp(theta)}", "variance", None),
        (NORMAL + "prior: {laplace: {location: 0, scale: 0.5}}\nderived: {d: exp(theta)}", "mean", 4 / 3),
        (POOLED % STUDIES, "variance", None),
        (NORMAL + HALF % "student_t: {df: 30, location: 0, scale: 0.1}" + "{d: exp(sqrt(theta))}", "mean", None),
        (NORMAL + HALF % "normal: {mean: 12, sd: 1}" + "{d: 1 / theta}", "mean", None),
        # The mean of exp(s^2 / 2) is infinite, though that shows only where the rate has left the floats.
        (DIFFERENCE + "hyperparameters: {s: {exponential: {rate: 31}}}", "mean", None),
        (DIFFERENCE + "hyperparameters: {s: {half_normal: {scale: 0.6}}}", "mean", 1.25 - 2),
        # With shapes 3 and 2.02, the ratio has the raw moments 3 / 1.02 and 12 / (1.02 * 0.02).
        (RATIO % (3, 2.02) + "derived: {d: 1 - r}", "variance", 12 / 0.0204 - (3 / 1.02) ** 2),
        (RATIO % (2.02, 3) + "derived: {d: 1 - 1 / r}", "variance", 12 / 0.0204 - (3 / 1.02) ** 2),
        (RATIO % (3, 2.02) + "derived: {d: r^2}", "mean", 12 / 0.0204),
    ],
)
def test_a_moment_has_its_known_value_or_none(text, field, value):
    assert recomputed(text, field) == (None if value is None else pytest.approx(value, rel=1e-6))


@pytest.mark.parametrize("seed", range(8))
def test_a_ratio_of_gammas_has_a_mean_if_the_lower_shape_exceeds_one(seed):
    above, below = np.round(special.expit(np.random.default_rng(seed).normal(size=2)) * 2 + 0.05, 2)
    text = RATIO % (above, below)
    assert recomputed(text, "mean") == (pytest.approx(above / (below - 1), rel=1e-6) if below > 1 else None)


@pytest.mark.parametrize("formula", ["exp(theta) / (1 + exp(theta))", "1 - exp(-theta) / (1 + exp(-theta))"])
def test_a_bounded_formula_that_overflows_has_moments_by_both_routes(formula):
    model = load(NORMAL + f"prior: {{normal: {{mean: 1, sd: 2}}}}\nderived: {{d: {formula}}}")
    mean = stats.norm(1, 2).expect(special.expit)
    assert model.analyze().to_dict()["prior"]["derived"]["d"]["mean"] == pytest.approx(mean, abs=1e-8)
    assert model.audit().to_dict()["outcome"] == "passed"


def test_a_borderline_variance_survives_a_study_without_events():
    model = load(f"""{RATE}
prior:
  meta_analysis:
    studies:
      - {{study: a, events: 20, exposure: 60}}
      - {{study: b, events: 0, exposure: 9}}
      - {{study: c, events: 31, exposure: 80}}
    mean: {{point: log(0.35)}}
    heterogeneity: {{half_normal: {{scale: 0.5}}}}
""")
    # By SciPy's quadrature over the heterogeneity, whose integrand falls as its inverse square.
    assert model.analyze().to_dict()["prior"]["variance"] == pytest.approx(0.1375338771, rel=1e-7)
    assert model.audit().to_dict()["outcome"] == "passed"
