"""The distribution that a claimed number is read off, and what is asked of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from borrowspec.analysis.summaries import FIELDS, summarise
from borrowspec.audit.paths import Path
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arm_prior import ArmPrior
from borrowspec.inference.criteria import Criterion, LookCriterion, MeanCriterion
from borrowspec.inference.densities.density import Density
from borrowspec.inference.looks import final_look, look_of
from borrowspec.inference.quantities import Quantity
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.serialise import number


@dataclass(frozen=True)
class ArmPart:
    """An arm's prior or posterior, or the component of it that `name` gives."""

    arm: ArmPrior | ArmPosterior
    name: str = ""

    @property
    def components(self) -> Sequence[int]:
        """The positions of the arm's flat components that it holds."""
        return self.arm.reduced.by_name[self.name] if self.name else range(len(self.arm.reduced.components))

    @property
    def density(self) -> Density:
        return self.arm.component(self.components)

    def parts(self, innermost: bool) -> list["ArmPart"]:
        """Its named components, one level down or at the lowest level; or itself, if it has none."""
        prefix = f"{self.name}/" if self.name else ""
        names = [name for name in self.arm.reduced.by_name if name.startswith(prefix)]
        if innermost:
            names = [name for name in names if not any(other.startswith(f"{name}/") for other in names)]
        else:
            names = [name for name in names if "/" not in name.removeprefix(prefix)]
        return [ArmPart(self.arm, name) for name in names] or [self]


@dataclass(frozen=True)
class ClaimSubject:
    """A number that is read off a distribution: one arm's, or the contrast of two."""

    trial: Trial
    arms: tuple[ArmPart, ...]
    question: Path
    """A field of the summary, or a path under `derived`, `probabilities`, `criteria` or `futility`."""
    criterion: Criterion | None = None
    """The one whose probability is asked for, at the look that judges the data."""

    @property
    def is_posterior(self) -> bool:
        return isinstance(self.arms[0].arm, ArmPosterior)

    @property
    def quantity(self) -> Quantity | None:
        """The derived quantity that is summarised, if it is not the parameter."""
        return self.trial.quantities[str(self.question[1])] if self.question[0] == "derived" else None

    @property
    def field(self) -> str | None:
        """Of the summary, such as "mean". None for a probability."""
        return str(self.question[-1]) if len(self.question) == 1 or self.quantity else None

    @property
    def of_parameter(self) -> "ClaimSubject":
        """The same field for the parameter, in place of a derived quantity."""
        return replace(self, question=self.question[-1:])

    def density(self, arms: Sequence[Density] = ()) -> Density:
        """With `arms`, from those densities in place of the right ones."""
        arms = arms or [part.density for part in self.arms]
        return arms[0] if len(arms) == 1 else self.trial.combined(arms)

    def value(self, arms: Sequence[Density] = ()) -> float | None:
        """The number, or None if it does not exist. `arms` are as for `density`."""
        trial, density = self.trial, self.density(arms)
        if self.field:
            summary = summarise(density, trial.level, DistributionLabel("posterior"), Notes(), self.quantity)
            value: float | None = getattr(summary, self.field)
            return value
        region = (
            self.criterion.region
            if self.criterion
            else trial.region(trial.analysis.probabilities[str(self.question[1])])
        )
        return number(region.probability(density).value)


def _of_criterion(trial: Trial, arms: tuple[ArmPart, ...], criterion: LookCriterion, path: Path) -> ClaimSubject | None:
    """A criterion's mean is that of its quantity. Its verdict, and a predictive success, are read off no density."""
    if path[-1] == "met":
        return None
    if isinstance(criterion, MeanCriterion):
        name = criterion.event.quantity
        return ClaimSubject(trial, arms, ("derived", name, "mean") if name in trial.analysis.derived else ("mean",))
    return ClaimSubject(trial, arms, path, criterion) if isinstance(criterion, Criterion) else None


def subject_of(trial: Trial, path: Path, posteriors: Callable[[str], Posteriors]) -> ClaimSubject | None:
    """None if the number at the path is read off no distribution. `posteriors` gives those of a scenario by name."""
    arms: Sequence[ArmPrior | ArmPosterior | None]
    look = final_look(trial)
    if path[0] == "results":
        look = look_of(trial, trial.analysis.scenarios[str(path[1])])
        arms, path = posteriors(str(path[1])).arms, path[2:]
    else:
        arms = [arm.prior for arm in trial.arms]
    if path[0] == "arms":
        names = [arm.name for arm in trial.analysis.arms]
        arms, path = [arms[names.index(str(path[1]))]], path[2:]

    is_summary, component = False, ""
    if path[0] in ("prior", "posterior"):
        is_summary, path = True, path[1:]
    if path[0] == "components":
        is_summary, component, path = True, str(path[1]), path[2:]
    if None in arms:
        return None
    parts = tuple(ArmPart(arm, component) for arm in arms if arm)
    if path[0] in ("criteria", "futility"):
        criteria = look.success if path[0] == "criteria" else look.futility
        return _of_criterion(trial, parts, criteria[int(path[1])], path)
    if path[0] in ("derived", "probabilities") or (is_summary and path[0] in FIELDS):
        return ClaimSubject(trial, parts, path)
    return None
