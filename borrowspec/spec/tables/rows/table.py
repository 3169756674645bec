"""The rows that a request selects from a table, with their cells read as labels and numbers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import islice, takewhile

from borrowspec.errors import Location, Problem, SpecError, in_full, refusal
from borrowspec.expressions.domains import REAL, Domain
from borrowspec.expressions.parser import ExpressionError, Tree, folded, names, parse
from borrowspec.spec.document import shortened, tidied
from borrowspec.spec.schema.base import Expression
from borrowspec.spec.tables.formats.grids import Row
from borrowspec.spec.tables.reading import Reading
from borrowspec.spec.tables.rows.headers import find_header
from borrowspec.spec.tables.rows.request import Layout, Request
from borrowspec.spec.tables.rows.selection import Condition, surely_selected
from borrowspec.spec.tables.rows.shape import SAMPLE_ROWS
from borrowspec.spec.tables.text import formulas, numbers
from borrowspec.spec.tables.text.cells import Inline, Merged, doubt_about, is_empty
from borrowspec.spec.tables.text.vocabulary import kind_of

MAX_PROBLEMS = 100

_SECOND_HEADER = "this row is a second header; keep one table to a file or a sheet, under one header"
_ABOVE_HEADER = "this row has numbers, but stands above the header in row {}; move it below, or delete it"


@dataclass(frozen=True)
class Record:
    """A selected row."""

    line: int
    cells: Mapping[int, str]
    """By position, but only of the columns that are read or watched."""
    fault: str | None
    """Why its cells may not stand under their headers."""


class InputTable:
    """The selected rows of a table. Every row below the header is a record, is unselected, or has a problem."""

    def __init__(self, request: Request, layout: Layout) -> None:
        self.request = request
        self.layout = layout
        self.header = find_header(request, layout)
        self.grid = self.header.grid
        self.titles = self.header.titles
        self.shape = self.header.shape()
        self.columns = {
            key: {name: positions[0] for name, positions in parts.items()} for key, parts in self.header.parts.items()
        }
        """For each key, the position of each header that it is made of."""
        self.conditions = [
            Condition(self.titles[positions[0]], positions[0], request.where[name], self.header.body)
            for name, positions in self.header.where.items()
        ]
        self.kinds = {i: kind for i, kind in enumerate(map(kind_of, self.titles)) if kind}
        """The columns that may bear on the result, whether or not they are read."""
        self.problems: list[Problem] = []
        self.records: list[Record] = []
        self.unselected = 0
        self._computed: dict[tuple[object, ...], Tree] = {}
        self.above_header = list(takewhile(lambda row: row.line < self.header.line, self.grid.rows()))
        self._check_above_header()
        self._check_size()
        self._select()

    # Rows

    def positions(self, keys: Iterable[str]) -> set[int]:
        return {position for key in keys for position in self.columns.get(key, {}).values()}

    def selects_by(self, key: str) -> bool:
        """Whether `where` lists the values of every column that makes up a key."""
        return self.positions([key]) <= {condition.position for condition in self.conditions}

    @cached_property
    def _numeric(self) -> set[int]:
        return self.positions(key for key in self.columns if key not in self.layout.labels)

    @cached_property
    def _header_words(self) -> set[str]:
        """The spellings in which a header of the columns that are read may turn up again."""
        read = self.positions(self.columns) | {condition.position for condition in self.conditions}
        others = (name for key in self.columns for name in self.layout.headers.get(key, ()))
        titles = {*self.columns, *others, *(self.titles[i] for i in read)}
        titles = {title for title in titles if title and title.casefold() not in self.layout.values}
        return {spell(title) for title in titles for spell in (str, str.lower, str.upper, str.capitalize, str.title)}

    def _is_header(self, row: Row) -> bool:
        """Whether a row repeats the header."""
        if self.grid.is_records or self._header_words.isdisjoint(row.cells):
            return False
        repeated = {cell.strip() for cell in row.cells} & self._header_words
        has_numbers = any(numbers.is_number(row.cell(i)) for i in self._numeric)
        return len(repeated) > 1 and max(map(len, repeated)) > 1 and not has_numbers

    def _check_above_header(self) -> None:
        """Refuses a row of data above the header, or under an earlier header. A title is passed over."""
        read = self.positions(self.columns) if self.above_header else set()
        numeric = [i for i in read if any(numbers.is_number(row.cell(i)) for row in self.shape.sample)]
        below_a_header = False
        for row in self.above_header:
            in_place = sum(numbers.is_number(row.cell(i)) for i in numeric)
            is_data = bool(numeric) and in_place >= min(2, len(numeric))
            if is_data or (below_a_header and any(map(numbers.is_number, row.cells))):
                self.refuse_row(row.line, _ABOVE_HEADER.format(self.header.line))
            below_a_header = below_a_header or self._is_header(row)

    def _is_selected(self, row: Row) -> bool:
        """Whether `where` keeps the row. One that may or may not match gets a problem."""
        verdicts = [condition.holds(row) for condition in self.conditions]
        if False in verdicts:
            # Cells that have slipped may hide a match.
            return bool(self.shape.fault(row)) and all(condition.is_met_anywhere(row) for condition in self.conditions)
        for condition, verdict in zip(self.conditions, verdicts, strict=True):
            if verdict is None:
                self.refuse_cell(row.line, condition.position, str(condition.doubt(row.cell(condition.position))))
        return None not in verdicts

    def _too_many(self, line: int) -> SpecError:
        message = f"too many {self.layout.noun}: the limit is {self.layout.max_rows:,}"
        return refusal(self.grid.at(line), f"{message}; select the rows that count with 'where'")

    def _check_size(self) -> None:
        """Refuses too many rows before they are parsed, if the grid can show a single column sooner."""
        if len(self.shape.sample) < SAMPLE_ROWS:
            return
        lines = surely_selected(self.header.skim, self.conditions, min(self.positions(self.columns), default=0))
        if first_beyond := next(islice(lines, self.layout.max_rows, None), None):
            raise self._too_many(first_beyond)

    def _select(self) -> None:
        """Makes a record of each row that `where` keeps. Raises if there is none, or if a listed value has no row."""
        kept = self.positions(self.columns) | self.kinds.keys() | {0}
        for row in self.header.body():
            if self._is_header(row):
                self.refuse_row(row.line, _SECOND_HEADER)
                raise self.failure()
            if not self._is_selected(row):
                self.unselected += 1
            elif len(self.records) < self.layout.max_rows:
                self.records.append(Record(row.line, {i: row.cell(i) for i in kept}, self.shape.fault(row)))
            else:
                raise self._too_many(row.line)
        if not self.records and not self.unselected:
            self.refuse_row(self.header.line, f"there are no {self.layout.noun} below the header; add a row for each")
            raise self.failure()
        unmet = [problem for condition in self.conditions for problem in condition.unmet()]
        if not unmet and not self.records:
            unmet = [Problem(next(iter(self.request.where)).at, "no row matches every entry of 'where'; correct one")]
        if unmet:
            self.problems += unmet
            raise self.failure()

    # Problems

    def refuse_row(self, line: int, message: str) -> None:
        self.problems.append(Problem(self.grid.at(line), message))

    def refuse_cell(self, line: int, position: int, message: str) -> None:
        self.refuse_row(line, f"column '{shortened(self.titles[position])}' {message}")

    def refuse(self, line: int, key: str, message: str) -> None:
        self.refuse_row(line, f"column '{shortened(self.title(key))}' {message}")

    def mistakes(self) -> list[Problem]:
        """The first of the problems, and a count of the rest."""
        shown = sorted(dict.fromkeys(self.problems), key=lambda problem: problem.at.line)
        if len(shown) > MAX_PROBLEMS:
            more = f"{len(shown) - MAX_PROBLEMS:,} more mistakes follow from here on"
            shown[MAX_PROBLEMS:] = [Problem(shown[MAX_PROBLEMS].at, more)]
        return shown

    def failure(self) -> SpecError:
        return SpecError(self.mistakes())

    # Cells

    def at(self, record: Record) -> Location:
        return self.grid.at(record.line)

    def title(self, key: str) -> str:
        """The file's own words for a key's column."""
        formula = self.request.formula(key)
        return formula.text if formula else ", ".join(self.titles[i] for i in self.columns[key].values())

    def cells(self, record: Record, key: str) -> list[str]:
        """Of each column that makes up the key; none if the table lacks it."""
        return [record.cells[i] for i in self.columns.get(key, {}).values()]

    def is_blank(self, record: Record, key: str) -> bool:
        """Whether the row leaves a key's column empty, or any column that its formula needs."""
        return key not in self.columns or any(map(is_empty, self.cells(record, key)))

    def text(self, record: Record, key: str) -> str:
        """The key's cells as they are, joined by spaces."""
        return tidied(" ".join(self.cells(record, key)))

    def label(self, record: Record, key: str) -> str | None:
        """The key's text, or None after a mistake."""
        for position in self.columns.get(key, {}).values():
            if doubt := doubt_about(record.cells[position]):
                self.refuse_cell(record.line, position, doubt)
                return None
        return self.text(record, key)

    def number(
        self, record: Record, key: str, domain: Domain = REAL, may_be_percent: bool = False, may_be_shared: bool = False
    ) -> Tree | None:
        """The key's number, or a formula if it uses the spec's constants. None after a mistake.

        Only a number that `may_be_shared` by several rows, as a study's year is, can stand in a merged cell.
        """
        formula = self.request.formula(key)
        parts = {
            name: self._cell_number(record, position, may_be_percent or formula is not None, may_be_shared)
            for name, position in self.columns[key].items()
        }
        values = {name: value for name, value in parts.items() if value is not None}
        if len(values) < len(parts):
            return None
        value = self._computed_value(record, key, formula, values) if formula else next(iter(values.values()))
        if isinstance(value, Fraction) and not domain.holds(float(value)):
            found = f"gives {in_full(value)}" if formula else f"has '{shortened(self.text(record, key))}'"
            advice = "use round, floor or ceil" if formula and domain.whole and value > 0 else "correct it"
            self.refuse(record.line, key, f"{found}, but must be {domain.words}; {advice}")
            return None
        return value

    def _computed_value(self, record: Record, key: str, formula: Expression, values: dict[str, Tree]) -> Tree | None:
        """A formula's value for the cells of one row, or None after a mistake."""
        assert formula.tree is not None
        if "%" in self.text(record, key) and formulas.has_number(folded(formula.tree), Fraction(1, 100)):
            self.refuse(record.line, key, "divides by 100, but a cell with % is a fraction already; leave that out")
            return None
        inputs = (key, *values.values())
        try:
            if inputs not in self._computed:
                self._computed[inputs] = formulas.evaluated(formulas.substituted(formula.tree, values))
        except ExpressionError as error:
            self.refuse(record.line, key, f"cannot be computed in this row: {error}")
            return None
        return self._computed[inputs]

    def _cell_number(self, record: Record, position: int, may_be_percent: bool, may_be_shared: bool) -> Tree | None:
        """The number in one cell, or None after a mistake."""
        cell = record.cells[position]
        if is_empty(cell):
            mistake = f"has '{cell.strip()}'; write its number" if cell.strip() else "is empty; write its number"
        elif isinstance(cell, Merged) and not may_be_shared:
            mistake = "is merged with the cell above, so two rows share one number; give each row its own"
        elif doubt := doubt_about(cell):
            mistake = doubt
        else:
            try:
                return self._parsed(cell, position, may_be_percent)
            except ValueError as error:
                mistake = f"has '{shortened(cell)}', {error}"
        self.refuse_cell(record.line, position, mistake)
        return None

    def _parsed(self, cell: str, position: int, may_be_percent: bool) -> Tree:
        if isinstance(cell, Inline):
            return self._inline_number(cell)
        if may_be_percent and cell.rstrip().endswith("%"):
            return Fraction(self.decimal(cell.rstrip()[:-1], position)) / 100
        return Fraction(self.decimal(cell, position))

    def decimal(self, cell: str, position: int) -> Decimal:
        """With the digits that were typed. A ValueError says what is wrong, in words that follow the cell."""
        return numbers.read_number(cell, self._mark(cell, position))

    def _inline_number(self, cell: str) -> Tree:
        try:
            tree = formulas.evaluated(folded(parse(cell)))
        except ExpressionError as error:
            raise ValueError(f"which cannot be read: {error}") from None
        if any(name not in self.request.constants for name in names(tree)):
            raise ValueError("which is neither a number nor a formula of constants; write the number")
        return tree

    # The decimal mark

    def _mark(self, cell: str, position: int) -> str | None:
        """The decimal mark of a cell such as 1.234; None for any other."""
        if not numbers.is_ambiguous(cell):
            return None
        is_count = position in self._counts
        shown = self._marks_in_numbers or (self._marks_elsewhere if is_count else set())
        return numbers.mark_for(cell, shown, self.grid.delimiter, is_count and position not in self._three_zeros)

    @cached_property
    def _counts(self) -> set[int]:
        """The positions of the columns that hold counts."""
        typed = {key: self.request.formula(key) for key in self.layout.counts}
        return self.positions(key for key, formula in typed.items() if not formula or formulas.is_sum(formula.tree))

    @cached_property
    def _three_zeros(self) -> set[int]:
        """The counts in which every cell ends in .000, as a program writes that gives all numbers three decimals."""
        return {i for i in self._counts if all(row.cells[i].strip().endswith(".000") for row in self.records)}

    @cached_property
    def _marks_in_numbers(self) -> set[str]:
        """The marks that the columns of numbers show, in the selected rows or else in the first rows."""
        selected = numbers.marks_shown(record.cells[i] for record in self.records for i in self._numeric)
        return selected or numbers.marks_shown(row.cell(i) for row in self.shape.sample for i in self._numeric)

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        others = set(range(len(self.titles))) - self.positions(self.layout.labels)
        return numbers.marks_shown(row.cell(i) for row in self.shape.sample for i in others)

    # What was read

    def unread(self, keys: Iterable[str]) -> Iterator[int]:
        """The positions of the columns that neither these keys nor `where` use."""
        read = self.positions(keys) | {condition.position for condition in self.conditions}
        return (i for i in range(len(self.titles)) if i not in read)

    def reading(self, keys: Iterable[str], used: Iterable[Record], excluded: Iterable[tuple[str, str]]) -> Reading:
        """The record of a reading that took these keys from these rows."""
        keys = [key for key in keys if key in self.columns]
        return Reading(
            name=self.request.name,
            noun=self.layout.noun,
            form=self.grid.form,
            sheet=self.grid.sheet,
            header_line=self.header.line,
            used=tuple(record.line for record in used),
            where=tuple((condition.title, tuple(map(str, condition.values))) for condition in self.conditions),
            unselected=self.unselected,
            excluded=tuple(excluded),
            columns=tuple((key, self.title(key)) for key in keys),
            unread=tuple(self.titles[i] for i in self.unread(keys) if self.titles[i]),
        )
