"""The `check` command."""

from math import isfinite, nan
from pathlib import Path
from typing import TYPE_CHECKING

from borrowspec.cli.options import DataOption, ExpectOption, SetOption, SpecArgument, load_model
from borrowspec.errors import AccuracyError, listing
from borrowspec.presentation.terminal import console

if TYPE_CHECKING:
    from borrowspec.api import Model
    from borrowspec.inference.densities.density import Density


def _quantiles(density: "Density", level: float) -> dict[str, float | None]:
    from borrowspec.inference.distribution import Distribution

    try:
        points = Distribution(density).ppf([0.5, (1 - level) / 2, (1 + level) / 2]).tolist()
    except AccuracyError:
        points = [nan] * 3
    return {key: x if isfinite(x) else None for key, x in zip(("median", "lower", "upper"), points, strict=True)}


def _prior(model: "Model") -> None:
    from borrowspec.presentation.words import ratio_name

    trial, parameter, rows = model.trial, model.plan.main.parameter, []
    if trial.prior is not None:
        whole, unit = _quantiles(trial.prior, trial.level), f" ({parameter.unit})" if parameter.unit else ""
        rows.append([parameter.name + unit, *console.summary_cells(whole)[2:]])
        if ratio := ratio_name(trial.analysis):
            rows.append([f"the {ratio}", *console.ratio_cells(whole)])
    for arm in trial.arms:
        if (name := arm.derived.arm.name) and arm.prior:
            rows.append([f"{name} arm", *console.summary_cells(_quantiles(arm.prior.density, trial.level))[2:]])
    console.heading("Prior")
    console.table(["", "Median", console.interval_title(trial.level)], rows)
    if any(arm.is_improper for arm in trial.arms):
        console.paragraph(f"The prior of {parameter.name} is improper, so it has no interval.", "  ")
    elif trial.prior is None:
        console.paragraph(f"The prior of {parameter.name} depends on the data, so it has no interval yet.", "  ")


def _tables(model: "Model") -> None:
    from borrowspec.presentation.words.readings import reading_words, source_words

    for reading in model.plan.tables:
        console.heading(f"Table {source_words(reading)}")
        for sentence in reading_words(reading):
            console.paragraph(sentence, "  ")


def _contents(model: "Model") -> str:
    plan, scenarios = model.plan, len(model.plan.main.scenarios) - model.has_data
    counts = (scenarios, "scenario"), (len(plan.alternatives), "alternative")
    parts = [f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count]
    if varied := list(dict.fromkeys((*plan.sensitivity, *plan.sensitivity_map))):
        parts.append(f"sensitivity to {listing(varied, 'and')}")
    parts += ["a design"] * bool(plan.main.design)
    return f" It has {listing(parts, 'and')}." if parts else ""


def check(spec: SpecArgument, data: DataOption = None, settings: SetOption = None, expect: ExpectOption = None) -> None:
    """Validates a spec, and says back its rule and its prior."""
    model = load_model(spec, settings, data, expect)
    from borrowspec.expressions.arrays import quiet

    quiet(_say_back)(model, spec, data is not None)


def _say_back(model: "Model", spec: Path, has_data: bool) -> None:
    from borrowspec.presentation import words
    from borrowspec.presentation.diagnostics.model import null_value_needed
    from borrowspec.search.hypotheses import unstated_margin

    trial = model.trial
    console.opening(model.plan, f"{spec} is valid.{_contents(model)}")
    rule: list[str] = [*words.rule_words(trial)] or ["The spec has no rule for success."]
    observed = [f"They are {words.data_words(trial.analysis.scenarios['observed'], trial)}."] if has_data else []
    for title, sentences in (
        ("Model", words.model_words(trial)),
        ("Rule", [*rule, words.benefit_words(trial)]),
        ("Real data", observed),
    ):
        if sentences:
            console.heading(title)
        for sentence in filter(None, sentences):
            console.paragraph(sentence, "  ")
    _tables(model)
    _prior(model)
    margins = unstated_margin(trial, bool(model.plan.main.design))
    console.diagnostics({"message": null_value_needed(**fields)} for fields in margins)
