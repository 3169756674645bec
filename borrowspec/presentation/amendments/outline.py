"""A resolved spec as a tree of settings in words, so that two can be compared whatever their text."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from zlib import crc32

import sympy as sp
from sympy.printing.str import StrPrinter

from borrowspec.errors import listing
from borrowspec.expressions.parser import FUNCTIONS
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import X, datum_name, named
from borrowspec.inference.looks import Look, amounts_of, interim_looks, plans_information
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.words.looks import amounts_words
from borrowspec.spec import tree
from borrowspec.spec.covariates import by_column
from borrowspec.spec.plan import (
    Arm,
    Baseline,
    DeclaredLook,
    Design,
    LookRule,
    Plan,
    Sampling,
    Scenario,
    Solve,
    TruthPrior,
    Values,
)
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


@dataclass(frozen=True)
class Setting:
    """Two of the same `kind` are compared part by part, and any others as wholes, by their `words`."""

    words: str
    kind: str
    parts: Mapping[str, "Setting"] = field(default_factory=dict)
    item: str = ""
    """If the parts are a sequence, what one is called. Two of the same length are compared by position."""


Parts = Mapping[str, Setting | str | None]
"""By name. Text stands for a setting without parts, and None for one that is absent."""


def _single(text: str) -> Setting:
    line = " ".join(text.split())
    return Setting(line, kind=line)


def setting_of(parts: Parts, summary: str = "", kind: str = "") -> Setting:
    settings = {}
    for name, part in parts.items():
        if part is not None:
            settings[name] = _single(part) if isinstance(part, str) else part
    return Setting(summary, kind, settings)


def _quoted(text: str | Iterable[str] | None) -> str | None:
    if text is None:
        return None
    return f'"{text}"' if isinstance(text, str) else f'"{"; ".join(text)}"'


def _named(parts: Mapping[str, str | None]) -> list[str]:
    """Such as "sd 2", for each part that is there."""
    return [f"{name} {value}" for name, value in parts.items() if value]


class _SpecPrinter(StrPrinter):  # type: ignore[misc]
    """Prints a formula as a spec would have it."""

    def _print_Function(self, call: sp.Function) -> str:
        names = [name for name, (function, _) in FUNCTIONS.items() if function is call.func]
        name = names[0] if names else call.func.__name__.lower()
        return f"{name}({self.stringify(call.args, ', ')})"

    _print_Min = _print_Max = _print_Function

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return "x" if symbol == X else str(symbol.name)


class SettingsOutline:
    """Puts the parts of one analysis into settings, with the values that its constants have."""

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
            "rationale": _quoted(prior.rationale),
            "source": _quoted(prior.source),
        }
        summary = self._described(prior, scale)
        return setting_of(parts, summary if weight is None else f"weight {self.value(weight)}, {summary}")

    def _link(self, link: Link) -> Setting:
        parts = {link.spread: self.value(link.value), "spike": self.value(link.spike)}
        return setting_of(parts, listing(_named(parts), "and"))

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
                    "structure": _quoted(body.title),
                    "description of the structure": _quoted(body.description),
                    "source of the structure": _quoted(body.source),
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
            parts["current trial"] = setting_of(current, ", ".join(_named(current)))
        for name, study in zip(row_names(row.name for row in body.studies), body.studies, strict=True):
            data = self._data(study.data) | self._circumstances(body, study.setting)
            data["exclusion"] = _quoted(study.excluded)
            if study.n_is_implied:
                data["n"] = None
            parts[f"study {name}"] = setting_of(data, ", ".join(_named(data)))
        return parts

    def _circumstances(self, body: MetaAnalysis, setting: tree.Setting) -> dict[str, str | None]:
        """The covariates and the stratum of one row."""
        parts = {
            f"covariate {name}": value if isinstance(value, str) else self.value(value)
            for name, value in by_column(body, setting).items()
        }
        return parts | {"stratum": setting.stratum}

    def _baseline(self, baseline: Baseline) -> Parts:
        if baseline.is_partial:
            return {"baseline": baseline.regression.partial}
        parts: dict[str, Setting | str | None] = {
            "baseline": "piecewise constant",
            "cuts": self.values(baseline.cuts) or None,
        }
        for number, hazard in enumerate(baseline.hazards, 1):
            parts[f"hazard in interval {number}"] = self._prior(hazard.prior, hazard.sampling.scale)
            for symbol, hyperparameter in hazard.hyperparameters.items():
                parts[f"hyperparameter {symbol}"] = self._hyperparameter(hyperparameter)
        return parts

    def _settings(self, sampling: Sampling) -> dict[str, str | None]:
        """Or, of a declared likelihood, what it declares. Its settings are names that are listed anyway."""
        likelihood = sampling.likelihood
        if likelihood.has_totals or likelihood.rows is None:
            return self._data(sampling.settings)
        rows = likelihood.rows
        names = {X: named("parameter"), **dict(zip(rows.symbols, map(named, rows.columns), strict=True))}
        support = f"from {likelihood.scale.lower} to {likelihood.scale.upper}".replace("oo", "inf")
        return {"support": support, "log density": self.value(rows.density.args[0].xreplace(names))}

    def _likelihood(self, arm: Arm) -> Setting:
        sampling = arm.sampling
        parts: Parts = {
            **self._data(sampling.planned),
            **self._settings(sampling),
            "sd": self.value(sampling.sd),
            "unit": sampling.unit,
            "intercept": self._prior(sampling.intercept) if sampling.intercept else None,
            **{f"covariate {name}": self._prior(prior) for name, prior in sampling.covariates.items()},
        }
        if sampling.baseline:
            parts = {**parts, **self._baseline(sampling.baseline)}
        kind = f"{sampling.key}, with an intercept" if sampling.intercept else sampling.key
        return setting_of(parts, words.likelihood_words(arm, self.trial), kind)

    def _hyperparameter(self, hyperparameter: Hyperparameter) -> Setting:
        if hyperparameter.prior:
            source = self._prior(hyperparameter.prior)
        else:
            source = _single(f"the best predicting value in [{self.values(hyperparameter.maximize or ())}]")
        return setting_of({"": source, "threshold": self.value(hyperparameter.threshold)}, source.words)

    def arm(self, arm: Arm) -> Setting:
        parts = {"likelihood": self._likelihood(arm), "prior": self._prior(arm.prior, arm.sampling.scale)}
        for symbol, hyperparameter in {**arm.nuisance, **arm.hyperparameters}.items():
            parts[f"hyperparameter {symbol}"] = self._hyperparameter(hyperparameter)
        return setting_of(parts, " ".join(words.arm_words(arm, self.trial)).removesuffix("."))

    def _arms(self) -> Parts:
        return {f"{arm.name} arm" if arm.name else "": self.arm(arm) for arm in self.analysis.arms}

    def _rule(self, criteria: tuple[LookRule, ...], fraction: float = 1.0) -> str | None:
        return f"declared if {words.conditions_words(criteria, self.trial, [fraction])}" if criteria else None

    def _look_size(self, look: Look) -> str:
        if plans_information(self.trial):
            return f"{look.fraction:.12g} of the information"
        return amounts_words([f"{amount:.12g}" for amount in amounts_of(self.trial, look.sizes)], self.trial)

    def _look(self, declared: DeclaredLook, look: Look) -> Setting:
        rules = {
            "success": self._rule(declared.success, look.fraction),
            "futility": self._rule(declared.futility, look.fraction),
        }
        for resize in declared.resize:
            name = self.analysis.arms[resize.arm].name
            rules[f"final size of the {name}" if name else "final size"] = self.value(resize.formula)
        return setting_of({"size": self._look_size(look), **rules}, "; ".join(_named(rules)))

    def _looks_words(self) -> list[str]:
        return list(words.looks_words(self.trial))

    def _looks(self) -> Setting | None:
        """Each look goes by its size, so that one more look does not show as a change in every later one."""
        looks = interim_looks(self.trial)
        if not looks:
            return None
        parts = {}
        for declared, look in zip(self.analysis.looks, looks, strict=True):
            parts[f"at {self._look_size(look)}"] = self._look(declared, look)
        _, *sentences = self._looks_words()
        summary = f"{len(looks):,} in all. {' '.join(sentences)}".removesuffix(".")
        return Setting(summary, "looks", parts, item="look")

    def _truth_prior(self, prior: TruthPrior) -> Setting:
        if prior.is_analysis_prior:
            return _single(words.truth_prior_words(prior, self.trial))
        setting = self._prior(prior.arm.prior, prior.arm.sampling.scale)
        parts = {"": setting}
        for symbol, hyperparameter in prior.arm.hyperparameters.items():
            parts[f"hyperparameter {symbol}"] = self._hyperparameter(hyperparameter)
        return setting_of(parts, setting.words)

    def _worst_case(self, design: Design) -> str:
        if not design.has_worst_case:
            return "left out"
        if design.control_range:
            return f"over control values in [{self.values(design.control_range)}]"
        return "over the default range"

    def _design(self, design: Design) -> Setting:
        parts: dict[str, Setting | str] = {}
        for number, truth in enumerate(design.truth, 1):
            place = f" in set {number}" if number > 1 else ""
            parts |= {f"true {name}{place}": self.values(grid) for name, grid in truth.items()}
        parts["futility at the looks"] = "binding" if design.binding_futility else "not binding"
        parts["worst case"] = self._worst_case(design)
        parts["simulated trials"] = self.value(design.trials) or "the default"
        parts["metrics"] = listing(design.metrics, "and")
        for name, priors in design.priors.items():
            settings = {key: self._truth_prior(prior) for key, prior in priors.items()}
            summary = "; ".join(f"{key}: {setting.words}" for key, setting in settings.items())
            parts[f"design prior {name}"] = setting_of(settings, summary)
        parts |= {f"search {name}": self._search(solve) for name, solve in design.solve.items()}
        keys = dict.fromkeys(chain.from_iterable(design.truth))
        return setting_of(parts, f"operating characteristics over {listing(keys, 'and')}")

    def _search(self, solve: Solve) -> str:
        sets = [", ".join(f"at {name} {self.values(grid)}" for name, grid in truth.items()) for truth in solve.truth]
        truths = ", in the worst case" if solve.is_worst_case else f", {'; and '.join(sets)}"
        if solve.given:
            truths += f", given the search {solve.given}"
        target = f"{words.label(solve.target)} {self.value(solve.level)}"
        return f"{solve.vary} in [{self.values(solve.within)}] for {target}{truths}"

    def _parameter(self) -> Setting:
        parameter = self.analysis.parameter
        parts = {
            "name": parameter.name,
            "description": _quoted(parameter.description),
            "unit": parameter.unit,
            "contrast": parameter.contrast,
            "benefit": parameter.benefit,
            "null value": self.value(parameter.null_value),
            "scale": "log" if parameter.is_log else None,
        }
        return setting_of(parts)

    def _particulars(self, scenario: Scenario) -> Iterator[str]:
        """What the totals of some data do not tell."""
        if scenario.rows:
            # Rows can change while their totals stay the same.
            columns = [list(map(str, column)) for rows in scenario.rows for column in rows.columns.values()]
            yield f"in a table with the checksum {crc32(str(columns).encode()):08x}"
        if scenario.stopped:
            yield f"stopped earlier for {scenario.stopped}"

    def _occasion(self, scenario: Scenario) -> str:
        """Empty for the final analysis."""
        if scenario.look is not None:
            return f"at look {scenario.look + 1}"
        return "at an interim look" if scenario.interim else ""

    def _scenario(self, name: str, scenario: Scenario) -> Setting:
        parts = [words.data_words(scenario, self.trial), *self._particulars(scenario), self._occasion(scenario)]
        return _single(", ".join(filter(None, parts)))

    def whole(self) -> Setting:
        analysis = self.analysis
        events = {name: words.event_words(event, self.trial) for name, event in analysis.probabilities.items()}
        parts: Parts = {
            "title": _quoted(analysis.title),
            "description": _quoted(analysis.description),
            "parameter": self._parameter(),
            **{f"constant {symbol}": self.value(value) for symbol, value in analysis.constants.items()},
            **self._arms(),
            "looks": self._looks(),
            "events at the final analysis": self.value(analysis.events),
            "success": self._rule(analysis.success),
            "futility": self._rule(analysis.futility),
            **{f"derived {name}": derived.text for name, derived in analysis.derived.items()},
            **{f"probability {name}": event for name, event in events.items()},
            "interval level": self.value(analysis.level),
            **{f"scenario {name}": self._scenario(name, scenario) for name, scenario in analysis.scenarios.items()},
            "design": self._design(analysis.design) if analysis.design else None,
        }
        _, *arms = words.model_words(self.trial)
        return setting_of(parts, " ".join(arms).removesuffix("."))


def plan_outline(plan: Plan, outline: SettingsOutline) -> Setting:
    """All but the alternatives, from the outline of the main model."""
    parts: dict[str, Setting | str] = dict(outline.whole().parts)
    parts["study"] = setting_of({words.label(key): _quoted(text) for key, text in plan.study.items()})
    for name, varied in plan.sensitivity.items():
        parts[f"sensitivity to {name}"] = outline.values(varied.values)
    for name, varied in plan.sensitivity_map.items():
        parts[f"sensitivity map of {name}"] = outline.values(varied.values)
    return setting_of(parts)
