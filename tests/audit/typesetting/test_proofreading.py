"""A slip in the printer, or in a formula that a sentence quotes, changes no expression. The audit must fail it."""

import pytest
import sympy as sp
from audit.audited import BINOMIAL, NORMAL, PRESSURE, load
from audit.steps.printed import SPECS, audited, failures, model_of

from borrowspec.audit.typesetting.proofreading import Proofreader
from borrowspec.audit.typesetting.reading import UnclearLatex, read
from borrowspec.audit.typesetting.stand_ins import StandIns
from borrowspec.expressions.parser import FUNCTIONS
from borrowspec.graph.derivation import distributions, forms, printer
from borrowspec.graph.derivation.writer import Writer

BETA = BINOMIAL + "prior: {beta: {a: 2, b: 3}}"
AWKWARD_NAMES = """
constants: {a0: 0.3, a_0: 0.4, größe: 2, w_k: 0.5, my_long_name: 3, p: 0.2, e: 3, k: 2, d: 1, I: 2, alpha_1: 1}
prior:
  components:
    one:
      weight: min(a0, a_0) * expit(größe)^2
      normal:
        mean: abs(a0 - 1)^3 + floor(a0) - ceil(w_k)^2 * round(p) + log(e)^2 + exp(k)^2 + exp(1)
        sd: sqrt(2 * d) / max(I, 1) / alpha_1^(-a0) + logit(a0)^2 + 1e-7 * my_long_name + 2^a0 / 3 + 1 / 7^0.3
    two: {normal: {mean: -1/3, sd: 0.123456789123}}
"""


def misprinted(model):
    proofreader = Proofreader(model.derivation, model.trial.reduced)
    return [
        step.name
        for step in model.derivation
        if proofreader.failure_in_text(step) or any(map(proofreader.failure_of, step.displays))
    ]


@pytest.mark.parametrize(
    ("latex", "value"),
    [(r"2 - \left(3 - 5\right)", 4), (r"-3^{2}", -9), (r"\frac{1}{4} \sqrt{4} + 6/3", 2.5), (r"2 \times 10^{-1}", 0.2)],
)
def test_arithmetic_is_read_by_the_usual_rules(latex, value):
    assert list(map(float, read(latex, StandIns(0)))) == [pytest.approx(value)]


@pytest.mark.parametrize("latex", ["a/b c", "2 3", "a + -b", r"\left(a", r"\int a + b \, \mathrm{d}x"])
def test_what_is_ambiguous_or_broken_is_not_read(latex):
    with pytest.raises(UnclearLatex):
        read(latex, StandIns(0))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_function_of_a_spec_reads_back(function):
    arguments = ["c", "0.2", "3", "0.5"][: FUNCTIONS[function][1] or 2]
    call = f"{function}({', '.join(arguments)})"
    prior = f"prior: {{normal: {{mean: '{call} - 2 * {call}^2', sd: 1}}}}"
    assert not misprinted(load(f"{NORMAL}constants: {{c: 0.3}}\n{prior}"))


def test_awkward_names_and_long_formulas_read_back():
    assert not misprinted(load(NORMAL + AWKWARD_NAMES))


SLIPS = {
    "a power loses its brackets": (BETA, printer, "bracketed", lambda latex: latex),
    "a factor loses its brackets": (BETA, forms, "as_factor", lambda latex: latex),
    "an sd is printed for a variance": (PRESSURE, distributions, "_as_square", sp.sqrt),
    "arguments are reversed": (BETA, distributions, "listed", lambda to, parts: forms.listed(to, parts[::-1])),
    "a number is doubled": (BETA, printer, "number_latex", lambda number: str(2 * number)),
}


@pytest.mark.parametrize(("text", "module", "name", "slip"), SLIPS.values(), ids=SLIPS)
def test_a_slip_of_the_printer_fails(monkeypatch, text, module, name, slip):
    monkeypatch.setattr(module, name, slip)
    assert failures(audited(load(text)))


@pytest.mark.parametrize(("spec", "step"), [("estimates", "normal_meta_analysis"), ("arms", "contrast")])
def test_a_wrong_formula_in_a_sentence_fails(monkeypatch, spec, step):
    assert not misprinted(model_of(spec))
    cell = Writer.cell

    def doubled(self, fill):
        return cell(self, 2 * fill if isinstance(fill, sp.Expr) and not fill.is_Atom else fill)

    monkeypatch.setattr(Writer, "cell", doubled)
    assert step in misprinted(load(SPECS[spec]))


def test_exchanged_weights_in_the_table_of_components_fail(monkeypatch):
    right_side = Writer.right_side

    def exchanged(self, equation, **more):
        return right_side(self, forms.equal(equation.lhs, 1 - equation.rhs) if "where" in more else equation, **more)

    monkeypatch.setattr(Writer, "right_side", exchanged)
    assert failures(audited(load(PRESSURE))) == ["The formulas in the text of “The prior”"]
