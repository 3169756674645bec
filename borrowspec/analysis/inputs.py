"""The numbers that a spec's formulas come to, at the values of its constants."""

from collections.abc import Iterator

import numpy as np

from borrowspec.analysis.samples import data_by_name
from borrowspec.inference.trial import Criterion, Trial
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import DistributionLabel
from borrowspec.results.inputs import ArmInputs, CriterionInputs, ModelInputs, StructureInputs
from borrowspec.results.serialise import number
from borrowspec.spec.plan import Arm
from borrowspec.spec.tree import Prior, Structure


def independent_priors(arm: Arm) -> Iterator[tuple[DistributionLabel, Prior]]:
    """The prior of each part of an arm that the model takes as independent of the others."""
    yield DistributionLabel("prior", arm=arm.name), arm.prior
    if arm.sampling.intercept:
        yield DistributionLabel("prior", "intercept"), arm.sampling.intercept
    for name, prior in arm.sampling.covariates.items():
        yield DistributionLabel("prior", "coefficient", name), prior
    for symbol, hyperparameter in arm.hyperparameters.items():
        if hyperparameter.prior:
            yield DistributionLabel("prior", "hyperparameter", symbol.name), hyperparameter.prior


def _structure(trial: Trial, structure: Structure) -> StructureInputs:
    values = {}
    for given in structure.inputs:
        if given.value is not None and given.value.free_symbols <= trial.constants.keys():
            values[given.name] = number(trial.value(given.value))
    return StructureInputs(name=structure.name, inputs=values)


def _structures(trial: Trial, arm: Arm) -> Iterator[StructureInputs]:
    for _, whole in independent_priors(arm):
        for prior in whole.walk():
            if isinstance(prior.body, Structure):
                yield _structure(trial, prior.body)


def _criterion(trial: Trial, criterion: Criterion) -> CriterionInputs:
    def natural(end: float | None) -> float | None:
        return None if end is None else number(to_natural(trial.scale, np.float64(end)))

    region = criterion.region
    return CriterionInputs(lower=natural(region.lower), upper=natural(region.upper), threshold=criterion.threshold)


def model_inputs(trial: Trial) -> ModelInputs:
    arms = {}
    for arm in trial.arms:
        declared = arm.derived.arm
        arms[declared.name] = ArmInputs(
            planned=data_by_name(arm.planned),
            sd=None if arm.sampling.sd is None else trial.value(arm.sampling.sd),
            structures=tuple(_structures(trial, declared)),
        )
    return ModelInputs(
        constants={symbol.name: number(value) for symbol, value in trial.constants.items()},
        arms=arms,
        criteria=tuple(_criterion(trial, criterion) for criterion in trial.success),
        futility=tuple(_criterion(trial, criterion) for criterion in trial.futility),
    )
