"""Resolves one analysis of a spec with several arms or with groups: the main model, or an alternative."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from borrowspec.errors import Problem
from borrowspec.spec.design import nuisance_names, resolve_design
from borrowspec.spec.events import asks_for_design, require_patients
from borrowspec.spec.fingerprint import canonical
from borrowspec.spec.plan import Analysis, Design, MasterProtocol
from borrowspec.spec.protocols.data import substudy_scenario
from borrowspec.spec.protocols.sharing import check_sharing
from borrowspec.spec.protocols.substudies import SubstudyResolver
from borrowspec.spec.protocols.support import check_supported
from borrowspec.spec.protocols.truths import ProtocolPriors, ProtocolTruthKeys
from borrowspec.spec.schema.protocols import ProtocolDataKeys, ProtocolSpecKeys
from borrowspec.spec.schema.spec import AlternativeKeys
from borrowspec.spec.scope import Ledger, Scope, Workspace
from borrowspec.spec.substudy import Roster, Substudy


@contextmanager
def _set_aside(ledger: Ledger, problems: list[Problem]) -> Iterator[None]:
    """Moves the mistakes that are found inside it to a list of their own."""
    before = len(ledger.problems)
    yield
    problems += ledger.problems[before:]
    del ledger.problems[before:]


class ProtocolResolver:
    """Resolves the spec with these changes. For the main model, the changes are the spec itself."""

    def __init__(
        self, spec: ProtocolSpecKeys, changes: AlternativeKeys, ledger: Ledger, folder: Path, roster: Roster
    ) -> None:
        self.spec = spec
        self.roster = roster
        self.resolvers: dict[str, SubstudyResolver] = {}
        self.parts: dict[str, Analysis] = {}
        found: dict[str, list[Problem]] = {}
        alike: dict[object, str] = {}
        of_models: dict[str, list[Problem]] = {}
        priors_before = ledger.priors
        for name in roster.substudies:
            substudy = Substudy(name, roster)
            like = alike.setdefault(self._model_key(name), name)
            if like == name:
                # The limit is on the priors that are written, however many substudies read them.
                ledger.priors = priors_before
                with _set_aside(ledger, of_models.setdefault(name, [])):
                    self.resolvers[name] = SubstudyResolver(spec, changes, ledger, folder, substudy)
            self.resolvers[name] = self.resolvers[like]
            found[name] = list(of_models[like])
            with _set_aside(ledger, found[name]):
                self.parts[name] = self.resolvers[name].part(substudy)
        ledger.problems += roster.merged(found)
        self.first = self.resolvers[roster.substudies[0]]
        self.scope = self.first.scope

    def _model_key(self, name: str) -> object:
        """The same for substudies that have the same model."""
        if self.spec.groups is None:
            return name
        return frozenset((key, canonical(value.tree)) for key, value in self.spec.groups[name].items())

    def _design(self, main: Analysis | None) -> Design | None:
        if not asks_for_design(self.spec) or not all(part.arms for part in self.parts.values()):
            return None
        of_main = main.protocol.substudies if main and main.protocol else self.parts
        priors = {name: self.resolvers[name].design_priors(part, of_main[name]) for name, part in self.parts.items()}
        first = self.first.resolved
        samplings = [arm.sampling for part in self.parts.values() for arm in part.arms]
        constants = {symbol for part in self.parts.values() for symbol in part.constants}
        of_others = (self.resolvers[name].nuisance_of_other_models(priors[name].main) for name in self.parts)
        keys = ProtocolTruthKeys(
            first.parameter.name,
            tuple(self.spec.derived or ()),
            self.roster.has_control,
            nuisance_names(samplings, constants),
            tuple(chain.from_iterable(of_others)),
            roster=self.roster,
        )
        likelihood = first.arms[0].sampling.group_likelihood
        design = resolve_design(self.scope, self.spec, keys, likelihood, ProtocolPriors(priors, self.roster))
        return design if design is None or self.roster.has_control else replace(design, has_worst_case=False)

    def _check_events(self) -> None:
        """Those that end a survival trial come from all its arms."""
        first = next(iter(self.parts.values()))
        if self.spec.design and first.events is not None and all(part.arms for part in self.parts.values()):
            arms = [*first.arms[1:], *(part.arms[0] for part in self.parts.values())]
            samplings, at = [arm.sampling for arm in arms], self.spec.design.line_of("events")
            for resolver in self.resolvers.values():
                require_patients(resolver.scope, first.events, samplings, at)

    def analysis(self, main: Analysis | None = None) -> Analysis:
        """All that the spec asks of this model, or of this alternative to `main`. Mistakes are added to the ledger."""
        design = self._design(main)
        self._check_events()
        analysis = self.finished(replace(self.first.resolved, design=design))
        assert analysis.protocol is not None
        check_supported(self.scope, self.spec, analysis.protocol)
        check_sharing(self.scope, self.spec, analysis.protocol)
        return analysis

    def _share_constants(self) -> None:
        """Gives every substudy each constant that any of them uses, so that a formula has a value in all."""
        resolvers = list(dict.fromkeys(self.resolvers.values()))
        used = dict.fromkeys(symbol.name for resolver in resolvers for symbol in resolver.constants)
        for resolver in resolvers:
            for name in used:
                resolver.names[name]()
        ledger = self.scope.workspace.ledger
        for name in used:
            # A constant must be declared even if every group sets its own value, or sets what an earlier one does.
            typed = [self.spec.constants or {}, *(self.spec.groups or {}).values()]
            ledger.used |= {(values[name].at, name) for values in typed if name in values}

    def finished(self, analysis: Analysis) -> Analysis:
        """The protocol with this analysis's design, and each requirement that has been gathered so far."""
        self._share_constants()
        first = self.first.resolved
        substudies = {}
        for name, part in self.parts.items():
            arms = part.arms
            # What is the same in every substudy is one object, and so is reduced and integrated once.
            if arms and first.arms and not self.roster.has_control:
                arms = first.arms
            elif arms and first.arms:
                arms = (replace(arms[0], nuisance=first.nuisance), first.arms[1])
            substudies[name] = self.resolvers[name].finished(replace(part, arms=arms, design=analysis.design))
        own = {name: frozenset(resolver.own_constants) for name, resolver in self.resolvers.items()}
        at = self.spec.line_of(f"{self.roster.kind}s")
        return MasterProtocol(substudies, self.roster.has_control, own, at).as_analysis()


def with_observed(protocol: MasterProtocol, observed: ProtocolDataKeys, outer: Scope, real: bool) -> Analysis:
    """The analysis with one more scenario in each substudy, `observed`."""
    ledger = outer.workspace.ledger
    substudies = dict(protocol.substudies)
    found: dict[str, list[Problem]] = {}
    for name, analysis in protocol.substudies.items():
        if not analysis.arms:
            continue
        scope = replace(outer, workspace=Workspace(ledger, []), substudy=Substudy(name, protocol.roster))
        samplings = [arm.sampling for arm in analysis.arms]
        with _set_aside(ledger, found.setdefault(name, [])):
            scenario = substudy_scenario(scope, observed, samplings, analysis.looks, real)
        substudies[name] = replace(
            analysis,
            scenarios={**analysis.scenarios, "observed": scenario},
            requirements=(*analysis.requirements, *scope.workspace.requirements),
        )
    ledger.problems += protocol.roster.merged(found)
    return replace(protocol, substudies=substudies).as_analysis()
