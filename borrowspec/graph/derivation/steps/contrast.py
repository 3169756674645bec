"""The step that compares two arms."""

from collections.abc import Sequence

import sympy as sp

from borrowspec.expressions.scales import Scale
from borrowspec.expressions.symbols import positive, real
from borrowspec.graph.derivation.blocks import EquationSubject
from borrowspec.graph.derivation.forms import FunctionName, Meaning, at_most, equal, probability
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.nuisance.statement import nuisance_of
from borrowspec.graph.derivation.terms import DATA, POINT
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.model import ARM_PARAMETERS, contrast_bound, contrast_formula
from borrowspec.graph.nodes import Placeholder
from borrowspec.graph.reduction import ReducedArm

_TREATMENT, _CONTROL = ARM_PARAMETERS.values()
_TREATMENT_CDF = FunctionName(r"F_{\mathrm{T}}", [POINT], meaning=Meaning.TREATMENT_CDF)
_CONTROL_POSTERIOR = FunctionName(r"p_{\mathrm{C}}", [_CONTROL], [DATA], Meaning.CONTROL_POSTERIOR)


def contrast_cdf(contrast: str, scale: Scale, value: sp.Expr) -> sp.Expr:
    """The posterior probability that the contrast is at most this value. `scale` is that of each arm's parameter."""
    control = Placeholder(_CONTROL_POSTERIOR, (scale.lower, scale.upper))
    return control.average(_CONTROL, _TREATMENT_CDF(contrast_bound(contrast, value)))


def contrast_step(
    write: Writer, contrast: str, arms: Sequence[ReducedArm], has_prior: bool, is_conditional: bool
) -> Step:
    """For each of the arms against the last. `has_prior` says whether their priors are distributions before the data.

    If it `is_conditional`, it is given the nuisance parameters.
    """
    parameter = write.notation.parameter
    write = write.about(*(EquationSubject(arm, is_contrast=True, is_marginal=not is_conditional) for arm in arms[:-1]))
    independence = write.say("The arms share neither parameters nor data, so their posteriors are independent.")
    if is_conditional:
        independence = write.say("Given {}, the arms’ posteriors are independent.", write.series(nuisance_of(arms)))
    uses = write.say(
        "The median, the interval and every probability of {} come from this distribution function, which is "
        "computed numerically unless both arms are normal or mixtures of normals.",
        parameter,
    )
    if is_conditional:
        uses = write.say(
            "The median, the interval and every probability of {} come from the average of this distribution "
            "function, which follows below.",
            parameter,
        )
    elif has_prior:
        uses += write.say("With the priors in place of the posteriors it gives the induced prior of {}.", parameter)
    # The definition is tied to the integral below by this: at the bound for x, the contrast is x.
    value = positive("x")
    at_bound = {parameter: value, _TREATMENT: contrast_bound(contrast, value)}
    cdf = equal(probability(at_most(parameter, POINT), DATA), contrast_cdf(contrast, arms[0].graph.scale, POINT))
    return write.step(
        "contrast",
        "The contrast of the two arms",
        independence
        + write.say("The decision compares the treatment’s parameter {} with the control’s {}:", _TREATMENT, _CONTROL),
        write.show(equal(parameter, contrast_formula(contrast)), where=at_bound),
        write.say(
            "Given {}, this contrast is at most {} exactly when {} is at most {}. Averaging the treatment’s posterior "
            "distribution function {} over the control’s posterior {} gives",
            *(_CONTROL, POINT, _TREATMENT, contrast_bound(contrast, POINT)),
            *(real(_TREATMENT_CDF.latex), real(_CONTROL_POSTERIOR.latex)),
        ),
        write.show(cdf),
        uses,
        general=True,
    )
