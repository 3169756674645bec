"""An amendment's effects as tables, for the terminal and for the document. A ratio is told as that ratio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from borrowspec.design.truths import TrueValue
from borrowspec.presentation.amendments import Amendment
from borrowspec.presentation.amendments.effects import Effect
from borrowspec.presentation.amendments.measurements import Form, Value
from borrowspec.presentation.amendments.versions import first_trial
from borrowspec.presentation.numbers import Numbers, told_apart, with_standard_error
from borrowspec.presentation.tables.design import metric_title
from borrowspec.presentation.tables.table import Table, yes_or_no
from borrowspec.presentation.words import capital, label
from borrowspec.presentation.words.telling import AS_IT_IS, telling
from borrowspec.results.simulated import Simulated

SECTIONS = {
    "prior": ("Prior and effective sample size", "Of"),
    "results": ("Scenarios", "Scenario"),
    "design": ("Operating characteristics", "Truth"),
}
"""The title of each section's table, and of its first column."""
_DIGITS_OF_A_FLOAT = 17


@dataclass(frozen=True)
class Comparison:
    """All the values of one section of one analysis."""

    alternative: str | None
    section: str
    effects: Sequence[Effect]

    @property
    def changed(self) -> list[Effect]:
        return [effect for effect in self.effects if effect.changed]

    @property
    def is_simulated(self) -> bool:
        return any(isinstance(value, Simulated) for effect in self.changed for value in (effect.old, effect.new))


def comparisons(amendment: Amendment) -> list[Comparison]:
    grouped: dict[tuple[str | None, str], list[Effect]] = {}
    for effect in amendment.effects:
        grouped.setdefault((effect.alternative, effect.section), []).append(effect)
    return [Comparison(*key, effects) for key, effects in grouped.items()]


class EffectCells:
    """Prints the effects of one amendment."""

    def __init__(self, amendment: Amendment, numbers: Numbers) -> None:
        self.numbers = numbers
        self.trial = first_trial(amendment.new)
        self.told = telling(self.trial.analysis)
        if bool(self.told.ratio) != bool(telling(first_trial(amendment.old).analysis).ratio):
            # Only one spec has the log of a ratio, so each number stays as its spec holds it.
            self.told = AS_IT_IS
        protocols = filter(None, (amendment.old.protocol, amendment.new.protocol))
        self.substudies = {name for protocol in protocols for name in protocol.substudies}

    def truth(self, truth: Mapping[str, TrueValue]) -> str:
        told: dict[str, TrueValue] = {}
        for name, value in truth.items():
            if isinstance(value, float) and (name == self.told.name or name in self.substudies):
                value = self.told.value(value)
            told[self.told.symbol if name == self.told.name else name] = value
        return ", ".join(f"{label(name)} = {self.numbers.typed(value)}" for name, value in told.items())

    def subject(self, effect: Effect) -> str:
        truth = effect.measurement.truth
        return self.truth(truth) if truth else effect.subject

    def quantity(self, effect: Effect) -> str:
        measurement = effect.measurement
        if measurement.metric:
            title = metric_title(measurement.metric, self.trial)
            return f"{title} ({measurement.substudy})" if measurement.substudy else title
        if measurement.form is Form.CONSTANT:
            return f"Value of {effect.quantity}"
        title = "SD" if effect.quantity == "sd" else capital(effect.quantity)
        if measurement.form is Form.QUANTILE and self.told.ratio:
            return f"{title} of the {self.told.ratio}"
        return self.told.moment(title) if measurement.form is Form.MOMENT else title

    def _cell(self, value: Value, form: Form) -> str:
        if isinstance(value, bool):
            return yes_or_no(value)
        if isinstance(value, str):
            return value
        printer = {Form.PROBABILITY: self.numbers.prob, Form.SIZE: self.numbers.size}.get(form, self.numbers.num)
        return with_standard_error(printer(value), value)

    def values(self, effect: Effect) -> tuple[str, str]:
        """The old and the new. Two that differ get the digits that tell them apart, unless they are simulated."""
        form = effect.measurement.form
        old, new = (
            self.told.value(value) if form is Form.QUANTILE and isinstance(value, float) else value
            for value in (effect.old, effect.new)
        )
        cells = self._cell(old, form), self._cell(new, form)
        if effect.changed and cells[0] == cells[1] and isinstance(old, float) and isinstance(new, float):
            is_simulated = isinstance(old, Simulated) or isinstance(new, Simulated)
            return cells if is_simulated else told_apart(old, new, self.numbers.digits, _DIGITS_OF_A_FLOAT)
        return cells

    def table(self, comparison: Comparison, titles: tuple[str, str]) -> Table:
        """The values that differ, under these titles for the old and the new."""
        rows = [[self.subject(effect), self.quantity(effect), *self.values(effect)] for effect in comparison.changed]
        return Table([SECTIONS[comparison.section][1], "Quantity", *titles], rows)
