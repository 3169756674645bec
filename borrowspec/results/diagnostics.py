"""A diagnostic is a code and its fields. `presentation.diagnostics` puts it into words."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from borrowspec.errors import AccuracyError
from borrowspec.results.result import Result

PriorOrPosterior = Literal["prior", "posterior"]
Fields = Mapping[str, Any]
"""What a message needs: numbers with all their digits, names, flags, frozen dataclasses, and tuples of those."""


class Diagnostic(Result, kw_only=False):
    """A warning, or the reason why a number is missing. Where a code has several messages, the field `kind` picks."""

    code: str
    fields: Fields = field(default_factory=dict)


class DistributionLabel(Result, kw_only=False):
    """Says which distribution a diagnostic is about, such as the control arm's posterior."""

    stage: PriorOrPosterior
    of: Literal[
        "parameter",
        "contrast",
        "component",
        "derived",
        "hyperparameter",
        "heterogeneity",
        "mean",
        "intercept",
        "coefficient",
        "baseline",
    ] = "parameter"
    name: str = ""
    """Of the component, the derived quantity, the hyperparameter or the covariate; or an interval's number."""
    arm: str = ""


class StatedSize(Result, kw_only=False):
    """The size of one arm or group in the data, beside the planned one."""

    group: str
    size: float
    planned: float


class BriefAnswer(Result, kw_only=False):
    """A posterior's mean and interval, and the first probability that a criterion of success is about."""

    mean: float | None
    lower: float | None
    upper: float | None
    probability: float | None


@dataclass
class Notes:
    """Collects the diagnostics of one result, each once, in the order in which they arise."""

    items: list[Diagnostic] = field(default_factory=list)

    def add(self, code: str, /, **fields: Any) -> None:
        diagnostic = Diagnostic(code, fields)
        if diagnostic not in self.items:
            self.items.append(diagnostic)

    @contextmanager
    def about(self, *arms: str, among_several: bool) -> Iterator[None]:
        """Surrounds work on these arms alone. Among several, its diagnostics name them in `substudies`."""
        start = len(self.items)
        yield
        if among_several:
            self.items[start:] = [Diagnostic(d.code, {**d.fields, "substudies": arms}) for d in self.items[start:]]

    @contextmanager
    def optional(self, result: str, **fields: Any) -> Iterator[None]:
        """Surrounds a side result. If that misses its accuracy, a diagnostic says so and the other results stand."""
        try:
            yield
        except AccuracyError:
            self.add("remote_tails", result=result, **fields)
