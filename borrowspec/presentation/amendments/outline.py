"""A whole analysis as settings: its likelihoods, rules, looks, scenarios and design."""

from collections.abc import Iterator
from itertools import chain
from zlib import crc32

from borrowspec.errors import listing
from borrowspec.expressions.symbols import X, named
from borrowspec.inference.looks import Look, amounts_of, interim_looks, plans_information
from borrowspec.presentation import words
from borrowspec.presentation.amendments.priors import PriorsOutline
from borrowspec.presentation.amendments.settings import Parts, Setting, each_named, quoted, setting_of, single
from borrowspec.presentation.words.looks import amounts_words
from borrowspec.spec.plan import Design, Plan, Solve, TruthPrior
from borrowspec.spec.planned_arms import Arm, Baseline, Sampling, Scenario
from borrowspec.spec.planned_rules import DeclaredLook, LookRule


class SettingsOutline(PriorsOutline):
    """Puts every part of one analysis into settings."""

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
        return setting_of({"size": self._look_size(look), **rules}, "; ".join(each_named(rules)))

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
            return single(words.truth_prior_words(prior, self.trial))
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
            "description": quoted(parameter.description),
            "unit": parameter.unit,
            "contrast": parameter.contrast,
            "benefit": parameter.benefit,
            "null value": self.value(parameter.null_value),
            "scale": "log" if parameter.is_log else None,
        }
        return setting_of(parts)

    def _particulars(self, scenario: Scenario) -> Iterator[str]:
        """What the totals of some data do not tell."""
        # Rows can change while their totals stay the same.
        columns = [list(map(str, column)) for rows in scenario.rows for column in rows.columns.values()]
        if table := scenario.patients:
            columns += [
                list(map(str, each)) for each in (table.treated, table.outcomes, table.times, *table.covariates)
            ]
        if columns:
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
        summary = ", ".join(filter(None, parts))
        # The words round the data, so data that are told alike are also compared in full.
        in_full: dict[str, str | None] = {}
        for arm, data in zip(self.analysis.arms, scenario.stated, strict=True):
            in_full |= {f"{arm.name} {key}".strip(): value for key, value in self._data(data).items()}
        return setting_of(in_full, summary, kind=summary)

    def whole(self) -> Setting:
        analysis = self.analysis
        events = {name: words.event_words(event, self.trial) for name, event in analysis.probabilities.items()}
        parts: Parts = {
            "title": quoted(analysis.title),
            "description": quoted(analysis.description),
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
    parts["study"] = setting_of({words.label(key): quoted(text) for key, text in plan.study.items()})
    for name, varied in plan.sensitivity.items():
        parts[f"sensitivity to {name}"] = outline.values(varied.values)
    for name, varied in plan.sensitivity_map.items():
        parts[f"sensitivity map of {name}"] = outline.values(varied.values)
    return setting_of(parts)
