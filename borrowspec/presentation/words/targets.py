"""The target of a search in words. It needs the design's truths, which `check` does not load."""

from borrowspec.design.truths import truth_grid
from borrowspec.inference.trial import Trial
from borrowspec.search.hypotheses import claims_true, is_null_truth
from borrowspec.spec.plan import Solve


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
