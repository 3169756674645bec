"""Claims from a table: one in each row, or a row for each truth with a column for each quantity."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from borrowspec.audit.claims.points import truth_keys
from borrowspec.audit.claims.tolerance import is_probability
from borrowspec.errors import Location, Problem, SpecError, listing, nearest, refusal
from borrowspec.metrics import METRICS
from borrowspec.spec.document import Entries, Items, Text, YamlDocument, is_frame, placed, shortened
from borrowspec.spec.plan import Plan
from borrowspec.spec.schema.base import FORMAT
from borrowspec.spec.tables.formats.grids import CellGrid
from borrowspec.spec.tables.formats.in_memory import frame_grid
from borrowspec.spec.tables.formats.sources import open_table
from borrowspec.spec.tables.rows.headers import find_header
from borrowspec.spec.tables.rows.request import Layout, Request
from borrowspec.spec.tables.rows.table import InputTable, Record
from borrowspec.spec.tables.text.cells import as_on_keyboard, header_key
from borrowspec.spec.tables.text.numbers import is_number

MAX_CLAIMS = 5000

_ENDINGS = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xls", ".ods", ".xpt", ".xport")
"""Any other file is read as YAML. The table reader says what to do with a workbook that it cannot read."""
_OF_A_ROW = {
    "within": ("tolerance",),
    "trials": ("n_sim", "n_sims", "simulations", "replicates"),
    "source": (),
    "analysis": ("alternative",),
}
"""The keys that either shape may have, with the other headers that they are known by."""
_OF_ONE_CLAIM = {"quantity": ("metric",), "value": (), "formula": ()}
_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks")
_LABELS = ("quantity", "formula", "source", "analysis")
_TRUTH = "truth."
_AROUND_A_NUMBER = re.compile(r"([<>]?=? ?)(.*?)( ?%?)")


def is_table(source: object) -> bool:
    return is_frame(source) or (not isinstance(source, Mapping) and Path(str(source)).suffix.lower() in _ENDINGS)


def _request(grids: Sequence[CellGrid], at: Location, titles: Sequence[str] = ()) -> Request:
    """With each of these titles as a key of its own."""
    columns = {title: (title,) for title in titles}
    return Request(at.file, at, grids, None, columns, dict.fromkeys(titles, at), {}, {}, ())


def _layout(headers: Mapping[str, Sequence[str]]) -> Layout:
    return Layout("claims", headers, (), _LABELS, counts=("trials",), max_rows=MAX_CLAIMS)


def _entries(content: Mapping[str, Any], at: Location) -> Entries:
    """As a YAML file would give them, all on one line. What is None is left out."""
    entries = placed(Entries(), at)
    for key, value in content.items():
        if value is not None:
            entries[placed(Text(key), at)] = value if hasattr(value, "at") else placed(Text(value), at)
    return entries


def _quantity_of(title: str) -> str:
    """A metric may go by its title, and in any case."""
    spellings = {header_key(spelt): name for name, metric in METRICS.items() for spelt in (name, metric.title)}
    return spellings.get(header_key(title), title)


def _needed_header(truths: Collection[str]) -> str:
    other = f", or else one for a true value ({listing(truths)}) and one for each quantity" if truths else ""
    return f"no header was found; the table needs the columns 'quantity' and 'value'{other}"


def _in_own_terms(problem: Problem, truths: Collection[str]) -> Problem:
    if problem.message.startswith("no header"):
        return Problem(problem.at, _needed_header(truths))
    message = problem.message.replace(", or choose with 'columns'", "")
    return Problem(problem.at, message.replace("name one with 'sheet'", "save that of the claims by itself"))


class _ClaimsTable:
    """Reads the rows of either shape. Mistakes are gathered in `table`."""

    def __init__(self, grids: Sequence[CellGrid], at: Location, plan: Plan) -> None:
        self.truths = {_TRUTH + key: key for key in truth_keys(plan.main)} if plan.main.design else {}
        # A parameter may well be called `value`; its column then needs the prefix.
        known = _OF_A_ROW | _OF_ONE_CLAIM
        known |= {column: (f"true {key}", *[key] * (key not in known)) for column, key in self.truths.items()}
        try:
            header = find_header(_request(grids, at), _layout(known))
        except SpecError as error:
            # The reader's own advice is about the keys of a spec.
            raise SpecError(_in_own_terms(problem, self.truths.values()) for problem in error.problems) from None
        self.at = header.grid.at(header.line)
        self.is_long = "quantity" in header.parts
        if not self.is_long and header.parts.keys().isdisjoint(self.truths):
            raise refusal(self.at, _needed_header(self.truths.values()))
        taken = {position for positions in header.plain_keys().values() for position in positions}
        others = [title for position, title in enumerate(header.titles) if title and position not in taken]
        others = [title for title in others if header_key(title) not in _NOTES]
        if self.is_long:
            self._refuse_misspelt(others, [key for key in known if key not in header.parts])
            self.table = InputTable(_request(grids, at), _layout(known))
            return
        if stray := header.parts.keys() & _OF_ONE_CLAIM.keys():
            raise refusal(self.at, f"the column '{min(stray)}' needs a column 'quantity' beside it; add that")
        self.table = InputTable(_request(grids, at, others), _layout(known))
        self.within = {title: self._own_tolerance(title, others) for title in others}
        self.quantities = [title for title in others if title not in self.within.values()]
        if not self.quantities:
            raise refusal(self.at, "the table has truths, but no claims; add a column such as 'success'")

    def _refuse_misspelt(self, titles: Sequence[str], absent: Sequence[str]) -> None:
        for title in titles:
            if meant := nearest(title, [key for key in absent if key not in self.truths]):
                raise refusal(
                    self.at, f"unknown column '{shortened(title)}'; write '{meant}', or 'note' to pass over it"
                )

    @staticmethod
    def _own_tolerance(title: str, titles: Sequence[str]) -> str | None:
        """The column such as `within.bias` or `bias_within`, if there is one."""
        spellings = (header_key(f"within {title}"), header_key(f"{title} within"))
        return next((other for other in titles if header_key(other) in spellings), None)

    def _text(self, record: Record, key: str | None) -> str | None:
        """None if the cell is empty, or after a mistake."""
        return None if key is None or self.table.is_blank(record, key) else self.table.label(record, key)

    def _number(self, record: Record, key: str | None) -> str | None:
        """With a decimal point, and with the digits that were typed. Any other text stays as it is."""
        text = self._text(record, key)
        if key is None or text is None:
            return None
        [position] = self.table.positions([key])
        cell = record.cells[position]
        parts = _AROUND_A_NUMBER.fullmatch(as_on_keyboard(cell))
        if not parts or not is_number(parts[2]):
            return text
        try:
            # A bare cell knows whether a workbook held it as a number.
            return f"{parts[1]}{self.table.decimal(parts[2] if parts[1] or parts[3] else cell, position)}{parts[3]}"
        except ValueError as error:
            self.table.refuse(record.line, key, f"has '{shortened(text)}', {error}")
            return None

    def _shared(self, record: Record) -> dict[str, Any]:
        """What all the claims of a row have."""
        columns = [column for column in self.truths if column in self.table.columns]
        truth = _entries(
            {self.truths[column]: self._number(record, column) for column in columns}, self.table.at(record)
        )
        return {"truth": truth or None} | {key: self._text(record, key) for key in ("analysis", "source")}

    def _one_claim(self, record: Record) -> dict[str, Any]:
        claim = self._shared(record) | {key: self._text(record, key) for key in ("quantity", "formula")}
        if claim["truth"] and claim["quantity"]:
            claim["quantity"] = _quantity_of(claim["quantity"])
        return claim | {key: self._number(record, key) for key in ("value", "within", "trials")}

    def _claims_at_truth(self, record: Record) -> Iterator[dict[str, Any]]:
        """`trials` is for the probabilities, and `within` for the rest, unless a column has its own."""
        shared, trials = self._shared(record), self._number(record, "trials")
        if not shared["truth"]:
            self.table.refuse_row(record.line, "this row has no truth; give it one or, if it is a note, delete it")
        for title in self.quantities:
            value, quantity = self._number(record, title), _quantity_of(title)
            if value is None:
                continue
            claim = shared | {"quantity": placed(Text(quantity), self.at), "value": value}
            own, within = self._number(record, self.within[title]), self._number(record, "within")
            if trials and not own and is_probability(tuple(quantity.split("."))):
                yield claim | {"trials": trials}
            elif trials and not (own or within):
                advice = (
                    f"if it is a quantity of the design, give its tolerance in a column 'within.{shortened(title)}'"
                )
                raise refusal(
                    self.at, f"'trials' cannot apply to '{shortened(title)}', which is no probability; {advice}"
                )
            else:
                yield claim | {"within": own or within}

    def claims(self) -> list[Entries]:
        found = []
        for record in self.table.records:
            if record.fault:
                self.table.refuse_row(record.line, record.fault)
                continue
            claims = [self._one_claim(record)] if self.is_long else self._claims_at_truth(record)
            found += [_entries(claim, self.table.at(record)) for claim in claims]
            if len(found) > MAX_CLAIMS:
                raise refusal(self.table.at(record), f"too many claims: the limit is {MAX_CLAIMS:,}; split the table")
        if self.table.problems:
            raise self.table.failure()
        return found


def table_document(source: Any, plan: Plan) -> YamlDocument:
    """The claims in a table's file or in a data frame, as a YAML file would state them."""
    at = Location("claims" if is_frame(source) else str(source))
    grids = [frame_grid(source, at.file)] if is_frame(source) else open_table(Path(source), at).grids
    claims = placed(Items(_ClaimsTable(grids, at, plan).claims()), at)
    return YamlDocument(_entries({"borrowspec": str(FORMAT), "claims": claims}, at), at, Path(), "")
