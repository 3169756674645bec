"""How tight an arm's links are beside its likelihood."""

import sympy as sp

from borrowspec.graph.derivation.names import latex_of
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup, joined, math
from borrowspec.presentation.tables.borrowing import link_cells
from borrowspec.presentation.tables.rows import observed_first
from borrowspec.presentation.tables.table import Table
from borrowspec.results.borrowing import LinkResult
from borrowspec.spec.planned_arms import Arm


def _cases(context: Context, arm: Arm) -> list[tuple[str, LinkResult]]:
    """Each link before the data and in each scenario, after the words for that."""
    main = context.results.main
    cases = []
    if main.influence and arm.name in main.influence.arms:
        cases += [("before the data", link) for link in main.influence.arms[arm.name].links]
    for name in observed_first(main.results):
        if borrowing := main.results[name].arms[arm.name].borrowing:
            cases += [(words.label(name), link) for link in borrowing.links]
    return cases


def _medians(link: LinkResult, numbers: Numbers) -> Markup:
    return joined((math(f"{latex_of(name)} = {numbers.num(value, 3).tex}") for name, value in link.at.items()), ", ")


def _adds_a_half(arm: Arm) -> bool:
    """Whether the likelihood's normal approximation has a half added to each count."""
    likelihood = arm.sampling.group_likelihood
    return bool(likelihood.width.has(likelihood.outcome + sp.S.Half))


def links_of(context: Context, arm: Arm) -> Variables | None:
    """None if the arm's prior has no link."""
    cases = _cases(context, arm)
    if not cases:
        return None
    by_component = {link.component: link for _, link in cases}
    # A fixed link under a fixed standard error is the same in every case, and then has one row.
    if all(link == by_component[link.component] for _, link in cases):
        cases = [("", link) for link in by_component.values()]
    several = len(by_component) > 1
    table = Table.of(
        [
            ("Scenario", case),
            ("Component", words.label(link.component) if several else ""),
            ("Median", _medians(link, context.numbers)),
            *link_cells(link, context.numbers),
        ]
        for case, link in cases
    )
    return {
        "arm": arm.name,
        **vars(table.without_empty_columns()),
        "scale": arm.sampling.scale.name,
        "random": any(link.at for _, link in cases),
        "exact": all(link.exact for _, link in cases),
        "component": None if several else next(iter(by_component)),
        "counts": _adds_a_half(arm),
        "estimated": any(hyperparameter.maximize for hyperparameter in arm.hyperparameters.values()),
    }
