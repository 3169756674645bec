"""Resolves one analysis: the main model, or the same with the changes of one alternative."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import sympy as sp

from borrowspec.errors import Location
from borrowspec.expressions.domains import FRACTION
from borrowspec.expressions.symbols import named
from borrowspec.likelihoods.groups import ARMS
from borrowspec.spec import questions
from borrowspec.spec.design import resolve_design
from borrowspec.spec.observations import resolve_scenario
from borrowspec.spec.plan import Analysis, Arm, Requirement, Sampling, Scenario
from borrowspec.spec.priors.resolve import resolve_hyperparameter, resolve_prior
from borrowspec.spec.sampling import data_names, resolve_sampling, size_names
from borrowspec.spec.schema import spec as schema
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.schema.likelihoods import LikelihoodKeys
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.scope import Ledger, Meaning, Place, Scope, Workspace

_ONLY_IN_PRIORS = "hyperparameters and the current data can be used inside a prior only"
_SUBJECTS = {"identity": "the parameter", "logit": "a probability", "log": "a rate"}


class Resolver:
    def __init__(self, spec: schema.SpecKeys, changes: schema.AlternativeKeys, ledger: Ledger, folder: Path) -> None:
        self.spec, self.changes = spec, changes
        self.constants: dict[sp.Symbol, sp.Expr] = {}
        self.typed_hyperparameters = (spec.hyperparameters or {}) | (changes.hyperparameters or {})
        self.names: dict[str, Meaning] = {}
        elsewhere = dict.fromkeys((*self.typed_hyperparameters, "data."), _ONLY_IN_PRIORS)
        if spec.arms:
            elsewhere["likelihood."] = "each arm has its own sizes; name the size as a constant, and use that in both"
        self.scope = Scope(Workspace(ledger, []), self.names, folder, elsewhere, is_fixed=True)
        for name, typed in ((spec.constants or {}) | (changes.constants or {})).items():
            self.names[name] = self.scope.define("constant", name, typed.at, partial(self.constant, name, typed))
            if name in self.typed_hyperparameters:
                self.scope.refuse(typed.at, f"'{name}' is both a constant and a hyperparameter; keep one")

    def constant(self, name: str, typed: Expression) -> sp.Expr:
        value = self.scope.value(typed, name)
        if value is sp.nan:
            return value
        self.constants[named(name)] = value
        if (number := self.scope.number(value)) is not None and abs(number) < 1e300 and sp.Rational(number).q < 1e300:
            self.scope.workspace.numbers[named(name)] = number
        return named(name)

    def parts(self) -> dict[str, tuple[LikelihoodKeys | None, PriorKeys | None, Location]]:
        """Each arm's likelihood and prior, after the changes."""
        spec, changes, parts = self.spec, self.changes, {}
        if any(node.arms and node.arms.broken for node in (spec, changes)):
            self.scope.skip()
            return {}
        if spec.arms is None and changes.arms:
            self.scope.refuse(changes.line_of("arms"), "the main model has no arms; change 'prior' or 'likelihood'")
        if spec.arms and (stray := changes.given("likelihood", "prior")):
            message = (
                f"with 'arms', each arm has its own '{stray[0]}'; move it under 'arms.treatment' or 'arms.control'"
            )
            self.scope.refuse(changes.line_of(stray[0]), message)
        for name in ARMS if spec.arms else ("",):
            layers = [getattr(node.arms, name, None) if name else node for node in (changes, spec)]
            if any(layer and layer.broken for layer in layers):
                self.scope.skip()
            elif layers[1] is None:
                self.scope.refuse(spec.line_of("arms"), f"the '{name}' arm is missing; add it")
            else:
                first, second = layers[0] or layers[1], layers[1]
                parts[name] = first.likelihood or second.likelihood, first.prior or second.prior, second.at
        return parts

    def arm(self, name: str, likelihood: LikelihoodKeys | None, prior: PriorKeys | None, at: Location) -> Arm | None:
        for key in (key for key, node in (("likelihood", likelihood), ("prior", prior)) if node is None):
            self.scope.refuse(at, f"'{key}' is missing here; add it")
        if likelihood is None:
            return None
        outer = self.scope.workspace
        names = dict(self.names) if name else self.names
        workspace = Workspace(outer.ledger, outer.requirements, name, open=outer.open, numbers=outer.numbers)
        workspace.labels |= {*names, *self.typed_hyperparameters}
        sized = replace(self.scope, workspace=workspace, names=names)
        names |= size_names(sized, likelihood)
        sampling = workspace.sampling = resolve_sampling(sized, likelihood)
        if sampling is None or prior is None:
            return None
        if name and sampling.regression:
            advice = f"write it without 'arms', or use '{sampling.regression.group_likelihood.key}'"
            self.scope.refuse(sampling.at, f"'{sampling.key}' covers both arms itself; {advice}")
            return None
        inner = dict(names) | data_names(sampling)
        scope = replace(sized, names=inner, elsewhere=_missing_data(sampling), is_fixed=False)
        for label, typed in self.typed_hyperparameters.items():
            inner[label] = scope.define(
                "hyperparameter", label, typed.at, partial(resolve_hyperparameter, scope, label, typed)
            )
        place = Place(_SUBJECTS[sampling.scale.name], sampling.scale, is_parameter=True, is_whole=True)
        resolved = resolve_prior(scope, prior, place)
        return Arm(name, sampling, resolved, workspace.hyperparameters, workspace.moments)

    def arms(self) -> tuple[Arm, ...]:
        arms = [self.arm(name, *parts) for name, parts in self.parts().items()]
        complete = tuple(arm for arm in arms if arm)
        if len(complete) == 2:
            treatment, control = complete
            if treatment.sampling.key != control.sampling.key:
                message = f"the arms have different likelihoods; write '{treatment.sampling.key}' for both"
                self.scope.refuse(control.sampling.at, message)
                return ()
            for symbol, shared in control.hyperparameters.items():
                if symbol in treatment.hyperparameters and symbol.name in self.typed_hyperparameters:
                    self.scope.refuse(
                        shared.at, f"both arms use '{symbol}', but they are independent; give each its own"
                    )
        return complete if len(complete) == (2 if self.spec.arms else 1) else ()

    def analysis(self) -> Analysis:
        spec, scope, arms = self.spec, self.scope, self.arms()
        samplings = [arm.sampling for arm in arms]
        parameter = questions.resolve_parameter(scope, spec, samplings)
        if spec.parameter and (parameter.name in self.names or parameter.name in self.typed_hyperparameters):
            scope.refuse(
                spec.parameter.at, f"'{parameter.name}' names both the parameter and something else; rename one"
            )
        derived = questions.resolve_derived(scope, spec, parameter.name)
        quantities = [parameter.name, *derived]
        events = {
            name: questions.resolve_event(scope, typed, quantities)
            for name, typed in (spec.probabilities or {}).items()
        }
        scenarios: dict[str, Scenario] = {}
        for name, typed in (spec.scenarios or {}).items() if arms else ():
            scenarios[name] = resolve_scenario(scope, typed, samplings)
        if spec.design and any(sampling.covariates for sampling in samplings):
            message = "'design' cannot be computed with 'covariates', whose values are unknown before the trial"
            scope.refuse(spec.line_of("design"), f"{message}; put it in a spec with the unadjusted model")
        paired = len(arms) == 2 or any(sampling.regression for sampling in samplings)
        if paired and parameter.name == "control" and spec.parameter:
            scope.refuse(spec.parameter.at, "'control' names an arm; give the parameter another name")
        # A structure in a design prior takes the likelihood's form, unless the truth is a contrast.
        sampling = samplings[0] if arms and not paired else None
        for_truths = replace(scope, workspace=replace(scope.workspace, sampling=sampling))
        return Analysis(
            at=self.changes.at,
            parameter=parameter,
            arms=arms,
            scenarios=scenarios,
            probabilities={name: event for name, event in events.items() if event},
            derived=derived,
            success=questions.resolve_criteria(scope, spec.success, quantities),
            futility=questions.resolve_criteria(scope, spec.futility, quantities),
            level=scope.value(spec.level, "level", FRACTION) if spec.level else sp.Rational(95, 100),
            design=resolve_design(for_truths, spec, (parameter.name, *["control"] * paired)) if arms else None,
            constants=self.constants,
            requirements=self.requirements(),
            title=self.changes.title,
            description=self.changes.description,
        )

    def requirements(self) -> tuple[Requirement, ...]:
        return tuple(dict.fromkeys(self.scope.workspace.requirements))


def _missing_data(sampling: Sampling) -> dict[str, str]:
    """The names of sizes and data that a prior cannot use under this likelihood, each with the reason."""
    if sampling.regression:
        return {"data.": f"under a {sampling.key} likelihood a prior cannot depend on the data"}
    return sampling.likelihood.inputs.unplanned_names(sampling.planned)
