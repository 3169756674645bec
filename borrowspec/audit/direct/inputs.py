"""The numbers that a spec's formulas come to, by the audit's own evaluator."""

from collections.abc import Iterator

from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.results.common import data_of
from borrowspec.audit.direct.results.numbers import RecomputedPart, relative
from borrowspec.spec.plan import Arm, DeclaredCriterion
from borrowspec.spec.tree import Structure


def _structures(arm: Arm) -> Iterator[Structure]:
    """Each use of one: in the arm's prior, then in those of its intercept, coefficients and hyperparameters."""
    hyperpriors = [hyperparameter.prior for hyperparameter in arm.hyperparameters.values()]
    for whole in filter(None, [arm.prior, arm.sampling.intercept, *arm.sampling.covariates.values(), *hyperpriors]):
        yield from (prior.body for prior in whole.walk() if isinstance(prior.body, Structure))


def _structure(trial: DirectTrial, structure: Structure) -> RecomputedPart:
    values = {}
    for given in structure.inputs:
        if given.value is not None and given.value.free_symbols <= trial.constants.keys():
            values[given.name] = relative(trial.value(given.value))
    return {"inputs": values}


def _arm(trial: DirectTrial, arm: Arm) -> RecomputedPart:
    planned = {symbol: trial.value(size) for symbol, size in arm.sampling.planned.items()}
    return {
        "planned": data_of(planned),
        "sd": None if arm.sampling.sd is None else relative(trial.value(arm.sampling.sd)),
        "structures": [_structure(trial, structure) for structure in _structures(arm)],
    }


def _criterion(trial: DirectTrial, criterion: DeclaredCriterion) -> RecomputedPart:
    return {"threshold": trial.value(criterion.threshold)}


def recomputed_inputs(trial: DirectTrial) -> RecomputedPart:
    """The `inputs` of one analysis, but for the ends of its criteria's events."""
    analysis = trial.analysis
    arms = {arm.name: _arm(trial, arm) for arm in analysis.arms}
    return (arms.get("") or {"arms": arms}) | {
        "constants": {symbol.name: relative(value) for symbol, value in trial.constants.items()},
        "criteria": [_criterion(trial, criterion) for criterion in analysis.success],
        "futility": [_criterion(trial, criterion) for criterion in analysis.futility],
    }
