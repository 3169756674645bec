"""The keys that differ where a spec has several arms or has groups: its data are keyed by the user's own names."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from borrowspec.errors import Problem, nearest
from borrowspec.spec.document import LONGEST_SHOWN, Entries, Text, placed
from borrowspec.spec.schema.base import about
from borrowspec.spec.schema.data import OccasionKeys, OutcomeKeys
from borrowspec.spec.schema.mistakes import known_keys
from borrowspec.spec.schema.spec import SpecKeys


class SubstudyDataKeys(OutcomeKeys):
    """The data of one of several arms, or of one group."""

    stopped: Literal["futility", "success"] | None = about("How it ended, if it stopped at an earlier look")


class ProtocolDataKeys(OccasionKeys):
    """A scenario or a file of real data, with an entry for each arm or group."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, SubstudyDataKeys] = Field(init=False)

    @property
    def entries(self) -> dict[str, SubstudyDataKeys]:
        """By the name of each arm or group, as typed."""
        return self.__pydantic_extra__

    @classmethod
    def example(cls) -> str:
        return "the data of each arm or group under its name, as {NAME: {...}, ...}"

    @classmethod
    def accepted(cls, data: Entries, problems: list[Problem]) -> Entries:
        """Any key that holds a mapping may be a name. Which names there are is checked later."""
        stray = [key for key in data if key in OutcomeKeys.known() and isinstance(data[key], Text)]
        if stray:
            problems.append(Problem(stray[0].at, f"'{stray[0]}' belongs to one arm or group; write {cls.example()}"))
            nothing = placed(Entries(), data.at)
            nothing.complete = False
            return nothing
        names: list[Any] = [key for key in data if not cls._is_misspelt_key(key, data)]
        return known_keys(data, [*cls.known(), *names], problems)

    @classmethod
    def _is_misspelt_key(cls, key: str, data: Entries) -> bool:
        return not isinstance(data[Text(key)], Entries) and nearest(key[:LONGEST_SHOWN], cls.known()) is not None


class ProtocolSpecKeys(SpecKeys):
    """A whole spec with several arms or with groups."""

    scenarios: dict[str, ProtocolDataKeys] | None = about("Name to hypothetical data")  # type: ignore[assignment]
