"""The columns that give each row of history its covariates and its stratum."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from borrowspec.errors import listing
from borrowspec.expressions.parser import Tree
from borrowspec.spec.document import shortened
from borrowspec.spec.tables.rows.labels import FLAGS, Meanings, label_in
from borrowspec.spec.tables.rows.table import InputTable, Record
from borrowspec.spec.tables.text.cells import has_digit, is_empty


@dataclass(frozen=True)
class SettingColumns:
    """What a meta-analysis reads from each row beside its data."""

    covariates: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each with its levels, which only a factor has."""
    by: str | None = None
    strata: tuple[str, ...] = ()

    @property
    def keys(self) -> list[str]:
        """One column may be both a covariate and the stratum."""
        names = [name for name, _ in self.covariates]
        return names if self.by is None or self.by in names else [*names, self.by]

    @property
    def labels(self) -> list[str]:
        """The keys whose cells are text."""
        return [key for key in self.keys if (key, ()) not in self.covariates]


@dataclass(frozen=True)
class RowSetting:
    """One row's circumstances."""

    covariates: tuple[Tree | str, ...] = ()
    """In the order of the columns: a number, or a factor's level as the spec spells it."""
    stratum: str | None = None


def named_by(label: str, names: Sequence[str]) -> str | None:
    """The one of these levels or strata that a label means."""
    return Meanings({name: name for name in names}).of(label)


def _one_of(table: InputTable, record: Record, key: str, names: Sequence[str], otherwise: str) -> str | None:
    """The name that the row has under this key, or None after a mistake. `otherwise` words an unknown label."""
    label = label_in(table, record, key)
    if label is None:
        return None
    name = named_by(label, names)
    if name is None and is_empty(label):
        table.refuse(record.line, key, f"has no value; write {listing(names)}, or leave the study out with 'exclude'")
    elif name is None and table.label(record, key) is not None:
        table.refuse(record.line, key, f"has '{shortened(label)}', {otherwise}")
    return name


def _number(table: InputTable, record: Record, key: str) -> Tree | None:
    """A numeric covariate, which may also be a yes or a no. None after a mistake."""
    if table.is_blank(record, key):
        advice = "write its number, or leave the study out with 'exclude'"
        table.refuse(record.line, key, f"has no value, but every study needs the covariate '{key}'; {advice}")
        return None
    text = table.text(record, key)
    if table.request.formula(key) or has_digit(text) or text in table.request.constants:
        return table.number(record, key, may_be_shared=True)
    if text.casefold() in FLAGS:
        return Fraction(FLAGS[text.casefold()])
    if table.label(record, key) is not None:
        advice = f"write a number or, if '{key}' is a factor, list its 'levels' beside its prior"
        table.refuse(record.line, key, f"has '{shortened(text)}', which is no number; {advice}")
    return None


def read_setting(table: InputTable, record: Record, columns: SettingColumns) -> RowSetting | None:
    """The row's covariates and stratum, or None after a mistake."""
    values = []
    for key, levels in columns.covariates:
        unknown = f"which is none of its 'levels'; write {listing(levels)}, or add it there" if levels else ""
        values.append(_one_of(table, record, key, levels, unknown) if levels else _number(table, record, key))
    stratum = None
    if columns.by is not None:
        unknown = f"a stratum without a prior; give it one under 'strata', or write {listing(columns.strata)}"
        stratum = _one_of(table, record, columns.by, columns.strata, unknown)
        if stratum is None:
            return None
    found = tuple(value for value in values if value is not None)
    return RowSetting(found, stratum) if len(found) == len(values) else None
