"""Several arms in numbers. Each has one model and one posterior, which all the comparisons share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from borrowspec.expressions.arrays import Values
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.nuisance.posteriors import JointPosterior
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.spec.planned_arms import Scenario


class SeveralArms:
    """A control and the arms that are compared with it, at the values of the constants."""

    def __init__(self, trials: Mapping[str, Trial]) -> None:
        """`trials` are of two arms each, by the name of the one that is not the control."""
        control = next(iter(trials.values())).arms[1]
        self.models: dict[str, ArmModel] = {CONTROL: control} | {name: trial.arms[0] for name, trial in trials.items()}
        self.comparisons = {name: ComparisonTrial(self, name, trial) for name, trial in trials.items()}
        for name, comparison in self.comparisons.items():
            comparison.others = [other for key, other in self.comparisons.items() if key != name]
        self._after_scenario: dict[str, ArmsPosterior] = {}

    @cached_property
    def ties(self) -> list[tuple[str, ...]]:
        """The arms, in sets that are independent of one another. Nuisance parameters link the arms within a set."""
        ties: list[set[str]] = []
        for name, model in self.models.items():
            own = set(model.reduced.shared)
            linked = [tie for tie in ties if any(own.intersection(self.models[arm].reduced.shared) for arm in tie)]
            ties = [tie for tie in ties if tie not in linked] + [{name}.union(*linked)]
        return [tuple(name for name in self.models if name in tie) for tie in ties]

    def tie_of(self, name: str) -> tuple[str, ...]:
        return next(tie for tie in self.ties if name in tie)

    def posterior_of(self, scenario: str) -> "ArmsPosterior":
        """After the data of the scenario with this name. It is kept."""
        if scenario not in self._after_scenario:
            data = {}
            for name, trial in self.comparisons.items():
                data[name], data[CONTROL] = trial.data(trial.analysis.scenarios[scenario])
            self._after_scenario[scenario] = ArmsPosterior(self, data, keep=True)
        return self._after_scenario[scenario]


class ArmsPosterior:
    """Of every arm, after a batch of data. An arm's is worked out when it is first asked for, by the arm's name."""

    def __init__(self, arms: SeveralArms, data: Mapping[str, Values], size: int = 1, keep: bool = False) -> None:
        """For `keep`, see `ArmModel.posterior`."""
        self.arms, self.data, self.size, self._keep = arms, data, size, keep
        self.joints: dict[tuple[str, ...], JointPosterior] = {}
        """For each of the `ties` that has a nuisance parameter."""
        self._posteriors: dict[str, ArmPosterior] = {}
        self._under: dict[SeveralArms, ArmsPosterior] = {}
        for tie in arms.ties:
            models = [arms.models[name] for name in tie]
            if models[0].reduced.shared:
                self.joints[tie] = JointPosterior(models, [data[name] for name in tie], size)
                self._posteriors |= dict(zip(tie, self.joints[tie].arms, strict=True))

    def __getitem__(self, name: str) -> ArmPosterior:
        if name not in self._posteriors:
            self._posteriors[name] = self.arms.models[name].posterior(self.data[name], self.size, self._keep)
        return self._posteriors[name]

    def under(self, other: SeveralArms) -> "ArmsPosterior":
        """After the same data, under another model of the same arms."""
        if other not in self._under:
            self._under[other] = ArmsPosterior(other, self.data, self.size)
        return self._under[other]


@dataclass(frozen=True)
class ComparisonPosteriors(Posteriors):
    """Its `joints` are all those of the trial."""

    whole: ArmsPosterior = field(kw_only=True)


class ComparisonTrial(Trial):
    """One arm against the control. Where a nuisance parameter ties further arms to these, their data count too.

    `posteriors` is given two arms' data, and so leaves out those of any `tied` arms. `part_of` does not.
    """

    def __init__(self, whole: SeveralArms, name: str, like: Trial) -> None:
        self.whole, self.name = whole, name
        models = [whole.models[name], whole.models[CONTROL]]
        super().__init__(like.analysis, like.evaluator, [model.reduced for model in models])
        self.arms = models
        self._kept: dict[ArmsPosterior, Posteriors] = {}

    def with_constants(self, values: Mapping[str, float]) -> "ComparisonTrial":
        trials = {name: Trial.with_constants(trial, values) for name, trial in self.whole.comparisons.items()}
        return SeveralArms(trials).comparisons[self.name]

    @cached_property
    def shares_nuisance(self) -> bool:
        """They may share one only by way of a third arm."""
        return CONTROL in self.whole.tie_of(self.name)

    @cached_property
    def tied(self) -> list[str]:
        """The further arms whose data bear on this comparison."""
        linked = {*self.whole.tie_of(self.name), *self.whole.tie_of(CONTROL)} - {self.name, CONTROL}
        return [name for name in self.whole.models if name in linked]

    def part_of(self, whole: ArmsPosterior) -> Posteriors:
        """This comparison's posteriors, out of those of all the arms."""
        arms = whole[self.name], whole[CONTROL]
        if self.shares_nuisance:
            density = self._shared_contrast(arms, {})
        else:
            density = self.combined([arm.density for arm in arms])
        others = tuple(whole[name] for name in self.tied)
        return ComparisonPosteriors(arms, density, tuple(whole.joints.values()), others, whole=whole)

    def after_same_data(self, posteriors: Posteriors) -> Posteriors:
        assert isinstance(posteriors, ComparisonPosteriors)
        return self.part_of(posteriors.whole.under(self.whole))

    def posteriors_of(self, scenario: Scenario) -> Posteriors:
        name = next(name for name, own in self.analysis.scenarios.items() if own is scenario)
        whole = self.whole.posterior_of(name)
        if whole not in self._kept:
            self._kept[whole] = self.part_of(whole)
        return self._kept[whole]
