"""The keys of a truth, and the design priors, of a trial with several arms or with groups."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from borrowspec.errors import listing, nearest
from borrowspec.expressions.symbols import named
from borrowspec.spec.design import TruthKeys
from borrowspec.spec.document import Entries, Text, placed
from borrowspec.spec.plan import TruthPrior
from borrowspec.spec.priors.design import DesignPriorResolver
from borrowspec.spec.schema.priors import PriorKeys
from borrowspec.spec.substudy import CONTROL, Roster, quoted


@dataclass(frozen=True, kw_only=True)
class ProtocolTruthKeys(TruthKeys):
    """A truth gives the parameter for all the substudies, or each one's own value by its name."""

    roster: Roster

    @property
    def effects(self) -> list[str]:
        return [self.parameter, *self.derived]

    def in_use(self, entries: Mapping[str, Any]) -> dict[str, Any]:
        kept = super().in_use(entries)
        return {key: entry for key, entry in entries.items() if key in kept or key in self.roster.names}

    def _mistake(self, given: Collection[str]) -> str | None:
        roster = self.roster
        if mistake := self._mistake_of_nuisance(given):
            return mistake
        named = [key for key in given if key not in self.nuisance]
        effects = [key for key in named if key in self.effects]
        own = [key for key in named if key != CONTROL and nearest(key, roster.substudies) and key not in effects]
        if own and not effects:
            return "; ".join(roster.mistakes(named, "this").values()) or None
        shared = [CONTROL] * self.has_control
        if len(effects) == 1 and sorted(named) == sorted([*effects, *shared]):
            return None
        ways = (
            f"either '{self.parameter}', for every {roster.kind}, or the value of each of {quoted(roster.substudies)}"
        )
        return f"this has {quoted(given)}; write {listing([*map(repr, shared), ways], 'and')}"


def _is_tied(resolver: DesignPriorResolver, key: str) -> bool:
    """Whether the main model's prior for this key is the one that groups share hyperparameters through."""
    return any(arm.hyperparameters and named(key) not in arm.nuisance for arm in resolver.main.arms)


@dataclass(frozen=True)
class ProtocolPriors:
    """Resolves design priors. That of an arm or a group is read as in its own substudy."""

    resolvers: Mapping[str, DesignPriorResolver]
    """By the name of each substudy."""
    roster: Roster

    def resolve(self, nodes: Mapping[str, PriorKeys | str], typed: Entries) -> dict[str, TruthPrior]:
        """The prior of each key that has no mistake. `typed` are the same nodes as they were read."""
        first = next(iter(self.resolvers.values()))
        by_names = not nodes.keys().isdisjoint(self.resolvers)
        priors = {}
        for key, node in nodes.items():
            resolver, known_as = self.resolvers.get(key, first), key
            if key in self.resolvers:
                known_as = "treatment" if self.roster.has_control else first.parameter.name
            at = typed.line_of(key)
            if isinstance(node, str) and not self.roster.has_control and _is_tied(first, key):
                fault = "the groups' own prior ties them together, and a design prior's parts are independent"
                first.scope.refuse(at, f"{fault}; write a distribution for '{key}'")
                continue
            entry = placed(Entries({placed(Text(known_as), at): typed[Text(key)]}), at)
            by_arms = by_names and self.roster.has_control
            if prior := resolver.resolve({known_as: node}, entry, by_arms).get(known_as):
                priors[key] = prior
        first.check_independence(list(priors.values()))
        return priors
