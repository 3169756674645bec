"""Survival times in two groups whose hazards are in a constant ratio. The parameter is the log of that ratio."""

from dataclasses import dataclass

import sympy as sp

from borrowspec.expressions.symbols import X, positive
from borrowspec.likelihoods.exponential import EXPONENTIAL
from borrowspec.likelihoods.groups import ARMS, INTERCEPT, Group, Regression
from borrowspec.likelihoods.normal import NORMAL_LIKELIHOOD


def hazard_symbol(number: int) -> sp.Symbol:
    """The control's hazard in the interval of this number, counted from 1."""
    return positive(rf"\lambda_{{{number}}}")


@dataclass(frozen=True, eq=False, kw_only=True)
class HazardRegression(Regression):
    """A regression whose intercept varies with time. It is called the baseline.

    A piecewise constant baseline is one intercept for each interval of time, and a partial likelihood has none.
    `groups` hold each arm's totals over all the intervals.
    """

    partial: str
    """The word that asks for the partial likelihood in place of a prior."""

    def groups_in(self, number: int) -> tuple[Group, Group]:
        """The treatment's and the control's data in the interval of this number, counted from 1."""
        log_hazard = sp.log(hazard_symbol(number))
        treatment, control = (f"{arm}.{number}" for arm in ARMS)
        return Group(self.group_likelihood, treatment, log_hazard + X), Group(
            self.group_likelihood, control, log_hazard
        )


PROPORTIONAL_HAZARDS = HazardRegression(
    key="proportional_hazards",
    description="Survival times in two arms; the parameter is their log hazard ratio",
    groups=(Group(EXPONENTIAL, "treatment", INTERCEPT + X), Group(EXPONENTIAL, "control", INTERCEPT)),
    approximation=NORMAL_LIKELIHOOD,
    statistics={},
    ratio="hazard ratio",
    intercept="hazard",
    method="proportional hazards",
    data="the survival times of",
    patient_data="the survival times of",
    partial="cox",
)
