"""Which steps a trial with several arms or with groups needs, and in what order.

Given what they share, each arm or group is an ordinary analysis. That is the first stage, and takes the usual steps.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation.names import label
from borrowspec.graph.derivation.notation import Notation
from borrowspec.graph.derivation.protocol_terms import EACH, ProtocolTerms
from borrowspec.graph.derivation.step import Derivation, Step
from borrowspec.graph.derivation.steps import contrast, order, priors, sampling, studies
from borrowspec.graph.derivation.steps.elicited import elicited_steps
from borrowspec.graph.derivation.steps.glossary import glossary_step
from borrowspec.graph.derivation.steps.nuisance import statement as nuisance
from borrowspec.graph.derivation.steps.protocols import design, shared
from borrowspec.graph.derivation.terms import DATA
from borrowspec.graph.derivation.writer import Writer
from borrowspec.graph.reduction import ReducedArm


class ProtocolDerivation(Derivation):
    """Its `terms` hold the arms that the equations are about."""

    def __init__(self, model: Sequence[Step], working: Sequence[Step], notation: Notation, terms: ProtocolTerms):
        super().__init__(model, working, notation)
        self.terms = terms


def _likelihood_step(write: Writer, terms: ProtocolTerms) -> Step:
    has_rows = any(substudy.has_rows for substudy in terms.protocol.substudies.values())
    if terms.protocol.has_control:
        words = write.say("The arms are independent")
        if terms.shared_priors:
            words = write.say("Given {}, the arms are independent", write.series(terms.shared_priors))
        opening = write.say(
            "{} and are analysed apart, so {} stands for the parameter of any one, and {} for its data; in a statement "
            "about {}, {} is the data of all.",
            *(words, X, DATA, write.notation.parameter, DATA),
        )
    else:
        opening = write.say(
            "The groups have one model, which is stated and derived once, for group {} with the parameter {} and the "
            "data {}. A constant that a group sets for itself has that group’s value.",
            *(EACH, X, DATA),
        )
    return sampling.likelihood_step(write, terms.stated_arms, has_rows, opening)


def _prior_step(write: Writer, terms: ProtocolTerms, arm: ReducedArm, is_improper: bool) -> Step:
    step = priors.prior_step(write, arm, is_improper)
    if not terms.protocol.has_control:
        words = write.say("The prior has no hyperparameter, so no group learns from another’s data.")
        if hyperparameters := [*arm.shared_priors, *arm.arm.hyperparameters]:
            sentence = (
                "All the groups share {}. Given {}, they are independent, and each has its own draw from the prior."
            )
            words = write.say(sentence, write.series(hyperparameters), "these" if len(hyperparameters) > 1 else "that")
        return replace(step, blocks=(*step.blocks, words))
    first, *others = map(label, terms.like_arms.get(arm.arm.name, [arm.arm.name]))
    if not others:
        return step
    words = write.say(
        "The {} {} the same prior, independently. Every step about the {} arm holds for {} too.",
        write.say("{} arms" if len(others) > 1 else "{} arm", write.series(others)),
        *("have" if len(others) > 1 else "has", first, "them" if len(others) > 1 else "it"),
    )
    title = write.say("The prior of the {} arms", write.series([first, *others]))
    return replace(step, title=title, blocks=(*step.blocks, words))


def _statement(write: Writer, terms: ProtocolTerms, improper_arms: Collection[ReducedArm]) -> Iterator[Step]:
    yield _likelihood_step(write, terms)
    for arm in terms.stated_arms:
        yield _prior_step(write, terms, arm, arm in improper_arms)
        yield from studies.studies_steps(write, arm)
    yield from nuisance.prior_steps(write, terms.stated_arms)
    yield from elicited_steps(write, terms.protocol.substudies.values())


def _contrast_step(write: Writer, terms: ProtocolTerms, improper_arms: Collection[ReducedArm]) -> Step:
    control, *others = terms.stated_arms
    has_prior = not (improper_arms or any(arm.depends_on_data for arm in terms.stated_arms))
    kind = str(terms.first.parameter.contrast)
    step = contrast.contrast_step(write, kind, [*others, control], has_prior, bool(terms.shared_priors))
    words = write.say("Each arm in turn is the treatment here, and all are compared with the one control.")
    return replace(step, title=write.say("The contrast of an arm with the control"), blocks=(words, *step.blocks))


def _first_stage(write: Writer, terms: ProtocolTerms, improper_arms: Collection[ReducedArm]) -> Iterator[Step]:
    arms = terms.given_arms
    yield from nuisance.opening_steps(write, arms, list(terms.shared_priors))
    yield from order.construction(write, arms)
    yield from order.update(write, arms, improper_arms)
    yield from order.combination(write, arms)
    if terms.protocol.has_control:
        yield _contrast_step(write, terms, improper_arms)


def derive_protocol(
    terms: ProtocolTerms, notation: Notation, improper_arms: Collection[ReducedArm]
) -> ProtocolDerivation:
    """`improper_arms` are those of the terms' arms whose prior is improper, given any nuisance parameters."""
    has_mixture = any(len(arm.components) > 1 for arm in terms.stated_arms)
    plain = Writer(notation, "k" if has_mixture else "")
    write = plain if terms.protocol.has_control else replace(plain, notation=notation.of_group())
    together = plain.about_protocol()
    first = terms.stated_arms[0]
    is_improper = bool(improper_arms) or first.has_improper_nuisance(first.shared_priors)
    model = list(_statement(write, terms, improper_arms))
    working = [
        *_first_stage(write, terms, improper_arms),
        *shared.shared_steps(together, terms, is_improper),
        *shared.best_steps(together, terms),
        *design.course_steps(together, terms),
    ]
    return ProtocolDerivation([glossary_step(plain, [*model, *working]), *model], working, notation, terms)
