"""The output of `analyze` and `design` again, in the same shape."""

from collections.abc import Mapping
from functools import cache, lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from borrowspec.audit.direct.design.averages import under_design_prior
from borrowspec.audit.direct.design.boundaries import boundary
from borrowspec.audit.direct.design.characteristics import Design
from borrowspec.audit.direct.design.tipping import Tipping
from borrowspec.audit.direct.model.pieces import Reader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.influence import influence
from borrowspec.audit.direct.results.numbers import Mirror, Number, relative
from borrowspec.audit.direct.results.priors import priors
from borrowspec.audit.direct.results.scenarios import result_of, results
from borrowspec.audit.direct.results.summaries import mean_of
from borrowspec.spec.plan import Grid, Plan, Solve

_KEPT_TRIALS = 200


def _map(plan: Plan, trial: DirectTrial) -> Mirror:
    (first, rows), (second, columns) = (
        (k, list(map(trial.value, own.values))) for k, own in plan.sensitivity_map.items()
    )

    @cache
    def point(name: str, row: float, column: float) -> Mirror:
        varied = trial.with_constants(**{first: row, second: column})
        posterior, success = varied.posterior(varied.data(varied.analysis.scenarios[name])), varied.analysis.success
        is_decided = success and not varied.analysis.scenarios[name].interim
        return {
            "probability": partial(varied.probability, success[0].event, posterior) if success else None,
            "success": partial(varied.holds, success, posterior) if is_decided else None,
            "mean": lambda: mean_of(posterior),
        }

    def table(name: str, key: str) -> list[list[Any]]:
        return [[partial(lambda *at: point(name, *at)[key], row, column) for column in columns] for row in rows]

    results = {
        name: {key: table(name, key) for key in ("probability", "success", "mean")} for name in trial.analysis.scenarios
    }
    return {"values": [rows, columns], "results": results}


def _comparator(plan: Plan, trial: DirectTrial) -> DirectTrial | None:
    """The alternative without borrowing; or else the protective components, if each arm that borrows has some."""
    if named := plan.alternatives.get("no_borrowing"):
        return DirectTrial(named, trial.reader)
    roles = [{piece.role for piece in arm.pieces} for arm in trial.arms]
    if any("historical" in found and "protective" not in found for found in roles):
        return None
    if not any("protective" in found and len(found) > 1 for found in roles):
        return None
    return DirectTrial(plan.main, trial.reader, protective=True)


def _truths(trial: DirectTrial, grids: Mapping[str, Grid]) -> list[dict[str, float]]:
    """Every combination, with the first key slowest."""
    axes = [[trial.value(value) for value in grid] for grid in grids.values()]
    return [dict(zip(grids, point, strict=True)) for point in product(*axes) if axes]


def _characteristics(trial: DirectTrial, reported: Mirror | None) -> Mirror:
    """`reported` only adds places to look for the boundary."""
    design, plan = Design(trial), trial.analysis.design
    assert plan
    averages = {name: cache(partial(under_design_prior, design, own)) for name, own in plan.priors.items()}
    return {
        "points": [partial(design.point, truth) for truth in _truths(trial, plan.truth)],
        "boundary": partial(boundary, design, reported["boundary"] if reported else None),
        "assurance": {name: partial(lambda own: own()["assurance"], own) for name, own in averages.items()},
        "design_priors": averages,
    }


def _solved(trial: DirectTrial, solve: Solve, reported: Mirror) -> Mirror:
    """What the reported value achieves: the least power, or the greatest type I error, over the truths."""

    def achieved() -> Number:
        design = Design(trial.with_constants(**{solve.vary: reported["value"]}))
        points = (design.point(truth)["success"] for truth in _truths(design.trial, solve.truth))
        chances: list[Number] = [success() for success in points if success]
        worst = min if solve.target == "power" else max
        return worst(chances, key=lambda chance: chance.value)

    found: Mirror = {"level": trial.value(solve.level)}
    return found if reported["value"] is None else found | {"achieved": achieved}


def _design(plan: Plan, trial: DirectTrial, comparator: DirectTrial | None, reported: Mirror) -> Mirror:
    alternatives = {
        name: cache(partial(_characteristics, DirectTrial(analysis, trial.reader), reported["alternatives"][name]))
        for name, analysis in plan.alternatives.items()
    }
    plain = partial(_characteristics, comparator, reported["comparator"]) if comparator else None
    main = _characteristics(trial, reported)
    assert plan.main.design
    solved = {name: _solved(trial, solve, reported["solve"][name]) for name, solve in plan.main.design.solve.items()}
    return main | {"solve": solved, "alternatives": alternatives, "comparator": alternatives.get("no_borrowing", plain)}


def mirror(plan: Plan, reader: Reader, reported: Mirror) -> Mirror:
    trial = DirectTrial(plan.main, reader)
    comparator = _comparator(plan, trial)

    @lru_cache(_KEPT_TRIALS)
    def with_constant(constant: str, value: float) -> DirectTrial:
        return trial.with_constants(**{constant: value})

    def tipping(scenario: str, constant: str) -> Mirror:
        values = np.array([trial.value(value) for value in plan.sensitivity[constant].values])
        search = Tipping(trial, partial(with_constant, constant), constant, scenario, values)
        return search.mirror(reported["results"][scenario]["tipping"][constant])

    def result(scenario: str) -> Mirror:
        found = result_of(trial, plan.main.scenarios[scenario], True, comparator)
        return found | {"tipping": {constant: partial(tipping, scenario, constant) for constant in plan.sensitivity}}

    def alternative(name: str) -> Mirror:
        own = DirectTrial(plan.alternatives[name], reader)
        return priors(own) | {"results": results(own)}

    def varied(constant: str, value: float) -> Mirror:
        return {"value": relative(value), "results": results(with_constant(constant, value))}

    return priors(trial) | {
        "level": trial.level,
        "results": {name: partial(result, name) for name in plan.main.scenarios},
        "alternatives": {name: partial(alternative, name) for name in plan.alternatives},
        "sensitivity": {
            constant: [partial(varied, constant, trial.value(value)) for value in own.values]
            for constant, own in plan.sensitivity.items()
        },
        "sensitivity_map": partial(_map, plan, trial),
        "influence": lambda: influence(trial, comparator, reported["influence"]),
        "design": lambda: _design(plan, trial, comparator, reported["design"]),
    }
