"""The derivations of a spec's models, and which of their steps the report prints, in what order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from borrowspec.analysis.link_weights import CURRENT_WEIGHT, DRIFT, HISTORY, NOISE
from borrowspec.expressions.symbols import SE
from borrowspec.graph.derivation import Derivation, Notation, Step
from borrowspec.graph.derivation.protocol_terms import ProtocolTerms
from borrowspec.graph.derivation.steps.glossary import glossary_step
from borrowspec.graph.derivation.steps.order import derive
from borrowspec.graph.derivation.steps.protocols.order import derive_protocol
from borrowspec.graph.derivation.terms import HISTORICAL_VARIANCE, LINK_VARIANCE
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.reduction import ReducedArm
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial

LINK_WEIGHT = CURRENT_WEIGHT.xreplace({HISTORY: HISTORICAL_VARIANCE, DRIFT: LINK_VARIANCE, NOISE: SE**2})
"""The weight on the current estimate behind a link, as the report prints it: in the letters of the derivation."""


def ordinary_trials(trial: Trial | ProtocolTrial) -> list[Trial]:
    """Those that have every arm of a model between them. All groups have the same one."""
    if isinstance(trial, Trial):
        return [trial]
    return list(trial.substudies.values()) if trial.protocol.has_control else [trial.first]


def notation_of(trials: Sequence[Trial | ProtocolTrial]) -> Notation:
    """The one notation of a spec, from its main model and then its alternatives."""
    arms = [arm for trial in trials for ordinary in ordinary_trials(trial) for arm in ordinary.reduced]
    analyses = [trial.analysis if isinstance(trial, Trial) else trial.protocol.as_analysis() for trial in trials]
    return Notation(analyses, arms)


def _is_improper(arm: ArmModel) -> bool:
    """A prior that is improper only through a nuisance parameter is proper given it, which is how it is derived."""
    return arm.is_improper and not arm.reduced.shared_in_prior


def _protocol_derivation(trial: ProtocolTrial, notation: Notation) -> Derivation:
    terms = ProtocolTerms(trial.protocol, trial.first.direction)
    improper: list[ReducedArm] = []
    for one in terms.stated:
        models = trial.substudies[one.substudy].arms
        improper += [arm for arm, model in zip(one.arms, models, strict=True) if _is_improper(model)]
    return derive_protocol(terms, notation, improper)


def derivation_of(trial: Trial | ProtocolTrial, notation: Notation | None = None) -> Derivation:
    """`notation` is for a spec with alternatives, whose derivations should all use the same one."""
    if isinstance(trial, ProtocolTrial):
        return _protocol_derivation(trial, notation or notation_of([trial]))
    improper = [arm.reduced for arm in (*trial.arms, *trial.arms[0].hazards.values()) if _is_improper(arm)]
    return derive(trial.analysis, trial.reduced, notation, improper)


def _unseen(steps: Iterable[Step], seen: Iterable[Step]) -> list[Step]:
    """Those of the steps that would say something new."""
    seen = list(seen)

    def is_repeat(step: Step) -> bool:
        return any(step.name == other.name and (step.general or step.text == other.text) for other in seen)

    return [step for step in steps if not is_repeat(step)]


def _kind_of_likelihood(model: Trial | ProtocolTrial) -> tuple[object, bool, bool]:
    """A general step, such as the conjugate rule, reads the same only in models that agree in this."""
    trial = ordinary_trials(model)[0]
    arm = trial.reduced[0]
    return arm.arm.sampling.declared, bool(arm.graph.nuisance), trial.shares_nuisance


@dataclass(frozen=True)
class PrintedStep:
    """A step of the report, with the model that it is about."""

    step: Step
    alternative: str | None
    """None for the main model."""


@dataclass(frozen=True, eq=False)
class StepOutline:
    """The steps that the report's sections Model and Derivation print. An alternative gets only those that are new."""

    trial: Trial | ProtocolTrial
    alternatives: Mapping[str, Trial | ProtocolTrial]
    main: Derivation

    @cached_property
    def derivations(self) -> dict[str, Derivation]:
        """Those of the alternatives, in the notation of the main model."""
        return {name: derivation_of(trial, self.main.notation) for name, trial in self.alternatives.items()}

    @cached_property
    def glossary(self) -> Step:
        """One for all the models."""
        steps = []
        for derivation in (self.main, *self.derivations.values()):
            steps += [step for step in derivation if step.name != "glossary"]
        return glossary_step(Writer(self.main.notation), steps)

    def statement_of(self, alternative: str) -> list[Step]:
        """The parts of an alternative's model that differ from the main one's."""
        steps = _unseen(self.derivations[alternative].model, self.main.model)
        return [step for step in steps if step.name != "glossary"]

    def completion_of(self, alternative: str) -> list[Step]:
        """What that statement leaves out of its prior: a density's formula, or where a mixture is truncated."""
        steps = _unseen(self.derivations[alternative].working, self.main.working)
        return [step for step in steps if "formula/" in step.name or step.name.endswith("masses")]

    @cached_property
    def further(self) -> dict[str, list[Step]]:
        """For each alternative, the steps to its posterior that no model before it has."""
        seen = {_kind_of_likelihood(self.trial): list(self.main.working)}
        about_looks = [step for step in self.main.working if step.is_about_looks]
        further = {}
        for name, derivation in self.derivations.items():
            of_this_kind = seen.setdefault(_kind_of_likelihood(self.alternatives[name]), list(about_looks))
            further[name] = _unseen(derivation.working, of_this_kind)
            of_this_kind += further[name]
        return further

    def in_order(self) -> Iterator[PrintedStep]:
        """Every step, where the full report has it."""
        for step in (self.glossary, *self.main.model[1:]):
            yield PrintedStep(step, None)
        for name in self.alternatives:
            for step in (*self.statement_of(name), *self.completion_of(name)):
                yield PrintedStep(step, name)
        for step in self.main.working:
            yield PrintedStep(step, None)
        for name, steps in self.further.items():
            for step in steps:
                yield PrintedStep(step, name)
