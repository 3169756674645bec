"""Every special function can be compiled, and then has the value of its definition."""

import numpy as np
import pytest
import sympy as sp
from pytest import approx

from borrowspec.expressions import special
from borrowspec.expressions.compiler import evaluate

VALUES = {sp.Symbol(name): np.float64(value) for name, value in zip("abcd", (0.7, 0.4, 1.3, 2.1), strict=True)}
ARGUMENTS = {
    4: "BetaRatio BetaLess GammaLess",
    3: "LogExpits BetaCdf WeibullCdf",
    2: "LogAdd Times Beta LogBeta Choose GammaRatio LogGammaRatio Share StudentCdf GammaCdf GammaSf",
}
KINDS = {*special.Special.__subclasses__(), *special.InFloats.__subclasses__()} - {special.InFloats}
FUNCTIONS = sorted((function for function in KINDS if function.__module__ == special.__name__), key=str)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_special_function_has_the_value_of_its_definition(function):
    count = next((count for count, names in ARGUMENTS.items() if function.__name__ in names.split()), 1)
    formula = function(*list(VALUES)[:count])
    assert evaluate(formula, VALUES) == approx(float(special.defined(formula).subs(VALUES).evalf(30)), rel=1e-12)
