"""What each expert said, beside what was fitted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from borrowspec.distributions.families import FAMILIES
from borrowspec.errors import listing
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.tables.table import Cells, Table
from borrowspec.presentation.words.phrases import capital
from borrowspec.presentation.words.telling import Telling, prior_telling
from borrowspec.results.analysis import ModelResult
from borrowspec.results.elicited import ElicitedResult, FittedJudgement
from borrowspec.results.protocols.analysis import ProtocolModel
from borrowspec.spec.elicitations import Elicited, elicited_in

Model = tuple[Trial | ProtocolTrial, ModelResult | ProtocolModel]


@dataclass(frozen=True)
class ShownFit:
    """One elicited prior of one model."""

    result: ElicitedResult
    elicited: Elicited
    trial: Trial
    owners: tuple[str, ...]
    """The groups and the alternative that it belongs to, if the others have another."""

    @property
    def told(self) -> Telling:
        """How the values that were stated are told."""
        return prior_telling(self.elicited.body, self.trial.analysis)

    @property
    def name(self) -> str:
        return ", ".join([self.result.name, *self.owners])

    @property
    def short_name(self) -> str:
        """For a figure's panel."""
        subject = self.result.of.removeprefix("the prior of ").removeprefix("the ")
        return ", ".join([self.result.component or subject, *self.owners])


def _of_model(trial: Trial | ProtocolTrial, result: ModelResult | ProtocolModel) -> Iterator[ShownFit]:
    if isinstance(trial, Trial):
        assert isinstance(result, ModelResult)
        for elicited, fit in zip(elicited_in(trial.analysis), result.inputs.elicited, strict=True):
            yield ShownFit(fit, elicited, trial, ())
        return
    assert isinstance(result, ProtocolModel)
    for name, own in trial.substudies.items():
        for elicited, fit in zip(elicited_in(own.analysis, name), result.substudies[name].inputs.elicited, strict=True):
            alike = [other for other, each in result.substudies.items() if fit in each.inputs.elicited]
            owners: tuple[str, ...] = ()
            if not trial.protocol.has_control and len(alike) < len(trial.substudies):
                owners = (f"{'groups' if len(alike) > 1 else 'group'} {listing(alike, 'and')}",)
            yield ShownFit(replace(fit, of=elicited.subject), elicited, own, owners)


def shown_fits(main: Model, alternatives: Mapping[str, Model]) -> list[ShownFit]:
    """Those of the main model, and then those that an alternative adds or changes."""
    fits: list[ShownFit] = []
    for alternative, model in [(None, main), *alternatives.items()]:
        for fit in _of_model(*model):
            owners = fit.owners if alternative is None else (*fit.owners, f"alternative {alternative}")
            if not any(fit.result == other.result and other.owners in (fit.owners, owners) for other in fits):
                fits.append(replace(fit, owners=owners))
    return fits


def fit_words(fit: ShownFit, numbers: Numbers) -> str:
    """Such as "beta with a = 2.1, b = 5.3"."""
    family = FAMILIES[fit.result.family]
    arguments = ", ".join(f"{key} = {numbers.num(value)}" for key, value in fit.result.parameters.items())
    scale = f" on the {family.support.name} scale" if family.key.endswith("_normal") else ""
    if fit.told.ratio:
        scale = " on the log scale"
    return f"{family.title} with {arguments}{scale}"


def fits_table(fits: list[ShownFit], numbers: Numbers) -> Table:
    """A row for each elicited prior."""
    return Table.of(
        [
            ("Prior", capital(fit.name)),
            ("Given as", "chips" if fit.result.source == "histogram" else "quantiles"),
            ("Fit", fit_words(fit, numbers)),
        ]
        for fit in fits
    )


def _judgement_cells(judgement: FittedJudgement, fit: ShownFit, numbers: Numbers) -> Cells:
    result, told = fit.result, fit.told
    ends = told.value(result.judgements[0].value), told.value(result.judgements[-1].value)
    support = FAMILIES[result.family].support
    is_at_bound = judgement.value in (float(support.lower), float(support.upper))
    return [
        (capital(told.ratio or "value"), numbers.typed(told.value(judgement.value))),
        ("Chips in the bin below", "" if judgement.chips is None else numbers.typed(judgement.chips)),
        ("Stated probability below", numbers.typed(judgement.probability)),
        ("Fitted probability below", numbers.prob(judgement.fitted_probability, exact=is_at_bound)),
        ("Fitted quantile", numbers.located(told.value(judgement.fitted_value), *ends)),
    ]


def judgements_table(fit: ShownFit, numbers: Numbers) -> Table:
    """A row for each quantile or edge. One that the fit leaves out has no fitted quantile."""
    return Table.of(_judgement_cells(each, fit, numbers) for each in fit.result.judgements).without_empty_columns()
