import random
from functools import cache
from pathlib import Path

import mpmath
import pytest
import sympy as sp

import borrowspec
from borrowspec.expressions.special import defined
from borrowspec.expressions.symbols import ESTIMATE, SE, named
from borrowspec.graph import mixture
from borrowspec.graph.derivation.forms import PrintedForm, plain
from borrowspec.likelihoods.normal import NORMAL_RULE

ROOT = Path(__file__).parents[3]
OWN = Path(__file__).parent / "specs"
NORMAL = {"normal": {"mean": 1, "sd": 2}}
CONJUGATE = ["product", "posterior", "summaries", "predictive", "components"]
MIXED = ["weights", "odds", "mixture", "moments"]


@cache
def derivation_of(path):
    return borrowspec.load(path).derivation


def derived(prior, likelihood=None, **more):
    spec = {"borrowspec": 1, "likelihood": likelihood or {"normal": {"se": 1}}, "prior": prior, **more}
    return borrowspec.load(spec).derivation


def working(derivation):
    return [step.name for step in derivation.working]


def test_a_simple_spec_has_only_the_conjugate_steps():
    assert working(derived(NORMAL)) == [*CONJUGATE, "posterior_predictive"]
    assert "_{k}" not in derived(NORMAL)._repr_markdown_()


def test_a_mixture_adds_the_weights():
    assert working(derivation_of(OWN / "mixture.yaml")) == [*CONJUGATE, *MIXED, "posterior_predictive"]


@pytest.mark.parametrize(
    ("path", "names"),
    [
        (ROOT / "specs/spike_and_slab.yaml", {"link", "spike", "averaging"}),
        (ROOT / "specs/self_adapting.yaml", {"data_dependence"}),
        (ROOT / "specs/secukinumab.yaml", {"meta_analysis", "integral", "contrast", "control/studies/1"}),
        (ROOT / "specs/crohn.yaml", {"normal_meta_analysis"}),
        (ROOT / "specs/log_odds_ratio.yaml", {"intercept", "integral"}),
        (OWN / "tangled.yaml", {"formula/5", "truncation", "point", "hyperparameter/tau", "hyperparameter/θ"}),
        (OWN / "truncated.yaml", {"treatment/masses", "control/empirical_bayes"}),
    ],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_each_kind_of_prior_gets_its_steps(path, names):
    derivation = derivation_of(path)
    assert names <= set(derivation.names)
    assert all(step.reason and str(step.title) for step in derivation)


def test_a_link_around_a_beta_is_shown_as_an_integral():
    derivation = derived({"beta": {"a": 4, "b": 6}, "link": {"sd": 0.5}}, {"binomial": {"n": 10}})
    assert working(derivation) == ["link_integral", "integral", "posterior_predictive"]
    assert isinstance(derivation["link_integral"].equations[-1].rhs, sp.Integral)


def test_two_arms_with_the_same_structure_each_keep_their_steps():
    prior = {"structure": {"use": "normalized_power_prior", "with": {"events": 20, "n": 50}}}
    arm = {"likelihood": {"binomial": {"n": 20}}, "prior": prior}
    names = borrowspec.load({"borrowspec": 1, "arms": {"treatment": arm, "control": arm}}).derivation.names
    assert {"treatment/hyperparameter/a0", "control/hyperparameter/a0"} <= set(names)


def test_steps_are_found_by_name_and_by_position():
    derivation = derivation_of(OWN / "mixture.yaml")
    assert derivation[-1] is derivation["posterior_predictive"] is list(derivation)[len(derivation) - 1]
    assert "weights" in derivation
    with pytest.raises(KeyError, match="write 'weights'"):
        derivation["wieghts"]


def test_the_equations_are_the_expressions_that_are_evaluated():
    derivation = derivation_of(OWN / "mixture.yaml")
    assert derivation["weights"].equations[-1].rhs is mixture.POSTERIOR_WEIGHT
    assert derivation["predictive"].equations[-1].rhs is NORMAL_RULE.predictive
    assert tuple(equation.rhs for equation in derivation["posterior"].equations[1:]) == NORMAL_RULE.posterior


def test_a_notebook_typesets_the_whole_and_each_step():
    derivation = derivation_of(OWN / "tangled.yaml")
    for shown in (derivation, derivation["weights"]):
        assert r"\sum_{j} W_{j} f_{j}" in shown._repr_latex_()
        assert r"\sum_{j} W_{j} f_{j}" in shown._repr_markdown_()
    assert r"costs \$5 \| \*more\* \<b\>" in derivation._repr_markdown_()


def identities():
    paths = [ROOT / f"specs/{name}.yaml" for name in ("spike_and_slab", "robust_mixture_poisson", "secukinumab")]
    ratio = {
        arm: {"likelihood": {"poisson": {"exposure": 5}}, "prior": {"gamma": {"shape": 2, "rate": 1}}}
        for arm in ("treatment", "control")
    }
    rates = borrowspec.load({"borrowspec": 1, "parameter": {"contrast": "ratio"}, "arms": ratio}).derivation
    derivations = [*map(derivation_of, (*paths, OWN / "truncated.yaml")), rates]
    return {sides: step.name for derivation in derivations for step in derivation for sides in step.identities}


def test_every_identity_is_proved_and_holds_at_random_values():
    found, chance = identities(), random.Random(0)
    assert set(found.values()) == {"posterior", "summaries", "odds", "contrast"}
    for (lhs, rhs), name in found.items():
        assert not sp.Tuple(lhs, rhs).has(PrintedForm)
        lhs, rhs = defined(lhs), defined(rhs)
        symbols = sorted(lhs.free_symbols | rhs.free_symbols, key=str)
        positive = {symbol: sp.Dummy(positive=True) for symbol in symbols}
        ratio = sp.powsimp(sp.expand_power_base((lhs / rhs).xreplace(positive), force=True), force=True)
        assert sp.simplify(ratio.replace(sp.exp, lambda power: sp.exp(sp.cancel(power)))) == 1, name
        values = {symbol: chance.uniform(0.1, 0.9) for symbol in symbols}
        assert float(lhs.subs(values)) == pytest.approx(float(rhs.subs(values)), rel=1e-10), name


def test_the_printed_integral_over_a_hyperparameter_gives_the_predictive():
    hyper = {"hyperparameters": {"kappa": {"gamma": {"shape": 2, "rate": 4}}}}
    spec = {"borrowspec": 1, "likelihood": {"normal": {"se": 2}}, "prior": NORMAL | {"link": {"precision": "kappa"}}}
    model = borrowspec.load(spec | hyper | {"scenarios": {"one": {"estimate": 6}}})
    conditional, _, average = model.derivation["averaging"].equations[:3]
    integrand = defined(plain(average.rhs.function.xreplace({conditional.lhs: conditional.rhs}))).subs(
        {ESTIMATE: 6, SE: 2}
    )
    value = mpmath.quad(sp.lambdify(named("kappa"), integrand, "mpmath"), [0, 1, mpmath.inf])
    assert float(mpmath.log(value)) == pytest.approx(model.analyze()["results"]["one"]["log_predictive"], abs=1e-8)
