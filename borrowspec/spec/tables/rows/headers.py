"""Finds a table's header among its sheets and rows, and the column that each key has under it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import islice

from borrowspec.errors import Location, Problem, SpecError, listing, nearest, refusal, suggestion
from borrowspec.expressions.parser import names, plain
from borrowspec.spec.document import shortened
from borrowspec.spec.tables.formats.grids import CellGrid, Row
from borrowspec.spec.tables.rows.request import Layout, Named, Request
from borrowspec.spec.tables.rows.shape import SAMPLE_ROWS, RowShape, has_row_names
from borrowspec.spec.tables.text.cells import Unknown, header_key

MAX_TITLE_ROWS = 30


class Header:
    """A row as a candidate for the header, with the positions that each wanted column may have in it."""

    def __init__(self, grid: CellGrid, line: int, cells: Sequence[str], request: Request, layout: Layout) -> None:
        self.grid = grid
        self.line = line
        self.request = request
        self.layout = layout
        self.titles = [_title(cell) for cell in cells]
        self._keys = [header_key(title) for title in self.titles]
        self.parts = {str(key): self._parts(named) for key, named in request.columns.items()}
        """For each key that is found or named, the positions of each header that it is made of."""
        self.where = {name: self.find(name) for name in request.where}
        self._add_known_keys()

    def find(self, name: str) -> list[int]:
        """The positions of a header that the spec names. The closest spelling wins."""
        exact = [i for i, title in enumerate(self.titles) if title == plain(name)]
        return exact or self._with_signs(name) or self._like(name) or self._with_signs(name, re.IGNORECASE)

    def _with_signs(self, name: str, flags: int = 0) -> list[int]:
        """The headers that have a space or any other sign for each underscore of the name."""
        if "_" not in name:
            return []
        pattern = re.compile(r"[\W_]+".join(map(re.escape, re.split("_+", name))), flags)
        return [i for i, title in enumerate(self.titles) if pattern.fullmatch(title)]

    def _like(self, *spellings: str) -> list[int]:
        wanted = set(map(header_key, spellings))
        return [i for i, title in enumerate(self._keys) if title in wanted]

    def _parts(self, named: Named) -> dict[str, list[int]]:
        if isinstance(named, tuple):
            return {name: self.find(name) for name in named}
        assert named.tree is not None
        found = {name: self.find(name) for name in names(named.tree)}
        return {name: positions for name, positions in found.items() if positions or name not in self.request.constants}

    def _add_known_keys(self) -> None:
        """Finds each key that the spec does not name: by its name first, and then by the other headers it has.

        A column that one key has taken is no other's.
        """
        by_name = {key: [key] for key in self.layout.headers}
        for spellings in (by_name, self.layout.headers):
            taken = {i for positions in self.plain_keys().values() for i in positions}
            for key in spellings:
                if key in self.parts:
                    continue
                positions = [i for i in self._like(*spellings[key]) if i not in taken]
                if positions:
                    self.parts[key] = {key: positions}

    def plain_keys(self) -> dict[str, list[int]]:
        """The possible positions of each key that is just one header."""
        return {key: next(iter(parts.values())) for key, parts in self.parts.items() if self._is_plain(key)}

    def _is_plain(self, key: str) -> bool:
        named = self.request.columns.get(key, (key,))
        return isinstance(named, tuple) and len(named) == 1

    @property
    def score(self) -> tuple[int, int]:
        """How many of the wanted columns it has: of those that are needed, and in all."""
        found = {key for key, parts in self.parts.items() if any(parts.values())}
        selecting = sum(map(bool, self.where.values()))
        needed = found & {*self.layout.required, *self.request.columns}
        return len(needed) + selecting, len(found) + selecting

    def body(self) -> Iterator[Row]:
        return (row for row in self.grid.rows() if row.line > self.line)

    def skim(self, position: int) -> Iterator[tuple[int, str]]:
        """What the grid can quickly show of one column of the body, which may be nothing."""
        cells = self.grid.skim(position) if self.grid.skim else ()
        return ((line, cell) for line, cell in cells if line > self.line)

    def shape(self) -> RowShape:
        labels = {i for key in self.layout.labels for found in self.parts.get(key, {}).values() for i in found}
        return RowShape(self.titles, list(islice(self.body(), SAMPLE_ROWS)), self.grid.delimiter, labels)

    def with_row_names(self) -> "Header":
        """The header with an empty first title, if the rows have names as R's write.table gives them."""
        wants_unnamed = ("",) in self.request.columns.values()
        if not has_row_names(self.shape(), wants_unnamed):
            return self
        return Header(self.grid, self.line, ["", *self.titles], self.request, self.layout)

    def problems(self) -> Iterator[Problem]:
        """Each column that is lacking, that may be one of several, or that two keys share."""
        at = self.grid.at(self.line)
        for key in self.layout.required:
            if key not in self.parts:
                yield Problem(at, self._lacks(key, key))
        for key in self.parts:
            yield from self._problems_of_key(key, at)
        for name, positions in self.where.items():
            if len(positions) != 1:
                yield Problem(name.at, self._ambiguous(name, positions) if positions else self._misnamed(name))
        yield from self._shared_columns(at)

    def _problems_of_key(self, key: str, at: Location) -> Iterator[Problem]:
        for name, positions in self.parts[key].items():
            if len(positions) > 1:
                yield Problem(at, self._ambiguous(key if self._is_plain(key) else name, positions))
            elif not positions and self._is_plain(key):
                yield Problem(at, self._lacks(key, name))
            elif not positions:
                in_formula = self.request.formula(key) is not None
                yield Problem(self.request.column_lines[key], self._misnamed(name, in_formula))

    def _shared_columns(self, at: Location) -> Iterator[Problem]:
        owners: dict[int, str] = {}
        for key, positions in self.plain_keys().items():
            if len(positions) != 1:
                continue
            first = owners.setdefault(positions[0], key)
            if first != key:
                message = f"'{first}' and '{key}' are both column '{self.titles[positions[0]]}'; correct 'columns'"
                yield Problem(at, message)

    def _present(self) -> str:
        return shortened(", ".join(filter(None, self.titles)))

    def _lacks(self, key: str, name: str) -> str:
        advice = f"add it, or name the one that holds it with 'columns: {{{key}: HEADER}}'"
        return f"there is no column '{name}' among {self._present()}; {advice}"

    def _misnamed(self, name: str, in_formula: bool = False) -> str:
        meant = nearest(name, self.titles)
        if meant and in_formula:
            meant = re.sub(r"\W+", "_", meant)
        advice = f"write '{meant}'" if meant else f"it has {self._present()}"
        return f"the table has no column '{name}'; {advice}"

    def _ambiguous(self, name: str, positions: Sequence[int]) -> str:
        rivals = listing((f"{i + 1} ('{self.titles[i]}')" for i in positions), "and")
        return f"'{name}' is ambiguous: it may be column {rivals}; rename one, or choose with 'columns'"


def _title(cell: str) -> str:
    return "" if isinstance(cell, Unknown) else plain(cell)


def _with_groups(upper: Row, lower: Row) -> list[str] | None:
    """A header in two rows, as "Control" over "Events" and "Total". A title that repeats takes its group's name."""
    titles = [_title(cell) for cell in lower.cells]
    repeated = {title for title, count in Counter(titles).items() if title and count > 1}
    group = ""
    for i, title in enumerate(titles):
        above = _title(upper.cell(i))
        if title not in repeated:
            titles[i] = title or above
        elif group := above or group:
            titles[i] = f"{group} {title}"
        else:
            return None
    return titles if repeated else None


def _candidates(grid: CellGrid, request: Request, layout: Layout) -> list[Header]:
    """Each of the first rows as a header, alone and together with the row above it."""
    found = []
    upper: Row | None = None
    # Split at the wrong delimiter, a sound file may not parse.
    with suppress(SpecError) if grid.delimiter else nullcontext():
        for row in islice(grid.rows(), 1 if grid.is_records else MAX_TITLE_ROWS):
            found.append(Header(grid, row.line, row.cells, request, layout))
            titles = _with_groups(upper, row) if upper else None
            if titles:
                found.append(Header(grid, row.line, titles, request, layout))
            upper = row
    return found


def _best_headers(grids: Sequence[CellGrid], request: Request, layout: Layout) -> list[Header]:
    """For each grid that has any of the wanted columns, the first row that has the most."""
    candidates = [_candidates(grid, request, layout) for grid in grids]
    best = [max(headers, key=lambda header: header.score) for headers in candidates if headers]
    return [header for header in best if any(header.score)]


def _fits(header: Header) -> bool:
    """Whether the first rows line up under the header, and some fill it."""
    try:
        shape = header.with_row_names().shape()
    except SpecError:
        return False
    return not any(map(shape.fault, shape.sample)) and any(len(row.cells) >= shape.titled for row in shape.sample)


def _hides_columns(header: Header) -> bool:
    """Whether each title with a space in it stands over cells that have one too, as `id name` over `1 Alder`."""
    rows = header.shape().sample
    spaced = [i for i, title in enumerate(header.titles) if " " in title]
    return all(any(" " in row.cell(i).strip() for row in rows) for i in spaced)


def _in_text(headers: list[Header]) -> Header:
    """The way of splitting lines that finds the most columns. Tabs may give way to a reading as aligned text."""
    # A title split at its spaces must not pass for the header of a file that has another delimiter.
    delimited = [header for header in headers if header.grid.delimiter != " " and header.score[1] > 1]
    first = max(delimited or headers, key=lambda header: header.score)
    if first.grid.delimiter != "\t":
        return first
    rivals = [header for header in headers if header is not first and header.score >= first.score]
    if _fits(first):
        rivals = [header for header in rivals if header.score > first.score and _hides_columns(first)]
    else:
        rivals = [header for header in rivals if not header.grid.is_last_resort]
    fitting = [header for header in rivals if header.line == first.line and _fits(header)]
    return max(fitting, key=lambda header: header.score, default=first)


def _in_workbook(headers: list[Header], request: Request) -> Header:
    """The header of the one sheet that has the most of the needed columns."""
    best = max(headers, key=lambda header: header.score)
    rivals = [f"'{header.grid.sheet}'" for header in headers if header.score[0] == best.score[0]]
    if len(rivals) > 1:
        message = f"the sheets {listing(rivals, 'and')} of '{best.grid.source}' each hold such a table"
        raise refusal(request.at, f"{message}; name one with 'sheet'")
    return best


def _searched(request: Request) -> list[CellGrid]:
    """The grids in which to look. A hidden sheet is read only if it is named."""
    if request.sheet is None:
        return [grid for grid in request.grids if not grid.is_hidden]
    sheets = {grid.sheet: grid for grid in request.grids if grid.sheet}
    if not sheets:
        raise refusal(request.at, f"'{request.name}' is no workbook, so 'sheet' has no effect; remove it")
    if request.sheet not in sheets:
        advice = suggestion(request.sheet, sheets)
        raise refusal(request.at, f"'{request.name}' has no sheet '{request.sheet}'; {advice}")
    return [sheets[request.sheet]]


def _hidden_sheets(request: Request) -> str:
    hidden = [f"'{grid.sheet}'" for grid in request.grids if grid.is_hidden and request.sheet is None]
    return f". A hidden sheet ({listing(hidden)}) is read only if 'sheet' names it" if hidden else ""


def find_header(request: Request, layout: Layout) -> Header:
    """The header, with exactly one position for each column that the request and the layout need."""
    grids = _searched(request)
    headers = _best_headers(grids, request, layout)
    if not headers and len(grids) == 1 and grids[0].is_records:
        headers = _candidates(grids[0], request, layout)
    if not headers:
        if grids and grids[0].delimiter:
            # If not even the first row can be parsed, that is the cause to name.
            next(grids[0].rows(), None)
        wanted = listing((f"'{key}'" for key in layout.required), "and")
        message = f"no header was found; the table needs a row with {wanted}, or 'columns' to give their names here"
        raise refusal(request.grids[0].at(1) if request.grids else request.at, message + _hidden_sheets(request))
    header = _in_text(headers).with_row_names() if grids[0].delimiter else _in_workbook(headers, request)
    if problems := list(header.problems()):
        raise SpecError(Problem(problem.at, problem.message + _hidden_sheets(request)) for problem in problems)
    return header
