"""The predictive probability of the final success, for one arm whose sd is unknown.

Given the true sd, the final mean has the forecast that it has under a known sd, and the spread of the remaining
patients around their own mean is independent of it. That spread picks a row of final samples, and is integrated over.
"""

import numpy as np

from borrowspec.design.estimates.regions import mass_within
from borrowspec.design.samples.circles import SampleBox
from borrowspec.design.samples.regions import SampleRegions, decided_now
from borrowspec.design.samples.sds import SpreadAxis, has_unknown_sd, position_of, root_at, true_sds
from borrowspec.expressions.arrays import Array, flat
from borrowspec.expressions.symbols import ESTIMATE, N
from borrowspec.inference.arm_posterior import ArmPosterior
from borrowspec.inference.densities.density import Density
from borrowspec.inference.densities.forecasts import NormalForecast
from borrowspec.inference.looks import Look
from borrowspec.inference.nuisance.posteriors import MixedArmPosterior
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.quadrature.piecewise import PanelGrid

_NEGLIGIBLE = 1e-12
_TOLERANCE = 1e-9
_PANEL = 6
"""In sds of the log of the remaining patients' spread."""


class _SampleForecast:
    """After one set of data, with some patients still to come."""

    def __init__(self, trial: Trial, final: Look, interim: MixedArmPosterior) -> None:
        self.trial, self.final, self.interim = trial, final, interim
        self.seen, self.planned = int(interim.data[N]), int(final.sizes[0][N])
        self.mean = float(interim.data[ESTIMATE])
        self.squares = (self.seen - 1) * float(interim.data.get(SAMPLE_SD, 0)) ** 2
        self.freedom = self.planned - self.seen - 1
        """Of the remaining patients' sum of squares."""
        nodes = interim.joint.integral.nodes
        self.weights = np.exp(nodes.log_weights[0])
        self.sds = flat(
            true_sds(trial, 0, {key.name: value for key, value in nodes.values.items()}), self.weights.shape
        )
        self.likely = np.flatnonzero(self.weights > _NEGLIGIBLE)
        self.final_means = self._final_means(nodes.model[0].density)

    def _final_means(self, posteriors: Density) -> Density:
        """With a row for each node of the nuisance parameters."""
        share = self.seen / self.planned
        known = np.full(len(self.sds), share * self.mean)
        forecast = NormalForecast(known, 1 - share, posteriors, (1 - share) * self.sds**2 / self.planned)
        return forecast.in_closed_form() or forecast

    def _row_sds(self, roots: Array) -> Array:
        """From the root of the remaining patients' sum of squares."""
        return np.asarray(np.sqrt((self.squares + roots**2) / (self.planned - 1)))

    def _regions(self, roots: Array) -> SampleRegions:
        """For the rows from the first of these roots to the second."""
        tails = np.minimum(_NEGLIGIBLE / self.weights[self.likely], 0.1)
        ends = [self.final_means.quantile(self.likely, tails, upper) for upper in (False, True)]
        low, high = self._row_sds(roots)
        box = SampleBox(
            n=self.planned,
            means=(float(ends[0].min()), float(ends[1].max())),
            sds=(low, high),
            least_true_sd=float(self.sds[self.likely].min()),
            vertex=self.mean,
            bend=self.seen * self.planned / ((self.freedom + 1) * (self.planned - 1)),
        )
        return SampleRegions(self.trial, self.final, box)

    def _chance(self, regions: SampleRegions, roots: Array, weights: Array) -> Array:
        """For each root, the sum over the nodes of the chance of success times these weights (roots, nodes)."""
        lower, upper = regions.met(decided_now(self.final.success), self._row_sds(roots))
        rows, nodes = np.nonzero(weights > _NEGLIGIBLE)
        chances = mass_within(self.final_means, nodes, (lower[rows], upper[rows]))
        return np.bincount(rows, weights[rows, nodes] * chances, len(roots))

    def probability(self) -> float:
        if not self.freedom:
            return float(self._chance(self._regions(np.zeros(2)), np.zeros(1), self.weights[None])[0])
        axis = SpreadAxis(self.freedom)
        ends = root_at(axis.ends) * [self.sds[self.likely].min(), self.sds[self.likely].max()]
        regions = self._regions(ends)

        def integrand(logs: Array) -> Array:
            in_sds = np.exp(logs)[:, None] / self.sds
            per_log = axis.density(position_of(in_sds)) * in_sds / -np.expm1(-in_sds)
            return self._chance(regions, np.exp(logs), self.weights * per_log)

        at_folds = (self.planned - 1) * regions.folds(decided_now(self.final.success)) ** 2 - self.squares
        grid = PanelGrid.even(np.log(ends[0]), np.log(ends[1]), _PANEL / np.sqrt(2 * self.freedom))
        grid = grid.cut_at(np.log(at_folds[at_folds > 0]) / 2).refined(integrand, _TOLERANCE, interpolating=False)
        return float(integrand(grid.nodes) @ grid.weights)


def can_forecast(trial: Trial) -> bool:
    """Whether the trial has one arm with an unknown sd, and ends with a sample sd."""
    return has_unknown_sd(trial) and len(trial.arms) == 1 and trial.arms[0].planned[N] > 1


def sample_forecast(trial: Trial, final: Look, interim: ArmPosterior) -> float:
    """The probability that the `final` analysis succeeds, which has no fewer patients than there are so far."""
    assert isinstance(interim, MixedArmPosterior)
    if interim.data[N] == final.sizes[0][N]:
        return float(all(criterion.holds(interim.density)[0] for criterion in decided_now(final.success)))
    return _SampleForecast(trial, final, interim).probability()
