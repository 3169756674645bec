"""YAML 1.2 to mappings, lists and text that remember their lines. Numbers stay text, exactly as typed."""

import copy
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from borrowspec.errors import Location, Problem, SpecError, refusal
from borrowspec.spec.files import read_text

MAX_BYTES, MAX_NODES, MAX_DEPTH = 250_000, 10_000, 50
LONGEST_SHOWN = 80
"""The most characters of a user's text that a message repeats."""
_SPACES = str.maketrans(dict.fromkeys("\u00a0\u202f\u2009\u2007", " "))
_SPLIT = "YAML splits a value at a comma inside {...} and [...]"
_TAGS = (None, "!", *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "float", "int", "bool", "map", "seq")))


class Text(str):
    """A scalar or a key, with its line."""

    at: Location


class Unreadable(Text):
    """Stands for a value whose mistake is already reported."""


class Missing(Text):
    """NaN, NA or a masked value in a dict. In a table's row it is an empty cell, and anywhere else it is refused."""


class Frame(Text):
    """A pandas or polars frame, where a table's path would stand. Its text is the chain of keys that leads to it."""

    frame: Any


class Items(list[Any]):
    """A list, with its line."""

    at: Location


class Entries(dict[Text, Any]):
    """A mapping, with its line."""

    at: Location
    complete = True
    """False if an entry was lost to a mistake that is already reported."""

    def line_of(self, key: str) -> Location:
        return next((typed.at for typed in self if typed == key), self.at)

    def plus(self, inner: "Entries") -> "Entries":
        """With the entries of a mapping inside it, and on that one's line."""
        return placed(Entries({key: value for key, value in self.items() if key not in inner} | inner), inner.at)


Located = TypeVar("Located", bound=Text | Items | Entries)


def placed(node: Located, at: Location) -> Located:
    """The node, which now knows its line."""
    node.at = at
    return node


def flow(node: Any) -> str:
    """On one line, as YAML's flow style has it."""
    if isinstance(node, Entries):
        return f"{{{', '.join(f'{key}: {flow(value)}' for key, value in node.items())}}}"
    return f"[{', '.join(map(flow, node))}]" if isinstance(node, Items) else str(node)


def tidied(text: str) -> str:
    """With single spaces, and with each accent stored in one way."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def shortened(text: str) -> str:
    """A user's text for a message: on one line, and cut to a length that fits."""
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_SHOWN else f"{text[: LONGEST_SHOWN - 3]}..."


@dataclass(frozen=True)
class YamlDocument:
    """A whole file or dict, and the mistakes that were found while reading it."""

    root: Any
    at: Location
    folder: Path
    """Where the paths in it start from."""
    text: str
    problems: tuple[Problem, ...] = ()


def _split_at_comma(first: str, second: str) -> str:
    """The message for one value that a comma has split in two."""
    if first.count("(") > first.count(")") or not (first[-1:].isdigit() and second[:1].isdigit()):
        return f"'{shortened(f'{first}, {second}')}' is read as two values: {_SPLIT}; put it in quotes"
    advice = "write a decimal point, and no thousands separator"
    return f"'{shortened(f'{first},{second}')}' is read as two values: {_SPLIT}; {advice}"


def _is_one_value(first: str, second: str, tight: bool, others_spaced: bool) -> bool:
    """Whether two neighbours in [...] were meant as one. In [0,8, 0,2] the tight commas are decimal marks."""
    if first.count("(") > first.count(")"):
        return True
    if not (tight and re.fullmatch(r"\d+ ?%?", second)):
        return False
    if re.fullmatch(r"[-−]?\d+", first):
        return others_spaced or bool(re.match(r"0\d", second))
    return bool(re.search(r"[<>=≤≥] ?[-−]?\d+$", first))


class _Builder:
    """Works from the parser's events, so that input past a limit is refused before the rest is read."""

    def __init__(self, stream: Iterator[Any], file: str) -> None:
        self.stream = stream
        self.file = file
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        """Each anchor's node, its size and its height."""
        self.count = self.deepest = 0
        self.problems: list[Problem] = []

    def line(self, event: Any) -> Location:
        return Location(self.file, event.start_mark.line + 1)

    def grow(self, size: int, depth: int, at: Location) -> None:
        """Counts more nodes, which reach this depth."""
        self.count = _within_limits(self.count + size, depth, at)
        self.deepest = max(self.deepest, depth)

    def node(self, event: Any, depth: int) -> Any:
        """The node that starts with this event. An empty value is None."""
        at = self.line(event)
        if isinstance(event, events.AliasEvent):
            return self.alias(event, depth)
        if event.tag not in _TAGS:
            raise refusal(at, f"YAML tags such as '{event.tag}' are not read; put text that starts with ! in quotes")
        # An anchor keeps its node's size and height, so that each alias of it counts against the limits too.
        count_before = self.count
        deepest_before = self.deepest
        self.deepest = 0
        self.grow(1, depth, at)
        node: Any
        if isinstance(event, events.ScalarEvent):
            node = self.scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            node = self.items(event, depth)
        else:
            node = self.entries(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = node, self.count - count_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return node

    def alias(self, event: Any, depth: int) -> Any:
        at = self.line(event)
        if event.anchor not in self.anchors:
            raise refusal(at, f"'*{event.anchor}' names no earlier anchor; put text that starts with * in quotes")
        node, size, height = self.anchors[event.anchor]
        self.grow(size, depth + height, at)
        return node

    def scalar(self, event: Any) -> Text | None:
        if not event.style and event.value in ("", "~", "null", "Null", "NULL"):
            return None
        # JSON writes a character beyond 16 bits as two escapes.
        text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return placed(Text(text), self.line(event))

    def children(self, depth: int) -> Iterator[tuple[Any, Any]]:
        """The event and the node of each child, up to the end of the collection."""
        for event in self.stream:
            if isinstance(event, events.CollectionEndEvent):
                return
            yield event, self.node(event, depth + 1)

    def joined(self, first: Text, second: str) -> Unreadable:
        """The two parts of a value that a comma has split, as one value whose mistake is reported."""
        if not isinstance(first, Unreadable):
            self.problems.append(Problem(first.at, _split_at_comma(first, second)))
        return placed(Unreadable(f"{first},{second}"[:200]), first.at)

    def items(self, start: Any, depth: int) -> Items:
        """A list. In [...], neighbours that were meant as one value are reported."""
        children = list(self.children(depth))
        nodes = [node for _, node in children]
        if not start.flow_style or not all(isinstance(node, Text) for node in nodes):
            return placed(Items(nodes), self.line(start))
        gaps = [after.start_mark.index - before.end_mark.index for (before, _), (after, _) in pairwise(children)]
        some_are_spaced = max(gaps, default=0) > 1
        items = placed(Items(nodes[:1]), self.line(start))
        for gap, (event, node) in zip(gaps, children[1:], strict=True):
            is_unquoted = isinstance(event, events.ScalarEvent) and not event.style
            if is_unquoted and _is_one_value(items[-1], node, gap == 1, some_are_spaced):
                items[-1] = self.joined(items[-1], node)
            else:
                items.append(node)
        return items

    def key(self, event: Any, key: Any) -> Text:
        if key is None and isinstance(event, events.ScalarEvent) and event.value:
            return placed(Text(event.value), self.line(event))
        if not isinstance(key, Text):
            raise refusal(self.line(event), "a key must be a name; write 'name: value'")
        return key

    def entries(self, start: Any, depth: int) -> Entries:
        """A mapping. In {...}, a key without a colon is reported: it lacks a space, or a comma has split a value."""
        entries = placed(Entries(), self.line(start))
        previous = Text()
        children = self.children(depth)
        # Keys and values alternate in the one stream.
        for (key_event, typed), (value_event, value) in zip(children, children, strict=True):
            key = self.key(key_event, typed)
            is_bare = start.flow_style and value is None and value_event.start_mark.index <= key_event.end_mark.index
            unspaced = re.fullmatch(r"(\w+) ?[:=] ?(.+)", key) if is_bare else None
            if unspaced:
                message = f"'{key}' is not a key and a value; write '{unspaced[1]}: {unspaced[2]}'"
                self.problems.append(Problem(key.at, message))
                value = placed(Text(unspaced[2]), key.at)
                key = placed(Text(unspaced[1]), key.at)
            elif is_bare and isinstance(entries.get(previous), Text):
                entries[previous] = self.joined(entries[previous], key)
                continue
            if key in entries:
                message = f"duplicate key '{key}', already on line {entries.line_of(key).line}; rename or remove one"
                self.problems.append(Problem(key.at, message))
                entries.complete = False
                continue
            entries[key] = value
            previous = key
            if isinstance(value, Entries | Items) and not isinstance(value_event, events.AliasEvent):
                value.at = key.at
        return _merged(entries)


def _merged(entries: Entries) -> Entries:
    """With the entries that `<<: *anchor` brings in, unless the mapping has those keys itself."""
    sources = entries.get(Text("<<"))
    sources = sources if isinstance(sources, Items) else [sources]
    if sources and all(isinstance(source, Entries) for source in sources):
        del entries[Text("<<")]
        for source in sources:
            entries |= {key: value for key, value in source.items() if key not in entries}
    return entries


def _within_limits(count: int, depth: int, at: Location) -> int:
    """The count, unless it or the depth is past its limit."""
    if count > MAX_NODES:
        raise refusal(at, f"the file is too large: the limit is {MAX_NODES:,} keys and values, with aliases expanded")
    if depth > MAX_DEPTH:
        raise refusal(at, f"the file nests deeper than the limit of {MAX_DEPTH} levels")
    return count


def _syntax_problem(error: MarkedYAMLError, text: str, file: str) -> Problem:
    """The parser's error, at the line that most likely caused it, and with advice."""
    unclosed = error.context_mark and ("flow" in str(error.context) or "scanning" in str(error.context))
    lines = text.split("\n")
    line = min((error.context_mark if unclosed else error.problem_mark).line, len(lines) - 1)
    advice = "check its indentation and brackets, and put text that holds ': ' or ' #' in quotes"
    if "\t" in lines[line]:
        advice = "write spaces in place of tabs"
    elif "escape" in str(error.problem):
        advice = "write a backslash inside single quotes, or / in a path"
    elif line and "mapping values" in str(error.problem) and re.match(r"\s*\w+:\S", lines[line - 1]):
        line = line - 1
        advice = "put a space after the colon"
    typed = lines[line]
    return Problem(
        Location(file, line + 1), f"'{typed.strip()[:LONGEST_SHOWN]}' is not valid YAML ({error.problem}); {advice}"
    )


def parse_document(text: str, file: str, folder: Path) -> YamlDocument:
    """The document that a YAML text holds. `file` names it in messages, and its paths start from `folder`."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # YAML allows a tab anywhere but in indentation; the parser allows it nowhere.
    spaced = re.sub(r"(?m)\S.*|^[ \t]+$", lambda line: line[0].replace("\t", " "), text.translate(_SPACES))
    # A spec copied from a Markdown page comes with its fence.
    bare = re.sub(r"(?m)^```\w* *$", lambda fence: " " * len(fence[0]), spaced)
    stream = iter(YAML(typ="safe", pure=True).parse(bare))
    builder = _Builder(stream, file)
    roots = []
    try:
        for event in stream:
            root = builder.node(event, 0) if isinstance(event, events.NodeEvent) else None
            if root is not None:
                roots.append(root)
    except MarkedYAMLError as error:
        raise SpecError([*builder.problems, _syntax_problem(error, text, file)]) from None
    except ReaderError as error:
        at = Location(file, text.count("\n", 0, error.position) + 1)
        message = f"the control character U+{error.character:04X} is not text; save the file as UTF-8"
        raise refusal(at, message) from None
    except SpecError:
        raise
    except (AssertionError, ValueError, OverflowError) as error:
        raise refusal(Location(file, 1), f"the file is not valid YAML 1.2 ({error})") from None
    if len(roots) > 1:
        raise refusal(roots[1].at, "a second YAML document starts here; keep one to a file")
    return YamlDocument(roots[0] if roots else None, Location(file, 1), folder, text, tuple(builder.problems))


def read_document(path: Path, named_at: Location | None = None) -> YamlDocument:
    return parse_document(read_text(path, MAX_BYTES, named_at), str(path), path.parent)


def is_frame(value: Any) -> bool:
    """Judged by its methods, so that neither pandas nor polars is imported."""
    return hasattr(type(value), "iter_rows") or hasattr(type(value), "itertuples")


MISSING = "this value is missing (masked, NA, None or NaN); give a number, or leave it out"


def is_missing(value: Any) -> bool:
    """Whether it is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_content(node: Any) -> Any:
    """The plain values from which `as_document` makes this node again, with a copy of each frame."""
    if isinstance(node, Frame):
        return copy.deepcopy(node.frame)
    if isinstance(node, dict):
        return {str(key): as_content(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(as_content, node))
    if isinstance(node, Missing):
        return math.nan
    return None if node is None else str(node)


def as_document(content: Any, name: str, has_null: bool = True) -> YamlDocument:
    """A Python dict as a document. Having no lines, its parts are located by their keys.

    If it `has_null`, None is YAML's null. Otherwise, and always in an array, None is a missing value.
    """
    count = 0

    def convert(value: Any, path: str, depth: int, has_null: bool) -> Any:
        nonlocal count
        at = Location(path)
        count = _within_limits(count + 1, depth, Location(name))
        if is_frame(value):
            frame = placed(Frame(path), at)
            frame.frame = value
            return frame
        if as_list := getattr(value, "tolist", None) or getattr(value, "to_list", None):
            # A masked entry becomes None.
            value, has_null = as_list(), False
        if isinstance(value, Mapping):
            entries = placed(Entries(), at)
            for key, item in value.items():
                inner = f"{path}.{key}"
                entries[placed(Text(key), Location(inner))] = convert(item, inner, depth + 1, has_null)
            return entries
        if isinstance(value, list | tuple | range):
            items = (convert(item, f"{path}.{i}", depth + 1, has_null) for i, item in enumerate(value))
            return placed(Items(items), at)
        if value is None and has_null:
            return None
        if is_missing(value):
            return placed(Missing("nan"), at)
        return placed(Text(str(value).lower() if isinstance(value, bool) else value), at)

    return YamlDocument(convert(content, name, 0, has_null), Location(name), Path(), "")
