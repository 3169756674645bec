"""Values and priors as settings."""

from collections.abc import Iterable
from dataclasses import replace

import sympy as sp
from sympy.printing.str import StrPrinter

from borrowspec.errors import listing
from borrowspec.expressions.parser import FUNCTIONS
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import X, datum_name
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.amendments.settings import Parts, Setting, each_named, quoted, setting_of, single
from borrowspec.spec import tree
from borrowspec.spec.covariates import by_column
from borrowspec.spec.planned_arms import Values
from borrowspec.spec.tree import (
    Atoms,
    DeclaredDistribution,
    DeclaredMixture,
    Elicitation,
    Hyperparameter,
    Link,
    MetaAnalysis,
    Prior,
    Structure,
    row_names,
)


class _SpecPrinter(StrPrinter):  # type: ignore[misc]
    """Prints a formula as a spec would have it."""

    def _print_Function(self, call: sp.Function) -> str:
        names = [name for name, (function, _) in FUNCTIONS.items() if function is call.func]
        name = names[0] if names else call.func.__name__.lower()
        return f"{name}({self.stringify(call.args, ', ')})"

    _print_Min = _print_Max = _print_Function

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return "x" if symbol == X else str(symbol.name)


class PriorsOutline:
    """Puts the priors of one analysis into settings, with the values that its constants have."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.analysis = trial.analysis

    def value(self, value: sp.Expr | None) -> str | None:
        """The number, the formula, or for a formula of constants both. Digits are as many as a spec could hold."""
        if value is None:
            return None
        if isinstance(value, sp.Tuple):
            return f"[{self.values(value)}]"
        formula = str(_SpecPrinter().doprint(value)).replace("**", "^")
        if not value.free_symbols <= self.trial.constants.keys():
            return formula
        if value.has(sp.log) and (ratio := sp.exp(value)).is_Rational:
            # A reader knows the ratio, and not its log.
            return f"log({self.value(ratio)})"
        number = f"{self.trial.value(value) + 0.0:.12g}"
        return f"{formula} = {number}" if value.free_symbols else number

    def values(self, values: Iterable[sp.Expr]) -> str:
        return ", ".join(self.value(value) or "" for value in values)

    def _data(self, data: Values) -> dict[str, str | None]:
        return {datum_name(symbol): self.value(value) for symbol, value in data.items()}

    def _described(self, prior: Prior, scale: Scale) -> str:
        components = words.component_words(prior, self.trial)
        return ". The component ".join([words.prior_words(prior, self.trial, scale), *components])

    def _prior(self, prior: Prior, scale: Scale = IDENTITY, weight: sp.Expr | None = None) -> Setting:
        kind, body = self._body(prior, scale)
        parts: Parts = {
            "weight": self.value(weight),
            "": setting_of(body, self._described(replace(prior, link=None, truncate=None), scale), kind),
            "truncation": f"[{self.values(prior.truncate)}]" if prior.truncate else None,
            "link": self._link(prior.link) if prior.link else None,
            "role": prior.role,
            "rationale": quoted(prior.rationale),
            "source": quoted(prior.source),
        }
        summary = self._described(prior, scale)
        return setting_of(parts, summary if weight is None else f"weight {self.value(weight)}, {summary}")

    def _link(self, link: Link) -> Setting:
        parts = {link.spread: self.value(link.value), "spike": self.value(link.spike)}
        return setting_of(parts, listing(each_named(parts), "and"))

    def _body(self, prior: Prior, scale: Scale) -> tuple[str, Parts]:
        """The kind and the parts of a prior without its truncation and its link."""
        body = prior.body
        match body:
            case DeclaredDistribution():
                return self._distribution(body)
            case Atoms():
                weights = self.values(body.weights) if len(body.values) > 1 else None
                return "atoms", {"values": self.values(body.values), "weights": weights}
            case DeclaredMixture():
                return "mixture", {
                    f"component {component.name}": self._prior(component.prior, scale, component.weight)
                    for component in body.components
                }
            case Structure():
                return "structure", {
                    "structure": quoted(body.title),
                    "description of the structure": quoted(body.description),
                    "source of the structure": quoted(body.source),
                    **{f"input {given.name}": given.choice or self.value(given.value) for given in body.inputs},
                    "": self._prior(body.prior, scale),
                }
        assert isinstance(body, MetaAnalysis)
        return "meta-analysis", self._meta_analysis(body)

    def _distribution(self, body: DeclaredDistribution) -> tuple[str, Parts]:
        if not body.family.normalised:
            ends = (body.family.support.lower, body.family.support.upper)
            return "density", {"formula": self.value(body.family.density), "range": f"[{self.values(ends)}]"}
        if body.is_flat:
            return "flat", {}
        if body.elicitation:
            return f"{body.family.key} elicited", self._elicited(body, body.elicitation)
        arguments = dict(zip(body.form.keys, map(self.value, body.given), strict=True))
        return f"{body.family.key} {body.form.keys}", arguments

    def _elicited(self, body: DeclaredDistribution, said: Elicitation) -> Parts:
        """The judgements, and the arguments that follow from them."""
        parts = {"edges": f"[{self.values(said.values)}]", "chips": f"[{self.values(said.weights)}]"}
        if not said.is_histogram:
            pairs = zip(said.weights, said.values, strict=True)
            parts = {f"quantile at {self.value(share)}": self.values([value]) for share, value in pairs}
        for key, argument in zip(body.form.keys, body.given, strict=True):
            if argument.free_symbols <= self.trial.constants.keys():
                parts[f"fitted {key}"] = f"{self.trial.value(argument):.6g}"
        return parts

    def _meta_analysis(self, body: MetaAnalysis) -> Parts:
        parts: dict[str, Setting | str | None] = {
            "mean": self._prior(body.mean) if body.mean else "flat",
            "heterogeneity": None if body.strata else self._prior(body.heterogeneity),
            "strata by": body.by,
        }
        for name, prior in body.coefficients.items():
            parts[f"coefficient of {name}"] = self._prior(prior) if prior else "flat"
        for name, prior in body.strata.items():
            parts[f"heterogeneity in stratum {name}"] = self._prior(prior)
        if not body.is_plain:
            current = self._circumstances(body, body.current)
            parts["current trial"] = setting_of(current, ", ".join(each_named(current)))
        for name, study in zip(row_names(row.name for row in body.studies), body.studies, strict=True):
            data = self._data(study.data) | self._circumstances(body, study.setting)
            data["exclusion"] = quoted(study.excluded)
            if study.n_is_implied:
                data["n"] = None
            parts[f"study {name}"] = setting_of(data, ", ".join(each_named(data)))
        return parts

    def _circumstances(self, body: MetaAnalysis, setting: tree.Setting) -> dict[str, str | None]:
        """The covariates and the stratum of one row."""
        parts = {
            f"covariate {name}": value if isinstance(value, str) else self.value(value)
            for name, value in by_column(body, setting).items()
        }
        return parts | {"stratum": setting.stratum}

    def _hyperparameter(self, hyperparameter: Hyperparameter) -> Setting:
        if hyperparameter.prior:
            source = self._prior(hyperparameter.prior)
        else:
            source = single(f"the best predicting value in [{self.values(hyperparameter.maximize or ())}]")
        return setting_of({"": source, "threshold": self.value(hyperparameter.threshold)}, source.words)
