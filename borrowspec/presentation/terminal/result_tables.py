"""The tables of one analysis: the main model, or an alternative."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from borrowspec.inference.trial import Trial
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.console import exact, number, probability, summary_cells, summary_titles
from borrowspec.presentation.words import ratio_name, rule_words, unit_of

Json = dict[str, Any]
PRIOR_ALONE = "(prior alone)"
_METHODS = {"elir": "ELIR", "elir_rbest": "ELIR as in RBesT", "moment": "Moment", "morita": "Morita"}


def data_cell(data: Json) -> str:
    if "treatment.events" in data:
        return " v ".join(
            f"{exact(data[f'{arm}.events'])}/{exact(data[f'{arm}.n'])}" for arm in ("treatment", "control")
        )
    if "estimate" in data and data["se"] is None:
        return "no data"
    if "estimate" in data:
        return f"{exact(data['estimate'], 6)} (se {exact(data['se'], 4)})"
    if "events" in data:
        return exact(data["events"]) + (f"/{exact(data['n'])}" if "n" in data else f" in {exact(data['exposure'])}")
    return console.ABSENT


def verdict(result: Json) -> str:
    if result["success"] is None:
        return "interim" if "predictive_success" in result else console.ABSENT
    return str(result.get("decision") or ("success" if result["success"] else "no success"))


def by_arm(result: Json) -> Iterator[tuple[list[str], Json]]:
    """Each arm's part, after the cells that name it: none, in a model without arms."""
    for name, own in result.get("arms", {"": result}).items():
        yield [name] * bool(name), own


def _range_cells(estimate: Json | None) -> list[str]:
    return summary_cells(estimate | {"median": estimate["estimate"], "sd": None})[2:] if estimate else ["", ""]


@dataclass(frozen=True)
class Results:
    trial: Trial
    output: Json

    @property
    def results(self) -> Json:
        results: Json = self.output["results"]
        return results

    @property
    def summary(self) -> list[str]:
        return summary_titles(self.trial.level)

    @property
    def keys(self) -> list[str]:
        """The titles of the cells that `arms` gives."""
        return ["Scenario", *["Arm"] * ("arms" in self.output)]

    def arms(self) -> Iterator[tuple[list[str], Json]]:
        for name, result in self.results.items():
            yield from (([name, *cells], own) for cells, own in by_arm(result))

    def with_prior(self) -> Json:
        """Each scenario's result, after what the prior alone says if it can."""
        prior = self.output["prior"] or {}
        return ({PRIOR_ALONE: prior} if "criteria" in prior and self.trial.prior is not None else {}) | self.results

    def criteria_titles(self) -> list[str]:
        return [f"P({criterion.event.text})" for criterion in self.trial.analysis.success]

    def futility_titles(self) -> list[str]:
        return [f"Futility: P({criterion.event.text})" for criterion in self.trial.analysis.futility]

    def criteria_cells(self, result: Json, key: str = "criteria") -> list[str]:
        tests = self.trial.futility if key == "futility" else self.trial.success
        found = result.get(key) or [{"probability": None}] * len(tests)
        return [probability(own["probability"], test.threshold) for own, test in zip(found, tests, strict=True)]

    def posterior(self) -> None:
        parameter, rows = self.trial.analysis.parameter, []
        for name, result in self.results.items():
            data = " v ".join(data_cell(own["data"]) for _, own in by_arm(result))
            rows.append([name, data, *summary_cells(result["posterior"])])
        title = f"Posterior of {parameter.name}" + (f" ({parameter.unit})" if parameter.unit else "")
        console.table(["Scenario", "Data", *self.summary], rows, 2, title)
        if (ratio := ratio_name(self.trial.analysis)) and not self.trial.analysis.derived:
            ratios = ([name, *console.ratio_cells(own["posterior"])] for name, own in self.results.items())
            console.table(["Scenario", *self.summary[2:]], ratios, title=f"Posterior of the {ratio}")

    def decision(self) -> None:
        if not self.trial.success:
            return
        console.heading("Decision")
        for sentence in rule_words(self.trial):
            console.paragraph(sentence, "  ")
        futility = self.futility_titles()
        interim = any("predictive_success" in result for result in self.results.values())
        rows = (
            [
                *(name, "" if name == PRIOR_ALONE else verdict(result)),
                *(*self.criteria_cells(result), *self.criteria_cells(result, "futility")),
                *[probability(result.get("predictive_success"))] * interim,
            ]
            for name, result in self.with_prior().items()
        )
        titles = ["Scenario", "Verdict", *self.criteria_titles(), *futility, *["P(success at the end)"] * interim]
        console.table(titles, rows, 2)

    def questions(self) -> None:
        analysis, results = self.trial.analysis, self.with_prior()
        rows = (
            [name, label, analysis.probabilities[label].text, probability(value)]
            for name, result in results.items()
            for label, value in result["probabilities"].items()
        )
        console.table(["Scenario", "Name", "Event", "Probability"], rows, 3, "Probabilities")
        rows = (
            [name, label, *summary_cells(own)] for name in results for label, own in results[name]["derived"].items()
        )
        console.table(["Scenario", "Quantity", *self.summary], rows, 2, "Derived quantities")

    def arm_posteriors(self) -> None:
        rows = ([*keys, *summary_cells(own["posterior"])] for keys, own in self.arms() if len(keys) > 1)
        console.table([*self.keys, *self.summary], rows, 2, "Posterior of each arm")

    def components(self) -> None:
        parts = [([*keys, name], part) for keys, own in self.arms() for name, part in own["components"].items()]
        labels = [*self.keys, "Component"]
        weights = (
            [
                *(*keys, probability(part["prior_weight"]), probability(part["posterior_weight"])),
                *(number(part[key]) for key in ("predictive", "bayes_factor", "posterior_odds")),
            ]
            for keys, part in parts
        )
        titles = ["Prior weight", "Posterior weight", "Predictive", "Bayes factor", "Odds"]
        console.table([*labels, *titles], weights, len(labels), "Weights of the components")
        rows = ([*keys, *summary_cells(part)] for keys, part in parts)
        console.table([*labels, *self.summary], rows, len(labels), "Posterior of each component")

    def _hyperparameter_remarks(self) -> Iterator[str]:
        """Where a row of their table is not a plain posterior."""
        for arm in self.trial.derived:
            for symbol in arm.arm.hyperparameters:
                if symbol in arm.maximised:
                    yield f"{symbol} has no prior: its row is its estimate, which is taken as known."
                elif not all(symbol in arm.uses(component) for component in arm.components):
                    yield f"The posterior of {symbol} is given a component that uses it."

    def hyperparameters(self) -> None:
        parts = [(keys, name, part) for keys, own in self.arms() for name, part in own["hyperparameters"].items()]
        rows = ([*keys, name, *summary_cells(part)] for keys, name, part in parts)
        console.table([*self.keys, "Name", *self.summary], rows, len(self.keys) + 1, "Posterior of each hyperparameter")
        for remark in self._hyperparameter_remarks() if parts else ():
            console.paragraph(remark, "  ")
        rows = (
            [
                *keys,
                f"{name} >= {exact(found['value'])}",
                probability(found["conditional"]),
                probability(found["joint"]),
            ]
            for keys, name, part in parts
            if (found := part.get("threshold"))
        )
        titles = [*self.keys, "Event", "Given its components", "Joint with them"]
        console.table(titles, rows, len(self.keys) + 1, "Threshold probabilities")

    def checks(self) -> None:
        def tails(found: Json | None) -> list[str]:
            return [probability((found or {}).get(side)) for side in ("below", "above")]

        rows = (
            [*keys, number(own["log_predictive"]), *tails(own["conflict"]), *tails(own.get("posterior_predictive"))]
            for keys, own in self.arms()
        )
        sides = [f"{when} P(Y {sign} y)" for when in ("Prior", "Posterior") for sign in ("<=", ">=")]
        console.table([*self.keys, "Log predictive", *sides], rows, len(self.keys), "Predictive checks", sparse=True)

    def prior(self) -> None:
        rows, whole = [], self.output["prior"]
        if self.trial.prior is not None:
            rows.append([self.trial.analysis.parameter.name, "", *summary_cells(whole)])
        for name, own in self.priors():
            rows += [[f"{arm} arm", "", *summary_cells(own)] for arm in name]
            for label, part in own["components"].items():
                rows.append([f"- {label}", probability(part["weight"]), *summary_cells(part)])
        console.table(["", "Weight", *self.summary], rows, title="Prior", sparse=True)

    def priors(self) -> list[tuple[list[str], Json]]:
        """Those that are distributions before the data, each after the cells that name its arm."""
        arms = zip(by_arm(self.output), self.trial.arms, strict=True)
        return [(name, found["prior"]) for (name, found), arm in arms if arm.prior]

    def meta_analyses(self) -> None:
        interval = self.summary[-1]
        for arm, own in self.priors():
            for analysis in own.get("meta_analyses", ()):
                rows = (
                    [
                        *(study["study"], study["excluded"] or "", data_cell(study["data"])),
                        *(*_range_cells(study["observed"]), *_range_cells(study["shrunken"])),
                    ]
                    for study in analysis["studies"]
                )
                titles = ["Study", "Excluded", "Data", "Observed", interval, "Shrunken", interval]
                where = ", ".join(filter(None, (*arm, analysis["component"])))
                console.table(titles, rows, 2, "Historical studies" + f" ({where})" * bool(where), sparse=True)
                spreads = {"prior": analysis["heterogeneity_prior"], "given the studies": analysis["heterogeneity"]}
                rows = ([when, *summary_cells(spread)] for when, spread in spreads.items())
                console.table(["", *self.summary], rows, title="Between-study sd, on the working scale")

    def sizes(self) -> None:
        found = [([PRIOR_ALONE, *arm], own["ess"]) for arm, own in self.priors()]
        found += [(keys, own["posterior"].get("ess") or {}) for keys, own in self.arms()]
        rows = ([*keys, *(number(own[key]) for key in _METHODS)] for keys, own in found if any(own.values()))
        units = dict.fromkeys(map(unit_of, self.trial.analysis.arms))
        title = f"Effective sample size ({' v '.join(units)})"
        console.table([*self.keys, *_METHODS.values()], rows, len(self.keys), title)

    def show(self) -> None:
        for table in (
            *(self.posterior, self.decision, self.questions, self.arm_posteriors, self.components),
            *(self.hyperparameters, self.checks, self.prior, self.meta_analyses, self.sizes),
        ):
            table()

    def diagnostics(self) -> Iterator[dict[str, str]]:
        yield from self.output["diagnostics"]
        for name, result in self.results.items():
            new = (item for item in result["diagnostics"] if item not in self.output["diagnostics"])
            yield from ({"message": f"{name}: {item['message']}"} for item in new)
