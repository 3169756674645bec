"""Functions that SymPy lacks, or would expand into something that overflows.

None evaluates itself. `definition` gives each in plain SymPy, for printing and for proofs;
`numpy_functions` evaluates each under the same name.
"""

import numpy as np
import sympy as sp
from sympy.printing.latex import LatexPrinter


class Special(sp.Function):
    """A function that stays whole until it is evaluated as a number."""

    def definition(self) -> sp.Expr:
        """The same value in simpler functions."""
        raise NotImplementedError

    def _latex(self, printer: LatexPrinter, exp: str | None = None) -> str:
        text = self._notation(*map(printer._print, self.args)) or str(printer._print(self.definition()))
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _notation(self, *arguments: str) -> str | None:
        """Its LaTeX, given that of its arguments. Without one, the definition is printed."""
        return None

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self.definition()._eval_evalf(prec) if self.is_number else None


def defined(expression: sp.Expr) -> sp.Expr:
    """The expression with every special function replaced by its definition."""
    while expression.has(Special):
        expression = expression.replace(lambda part: isinstance(part, Special), lambda part: part.definition())
    return expression


class Expit(Special):
    """The inverse of the logit."""

    is_positive = True

    def definition(self) -> sp.Expr:
        return 1 / (1 + sp.exp(-self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * Expit(-self.args[0])

    def _notation(self, *arguments: str) -> str:
        return rf"\operatorname{{expit}}\left({arguments[0]}\right)"


class Logit(Special):
    """The log odds of a probability."""

    def definition(self) -> sp.Expr:
        return sp.log(self.args[0]) - sp.log(1 - self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (self.args[0] * (1 - self.args[0]))

    def _notation(self, *arguments: str) -> str:
        return rf"\operatorname{{logit}}\left({arguments[0]}\right)"


class LogExpit(Special):
    """log(expit(x)), which keeps its digits in both tails."""

    def definition(self) -> sp.Expr:
        return sp.log(Expit(self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Expit(-self.args[0])


class LogExpits(Special):
    """a log(expit(x)) + b log(expit(-x)), whose two terms share their one costly part."""

    def definition(self) -> sp.Expr:
        a, b, x = self.args
        return a * LogExpit(x) + b * LogExpit(-x)


class LogAdd(Special):
    """log(exp(a) + exp(b))."""

    def definition(self) -> sp.Expr:
        return sp.log(sp.exp(self.args[0]) + sp.exp(self.args[1]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Expit(self.args[argindex - 1] - self.args[2 - argindex])


class Times(Special):
    """An exponent times a logarithm, with 0 times infinity taken as 0, as in 0^0 = 1."""

    def definition(self) -> sp.Expr:
        return self.args[0] * self.args[1]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.args[2 - argindex]


class NanIfNegative(Special):
    """0, or NaN for a negative argument. Added to the log of an absolute value, it gives the log of the value."""

    def definition(self) -> sp.Expr:
        return sp.Piecewise((sp.nan, self.args[0] < 0), (0, True))


class Gamma(Special):
    """The gamma function, of a positive number."""

    is_positive = True

    def definition(self) -> sp.Expr:
        return sp.gamma(self.args[0])

    def _notation(self, *arguments: str) -> str:
        return rf"\Gamma\left({arguments[0]}\right)"


class LogGamma(Special):
    """The log of the gamma function."""

    def definition(self) -> sp.Expr:
        return sp.loggamma(self.args[0], evaluate=False)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Digamma(self.args[0])


class Digamma(Special):
    """The derivative of `LogGamma`."""

    def definition(self) -> sp.Expr:
        return sp.polygamma(0, self.args[0])


class Beta(Special):
    """The beta function, of two positive numbers."""

    is_positive = True

    def definition(self) -> sp.Expr:
        a, b = self.args
        return Gamma(a) * Gamma(b) / Gamma(a + b)

    def _notation(self, *arguments: str) -> str:
        return rf"\mathrm{{B}}\left({arguments[0]}, {arguments[1]}\right)"


class LogBeta(Special):
    """The log of the beta function."""

    def definition(self) -> sp.Expr:
        return sp.log(Beta(*self.args))


class Choose(Special):
    """The binomial coefficient."""

    is_positive = True

    def definition(self) -> sp.Expr:
        n, k = self.args
        return Gamma(n + 1) / (Gamma(k + 1) * Gamma(n - k + 1))

    def _notation(self, *arguments: str) -> str:
        return rf"\binom{{{arguments[0]}}}{{{arguments[1]}}}"


class Factorial(Special):
    """The factorial."""

    is_positive = True

    def definition(self) -> sp.Expr:
        return Gamma(self.args[0] + 1)

    def _notation(self, *arguments: str) -> str:
        return f"{arguments[0]}!"


class GammaRatio(Special):
    """Gamma(a + k) / Gamma(a), kept whole because the two logarithms cancel when a is large."""

    is_positive = True

    def definition(self) -> sp.Expr:
        a, k = self.args
        return Gamma(a + k) / Gamma(a)


class LogGammaRatio(Special):
    """The log of `GammaRatio`."""

    def definition(self) -> sp.Expr:
        return sp.log(GammaRatio(*self.args))


class BetaRatio(Special):
    """B(a + j, b + k) / B(a, b), kept whole for the same reason."""

    is_positive = True

    def definition(self) -> sp.Expr:
        a, b, j, k = self.args
        return Beta(a + j, b + k) / Beta(a, b)


class Share(Special):
    """a / (a + b), whose logarithm must keep its digits when b is much the smaller."""

    is_positive = True

    def definition(self) -> sp.Expr:
        return self.args[0] / sp.Add(*self.args)


class NormalCdf(Special):
    """The standard normal distribution function."""

    is_positive = True

    def definition(self) -> sp.Expr:
        return sp.erfc(-self.args[0] / sp.sqrt(2)) / 2

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    def _notation(self, *arguments: str) -> str:
        return rf"\Phi\left({arguments[0]}\right)"


class LogNormalCdf(Special):
    """The log of `NormalCdf`, which does not underflow in the lower tail."""

    def definition(self) -> sp.Expr:
        return sp.log(NormalCdf(self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(-(self.args[0] ** 2) / 2 - self) / sp.sqrt(2 * sp.pi)


class NormalQuantile(Special):
    """The inverse of `NormalCdf`."""

    def definition(self) -> sp.Expr:
        return sp.sqrt(2) * sp.erfinv(2 * self.args[0] - 1)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.sqrt(2 * sp.pi) * sp.exp(self**2 / 2)

    def _notation(self, *arguments: str) -> str:
        return rf"\Phi^{{-1}}\left({arguments[0]}\right)"


class StudentCdf(Special):
    """Student's distribution function. Its arguments are the degrees of freedom and the value."""

    def definition(self) -> sp.Expr:
        df, t = self.args
        half = sp.S.Half
        return half + sp.sign(t) * sp.betainc_regularized(half, df / 2, 0, t**2 / (df + t**2)) / 2


class BetaCdf(Special):
    """The beta distribution function, of both shapes and the value's logit, which keeps its digits at either end."""

    def definition(self) -> sp.Expr:
        a, b, logit = self.args
        return sp.betainc_regularized(a, b, 0, Expit(logit))


class GammaCdf(Special):
    """The gamma distribution function at rate 1, of the shape and the log of the value."""

    def definition(self) -> sp.Expr:
        return sp.lowergamma(self.args[0], sp.exp(self.args[1])) / Gamma(self.args[0])


class GammaSf(Special):
    """One minus `GammaCdf`, which keeps its digits in the upper tail."""

    def definition(self) -> sp.Expr:
        return 1 - GammaCdf(*self.args)


class InFloats(Special):
    """One whose definition SymPy cannot be trusted to evaluate: it steps over a narrow peak, or sums without end."""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        # That module imports this one.
        from borrowspec.expressions.numpy_functions import FUNCTIONS

        if not self.is_number:
            return None
        with np.errstate(all="ignore"):
            return sp.Float(float(FUNCTIONS[type(self).__name__](*np.array(self.args, float))))


class WeibullCdf(InFloats):
    """The Weibull distribution function, of the value, the shape and the scale. It keeps its digits near 0."""

    is_nonnegative = True

    def definition(self) -> sp.Expr:
        x, shape, scale = self.args
        return 1 - sp.exp(-((x / scale) ** shape))

    def _notation(self, *arguments: str) -> str:
        return rf"\mathrm{{W}}\left({', '.join(arguments)}\right)"


class BetaLess(InFloats):
    """The probability that a beta variable with the first two shapes is less than one with the other two."""

    is_positive = True

    def definition(self) -> sp.Expr:
        a, b, c, d = self.args
        y = sp.Dummy("y")
        return sp.Integral(BetaCdf(a, b, Logit(y)) * y ** (c - 1) * (1 - y) ** (d - 1), (y, 0, 1)) / Beta(c, d)

    def _notation(self, *arguments: str) -> str:
        return rf"\mathrm{{BetaLess}}\left({', '.join(arguments)}\right)"


class GammaLess(InFloats):
    """The same for two gamma variables, each with a shape and a rate."""

    is_positive = True

    def definition(self) -> sp.Expr:
        a, b, c, d = self.args
        return BetaCdf(a, c, sp.log(b) - sp.log(d))

    def _notation(self, *arguments: str) -> str:
        return rf"\mathrm{{GammaLess}}\left({', '.join(arguments)}\right)"


class Total(sp.Function):
    """The sum of its argument over the components k of a mixture."""

    def _eval_is_nonnegative(self) -> bool | None:
        return self.args[0].is_nonnegative or None

    def _eval_is_positive(self) -> bool | None:
        return self.args[0].is_positive or None

    def _latex(self, printer: LatexPrinter, exp: str | None = None) -> str:
        text = rf"\sum_{{k}} {printer.parenthesize(self.args[0], 45)}"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class LogTotal(sp.Function):
    """The logarithm of a `Total`, from the logarithms of its terms."""
