"""Prints the families and the likelihoods that a script uses, each once and from its declaration alone."""

import sympy as sp

from borrowspec.distributions.families import NORMAL, NORMAL_ON
from borrowspec.distributions.family import Family
from borrowspec.distributions.reference import REFERENCE
from borrowspec.export.r.printer import Printer, call, logical, string
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import on_scale, split_log
from borrowspec.expressions.symbols import V, X
from borrowspec.likelihoods.conjugate import ConjugateRule
from borrowspec.likelihoods.likelihood import Counts, Likelihood


def settings_of(likelihood: Likelihood) -> list[sp.Symbol]:
    """The settings that its density uses. If it has any, its R name stands for a function of them."""
    return [key.symbol for key in likelihood.settings if key.symbol in likelihood.data_symbols]


class Declarations:
    """Gives the R name of a family or a likelihood, and collects in `definitions` what those names stand for."""

    def __init__(self, printer: Printer) -> None:
        self.r = printer
        self.definitions: dict[str, str] = {}
        self.family(NORMAL)  # The script's links and meta-analyses use it.

    def family(self, family: Family) -> str:
        # Each `density` formula is a separate family. Equal ones, as in a model and its alternative, share a name.
        name = self.r.identifier((family.key, family.density, family.support), family.key, "{}_family")
        if name not in self.definitions:
            self.definitions[name] = self._family(family)
        return name

    def likelihood(self, likelihood: Likelihood) -> str:
        name = self.r.identifier(likelihood, likelihood.key, "{}_likelihood")
        if name not in self.definitions:
            settings, text = settings_of(likelihood), self._likelihood(likelihood)
            self.definitions[name] = self.r.function(settings, text) if settings else text
        return name

    def _family(self, family: Family) -> str:
        """Formulas in its parameters, and in the coordinate u of its support."""
        r, support = self.r, family.support
        log_constant, log_kernel = split_log(on_scale(family.log_density, support) + support.log_slope)
        formulas = {
            "lower": support.lower,
            "upper": support.upper,
            "log_constant": log_constant,
            "log_kernel": log_kernel,
            "centre": family.centre,
            "width": family.width,
            "proper": family.proper,
        }
        entries = {name: r(formula) for name, formula in formulas.items() if formula is not None}
        if family is REFERENCE:
            entries["proper"] = logical(False)
        entries["smooth"] = logical(family.smooth)
        entries["log_concave"] = logical(family.log_concave)
        if family in NORMAL_ON.values():
            entries["is_normal"] = logical(True)
        if not family.normalised:
            entries["up_to_constant"] = logical(True)
            entries["terms"] = call("c", *(r(on_scale(term, support)) for term in _vanishing_terms(family.density)))
        return call("alist", **entries, **self._location_and_spread(family, log_kernel))

    def _location_and_spread(self, family: Family, log_kernel: sp.Expr) -> dict[str, str]:
        """For a family that one parameter only shifts: its name, and that of the one which is a power of the width."""
        location = family.centre
        if location not in family.parameters or family.width is None:
            return {}
        spread, exponent = family.width.as_base_exp()
        if spread not in family.parameters or log_kernel.xreplace({V: V + location}).has(location):
            return {}
        r = self.r
        return {"location": string(r(location)), "spread": string(r(spread)), "spread_power": r(float(1 / exponent))}

    def _likelihood(self, likelihood: Likelihood) -> str:
        """Functions of its outcome and its size, and of the working coordinate u."""
        r, data = self.r, (likelihood.outcome, likelihood.size)
        entries = {
            "scale": r.scale(likelihood.scale),
            "log_density": r.function([V, *data], on_scale(log_of(likelihood.density), likelihood.scale)),
            "anchor": r.function(data, call("anchor", r(likelihood.centre), r(likelihood.width))),
            "log_concave": logical(likelihood.log_concave),
            "empty_size": r(likelihood.empty_size),
            "is_estimate": logical(likelihood.is_normal),
        }
        outcomes = likelihood.outcomes
        if isinstance(outcomes, Counts):
            entries["mean"] = r.function([X, likelihood.size], outcomes.mean)
            entries["variance"] = r.function([X, likelihood.size], outcomes.variance)
            entries["most"] = r.function([likelihood.size], r(outcomes.most))
        rule = likelihood.conjugate
        if rule and rule.family.cdf is not None and rule.family.mean is not None:
            entries["conjugate"] = self._rule(likelihood, rule)
        return call("list", **entries)

    def _rule(self, likelihood: Likelihood, rule: ConjugateRule) -> str:
        r, family = self.r, rule.family
        arguments = [*family.parameters, likelihood.outcome, likelihood.size]

        def parameters(formulas: tuple[sp.Expr, ...]) -> str:
            return r.function(arguments, call("list", **r.by_name(dict(zip(family.parameters, formulas, strict=True)))))

        return call(
            "list",
            family=self.family(family),
            posterior=parameters(rule.posterior),
            improper_posterior=parameters(rule.limit or rule.posterior),
            log_predictive=r.function(arguments, log_of(rule.predictive)),
            cdf=r.function([V, *family.parameters], on_scale(family.cdf, likelihood.scale)),
            mean=r.function(family.parameters, family.mean),
        )


def _vanishing_terms(formula: sp.Expr) -> list[sp.Expr]:
    """The parts of a formula in X that may pass through 0, which is where the whole can have a narrow peak."""
    terms = formula.atoms(sp.Add, sp.log)
    terms.update(part.args[0] for part in formula.atoms(sp.Pow, sp.Abs))
    return sorted((term for term in terms if term.has(X)), key=str)
