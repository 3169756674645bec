"""What every part of the schema shares: it knows its line, and a mistake in it does not hide the others."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

import sympy as sp
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from borrowspec.errors import Location, Problem, SpecError, listing, nearest, refusal
from borrowspec.expressions.events import Chain, ParsedRule, parse_event, parse_rule
from borrowspec.expressions.parser import ExpressionError, Tree, parse
from borrowspec.spec.document import (
    LONGEST_SHOWN,
    MISSING,
    Entries,
    Missing,
    Text,
    Unreadable,
    YamlDocument,
    placed,
    shortened,
)
from borrowspec.spec.fingerprint import canonical
from borrowspec.spec.schema.mistakes import described, empty_keys, known_keys, wrong_kind

FORMAT = 1
INFINITIES = {"inf": sp.oo, "-(inf)": -sp.oo}
"""The value of a `Bound` that is infinite, by the text of its tree."""
T = TypeVar("T")
_DISPENSABLE = (
    *("title", "description", "unit", "rationale", "source", "role", "benefit", "metrics"),
    *("scenarios", "probabilities", "futility", "alternatives", "sensitivity", "sensitivity_map"),
)
"""The keys that the rest of a file can be checked without."""


@dataclass(frozen=True)
class Parsed(Generic[T]):
    """A user's text with its syntax tree, which is None if the text has a mistake that is already reported."""

    text: str
    tree: T | None
    at: Location


def _parsed(parser: Callable[[str], T], wanted: str) -> PlainValidator:
    """The validator that parses a user's text. `wanted` says what to write in place of anything else."""

    def validate(text: Any, info: ValidationInfo) -> Parsed[T]:
        if text is None:
            raise ValueError(wanted)
        if not isinstance(text, Text):
            problems_of(info).append(Problem(text.at, f"{described(text)} stands in place of a value; write {wanted}"))
        elif isinstance(text, Missing):
            problems_of(info).append(Problem(text.at, MISSING))
        elif not isinstance(text, Unreadable):
            try:
                return Parsed(str(text).strip(), parser(text.strip().strip("“”‘’")), text.at)
            except ExpressionError as error:
                problems_of(info).append(Problem(text.at, f"cannot read '{shortened(text)}': {error}"))
        return Parsed(str(text), None, text.at)

    return PlainValidator(validate)


def problems_of(info: ValidationInfo) -> list[Problem]:
    """The list that gathers the mistakes of the file that is being validated."""
    assert isinstance(info.context, list)
    return info.context


def _bound(text: str) -> Tree:
    """The tree of a bound, which may be any usual spelling of infinity."""
    return parse(re.sub(r"(?i)^([-+−]?) ?\.?(inf|infinity|∞)$", r"\1inf", text))


_CANONICAL = PlainSerializer(lambda parsed: canonical(parsed.tree), return_type=str)
_NUMBER = WithJsonSchema({"type": ["number", "string"]})
_STRING = WithJsonSchema({"type": "string"})

Expression = Parsed[Tree]
Value = Annotated[Expression, _parsed(parse, "a number or an expression"), _CANONICAL, _NUMBER]
Bound = Annotated[Expression, _parsed(_bound, "a number, an expression or inf"), _CANONICAL, _NUMBER]
Event = Annotated[Parsed[Chain], _parsed(parse_event, "an event such as theta > 0"), _CANONICAL, _STRING]
Criterion = Annotated[
    Parsed[ParsedRule], _parsed(parse_rule, "a criterion such as P(theta > 0) > 0.975"), _CANONICAL, _STRING
]


def as_list(value: Any) -> Any:
    """Lets a single value stand for a list of one."""
    return value if isinstance(value, list) else [value]


Criteria = Annotated[list[Criterion], BeforeValidator(as_list, json_schema_input_type=list[str] | str)]


def shape_of(value: Any) -> str:
    """The tag that chooses among the forms of a key: "<text>", "<list>" or "<other>"."""
    if isinstance(value, str | Parsed):
        return "<text>"
    return "<list>" if isinstance(value, list | tuple) else "<other>"


def text_or_other(value: Any) -> str:
    """The same for a key that is either "<text>" or "<other>"."""
    return "<text>" if shape_of(value) == "<text>" else "<other>"


def list_or_other(value: Any) -> str:
    """The same for a key that is either a "<list>" or "<other>"."""
    return "<list>" if shape_of(value) == "<list>" else "<other>"


def about(description: str, **more: Any) -> Any:
    """An optional key, with the text that editors show on hover."""
    return Field(default=None, description=description, **more)


class Keys(BaseModel):
    """A mapping in a file, with the keys that it may have. A mistake in it leaves it `broken`, and raises nothing."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    _entries: Entries = PrivateAttr()
    _broken: bool = PrivateAttr(default=False)

    short_for: ClassVar[str | None] = None
    """The key whose value plain text stands for."""
    switches: ClassVar[tuple[str, ...]] = ()
    """Each key whose name alone stands for {key: true}."""
    exactly_one: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """For editors: sets of keys, of which exactly one must be given."""
    outermost: ClassVar[bool] = False
    """Whether it is a whole file, which is still checked after an unknown or empty key."""

    @property
    def at(self) -> Location:
        return self._entries.at

    @property
    def broken(self) -> bool:
        """Whether a mistake, already reported, leaves its fields unusable."""
        return self._broken

    def typed(self, *keys: str) -> Any:
        """What the user wrote under these keys, with its lines."""
        value: Any = self._entries
        for key in keys:
            value = value[key]
        return value

    def line_of(self, *keys: str) -> Location:
        entries: Entries = self.typed(*keys[:-1])
        return entries.line_of(keys[-1])

    def given(self, *keys: str) -> list[str]:
        """Those of the keys that have a value."""
        return [key for key in keys if getattr(self, key) is not None]

    @classmethod
    def known(cls) -> list[str]:
        """Its keys, as they are typed."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def example(cls) -> str:
        """What to write where something else stands."""
        required = [field.alias or name for name, field in cls.model_fields.items() if field.is_required()]
        if required:
            return f"{{{', '.join(f'{key}: ...' for key in required)}}}"
        return f"{{key: value}}, where a key is {listing(cls.known())}"

    @classmethod
    def accepted(cls, data: Entries, problems: list[Problem]) -> Entries:
        """The entries whose keys it may have. The others are reported."""
        return known_keys(data, cls.known(), problems)

    @classmethod
    def built(cls, typed: Entries, fields: dict[str, Any]) -> Self:
        """From values that are validated already. `typed` gives their lines."""
        node = cls.model_construct(None, **fields)
        node._entries = typed
        return node

    @classmethod
    def _unusable(cls, data: Entries) -> Self:
        node = cls.model_construct()
        node._entries = data
        node._broken = True
        return node

    @field_validator(
        "role", "benefit", "contrast", "approximation", "kind", "stopped", mode="before", check_fields=False
    )
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return placed(Text(value.lower()), value.at) if type(value) is Text else value

    @field_validator(*_DISPENSABLE, mode="wrap", check_fields=False)
    @classmethod
    def _do_without(cls, value: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """Reports a mistake under a key that nothing else needs, and goes on without that key."""
        try:
            return handler(value)
        except ValidationError as failure:
            key = str(info.field_name)
            for error in failure.errors():
                error["loc"] = (key, *error["loc"])
                problems_of(info).extend(wrong_kind(error, single(key, value)))
            return None

    @model_validator(mode="wrap")
    @classmethod
    def _locate(cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        """Validates the mapping, keeps its lines, and adds its mistakes to those of the file."""
        if data is None:
            raise ValueError(cls.example())
        problems = problems_of(info)
        if cls.short_for and type(data) is Text:
            data = single(cls.short_for, data)
        if type(data) is Text and data in cls.switches:
            data = single(str(data), placed(Text("true"), data.at))
        if not isinstance(data, Entries):
            if not isinstance(data, Unreadable):
                problems.append(Problem(data.at, f"{described(data)} cannot stand here; write {cls.example()}"))
            return cls._unusable(placed(Entries(), data.at))
        data = cls.accepted(data, problems)
        try:
            node = handler(data)
        except ValidationError as failure:
            for error in failure.errors():
                if data.complete or error["type"] != "missing":
                    problems.extend(wrong_kind(error, data))
            return cls._unusable(data)
        node._entries = data
        lost = not data.complete or any(isinstance(value, Unreadable) and not value for value in data.values())
        node._broken = lost and not cls.outermost
        return node


def single(key: str, value: Any) -> Entries:
    """{key: value}, on the value's line."""
    return placed(Entries({placed(Text(key), value.at): value}), value.at)


Model = TypeVar("Model", bound=Keys)


def _checked_root(document: YamlDocument, model: type[Keys]) -> Entries:
    """The document's top mapping, unless it is of another format version or another kind of file."""
    root = document.root
    if not isinstance(root, Entries):
        found = f"holds {described(root)}" if root else "is empty"
        raise refusal(document.at, f"the file {found}; write lines of 'key: value', with a space after each colon")
    version = root.get(Text("borrowspec"))
    if isinstance(version, Text) and version not in (str(FORMAT), f"{FORMAT}.0"):
        message = f"this release reads format {FORMAT}, not '{shortened(version)}'"
        raise refusal(root.line_of("borrowspec"), f"{message}; upgrade borrowspec, or write 'borrowspec: {FORMAT}'")
    if isinstance(root.get(Text("structure")), Text) and "structure" not in model.known():
        advice = "use it in a spec's prior, as 'structure: {use: FILE, with: {...}}'"
        raise refusal(root.line_of("structure"), f"this file is a structure; {advice}")
    return root


def validate(model: type[Model], document: YamlDocument, problems: list[Problem]) -> Model:
    """The document as `model`. Mistakes are added to `problems`, and raised only if nothing more can be checked."""
    root = _checked_root(document, model)
    problems.extend((*document.problems, *empty_keys(root)))
    version = model.model_fields.get("borrowspec")
    if version and version.is_required() and not nearest("borrowspec", (key[:LONGEST_SHOWN] for key in root)):
        problems.append(Problem(root.at, f"the format is not stated; start the file with 'borrowspec: {FORMAT}'"))
        root = placed(Entries(root | single("borrowspec", placed(Text(FORMAT), root.at))), root.at)
    node = model.model_validate(root, context=problems)
    if node.broken:
        raise SpecError(problems)
    return node
