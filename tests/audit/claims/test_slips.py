"""Each wrong value is made here, from textbook formulas and SciPy's distributions."""

from functools import cache

import numpy as np
import pytest
from audit.audited import load
from scipy import special, stats

ROBUST = """
parameter: {name: b, scale: log}
derived: {hr: exp(b), efficacy: 1 - exp(b)}
likelihood: {normal: {sd: 3, n: 9}}
prior: {components: {h: {weight: 0.35, normal: {mean: 0.2, sd: 0.5}}, v: {normal: {mean: 0, sd: 2}}}}
success: [P(b > 0.5) > 0.9]
scenarios: {a: {estimate: 1.4}}
"""
RATES = """
likelihood: {poisson: {exposure: 5}}
prior: {components: {h: {weight: 0.5, gamma: {shape: 3, rate: 4}}, v: {gamma: {shape: 1, rate: 0.5}}}}
probabilities: {low: theta < 60}
scenarios: {a: {events: 6}}
"""
RATIO = """
parameter: {contrast: ratio}
arms:
  treatment: {likelihood: {binomial: {n: 20}}, prior: {beta: {a: 2, b: 2}}}
  control: {likelihood: {binomial: {n: 20}}, prior: {beta: {a: 3, b: 3}}}
scenarios: {a: {treatment: {events: 12}, control: {events: 4}}}
"""
DIFFERENCE = """
parameter: {contrast: difference}
arms:
  treatment: {likelihood: {normal: {sd: 4, n: 16}}, prior: {normal: {mean: 0, sd: 1}}}
  control: {likelihood: {normal: {sd: 9, n: 9}}, prior: {normal: {mean: 0, sd: 1}}}
scenarios: {a: {treatment: {estimate: 3}, control: {estimate: 1}}}
"""
ODDS = "likelihood: {binomial: {n: 20}}\nprior: {beta: {a: 2, b: 2}}\nscenarios: {a: {events: 12}}\n"
ODDS += "derived: {odds: theta / (1 - theta)}"

model = cache(load)


def explained(text, quantity, **claim):
    claims = {"borrowspec": 1, "claims": [{"quantity": quantity, **claim}]}
    finding = model(text).audit(claims, seconds=0)["claims"][0]
    assert finding["verdict"] == "differs"
    return finding["explanation"]


def robust(noise=1.0, variances=(0.25, 4)):
    """The posterior weights, means and sds."""
    means, variances = np.array([0.2, 0]), np.array(variances)
    weights = [0.35, 0.65] * stats.norm.pdf(1.4, means, np.sqrt(variances + noise))
    after = 1 / (1 / variances + 1 / noise)
    return weights / weights.sum(), after * (means / variances + 1.4 / noise), np.sqrt(after)


def robust_mean(*given):
    weights, means, _ = robust(*given)
    return weights @ means


W, M, S = robust()
LOWER, UPPER = stats.norm.interval(0.95, M, S)
RATE_WEIGHTS = stats.nbinom.pmf(6, [3, 1], [4 / 9, 0.5 / 5.5]) / stats.nbinom.pmf(6, [3, 1], [4 / 9, 0.5 / 5.5]).sum()
LOG_RATIO = [special.polygamma(k, [14, 24, 7, 26]) @ [1, -1, (-1) ** (k + 1), (-1) ** k] for k in (0, 1)]


@pytest.mark.parametrize(
    ("text", "quantity", "value", "cause"),
    [
        (ROBUST, "results.a.posterior.mean", robust_mean(3 / 9), "(sd) of one observation as a variance"),
        (ROBUST, "results.a.posterior.mean", robust_mean(81 / 9), "variance of one observation as a standard"),
        (ROBUST, "results.a.posterior.mean", robust_mean(3 / 9, (0.5, 2)), "every prior and of the likelihood"),
        (DIFFERENCE, "results.a.posterior.mean", 3 / 2 - 1 / 2, "one observation in the control arm as a variance"),
        (DIFFERENCE, "results.a.posterior.mean", 3 / 1.25 - 1 / 2, "one observation in both arms as a variance"),
        (RATIO, "results.a.posterior.mean", LOG_RATIO[0], "its mean on the log scale"),
        (RATIO, "results.a.posterior.sd", LOG_RATIO[1] ** 0.5, "its sd on the log scale"),
        (RATIO, "results.a.posterior.mean", np.exp(LOG_RATIO[0]), "exponentiating"),
        (ROBUST, "results.a.derived.hr.mean", W @ M, "its mean on the log scale"),
        (ROBUST, "results.a.derived.hr.mean", np.exp(W @ M), "exponentiating"),
        (ROBUST, "results.a.derived.efficacy.mean", 1 - np.exp(W @ M), "transforming the parameter's mean"),
        (ROBUST, "results.a.posterior.mean", W @ np.exp(M + S**2 / 2), "the ratio's mean"),
        (ODDS, "results.a.derived.odds.mean", special.digamma(14) - special.digamma(10), "its mean on the log scale"),
        (ROBUST, "prior.lower", [0.35, 0.65] @ stats.norm.ppf(0.025, [0.2, 0], [0.5, 2]), "averaging the interval"),
        (ROBUST, "results.a.derived.hr.lower", W @ np.exp(LOWER), "averaging the interval ends"),
        (ROBUST, "results.a.derived.hr.lower", np.exp(W @ LOWER), "then transforming"),
        (ROBUST, "results.a.derived.efficacy.lower", 1 - np.exp(W @ UPPER), "then transforming"),
        (ROBUST, "results.a.posterior.upper", [0.35, 0.65] @ UPPER, "with their prior weights"),
        (RATES, "results.a.components.h.mean", 81, "rate of the posterior as a scale"),
        (RATES, "results.a.probabilities.low", RATE_WEIGHTS @ stats.gamma.cdf(60, [9, 7], scale=[9, 5.5]), "a scale"),
        (ROBUST, "results.a.criteria.0.probability", W @ stats.norm.sf(0.5, M, S**2), "variance of the posterior"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_slip_is_named_wherever_it_is_made(text, quantity, value, cause):
    assert cause in explained(text, quantity, value=f"{value:.6f}")


@pytest.mark.parametrize(
    ("quantity", "value"),
    [
        ("posterior.mean", f"{robust_mean(3 / 9):.1f}"),
        ("posterior.mean", "0"),
        ("criteria.0.probability", f"{W @ stats.norm.cdf(0.5, M, S):.2f}"),
        ("criteria.0.probability", "0.0000"),
        ("criteria.0.probability", "100%"),
    ],
)
def test_no_cause_is_named_for_few_digits(quantity, value):
    assert "too few digits" in explained(ROBUST, f"results.a.{quantity}", value=value)


def test_no_cause_is_named_where_slips_would_explain_the_neighbours_too():
    far = ROBUST.replace("mean: 0.2", "mean: 10.2").replace("mean: 0,", "mean: 10,").replace("1.4", "11.4")
    assert "too few digits" in explained(far, "results.a.posterior.mean", value=f"{10 + robust_mean(3 / 9):.1f}")
    assert "one observation" in explained(far, "results.a.posterior.mean", value=f"{10 + robust_mean(3 / 9):.4f}")


@pytest.mark.parametrize(
    ("text", "quantity", "formula", "ending"),
    [
        (ROBUST, "components.v.mean", "abs(data.estimate) * 4 / (4 + data.se^2)", ""),
        (ROBUST, "components.v.mean", "data.estimate * 4 / (4 + data.se^2) + 1e-9", "they differ by 1e-09."),
        (ROBUST, "components.v.mean", "abs(data.estimate) * 2 / (2 + data.se^2)", ""),
        (RATES, "components.h.mean", "(3 + max(data.events, 1)) / (4 + data.exposure)", ""),
    ],
)
def test_a_formula_gets_no_cause_that_fails_to_reproduce_it(text, quantity, formula, ending):
    explanation = explained(text, quantity, formula=formula)
    assert explanation.endswith(ending)
    assert "reproduced" not in explanation
    assert "planned size" not in explanation


def test_a_formula_that_is_a_slip_everywhere_gets_its_cause():
    assert "(sd) of 'v' as a variance" in explained(
        ROBUST, "components.v.mean", formula="data.estimate * 2 / (2 + data.se^2)"
    )
    formula = "(3 + data.events) * (4 + data.exposure)"
    assert "rate of the posterior as a scale" in explained(RATES, "components.h.mean", formula=formula)
