import pytest
import sympy as sp
from audit.audited import BINOMIAL, NORMAL, load

from borrowspec.audit import identities
from borrowspec.audit.integrals import raw_moment
from borrowspec.audit.proofs import decide
from borrowspec.distributions.families import FAMILIES, GAMMA, STUDENT_T
from borrowspec.expressions.symbols import positive

x, y = positive("x"), positive("y")


def _names(text):
    return " | ".join(own.name for own in identities.check_identities([load(text).trial]))


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_every_family_is_proved_normalised_with_its_moments(family):
    assert {identities._judged(own).verdict for own in identities._of_family(family)} == {"proved"}


def test_classical_integrals_give_textbook_moments():
    assert raw_moment(GAMMA, 3).subs(dict(zip(GAMMA.parameters, (2, 4), strict=True))) == sp.Rational(2 * 3 * 4, 64)
    fourth = raw_moment(STUDENT_T, 4).subs(dict(zip(STUDENT_T.parameters, (6, 0, 1), strict=True)))
    assert float(fourth) == pytest.approx(3 * 36 / (4 * 2))


@pytest.mark.parametrize(
    ("left", "right", "verdict"),
    [
        ((x + y) ** 2, x**2 + 2 * x * y + y**2, "proved"),
        (sp.gamma(x + 1) * sp.exp(x - y), x * sp.gamma(x) * sp.exp(x) / sp.exp(y), "proved"),
        (sp.erf(x) + sp.erfc(x), sp.S.One, "tested"),
        (x * y, -x * y, "failed"),
        (x, x * (1 + sp.Rational(1, 10**20)), "failed"),
    ],
)
def test_only_what_reduces_to_zero_is_proved(left, right, verdict):
    assert decide(left, right).verdict == verdict


def test_only_the_identities_that_a_model_uses_are_listed():
    single = _names(BINOMIAL + "prior: {beta: {a: 2, b: 3}}")
    assert "beta prior, binomial likelihood" in single
    assert not any(word in single for word in ("normal", "mixture", "link"))
    spiked = _names(NORMAL + "prior: {normal: {mean: 0, sd: 1}, link: {sd: 1, spike: 0.5}}")
    assert all(word in spiked for word in ("link", "prior weights", "within plus between", "algebra printed"))
