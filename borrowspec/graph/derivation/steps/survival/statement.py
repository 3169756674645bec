"""The model of proportional hazards: the patients' hazards, and the prior of the baseline."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.blocks import Prose, StepBlock, StepTable
from borrowspec.graph.derivation.forms import SumOver, equal, ordered_sum
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps import priors, regression, studies
from borrowspec.graph.derivation.steps.survival.terms import (
    END,
    HAZARD,
    PATIENT_RATIO,
    PATIENT_TIME,
    PERIOD,
    START,
    subject,
)
from borrowspec.graph.derivation.terms import COEFFICIENT, COLUMN, COVARIATE, DATA, PATIENT_OUTCOME, ROW, TREATED
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.reduction import ReducedArm


def _baseline_words(write: Writer, arm: ReducedArm) -> Prose:
    baseline = arm.arm.sampling.baseline
    assert baseline is not None
    if baseline.is_partial:
        return write.say("The baseline is left unspecified.")
    if not baseline.cuts:
        return write.say(
            "The baseline is a constant {}: there is a single interval of time {}, from {} to {}, which are 0 and "
            "infinity.",
            *(HAZARD, PERIOD, START, END),
        )
    given = write.say(", given {}", write.series(arm.shared)) if arm.shared else ""
    return write.say(
        "Time is cut at {}. Interval {} runs from {} to {}, the first from 0 and the last without end, and an event at "
        "a cut belongs to the interval that ends there. Within it the baseline is a constant {}. Before the data, "
        "these constants are independent of one another and of {}{}.",
        *(write.series(map(write.mention, baseline.cuts)), PERIOD, START, END, HAZARD, X, given),
    )


def likelihood(write: Writer, arm: ReducedArm) -> Iterator[StepBlock]:
    """The data, the assumptions, and the priors of any covariates' coefficients."""
    write = write.about(subject(arm))
    yield write.say(
        "In the data {}, patient {} has a time at risk {}; {}, which is 1 if that ends in an event and 0 if it is "
        "censored; and {}, which is 1 on treatment and 0 on control. The times are taken to be independent, censoring "
        "to say nothing about the hazard, and the hazards to be proportional: at every time, {} is the log hazard "
        "ratio of treatment against control. The control’s hazard is called the baseline.",
        *(DATA, ROW, PATIENT_TIME, PATIENT_OUTCOME, TREATED, X),
    ) + _baseline_words(write, arm)
    terms = [TREATED * X]
    if arm.covariates:
        terms.append(SumOver(COLUMN, COEFFICIENT * COVARIATE))
        yield write.say(
            "With the value {} of each covariate {}, the baseline is that of a control whose covariates are all 0, and "
            "a patient’s hazard is the baseline times {}, where",
            *(COVARIATE, COLUMN, PATIENT_RATIO),
        )
    elif arm.hazards:
        return
    else:
        yield write.say("A patient’s hazard is the baseline times {}, where", PATIENT_RATIO)
    yield write.show(equal(sp.log(PATIENT_RATIO), ordered_sum(*terms)))
    if arm.covariates:
        yield regression.conditional_effect(write, arm)
        yield from regression.coefficient_priors(write, arm)


@dataclass(frozen=True)
class BaselinePrior:
    """A prior that one or more intervals take."""

    hazard: ReducedArm
    """The hazard, as the parameter of an arm without a name."""
    name: str
    """What its steps' names start with."""
    words: str
    """Such as "the baseline in interval 2"."""
    is_improper: bool

    def renamed(self, write: Writer, step: Step) -> Step:
        """One of the steps of an arm's prior, as a step about this one."""
        title = write.say("{}: {}", step.title, "the baseline" if step.general else self.words)
        if step.name == "prior":
            title = write.say("The prior of {}", self.words)
        blocks = []
        for block in step.blocks:
            if isinstance(block, StepTable):
                block = replace(block, caption=write.say("{}, for {}", block.caption, self.words))
            blocks.append(block)
        return replace(step, name=f"{self.name}/{step.name}", title=title, blocks=tuple(blocks), general=False)


def baseline_priors(arm: ReducedArm, improper_arms: Collection[ReducedArm]) -> list[BaselinePrior]:
    """Each distinct one. Intervals take either all the same, or each one of their own."""
    distinct = list(dict.fromkeys(arm.hazards))
    found = []
    for number, hazard in enumerate(distinct, 1):
        name, words = f"baseline/{number}", f"the baseline in interval {number}"
        if len(distinct) == 1:
            name, words = "baseline", "the baseline in each interval" if len(arm.hazards) > 1 else "the baseline"
        nameless = replace(hazard, arm=replace(hazard.arm, name=""))
        found.append(BaselinePrior(nameless, name, words, hazard in improper_arms))
    return found


def _of_hazard(write: Writer, prior: BaselinePrior) -> Writer:
    index = "k" if len(prior.hazard.components) > 1 else ""
    return write.at(index).of_variable(write.notation.spell(HAZARD, ""))


def prior_steps(write: Writer, baseline: Iterable[BaselinePrior]) -> Iterator[Step]:
    """Each prior is stated as that of a parameter is."""
    for prior in baseline:
        of_hazard = _of_hazard(write, prior)
        yield prior.renamed(write, priors.prior_step(of_hazard, prior.hazard, prior.is_improper))
        yield from (prior.renamed(write, step) for step in studies.studies_steps(of_hazard, prior.hazard))


def construction_steps(
    write: Writer, baseline: Iterable[BaselinePrior], construction: Callable[[Writer, list[ReducedArm]], Iterable[Step]]
) -> Iterator[Step]:
    """The steps of `construction` for each prior. One that states a rule is given once."""
    rules = set()
    for prior in baseline:
        for step in construction(_of_hazard(write, prior), [prior.hazard]):
            if not (step.general and step.name in rules):
                yield prior.renamed(write, step)
            rules.add(step.name)
