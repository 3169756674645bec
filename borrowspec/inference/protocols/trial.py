"""A master protocol in numbers: a trial for each substudy, at the values of the constants."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from borrowspec.graph.without_history import without_history
from borrowspec.inference.cases import agree
from borrowspec.inference.comparator import NO_BORROWING, plain_arms
from borrowspec.inference.priors import Evaluator
from borrowspec.inference.protocols.arms import SeveralArms
from borrowspec.inference.trial import Trial, constant_values
from borrowspec.spec.plan import MasterProtocol

if TYPE_CHECKING:
    from borrowspec.inference.protocols.groups.trial import SeveralGroups


def _trials(protocol: MasterProtocol, evaluator: Evaluator) -> dict[str, Trial]:
    """Groups that have the same prior share its integrals."""
    trials: dict[str, Trial] = {}
    for name, analysis in protocol.substudies.items():
        constants = constant_values(analysis)
        earlier = () if protocol.has_control else trials.values()
        alike = (each.arms for each in earlier if agree(each.reduced[0].used_symbols, each.constants, constants))
        trials[name] = Trial(analysis, evaluator, originals=next(alike, ()))
    return trials


class ProtocolTrial:
    """A substudy's `Trial` has its criteria, looks and priors. A group's posteriors ignore the other groups' data."""

    def __init__(
        self, protocol: MasterProtocol, evaluator: Evaluator, substudies: Mapping[str, Trial] | None = None
    ) -> None:
        """`substudies` are their trials, if they are at hand."""
        self.protocol = protocol
        self.evaluator = evaluator
        self.substudies: Mapping[str, Trial] = substudies or _trials(protocol, evaluator)
        if protocol.has_control:
            self.arms = SeveralArms(self.substudies)
            """Groups have none."""
            self.substudies = self.arms.comparisons

    @cached_property
    def groups(self) -> "SeveralGroups":
        """For a trial with groups. No other pays for loading it."""
        from borrowspec.inference.protocols.groups.trial import SeveralGroups

        return SeveralGroups(self.substudies)

    @property
    def first(self) -> Trial:
        """It stands for every substudy in what they have in common, such as the parameter and the kind of data."""
        return next(iter(self.substudies.values()))

    def with_constants(self, values: Mapping[str, float]) -> "ProtocolTrial":
        """The same trial at other values of the spec's constants. It shares every integral that they do not change."""
        protocol = self.protocol.with_constants(values)
        substudies = {
            name: Trial(protocol.substudies[name], self.evaluator, trial.reduced, trial.arms)
            for name, trial in self.substudies.items()
        }
        return ProtocolTrial(protocol, self.evaluator, substudies)

    def comparator(self, alternatives: Mapping[str, "ProtocolTrial"]) -> "ProtocolComparator | None":
        """The alternative named `no_borrowing` if there is one; and else, for arms, the automatic comparator."""
        if NO_BORROWING in alternatives:
            return ProtocolComparator(alternatives[NO_BORROWING], f"the alternative '{NO_BORROWING}'")
        if not self.protocol.has_control:
            return None
        analysis, replacements = without_history(self.protocol.as_analysis())
        assert analysis.protocol is not None
        whole = ProtocolTrial(analysis.protocol, self.evaluator) if replacements else self
        parts = plain_arms({name: model.reduced for name, model in whole.arms.models.items()}, replacements, self.first)
        if parts is None:
            return None
        (control, *others), description = parts
        substudies = {
            name: Trial(trial.analysis, self.evaluator, [arm, control])
            for (name, trial), arm in zip(whole.substudies.items(), others, strict=True)
        }
        return ProtocolComparator(ProtocolTrial(whole.protocol, self.evaluator, substudies), description)


@dataclass(frozen=True)
class ProtocolComparator:
    trial: ProtocolTrial
    description: str
    """What it is, in words that follow "Without borrowing means"."""
