"""The slips that are made after the model is set up rightly, while its prior or posterior is summarised."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import sympy as sp

from borrowspec.analysis.summaries import FIELDS, summarise
from borrowspec.audit.paths import Path
from borrowspec.distributions.families import GAMMA, NORMAL
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import X
from borrowspec.inference.arms import ArmPosterior, ArmPrior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.families import FamilyDensity
from borrowspec.inference.densities.mixtures import components, mix
from borrowspec.inference.quantities import Quantity
from borrowspec.inference.trial import Posteriors, Trial
from borrowspec.quadrature.tails import Function
from borrowspec.quadrature.transforms import to_natural, to_working
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.serialise import number

Slips = Iterator[tuple[str, Callable[[], float | None]]]
"""Each in words, with a way to work out what it gives."""

PRIOR_WEIGHTS = "using the prior weights after the data"
_MOMENTS, _MAX_COMBINATIONS = ("mean", "sd", "variance"), 64
_SECOND_PARAMETERS = {
    "reading the rate of the posterior as a scale": (GAMMA, np.reciprocal),
    "reading the variance of the posterior as a standard deviation (sd)": (NORMAL, np.square),
    "reading the standard deviation (sd) of the posterior as a variance": (NORMAL, np.sqrt),
    "reading the precision of the posterior as a variance": (NORMAL, np.reciprocal),
}


@dataclass(frozen=True)
class Share:
    """An arm's prior or posterior, or the component of it that `name` gives."""

    arm: ArmPrior | ArmPosterior
    name: str = ""

    @property
    def components(self) -> Sequence[int]:
        return self.arm.derived.groups[self.name] if self.name else range(len(self.arm.components))

    @property
    def density(self) -> Density:
        return self.arm.component(self.components)

    def parts(self, innermost: bool) -> list["Share"]:
        prefix = f"{self.name}/" if self.name else ""
        names = [name for name in self.arm.derived.groups if name.startswith(prefix)]
        if innermost:
            names = [name for name in names if not any(other.startswith(f"{name}/") for other in names)]
        else:
            names = [name for name in names if "/" not in name.removeprefix(prefix)]
        return [Share(self.arm, name) for name in names] or [self]


@dataclass(frozen=True)
class Subject:
    """A number that is read off a distribution: one arm's, or the contrast of two."""

    trial: Trial
    shares: tuple[Share, ...]
    question: Path
    """A field of the summary, or a path under `derived`, `probabilities`, `criteria` or `futility`."""

    @property
    def quantity(self) -> Quantity | None:
        return self.trial.quantities[str(self.question[1])] if self.question[0] == "derived" else None

    @property
    def field(self) -> str | None:
        return str(self.question[-1]) if len(self.question) == 1 or self.quantity else None

    @property
    def plain(self) -> "Subject":
        """The same of the parameter, in place of a derived quantity."""
        return replace(self, question=self.question[-1:])

    def density(self, arms: Sequence[Density] = ()) -> Density:
        arms = arms or [share.density for share in self.shares]
        return arms[0] if len(arms) == 1 else self.trial.combined(arms)

    def value(self, arms: Sequence[Density] = ()) -> float | None:
        """With `arms`, from those densities in place of the right ones."""
        trial, density, (kind, *rest) = self.trial, self.density(arms), self.question
        if self.field:
            summary = summarise(density, trial.level, DistributionLabel("posterior"), Notes(), self.quantity)
            found: float | None = getattr(summary, self.field)
            return found
        if kind == "probabilities":
            return number(trial.region(trial.analysis.probabilities[str(rest[0])]).probability(density).value)
        return number((trial.success if kind == "criteria" else trial.futility)[int(rest[0])].judged(density)[0].value)


def subject_of(trial: Trial, path: Path, outcome: Callable[[str], Posteriors]) -> Subject | None:
    names, updated = [arm.name for arm in trial.analysis.arms], path[0] == "results"
    arms: Sequence[ArmPrior | ArmPosterior | None]
    arms = outcome(str(path[1])).arms if updated else [arm.prior for arm in trial.arms]
    rest, name = path[2 * updated :], ""
    if rest[0] == "arms":
        arms, rest = [arms[names.index(str(rest[1]))]], rest[2:]
    is_summary = rest[0] in ("prior", "posterior")
    rest = rest[is_summary:]
    if rest[:1] == ("components",):
        name, rest, is_summary = str(rest[1]), rest[2:], True
    is_asked = rest[0] in ("derived", "probabilities") or (rest[0] in ("criteria", "futility") and "met" not in rest)
    if None in arms or not (is_asked or (is_summary and rest[0] in FIELDS)):
        return None
    return Subject(trial, tuple(Share(arm, name) for arm in arms if arm), rest)


def _moment(subject: Subject, function: Function) -> float | None:
    mean, variance = subject.density().moments_of(function)
    return number({"mean": mean, "variance": variance, "sd": np.sqrt(variance)}[str(subject.field)])


def _then(function: Function, value: Callable[[], float | None]) -> float | None:
    found = value()
    return None if found is None else number(function(np.array([found])))


def _derived_at(subject: Subject, x: Array) -> Array:
    assert subject.quantity
    return subject.quantity(to_working(subject.trial.scale, x))


def _scales(subject: Subject) -> Slips:
    """A quantile passes through a logarithm and a moment does not, so these slips need the distribution."""
    field, quantity, analysis = subject.field, subject.quantity, subject.trial.analysis
    if quantity and quantity.formula != sp.exp(X):
        yield f"giving the parameter's {field} for that of the derived quantity", subject.plain.value
        if field == "mean":
            yield (
                "transforming the parameter's mean",
                partial(_then, partial(_derived_at, subject), subject.plain.value),
            )
    if field not in _MOMENTS:
        return
    scale = subject.density().scale
    natural = quantity or partial(to_natural, scale)
    if quantity.formula.is_positive if quantity and scale == IDENTITY else scale != IDENTITY:
        is_plain = quantity and quantity.formula == sp.exp(X)
        logged = subject.plain.value if is_plain else partial(_moment, subject, lambda z: np.log(natural(z)))
        yield f"giving its {field} on the log scale", logged
        yield f"taking its {field} on the log scale and exponentiating that", partial(_then, np.exp, logged)
    elif not quantity and (
        analysis.parameter.is_log or analysis.derived or analysis.arms[0].sampling.key == "logistic"
    ):
        yield f"giving the ratio's {field} for that on the log scale", partial(_moment, subject, np.exp)


def _average(subject: Subject, parts: Sequence[Sequence[Share]], prior_weights: bool = False) -> float | None:
    def log_weight(share: Share) -> float:
        arm = share.arm.prior if prior_weights and isinstance(share.arm, ArmPosterior) else share.arm
        return float(arm.log_weight(share.components)[0])

    logs = np.array([sum(map(log_weight, shares)) for shares in product(*parts)])
    values = np.array([replace(subject, shares=shares).value() for shares in product(*parts)], float)
    weights = np.exp(logs - logs.max())
    return number(np.average(values[weights > 0], weights=weights[weights > 0]))


def _averages(subject: Subject) -> Slips:
    if subject.field in (None, "mean", "median"):
        return
    what = "interval ends" if subject.field in ("lower", "upper") else f"{subject.field}s"
    outermost, innermost = ([share.parts(inner) for share in subject.shares] for inner in (False, True))
    for parts, which in ((outermost, "components"), (innermost, "innermost components"))[
        : 1 + (outermost != innermost)
    ]:
        if not 1 < math.prod(map(len, parts)) <= _MAX_COMBINATIONS:
            continue
        words = f"averaging the {what} over the {which}"
        yield words, partial(_average, subject, parts)
        if isinstance(subject.shares[0].arm, ArmPosterior):
            yield f"{words} with their prior weights", partial(_average, subject, parts, True)
        if subject.quantity and subject.field not in _MOMENTS:
            ends = {} if subject.quantity.increasing else {"lower": "upper", "upper": "lower"}
            plain = replace(subject, question=(ends.get(str(subject.field), str(subject.field)),))
            yield (
                f"{words} on the parameter's scale, then transforming",
                partial(_then, partial(_derived_at, subject), partial(_average, plain, parts)),
            )


def _unupdated(subject: Subject) -> float | None:
    """Each component is updated, but not its weight."""
    arms = [
        mix(
            [own.arm.component([i]) for i in own.components], [own.arm.prior.log_weight([i]) for i in own.components], 1
        )
        for own in subject.shares
        if isinstance(own.arm, ArmPosterior)
    ]
    return subject.value(arms)


def _misread(subject: Subject, words: str) -> float | None:
    """Conjugate posteriors, as they are passed to a distribution function with the wrong second argument."""
    (family, wrong), arms = _SECOND_PARAMETERS[words], []
    for share in subject.shares:
        logs, parts = zip(*components(share.density), strict=True)
        if not all(
            isinstance(part, FamilyDensity) and part.family is family and part.transform.is_whole for part in parts
        ):
            return None
        given = [[part.parameters[symbol] for symbol in family.parameters] for part in parts]
        members = [FamilyDensity.member(family, parts[0].scale, 1, a, wrong(np.asarray(b, float))) for a, b in given]
        arms.append(mix(members, logs, 1))
    return subject.value(arms)


def missummaries(subject: Subject) -> Slips:
    if subject.field:
        yield from _scales(subject)
    yield from _averages(subject)
    if isinstance(subject.shares[0].arm, ArmPosterior):
        if any(len(share.components) > 1 for share in subject.shares):
            yield PRIOR_WEIGHTS, partial(_unupdated, subject)
        yield from ((words, partial(_misread, subject, words)) for words in _SECOND_PARAMETERS)
