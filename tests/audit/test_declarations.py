"""Both computations read the declarations, so only the identities can notice a slip in one."""

from dataclasses import replace

import pytest
from audit.audited import NORMAL, failed, load

from borrowspec.audit import declarations
from borrowspec.audit.proofs import decide
from borrowspec.distributions.families import FAMILIES
from borrowspec.expressions.symbols import SE, X
from borrowspec.graph import model
from borrowspec.likelihoods.binomial import BINOMIAL
from borrowspec.likelihoods.groups import INTERCEPT
from borrowspec.likelihoods.logistic import LOGISTIC
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD
from borrowspec.likelihoods.poisson import POISSON


def hold(equations):
    return all(decide(left, right, 1e-9).verdict != "failed" for left, right in equations)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_a_form_that_doubles_any_parameter_fails(family):
    for form in family.forms:
        assert hold(declarations.of_form(family, form))
        for place in range(len(family.parameters)):

            def doubled(*values, form=form, place=place):
                parameters = list(form.parameters(*values))
                parameters[place] *= 2
                return parameters

            assert not hold(declarations.of_form(family, replace(form, parameters=doubled))), (form.keys, place)


@pytest.mark.parametrize("likelihood", [NORMAL_LIKELIHOOD, BINOMIAL, POISSON], ids=lambda declared: declared.key)
def test_a_wrong_density_or_argument_of_a_likelihood_fails(likelihood):
    assert hold(declarations.of_likelihood(likelihood))
    *first, last = likelihood.arguments
    for slip in (
        {"density": 2 * likelihood.density},
        {"density": likelihood.density.xreplace({X: X / 2})},
        {"arguments": (*first, last**2)},
    ):
        assert not hold(declarations.of_likelihood(replace(likelihood, **slip)))


def test_a_wrong_predictor_or_statistic_of_a_regression_fails():
    assert hold(declarations.of_regression(LOGISTIC))
    treatment, control = LOGISTIC.groups
    reversed_effect = replace(LOGISTIC, groups=(replace(treatment, predictor=INTERCEPT - X), control))
    variance_for_se = replace(LOGISTIC, statistics={**LOGISTIC.statistics, SE: LOGISTIC.statistics[SE] ** 2})
    assert not hold(declarations.of_regression(reversed_effect))
    assert not hold(declarations.of_regression(variance_for_se))


def test_a_graph_with_other_weights_than_the_spec_fails(monkeypatch):
    right = model.spike_and_slab
    monkeypatch.setattr(model, "spike_and_slab", lambda chance, spike, slab: right(1 - chance, spike, slab))
    findings = load(NORMAL + "prior: {normal: {mean: 0, sd: 1}, link: {sd: 1, spike: 0.3}}").audit(seconds=0)
    assert failed(findings.to_dict()) == ["The model has the priors that the spec declares"]
