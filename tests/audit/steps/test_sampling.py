"""Sampled integrals of densities, which must come to one."""

import numpy as np
import pytest
from scipy import stats

from borrowspec.audit.direct.integration.effort import Effort
from borrowspec.audit.steps.sampling import log_integral
from borrowspec.expressions.environment import quiet


@pytest.mark.parametrize("sd", [1, 900, 1e6])
@quiet
def test_the_points_spread_out_to_any_unit(sd):
    def logs(points):
        return stats.norm.logpdf(points, 0, [sd, 1]).sum(1)

    assert log_integral(logs, np.zeros(2), np.ones(2), Effort(False)) == pytest.approx(0, abs=1e-3)
