"""The second stage: the posterior of what the arms or the groups share, and the averages over it."""

from collections.abc import Iterator

import sympy as sp

from borrowspec.expressions.symbols import X
from borrowspec.graph.derivation import protocol_terms as names
from borrowspec.graph.derivation.blocks import Prose, StepBlock
from borrowspec.graph.derivation.forms import FunctionName, K, OrderedProduct, OrderedSum, ProductOver, Within, equal
from borrowspec.graph.derivation.look_terms import product_of
from borrowspec.graph.derivation.protocol_terms import ALL_DATA, EACH, ProtocolTerms
from borrowspec.graph.derivation.step import Step
from borrowspec.graph.derivation.steps.averaging import over_values
from borrowspec.graph.derivation.terms import DATA, density_name, over_range
from borrowspec.graph.derivation.writer import Writer


def _total(terms: ProtocolTerms, integrand: sp.Expr) -> sp.Expr:
    """The integral over all the shared variables."""
    if terms.shared in terms.shared_priors:
        return over_values(integrand, terms.shared, terms.shared_priors[terms.shared])
    return sp.Integral(integrand, (terms.shared, -sp.oo, sp.oo))


def _averaged(terms: ProtocolTerms, name: FunctionName | sp.Symbol) -> sp.Eq:
    """A result, as the average of the first stage's over the posterior of the shared variables."""
    average = _total(terms, OrderedProduct(density_name(terms.shared, DATA)(), terms.given(name)()))
    return equal(name() if isinstance(name, FunctionName) else name, average)


def _joint_prior(write: Writer, terms: ProtocolTerms) -> Iterator[StepBlock]:
    symbols = list(terms.shared_priors)
    if len(symbols) == 1:
        return
    yield write.say(
        "Write {} for {} together. An integral over {} runs over all their values, and takes in any single value that "
        "has a positive probability. Each prior is given any of the others that it names, so the joint prior is",
        *(terms.shared, write.series(symbols), terms.shared),
    )
    yield write.show(equal(density_name(terms.shared)(), product_of([density_name(one)() for one in symbols])))


def _posterior_step(write: Writer, terms: ProtocolTerms, is_improper: bool) -> Step:
    noun, shared = terms.noun, terms.shared
    given, joint = terms.given(ALL_DATA)(), OrderedProduct(density_name(shared)(), terms.given(ALL_DATA)())
    factors = [terms.predictive()]
    words = write.say(
        "Write {} for the marginal likelihood of {} {}{}: the prior predictive of its data in the first stage, as a "
        "function of {}.",
        *(terms.predictive(), noun, EACH, ", which may be the control" if terms.protocol.has_control else "", shared),
    )
    if terms.first.arms[0].sampling.likelihood.ancillary:
        factors.append(terms.ancillary())
        words += write.say(
            "The spread of its observations enters through {}, as stated with the likelihood.", factors[1]
        )
    words += write.say(
        "From here on, {} is the data of all the {}s. Given {} they are independent, so those data have the density",
        *(DATA, noun, shared),
    )
    ending = write.say("The constant {} is the prior predictive of all the data.", ALL_DATA())
    if is_improper:
        ending = write.say(
            "An improper prior enters these as its density without a constant. The constant cancels in the posterior, "
            "but leaves {} without a meaning.",
            ALL_DATA(),
        )
    if shared not in terms.shared_priors:
        ending += write.say("Each hyperparameter’s own posterior is the joint one with the others integrated out.")
    return write.step(
        "shared_posterior",
        write.say("The posterior of {}", write.series(terms.shared_priors)),
        *_joint_prior(write, terms),
        words,
        write.show(equal(given, ProductOver(EACH, product_of(factors)))),
        write.say("Bayes’ rule weighs the prior of {} by that density:", shared),
        write.show(equal(density_name(shared, DATA)(), joint / ALL_DATA()), equal(ALL_DATA(), _total(terms, joint))),
        ending,
    )


def _average_step(write: Writer, terms: ProtocolTerms) -> Step:
    noun, shared = terms.noun, terms.shared
    blocks: list[StepBlock] = [
        write.say(
            "The data of the other {}s bear on {} {} through the posterior of {}, and in no other way. Write {} and {} "
            "for its posterior distribution function and mean in the first stage. Given all the data, they are, where "
            "the mean exists,",
            *(noun, noun, EACH, shared, terms.given(names.OWN_CDF)(), terms.given(names.OWN_MEAN)()),
        ),
        write.show(_averaged(terms, names.OWN_CDF), _averaged(terms, names.OWN_MEAN)),
        write.say("Its median, its interval and every probability of its parameter are read from {}.", names.OWN_CDF()),
    ]
    if any(len(arm.components) > 1 for arm in terms.given_arms):
        blocks += [
            write.at("k").say(
                "Each {} has its own draw from the prior, and so its own component. The posterior probability that "
                "this is component {} is the average of the first stage’s posterior weight {}:",
                *(noun, K, terms.given(names.OWN_WEIGHT)()),
            ),
            write.at("k").show(_averaged(terms, names.OWN_WEIGHT)),
        ]
    if terms.protocol.has_control:
        blocks += [
            write.say(
                "The contrast of arm {} with the control is taken first, and averaged afterwards. With {} for its "
                "distribution function in the first stage, that given all the data is",
                *(EACH, terms.given(names.CONTRAST_CDF)()),
            ),
            write.show(_averaged(terms, names.CONTRAST_CDF)),
        ]
    return write.step("shared_average", write.say("The posterior of {} {}, given all the data", noun, EACH), *blocks)


def shared_steps(write: Writer, terms: ProtocolTerms, is_improper: bool) -> Iterator[Step]:
    """Two steps, if anything with a prior is shared. `is_improper` says whether any prior is."""
    if terms.shared_priors:
        yield _posterior_step(write, terms, is_improper)
        yield _average_step(write, terms)


def _chance_of_best(terms: ProtocolTerms) -> sp.Expr:
    """For arms that are independent."""
    tied = OrderedProduct(names.TIE_BREAK, names.OTHER_ATOM())
    parts = [names.OTHER_CDF()] if terms.direction > 0 else [sp.S.One, -names.OTHER_CDF()]
    if terms.has_atoms:
        parts.append(-terms.direction * tied)
    is_beaten = ProductOver(Within(names.OTHER, names.OTHERS), OrderedSum(*parts) if len(parts) > 1 else parts[0])
    chance = over_range(OrderedProduct(names.OWN_POSTERIOR(), is_beaten), terms.stated_arms[0].graph.scale)
    return sp.Integral(chance, (names.TIE_BREAK, 0, 1)) if terms.has_atoms else chance


def _about_ties(write: Writer) -> Prose:
    return write.say(
        "Ties are shared by giving each arm a uniform number {}, which decides between equal values. Write {} for the "
        "posterior probability that the other arm has exactly the value {}; the integral takes in each such value.",
        *(names.TIE_BREAK, names.OTHER_ATOM(), X),
    )


def best_steps(write: Writer, terms: ProtocolTerms) -> Iterator[Step]:
    """One step, for arms with a direction of benefit."""
    if not (terms.protocol.has_control and terms.direction):
        return
    words = write.say(
        "Arm {}, which may be the control, is the best if its parameter is the {}. Write {} for its posterior density, "
        "{} for all the other arms, and {} for the posterior distribution function of one of those.",
        *(EACH, "highest" if terms.direction > 0 else "lowest", names.OWN_POSTERIOR(), names.OTHERS, names.OTHER_CDF()),
    )
    if terms.has_atoms:
        words += _about_ties(write)
    equations = [equal(names.BEST, _chance_of_best(terms))]
    if terms.shared_priors:
        words += write.say(
            "All are those of the first stage, in which the arms are independent. The probability of being best is "
            "found there, and then averaged:"
        )
        equations = [equal(terms.given(names.BEST)(), _chance_of_best(terms)), _averaged(terms, names.BEST)]
    else:
        words += write.say("The arms’ posteriors are independent, so the probability of being best is")
    yield write.step("best", "The probability of being the best arm", words, write.show(*equations))
