"""Claims from a table: one in each row, or a row for each truth with a column for each quantity."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from borrowspec.audit.claims.points import truth_keys
from borrowspec.audit.claims.reading import plain_number
from borrowspec.audit.claims.tolerance import is_probability
from borrowspec.errors import Location, Problem, SpecError, listing, nearest, refusal
from borrowspec.metrics import METRICS, SUCCESS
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
    "trials": ("n_sim", "n_sims", "simulations", "replicates", "reps"),
    "source": (),
    "analysis": ("alternative",),
}
"""The keys that either shape may have, with the other headers that they are known by."""
_OF_ONE_CLAIM = {"quantity": ("metric",), "value": (), "formula": ()}
_NOTES = ("note", "comment", "remark")
"""How the header of a column starts that is passed over."""
_LABELS = ("quantity", "formula", "source", "analysis")
_TRUTH = "truth."
_AROUND_A_NUMBER = re.compile(r"([<>]?=? ?)(.*?)( ?%?)")
_IN_PERCENT = re.compile(r"(.+?)[ ,]*[(\[]?%[)\]]?")
"""A header such as `success (%)`."""
_WIDEST_SHARE = 0.1
"""Beside a percentage, a tolerance as large as this is more likely meant in points."""
_THOUSANDS = re.compile(r"(\d{1,3})\.000")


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
    spellings[header_key("probability of success")] = SUCCESS.name
    return spellings.get(header_key(title), title)


def _without_percent(title: str) -> str:
    found = _IN_PERCENT.fullmatch(title)
    return found[1] if found else title


def _value_and_tolerance(quantity: str, value: str | None, within: str | None, trials: str | None) -> dict[str, Any]:
    """`trials` is for a probability, and `within` for whatever else. Where only one is given, it applies."""
    of_chance = is_probability(tuple(quantity.split(".")))
    if within and trials:
        within, trials = (None, trials) if of_chance else (within, None)
    if of_chance and value in ("0", "1") and not (within or trials):
        # Programs drop the zeros. To the unit, one of the two would agree with any probability.
        value += ".00"
    return {"value": value, "within": within, "trials": trials}


def _doubt(claim: Mapping[str, Any]) -> str | None:
    """Why a tolerance may be far wider than its author meant, so that a wrong value would agree."""
    value, within, trials = (claim[key] or "" for key in ("value", "within", "trials"))
    if value.endswith("%") and not within.endswith("%") and plain_number(within) >= _WIDEST_SHARE:
        ways = f"{within}% for percentage points, or else {100 * plain_number(within):g}%"
        return f"the value is a percentage, and 'within' is not; write {ways}"
    if found := _THOUSANDS.fullmatch(trials):
        return f"'trials' may have a thousands separator or a decimal point; write {found[1]}000 or {found[1]}"
    return None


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

    def __init__(self, grids: Sequence[CellGrid], at: Location, truths: Collection[str]) -> None:
        self.truths = {_TRUTH + key: key for key in truths}
        # A parameter may well be called `value`; its column then needs the prefix.
        known = _OF_A_ROW | _OF_ONE_CLAIM
        known |= {column: (f"true {key}", *[key] * (key not in known)) for column, key in self.truths.items()}
        for key in ("value", "within", *self.truths):
            known[key] += tuple(f"{title} %" for title in (key, *known[key]))
        header = find_header(_request(grids, at), _layout(known))
        self.at = header.grid.at(header.line)
        self.is_long = "quantity" in header.parts
        if not self.is_long and header.parts.keys().isdisjoint(self.truths):
            raise refusal(self.at, _needed_header(self.truths.values()))
        taken = {position for positions in header.plain_keys().values() for position in positions}
        others = [title for position, title in enumerate(header.titles) if title and position not in taken]
        others = [title for title in others if not header_key(title).startswith(_NOTES)]
        if self.is_long:
            if others:
                absent = [key for key in _OF_A_ROW | _OF_ONE_CLAIM if key not in header.parts]
                meant = nearest(others[0], absent)
                advice = f"write '{meant}', or" if meant else "name it"
                raise refusal(self.at, f"unknown column '{shortened(others[0])}'; {advice} 'note' to pass over it")
            self.table = InputTable(_request(grids, at), _layout(known))
            return
        if stray := header.parts.keys() & _OF_ONE_CLAIM.keys():
            raise refusal(self.at, f"the column '{min(stray)}' needs a column 'quantity' beside it; add that")
        self.table = InputTable(_request(grids, at, others), _layout(known))
        self.within = {title: self._own_tolerance(title, others) for title in others}
        self.quantities = [title for title in others if title not in self.within.values()]
        if not self.quantities:
            raise refusal(self.at, "the table has truths, but no claims; add a column such as 'success'")

    @staticmethod
    def _own_tolerance(title: str, titles: Sequence[str]) -> str | None:
        """The column such as `within.bias` or `bias_within`, if there is one."""
        name = _without_percent(title)
        spellings = (header_key(f"within {name}"), header_key(f"{name} within"))
        return next((other for other in titles if header_key(_without_percent(other)) in spellings), None)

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
        percent = parts[3] or ("%" if _IN_PERCENT.fullmatch(self.table.titles[position]) else "")
        try:
            # A bare cell knows whether a workbook held it as a number.
            return f"{parts[1]}{self.table.decimal(parts[2] if parts[1] or parts[3] else cell, position)}{percent}"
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
        numbers = (self._number(record, key) for key in ("value", "within", "trials"))
        return claim | _value_and_tolerance(claim["quantity"] or "", *numbers)

    def _claims_at_truth(self, record: Record) -> Iterator[dict[str, Any]]:
        """A column's own tolerance stands in place of the row's `trials` and `within`."""
        shared, trials = self._shared(record), self._number(record, "trials")
        if not shared["truth"]:
            self.table.refuse_row(record.line, "this row has no truth; give it one or, if it is a note, delete it")
        for title in self.quantities:
            value, quantity = self._number(record, title), _quantity_of(_without_percent(title))
            if value is None:
                continue
            own, within = self._number(record, self.within[title]), self._number(record, "within")
            metric = METRICS.get(quantity.rpartition(".")[2])
            if trials and metric and not (own or within or metric.is_probability):
                advice = f"give its tolerance in a column 'within.{shortened(title)}'"
                raise refusal(self.at, f"'trials' cannot apply to '{quantity}', which is no probability; {advice}")
            stated = _value_and_tolerance(quantity, value, own or within, None if own else trials)
            yield shared | {"quantity": placed(Text(quantity), self.at)} | stated

    def claims(self) -> list[Entries]:
        found = []
        for record in self.table.records:
            if record.fault:
                self.table.refuse_row(record.line, record.fault)
                continue
            claims = [self._one_claim(record)] if self.is_long else self._claims_at_truth(record)
            for claim in claims:
                if doubt := _doubt(claim):
                    self.table.refuse_row(record.line, doubt)
                found.append(_entries(claim, self.table.at(record)))
            if len(found) > MAX_CLAIMS:
                raise refusal(self.table.at(record), f"too many claims: the limit is {MAX_CLAIMS:,}; split the table")
        if self.table.problems:
            raise self.table.failure()
        if not found:
            raise refusal(self.at, "the table has no claims under this header; fill in a value")
        return found


def table_document(source: Any, plan: Plan) -> YamlDocument:
    """The claims in a table's file or in a data frame, as a YAML file would state them."""
    at = Location("claims" if is_frame(source) else str(source))
    grids = [frame_grid(source, at.file)] if is_frame(source) else open_table(Path(source), at).grids
    truths = truth_keys(plan.main) if plan.main.design else []
    try:
        claims = placed(Items(_ClaimsTable(grids, at, truths).claims()), at)
    except SpecError as error:
        # The reader's own advice is about the keys of a spec.
        raise SpecError(_in_own_terms(problem, truths) for problem in error.problems) from None
    return YamlDocument(_entries({"borrowspec": str(FORMAT), "claims": claims}, at), at, Path(), "")
