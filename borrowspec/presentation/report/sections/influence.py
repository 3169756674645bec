"""The section Influence of the prior."""

import re
from collections.abc import Iterator
from functools import partial
from math import isclose
from typing import Any

import sympy as sp

from borrowspec.analysis.influence import GAIN, PATIENTS, SIZE, Influence
from borrowspec.analysis.link_weights import CURRENT_WEIGHT, DRIFT, HISTORY, NOISE
from borrowspec.analysis.outcome_sweep import round_step
from borrowspec.expressions.symbols import EXPOSURE, SE, N
from borrowspec.graph.derivation import history
from borrowspec.graph.derivation.names import latex_of
from borrowspec.inference.comparator import comparator_of
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Number
from borrowspec.presentation.report.context import Context
from borrowspec.presentation.report.figures.canvas import arm_label, parameter_label, with_unit
from borrowspec.presentation.report.figures.lines import Panel, line_figure
from borrowspec.presentation.report.markup import joined, math
from borrowspec.presentation.report.prose import claims, criterion_sentence, typeset, unquoted
from borrowspec.presentation.report.sections.layout import observed_first, thinned
from borrowspec.presentation.report.sections.summaries import arm_part, verdict_without_borrowing
from borrowspec.presentation.words import first_probability
from borrowspec.results.serialise import Json
from borrowspec.spec.plan import Arm

_MOST_ROWS, _WITH = 9, "With borrowing"
_INFORMATION = "Information borrowed"
_METHODS = {"elir": "ELIR", "elir_rbest": "ELIR, own scale", "moment": "Moment", "morita": "Morita"}


def _agree(sizes: list[Number]) -> bool:
    """Morita's method takes off a vague prior, and so falls short of the others by up to 1%."""
    return all(isclose(own.value, sizes[0].value, rel_tol=0.011) for own in sizes)


def _sizes(context: Context) -> Json | None:
    """The table of effective sample sizes, with each method that gives one and adds something."""
    arms, size = context.plan.main.arms, context.numbers.size
    found = [(arm, (arm_part(context.analysis, arm).get("prior") or {}).get("ess") or {}) for arm in arms]
    methods = [method for method in _METHODS if any(own.get(method) is not None for _, own in found)]
    if all(size(own.get("elir")) == size(own.get("elir_rbest")) for _, own in found):
        methods = [method for method in methods if method != "elir_rbest"]
    if not methods:
        return None
    cells = [[size(own.get(method)) for method in methods] for _, own in found]
    planned = [arm.planned.get(N, arm.planned.get(EXPOSURE)) for arm in context.trial.arms]
    header = [*(_METHODS[method] for method in methods), "Planned size"]
    rows = [[*sizes, size(n)] for sizes, n in zip(cells, planned, strict=True)]
    agreed = len(arms) == 1 and {"elir", "moment", "morita"} <= set(methods) and _agree(cells[0])
    unit = words.unit_of(arms[0])
    if unit != words.unit_of(arms[-1]):
        unit = " and ".join(f"{words.unit_of(arm)} on {arm.name}" for arm in arms)
    return {
        "methods": methods,
        "agreed": words.amount_words(cells[0][0], arms[0]) if agreed else None,
        "scale": arms[0].sampling.scale.name,
        "unit": unit,
        "header": ["Arm", *header] if arms[1:] else header,
        "rows": [[arm.name, *row] for arm, row in zip(arms, rows, strict=True)] if arms[1:] else rows,
    }


def _in_words(message: str) -> str:
    """A diagnostic names the methods by their keys in the JSON."""
    names = {"elir_rbest": "own-scale ELIR", "elir": "ELIR", "morita": "Morita"}
    return re.sub(r"\b(elir_rbest|elir|morita)\b", lambda found: names[found[0]], message)


def _panels(context: Context, arm: Arm, plausible: Json, measure: str) -> list[Panel]:
    parameter, rows = context.plan.main.parameter, plausible["outcomes"]
    counts = plausible["outcome"] == "events"
    owner = arm.name or "treatment" * (arm.sampling.key == "logistic")
    x_label = f"{owner} {'events' if counts else 'estimate'}".strip().capitalize()
    x_label = x_label if counts else with_unit(x_label, parameter.unit)
    y_label = arm_label(arm.sampling.key, parameter) if arm.name else parameter_label(context.plan.main, brief=True)
    marks = [] if plausible["no_effect"] is None else [(plausible["no_effect"], _null_name(context))]

    def panel(title: str, label: str, fields: dict[str, str], **options: Any) -> Panel:
        lines = {name: [row[field] for row in rows] for field, name in fields.items()}
        lines = {name: line for name, line in lines.items() if any(y is not None for y in line)}
        return Panel(
            title, x_label, label, [row["outcome"] for row in rows], lines, marks=marks, whole=counts, **options
        )

    amount = words.capital(words.unit_of(arm)) if measure == "patients" else "Information (trial = 1)"
    weights = {
        "historical_weight": _WITH,
        "spike_weight": "The spike alone" if plausible["historical_weight"] else _WITH,
    }
    weights = {field: name for field, name in weights.items() if plausible[field]}
    return [
        panel(
            f"Weight on {'history' if plausible['historical_weight'] else 'the spike'}",
            "Posterior weight",
            weights,
            probability=True,
        ),
        panel("Posterior mean", y_label, {"estimate": _WITH, "estimate_without_borrowing": "Without borrowing"}),
        panel("Amount borrowed", amount, {measure: _WITH}, levels=[0]),
    ]


def _null_name(context: Context) -> str:
    """A margin of non-inferiority is no absence of an effect."""
    return "no effect" if context.plan.main.parameter.null_value == 0 else "null value"


def _columns(rows: list[Json], wanted: dict[str, tuple[object, Any]]) -> tuple[list[object], list[list[object]]]:
    """The header and cells of the fields that some row has. `wanted` gives each its title and its format."""
    fields = [field for field in wanted if any(row.get(field) is not None for row in rows)]
    return [wanted[f][0] for f in fields], [[wanted[f][1](row.get(f)) for f in fields] for row in rows]


def _amount(context: Context, arm: Arm, measure: str) -> tuple[str, Any]:
    if measure == "patients":
        return f"{words.capital(words.unit_of(arm))} borrowed", context.numbers.size
    return _INFORMATION, partial(context.numbers.num, digits=3)


def _rounder(rows: list[Json], grid: Json) -> list[Json]:
    """A few of the rows, at round outcomes."""
    if len(rows) <= _MOST_ROWS + 2:
        return rows
    step = round_step((grid["to"] - grid["from"]) / _MOST_ROWS, whole=False)
    step = step if _divides(grid["step"], step) else grid["step"] * -(-step // grid["step"])
    chosen = [row for row in rows if _divides(step, row["outcome"])]
    return chosen if len(chosen) > 4 else thinned(rows, _MOST_ROWS - 2)


def _divides(step: float, value: float) -> bool:
    return abs(value / step - round(value / step)) < 1e-6


def _across(context: Context, arm: Arm, plausible: Json) -> Json:
    numbers, rows, grid = context.numbers, plausible["outcomes"], plausible["grid"]
    measure = "patients" if plausible["patients"] else "gain"
    remarks = {plausible["agreement"]: "like history"}
    remarks[plausible["no_effect"]] = ", ".join(
        filter(None, [remarks.get(plausible["no_effect"]), _null_name(context)])
    )
    extremes = [plausible[measure][f"{end}_at"] for end in ("largest", "smallest")] if plausible[measure] else []
    even = _rounder(rows, grid)
    shown = [
        row | {"remark": remarks.get(row["outcome"], "")}
        for row in rows
        if row in even or row["outcome"] in (*remarks, *extremes)
    ]
    header, cells = _columns(
        shown,
        {
            "outcome": ("Events" if plausible["outcome"] == "events" else "Estimate", numbers.given),
            "historical_weight": ("Weight on history", numbers.prob),
            "spike_weight": ("Weight on the spike", numbers.prob),
            "estimate": ("Posterior mean", numbers.num),
            "estimate_without_borrowing": ("Mean without borrowing", numbers.num),
            measure: _amount(context, arm, measure),
            "remark": ("Remark", str),
        },
    )
    return plausible | {
        "arm": arm.name,
        "unit": words.unit_of(arm),
        "size": words.size_words(arm, arm.sampling.planned, context.trial),
        "amount": plausible[measure],
        "in_patients": measure == "patients",
        "at_no_effect": next((row for row in rows if row["outcome"] == plausible["no_effect"]), None),
        "null_name": _null_name(context),
        "header": header,
        "rows": cells,
        "thinned": len(shown) < len(rows),
        "uneven": any(not _divides(grid["step"], row["outcome"] - grid["from"]) for row in rows),
        "figure": partial(line_figure, _panels(context, arm, plausible, measure)),
    }


def _amounts(context: Context, name: str) -> Iterator[tuple[str, Any, float | None]]:
    """For each arm in a scenario: the title and the format of the amount borrowed, and that amount.

    Data that state no size borrow information, and no number of patients.
    """
    result, scenario = context.analysis["results"][name], context.plan.main.scenarios[name]
    for arm, n_is_implied in zip(context.plan.main.arms, scenario.n_is_implied, strict=False):
        borrowing = arm_part(result, arm).get("borrowing") or {}
        measure = "gain" if n_is_implied or borrowing.get("patients") is None else "patients"
        title, style = _amount(context, arm, measure)
        yield f"{title}, {arm.name}" if arm.name else title, style, borrowing.get(measure)


def _scenarios(context: Context) -> tuple[list[object], list[list[object]]]:
    numbers, trial, results = context.numbers, context.trial, context.analysis["results"]
    rows: list[Json] = []
    wanted: dict[str, tuple[object, Any]] = {"name": ("Scenario", words.label)}
    for name in observed_first(results):
        result = results[name]
        row: Json = {"name": name} | (result["borrowing"] or {})
        for title, style, amount in _amounts(context, name):
            wanted[title], row[title] = (title, style), amount
        if criteria := row.get("criteria_without_borrowing"):
            row |= {"with": result["criteria"][0]["probability"], "without": criteria[0]["probability"]}
        rows.append(row)
    wanted["estimate"] = ("Posterior mean", numbers.num)
    wanted["estimate_without_borrowing"] = ("Mean without borrowing", numbers.num)
    if trial.success:
        chance = partial(numbers.prob, against=trial.success[0].threshold)
        wanted["with"] = (words.capital(first_probability(trial)), chance)
        wanted["without"] = ("Probability without borrowing", chance)
    compared = any(row.get(field) is not None for row in rows for field in ("estimate_without_borrowing", "without"))
    return _columns(rows, wanted) if compared else ([], [])


def _verdicts(context: Context) -> Json:
    """The scenarios whose verdict rests on borrowing, and whether every verdict is known to stand without it."""
    decided = {name: result for name, result in context.analysis["results"].items() if result["success"] is not None}
    changes = {name: verdict_without_borrowing(decided[name]) for name in observed_first(decided)}
    known = all("success_without_borrowing" in (result["borrowing"] or {}) for result in decided.values())
    return {
        "changed": [{"name": name, "without": without} for name, without in changes.items() if without],
        "unchanged": bool(decided) and known and not any(changes.values()),
    }


def _links(context: Context, arm: Arm) -> Json | None:
    numbers, results = context.numbers, context.analysis["results"]
    cases: list[tuple[str, Json | None]] = [("before the data", arm_part(context.analysis["influence"], arm))]
    cases += [(words.label(n), arm_part(results[n], arm).get("borrowing")) for n in observed_first(results)]
    rows = [link | {"case": case} for case, own in cases for link in (own or {}).get("links", [])]
    if not rows:
        return None
    # A fixed link under a fixed standard error is the same in every case.
    distinct = list({str({**row, "case": ""}): row for row in reversed(rows)}.values())[::-1]
    several = len({row["component"] for row in rows}) > 1
    rows = (
        rows if len(distinct) > len({row["component"] for row in rows}) else [row | {"case": None} for row in distinct]
    )

    def medians(at: Json) -> object:
        return joined((math(f"{latex_of(name)} = {numbers.num(x, 3).tex}") for name, x in at.items()), ", ")

    header, cells = _columns(
        [row | {"at": row["at"] or None, "component": row["component"] if several else None} for row in rows],
        {
            "case": ("Scenario", str),
            "component": ("Component", words.label),
            "at": ("Median", lambda at: medians(at or {})),
            "precision": ("Precision of the link", numbers.num),
            "relative_precision": ("Relative to the likelihood’s", numbers.num),
            "historical_variance": ("Variance of history", numbers.num),
            "current_weight": ("Weight on the current estimate", numbers.prob),
        },
    )
    return {
        "arm": arm.name,
        "header": header,
        "rows": cells,
        "scale": arm.sampling.scale.name,
        "random": any(row["at"] for row in rows),
        "exact": all(row["exact"] for row in rows),
        "component": rows[0]["component"] if not several else None,
        "counts": arm.sampling.key != "normal",
        "estimated": any(hyperparameter.maximize for hyperparameter in arm.hyperparameters.values()),
    }


def _formulas(context: Context) -> dict[str, str]:
    """In the notation of the derivation."""
    notation = context.derivation.notation
    size = EXPOSURE if context.plan.main.arms[0].sampling.key == "poisson" else N
    letters = {HISTORY: history.SPREAD, DRIFT: history.DRIFT, NOISE: SE**2}
    own = {"weight": CURRENT_WEIGHT, "history": HISTORY, "link": DRIFT, "data": NOISE, "size": size}
    printed = {name: notation.printer("")._print(formula.xreplace(letters)) for name, formula in own.items()}
    return printed | {"gain": sp.latex(GAIN), "patients": sp.latex(PATIENTS, symbol_names={SIZE: printed["size"]})}


def build(context: Context) -> dict[str, Any]:
    trial, influence, arms = context.trial, context.analysis["influence"], context.plan.main.arms
    sweeps = [(arm, arm_part(influence, arm).get("plausible")) for arm in arms]
    header, rows = _scenarios(context)
    compared = [arms[i] for i in Influence(trial, comparator_of(trial, context.alternatives)).compared]
    events = {name: typeset(words.event_words(own, trial)) for name, own in trial.analysis.probabilities.items()}
    return {
        "symbol": math(latex_of(trial.analysis.parameter.name)),
        "claims": claims(trial),
        "first_claim": criterion_sentence(trial, 0, claims(trial)[0]) if trial.success else None,
        "why_no_prior": words.why_no_prior(trial.arms),
        "compared": [arm.name for arm in compared],
        "counted": all(arm.sampling.planned.keys() - {SE} for arm in compared),
        "events": events,
        "sizes": _sizes(context),
        "no_size": [
            unquoted(_in_words(own["message"])) for own in context.analysis["diagnostics"] if own["code"] == "no_ess"
        ],
        "comparator": unquoted(influence["comparator"]) if influence and influence["comparator"] else None,
        "sweeps": [_across(context, arm, plausible) for arm, plausible in sweeps if plausible],
        "scenario_header": header,
        "scenario_rows": rows,
        "shows_information": any(str(title).startswith(_INFORMATION) for title in header),
        **_verdicts(context),
        "links": [links for arm in arms if (links := _links(context, arm))],
        "formulas": _formulas(context),
    }
