"""The vocabulary of the steps of proportional hazards."""

import sympy as sp

from borrowspec.expressions.symbols import X, positive, real
from borrowspec.graph.derivation.blocks import EquationSubject
from borrowspec.graph.derivation.forms import FunctionName, Meaning
from borrowspec.graph.derivation.steps.regression import coefficient_names
from borrowspec.graph.derivation.terms import COEFFICIENTS, DATA, LIKELIHOOD
from borrowspec.graph.reduction import ReducedArm

PERIOD = real("r")
"""The index of an interval of the baseline or, in a partial likelihood, of a time at which there are events."""
PATIENT_TIME, PATIENT_RATIO = positive("t_{i}"), positive("H_{i}")

HAZARD = positive(r"\lambda_{r}")
START, END = real("s_{r-1}"), real("s_{r}")
PATIENT_EVENT, PATIENT_EXPOSURE = real("y_{i,r}"), real("t_{i,r}")
"""Patient i's event and time at risk in interval r."""
GROUP_EVENTS = real(r"y_{\mathrm{T},r}"), real(r"y_{\mathrm{C},r}")
GROUP_EXPOSURES = real(r"t_{\mathrm{T},r}"), real(r"t_{\mathrm{C},r}")
ALL_EVENTS, WEIGHTED_EXPOSURE = real("y_{r}"), real("u_{r}")
HAZARD_PRIOR = FunctionName("p", [HAZARD], meaning=Meaning.HAZARD_PRIOR)
HAZARD_POSTERIOR = FunctionName("p", [HAZARD], [DATA], Meaning.HAZARD_POSTERIOR)

AT_RISK, FAILING = real(r"\mathcal{R}_{r}"), real(r"\mathcal{D}_{r}")
TIE, TIES = real("l"), positive("d_{r}")
"""The index of the events at one time, and their number."""


def given_coefficients(arm: ReducedArm) -> FunctionName:
    """L(θ, γ): the likelihood without the baseline. It is L(θ) if there are no covariates."""
    return FunctionName("L", [X, COEFFICIENTS], meaning=Meaning.GIVEN_COEFFICIENTS) if arm.covariates else LIKELIHOOD


def subject(
    arm: ReducedArm,
    interval: int | None = None,
    has_rows: bool | None = None,
    names: dict[sp.Basic, sp.Expr] | None = None,
) -> EquationSubject:
    """The whole likelihood, or one interval of it. `names` are any beside the coefficients' priors."""
    return EquationSubject(arm, interval=interval, has_rows=has_rows, names={**coefficient_names(arm), **(names or {})})
