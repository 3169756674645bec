"""The sample sd of normal observations, as a study's evidence on their true sd. It serves a meta-analysis of sds."""

import sympy as sp

from borrowspec.distributions.families import a, b
from borrowspec.distributions.family import Family
from borrowspec.expressions.domains import POSITIVE, Domain
from borrowspec.expressions.scales import LOG
from borrowspec.expressions.special import Gamma, GammaCdf, GammaRatio, GammaSf
from borrowspec.expressions.symbols import N, X, datum
from borrowspec.likelihoods.inputs import Entry, Formulas, Inputs, Key
from borrowspec.likelihoods.likelihood import Likelihood, Outcomes, Pivot, Words

SAMPLE_SD = datum("sd")
"""With the divisor n - 1."""

_SD = Key("sd", "the sample sd", POSITIVE)
_N = Key("n", "the number of patients", Domain("a whole number of at least 2", 2, closed=True, whole=True))

_HALF = sp.S.Half
_SHAPE = (N - 1) / 2
"""Half the degrees of freedom."""
_MEAN = X * GammaRatio(_SHAPE, _HALF) / sp.sqrt(_SHAPE)

_ROOT_OF_INVERSE_GAMMA = Family(
    key="root_of_inverse_gamma",
    title="scaled inverse chi",
    notation="InvChi",
    parameters=(a, b),
    density=2 * b**a * X ** (-2 * a - 1) * sp.exp(-b / X**2) / Gamma(a),
    support=LOG,
    cdf=GammaSf(a, sp.log(b) - 2 * sp.log(X)),
    sf=GammaCdf(a, sp.log(b) - 2 * sp.log(X)),
    centre=sp.log(b / a) / 2,
    width=1 / (2 * sp.sqrt(a)),
    log_concave=True,
)
_PIVOT_PARAMETERS = (_SHAPE, _SHAPE * SAMPLE_SD**2)


class _SdInputs(Inputs):
    """A study's sample sd and its number of patients. No trial is planned with this likelihood."""

    planned = ()
    ways_to_plan = ()
    data = (_SD, _N)
    amount = _N

    def __init__(self) -> None:
        self.study_columns = {key.name: key.domain for key in self.data}

    def read(self, entry: Entry, planned: Formulas, sd: sp.Expr | None) -> Formulas:
        for key in self.data:
            if not entry.given(key.name):
                return {SAMPLE_SD: entry.refuse(f"'{key.name}' is missing; each study needs its 'sd' and its 'n'")}
        return {key.symbol: entry.value(key) for key in self.data}

    def is_complete(self, entry: Entry) -> bool:
        return len(entry.given("sd", "n")) == len(self.data)


SAMPLE_SD_LIKELIHOOD = Likelihood(
    key="sample sd",
    description="The sample sd of normal observations",
    inputs=_SdInputs(),
    scale=LOG,
    truths=POSITIVE,
    contrasts=(),
    outcome=SAMPLE_SD,
    size=N,
    outcomes=Outcomes(mean=_MEAN, variance=X**2 - _MEAN**2),
    notation="Chi",
    arguments=(N - 1, X / sp.sqrt(N - 1)),
    density=2
    * _SHAPE**_SHAPE
    * SAMPLE_SD ** (N - 2)
    * X ** (1 - N)
    * sp.exp(-_SHAPE * SAMPLE_SD**2 / X**2)
    / Gamma(_SHAPE),
    information=sp.Integer(2),
    estimate=SAMPLE_SD,
    centre=sp.log(SAMPLE_SD),
    width=1 / sp.sqrt(2 * (N - 1)),
    two_sided=N - 1,
    words=Words(
        parameter="the standard deviation",
        parameters="standard deviations",
        axis="standard deviation",
        data="the sample standard deviation of normal observations",
        outcome=("sample sd", "sample sds"),
        preposition="among",
        unit=("patient", "patients"),
        assumptions="The data are the sample standard deviation {} of {} normal observations. Their sum of squares "
        "about their mean, over the true variance, is chi-square with one degree of freedom less than their number.",
    ),
    pivot=Pivot(_ROOT_OF_INVERSE_GAMMA, below=_PIVOT_PARAMETERS, above=_PIVOT_PARAMETERS),
    log_concave=True,
)
