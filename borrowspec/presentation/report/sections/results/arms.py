"""How one arm's prior is updated in one scenario."""

from collections.abc import Iterator
from itertools import chain

import sympy as sp

from borrowspec.expressions.symbols import N, datum, named
from borrowspec.graph.derivation.forms import K, at_least
from borrowspec.graph.derivation.terms import UPDATED_WEIGHT, components_of
from borrowspec.graph.mixture import COMPONENT_MEAN, PREDICTIVE, WEIGHT
from borrowspec.graph.reduction import ReducedArm
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Context, Variables
from borrowspec.presentation.report.markup import Markup, listing, markup, math
from borrowspec.presentation.report.sections.borrowing import explanation, focus_of
from borrowspec.presentation.report.sections.results.given_nuisance import given_nuisance
from borrowspec.presentation.report.sections.summaries import number_of
from borrowspec.presentation.report.sections.worked import Worked
from borrowspec.presentation.tables.summaries import (
    mean_cell,
    posterior_weight_cell,
    predictive_cell,
    tail_cells,
)
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words import label
from borrowspec.presentation.words.telling import Telling, arm_telling
from borrowspec.results.scenarios import ArmResult

_TAIL_DECIMALS = 8
"""Two tails that agree to this many are equal."""


def stated(worked: Worked, symbol: sp.Symbol) -> Markup:
    """Such as "n = 24"."""
    return math(f"{worked.notation.latex(symbol)} = {worked.inputs[symbol].tex}")


def users_of(arm: ReducedArm, symbol: sp.Symbol) -> list[str]:
    """The components on which a hyperparameter's posterior is conditional: none, if all use it."""
    users = [component.name for component in arm.components if symbol in arm.uses(component)]
    return [] if len(users) == len(arm.components) else list(dict.fromkeys(users))


def _data_symbols(arm: ReducedArm, result: ArmResult, n_is_implied: bool) -> list[sp.Symbol]:
    """What the data state: for each group its outcome, and then its sizes."""
    sampling = arm.arm.sampling
    if sampling.regression:
        return list(chain.from_iterable((group.outcome, group.size) for group in sampling.groups))
    symbols = dict.fromkeys([sampling.likelihood.outcome, *map(datum, result.data)])
    return [symbol for symbol in symbols if not (symbol == N and n_is_implied)]


def _implied_size(worked: Worked) -> Markup | None:
    """The n that a prior takes from data that state none. None if the prior uses no n."""
    if any(N in worked.arm.symbols(component) for component in worked.arm.components):
        return stated(worked, N)
    return None


def _component_table(worked: Worked, told: Telling) -> Table | None:
    result, numbers = worked.result, worked.numbers
    if not result.components:
        return None

    def titled(title: str, symbol: sp.Symbol) -> Markup:
        return markup("{} {}", title, math(worked.notation.latex(symbol)))

    rows = []
    for name, component in result.components.items():
        before = worked.prior_weight(component)
        after = posterior_weight_cell(component.prior_weight, component.posterior_weight, numbers)
        predictive = predictive_cell(component.log_predictive, numbers)
        cells = [
            (titled("Component", K), markup("{}\u00a0{}", number_of(worked.arm, name), label(name))),
            (titled("Prior weight", WEIGHT), before),
            *([(titled("Prior predictive", PREDICTIVE), predictive)] if result.log_predictive is not None else []),
            ("Bayes factor", numbers.from_log(component.log_bayes_factor)),
            (titled("Posterior weight", UPDATED_WEIGHT), after),
            (titled(told.moment("Posterior mean"), COMPONENT_MEAN), mean_cell(component, numbers)),
            (told.moment("Posterior SD"), numbers.num(component.sd)),
        ]
        rows.append(cells)
    return Table.of(rows)


def _weights(worked: Worked, full: bool) -> Variables | None:
    """The formulas for the weight that tells of borrowing, and for the mixture's moments.

    None with too many terms, and where the data have no predictive.
    """
    if not worked.is_written_out or worked.result.log_predictive is None:
        return None
    arm = worked.arm
    name = arm.components[arm.by_name[focus_of(arm) or ""][0]].name
    names = list(dict.fromkeys(component.name for component in arm.components))
    subscript = list(worked.parts)[names.index(name)]
    return {
        "name": name,
        "weight": worked.posterior_weight(subscript),
        "odds": worked.odds(subscript) if full else None,
        "mean": worked.moment("mean"),
        "variance": worked.moment("variance") if full else None,
    }


def _check(result: ArmResult, numbers: Numbers) -> Variables | None:
    """The predictive tails under the posterior and the prior, both on the side where the smallest lies."""
    stages = {"posterior": result.posterior_predictive, "prior": result.conflict}
    known = {stage: tails for stage, tails in stages.items() if tails}
    if not known:
        return None
    below = round(min(tails.below for tails in known.values()), _TAIL_DECIMALS)
    above = round(min(tails.above for tails in known.values()), _TAIL_DECIMALS)
    is_high = above <= below
    shown = {}
    for stage, tails in known.items():
        lower_tail, upper_tail = tail_cells(tails, numbers)
        shown[stage] = upper_tail if is_high else lower_tail
    return {"side": "high" if is_high else "low", "tails": shown}


def _thresholds(worked: Worked) -> Iterator[Variables]:
    for name, posterior in worked.result.hyperparameters.items():
        if posterior.threshold:
            symbol = named(name)
            owner = next(part for part in (worked.arm, *worked.arm.hazards) if symbol in part.arm.hyperparameters)
            event = at_least(symbol, owner.arm.hyperparameters[symbol].threshold)
            yield {
                "event": math(worked.notation.latex(event)),
                "given": users_of(owner, symbol),
                **worded_json(posterior.threshold),
            }


def _components(worked: Worked, full: bool) -> Variables:
    """The components by how they are updated. A scenario in brief writes out only a prior that is no mixture."""
    written_out = full or len(worked.arm.components) == 1
    closed = [
        {"name": part.component.name, "number": part.label, "lines": list(worked.component(part, full))}
        for part in (worked.closed if written_out else ())
    ]
    conditional = [
        {
            "name": part.component.name,
            "number": part.label,
            "given": listing(math(worked.notation.latex(symbol)) for symbol in part.shaping),
            "lines": list(worked.averaged(part)),
        }
        for part in (worked.conditional if written_out else ())
    ]
    integrated = [
        part.component.name
        for part in components_of(worked.arm)
        if (not part.rule or part.shaping or worked.arm.shared) and part not in worked.conditional
    ]
    return {"closed": closed, "conditional": conditional, "integrated": list(dict.fromkeys(integrated))}


def _explanation(worked: Worked, context: Context) -> list[Markup]:
    """Sentences on why borrowing rose or fell. One of two arms has none if it plainly borrows nothing."""
    arm = worked.arm
    is_plain = len(arm.components) == 1 and arm.components[0].role != "historical" and not arm.arm.hyperparameters
    if worked.is_improper or (arm.arm.name and is_plain):
        return []
    return list(explanation(worked, context.results.main.arms[arm.arm.name].prior, arm_telling(context.plan.main)))


def arm_update(worked: Worked, n_is_implied: bool, context: Context, full: bool) -> Variables:
    """Without `full`, most formulas are left out."""
    arm, result = worked.arm, worked.result
    regression = arm.arm.sampling.regression
    predictive = predictive_cell(result.log_predictive, worked.numbers)
    return {
        "name": arm.arm.name,
        "empty": worked.is_empty,
        "data": listing(stated(worked, symbol) for symbol in _data_symbols(arm, result, n_is_implied)),
        "implied_size": _implied_size(worked) if n_is_implied else None,
        "improper": worked.is_improper,
        "approximation": worked.approximation(),
        "ratio": regression.ratio if regression else None,
        "definitions": list(worked.definitions()) if full or arm.depends_on_data else [],
        "reported": [markup("{} is {}", words, worked.numbers.num(x)) for words, x in worked.workings.reported.items()],
        "given_nuisance": given_nuisance(worked) if full else None,
        **_components(worked, full),
        "predictive": math(f"{worked.notation.latex(PREDICTIVE, '')} = {predictive.tex}"),
        "has_predictive": result.log_predictive is not None,
        "components": _component_table(worked, arm_telling(context.plan.main)),
        "weights": _weights(worked, full),
        "thresholds": list(_thresholds(worked)),
        "explanation": _explanation(worked, context),
        "check": _check(result, worked.numbers),
    }
