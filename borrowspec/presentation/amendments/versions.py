"""What an amendment needs to know of a spec."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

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
    def inputs(self) -> list[Path]: ...

    @property
    def trial(self) -> Trial: ...

    @property
    def protocol(self) -> ProtocolTrial | None:
        """With several arms or with groups, this stands in place of `trial`."""

    @property
    def alternatives(self) -> Mapping[str, Trial | ProtocolTrial]: ...

    @property
    def results(self) -> AnalysisResult | ProtocolAnalysis: ...

    @property
    def design_results(self) -> DesignResult | ProtocolDesign: ...

    def with_data(self, data: Any) -> "SpecVersion": ...


def first_trial(version: SpecVersion) -> Trial:
    """The main model's only trial, or that of its first substudy."""
    return version.protocol.first if version.protocol else version.trial
