"""Faults that change a printed formula and no number, or a number and no formula. The audit must find each."""

from dataclasses import replace

import pytest
import sympy as sp
from audit.audited import PRESSURE, load
from audit.steps.printed import SPECS, audited, failures, with_right_side

from borrowspec.errors import AccuracyError
from borrowspec.expressions.symbols import X
from borrowspec.graph import sums
from borrowspec.graph.derivation.forms import Applied, OrderedSum, equal
from borrowspec.graph.derivation.steps import links, mixtures
from borrowspec.graph.derivation.terms import LINK_VARIANCE
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.mixture import PREDICTIVE, WEIGHT
from borrowspec.graph.model import spike_and_slab
from borrowspec.inference import likelihoods, priors
from borrowspec.likelihoods.groups import INTERCEPT

LINKED_LAPLACE = """
likelihood: {normal: {se: 1}}
prior: {laplace: {location: 0, scale: 0.4}, link: {sd: 0.7}}
scenarios: {one: {estimate: 1.5}}
"""
EVEN_SPIKE = """
likelihood: {normal: {se: 1}}
prior: {normal: {mean: 0, sd: 0.4}, link: {sd: 2, spike: 0.5}}
"""
LOGISTIC = """
likelihood: {logistic: {treatment: {n: 20}, control: {n: 25}, intercept: {normal: {mean: 0, sd: 2}}}}
prior: {normal: {mean: 0.3, sd: 2}}
"""


def misprint(monkeypatch, change):
    """Passes the right side of every equation, displayed or in a sentence, through `change`."""
    show, state = Writer.show, Writer.state

    def changed(equation):
        return with_right_side(equation, change(equation.rhs)) if isinstance(equation.rhs, sp.Expr) else equation

    monkeypatch.setattr(Writer, "show", lambda self, *lines, **more: show(self, *map(changed, lines), **more))
    monkeypatch.setattr(Writer, "state", lambda self, line, *rest, **more: state(self, changed(line), *rest, **more))


def complement_of_treatment_cdf(side):
    calls = [call for call in side.atoms(Applied) if call.function.latex == r"F_{\mathrm{T}}"]
    return side.xreplace({call: 1 - call for call in calls})


MISPRINTS = {
    "the effect is subtracted": (LOGISTIC, lambda side: side.xreplace({INTERCEPT + X: INTERCEPT - X}), "likelihood"),
    "one minus the treatment's distribution function": (SPECS["arms"], complement_of_treatment_cdf, "contrast"),
    "a link's variance is doubled": (
        LINKED_LAPLACE,
        lambda side: side.xreplace({LINK_VARIANCE: 2 * LINK_VARIANCE}),
        "link_integral",
    ),
    "Bayes' rule multiplies": (LINKED_LAPLACE, lambda side: side.xreplace({1 / PREDICTIVE: PREDICTIVE}), "integral"),
    "the prior's weights are squared": (
        PRESSURE,
        lambda side: side.xreplace({WEIGHT: WEIGHT**2}) if side.has(Applied) else side,
        "The formulas in the text of “The prior”",
    ),
}


@pytest.mark.parametrize(("text", "change", "where"), MISPRINTS.values(), ids=MISPRINTS)
def test_a_misprint_fails(monkeypatch, text, change, where):
    misprint(monkeypatch, change)
    assert where in failures(audited(load(text)))


def test_exchanged_weights_of_spike_and_slab_fail_the_audit_even_at_even_odds(monkeypatch):
    monkeypatch.setattr(links, "spike_and_slab", lambda chance, spike, slab: spike_and_slab(1 - chance, spike, slab))
    findings = load(EVEN_SPIKE).audit().to_dict()
    (failed,) = (step for step in findings["steps"] if step["verdict"] == "failed")
    assert (findings["passed"], findings["outcome"], failed["step"]) == (False, "differs", "spike")
    assert failed["sides"][0] != pytest.approx(failed["sides"][1], rel=0.1)


def test_a_doubled_variance_in_the_sum_of_history_and_drift_fails(monkeypatch):
    def doubled(distribution, block, scale):
        return sums.as_sum(replace(distribution, variance=2 * distribution.variance), block, scale)

    monkeypatch.setattr(priors, "as_sum", doubled)
    assert "link_integral" in failures(audited(load(LINKED_LAPLACE)))


def test_a_scaled_effect_in_the_logistic_likelihood_fails(monkeypatch):
    integral = likelihoods.TwoGroups._integral
    monkeypatch.setattr(likelihoods.TwoGroups, "_integral", lambda self, rows, z: integral(self, rows, 1.1 * z))
    assert "intercept" in failures(audited(load(LOGISTIC)))


WORKED = {
    "WEIGHT_EQUATION": lambda side: side.xreplace({WEIGHT: WEIGHT**2}),
    "ODDS_EQUATION": lambda side: 2 * side,
    "MEAN_EQUATION": lambda side: -side,
    "VARIANCE_EQUATION": lambda side: OrderedSum(side.args[0], -side.args[1]),
}


@pytest.mark.parametrize("name", WORKED)
def test_a_wrong_worked_formula_fails_the_audit_and_is_not_printed(monkeypatch, tmp_path, name):
    right = getattr(mixtures, name)
    monkeypatch.setattr(mixtures, name, equal(right.lhs, WORKED[name](right.rhs)))
    model = load(PRESSURE)
    assert failures(audited(model))
    with pytest.raises(AccuracyError, match="a worked formula does not give its result"):
        model.report(tmp_path / "report.md", sections=["results"])
    assert not list(tmp_path.iterdir())
