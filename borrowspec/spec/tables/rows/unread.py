"""Columns that are not read, although they look as if they would change the result."""

import re
from collections.abc import Collection, Iterator, Sequence, Set
from decimal import Decimal
from itertools import compress

from borrowspec.errors import listing
from borrowspec.spec.document import shortened, tidied
from borrowspec.spec.tables.rows.exclusions import keeps_in
from borrowspec.spec.tables.rows.table import InputTable, Record
from borrowspec.spec.tables.text.cells import YES, comparable, has_digit, header_key, is_empty, words
from borrowspec.spec.tables.text.numbers import value_as_label
from borrowspec.spec.tables.text.vocabulary import ColumnKind, control_word

_OTHER_YES = ("x", "in", "include", "included", "ja", "wahr", "oui", "vrai")
_NOT_95 = r"(?<![\d.,])(8\d|9[0-46-9])(?!\d)"
_NAMED_LEVEL = re.compile(rf"{_NOT_95} ?%[- ]?(ci|cri|ki|ic|[ck]onf\w*|cred\w*)\b|\b(ci|ki|ic)[ à(]*{_NOT_95} ?%")


class Unread:
    """The columns of a table that these keys leave, in the rows that are used. Each check refuses at the header."""

    def __init__(self, table: InputTable, keys: Collection[str], used: Sequence[Record]) -> None:
        self.table = table
        self.used = used
        self.positions = [i for i in table.unread(keys) if i in table.kinds]

    def _columns(self, *kinds: ColumnKind) -> Iterator[tuple[int, list[str]]]:
        """Each position of such a kind with its cells, unless they are all empty."""
        for position in self.positions:
            if self.table.kinds[position] not in kinds:
                continue
            cells = [tidied(record.cells[position]) for record in self.used]
            if not all(map(is_empty, cells)):
                yield position, cells

    def _refuse(self, position: int, message: str) -> None:
        self.table.refuse_cell(self.table.header.line, position, f"is not read, but {message}")

    def _where(self, position: int) -> str:
        return f"'where: {{{self.table.titles[position]}: [VALUE, ...]}}'"

    def check_errors(self, read: str | None) -> None:
        """Refuses what may be the estimate's error. `read` is the key that gave it, or None if only `n` did."""
        kinds = [ColumnKind.ERROR] if read else [ColumnKind.ERROR, ColumnKind.SPREAD, ColumnKind.LEVEL]
        for position, cells in self._columns(*kinds):
            title = self.table.titles[position]
            figures = list(filter(has_digit, cells))
            if not figures or (self.table.kinds[position] is ColumnKind.LEVEL and not _holds_intervals(title, figures)):
                continue
            keep = f"{read}: {self.table.title(read)}" if read else "sd: {formula: likelihood.sd}"
            advice = f"if it is, name it as in 'columns: {{se: {title}}}' (or as sd or variance)"
            self._refuse(position, f"may be the estimate's error; {advice}, and if not, write 'columns: {{{keep}}}'")

    def check_level(self) -> None:
        """Refuses what may be a level of the intervals other than 95%."""
        for position, cells in self._columns(ColumnKind.LEVEL):
            title = self.table.titles[position]
            if {_level(cell, is_alpha="alpha" in header_key(title)) for cell in cells} - {None, Decimal("0.95")}:
                advice = f"write 'columns: {{ci_level: {title}}}', or 'columns: {{ci_level: {{formula: 95%}}}}'"
                self._refuse(position, f"may be the level of the intervals; {advice}")

    def check_flags(self) -> None:
        """Refuses what may say which rows count, unless it keeps every row that is used."""
        for position, cells in self._columns(ColumnKind.INCLUSION, ColumnKind.EXCLUSION):
            keeps = _includes if self.table.kinds[position] is ColumnKind.INCLUSION else keeps_in
            if _may_be_flags(set(cells)) and not all(map(keeps, set(cells))):
                self._refuse(position, f"may say which rows count; list the values to keep in {self._where(position)}")

    def check_arms(self, least_treated: float, covariates: Collection[str] = ()) -> None:
        """Refuses rows of both a control and other arms, if the others are at least this share of all.

        They may stand together if one of the covariates marks the controls, as a dose of 0 does.
        """
        for position, cells in self._columns(ColumnKind.ARM):
            filled = [cell for cell in cells if not is_empty(cell)]
            is_coded = not re.search("group|gruppe", header_key(self.table.titles[position]))
            controls = {cell for cell in set(filled) if control_word(cell) or (is_coded and cell in ("0", "C"))}
            others = [cell for cell in filled if cell not in controls]
            if any(self._marks(key, [cell in controls for cell in cells]) for key in covariates):
                continue
            if controls and others and len(others) >= least_treated * len(filled):
                arms = listing((f"'{shortened(cell)}'" for cell in (min(controls), others[0])), "and")
                self._refuse(position, f"has different arms, {arms}; list those to use in {self._where(position)}")

    def _marks(self, key: str, is_chosen: Sequence[bool]) -> bool:
        """Whether the chosen rows all have one value under this key, and no other row has it."""
        values = [comparable(self.table.text(record, key)) for record in self.used]
        marks = set(compress(values, is_chosen))
        return len(marks) == 1 and [value in marks for value in values] == list(is_chosen)

    def check_visits(self) -> None:
        """Refuses several visits. It is for a table in which some row has no patient's id."""
        for position, cells in self._columns(ColumnKind.VISIT):
            if len(set(cells)) > 1:
                advice = f"choose with {self._where(position)}, or name the id with 'columns: {{patient: HEADER}}'"
                self._refuse(position, f"has several values, so a patient may have several rows; {advice}")

    def check_frequencies(self) -> None:
        """Refuses what may count the patients of each row. A table of frequencies has each combination once."""
        rows = self.table.shape.sample
        for position, cells in self._columns(ColumnKind.FREQUENCY):
            combinations = {tuple(cell for i, cell in enumerate(row.cells) if i != position) for row in rows}
            if all(map(str.isdigit, cells)) and set(cells) != {"1"} and len(combinations) == len(rows):
                advice = "give the totals in place of 'patients', or name an id with 'columns: {patient: HEADER}'"
                self._refuse(position, f"may count the patients that each row stands for; {advice}")


def _level(cell: str, is_alpha: bool) -> Decimal | None:
    """The interval's level that the cell can be, if any."""
    number = value_as_label(cell.rstrip("% "))
    if number is None:
        return None
    level = number if number < 1 else number / 100
    level = 1 - level if is_alpha else level
    return level if 0.5 <= level < 1 else None


def _holds_intervals(title: str, cells: Sequence[str]) -> bool:
    """A column `CI` holds either a level, or the intervals themselves or their widths."""
    names_interval = header_key(title) == "ci" or "interval" in header_key(title)
    return names_interval and any(_level(cell, is_alpha=False) is None for cell in cells)


def _may_be_flags(cells: Set[str]) -> bool:
    """False for counts of patients, and for a description in every row."""
    numbers = {value_as_label(cell) for cell in cells if not is_empty(cell)}
    if None not in numbers:
        return numbers <= {0, 1}
    is_two_words = len(cells) == 2 and not any(" " in cell for cell in cells)
    return is_two_words or any(keeps_in(cell) or _includes(cell) for cell in cells)


def _includes(cell: str) -> bool:
    return cell.casefold() in (*YES, *_OTHER_YES) or value_as_label(cell) == 1


def _stated_level(table: InputTable, key: str) -> str | None:
    """A level other than 95% that the header of an interval's end states, or else the estimate's or a row above."""
    title = table.title(key)
    if table.request.formula(key) or re.search(r"97[._,]5", title):
        return None
    if stated := re.search(_NOT_95, title):
        return stated[1]
    if "95" in title:
        return None
    texts = [table.titles[i] for i in table.positions(["estimate", "ratio"])]
    texts += [cell for row in table.above_header for cell in row.cells]
    named = _NAMED_LEVEL.search(comparable(" | ".join(texts)))
    return (named[1] or named[4]) if named else None


def check_level_in_header(table: InputTable) -> None:
    """Refuses a header such as `lower 90%`, or `90% CI` above `lower`, whose level is not the default."""
    for key in ("ci_lower", "ci_upper"):
        if level := _stated_level(table, key):
            advice = f"state it with 'columns: {{ci_level: {{formula: {level}%}}}}'"
            table.refuse(table.header.line, key, f"seems to end an interval whose level is not 95%; {advice}")
            return


def check_arms_in_labels(table: InputTable, used: Sequence[Record]) -> None:
    """Refuses "Alder drug" beside "Alder placebo", unless the spec itself makes or selects the labels."""
    if len(table.columns["study"]) > 1 or table.selects_by("study"):
        return
    labels = {record.line: comparable(table.text(record, "study")) for record in used}
    stems = {}
    for line, label in labels.items():
        control = control_word(label)
        stem = tuple(words(label[: control.start()])) if control else ()
        if stem:
            stems[stem] = line
    for line, label in labels.items():
        if not stems or control_word(label):
            continue
        parts = tuple(words(label))
        starts = (parts[:end] for end in range(1, len(parts)))
        other = next((stems[start] for start in starts if start in stems), None)
        if other:
            advice = "choose the rows with 'where', or leave this one out with 'exclude'"
            table.refuse(line, "study", f"seems to name another arm of the study in row {other}; {advice}")
