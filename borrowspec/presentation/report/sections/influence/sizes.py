"""The effective sample size of each arm's prior."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import isclose

from borrowspec.presentation import words
from borrowspec.presentation.diagnostics import message
from borrowspec.presentation.numbers import size
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup, joined, markup
from borrowspec.presentation.report.prose import symbol_of, unquoted
from borrowspec.presentation.tables.summaries import SIZE_METHODS, size_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.results.diagnostics import Diagnostic
from borrowspec.results.summaries import EffectiveSizes
from borrowspec.spec.planned_arms import Arm

_AGREEMENT = 0.011
"""Morita's method takes off a vague prior, and so falls short of the others by up to 1%."""
_METHOD_NAMES = {"elir_rbest": "own-scale ELIR", "elir": "ELIR", "morita": "Morita"}


def _held_sizes(context: Context, arm: Arm) -> EffectiveSizes | None:
    """With the nuisance parameters at their prior medians. None unless the arm borrows, has any, and gets a size."""
    influence = context.results.main.influence
    sizes = influence.arms[arm.name].ess if influence and arm.name in influence.arms else None
    return None if sizes == EffectiveSizes() else sizes


def sizes_of_prior(context: Context, arm: Arm) -> EffectiveSizes:
    """Those of an arm's prior, or else those with its nuisance parameters held."""
    if held := _held_sizes(context, arm):
        return held
    prior = context.results.main.arms[arm.name].prior
    return prior.ess if prior and prior.ess else EffectiveSizes()


def held_words(context: Context) -> Markup:
    """Such as ", with σ at its prior median", to follow a size. Empty if no size holds anything fixed."""
    if not any(_held_sizes(context, arm) for arm in context.plan.main.arms):
        return Markup("")
    names = [symbol_of(symbol.name) for symbol in context.plan.main.nuisance]
    return markup(", with {} at {}", joined(names, " and "), "their prior medians" if names[1:] else "its prior median")


def _methods(arms: list[EffectiveSizes]) -> list[str]:
    """Each that gives some arm a size. ELIR on the parameter's own scale is left out where it adds nothing."""
    methods = [method for method in SIZE_METHODS if any(getattr(sizes, method) is not None for sizes in arms)]
    if all(size(sizes.elir) == size(sizes.elir_rbest) for sizes in arms):
        return [method for method in methods if method != "elir_rbest"]
    return methods


def _agreed_size(sizes: EffectiveSizes) -> float | None:
    """ELIR, if the moment method and Morita's both give a size, and every method agrees with it."""
    if sizes.elir is None or sizes.moment is None or sizes.morita is None:
        return None
    others = [other for other in (sizes.elir_rbest, sizes.moment, sizes.morita) if other is not None]
    return sizes.elir if all(isclose(other, sizes.elir, rel_tol=_AGREEMENT) for other in others) else None


def _unit(arms: tuple[Arm, ...]) -> str:
    if len(set(map(words.unit_of, arms))) == 1:
        return words.unit_of(arms[0])
    return " and ".join(f"{words.unit_of(arm)} on {arm.name}" for arm in arms)


def prior_sizes(context: Context) -> Variables | None:
    """The table of effective sample sizes, and for one arm any size on which the methods agree. None without any."""
    return sizes_of("Arm", {arm.name: (context, position) for position, arm in enumerate(context.plan.main.arms)})


def sizes_of(title: str, owners: Mapping[str, tuple[Context, int]]) -> Variables | None:
    """The same for some arms, each by its position in a context, and under its name in the column `title`."""
    arms = tuple(replace(context.plan.main.arms[position], name=name) for name, (context, position) in owners.items())
    models = [context.trial.arms[position] for context, position in owners.values()]
    found = [sizes_of_prior(context, context.plan.main.arms[position]) for context, position in owners.values()]
    methods = _methods(found)
    if not methods:
        return None
    held = max((held_words(context) for context, _ in owners.values()), key=len)
    rows = []
    for arm, model, sizes in zip(arms, models, found, strict=True):
        if held and sizes == EffectiveSizes():
            continue
        cells: Cells = [(title, arm.name)] if arm.name else []
        planned = model.planned.get(words.size_symbol(arm))
        rows.append([*cells, *size_cells(sizes, methods), ("Planned size", size(planned))])
    agreed = _agreed_size(found[0]) if len(arms) == 1 else None
    return {
        "methods": methods,
        "held": held,
        "agreed": None if agreed is None else words.amount_words(size(agreed), arms[0]),
        "scale": arms[0].sampling.scale.name,
        "unit": _unit(arms),
        **vars(Table.of(rows)),
    }


def why_no_size(diagnostics: Iterable[Diagnostic], sizes: Variables | None) -> list[Markup]:
    """Of those on missing sizes. They name a method by its key in the JSON, and the report in words.

    `sizes` are those that are given. If there are none, a reason that holds for each arm is given once.
    """
    missing = [each for each in diagnostics if each.code == "no_ess"]
    if sizes and sizes["held"]:
        missing = [each for each in missing if each.fields.get("kind") != "nuisance"]
    elif not sizes and all("arm" in each.fields for each in missing):
        unnamed = [replace(each, fields={**each.fields, "arm": ""}) for each in missing]
        if missing[1:] and len(set(map(message, unnamed))) == 1:
            missing = unnamed[:1]
    keys = re.compile(rf"\b({'|'.join(_METHOD_NAMES)})\b")
    return [unquoted(keys.sub(lambda key: _METHOD_NAMES[key[0]], message(each))) for each in missing]
