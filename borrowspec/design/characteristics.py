"""Operating characteristics, by sums and quadrature."""

from collections.abc import Mapping

import numpy as np

from borrowspec.design.assurance import DesignPrior
from borrowspec.design.logistic import LogisticArms
from borrowspec.design.solve import solved
from borrowspec.design.space import Space
from borrowspec.design.spaces import extents_of, space_of
from borrowspec.design.truths import Truths, grid_of, is_paired
from borrowspec.errors import refusal
from borrowspec.expressions.arrays import Array
from borrowspec.inference.comparator import NO_BORROWING, comparator_of
from borrowspec.inference.trial import Trial
from borrowspec.progress import steps
from borrowspec.results.design import (
    Boundary,
    Characteristics,
    ComparatorCharacteristics,
    CountBoundary,
    DesignPoint,
    DesignResult,
)
from borrowspec.results.diagnostics import Notes
from borrowspec.search.hypotheses import unstated_margin
from borrowspec.search.sweeps import Sweep
from borrowspec.spec.plan import Plan


def _metrics(space: Space, truths: Truths, wanted: tuple[str, ...]) -> dict[str, Array]:
    trial, found = space.trial, {}
    if "success" in wanted:
        found["success"] = np.clip(space.chance(trial.success, truths), 0, 1)
    if "bias" in wanted or "mse" in wanted:
        found["bias"], found["mse"] = space.errors(truths)
    if "coverage" in wanted:
        found["coverage"] = np.clip(space.coverage(truths), 0, 1)
    if "width" in wanted:
        found["width"] = space.width(truths)
    if "stop" in wanted:
        stop = np.clip(
            space.chance(trial.futility, truths) - space.chance([*trial.futility, *trial.success], truths), 0, 1
        )
        found |= {"go": found["success"], "consider": np.maximum(1 - found["success"] - stop, 0), "stop": stop}
    return {name: found[name] for name in wanted}


def _points(
    space: Space, points: list[dict[str, float]], truths: Truths, wanted: tuple[str, ...], notes: Notes
) -> tuple[DesignPoint, ...]:
    possible, table = truths.possible, np.full((len(wanted), len(points)), np.nan)
    if possible.any():
        table[:, possible] = list(_metrics(space, truths[possible], wanted).values())
    if not possible.all():
        message = "put an arm outside its range, so their metrics are not given"
        notes.add("impossible_truth", f"{(~possible).sum()} of the {len(points)} truths {message}.")
    if not np.isfinite(table[:, possible]).all():
        notes.add(
            "no_moment",
            "Some metrics are not given: the posterior mean or interval does not exist after some outcomes.",
        )
    if isinstance(space, LogisticArms) and not space.exact and possible.any():
        empty = 1 - space.average(space.analysable, truths[possible]).min()
        if empty > 1e-9:
            message = "such a trial counts as no success, and is left out of the other metrics"
            notes.add(
                "empty_cells",
                f"The normal approximation meets an empty cell with probability up to {empty:.2g}; {message}.",
            )
    rows = np.where(np.isfinite(table), table, None).T.tolist()  # type: ignore[call-overload]
    return tuple(
        DesignPoint(point, dict(zip(wanted, row, strict=True))) for point, row in zip(points, rows, strict=True)
    )


def _note_unknown_outcomes(boundary: Boundary, trial: Trial, name: str, notes: Notes) -> None:
    if isinstance(boundary, CountBoundary):
        examined = f"counts up to {boundary.examined_up_to:,}"
    else:
        examined = f"estimates from {boundary.examined_from:.4g} to {boundary.examined_up_to:.4g}"
    is_fixed = Sweep(trial).is_ordered
    reason = "a criterion has not reached its final verdict there" if is_fixed else "its prior depends on the data"
    notes.add(
        "boundary_incomplete",
        f"The outcomes that succeed in {name} are known only for {'treatment ' if is_paired(trial) else ''}"
        f"{examined}, because {reason}. The verdict may change again further out; no probability depends on that.",
    )


def characteristics(trial: Trial, notes: Notes) -> Characteristics:
    plan = trial.analysis.design
    assert plan is not None
    priors = {label: DesignPrior(trial, prior) for label, prior in plan.priors.items()}
    points, truths = grid_of(trial, plan.truth)
    solving = [grid_of(trial, solve.truth)[1] for solve in plan.solve.values() if not points]
    space = space_of(trial, extents_of([truths, *solving, *(prior.span for prior in priors.values())]))
    wanted = plan.metrics + ("go", "consider", "stop") * bool(trial.futility and "success" in plan.metrics)
    results = {label: prior.results(space) for label, prior in priors.items()}
    for label, result in results.items():
        if result.cut_mass:
            notes.add(
                "cut_mass",
                f"The design prior '{label}' puts {result.cut_mass:.3g} of its mass on impossible truths, "
                "which is cut off.",
            )
    return Characteristics(
        points=_points(space, points, truths, wanted, notes),
        boundary=space.boundary(trial.success) if trial.success else None,
        assurance={label: result.assurance for label, result in results.items()},
        design_priors=results,
    )


def design(plan: Plan, main: Trial, alternatives: Mapping[str, Trial]) -> DesignResult:
    if main.arms[0].sampling.covariates:
        raise refusal(
            main.arms[0].sampling.at, "a design cannot be summed over unknown covariates; remove 'covariates'"
        )
    if plan.main.design is None:
        truth = f"{plan.main.parameter.name}: [...]" + ", control: [...]" * is_paired(main)
        raise refusal(plan.main.at, f"the spec has no 'design'; add one, such as 'design: {{truth: {{{truth}}}}}'")
    notes, comparator = Notes(), comparator_of(main, alternatives)
    for fields in unstated_margin(main, for_design=True):
        notes.add("null_value_needed", **fields)
    trials = [(main, "the main model"), *((trial, f"the alternative '{name}'") for name, trial in alternatives.items())]
    if comparator and NO_BORROWING not in alternatives:
        trials.append((comparator.trial, "the analysis without borrowing"))
    first, *others = designs = [characteristics(trial, notes) for trial, _ in steps("Designs", trials)]
    for (trial, name), result in zip(trials, designs, strict=True):
        if result.boundary and not result.boundary.complete:
            _note_unknown_outcomes(result.boundary, trial, name, notes)
    by_name = dict(zip(alternatives, others, strict=False))
    if comparator is None and any(
        len(arm.components) > 1 or arm.components[0].role == "historical" for arm in main.derived
    ):
        advice = f"give a component 'role: protective', or add an alternative named '{NO_BORROWING}'"
        notes.add("no_comparator", f"There is no comparison with a trial that does not borrow: {advice}.")
    without_borrowing = None
    if comparator:
        without_borrowing = ComparatorCharacteristics(comparator.description, by_name.get(NO_BORROWING, others[-1]))
    return DesignResult(
        fingerprint=plan.fingerprint,
        metrics=plan.main.design.metrics,
        main=first,
        solve={name: solved(main, solve) for name, solve in plan.main.design.solve.items()},
        alternatives=by_name,
        comparator=without_borrowing,
        diagnostics=tuple(notes.items),
    )
