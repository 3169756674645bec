"""The groups of a trial together."""

from collections.abc import Mapping

from borrowspec.expressions.arrays import Values
from borrowspec.inference.protocols.groups.posterior import GroupsPosterior
from borrowspec.inference.trial import Trial


class SeveralGroups:
    """From each group's own trial to the posteriors that all their data give."""

    def __init__(self, trials: Mapping[str, Trial]) -> None:
        self.trials = trials
        self._kept: dict[str, GroupsPosterior] = {}

    def posterior(self, data: Mapping[str, Values]) -> GroupsPosterior:
        """After one set of data, by the groups' names."""
        return GroupsPosterior({name: trial.arms[0] for name, trial in self.trials.items()}, data)

    def posterior_of(self, scenario: str) -> GroupsPosterior:
        """It is kept, so that a report draws the posteriors that it has summarised."""
        if scenario not in self._kept:
            data = {name: trial.data(trial.analysis.scenarios[scenario])[0] for name, trial in self.trials.items()}
            self._kept[scenario] = self.posterior(data)
        return self._kept[scenario]
