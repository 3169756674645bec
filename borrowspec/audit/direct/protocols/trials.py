"""A master protocol by direct integration: a trial for each substudy, and what they share after a set of data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from borrowspec.audit.direct.integration.formulas import Values
from borrowspec.audit.direct.model.arms import DirectArm
from borrowspec.audit.direct.model.nuisance.posteriors import JointPosterior, MixedPosterior
from borrowspec.audit.direct.model.posteriors import DirectPosterior
from borrowspec.audit.direct.model.priors.reading import GraphReader
from borrowspec.audit.direct.model.trials import DirectTrial
from borrowspec.audit.direct.protocols.groups.posteriors import GroupPosteriors
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.likelihoods.survival import ALL_EVENTS
from borrowspec.spec.plan import Analysis, MasterProtocol
from borrowspec.spec.planned_arms import Scenario


def _with_own_truths(protocol: MasterProtocol, name: str) -> Analysis:
    """One substudy, with the design's truths under the keys of an ordinary analysis."""
    analysis = protocol.substudies[name]
    if not analysis.design:
        return analysis
    own = partial(protocol.truths_of, name)
    solve = {key: replace(entry, truth=own(entry.truth)) for key, entry in analysis.design.solve.items()}
    return replace(analysis, design=replace(analysis.design, truth=own(analysis.design.truth), solve=solve))


class DirectProtocol:
    """Each of `substudies` is an ordinary trial, whose own posteriors ignore the others' data."""

    def __init__(self, analysis: Analysis, reader: GraphReader, protective: bool = False) -> None:
        """With `protective`, each arm keeps only its protective components."""
        assert analysis.protocol
        self.analysis, self.protocol, self.reader = analysis, analysis.protocol, reader
        self.has_control = self.protocol.has_control
        self.substudies = {
            name: DirectTrial(_with_own_truths(self.protocol, name), reader, protective)
            for name in self.protocol.substudies
        }
        self.first = next(iter(self.substudies.values()))
        self.arms: dict[str, DirectArm] = {CONTROL: self.first.arms[1]} if self.has_control else {}
        """Of every arm or group, by its name."""
        for name, trial in self.substudies.items():
            self.arms[name] = trial.arms[0]
            if self.has_control:
                trial.arms[1] = self.arms[CONTROL]
            if self.has_control and analysis.events is None:
                trial.whole_fraction = partial(self._fraction_of_plan, name)
        self.after = cache(lambda scenario: ProtocolPosteriors(self, scenario))
        """The posteriors after the scenario with this name."""

    def with_constants(self, **values: float) -> "DirectProtocol":
        varied = DirectProtocol(self.analysis.with_constants(values), self.reader, self.first.protective)
        for name, trial in varied.substudies.items():
            trial.keep_from(self.substudies[name])
        return varied

    @cached_property
    def planned_sizes(self) -> dict[str, list[Values]]:
        """Of each arm or group, at each look and last at the final analysis."""
        sizes: dict[str, list[Values]] = {}
        for name, trial in self.substudies.items():
            for arm, index in ((CONTROL, 1), (name, 0))[not self.has_control :]:
                looks = [look.sizes[index] for look in trial.analysis.looks]
                sizes[arm] = [{key: np.float64(trial.value(size)) for key, size in look.items()} for look in looks]
                sizes[arm].append(self.arms[arm].planned)
        return sizes

    def amount(self, name: str, sizes: Values) -> float:
        """An arm's patients or exposure. If any is planned by `se`, its share of the planned information."""
        arms = self.arms
        if not any(arm.arm.sampling.plans_information for arm in arms.values()):
            return float(sizes[arms[name].groups[0].amount])
        planned = sum(arm.planned[arm.groups[0].size] ** -2.0 for arm in arms.values())
        return float(sizes[arms[name].groups[0].size] ** -2.0 / planned)

    def fraction(self, sizes: Mapping[str, Values]) -> float:
        """`look.fraction` of several arms, from the sizes of each."""
        planned = sum(self.amount(name, arm.planned) for name, arm in self.arms.items())
        return sum(self.amount(name, own) for name, own in sizes.items()) / planned

    def _fraction_of_plan(self, name: str, sizes: Sequence[Values]) -> float:
        """At the analysis where a comparison has these planned sizes."""
        pairs = zip(self.planned_sizes[name], self.planned_sizes[CONTROL], strict=True)
        look = list(pairs).index((sizes[0], sizes[1]))
        return self.fraction({arm: of_looks[look] for arm, of_looks in self.planned_sizes.items()})


def direction_of(trial: DirectTrial) -> int:
    """1 if higher values are better, -1 if lower, and 0 if neither `benefit` nor the criteria tell."""
    if benefit := trial.analysis.parameter.benefit:
        return 1 if benefit == "higher" else -1
    directions = set(map(trial.direction, trial.analysis.success))
    return directions.pop() if len(directions) == 1 else 0


class _AfterAllData(DirectTrial):
    """A substudy after one scenario. Its posteriors rest on the data of the whole trial, whatever it is given."""

    def __init__(self, whole: "ProtocolPosteriors", name: str) -> None:
        own = whole.trial.substudies[name]
        super().__init__(own.analysis, own.reader, own.protective)
        self.arms = own.arms
        self._whole = whole
        self._names = [name, CONTROL] if whole.trial.has_control else [name]
        if own.whole_fraction:
            self.whole_fraction = lambda _: whole.fraction

    def data(self, scenario: Scenario) -> list[Values]:
        """At a look that is timed by events, the first arm's hold those of all the arms."""
        first, *others = super().data(scenario)
        if self.analysis.events is not None and scenario.look is not None:
            outcome = self.arms[0].groups[0].outcome
            first = {**first, ALL_EVENTS: sum(data[outcome] for data in self._whole.data.values())}
        return [first, *others]

    def fits(self, data: Sequence[Values], exact: bool = False) -> list[DirectPosterior]:
        return list(map(self._whole.of, self._names))


class ProtocolPosteriors:
    """Of every arm or group after one scenario. Each is worked out when it is first asked for."""

    def __init__(self, trial: DirectProtocol, scenario: str) -> None:
        self.trial = trial
        self.scenarios = {name: own.analysis.scenarios[scenario] for name, own in trial.substudies.items()}
        self.data: dict[str, Values] = {name: {} for name in trial.arms}
        for name, own in trial.substudies.items():
            self.data |= zip((name, CONTROL), own.data(self.scenarios[name]), strict=False)
        self.of = cache(self._posterior_of)
        self.substudy = cache(lambda name: _AfterAllData(self, name))

    @cached_property
    def groups(self) -> GroupPosteriors:
        return GroupPosteriors(list(self.trial.arms.values()), list(self.data.values()))

    @cached_property
    def joints(self) -> dict[tuple[str, ...], JointPosterior]:
        """For each set of arms that nuisance parameters link."""
        arms, ties = self.trial.arms, list[list[str]]()
        for name, arm in arms.items():
            if arm.nuisance:
                linked = [tie for tie in ties if any(set(arm.nuisance) & set(arms[other].nuisance) for other in tie)]
                ties = [tie for tie in ties if tie not in linked] + [[*(each for tie in linked for each in tie), name]]
        return {tuple(tie): JointPosterior([arms[n] for n in tie], [self.data[n] for n in tie]) for tie in ties}

    def _posterior_of(self, name: str) -> DirectPosterior:
        if not self.trial.has_control:
            return self.groups.of(list(self.data).index(name))
        for tie, joint in self.joints.items():
            if name in tie:
                return MixedPosterior(joint, tie.index(name))
        return self.trial.arms[name].posterior(self.data[name])

    @cached_property
    def fraction(self) -> float:
        """`look.fraction` of several arms. One that has stopped counts with the size that was planned for the look."""
        sizes = dict(self.data)
        for name, scenario in self.scenarios.items():
            if scenario.stopped and scenario.look is not None:
                sizes[name] = self.trial.planned_sizes[name][scenario.look]
        return self.trial.fraction(sizes)
