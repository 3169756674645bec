"""Resolves the model of one comparison or of one group, as an ordinary analysis."""

from dataclasses import replace
from pathlib import Path

from borrowspec.spec.analyses import Resolver
from borrowspec.spec.events import resolve_events
from borrowspec.spec.looks import resolve_looks
from borrowspec.spec.plan import Analysis
from borrowspec.spec.protocols.data import substudy_scenario
from borrowspec.spec.schema.protocols import ProtocolSpecKeys
from borrowspec.spec.schema.spec import AlternativeKeys
from borrowspec.spec.scope import Ledger
from borrowspec.spec.substudy import Substudy


class SubstudyResolver(Resolver):
    """Groups that set the same constants have one model, and so one resolver."""

    spec: ProtocolSpecKeys

    def __init__(
        self, spec: ProtocolSpecKeys, changes: AlternativeKeys, ledger: Ledger, folder: Path, substudy: Substudy
    ) -> None:
        declared = spec.constants or {}
        typed = (spec.groups or {}).get(substudy.name, {})
        self.own_constants = {name: value for name, value in typed.items() if name in declared}
        super().__init__(spec, changes, ledger, folder, self.own_constants, substudy.own)
        self.resolved = self.model()

    def _looks_and_data(self, model: Analysis) -> Analysis:
        """They differ between substudies of one model, and so are left to `part`."""
        return model

    def part(self, substudy: Substudy) -> Analysis:
        """The model with this substudy's looks and data. Its requirements are only those that they add."""
        workspace = replace(self.scope.workspace, requirements=[])
        scope = replace(self.scope, workspace=workspace, substudy=substudy)
        model = self.resolved
        samplings = [arm.sampling for arm in model.arms]
        events = resolve_events(scope, self.spec, samplings)
        looks = resolve_looks(scope, self.spec, samplings, [model.parameter.name, *model.derived], events)
        typed = self.spec.scenarios if samplings else None
        scenarios = {name: substudy_scenario(scope, node, samplings, looks) for name, node in (typed or {}).items()}
        model = replace(model, events=events, looks=looks, is_group=not substudy.roster.has_control)
        return replace(model, scenarios=scenarios, requirements=tuple(workspace.requirements))
