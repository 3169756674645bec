"""The meta-analysis of normal estimates given the heterogeneity, where a normal or flat prior on the mean is conjugate.

Here `Total` runs over the studies. A flat prior has precision 0.
"""

import sympy as sp

from borrowspec.expressions.special import Total
from borrowspec.expressions.symbols import ESTIMATE, SE, positive, real

HETEROGENEITY, POOLED_MEAN = positive(r"\tau"), real(r"\mu")
PRIOR_MEAN, PRIOR_PRECISION = real("m_{0}"), positive("P_{0}")
CENTRE, SPREAD = real(r"\hat{\mu}"), positive(r"V_{\mu}")

STUDY_VARIANCE = SE**2 + HETEROGENEITY**2
MEAN_VARIANCE = 1 / (PRIOR_PRECISION + Total(1 / STUDY_VARIANCE))
"""The posterior variance of the mean, SPREAD."""
MEAN_CENTRE = SPREAD * (PRIOR_PRECISION * PRIOR_MEAN + Total(ESTIMATE / STUDY_VARIANCE))
"""The posterior mean of the mean, CENTRE."""
LOG_EVIDENCE = (
    sp.log(SPREAD)
    - Total(sp.log(STUDY_VARIANCE) + (ESTIMATE - CENTRE) ** 2 / STUDY_VARIANCE)
    - PRIOR_PRECISION * (PRIOR_MEAN - CENTRE) ** 2
) / 2
"""The log likelihood of the heterogeneity, up to a constant."""
NEW_STUDY = (CENTRE, SPREAD + HETEROGENEITY**2)
"""Mean and variance of the effect in a new study."""
