"""What the methods need of a density's shape: its derivatives, its highest peak and its limits at the ends."""

import numpy as np

from borrowspec.expressions.arrays import Array
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.scales import IDENTITY
from borrowspec.expressions.symbols import V
from borrowspec.inference.densities.density import Density
from borrowspec.quadrature.roots import solve_between
from borrowspec.quadrature.transforms import to_natural

ROW = np.zeros(1, np.intp)
"""Each density here is a batch of one."""
STENCIL = np.arange(-2.0, 3)
DIFFERENCES = np.array([[1, -8, 0, 8, -1], [1, -16, 30, -16, 1], [0, -12, 24, -12, 0]]).T / 12
"""From values at STENCIL to the slope, and to minus the second derivative by a fine and by a coarse rule."""

_NEGLIGIBLE_DENSITY, _SLOWEST_FALL = 1e-9, 0.9
_REFINEMENTS = 8
_LEAST_BEND, _SHARP_BEND = 1e-9, 0.3
"""Second differences of the log density: the least that makes a peak, and one that the points do not resolve."""
_NOISIEST_PEAK = 1e-4
_CORNER = 3e-3
"""At a smooth peak, the fine and the coarse curvature differ by less than this share."""
_FAR_BELOW, _FAR_ABOVE = 600, 30
"""How far from the centre a peak is looked for, on a log or logit scale."""


class NoSizeError(Exception):
    """A method gives no size. `reason` is the field of that name in the diagnostic `no_ess`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def farthest(density: Density) -> float:
    """How far out on the working scale a tail is examined."""
    return float(np.clip(3e5 * density.hints.width[0], 1e3, 1e6))


def narrowest_width(density: Density) -> float:
    """Of the density's features, on the working scale."""
    widths = density.hints.widths
    return float(np.nanmin(widths[widths > 0]))


def _log_natural(density: Density, z: Array) -> Array:
    """The log density per unit of the parameter's own scale, at points on the working scale."""
    return np.asarray(density.log_density(ROW, z[:, None]).value[:, 0] - evaluate(density.scale.log_slope, {V: z}))


def density_at_ends(density: Density) -> float:
    """The sum of the density's limits at the finite ends of the parameter's range."""
    sides = np.array([-1.0, 1.0])[list(density.scale.bounded)]
    if not len(sides):
        return 0.0
    z = np.concatenate([sides / 9, sides / 3, sides]) * farthest(density)
    near, middle, far = np.exp(_log_natural(density, z)).reshape(3, -1)
    is_rising = not np.all(far <= near * (1 + 1e-6))
    if is_rising or not np.isfinite(near).all():
        raise NoSizeError("infinite_density")
    # The density may near its limit as slowly as a power of z. Its falls then form a geometric series, which is summed.
    is_falling = middle - far > 1e-6 * far + _NEGLIGIBLE_DENSITY
    ratio = np.where(is_falling, (middle - far) / (near - middle), 0)
    if not np.all((ratio >= 0) & (ratio < _SLOWEST_FALL)):
        raise NoSizeError("remote_tails")
    return float(np.maximum(far - (middle - far) * ratio / (1 - ratio), 0).sum())


def _starting_points(density: Density) -> Array:
    """Where to look for peaks: around each feature, in increasing order and without near duplicates."""
    hints = density.hints
    z = (hints.centres[0, :, None] + hints.widths[0, :, None] * np.linspace(-4, 4, 33)).ravel()
    if density.scale != IDENTITY:
        # Undoing the log or the logit tilts the density, which can move a peak far from where the mass lies.
        outer = 4 * hints.width[0] * 1.15 ** np.arange(1, 100)
        below = hints.centre[0] - outer[outer < _FAR_BELOW]
        above = hints.centre[0] + outer[outer < _FAR_ABOVE]
        z = np.concatenate([z, below, above])
    z = np.unique(z[np.isfinite(z)])
    return z[np.diff(z, prepend=-np.inf) > 1e-3 * narrowest_width(density)]


def _peaks(density: Density) -> tuple[Array, Array, Array]:
    """Points, with more around any peak too sharp for them; the log density there; and the indices of the peaks."""
    following = _starting_points(density)
    for _ in range(_REFINEMENTS):
        z = following
        logs = _log_natural(density, z)
        before, middle, after = logs[:-2], logs[1:-1], logs[2:]
        bends = 2 * middle - after - before
        peaks = 1 + np.flatnonzero((middle >= before) & (middle > after) & (bends > _LEAST_BEND))
        sharp = peaks[bends[peaks - 1] > _SHARP_BEND]
        if not len(sharp):
            break
        between = [np.linspace(z[sharp], z[sharp + side], 5).ravel() for side in (-1, 1)]
        following = np.union1d(z, np.concatenate(between))
    return z, logs, peaks


def _highest_peak(density: Density) -> tuple[Array, float]:
    """Three points whose middle one is highest, and the error of the log density there."""
    z, logs, peaks = _peaks(density)
    noise = np.broadcast_to(density.log_density(ROW, z[:, None]).error, (len(z), 1))[:, 0]
    # A step in a value that is only roughly known is no peak.
    peaks = peaks[noise[peaks] < _NOISIEST_PEAK]
    if not len(peaks):
        raise NoSizeError("no_peak")
    highest = peaks[np.argmax(logs[peaks])]
    return z[highest - 1 : highest + 2], float(noise[highest])


def mode_and_curvature(density: Density) -> tuple[float, float]:
    """On the parameter's scale: the highest peak inside the range, and minus the log's second derivative there."""
    (low, middle, high), noise = _highest_peak(density)
    hints = density.hints
    local_width = np.nanmin(np.hypot(hints.widths, middle - hints.centres)[hints.widths > 0])
    if density.scale != IDENTITY:
        # The log density is a difference of terms as large as its curvature, such as the shapes of a beta.
        noise = max(noise, 4 * np.finfo(float).eps / local_width**2)
    # The more rounding there is in the density, the longer the step that its second difference needs.
    share = float(np.clip(np.sqrt(2e5 * noise), 1 / 200, 1 / 12))
    step = share * min(local_width, 10 * (high - low))

    def differences(z: Array) -> Array:
        return np.asarray(_log_natural(density, z + step * STENCIL) @ DIFFERENCES)

    def slope(_: Array, z: Array) -> Array:
        return differences(z)[:1] / share

    # The slopes at the two ends only set the search's first step, so rough values do.
    mode = solve_between(slope, np.array([low]), np.array([high]), np.array([0.2]), np.array([-0.2]), 1e-9)
    _, fine, coarse = differences(mode)
    if not abs(fine - coarse) < _CORNER * fine:
        raise NoSizeError("corner_at_peak")
    natural_step = step * np.exp(evaluate(density.scale.log_slope, {V: mode[0]}))
    return float(to_natural(density.scale, mode[0])), float(fine / natural_step**2)
