"""A trial with several arms as one tree of settings. Groups need none of their own: each is an ordinary analysis."""

from dataclasses import replace

from borrowspec.inference.looks import Look, amounts_of, interim_looks, plans_information
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.presentation.amendments.outline import SettingsOutline
from borrowspec.presentation.amendments.settings import Parts, Setting, setting_of
from borrowspec.presentation.words.protocols import members, protocol_looks_words
from borrowspec.spec.planned_arms import Scenario


class ArmsOutline(SettingsOutline):
    """What the comparisons share is read from the first, and each arm goes by its own name."""

    def __init__(self, whole: ProtocolTrial) -> None:
        super().__init__(whole.first)
        self.protocol = whole
        self.members = members(whole)
        self.sizes: dict[float, list[str]] = {}
        """At each look, by its fraction: every arm's."""
        for name, (substudy, position) in self.members.items():
            for look in interim_looks(substudy):
                amounts = amounts_of(substudy, look.sizes)
                self.sizes.setdefault(look.fraction, []).append(f"{name} {amounts[position % len(amounts)]:.12g}")

    def _arms(self) -> Parts:
        parts = {}
        for name, (substudy, position) in self.members.items():
            parts[f"{name} arm"] = SettingsOutline(substudy).arm(replace(substudy.analysis.arms[position], name=name))
        return parts

    def _look_size(self, look: Look) -> str:
        if plans_information(self.trial) or self.analysis.events is not None:
            return super()._look_size(look)
        return ", ".join(self.sizes[look.fraction])

    def _looks_words(self) -> list[str]:
        return list(protocol_looks_words(self.protocol))

    def _scenario(self, name: str, scenario: Scenario) -> Setting:
        parts = {"analysis": self._occasion(scenario) or "final"}
        for member, (substudy, position) in self.members.items():
            own = substudy.analysis.scenarios[name]
            data = ", ".join(f"{key} {value}" for key, value in self._data(own.stated[position]).items())
            alone = replace(own, rows=own.rows[position : position + 1], stopped=None if position else own.stopped)
            parts[f"{member} arm"] = ", ".join(filter(None, [data, *self._particulars(alone)]))
        return setting_of(parts, "; ".join(f"{key}: {value}" for key, value in parts.items()))
