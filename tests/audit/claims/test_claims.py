"""The wrong values are worked out here, by making each slip in textbook formulas."""

import math
from functools import cache
from statistics import NormalDist

import pytest
from audit.audited import BINOMIAL, POISSON, PRESSURE, load

from borrowspec import SpecError
from borrowspec.audit.claims.judge import Judge
from borrowspec.audit.claims.printed import read_printed
from borrowspec.audit.claims.reading import read_claims
from borrowspec.expressions.environment import quiet
from borrowspec.loading.origins import document_of

LINK = "likelihood: {normal: {se: 2}}\nscenarios: {a: {estimate: 18}}\n"
LINK += "prior: {normal: {mean: 10, sd: 3}, link: {precision: 0.2}}\nderived: {ratio: exp(theta / 10)}"
RATE = POISSON + "prior: {gamma: {shape: 6, rate: 5}}\nsuccess: [P(theta < 1) > 0.9]\ndesign: {truth: {theta: [0.6]}}"
COUNTS = BINOMIAL + "constants: {q: 0.5, size: 100, a: 0.4 * size}\n"
COUNTS += "prior: {components: {h: {weight: q, beta: {a: a, b: size - a}}, v: {beta: {a: 1, b: 1}}}}"

WEIGHT = """1 / (1 + (1 - w) / w * sqrt((1 + data.se^2) / (25 + data.se^2))
    * exp((data.estimate - 10)^2 / 2 * (1 / (1 + data.se^2) - 1 / (25 + data.se^2))))"""

model = cache(load)


def judged(text, quantity, **claim):
    return model(text).audit({"borrowspec": 1, "claims": [{"quantity": quantity, **claim}]}, seconds=0)["claims"][0]


def updated(variance, y=13.0, se=2.0):
    return NormalDist((10 / variance + y / se**2) / (1 / variance + 1 / se**2), (1 / variance + 1 / se**2) ** -0.5)


def weight(prior):
    strong, weak = (w * NormalDist(10, math.sqrt(v + 4)).pdf(13) for w, v in ((prior, 1), (1 - prior, 25)))
    return strong / (strong + weak)


def mixed(of, share=None):
    share = weight(0.8) if share is None else share
    return share * of(updated(1)) + (1 - share) * of(updated(25))


@pytest.mark.parametrize(
    ("text", "value", "agrees"),
    [
        ("0.74", 0.7449, True),
        ("0.7400", 0.7449, False),
        ("0.74", 0.745, True),
        ("0.75", 0.745, True),
        ("5.2%", 0.05249, True),
        ("5.20 %", 0.05249, False),
        ("−1.50", -1.503, True),
        ("1.2e-3", 0.00124, True),
        ("1.2 × 10⁻³", 0.00126, False),
        ("1.3 x 10^-3", 0.00126, True),
        (".050", 0.0504, True),
        ("1200", 1201, False),
        ("0.000", -1e-17, True),
        ("< 0.001", 0.0004, True),
        (">99.9%", 0.999, False),
        ("≥ 0.5", 0.5, True),
    ],
)
def test_a_number_is_judged_at_its_digits(text, value, agrees):
    assert read_printed(text).matches(value) is agrees


@pytest.mark.parametrize(
    ("text", "quantity", "value", "cause"),
    [
        (PRESSURE, "moderate.components.strong.posterior_weight", weight(0.8) + 1e-4, "last digit"),
        (PRESSURE, "moderate.components.weak.mean", updated(625).mean, "variance of 'weak' as a standard deviation"),
        (PRESSURE, "moderate.components.weak.mean", updated(1 / 25).mean, "variance of 'weak' as a precision"),
        (PRESSURE, "moderate.components.weak.mean", updated(25, se=2**0.5).mean, "standard error"),
        (PRESSURE, "moderate.components.strong.posterior_weight", weight(0.2), "swapping the prior weights"),
        (PRESSURE, "moderate.posterior.mean", mixed(lambda part: part.mean, 0.8), "prior weights after the data"),
        (PRESSURE, "moderate.probabilities.large", mixed(lambda part: part.cdf(12)), "wrong tail"),
        (PRESSURE, "moderate.posterior.median", mixed(lambda part: part.mean), "the mean for the median"),
        (PRESSURE, "moderate.posterior.upper", mixed(lambda part: part.inv_cdf(0.975)), "averaging the interval ends"),
        (LINK, "a.posterior.mean", updated(3 + 5, 18).mean, "(sd) of the prior as a variance"),
        (LINK, "a.posterior.mean", updated(9 + 0.2, 18).mean, "precision of the link of the prior as a variance"),
        (LINK, "a.posterior.mean", updated(5, 18).mean, "leaving the historical variance out"),
        (LINK, "a.derived.ratio.median", updated(14, 18).mean / 10, "log scale"),
        (RATE, "near.posterior.mean", 15 / (12 + 1 / 5), "rate of the prior as a scale"),
        (RATE, "near.posterior.mean", 0.1234, "None of the usual slips"),
    ],
)
def test_the_slip_that_reproduces_a_number_is_named(text, quantity, value, cause):
    claim = judged(text, f"results.{quantity}", value=f"{value:.4f}")
    assert claim["verdict"] == "differs"
    assert cause in claim["explanation"]
    assert "and also" not in claim["explanation"]


def test_names_with_dots_verdicts_and_designs_can_be_claimed():
    mean = f"{updated(25, -4).mean:.3f}".replace("-", "−")
    assert judged(PRESSURE, "results.v1.2.components.weak.mean", value=mean)["verdict"] == "agrees"
    assert judged(PRESSURE, "results.v1.2.success", value=True)["verdict"] == "differs"
    for path in ("design.points.0.bias", "points.0.bias"):
        assert judged(RATE, path, value=f"{(6 + 12 * 0.6) / 17 - 0.6:.5f}")["verdict"] == "agrees"


@pytest.mark.parametrize(
    ("text", "quantity", "formula", "method"),
    [
        (COUNTS, "components.h.mean", "(0.4 * size + data.events) / (size + data.n)", "proved"),
        (COUNTS, "results.none.components.v.predictive", "1 / (data.n + 1)", "proved"),
        (COUNTS, "prior.mean", "q * a / size + (1 - q) / 2", "proved"),
        (COUNTS, "components.h.mean", "(40 + data.events) / (100 + data.n)", "refuted"),
        (COUNTS, "components.v.mean", "exp(exp(exp(exp(data.n))))", "refuted"),
        (PRESSURE, "components.strong.posterior_weight", WEIGHT, "proved"),
        (LINK, "posterior.variance", "1 / (1 / 14 + 1 / data.se^2)", "proved"),
        (LINK, "posterior.median", "(10 / 14 + data.estimate / data.se^2) / (1 / 14 + 1 / data.se^2)", "tested"),
        (LINK, "posterior.median", "data.estimate", "refuted"),
    ],
)
def test_a_formula_is_proved_tested_or_refuted(text, quantity, formula, method):
    claim = judged(text, quantity, formula=formula)
    assert (claim["method"], claim["verdict"]) == (method, "differs" if method == "refuted" else "agrees")


def test_a_refuted_formula_has_a_true_counterexample_and_its_cause():
    claim = judged(COUNTS, "components.v.mean", formula="data.events / data.n")
    point = claim["counterexample"]
    assert claim["computed"] == pytest.approx((1 + point["data.events"]) / (2 + point["data.n"]))
    assert "prior weights after" in judged(COUNTS, "components.h.posterior_weight", formula="q")["explanation"]
    assert "planned size only" in judged(COUNTS, "components.v.mean", formula="(1 + data.events) / 32")["explanation"]


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("{quantity: results.moderate.posterior.meen, value: 1}", "nearest are 'results.moderate.posterior.mean'"),
        ("{quantity: components.weak.mean, value: 1}", "'results.moderate.components.weak.mean'"),
        ("{quantity: prior.mean, value: '10,5'}", "decimal point"),
        ("{quantity: prior.mean, value: 1/3}", "or use 'formula'"),
        ("{quantity: prior.mean, value: 1e999}", "beyond the range"),
        ("{quantity: prior.mean}", "either a 'value' or a 'formula'"),
        ("{quantity: prior.mean, vaule: 1}", "write 'value'"),
        ("{quantity: prior.mean, value: yes}", "is a number"),
        ("{quantity: posterior.mean, formula: data.estimat}", "write 'data.estimate'"),
        ("{quantity: posterior.mean, formula: __import__(w)}", "not a function"),
    ],
)
def test_a_bad_claim_is_refused_with_its_line(tmp_path, claim, message):
    path = tmp_path / "claims.yaml"
    path.write_text(f"borrowspec: 1\nclaims:\n  - {{quantity: prior.mean, value: 10}}\n  - {claim}\n", "utf-8")
    with pytest.raises(SpecError) as error:
        model(PRESSURE).audit(path, seconds=0)
    assert str(error.value).startswith(f"{path}:4: ")
    assert message in str(error.value)


def _with_allowance(**keys):
    """The probability that it is about is 0.5."""
    model = load("likelihood: {normal: {se: 1}}\nprior: {normal: {mean: 0, sd: 1}}\nprobabilities: {p: theta > 0}")
    claim = {"quantity": "prior.probabilities.p"} | keys
    return model.audit({"borrowspec": 1, "claims": [claim]}, seconds=0)["claims"][0]["verdict"]


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({"value": "0.504", "within": "0.004"}, "agrees"),
        ({"value": "50.5%", "within": "0.4%"}, "differs"),
        ({"value": "0.5149", "trials": 10000}, "agrees"),
        ({"value": "0.5152", "trials": 10000}, "differs"),
    ],
)
def test_a_claim_may_state_its_tolerance(keys, verdict):
    assert _with_allowance(**keys) == verdict


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"value": "0.5", "within": "0.1", "trials": 5}, "keep one"),
        ({"formula": "1/2", "within": "0.1"}, "a number or a bound"),
        ({"value": "true", "trials": 100}, "a number or a bound"),
        ({"value": "0.5", "within": "-1"}, "positive"),
        ({"value": "0.5", "trials": "10,000"}, "whole number"),
        ({"quantity": "prior.mean", "value": "0", "trials": 100}, "applies to a probability"),
    ],
)
def test_a_tolerance_that_makes_no_sense_is_refused(keys, message):
    with pytest.raises(SpecError, match=message):
        _with_allowance(**keys)


def test_a_formula_may_use_the_data_of_any_likelihood(overdispersed):
    # Under this prior, theta / (2 + theta) has a Beta(3, 4) distribution, which the counts update in closed form.
    model = load(
        "likelihood: {overdispersed: {subjects: 6}}\nscenarios: {a: {relapses: 5}}\n"
        "prior: {density: {variable: x, formula: x^2 / (2 + x)^7, lower: 0}}"
    )
    formulas = ["2 * (3 + data.relapses) / (3 + 2 * data.subjects)", "2 * (3 + data.relapses) / 15"]
    claims = [{"quantity": "posterior.mean", "formula": formula} for formula in formulas]
    document = document_of({"borrowspec": 1, "claims": claims}, "claims")
    right, planned_only = quiet(Judge(model.plan, model.analyze().to_dict()).judged)(read_claims(document), document)
    assert right.judged.method == "tested"
    assert planned_only.judged.explanation.endswith("write the data's own size, data.subjects.")


def test_a_formula_may_use_the_groups_of_a_regression():
    text = "likelihood: {logistic: {treatment: {n: 9}, control: {n: 9}, approximation: normal}}\nprior: flat\n"
    log_odds = "log(data.{0}.events / (data.{0}.n - data.{0}.events))"
    formula = f"{log_odds.format('treatment')} - {log_odds.format('control')}"
    assert judged(text, "posterior.mean", formula=formula)["method"] == "tested"
