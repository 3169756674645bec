"""The searches of `solve` in words. They need the design's truths, which `check` does not load."""

from borrowspec.design.truths import truth_grid
from borrowspec.expressions.symbols import named
from borrowspec.inference.trial import Trial
from borrowspec.presentation.words.phrases import Phrase, list_phrases, phrase, symbol_name
from borrowspec.search.formulas import dependent_constants
from borrowspec.search.hypotheses import claims_true, is_null_truth
from borrowspec.spec.plan import Solve
from borrowspec.spec.planned_rules import LookRule


def target_words(solve: Solve, trial: Trial) -> str:
    """What a search aims at. It is named a power or a type I error only if it is one at each of its truths."""
    if solve.is_worst_case:
        return "largest type I error"
    truths = truth_grid(trial, solve.truth)[1].value.tolist()
    if solve.target == "power":
        name = "power"
        fits = all(any(claims_true(trial, truth)) and not is_null_truth(trial, truth) for truth in truths)
    else:
        name = "type I error"
        fits = all(is_null_truth(trial, truth) or not all(claims_true(trial, truth)) for truth in truths)
    return name if fits else "probability of success"


def _sets_a_threshold(constant: str, trial: Trial) -> bool:
    """Whether some threshold for success varies with the constant, at a look or at the end."""
    symbols = {named(constant), *dependent_constants(trial, constant)}
    rules: list[LookRule] = list(trial.analysis.success)
    for look in trial.analysis.looks:
        rules += look.success
    return any(rule.threshold.free_symbols & symbols for rule in rules)


def shared_threshold_words(main: Trial, comparator: Trial) -> Phrase | None:
    """A caution, if the comparator takes over a threshold that `solve` calibrates for the main model alone."""
    assert main.analysis.design is not None
    calibrated = [solve.vary for solve in main.analysis.design.solve.values() if solve.target == "type_1_error"]
    shared = []
    for constant in dict.fromkeys(calibrated):
        symbol = named(constant)
        if _sets_a_threshold(constant, comparator) and comparator.constants[symbol] == main.constants[symbol]:
            shared.append(symbol_name(constant))
    if not shared:
        return None
    return phrase(
        "The design without borrowing has the same {}, and is not calibrated on its own. If its type I error is "
        "the lower of the two, this understates the power that it could have at an equal error.",
        list_phrases(shared),
    )


def protocol_target_words(solve: Solve) -> str:
    """What a search aims at, with several arms or with groups."""
    if solve.target == "power":
        return "power"
    return "largest familywise error" if solve.is_worst_case else "familywise error"
