"""Effective sample sizes, by each method."""

from collections import defaultdict
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Values
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import V, X
from borrowspec.graph import information
from borrowspec.graph.nodes import Member, Node, Truncated
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.inference.likelihoods import Sample
from borrowspec.inference.sizes.elir import elir, log_information
from borrowspec.inference.sizes.shape import NoSizeError, density_at_ends, mode_and_curvature
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE, WIDEST, ConjugateRule
from borrowspec.likelihoods.likelihood import Likelihood
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.serialise import number
from borrowspec.results.summaries import EffectiveSizes
from borrowspec.spec.planned_arms import Sampling

_CANCELLED = 1e-8
"""A difference below this share of its terms is rounding."""


def has_unit_of_size(sampling: Sampling) -> bool:
    """Whether the likelihood says what one patient, or one unit of exposure, contributes."""
    if sampling.regression or not sampling.likelihood.has_totals:
        return False
    return sampling.sd is not None or not sampling.likelihood.is_normal


def _is_canonical(likelihood: Likelihood, settings: Values) -> bool:
    """Whether the working scale is the canonical link: the information then is the slope of the parameter on it."""
    z = np.array([-3.0, 0.5, 2.0])
    log_slope = evaluate(likelihood.scale.log_slope, {V: z})
    return bool(np.allclose(log_information(likelihood, settings, z), log_slope, rtol=1e-12, atol=1e-12))


@dataclass(frozen=True, eq=False)
class _Methods:
    """A method for each field of `EffectiveSizes`. Each returns the size of one density, or raises NoSizeError."""

    density: Density
    arm: ArmModel
    has_light_tails: bool

    @property
    def _likelihood(self) -> Likelihood:
        return self.arm.sampling.likelihood

    @property
    def _unit(self) -> float:
        """The formulas count patients of unit sd. This turns them into patients of the planned sd."""
        sd = self.arm.sampling.sd
        return 1.0 if sd is None else float(evaluate(sd, self.arm.constants)) ** 2

    @property
    def _moments(self) -> Values:
        mean, variance = self.density.moments
        return {MEAN: mean, VARIANCE: variance}

    def _rule(self) -> ConjugateRule:
        if self._likelihood.conjugate is None:
            raise NoSizeError("no_conjugate_rule")
        return self._likelihood.conjugate

    def _has_edge_or_corner(self, distribution: Node) -> bool:
        if isinstance(distribution, Member):
            whole_range = (self.arm.scale.lower, self.arm.scale.upper)
            return distribution.support != whole_range or not distribution.family.smooth
        return isinstance(distribution, Truncated)

    def _require_smooth(self) -> None:
        _, masses = self.density.atoms
        if masses.sum() > 0:
            raise NoSizeError("point_mass")
        if any(self._has_edge_or_corner(component.distribution) for component in self.arm.reduced.components):
            raise NoSizeError("not_smooth")

    def _in_units(self, size: float) -> float:
        """Of a formula in the density's moments, which is not finite if they are not."""
        scaled = number(self._unit * size)
        if scaled is None:
            raise NoSizeError("no_variance")
        return scaled

    @cached_property
    def _elir(self) -> float | AccuracyError | None:
        """Kept, even where it fails, since two methods use it."""
        try:
            return elir(self.density, self._likelihood, self.arm.settings, self.has_light_tails)
        except AccuracyError as error:
            return error

    def elir(self) -> float:
        self._require_smooth()
        if isinstance(self._elir, AccuracyError):
            raise self._elir
        if self._elir is None:
            raise NoSizeError("diverges")
        return self._unit * self._elir

    def elir_rbest(self) -> float:
        """The ratio on the parameter's own scale. Integrating by parts leaves the density at the ends of the range."""
        size = self.elir()
        if not _is_canonical(self._likelihood, self.arm.settings):
            raise NoSizeError("not_canonical")
        if self.has_light_tails:
            return size
        difference = size - density_at_ends(self.density)
        return difference if abs(difference) > _CANCELLED * abs(size) else 0.0

    def moment(self) -> float:
        return self._in_units(evaluate(information.moment_size(self._rule()), self._moments))

    def morita(self) -> float:
        formula = information.morita_size(self._likelihood, self._rule())
        self._require_smooth()
        mode, curvature = mode_and_curvature(self.density)
        widest = np.max([part.moments[1] for _, part in components(self.density)])
        values = {**self._moments, X: np.float64(mode), information.CURVATURE: np.float64(curvature), WIDEST: widest}
        size = self._in_units(evaluate(formula, values))
        if size <= 0:
            raise NoSizeError("too_flat")
        return size


def has_light_tails(posterior: ArmPosterior) -> bool:
    """Whether the tails of a posterior on the working scale cannot matter to its effective sample size."""
    is_two_sided = isinstance(posterior.log_likelihood, Sample) and posterior.log_likelihood.is_two_sided
    # After one event, an improper prior leaves a density that does not vanish at the end of the range.
    return is_two_sided and not posterior.prior.is_improper


def posterior_size(method: str, posterior: ArmPosterior, arm: ArmModel) -> float:
    """What one posterior is worth by one method. Raises NoSizeError or AccuracyError if that gives no size."""
    if arm.reduced.shared:
        raise NoSizeError("nuisance")
    return float(getattr(_Methods(posterior.density, arm, has_light_tails(posterior)), method)())


def effective_sizes(
    density: Density, arm: ArmModel, label: DistributionLabel, notes: Notes, light_tails: bool = False
) -> EffectiveSizes:
    """What an arm's prior or posterior is worth. A method that gives no size gets a diagnostic with the reason.

    `light_tails` says that the density's tails on the working scale cannot matter.
    """
    if arm.reduced.shared:
        notes.add("no_ess", kind="nuisance", arm=arm.reduced.arm.name, name=arm.reduced.shared[-1].name)
        return EffectiveSizes()
    if not has_unit_of_size(arm.sampling):
        notes.add("no_ess", kind="likelihood", arm=arm.reduced.arm.name)
        return EffectiveSizes()
    methods = _Methods(density, arm, light_tails)
    sizes = {}
    failed_by_reason = defaultdict(list)
    for name in (field.name for field in fields(EffectiveSizes)):
        try:
            sizes[name] = getattr(methods, name)()
        except NoSizeError as error:
            failed_by_reason[error.reason].append(name)
        except AccuracyError:
            failed_by_reason["remote_tails"].append(name)
    for reason, names in failed_by_reason.items():
        notes.add("no_ess", kind="method", distribution=label, methods=tuple(names), reason=reason)
    return EffectiveSizes(**sizes)
