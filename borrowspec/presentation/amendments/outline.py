"""A resolved spec as a tree of settings in words, so that two can be compared whatever their text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy.printing.str import StrPrinter

from borrowspec.errors import listing
from borrowspec.expressions.parser import FUNCTIONS
from borrowspec.expressions.scales import IDENTITY, Scale
from borrowspec.expressions.symbols import X
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.spec.plan import Arm, DeclaredCriterion, Design, Plan, Solve, Values
from borrowspec.spec.tree import Atoms, DeclaredMixture, Distribution, Link, MetaAnalysis, Prior, Structure


@dataclass(frozen=True)
class Setting:
    """Two of the same `kind` are compared part by part, and any others as wholes."""

    words: str
    kind: str
    parts: Mapping[str, "Setting"] = field(default_factory=dict)


Parts = Mapping[str, Setting | str | None]


def group(parts: Parts, summary: str = "", kind: str = "") -> Setting:
    """Text stands for a setting without parts, and None for one that is absent."""

    def setting(part: Setting | str) -> Setting:
        return Setting(" ".join(part.split()), " ".join(part.split())) if isinstance(part, str) else part

    return Setting(summary, kind, {name: setting(part) for name, part in parts.items() if part is not None})


def _quoted(text: str | Iterable[str] | None) -> str | None:
    return None if text is None else f'"{text if isinstance(text, str) else "; ".join(text)}"'


class _Formula(StrPrinter):  # type: ignore[misc]
    """As a spec would have it."""

    def _print_Function(self, call: sp.Function) -> str:
        name = next((name for name, (kind, _) in FUNCTIONS.items() if kind is call.func), call.func.__name__.lower())
        return f"{name}({self.stringify(call.args, ', ')})"

    _print_Min = _print_Max = _print_Function

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return "x" if symbol == X else str(symbol.name)


class Outline:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.analysis = trial, trial.analysis

    def value(self, value: sp.Expr | None) -> str | None:
        """The number, the formula, or for a formula of constants both."""
        if value is None:
            return None
        formula = str(_Formula().doprint(value)).replace("**", "^")
        if not value.free_symbols <= self.trial.constants.keys():
            return formula
        number = f"{self.trial.value(value) + 0.0:.12g}"
        return f"{formula} = {number}" if value.free_symbols else number

    def values(self, values: Iterable[sp.Expr]) -> str:
        return ", ".join(self.value(value) or "" for value in values)

    def data(self, data: Values) -> dict[str, str | None]:
        return {symbol.name.removeprefix("data."): self.value(value) for symbol, value in data.items()}

    def _described(self, prior: Prior, scale: Scale) -> str:
        return ". ".join([words.prior_words(prior, self.trial, scale), *self._components(prior)])

    def _components(self, prior: Prior) -> list[str]:
        return [f"The component {text}" for text in words.component_words(prior, self.trial)]

    def prior(self, prior: Prior, scale: Scale = IDENTITY, weight: sp.Expr | None = None) -> Setting:
        kind, parts = self._body(prior, scale)
        body = group(parts, self._described(replace(prior, link=None, truncate=None), scale), kind)
        own: Parts = {
            "weight": self.value(weight),
            "": body,
            "truncation": prior.truncate and f"[{self.values(prior.truncate)}]",
            "link": self._link(prior.link) if prior.link else None,
            "role": prior.role,
            "rationale": _quoted(prior.rationale),
            "source": _quoted(prior.source),
        }
        return group(own, ("" if weight is None else f"weight {own['weight']}, ") + self._described(prior, scale))

    def _link(self, link: Link) -> Setting:
        parts = {link.spread: self.value(link.value), "spike": self.value(link.spike)}
        return group(parts, listing((f"{key} {value}" for key, value in parts.items() if value), "and"))

    def _body(self, prior: Prior, scale: Scale) -> tuple[str, Parts]:
        match body := prior.body:
            case Distribution() if not body.family.normalised:
                ends = (body.family.support.lower, body.family.support.upper)
                return "density", {"formula": self.value(body.family.density), "range": f"[{self.values(ends)}]"}
            case Distribution() if body.is_flat:
                return "flat", {}
            case Distribution():
                given = dict(zip(body.form.keys, map(self.value, body.given), strict=True))
                return f"{body.family.key} {body.form.keys}", given
            case Atoms():
                weights = self.values(body.weights) if len(body.values) > 1 else None
                return "atoms", {"values": self.values(body.values), "weights": weights}
            case DeclaredMixture():
                return "mixture", {f"component {c.name}": self.prior(c.prior, scale, c.weight) for c in body.components}
            case Structure():
                return "structure", {
                    "structure": _quoted(body.title),
                    "description of the structure": _quoted(body.description),
                    "source of the structure": _quoted(body.source),
                    **{f"input {given.name}": self.value(given.value) for given in body.inputs},
                    "": self.prior(body.prior, scale),
                }
        assert isinstance(body, MetaAnalysis)
        studies = {}
        for study in body.studies:
            data = self.data(study.data) | {"exclusion": _quoted(study.excluded)}
            if study.n_is_implied:
                data["n"] = None
            studies[f"study {study.name}"] = group(data, ", ".join(f"{key} {x}" for key, x in data.items() if x))
        mean = self.prior(body.mean) if body.mean else "flat"
        return "meta-analysis", {"mean": mean, "heterogeneity": self.prior(body.heterogeneity), **studies}

    def arm(self, arm: Arm) -> Setting:
        sampling = arm.sampling
        likelihood: Parts = {
            **self.data(sampling.planned),
            "sd": self.value(sampling.sd),
            "unit": sampling.unit,
            "intercept": self.prior(sampling.intercept) if sampling.intercept else None,
            **{f"covariate {name}": self.prior(prior) for name, prior in sampling.covariates.items()},
        }
        kind = f"{sampling.key} {sampling.intercept is None}"
        parts = {
            "likelihood": group(likelihood, words.likelihood_words(arm, self.trial), kind),
            "prior": self.prior(arm.prior, sampling.scale),
        }
        for symbol, hyper in arm.hyperparameters.items():
            bounds = f"the best predicting value in [{self.values(hyper.maximize or ())}]"
            own = self.prior(hyper.prior) if hyper.prior else Setting(bounds, bounds)
            parts[f"hyperparameter {symbol}"] = group({"": own, "threshold": self.value(hyper.threshold)}, own.words)
        return group(parts, " ".join(words.arm_words(arm, self.trial)).removesuffix("."))

    def rule(self, criteria: Iterable[DeclaredCriterion]) -> str | None:
        conditions = words.conditions_words(criteria, self.trial)
        return f"declared if {conditions}" if conditions else None

    def design(self, design: Design) -> Setting:
        parts: dict[str, Setting | str] = {f"true {name}": self.values(grid) for name, grid in design.truth.items()}
        parts["metrics"] = listing(design.metrics, "and")
        for name, priors in design.priors.items():
            own = {key: self.prior(prior) for key, prior in priors.items()}
            parts[f"design prior {name}"] = group(own, "; ".join(f"{key}: {x.words}" for key, x in own.items()))
        parts |= {f"search {name}": self._search(solve) for name, solve in design.solve.items()}
        return group(parts, f"operating characteristics over {listing(design.truth, 'and')}")

    def _search(self, solve: Solve) -> str:
        truths = "".join(f", at {name} {self.values(grid)}" for name, grid in solve.truth.items())
        target = f"{words.label(solve.target)} {self.value(solve.level)}"
        return f"{solve.vary} in [{self.values(solve.within)}] for {target}{truths}"

    def _parameter(self) -> Setting:
        parameter = self.analysis.parameter
        return group(
            {
                "name": parameter.name,
                "description": _quoted(parameter.description),
                "unit": parameter.unit,
                "contrast": parameter.contrast,
                "benefit": parameter.benefit,
                "null value": self.value(parameter.null_value),
                "scale": "log" if parameter.is_log else None,
            }
        )

    def whole(self) -> Setting:
        analysis, trial = self.analysis, self.trial
        scenarios = {
            f"scenario {name}": words.data_words(scenario, trial) + ", at an interim look" * scenario.interim
            for name, scenario in analysis.scenarios.items()
        }
        parts: Parts = {
            "title": _quoted(analysis.title),
            "description": _quoted(analysis.description),
            "parameter": self._parameter(),
            **{f"constant {symbol}": self.value(value) for symbol, value in analysis.constants.items()},
            **{f"{arm.name} arm" if arm.name else "": self.arm(arm) for arm in analysis.arms},
            "success": self.rule(analysis.success),
            "futility": self.rule(analysis.futility),
            **{f"derived {name}": own.text for name, own in analysis.derived.items()},
            **{f"probability {name}": words.event_words(own, trial) for name, own in analysis.probabilities.items()},
            "interval level": self.value(analysis.level),
            **scenarios,
            "design": self.design(analysis.design) if analysis.design else None,
        }
        return group(parts, " ".join(words.model_words(trial)[1:]).removesuffix("."))


def plan_outline(plan: Plan, main: Trial) -> Setting:
    """All but the alternatives."""
    outline = Outline(main)
    return group(
        {
            **outline.whole().parts,
            "study": group({words.label(key): _quoted(text) for key, text in plan.study.items()}),
            **{f"sensitivity to {name}": outline.values(own.values) for name, own in plan.sensitivity.items()},
            **{f"sensitivity map of {name}": outline.values(own.values) for name, own in plan.sensitivity_map.items()},
        }
    )
