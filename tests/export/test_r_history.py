"""The exports of meta-regressions and strata."""

import json

import numpy as np
import pytest
from audit.audited import load
from audit.direct.model.test_meta_regression import COUNTS, ESTIMATES
from export.running import checked, needs_r
from pytest import approx

RATES = """
constants: {w: 0.7}
likelihood: {poisson: {exposure: 30}}
prior:
  components:
    history:
      weight: w
      meta_analysis:
        studies:
          - {study: A, kind: trial, events: 31, exposure: 90}
          - {study: B, kind: "it's a \\"registry\\"", events: 80, exposure: 150}
          - {study: C, kind: trial, events: 22, exposure: 75}
        mean: {normal: {mean: 0, sd: 2}}
        heterogeneity: {by: kind, strata: {"it's a \\"registry\\"": {point: 0.5}, trial: {half_normal: {scale: 0.2}}}}
        current: {kind: trial}
    vague: {gamma: {shape: 1, rate: 2}}
success: [P(theta < 0.5) > 0.9]
scenarios: {new: {events: 9}, far: {events: 30}}
"""


@needs_r
@pytest.mark.parametrize("text", [ESTIMATES, COUNTS, RATES], ids=["estimates", "counts", "rates"])
def test_the_script_gives_the_results(text, tmp_path):
    assert "results.new.posterior.mean" in checked(load(text), tmp_path)


def test_the_mixture_for_rbest_has_the_mean_of_the_prediction():
    model = load(COUNTS)

    weights, a, b = np.array(json.loads(model.export("rbest"))["comp"])

    assert weights @ (a / (a + b)) == approx(model.analyze()["prior"]["mean"], abs=1e-3)
