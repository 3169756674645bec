"""The integrators, the interpolant and the root search, on seeded functions whose answers have closed forms."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

from borrowspec.expressions.environment import quiet
from borrowspec.quadrature.adaptive import integrate
from borrowspec.quadrature.cumulative import CumulativeTable
from borrowspec.quadrature.hermite import integrate_peaks
from borrowspec.quadrature.hints import NodeHints
from borrowspec.quadrature.interpolation import Interpolant
from borrowspec.quadrature.logs import Logs
from borrowspec.quadrature.roots import solve_increasing

SHAPES = np.exp(np.random.default_rng(3).uniform(-1, 8, 40))
ROWS = np.arange(len(SHAPES))
HINTS = NodeHints.one(np.log(SHAPES), SHAPES**-0.5, len(SHAPES))


def log_gamma_kernel(rows, v):
    """Its integral is the gamma function of each shape."""
    return Logs(SHAPES[rows] * v - np.exp(v))


@pytest.mark.parametrize("integrator", [lambda *given: integrate(*given).total, integrate_peaks])
@quiet
def test_an_integral_is_within_its_promised_error(integrator):
    total = integrator(log_gamma_kernel, HINTS)
    assert total.value == approx(special.gammaln(SHAPES), abs=1e-9)
    assert total.error.max() < 1e-8


@quiet
def test_a_divergent_integral_has_a_large_error_and_does_not_raise():
    total = integrate(lambda rows, v: Logs(-0.5 * np.log1p(v**2)), NodeHints.one(0.0, 1.0, 1)).total
    assert total.error[0] > 1e-3


@quiet
def test_a_table_gives_both_tails():
    table = CumulativeTable(integrate(log_gamma_kernel, HINTS, interpolating=True))
    v = np.log(stats.gamma.ppf(0.2, SHAPES))
    assert table.tail(ROWS, v, upper=False) == approx(0.2, abs=1e-9)
    assert table.tail(ROWS, v, upper=True) == approx(0.8, abs=1e-9)


@quiet
def test_an_interpolant_gives_its_function_whichever_points_came_first():
    points = HINTS.centres + HINTS.widths * np.linspace(-4, 4, 9)
    forward, backward = (Interpolant(log_gamma_kernel, HINTS.centre, HINTS.width) for _ in range(2))
    backward(ROWS[:, None], points[:, -1:])
    exact = log_gamma_kernel(ROWS[:, None], points).value
    assert forward(ROWS[:, None], points).value == approx(exact, abs=1e-8)
    assert backward(ROWS[:, None], points).value == approx(exact, abs=1e-8)


@quiet
def test_roots_are_found_however_far_from_the_start():
    roots = np.random.default_rng(4).choice([-1, 1], 30) * np.logspace(-3, 12, 30)
    found = solve_increasing(lambda rows, x: np.arcsinh(x - roots[rows]), np.zeros(30), np.ones(30))
    assert found == approx(roots, rel=1e-12, abs=1e-9)


@quiet
def test_a_function_that_never_changes_sign_has_its_root_at_infinity():
    signs = np.array([-1.0, 1.0])
    assert list(solve_increasing(lambda rows, x: signs[rows], np.zeros(2), np.ones(2))) == [np.inf, -np.inf]


@quiet
def test_a_root_is_found_where_the_function_rises_far_faster_than_expected():
    roots = np.array([-4e14, -3.0, 0.0, 2e-3, 7e20])
    start, width = np.full(5, -3e44), np.full(5, 1e45)
    found = solve_increasing(lambda rows, x: np.arcsinh(x) - np.arcsinh(roots[rows]), start, width)
    assert found == approx(roots, rel=1e-9, abs=1e-9)


def test_an_interpolant_that_keeps_inexact_pieces_stops_calling_and_owns_up_to_its_error():
    calls = []

    def kinked(_, points):
        calls.append(points.size)
        return Logs(np.abs(points - 0.3))

    interpolant = Interpolant(kinked, np.zeros(1), np.ones(1), keeps_inexact=True)
    row, points = np.zeros(1, np.intp), np.linspace(0.29, 0.31, 50)
    interpolant(row, points[:1])
    calls.clear()
    found = interpolant(row, points)
    assert not calls
    assert np.all(found.error > 1e-8) and np.allclose(found.value, np.abs(points - 0.3), atol=0.01)
