"""The section Operating characteristics."""

from functools import partial
from itertools import product
from typing import Any

from borrowspec.expressions.scales import IDENTITY
from borrowspec.graph.derivation.names import latex_of
from borrowspec.inference.comparator import NO_BORROWING
from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.report import markup
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.figures.lines import line_figure
from borrowspec.presentation.report.prose import messages, typeset, unquoted
from borrowspec.presentation.report.sections.design_grid import (
    DECISIONS,
    FALSE,
    MAIN,
    PLAIN,
    POWER,
    TITLES,
    designs_of,
    grids_of,
    trials_of,
)
from borrowspec.presentation.report.sections.design_outcomes import largest_count, outcomes
from borrowspec.presentation.report.sections.design_words import success_words, type_1_error_words
from borrowspec.presentation.words.phrases import phrase
from borrowspec.results.serialise import Json
from borrowspec.search.hypotheses import tested_null
from borrowspec.spec.plan import Solve


def _described(main: Trial, other: Trial) -> markup.Markup:
    """Its author's own description; else what the alternative changes."""
    if other.analysis.description and other.analysis.description != main.analysis.description:
        return markup.escape(words.sentence(other.analysis.description))
    changes = [
        phrase("In the {} arm: {}", arm.name, own) if arm.name and not own.startswith("In") else own
        for base, arm in zip(main.analysis.arms, other.analysis.arms, strict=True)
        for own in words.arm_words(arm, other)
        if own not in words.arm_words(base, main)
    ]
    changes += [own for own in words.rule_words(other) if own not in words.rule_words(main)]
    return markup.joined(map(typeset, changes), " ")


def _design_priors(trial: Trial) -> dict[str, dict[str, markup.Markup]]:
    """Each design prior in words, for the parameter and for any control value."""
    assert trial.analysis.design is not None
    return {
        name: {key: typeset(words.whole_prior_words(prior, trial, IDENTITY)) for key, prior in priors.items()}
        for name, priors in trial.analysis.design.priors.items()
    }


def _assurance(context: Context, designs: dict[str, Json], trials: dict[str, Trial]) -> Json:
    titles = {
        "assurance": "Assurance",
        "null_probability": "Null truth",
        "average_type_1_error": "Average type I error",
        "false_positive": "False positive",
        "correct_decision": "Correct decision",
    }
    fields = list(titles) if tested_null(context.trial) is not None else ["assurance"]
    described, rows = _design_priors(context.trial), []
    for prior, name in product(described, designs):
        found = designs[name]["design_priors"][prior]
        if tested_null(trials[name]) is None:
            found = {"assurance": found["assurance"]}
        labels = [words.label(prior), name] if len(designs) > 1 else [words.label(prior)]
        rows.append([*labels, *(context.numbers.prob(found.get(field)) for field in fields)])
    labels = ["Design prior", "Design"] if len(designs) > 1 else ["Design prior"]
    return {
        "priors": described,
        "changed_by": [name for name, trial in trials.items() if _design_priors(trial) != described],
        "split": len(fields) > 1,
        "header": [*labels, *(titles[field] for field in fields)],
        "rows": rows,
    }


def _solved(trial: Trial, solve: Solve, result: Json) -> Json:
    truth = {key: [trial.value(value) for value in grid] for key, grid in solve.truth.items()}
    return result | {
        "symbol": markup.math(latex_of(solve.vary)),
        "within": [trial.value(end) for end in solve.within],
        "truth": truth,
        "aim": words.target_words(solve, trial),
        "several": any(len(values) > 1 for values in truth.values()),
    }


def build(context: Context) -> dict[str, Any] | None:
    if (design := context.design) is None or (plan := context.plan.main.design) is None:
        return None
    trial, designs, trials = context.trial, designs_of(design), trials_of(context, design)
    grids, success = grids_of(context, design), {"success": "Probability of success"}
    grid = grids[0]

    def tables(metrics: dict[str, str]) -> list[Json]:
        return [table for each in grids for table in each.tables(metrics)]

    described = {name: _described(trial, own) for name, own in trials.items() if name != MAIN}
    if design["comparator"] and NO_BORROWING not in context.alternatives:
        described[PLAIN] = markup.markup(
            "The same trial and rule, with {}.", unquoted(design["comparator"]["description"])
        )
    estimation = {metric: title for metric, title in TITLES.items() if metric in design["metrics"]}
    # Go is success, which has its own table.
    undecided = {key: title for key, title in DECISIONS.items() if key != "go" or "success" not in design["metrics"]}
    return {
        "design": design,
        "notes": messages(design, lambda code: code != "no_comparator"),
        "name": grid.name,
        "symbol": markup.math(latex_of(grid.name)),
        "sizes": [
            words.size_words(arm, arm.sampling.planned, trial) + f" on {arm.name}" * bool(arm.name)
            for arm in trial.analysis.arms
        ],
        "described": described,
        "is_boundary_partial": any(each["boundary"] and not each["boundary"]["complete"] for each in designs.values()),
        "outcomes": outcomes(context, designs, {name: largest_count(own) for name, own in trials.items()}),
        "null": grid.null,
        "direction": trial.direction,
        "error_words": type_1_error_words(grid),
        "power_words": success_words(grid, POWER),
        "apart": [name for each in grids[1:] for name in each.designs],
        "false_claims": FALSE in grid.meanings.values(),
        "thinned": len(grid.shown) < len(grid.truths),
        "success_tables": tables(success),
        "success_figure": partial(line_figure, grid.panels(success, 3, 4) if "success" in design["metrics"] else []),
        "decision_tables": tables(undecided),
        "decision_figure": partial(line_figure, grid.panels(DECISIONS, 2, 7)),
        "estimation": estimation,
        "estimation_tables": tables(estimation),
        "estimation_figure": partial(line_figure, grid.panels(estimation, 2 if len(estimation) < 3 else 1, 7), 2),
        "is_ratio": trial.analysis.parameter.contrast in ("ratio", "odds_ratio"),
        "assurance": _assurance(context, designs, trials) if plan.priors else None,
        "solved": {name: _solved(trial, plan.solve[name], own) for name, own in design["solve"].items()},
    }
