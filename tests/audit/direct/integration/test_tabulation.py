import numpy as np
import pytest

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.direct.integration.spans import Span
from borrowspec.audit.direct.integration.tabulation import tabulate
from borrowspec.expressions.environment import quiet


@pytest.mark.parametrize("fine", [False, True])
@pytest.mark.parametrize("steps", [3, 15, 40])
@quiet
def test_no_step_of_a_staircase_hides_beside_the_end_of_a_panel(steps, fine):
    table = tabulate(lambda points: np.log(1 + np.floor(points.x)), Span(0.0, steps), [(0.0, 1.0)], Effort(fine))
    assert np.exp(table.log_mass) == pytest.approx(steps * (steps + 1) / 2, rel=2e-7)
