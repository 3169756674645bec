"""The tables of a first page, with and without borrowing: the plan at a glance, and the result at a glance."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers, size
from borrowspec.presentation.report.context import AnyContext, Context, Variables
from borrowspec.presentation.report.markup import Markup, joined
from borrowspec.presentation.report.prose import symbol_of, typeset, unquoted
from borrowspec.presentation.report.sections.design.designs import designs_of
from borrowspec.presentation.tables.borrowing import INFORMATION, amount_cell, leading_amount, outcome_cell
from borrowspec.presentation.tables.glance import (
    MAIN,
    NONE_BORROWED,
    PLAIN,
    Glance,
    Headline,
    borrowed_headlines,
    borrowed_notes,
    equals,
    glance_table,
    in_arm,
)
from borrowspec.presentation.tables.outcome import outcome_table
from borrowspec.presentation.words.phrases import label_name, phrase
from borrowspec.presentation.words.targets import shared_threshold_words
from borrowspec.results.borrowing import PlausibleBorrowing
from borrowspec.results.design import BorrowedAtTruth
from borrowspec.spec.planned_arms import Arm

_MOST_SCENARIOS = 2


def _method(titles: Iterable[str], context: AnyContext) -> Markup:
    """What the rows with these titles mean by borrowing."""
    analysis = context.plan.main
    owner = "arm" if analysis.arms[1:] else "group" if analysis.protocol else "trial"
    measure = f"The amount borrowed is $n (V_1 / V_2 - 1)$, where $n$ is the {owner}’s own amount, and"
    if any(title.startswith(INFORMATION) for title in titles):
        measure = f"The information borrowed is $V_1 / V_2 - 1$, and any amount is that times the {owner}’s own. Here"
    return Markup(
        f"{measure} $V_1$ and $V_2$ are its posterior variances without and with borrowing. "
        "Borrowing is negative where conflict widens the posterior."
    )


def across_outcomes(
    plausible: PlausibleBorrowing, arm: Arm, owner: str, trial: Trial, held: Mapping[str, float], numbers: Numbers
) -> Iterator[Headline]:
    """What an arm borrows where its data agree with history, and on average. `held` are any nuisance parameters."""
    extremes = plausible.patients or plausible.gain
    if extremes is None:
        return
    (agreeing,) = (row.measures for row in plausible.outcomes if row.outcome == plausible.agreement)
    title, amount = leading_amount(agreeing, arm, plausible.patients is not None, numbers)
    told = words.outcome_telling(trial.analysis)
    noun = told.ratio or words.outcome_noun(arm.sampling.group_likelihood)
    outcome = numbers.num(told.value(plausible.agreement))
    place = phrase("data like history ({}: {})", noun, outcome)
    for name, value in held.items():
        place = phrase("{}, {}", place, equals(name, numbers.num(value)))
    yield Headline(in_arm(title, owner), place, [amount, NONE_BORROWED])
    title, _ = amount_cell(agreeing, arm, plausible.patients is not None, numbers)
    mean = size(extremes.mean) if plausible.patients else numbers.num(extremes.mean, digits=3)
    # A wide component puts much of the prior predictive beyond the grid, so the mean's range must be stated.
    low, high = (outcome_cell(plausible.grid[end], told, numbers) for end in ("from", "to"))
    kind = "prior predictive mean" if plausible.weighting == "prior_predictive" else "unweighted mean"
    yield Headline(in_arm(title, owner), phrase("{} ({}: {} to {})", kind, noun, low, high), [mean, NONE_BORROWED])


def _in_scenarios(index: int, context: Context) -> Iterator[Headline]:
    """In the first of the hypothetical scenarios."""
    arm = context.plan.main.arms[index]
    names = [name for name in context.plan.main.scenarios if name != "observed"]
    for name in names[:_MOST_SCENARIOS]:
        measures = context.results.main.results[name].arms[arm.name].borrowing
        if measures and measures.gain is not None:
            in_units = measures.patients is not None and not context.plan.main.scenarios[name].n_is_implied[index]
            title, amount = leading_amount(measures, arm, in_units, context.numbers)
            place = phrase("the scenario {}", label_name(name))
            yield Headline(in_arm(title, arm.name), place, [amount, NONE_BORROWED])


def _why_not_measured(context: Context, arm: Arm) -> str:
    influence = context.results.main.influence
    assert influence is not None
    if influence.comparator is None:
        return "there is no analysis without borrowing"
    if not influence.arms[arm.name].is_compared:
        return "the comparator has the same prior, or another likelihood"
    if not any(name != "observed" for name in context.plan.main.scenarios):
        return "it depends on the data, and the spec has no scenario"
    return "the trial has no size here, or a posterior has no variance"


def _borrowing(context: Context, borrowed: Sequence[BorrowedAtTruth]) -> Iterator[Headline]:
    """For each arm that borrows, by the first way that gives a number."""
    influence = context.results.main.influence
    if influence is None:
        yield Headline("Patients borrowed", "not given: no prior is marked as historical")
        return
    for index, arm in enumerate(context.plan.main.arms):
        if arm.name not in influence.arms:
            continue
        rows = list(borrowed_headlines(borrowed, arm.name, context.trial, context.numbers))
        if not rows and (plausible := influence.arms[arm.name].plausible):
            rows = list(across_outcomes(plausible, arm, arm.name, context.trial, influence.held, context.numbers))
        title = in_arm("Patients borrowed", arm.name)
        yield from (
            rows
            or list(_in_scenarios(index, context))
            or [Headline(title, f"not given: {_why_not_measured(context, arm)}")]
        )


def without_design(context: AnyContext) -> Headline:
    """The row that stands in place of the error and the power."""
    if not context.trials[0].success:
        reason = "the spec has no rule for success"
    elif context.plan.main.design is None:
        reason = "the spec has no design"
    else:
        reason = "this document leaves out the section on the design"
    return Headline("Type I error and power", f"not given: {reason}")


def at_a_glance(
    context: AnyContext,
    rows: Iterable[Headline],
    borrowing: Sequence[Headline],
    titles: list[str],
    notes: Iterable[str],
) -> Variables:
    """What `glance.md.j2` prints. `titles` are those of the design and of any comparator."""
    design = context.design_results if "design" in context.sections else None
    influence = context.results.main.influence
    described = (influence and influence.comparator) or (design and design.comparator and design.comparator.description)
    sentences = [typeset(note) for note in notes]
    if any(row.cells for row in borrowing):
        sentences.append(_method((row.title for row in borrowing), context))
    solutions = design.solve.items() if design else ()
    return {
        "glance": glance_table([*rows, *borrowing], titles, typeset),
        "glance_note": joined(sentences, " "),
        "glance_comparator": unquoted(described) if described and titles[1:] else None,
        "solved": [(name, symbol_of(solution.constant), solution.value) for name, solution in solutions],
    }


def glance_of(context: Context) -> Variables:
    """Of a trial with one parameter or two arms."""
    design = context.design_results if "design" in context.sections else None
    influence = context.results.main.influence
    is_compared = bool(design.comparator if design else influence and influence.comparator)
    rows: list[Headline] = [without_design(context)]
    notes: list[str] = []
    if design and context.trial.success:
        designs = [each for title, each in designs_of(context, design).items() if title in (MAIN, PLAIN)]
        glance = Glance([each.trial for each in designs], [each.result for each in designs], context.numbers)
        rows, notes = list(glance.headlines()), list(glance.notes())
        if designs[1:] and (caution := shared_threshold_words(context.trial, designs[1].trial)):
            notes.append(caution)
    borrowing = list(_borrowing(context, design.borrowed if design else ()))
    notes += borrowed_notes(design.borrowed if design else ())
    return at_a_glance(context, rows, borrowing, [MAIN, PLAIN] if is_compared else [MAIN], notes)


def outcome_at_a_glance(context: Context, with_criteria: bool = True) -> Variables:
    """What `outcome.md.j2` prints of the real data."""
    result, influence = context.results.main.results["observed"], context.results.main.influence
    described = influence.comparator if influence and result.without_borrowing else None
    is_measured = any(arm.borrowing and arm.borrowing.gain is not None for arm in result.arms.values())
    table = outcome_table(context.trial, result, context.numbers, typeset, with_criteria)
    return {
        "outcome_table": table,
        "outcome_comparator": unquoted(described) if described else None,
        "outcome_method": _method((row[0] for row in table.rows), context) if is_measured else None,
        "lacks_comparator": influence is not None and result.without_borrowing is None,
    }
