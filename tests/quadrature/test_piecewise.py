"""Fixed panels, against the normal distribution function."""

import numpy as np
from pytest import approx
from scipy import stats

from borrowspec.quadrature.piecewise import PanelGrid


def test_any_intervals_are_integrated_without_new_nodes():
    grid = PanelGrid.even(-9, 9, 4)
    ends = np.sort(np.random.default_rng(1).uniform(-11, 11, (200, 4)))
    lower, upper = ends[:, ::2], ends[:, 1::2]
    expected = (stats.norm.cdf(upper) - stats.norm.cdf(lower)).sum(1)
    assert grid.weights_within(lower, upper) @ stats.norm.pdf(grid.nodes) == approx(expected, abs=1e-10)


def test_a_gap_between_panels_is_left_out():
    grid = PanelGrid.even(-9, 9, 3).cut_at(np.array([0.5, 1]))
    grid = grid[np.abs(grid.middles - 0.75) > 0.25]
    (weights,) = grid.weights_within(np.array([[-np.inf]]), np.array([[2.0]]))
    assert weights @ stats.norm.pdf(grid.nodes) == approx(stats.norm.cdf([0.5, 1, 2]) @ [1, -1, 1], abs=1e-11)


def test_refinement_closes_in_on_a_corner():
    def function(x):
        return np.abs(x - 0.3) * stats.norm.pdf(x, 0.3)

    grid = PanelGrid.even(-9, 9, 6).refined(function, 1e-10, interpolating=False)
    assert grid.weights @ function(grid.nodes) == approx(np.sqrt(2 / np.pi), abs=1e-9)


def test_interpolation_and_turning_points():
    grid = PanelGrid.even(0, 10, 3)
    points = np.linspace(0, 10, 77)
    assert grid.interpolate(np.sin(grid.nodes), points) == approx(np.sin(points), abs=1e-12)
    assert grid.turning_points(np.sin(grid.nodes)) == approx(np.pi * np.array([0.5, 1.5, 2.5]))
