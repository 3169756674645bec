import random

import pytest
import sympy as sp
from graph.derivation.reading import value_of

import borrowspec
from borrowspec.distributions.families import FAMILIES
from borrowspec.expressions.special import Expit, defined
from borrowspec.expressions.symbols import X, named
from borrowspec.graph.derivation.layout import LINE, arranged, width
from borrowspec.graph.derivation.names import distinct_latex, free_letters, latex_of
from borrowspec.graph.derivation.numbers import number_latex

SPEC = {"borrowspec": 1, "likelihood": {"normal": {"se": 1}}, "prior": {"normal": {"mean": 0, "sd": 1}}}
NOTATION = borrowspec.load(SPEC).derivation.notation
A, B, C = map(named, ("A", "B", "C"))


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("lambda", r"\lambda"),
        ("λ", r"\lambda"),
        ("Delta", r"\Delta"),
        ("a0", "a_{0}"),
        ("tau_2", r"\tau_{2}"),
        ("w_historical", r"w_{\mathrm{historical}}"),
        ("sigma_mu", r"\sigma_{\mu}"),
        ("size", r"\mathrm{size}"),
        ("historical_weight", r"\text{historical weight}"),
        ("_x", r"\mathrm{\_x}"),
        ("größe", r"\text{größe}"),
        ("any $ text/a0", "a_{0}"),
        ("informative.mean", "E_{0}"),
    ],
)
def test_a_name_gets_its_latex(name, latex):
    assert latex_of(name) == latex


def test_names_that_look_alike_are_told_apart():
    assert len(set(distinct_latex(["a0", "a_0", "first/a0", "theta", "θ"]).values())) == 5


@pytest.mark.parametrize("seed", range(20))
def test_the_built_in_letters_avoid_the_users_and_each_other(seed):
    pool = [*"abcdfghijklmnpqrstuvwxyzABEFLNSTVWY", "alpha", "beta", "gamma", "theta", "phi", "tau", "mu", "eta", "xi"]
    theirs = [latex_of(name) for name in random.Random(seed).sample(pool, 15)]
    letters = list(free_letters(theirs).values())
    assert len(set(letters)) == len(letters)
    assert not set(letters) & set(theirs)


@pytest.mark.parametrize(
    ("number", "latex"),
    [
        ("0.8", "0.8"),
        ("-19.1916387", "-19.1916387"),
        ("1/3", r"\frac{1}{3}"),
        ("2e-7", r"2 \times 10^{-7}"),
        ("1e12", "10^{12}"),
        ("4000", "4000"),
        (sp.Rational("0.0506870052") ** 2, "0.0506870052^{2}"),
    ],
)
def test_a_number_is_printed_as_it_was_typed(number, latex):
    assert number_latex(sp.Rational(number)) == latex


def test_terms_come_in_their_natural_order():
    assert NOTATION.latex(1 - A) == "1 - A"
    assert NOTATION.latex(1 + sp.Rational(2, 5) * A) == "1 + 0.4 A"
    assert r"\sqrt{2 \pi v_{k}}" in NOTATION.printer()._print(FAMILIES["normal"].density)


def test_a_negative_number_goes_in_brackets():
    values = {A: "-3", B: "-2"}
    assert NOTATION.latex(A - B, substitutes=values) == r"-3 - \left(-2\right)"
    assert NOTATION.latex(A**2, substitutes=values) == r"\left(-3\right)^{2}"


def expression(chance, depth):
    if depth == 0:
        return chance.choice([A, B, C, A, B, C, sp.Rational(chance.choice(["2", "-3", "0.4", "1/3", "1/2", "-1/2"]))])
    x, y = (expression(chance, chance.randrange(depth)) for _ in range(2))
    forms = [x + y, x - y, x * y, -x * y, x / y, x**2, 2 * (x + y), sp.sqrt(2 * (x**2 + C)), y * Expit(x), C**x / y]
    return chance.choice(forms)


@pytest.mark.parametrize("strokes", ["", "simple", "all"])
def test_what_is_printed_with_numbers_in_has_the_value_of_the_expression(strokes):
    chance, printed = random.Random(1), {A: "-1.7", B: r"2.5 \times 10^{-1}", C: "3.1"}
    values = {A: -1.7, B: 0.25, C: 3.1}
    drawn = [expression(chance, 4) for _ in range(300)]
    finite = [formula for formula in drawn if not formula.has(sp.zoo, sp.nan)]
    assert len(finite) > 250
    for formula in finite:
        latex = NOTATION.printer("", printed, strokes)._print(formula)
        assert value_of(latex) == pytest.approx(float(defined(formula).subs(values)), rel=1e-5), (formula, latex)


@pytest.mark.parametrize("key", [key for key in FAMILIES if key != "laplace"])
def test_each_density_is_printed_with_its_value(key):
    family = FAMILIES[key]
    values = dict(zip((X, *family.parameters), (0.3, 0.2, 2.5, 1.5), strict=False))
    latex = NOTATION.printer("", {symbol: str(value) for symbol, value in values.items()})._print(family.density)
    assert value_of(latex) == pytest.approx(float(defined(family.density).subs(values)))


def test_a_long_sum_is_broken_into_lines_that_fit():
    terms = " + ".join(rf"0.{i}23 \times \left(1.5 - {i}\right)" for i in range(1, 10))
    rows = arranged([["V", f"= {terms}"]]).removeprefix(r"\begin{aligned}").removesuffix(r"\end{aligned}").split(r"\\")
    assert len(rows) > 1
    assert all(width(row) <= LINE and row.count(r"\left") == row.count(r"\right") for row in rows)
