"""The truths of a design, as each substudy sees them."""

from collections.abc import Mapping
from functools import cached_property
from itertools import product

import numpy as np

from borrowspec.audit.direct.design.truths import TruthScales, truth_grid
from borrowspec.audit.direct.integration.effort import Absent
from borrowspec.audit.direct.integration.spans import Array
from borrowspec.audit.direct.integration.tables import PointMass
from borrowspec.audit.direct.model.mixtures import TabulatedMixture
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.trials import DirectProtocol, direction_of
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.spec.plan import DeclaredTruths, TruthMapping
from borrowspec.spec.planned_rules import DeclaredMean

_ROUNDING = 1e-9
"""A truth this near the null value, as a share of the values from which it is worked out, lies on it."""


def _is_null(trial: DirectTrial, truth: Mapping[str, float]) -> bool:
    """Without a direction of benefit, a truth is null if some criterion of success makes a false claim there."""
    parameter = trial.analysis.parameter
    if parameter.null_value is None:
        raise Absent
    value, null = truth[parameter.name], trial.value(parameter.null_value)
    if direction := direction_of(trial):
        control = abs(truth.get(CONTROL, 0))
        return direction * (value - null) <= _ROUNDING * max(abs(null), min(control, 1), 1e-3 * control)
    at_truth = TabulatedMixture([(0.0, PointMass(value))])
    for rule in trial.analysis.success:
        claims_event = isinstance(rule, DeclaredMean) or ">" in rule.comparison
        if bool(trial.probability(rule.event, at_truth)) != claims_event:
            return True
    return False


class ProtocolTruth:
    """One truth. `own` has, for each substudy, its parameter, any control and any nuisance parameters."""

    def __init__(self, trial: DirectProtocol, own: Mapping[str, dict[str, float]]) -> None:
        self._trial, self.own = trial, own

    @cached_property
    def values(self) -> dict[str, float]:
        """Of each arm or group, in the order of the trial's `arms`. NaN where that is impossible."""
        values = dict.fromkeys(self._trial.arms, np.nan)
        for name, trial in self._trial.substudies.items():
            truth = self.own[name]
            groups = TruthScales(trial.analysis).of_groups(truth[trial.analysis.parameter.name], truth.get(CONTROL))
            values |= zip((name, CONTROL), (group.values.item() for group in groups or ()), strict=False)
        return values

    @property
    def is_possible(self) -> bool:
        return not np.isnan(list(self.values.values())).any()

    @property
    def nulls(self) -> Array:
        """For each substudy, whether its truth is null or worse. Raises Absent without a null value."""
        return np.array([_is_null(trial, self.own[name]) for name, trial in self._trial.substudies.items()])


def protocol_truths(trial: DirectProtocol, truths: DeclaredTruths) -> list[ProtocolTruth]:
    """Every combination of each mapping's values, with its first key slowest."""
    found = []
    for mapping in truths:
        for formulas in product(*mapping.values()):
            single = TruthMapping({key: (formula,) for key, formula in zip(mapping, formulas, strict=True)}, mapping.at)
            own = {
                name: truth_grid(substudy, trial.protocol.truths_of(name, (single,)))[0]
                for name, substudy in trial.substudies.items()
            }
            found.append(ProtocolTruth(trial, own))
    return found
