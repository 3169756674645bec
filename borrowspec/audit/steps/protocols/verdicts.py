"""The verdict on each statement of the derivation of several arms or of groups."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import sympy as sp

from borrowspec.analysis.protocols.analyze import brief_results
from borrowspec.audit.direct.integration.effort import BREAKDOWN, Effort, Meter, Unchecked
from borrowspec.audit.findings import IdentityFailure
from borrowspec.audit.steps.comparison import QUADRATURE, Tolerance
from borrowspec.audit.steps.data import made_up_data
from borrowspec.audit.steps.finding import NOT_USED, Verdict
from borrowspec.audit.steps.looks.formulas import name_of
from borrowspec.audit.steps.protocols.designs import made_up_design, published_designs
from borrowspec.audit.steps.protocols.formulas import Claim, Evaluation, Instance
from borrowspec.audit.steps.protocols.posteriors import posterior_instance
from borrowspec.audit.steps.protocols.stages import FirstStage
from borrowspec.audit.steps.verdicts import Examiner
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.expressions.symbols import Formal
from borrowspec.graph.derivation import protocol_terms as names
from borrowspec.graph.derivation.blocks import Statement
from borrowspec.graph.derivation.forms import FunctionName
from borrowspec.graph.derivation.steps.protocols.order import ProtocolDerivation
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.results.protocols.analysis import ProtocolModel, ProtocolScenario
from borrowspec.results.serialise import Json
from borrowspec.spec.planned_arms import Scenario

_SIZES = (1024, 8192)
"""The nodes of a sampled integral: at first, and where that leaves a doubt."""
_ROUGH_AGREEMENT, _SAMPLED = 0.005, Tolerance(0.01, 0.02)
"""For the first sample, and for the second. They tell a wrong formula; the second computation checks the digits."""
_BEYOND_DOUBT = 0.1
"""A difference that no error of sampling explains, if both samples show it."""
_OF_DESIGN = {names.OWN_SUCCESS, names.FAMILYWISE}
_CLAIMED = {
    names.ALL_DATA,
    names.OWN_CDF,
    names.OWN_MEAN,
    names.OWN_WEIGHT,
    names.CONTRAST_CDF,
    names.BEST,
    *_OF_DESIGN,
}
"""The names that have a reported value. An equation for any other name only defines it."""
_WORST_FIRST = ("failed", "not_checked", "tested", "evaluated", "definition")
_MADE_UP = "made up"


def _worst(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict.verdict))


def _with_made_up_data(trial: ProtocolTrial) -> ProtocolTrial:
    """The same trial with one scenario, at the planned sizes."""
    substudies = {}
    for name, own in trial.substudies.items():
        if any(arm.sampling.needs_rows for arm in own.arms):
            raise Unchecked("the spec has no data, and the audit makes up no tables for several arms or groups")
        data = []
        for arm in own.arms:
            numbers = made_up_data(arm, own).items()
            data.append({symbol: sp.Float(value) for symbol, value in numbers if symbol not in arm.settings})
        scenario = Scenario(tuple(data), interim=False, at=own.analysis.at)
        substudies[name] = replace(own.analysis, scenarios={_MADE_UP: scenario})
    return ProtocolTrial(replace(trial.protocol, substudies=substudies), trial.evaluator)


class ProtocolData:
    """The one set of data after which a model's second stage is evaluated, and the instances that they give."""

    def __init__(self, trial: ProtocolTrial, derivation: ProtocolDerivation, result: ProtocolModel, deadline: float):
        self._trial, self._terms, self._result = trial, derivation.terms, result
        self._effort = Effort(False, Meter(deadline))
        self.instance = cache(lambda size: posterior_instance(self._stage, self._chosen[2], size))

    @cached_property
    def _chosen(self) -> tuple[ProtocolTrial, str, ProtocolScenario]:
        """The observed data, or else the first scenario, or else made-up data."""
        results = self._result.results
        if results:
            name = "observed" if "observed" in results else next(iter(results))
            return self._trial, name, results[name]
        self._effort.spend()
        trial = _with_made_up_data(self._trial)
        return trial, _MADE_UP, brief_results(trial)[_MADE_UP]

    @cached_property
    def _medians(self) -> dict[sp.Symbol, float]:
        """Of each hyperparameter that is shared. An estimate is its own median."""
        summaries = self._chosen[2].hyperparameters
        arm = self._terms.first.arms[0]
        symbols = arm.nuisance if self._terms.protocol.has_control else {**arm.nuisance, **arm.hyperparameters}
        medians = {symbol: summaries[symbol.name].median for symbol in symbols}
        if None in medians.values():
            raise Unchecked("the main computation gives no median of a hyperparameter")
        return {symbol: np.float64(median or 0) for symbol, median in medians.items()}

    @cached_property
    def _stage(self) -> FirstStage:
        trial, name, result = self._chosen
        return FirstStage(trial, self._terms, name, result.hyperparameters, self._medians, self._effort)

    def first_stage_trials(self) -> Iterator[Trial]:
        """Those that have the arms of the usual steps. A group's hyperparameters are held at their medians."""
        evaluator, terms = self._trial.evaluator, self._terms
        for one in terms.stated:
            yield Trial(one.analysis, evaluator, one.arms)
        if terms.given_arms is not terms.stated_arms:
            held = {symbol: sp.Float(self._medians[symbol]) for symbol in terms.first.arms[0].hyperparameters}
            arms = tuple(reduced.arm for reduced in terms.given_arms)
            analysis = replace(terms.first, constants={**terms.first.constants, **held}, arms=arms)
            yield Trial(analysis, evaluator, terms.given_arms)


class ProtocolExaminer(Examiner):
    """The usual steps are examined as ever, in ordinary trials. `design` is the model's part of that output."""

    def __init__(
        self,
        trial: ProtocolTrial,
        derivation: ProtocolDerivation,
        data: ProtocolData,
        deadline: float = np.inf,
        design: Json | None = None,
    ) -> None:
        super().__init__(trial.first, derivation, deadline)
        self.substudies = list(trial.substudies.values())
        self._whole, self._terms, self._data, self._design = trial, derivation.terms, data, design
        statements = (statement for step in derivation for statement in step.statements if statement.is_about_protocol)
        self._formulas = {name_of(line.lhs): line.rhs for statement in statements for line in statement.equations}
        self._checked = cache(lambda name: _unless_it_breaks(partial(self._check, name)))

    @cached_property
    def trials(self) -> list[Trial]:
        trials = []
        # The equations about a trial that cannot be had are left unchecked.
        with suppress(Unchecked, AccuracyError, SpecError):
            for trial in self._data.first_stage_trials():
                trials.append(trial)
        return trials

    def _distance(self, name: sp.Basic, claim: Claim, instance: Instance) -> tuple[float, float]:
        """How far the printed formula is from the claim, in its unit; and the formula's value."""
        evaluation = Evaluation(instance, self._formulas)
        values = [evaluation.value(self._formulas[name], place) for place in (claim.place, claim.beside) if place]
        if any(np.size(value.x) > 1 for value in values):
            # It still depends on a variable that should have been integrated out.
            return np.inf, np.nan
        found = [float(np.ravel(value.x if claim.unit else value.log)[0]) for value in values]
        nearest = float(np.clip(claim.value, min(found), max(found)))
        return float(np.nan_to_num(abs(nearest - claim.value) / (claim.unit or 1), nan=np.inf)), nearest

    def _check_design(self, name: sp.Basic) -> Verdict:
        """It is tested if it holds in the made-up trial, and evaluated if it also gives the design's numbers."""
        verdict = Verdict("tested")
        for instance in (made_up_design(self._terms), *published_designs(self._whole, self._terms, self._design)):
            for claim in instance.claims[name]:
                distance, found = self._distance(name, claim, instance)
                if distance > QUADRATURE.agrees:
                    return Verdict("failed", IdentityFailure({}, (claim.value, found)))
                if not instance.is_made_up:
                    verdict = Verdict("evaluated")
        return verdict

    def _check(self, name: sp.Basic) -> Verdict:
        """The equation for one of the names that have a reported value."""
        if name in _OF_DESIGN:
            return self._check_design(name)
        coarse, fine = _SIZES
        claims = self._data.instance(coarse).claims.get(name, ())
        is_doubtful = False
        for claim in claims:
            rough, _ = self._distance(name, claim, self._data.instance(coarse))
            if rough <= _ROUGH_AGREEMENT:
                continue
            distance, found = self._distance(name, claim, self._data.instance(fine))
            gap = abs(rough - distance) if np.isfinite(distance) else 0.0
            if distance > _SAMPLED.differs + 3 * gap or min(rough, distance) > _BEYOND_DOUBT:
                where = {} if claim.beside is None else {"x": claim.place.x}
                return Verdict("failed", IdentityFailure(where, (claim.value, found)))
            # A doubt about one claim does not stop the search for a failure.
            is_doubtful |= distance > _SAMPLED.agrees
        if is_doubtful:
            raise Unchecked("the audit's integrals are not accurate enough to judge it")
        return Verdict("evaluated" if claims else "definition")

    def _used_by(self, name: sp.Basic) -> set[sp.Basic]:
        """The name, those in its formula, and so on."""
        used = self._formulas[name].atoms(Formal, FunctionName) & self._formulas.keys()
        return {name}.union(*map(self._used_by, used - {name}))

    def _of_name(self, name: sp.Basic) -> Verdict:
        """An equation without a reported value fails with any that depends on it, and is otherwise as good as those."""
        if name in _CLAIMED and self._checked(name).verdict != "definition":
            return self._checked(name)
        users = [self._checked(user) for user in self._formulas if user in _CLAIMED and name in self._used_by(user)]
        return _worst(users or [Verdict("not_checked", reason=NOT_USED)])

    def examine(self, statement: Statement) -> None:
        if not statement.is_about_protocol:
            super().examine(statement)

    def verdict(self, statement: Statement) -> Verdict:
        if not statement.is_about_protocol:
            return super().verdict(statement)
        return _worst([self._of_name(name_of(equation.lhs)) for equation in statement.equations])


def _unless_it_breaks(check: Callable[[], Verdict]) -> Verdict:
    try:
        return check()
    except Unchecked as reason:
        return Verdict("not_checked", reason=str(reason))
    except (AccuracyError, SpecError):
        return Verdict("not_checked", reason="the main computation gives no value for one of its terms")
    except (ArithmeticError, ValueError):
        return Verdict("not_checked", reason=BREAKDOWN)
