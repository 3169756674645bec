"""Resolves one analysis: the main model, or the same with the changes of one alternative."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import sympy as sp

from borrowspec.errors import Location, suggestion
from borrowspec.expressions.domains import FRACTION
from borrowspec.expressions.symbols import named
from borrowspec.likelihoods.groups import ARMS
from borrowspec.likelihoods.proportional_hazards import HazardRegression
from borrowspec.spec import questions
from borrowspec.spec.declared import declared_keys, with_declared_density
from borrowspec.spec.design import TruthKeys, nuisance_names, resolve_design
from borrowspec.spec.events import asks_for_design, require_calendar, resolve_events
from borrowspec.spec.looks import ONLY_AT_LOOKS, resolve_looks
from borrowspec.spec.nuisance import ResolvedNuisance, resolve_nuisance
from borrowspec.spec.observations import resolve_scenario
from borrowspec.spec.plan import DEFAULT_LEVEL, Analysis, Design, Parameter
from borrowspec.spec.planned_arms import Arm, Sampling, Scenario, has_two_groups
from borrowspec.spec.planned_rules import DeclaredLook
from borrowspec.spec.priors.baseline import resolve_baseline, shared_by_baseline
from borrowspec.spec.priors.design import DesignPriorResolver, ResolvedArms
from borrowspec.spec.priors.resolve import resolve_prior, with_hyperparameters
from borrowspec.spec.sampling import (
    data_names,
    hyperparameters_in,
    resolve_sampling,
    size_names,
    uncertain_keys,
    uncertain_names,
)
from borrowspec.spec.schema import spec as schema
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.schema.likelihoods import HazardKeys, LikelihoodKeys
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.scope import Ledger, Meaning, Place, Scope, Workspace
from borrowspec.spec.substudy import quoted

_ONLY_IN_PRIORS = "hyperparameters and the current data can be used inside a prior only"
_OR_AS_NUISANCE = f"{_ONLY_IN_PRIORS}, but that a hyperparameter may stand for a likelihood's sd or other nuisance"
_UNCERTAIN = "a hyperparameter stands in the likelihood, so this is uncertain; use it in the parameter's prior only"
_SUBJECTS = {"identity": "the parameter", "logit": "a probability", "log": "a rate"}
_LARGEST = 1e300
"""Arithmetic on constants is kept exact only while their numerators and denominators are below this."""


@dataclass(frozen=True)
class _TypedArm:
    """An arm's likelihood and prior, after an alternative's changes."""

    name: str
    likelihood: LikelihoodKeys | None
    prior: PriorKeys | None
    at: Location


def _changed(name: str, main: schema.ArmKeys, changes: schema.ArmKeys | None) -> _TypedArm:
    changes = changes or main
    return _TypedArm(name, changes.likelihood or main.likelihood, changes.prior or main.prior, main.at)


class Resolver:
    """Resolves the spec with these changes. For the main model, the changes are the spec itself."""

    def __init__(
        self,
        spec: schema.SpecKeys,
        changes: schema.AlternativeKeys,
        ledger: Ledger,
        folder: Path,
        own_constants: Mapping[str, Expression] | None = None,
        arm_names: Sequence[str] = ARMS,
    ) -> None:
        """A group has its `own_constants`. `arm_names` are the user's names of the two arms that are compared."""
        self.arm_names = arm_names
        self.spec = spec
        self.changes = changes
        self.constants: dict[sp.Symbol, sp.Expr] = {}
        self.typed_hyperparameters = (spec.hyperparameters or {}) | (changes.hyperparameters or {})
        self.names: dict[str, Meaning] = {}
        self.arm_scopes: dict[str, Scope] = {}
        self.nuisance = ResolvedNuisance({}, {})
        elsewhere = dict.fromkeys(self.typed_hyperparameters, _OR_AS_NUISANCE) | {"data.": _ONLY_IN_PRIORS}
        elsewhere |= ONLY_AT_LOOKS
        if spec.arms is not None:
            elsewhere["likelihood."] = "each arm has its own sizes; name the size as a constant, and use that in both"
        self.elsewhere = elsewhere
        self.scope = Scope(Workspace(ledger, []), self.names, folder, elsewhere, is_fixed=True)
        for name, typed in {**(spec.constants or {}), **(changes.constants or {}), **(own_constants or {})}.items():
            self.names[name] = self.scope.define("constant", name, typed.at, partial(self._constant, name, typed))
            if name in self.typed_hyperparameters:
                self.scope.refuse(typed.at, f"'{name}' is both a constant and a hyperparameter; keep one")

    def _constant(self, name: str, typed: Expression) -> sp.Expr:
        """Records a constant's value, and returns its symbol."""
        value = self.scope.value(typed, name)
        if value is sp.nan:
            return value
        self.constants[named(name)] = value
        number = self.scope.number(value)
        if number is not None and abs(number) < _LARGEST and sp.Rational(number).q < _LARGEST:
            self.scope.workspace.numbers[named(name)] = number
        return named(name)

    def _check_arms_key(self) -> None:
        """Refuses changes that have arms where the main model has none, and the reverse."""
        if self.spec.arms is None and self.changes.arms:
            message = "the main model has no arms; change 'prior' or 'likelihood'"
            self.scope.refuse(self.changes.line_of("arms"), message)
        stray = self.changes.given("likelihood", "prior")
        if self.spec.arms is None:
            return
        for node in (self.spec, self.changes):
            known = self.spec.arms if node is not self.spec or len(self.spec.arms) > len(ARMS) else self.arm_names
            for name in (node.arms or {}).keys() - set(known):
                self.scope.refuse(node.line_of("arms", name), f"unknown arm '{name}'; {suggestion(name, known)}")
        if stray:
            advice = "move it under " + quoted((f"arms.{name}" for name in self.spec.arms or ARMS), "or")
            self.scope.refuse(
                self.changes.line_of(stray[0]), f"with 'arms', each arm has its own '{stray[0]}'; {advice}"
            )

    def _typed_arms(self) -> list[_TypedArm]:
        """The arms that have no mistake of shape. A model without `arms` has one, whose name is empty."""
        problems = self.scope.workspace.ledger.problems
        before = len(problems)
        self._check_arms_key()
        if self.spec.arms and not self.spec.arms.keys() >= set(self.arm_names) and len(problems) > before:
            return []
        layers: dict[str, tuple[schema.ArmKeys | None, schema.ArmKeys | None]] = {"": (self.spec, self.changes)}
        if self.spec.arms is not None:
            layers = {
                name: (self.spec.arms.get(typed), (self.changes.arms or {}).get(typed))
                for name, typed in zip(ARMS, self.arm_names, strict=True)
            }
        arms = []
        for name, (main, changed) in layers.items():
            if (main and main.broken) or (changed and changed.broken):
                self.scope.skip()
            elif main is None:
                self.scope.refuse(self.spec.line_of("arms"), f"the '{name}' arm is missing; add it")
            else:
                arms.append(_changed(name, main, changed))
        return arms

    def _other_arms(self) -> list[_TypedArm]:
        """Those of a trial with several that are not in this comparison. They share its nuisance parameters."""
        arms = []
        for name, main in (self.spec.arms or {}).items():
            changed = (self.changes.arms or {}).get(name)
            if name not in self.arm_names and not main.broken and not (changed and changed.broken):
                arms.append(_changed(name, main, changed))
        return arms

    def _scope_of_arm(self, name: str, likelihood: LikelihoodKeys) -> Scope:
        """The constants and the arm's planned sizes. Those of a single arm can be used in the whole spec."""
        outer = self.scope.workspace
        names = dict(self.names) if name else self.names
        workspace = Workspace(outer.ledger, outer.requirements, name, open=outer.open, numbers=outer.numbers)
        workspace.labels |= {*names, *self.typed_hyperparameters}
        scope = replace(self.scope, workspace=workspace, names=names)
        uncertain = uncertain_keys(likelihood, self.typed_hyperparameters)
        names |= size_names(scope, likelihood, uncertain)
        if not name:
            self.elsewhere |= {f"likelihood.{key.name}": _UNCERTAIN for key in uncertain}
        return scope

    def _nuisance(self, arms: list[_TypedArm]) -> ResolvedNuisance:
        """The hyperparameters that stand in these arms' likelihoods, and those behind them."""
        uncertain = []
        in_baseline: list[str] = []
        for arm in arms:
            if arm.likelihood:
                keys = uncertain_keys(arm.likelihood, self.typed_hyperparameters)
                uncertain += [(key.name, typed) for key, typed in keys.items()]
                declared = declared_keys(arm.likelihood)
                if declared and hyperparameters_in(declared.log_density, self.typed_hyperparameters):
                    uncertain.append(("log_density", declared.log_density))
                for _, body in arm.likelihood:
                    if isinstance(body, HazardKeys):
                        in_baseline += shared_by_baseline(body, arm.prior, self.typed_hyperparameters)
        if not uncertain and not in_baseline:
            return ResolvedNuisance({}, {})
        return resolve_nuisance(self.scope, self.typed_hyperparameters, uncertain, arms[0].name, in_baseline)

    def _scope_of_prior(self, of_arm: Scope, sampling: Sampling) -> Scope:
        """The arm's scope, with its data and the hyperparameters that are not yet in it."""
        scope = replace(of_arm.plus(data_names(sampling)), elsewhere=_missing_data(sampling))
        return with_hyperparameters(scope, self._unshared)

    @property
    def _unshared(self) -> dict[str, PriorKeys]:
        """The hyperparameters that are no nuisance parameters."""
        return {name: node for name, node in self.typed_hyperparameters.items() if name not in self.nuisance.names}

    def _arm(self, typed: _TypedArm) -> Arm | None:
        """The resolved arm, or None after a mistake that leaves it without a likelihood or a prior."""
        for key in ("likelihood", "prior"):
            if getattr(typed, key) is None:
                self.scope.refuse(typed.at, f"'{key}' is missing here; add it")
        if typed.likelihood is None:
            return None
        scope = self.arm_scopes[typed.name]
        scope.workspace.hyperparameters |= self.nuisance.parameters
        with_nuisance = scope.plus(self.nuisance.names)
        uncertain = {
            key.name: with_nuisance.value(formula, key.name, key.domain)
            for key, formula in uncertain_keys(typed.likelihood, self.typed_hyperparameters).items()
        }
        sampling = resolve_sampling(scope, typed.likelihood, uncertain)
        declared = declared_keys(typed.likelihood)
        if sampling and declared:
            sampling = with_declared_density(with_nuisance, declared, sampling, questions.parameter_name(self.spec))
        scope.workspace.sampling = sampling
        if sampling is None or typed.prior is None:
            return None
        if typed.name and sampling.regression:
            advice = f"write it without 'arms', or use '{sampling.regression.group_likelihood.key}'"
            self.scope.refuse(sampling.at, f"'{sampling.key}' covers both arms itself; {advice}")
            return None
        if isinstance(sampling.declared, HazardRegression):
            node = getattr(typed.likelihood, sampling.key)
            baseline = resolve_baseline(with_nuisance, node, sampling, self._unshared)
            if baseline is None:
                return None
            sampling = scope.workspace.sampling = replace(sampling, baseline=baseline)
        place = Place(_SUBJECTS[sampling.scale.name], sampling.scale, is_parameter=True, is_whole=True)
        of_prior = self._scope_of_prior(with_nuisance.plus(uncertain_names(sampling, uncertain)), sampling)
        prior = resolve_prior(of_prior, typed.prior, place)
        shared = self.nuisance.parameters
        of_arm = {symbol: hyper for symbol, hyper in scope.workspace.hyperparameters.items() if symbol not in shared}
        return Arm(typed.name, sampling, prior, of_arm, scope.workspace.moments, shared)

    def _arms(self) -> tuple[Arm, ...]:
        """All the arms, or none if any of them could not be resolved."""
        typed_arms = self._typed_arms()
        self.arm_scopes |= {
            arm.name: self._scope_of_arm(arm.name, arm.likelihood) for arm in typed_arms if arm.likelihood
        }
        self.nuisance = self._nuisance([*typed_arms, *self._other_arms()] if typed_arms else [])
        arms = tuple(filter(None, map(self._arm, typed_arms)))
        if self.spec.arms is None:
            return arms
        if len(arms) < len(ARMS):
            return ()
        treatment, control = arms
        if treatment.sampling.key != control.sampling.key:
            message = f"the arms have different likelihoods; write '{treatment.sampling.key}' for both"
            self.scope.refuse(control.sampling.at, message)
            return ()
        if _form_of_rows(treatment.sampling) != _form_of_rows(control.sampling):
            self.scope.refuse(control.sampling.at, "the arms differ in 'support' or 'data'; write the same for both")
            return ()
        for symbol, shared in control.hyperparameters.items():
            if symbol in treatment.hyperparameters and symbol.name in self.typed_hyperparameters:
                self.scope.refuse(shared.at, f"both arms use '{symbol}', but they are independent; give each its own")
        return arms

    def _parameter(self, samplings: list[Sampling]) -> Parameter:
        parameter = questions.resolve_parameter(self.scope, self.spec, samplings)
        if self.spec.parameter and (parameter.name in self.names or parameter.name in self.typed_hyperparameters):
            message = f"'{parameter.name}' names both the parameter and something else; rename one"
            self.scope.refuse(self.spec.parameter.at, message)
        return parameter

    def _scenarios(self, samplings: list[Sampling], looks: tuple[DeclaredLook, ...]) -> dict[str, Scenario]:
        if not samplings:
            return {}
        scenarios = self.spec.scenarios or {}
        return {name: resolve_scenario(self.scope, typed, samplings, looks) for name, typed in scenarios.items()}

    def _check_truths(self, parameter: Parameter, samplings: list[Sampling]) -> None:
        """Refuses a design whose truths could not be stated."""
        if asks_for_design(self.spec) and any(sampling.covariates for sampling in samplings):
            message = "'design' cannot be computed with 'covariates', whose values are unknown before the trial"
            self.scope.refuse(self.spec.line_of("design"), f"{message}; put it in a spec with the unadjusted model")
        if self.spec.design and any(not sampling.group_likelihood.has_totals for sampling in samplings):
            message = "'design' cannot be computed for a declared likelihood, which does not say how its rows arise"
            self.scope.refuse(self.spec.line_of("design"), f"{message}; remove it")
        if has_two_groups(samplings) and parameter.name == "control" and self.spec.parameter:
            self.scope.refuse(self.spec.parameter.at, "'control' names an arm; give the parameter another name")

    def nuisance_of_other_models(self, main: ResolvedArms) -> tuple[str, ...]:
        """Those of the main model, and each hyperparameter that only alternatives declare."""
        names = nuisance_names((arm.sampling for arm in main.arms), main.constants)
        if self.scope.workspace.ledger.problems:
            # A mistake in a hyperparameter hides that it stands in a likelihood, and is not to be reported twice.
            names += tuple(self.typed_hyperparameters)
        for alternative in (self.spec.alternatives or {}).values():
            declared = () if alternative.broken else alternative.hyperparameters or ()
            names += tuple(name for name in declared if name not in (self.spec.hyperparameters or ()))
        return names

    def design_priors(self, model: Analysis, main: Analysis) -> DesignPriorResolver:
        """For the design of this resolver's `model`. The word `prior` stands for that of `main`."""
        arms, of_main = ResolvedArms(model.arms, self.constants), ResolvedArms(main.arms, main.constants)
        return DesignPriorResolver(
            self.scope, self.arm_scopes, self.typed_hyperparameters, model.parameter, arms, of_main
        )

    def _design(self, model: Analysis, main: Analysis) -> Design | None:
        arms = model.arms
        if not arms or not asks_for_design(self.spec):
            return None
        samplings = [arm.sampling for arm in arms]
        priors = self.design_priors(model, main)
        keys = TruthKeys(
            model.parameter.name,
            tuple(self.spec.derived or ()),
            has_two_groups(samplings),
            nuisance_names(samplings, self.constants),
            self.nuisance_of_other_models(priors.main),
            _cuts_of_truths(arms, main.arms),
        )
        return resolve_design(self.scope, self.spec, keys, samplings[0].group_likelihood, priors)

    def _looks_and_data(self, model: Analysis) -> Analysis:
        samplings = [arm.sampling for arm in model.arms]
        events = resolve_events(self.scope, self.spec, samplings)
        looks = resolve_looks(self.scope, self.spec, samplings, [model.parameter.name, *model.derived], events)
        return replace(model, events=events, looks=looks, scenarios=self._scenarios(samplings, looks))

    def model(self) -> Analysis:
        """All that the spec asks of this model, but for its design. Mistakes are added to the ledger."""
        spec = self.spec
        scope = self.scope
        arms = self._arms()
        samplings = [arm.sampling for arm in arms]
        parameter = self._parameter(samplings)
        derived = questions.resolve_derived(scope, spec, parameter.name)
        quantities = [parameter.name, *derived]
        events = {
            name: questions.resolve_event(scope, typed, quantities)
            for name, typed in (spec.probabilities or {}).items()
        }
        model = Analysis(
            at=self.changes.at,
            parameter=parameter,
            arms=arms,
            scenarios={},
            probabilities={name: event for name, event in events.items() if event},
            derived=derived,
            success=(),
            futility=(),
            looks=(),
            level=DEFAULT_LEVEL,
            design=None,
            constants=self.constants,
            requirements=(),
            title=self.changes.title,
            description=self.changes.description,
        )
        model = self._looks_and_data(model)
        self._check_truths(parameter, samplings)
        if asks_for_design(spec):
            require_calendar(scope, spec, samplings)
        return replace(
            model,
            success=questions.resolve_final_rules(scope, spec.success, quantities),
            futility=questions.resolve_final_rules(scope, spec.futility, quantities),
            level=scope.value(spec.level, "level", FRACTION) if spec.level else DEFAULT_LEVEL,
        )

    def analysis(self, main: Analysis | None = None) -> Analysis:
        """The same with the design, for the main model or for this alternative to `main`."""
        model = self.model()
        return self.finished(replace(model, design=self._design(model, main or model)))

    def finished(self, analysis: Analysis) -> Analysis:
        """This resolver's analysis, with each requirement that has been gathered so far."""
        requirements = (*self.scope.workspace.requirements, *analysis.requirements)
        return replace(analysis, requirements=tuple(dict.fromkeys(requirements)))


def _form_of_rows(sampling: Sampling) -> tuple[object, ...]:
    """What two arms must share for one table to hold both."""
    return sampling.scale, set(sampling.group_likelihood.inputs.patients.columns)


def _cuts_of_truths(arms: Sequence[Arm], of_main: Sequence[Arm]) -> tuple[sp.Expr, ...]:
    """Under proportional hazards, the main model's cuts, so that every alternative is judged at the same truths."""
    baseline = of_main[0].sampling.baseline if of_main else None
    return baseline.cuts if baseline and arms[0].sampling.baseline else ()


def _missing_data(sampling: Sampling) -> dict[str, str]:
    """The names of sizes and data that a prior cannot use under this likelihood, each with the reason."""
    if sampling.regression or not sampling.likelihood.has_totals:
        return {"data.": f"under a {sampling.key} likelihood a prior cannot depend on the data"}
    return sampling.likelihood.inputs.unplanned_names(sampling.planned)
