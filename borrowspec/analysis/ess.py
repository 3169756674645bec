"""Effective sample sizes, by each method."""

import numpy as np

from borrowspec.analysis.elir import DIFFERENCES, ROW, STENCIL, elir, farthest
from borrowspec.errors import AccuracyError
from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import V, X
from borrowspec.graph import information
from borrowspec.graph.nodes import Member, Truncated
from borrowspec.inference.arms import ArmModel
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.mixtures import components
from borrowspec.likelihoods.conjugate import MEAN, VARIANCE, WIDEST
from borrowspec.quadrature.roots import solve_between
from borrowspec.quadrature.transforms import to_natural
from borrowspec.results.diagnostics import DistributionLabel, Notes
from borrowspec.results.serialise import Json, number

METHODS = ("elir", "elir_rbest", "moment", "morita")


class Undefined(Exception):
    """Says why a method gives no size."""


def _log_natural(density: Density, z: Array) -> Array:
    return np.asarray(density.log_density(ROW, z[:, None]).value[:, 0] - evaluate(density.scale.log_slope, {V: z}))


def _density_at_ends(density: Density) -> float:
    ends = np.array([-1.0, 1.0])[list(density.scale.bounded)]
    if not len(ends):
        return 0.0
    near, far = np.exp(_log_natural(density, np.concatenate([ends / 10, ends]) * farthest(density))).reshape(2, -1)
    if not np.all(far <= near * (1 + 1e-6)) or not np.isfinite(near).all():
        raise Undefined("infinite_density")
    # Where it falls as slowly as 1 / z, this step removes that.
    return float(np.maximum(far - (near - far) / 9, 0).sum())


def _peaks(density: Density, z: Array) -> tuple[Array, Array, Array]:
    """The points, with more around any peak too sharp for them; the log density there; and which are peaks."""
    for _ in range(8):
        logs = _log_natural(density, z)
        bends = 2 * logs[1:-1] - logs[2:] - logs[:-2]
        peaks = 1 + np.flatnonzero((logs[1:-1] >= logs[:-2]) & (logs[1:-1] > logs[2:]) & (bends > 1e-9))
        found, sharp = (z, logs, peaks), peaks[bends[peaks - 1] > 0.3]
        if not len(sharp):
            break
        z = np.union1d(z, np.concatenate([np.linspace(z[sharp], z[sharp + side], 5).ravel() for side in (-1, 1)]))
    return found


def _mode(density: Density) -> tuple[float, float]:
    """The highest peak inside the range, on the parameter's own scale, and the curvature there."""
    hints = density.hints
    z = (hints.centres[0, :, None] + hints.widths[0, :, None] * np.linspace(-4, 4, 33)).ravel()
    if density.scale != IDENTITY:
        # Undoing the log or the logit tilts the density, which can move a peak far from where the mass lies.
        outer = 4 * hints.width[0] * 1.15 ** np.arange(1, 100)
        outer = outer[outer < 600]
        z = np.concatenate([z, hints.centre[0] - outer, hints.centre[0] + outer[outer < 30]])
    z = np.unique(z[np.isfinite(z)])
    z = z[np.diff(z, prepend=-np.inf) > 1e-3 * np.nanmin(hints.widths[hints.widths > 0])]
    z, logs, peaks = _peaks(density, z)
    noise = np.broadcast_to(density.log_density(ROW, z[:, None]).error, (len(z), 1))[peaks, 0]
    # A step in a value that is only roughly known is no peak.
    peaks, noise = peaks[noise < 1e-4], noise[noise < 1e-4]
    if not len(peaks):
        raise Undefined("no_peak")
    highest = np.argmax(logs[peaks])
    i = peaks[[highest]]
    scales = np.hypot(hints.widths, z[i] - hints.centres)[hints.widths > 0]
    # The more rounding there is in the density, the longer the step that its second difference needs.
    share = float(np.clip(np.sqrt(2e5 * noise[highest]), 1 / 200, 1 / 12))
    step = share * min(np.nanmin(scales), 10 * (z[i + 1] - z[i - 1])[0])

    def differences(x: Array) -> Array:
        return np.asarray(_log_natural(density, x + step * STENCIL) @ DIFFERENCES)

    mode = solve_between(
        lambda _, x: differences(x)[:1] / share, z[i - 1], z[i + 1], np.full(1, 0.2), np.full(1, -0.2), 1e-9
    )
    _, fine, coarse = differences(mode)
    if not abs(fine - coarse) < 3e-3 * fine:
        raise Undefined("corner_at_peak")
    slope = np.exp(evaluate(density.scale.log_slope, {V: mode[0]}))
    return float(to_natural(density.scale, mode[0])), float(fine / (step * slope) ** 2)


def _require_smooth(density: Density, arm: ArmModel) -> None:
    if density.atoms[1].sum() > 0:
        raise Undefined("point_mass")
    for distribution in (component.distribution for component in arm.derived.components):
        whole = (arm.scale.lower, arm.scale.upper)
        if isinstance(distribution, Truncated) or (
            isinstance(distribution, Member) and (distribution.support != whole or not distribution.family.smooth)
        ):
            raise Undefined("not_smooth")


def effective_sizes(
    density: Density, arm: ArmModel, subject: DistributionLabel, notes: Notes, light: bool = False
) -> Json:
    """In patients, or in exposure. `light` says that the tails on the working scale cannot matter."""
    sizes: Json = dict.fromkeys(METHODS)
    sampling = arm.sampling
    if sampling.key == "logistic" or (sampling.key == "normal" and sampling.sd is None):
        notes.add("no_ess", kind="likelihood", arm=arm.derived.arm.name)
        return sizes
    rule, unit = (
        sampling.likelihood.conjugate,
        1.0 if sampling.sd is None else float(evaluate(sampling.sd, arm.constants)) ** 2,
    )
    assert rule is not None

    def moments() -> dict[object, Array]:
        return dict(zip((MEAN, VARIANCE), density.moments, strict=True))

    def by_elir() -> float:
        _require_smooth(density, arm)
        if (size := elir(density, sampling.likelihood, rule, light)) is None:
            raise Undefined("diverges")
        return unit * size

    def elir_rbest() -> float:
        if sizes["elir"] is None:
            raise Undefined(reasons["elir"])
        size = float(sizes["elir"] - (0 if light else _density_at_ends(density)))
        return size if abs(size) > 1e-8 * abs(sizes["elir"]) else 0.0

    def moment() -> float | None:
        return number(unit * evaluate(information.moment_size(rule), moments()))

    def morita() -> float | None:
        _require_smooth(density, arm)
        peak = dict(zip((X, information.CURVATURE), map(np.float64, _mode(density)), strict=True))
        widest = {WIDEST: np.max([part.moments[1] for _, part in components(density)])}
        size = number(unit * evaluate(information.morita_size(sampling.likelihood, rule), moments() | peak | widest))
        if size is not None and size <= 0:
            raise Undefined("too_flat")
        return size

    reasons = {}
    for name, method in zip(METHODS, (by_elir, elir_rbest, moment, morita), strict=True):
        try:
            sizes[name] = method()
            if sizes[name] is None:
                raise Undefined("no_variance")
        except Undefined as undefined:
            reasons[name] = str(undefined)
        except AccuracyError:
            reasons[name] = "remote_tails"
    for reason_text in dict.fromkeys(reasons.values()):
        names = tuple(name for name in reasons if reasons[name] == reason_text)
        notes.add("no_ess", kind="method", distribution=subject, methods=names, reason=reason_text)
    return sizes
