"""A master protocol in numbers: a trial for each substudy, at the values of the constants."""

from collections.abc import Mapping

from borrowspec.inference.priors import Evaluator
from borrowspec.inference.trial import Trial
from borrowspec.spec.plan import MasterProtocol


class ProtocolTrial:
    """A substudy's `Trial` has its criteria, looks and priors. Its posteriors ignore the other substudies' data."""

    def __init__(
        self, protocol: MasterProtocol, evaluator: Evaluator, substudies: Mapping[str, Trial] | None = None
    ) -> None:
        """`substudies` are their trials, if they are at hand."""
        self.protocol = protocol
        self.evaluator = evaluator
        self.substudies = substudies or {
            name: Trial(analysis, evaluator) for name, analysis in protocol.substudies.items()
        }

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
