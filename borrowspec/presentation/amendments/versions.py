"""What an amendment needs to know of a spec."""

from collections.abc import Mapping
from typing import Protocol

from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.results.analysis import AnalysisResult
from borrowspec.results.design import DesignResult
from borrowspec.results.protocols.analysis import ProtocolAnalysis
from borrowspec.results.protocols.design import ProtocolDesign
from borrowspec.spec.plan import Plan


class SpecVersion(Protocol):
    """A loaded spec, before or after an amendment. Its results are asked for only if something changed."""

    @property
    def plan(self) -> Plan: ...

    @property
    def trial(self) -> Trial: ...

    @property
    def alternatives(self) -> Mapping[str, Trial]: ...

    @property
    def results(self) -> AnalysisResult: ...

    @property
    def design_results(self) -> DesignResult: ...

    @property
    def protocol(self) -> ProtocolTrial | None:
        """With several arms or with groups, this and the next three stand in place of the four above."""

    @property
    def protocol_alternatives(self) -> Mapping[str, ProtocolTrial]: ...

    @property
    def protocol_results(self) -> ProtocolAnalysis: ...

    @property
    def protocol_design_results(self) -> ProtocolDesign: ...
