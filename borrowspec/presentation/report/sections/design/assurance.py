"""The design priors in words, and the probabilities under each."""

from collections.abc import Mapping
from itertools import product

from borrowspec.inference.trial import Trial
from borrowspec.presentation import words
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.context import Variables
from borrowspec.presentation.report.markup import Markup
from borrowspec.presentation.report.prose import typeset
from borrowspec.presentation.report.sections.design.designs import MAIN, ComparedDesign
from borrowspec.presentation.tables.design import design_prior_cells
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.search.hypotheses import tested_null


def _design_priors(trial: Trial) -> dict[str, Markup]:
    """Each design prior, in sentences."""
    assert trial.analysis.design is not None
    priors = trial.analysis.design.priors
    return {name: typeset(words.design_prior_words(by_key, trial)) for name, by_key in priors.items()}


def _design_priors_by_key(trial: Trial) -> dict[str, dict[str, Markup]]:
    """The same as a noun phrase for each key."""
    assert trial.analysis.design is not None
    described = {}
    for name, priors in trial.analysis.design.priors.items():
        described[name] = {key: typeset(words.truth_prior_words(prior, trial)) for key, prior in priors.items()}
    return described


def assurance(designs: Mapping[str, ComparedDesign], numbers: Numbers) -> Variables | None:
    """What the template says of the design priors. None without any."""
    trial = designs[MAIN].trial
    described = _design_priors(trial)
    if not described:
        return None
    with_errors = tested_null(trial) is not None
    rows = []
    for prior, (title, design) in product(described, designs.items()):
        cells: Cells = [("Design prior", words.label(prior))]
        if len(designs) > 1:
            cells.append(("Design", title))
        rows.append(cells + design_prior_cells(design.result.design_priors[prior], design.trial, with_errors, numbers))
    return {
        "priors": _design_priors_by_key(trial),
        "stated": described,
        "changed_by": [title for title, design in designs.items() if _design_priors(design.trial) != described],
        "split": with_errors,
        **vars(Table.of(rows)),
    }
