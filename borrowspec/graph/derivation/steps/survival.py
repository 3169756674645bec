"""The statement of a likelihood of proportional hazards."""

from collections.abc import Iterator

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.blocks import StepBlock
from borrowspec.graph.derivation.terms import DATA, LIKELIHOOD
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.reduction import ReducedArm


def statement(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    yield write.say(
        "The data {} are each patient’s time at risk, and whether it ends in an event. The times are taken to be "
        "independent, and censoring to say nothing about the hazard. At every time, {} is the log hazard ratio of "
        "treatment against control.",
        *(DATA, X),
    )
    if arm.hazards:
        yield write.say(
            "The control’s hazard, or baseline, is constant within each interval of time, and an event at a cut "
            "belongs to the interval that ends there. A patient contributes the hazard at any event, times the "
            "exponential of minus the cumulative hazard. {} is the product over the patients, averaged over the "
            "prior of each interval’s hazard.",
            LIKELIHOOD(),
        )
    else:
        yield write.say(
            "The control’s hazard is left unspecified, and {} is Cox’s partial likelihood: the product, over the "
            "events, of the patient’s hazard over the total hazard of all who are then at risk. Tied events follow "
            "Efron’s rule. It is no density of the data, so a predictive computed from it only weighs components.",
            LIKELIHOOD(),
        )
    if arm.covariates:
        yield write.say(
            "Each covariate adds its value times a coefficient to the log hazard. The likelihood is averaged over "
            "the priors of those coefficients."
        )
