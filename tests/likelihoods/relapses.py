"""A likelihood that the product does not have, declared in this one file.

The relapses of one subject are negative binomial, with a shape of 2. It has no conjugate rule and no pivot, does not
claim to be log-concave, falls off only as a power of its parameter, and has data of its own names.
"""

import sympy as sp

from borrowspec.expressions.domains import COUNT, NON_NEGATIVE
from borrowspec.expressions.scales import LOG
from borrowspec.expressions.special import Factorial, GammaRatio
from borrowspec.expressions.symbols import X, datum
from borrowspec.likelihoods.inputs import CountInputs, Key, PatientRows
from borrowspec.likelihoods.likelihood import Counts, Likelihood, Words

RELAPSES, SUBJECTS = datum("relapses"), datum("subjects")
SHAPE, HALF = sp.Integer(2), sp.S.Half

OVERDISPERSED = Likelihood(
    key="overdispersed",
    description="A total of negative binomial counts of relapses",
    inputs=CountInputs(
        outcome=Key("relapses", "the total number of relapses", COUNT),
        size=Key("subjects", "the number of subjects", COUNT),
        planned_meaning="The planned number of subjects",
        patients=PatientRows(
            columns={"relapses": COUNT}, totals=lambda sums, rows: {"relapses": sums["relapses"], "subjects": rows}
        ),
    ),
    scale=LOG,
    truths=NON_NEGATIVE,
    contrasts=("difference", "ratio"),
    outcome=RELAPSES,
    size=SUBJECTS,
    outcomes=Counts(mean=SUBJECTS * X, variance=SUBJECTS * (X + X**2 / SHAPE)),
    notation="NegBin",
    arguments=(SHAPE * SUBJECTS, SHAPE / (SHAPE + X)),
    density=GammaRatio(SHAPE * SUBJECTS, RELAPSES)
    / Factorial(RELAPSES)
    * SHAPE ** (SHAPE * SUBJECTS)
    * X**RELAPSES
    * (SHAPE + X) ** (-SHAPE * SUBJECTS - RELAPSES),
    information=SHAPE * X / (SHAPE + X),
    estimate=RELAPSES / SUBJECTS,
    centre=sp.log(RELAPSES + HALF) - sp.log(SUBJECTS),
    width=sp.sqrt(1 / (RELAPSES + HALF) + 1 / (SHAPE * SUBJECTS)),
    two_sided=RELAPSES,
    words=Words(
        parameter="the mean number of relapses",
        parameters="mean numbers of relapses",
        axis="relapses per subject",
        data="an overdispersed count of relapses",
        outcome=("relapse", "relapses"),
        preposition="among",
        unit=("subject", "subjects"),
        assumptions="The data are the total number of relapses {} among {} subjects, who are taken to be independent.",
    ),
)
