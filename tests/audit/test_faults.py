"""A fault is planted in each part of the main computation, and the audit must find it."""

import sys
from dataclasses import replace

import pytest
import sympy as sp
from audit.audited import BINOMIAL, NORMAL, POISSON, differing, failed, load

from borrowspec.distributions.families import BETA, a, b, v
from borrowspec.expressions import compiler
from borrowspec.expressions import numpy_functions as special
from borrowspec.expressions.symbols import EVENTS, N
from borrowspec.graph import mixture, nodes, rewrites
from borrowspec.likelihoods import LIKELIHOODS
from borrowspec.quadrature import panels

SLIGHTLY = sp.Rational(1001, 1000)
MIXTURES = {
    key: f"{text}prior: {{components: {{h: {{weight: 0.7, {first}}}, v: {{{second}}}}}}}"
    for key, text, first, second in (
        ("normal", NORMAL, "normal: {mean: 1, sd: 0.5}", "normal: {mean: 0, sd: 4}"),
        ("binomial", BINOMIAL, "beta: {a: 12, b: 28}", "beta: {a: 1, b: 2}"),
        ("poisson", POISSON, "gamma: {shape: 12, rate: 10}", "gamma: {shape: 1, rate: 2}"),
    )
}
LINKED = NORMAL + "prior: {normal: {mean: 1, sd: 0.5}, link: {precision: 3}}"
HEAVY = NORMAL + "prior: {student_t: {df: 4, location: 1, scale: 0.5}}"


def _forget():
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("borrowspec.") else ():
            if hasattr(value, "cache_clear") and not isinstance(value, type):
                value.cache_clear()


@pytest.fixture
def plant():
    """Compiled formulas are cached, so a fault would otherwise miss this test and reach the next."""
    with pytest.MonkeyPatch.context() as patch:
        _forget()
        yield patch
    _forget()


def plant_rule(plant, key, **formulas):
    likelihood = LIKELIHOODS[key]
    plant.setitem(vars(likelihood), "conjugate", replace(likelihood.conjugate, **formulas))


@pytest.mark.parametrize("text", [*MIXTURES.values(), LINKED, HEAVY], ids=[*MIXTURES, "link", "heavy"])
def test_without_a_fault_the_audit_passes(text):
    assert load(text).audit()["passed"]


@pytest.mark.parametrize("key", MIXTURES)
@pytest.mark.parametrize("part", ["first", "second", "predictive"])
def test_a_fault_in_a_conjugate_rule_is_found_by_both_layers(plant, key, part):
    rule = LIKELIHOODS[key].conjugate
    first, second = rule.posterior
    faults = {
        "first": {"posterior": (first * SLIGHTLY, second)},
        "second": {"posterior": (first, second * SLIGHTLY)},
        "predictive": {"predictive": rule.predictive * SLIGHTLY},
    }
    plant_rule(plant, key, **faults[part])
    findings = load(MIXTURES[key]).audit().to_dict()
    assert not findings["passed"]
    assert any(name.startswith("Prior times likelihood") for name in failed(findings))
    wrong = {"predictive": "log_predictive", "second": "posterior.sd", "first": "posterior.mean"}[part]
    assert f"results.near.{wrong}" in differing(findings)


def test_a_failed_identity_has_a_counterexample(plant):
    plant_rule(plant, "binomial", posterior=(a + EVENTS, b + N))
    identity = next(item for item in load(MIXTURES["binomial"]).audit()["identities"] if item["verdict"] == "failed")
    assert {"a", "b", "data.events", "data.n"} <= identity["counterexample"].keys()
    assert identity["sides"][0] != pytest.approx(identity["sides"][1], rel=1e-3, abs=0)


def test_a_link_that_loses_the_historical_variance_is_found_by_both_layers(plant):
    plant.setattr(rewrites, "linked", lambda law, variance, _: nodes.Member(law.family, (law.parameters[0], variance)))
    findings = load(LINKED).audit().to_dict()
    assert any("link" in name for name in failed(findings))
    assert "results.near.posterior.mean" in differing(findings)


def test_a_fault_in_a_stated_moment_is_found(plant):
    plant.setitem(BETA.__dict__, "variance", a * b / ((a + b) ** 2 * (a + b + 2)))
    findings = load(MIXTURES["binomial"]).audit().to_dict()
    assert "The beta distribution has the stated mean and variance" in failed(findings)
    assert "results.near.components.h.variance" in differing(findings)


def test_a_mixture_variance_without_its_between_part_is_found(plant):
    plant.setattr(mixture, "MIXTURE_VARIANCE", mixture.WITHIN)
    assert "The variance of a mixture is within plus between" in failed(load(MIXTURES["normal"]).audit().to_dict())


def test_a_fault_in_the_compiler_is_found_though_every_identity_holds(plant):
    plant.setitem(compiler._QUICK_POWERS, sp.S.Half, "(numpy.sqrt({}) * 1.0001)")
    findings = load(MIXTURES["normal"]).audit().to_dict()
    assert not failed(findings)
    assert "results.near.posterior.upper" in differing(findings)
    assert compiler.evaluate(sp.sqrt(v), {v: 4.0}) == pytest.approx(2.0002)


def test_a_fault_in_a_compiled_special_function_is_found(plant):
    right = special.FUNCTIONS["LogGammaRatio"]
    plant.setitem(compiler._NAMES, "LogGammaRatio", lambda x, k: right(x + 1e-3, k))
    assert "results.near.components.h.posterior_weight" in differing(load(MIXTURES["poisson"]).audit().to_dict())


@pytest.mark.parametrize(
    "text",
    [HEAVY, NORMAL + "hyperparameters: {k: {gamma: {shape: 3, rate: 1}}}\nprior: {normal: {mean: 1, precision: k}}"],
)
def test_a_fault_in_the_integrator_is_found(plant, text):
    plant.setattr(panels, "_GAUGES", panels._GAUGES * 1.00002)
    findings = load(text).audit().to_dict()
    assert not failed(findings)
    assert "results.near.log_predictive" in differing(findings)
