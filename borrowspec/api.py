"""The public object."""

import copy
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from borrowspec.errors import Location, listing, refusal
from borrowspec.expressions.arrays import quiet
from borrowspec.inference.densities.density import Density
from borrowspec.inference.distribution import Distribution
from borrowspec.loading.data import batch_of
from borrowspec.loading.sources import Loaded, Source, checked, document_of, load_checked, path_of
from borrowspec.presentation.diagnostics import message
from borrowspec.results.serialise import Json, to_json

if TYPE_CHECKING:
    from borrowspec.audit.findings import Findings
    from borrowspec.graph.derivation import Derivation


def _worded(result: object) -> Json:
    """The JSON of a result, in which each diagnostic has its message."""
    content: Json = to_json(result, message)
    return content


class Output:
    """The result of a command. `to_dict` is its JSON, and `output["results"]` reaches into that."""

    def __init__(self, content: Json) -> None:
        self._content = content

    def to_dict(self) -> Json:
        content: Json = json.loads(json.dumps(self._content))
        return content

    def __getitem__(self, key: str) -> Any:
        return copy.deepcopy(self._content[key])

    def __repr__(self) -> str:
        return f"<borrowspec output with {listing(self._content, 'and')}>"


class Model:
    """A checked spec, with real data if they were given. `load` makes one. It never reads its sources again."""

    def __init__(self, loaded: Loaded, spec_file: Path | None, data_file: Path | None) -> None:
        self._spec, self._spec_file, self._data_file = loaded.spec, spec_file, data_file
        self.plan, self.trial, self.alternatives = loaded.plan, loaded.main, loaded.alternatives
        self.overrides = loaded.plan.overrides
        self.has_data = loaded.plan is not loaded.spec

    def __repr__(self) -> str:
        return f"<borrowspec model {self.plan.main.title or ''!r}, fingerprint {self.fingerprint[:12]}>"

    @property
    def fingerprint(self) -> str:
        return self.plan.fingerprint

    @property
    def inputs(self) -> list[Path]:
        """Every file that was read, none of which any output may replace."""
        return [Path(file) for file in (self._spec_file, self._data_file, *self.plan.files) if file]

    def with_data(self, data: Source | None) -> "Model":
        """The same spec, with these real data as the result named `observed`."""
        return self if data is None else Model(checked(self._spec, data), self._spec_file, path_of(data))

    def _index(self, arm: str) -> int:
        names = [own.name for own in self.plan.main.arms if own.name]
        if arm not in names:
            raise refusal(Location("arm"), f"this model has no arm '{arm}'; it has {listing(names, 'and')}")
        return names.index(arm)

    @property
    def prior(self) -> Distribution:
        """With two arms, the induced prior of their contrast."""
        return self.prior_of(None)

    @cached_property
    def derivation(self) -> "Derivation":
        """The named steps from the prior and the likelihood to the posterior."""
        from borrowspec.analysis.derivation import derivation_of
        from borrowspec.graph.derivation import Notation

        trials = (self.trial, *self.alternatives.values())
        notation = Notation([own.analysis for own in trials], [arm for own in trials for arm in own.derived])
        return derivation_of(self.trial, notation)

    def _distribution(self, density: Density, arm: str | None, shape: tuple[int, ...] = ()) -> Distribution:
        return Distribution(density, shape, self.trial.extent) if arm is None else Distribution(density, shape)

    @quiet
    def prior_of(self, arm: str | None) -> Distribution:
        own = None if arm is None else self.trial.arms[self._index(arm)].prior
        density = self.trial.prior if arm is None else (own.density if own else None)
        if density is None:
            arms = self.trial.arms if arm is None else [self.trial.arms[self._index(arm)]]
            reason = "is improper" if any(model.is_improper for model in arms) else "depends on the current data"
            raise refusal(self.plan.main.at, f"this prior {reason}, so it has no distribution before the data")
        return self._distribution(density, arm)

    @quiet
    def posterior(self, *, arm: str | None = None, **data: Any) -> Distribution:
        """Over all the data at once. They are shaped like a scenario, with arrays for numbers."""
        batch, shape = batch_of(self.trial, data)
        size = max(len(value) if getattr(value, "ndim", 0) else 1 for own in batch for value in own.values())
        outcome = self.trial.outcome(batch, size)
        return self._distribution(
            outcome.density if arm is None else outcome.arms[self._index(arm)].density, arm, shape
        )

    @cached_property
    @quiet
    def _analysis(self) -> Json:
        from borrowspec.analysis.analyze import analyse

        return _worded(analyse(self.plan, self.trial, self.alternatives))

    def analyze(self, data: Source | None = None) -> Output:
        return Output(self.with_data(data)._analysis)

    @cached_property
    @quiet
    def _design(self) -> Json:
        from borrowspec.design.characteristics import design

        return _worded(design(self.plan, self.trial, self.alternatives))

    def design(self) -> Output:
        return Output(self._design)

    def audit(
        self, claims: Source | None = None, data: Source | None = None, *, seconds: float | None = None
    ) -> Output:
        """Proves the derivation, recomputes its numbers and judges claims. `seconds` limits the processor time."""
        return Output(to_json(self.with_data(data).findings(claims, seconds)))

    @quiet
    def findings(self, claims: Source | None, seconds: float | None) -> "Findings":
        """What `audit` gives, as a typed result."""
        from borrowspec.audit.layers import audit

        stated = None if claims is None else document_of(claims, "claims")

        def compute() -> Json:
            return self._analysis | ({"design": self._design} if self.plan.main.design else {})

        return audit(self.plan, [self.trial, *self.alternatives.values()], compute, stated, seconds)

    def report(
        self,
        path: str | PathLike[str],
        data: Source | None = None,
        *,
        sections: str | Iterable[str] | None = None,
        digits: int = 4,
        templates: str | PathLike[str] | None = None,
        tables: str | PathLike[str] | None = None,
        reference_doc: str | PathLike[str] | None = None,
        fonts: Iterable[str | PathLike[str]] = (),
        pandoc: str | PathLike[str] | None = None,
    ) -> Path:
        """Writes the plan, or with real data the results, in the format that the path's ending names."""
        from borrowspec.presentation.report.context import Context
        from borrowspec.presentation.report.options import Options, section_names
        from borrowspec.presentation.report.writing import write_report

        templates, tables, reference_doc, pandoc = (
            None if own is None else Path(own) for own in (templates, tables, reference_doc, pandoc)
        )
        options = Options(
            section_names(sections), digits, templates, tables, reference_doc, tuple(map(Path, fonts)), pandoc
        )
        model = self.with_data(data)
        context = Context(
            model.plan,
            model.trial,
            model.alternatives,
            options,
            analyse=lambda: model._analysis,
            operate=lambda: model._design,
            derive=lambda: model.derivation,
        )
        write_report(Path(path), context, model.inputs)
        return Path(path)

    @quiet
    def export(self, to: str, path: str | PathLike[str] | None = None, *, arm: str | None = None) -> str:
        """The analysis as a script in base R (`r`), or a prior as RBesT's JSON (`rbest`); saved, given a path."""
        from borrowspec.export.exporting import exported
        from borrowspec.output import write_whole

        index = None if arm is None else self._index(arm)
        text = exported(self.plan, self.trial, self.alternatives, to, index, self.has_data)
        if path is not None:
            write_whole(Path(path), text.encode("ascii"), self.inputs)
        return text

    @quiet
    def diff(self, new: "Model") -> Output:
        """What changes from this spec to an amended one, in the model and in its numbers."""
        from borrowspec.presentation.amendments.changes import changes
        from borrowspec.presentation.amendments.effects import effects

        found = changes(*((own.plan, own.trial, own.alternatives) for own in (self, new)))
        numbers = ((own._analysis, own._design if own.plan.main.design else None) for own in (self, new))
        fingerprints = {"old": self.fingerprint, "new": new.fingerprint}
        return Output({"fingerprints": fingerprints, "changes": found, "effects": effects(*numbers) if found else []})


def load(
    source: Source, *, data: Source | None = None, constants: Mapping[str, Any] | None = None, expect: str | None = None
) -> Model:
    """Reads and checks a spec, from a path or a dict.

    `data` are the real data, `constants` override the spec's, and `expect` is the fingerprint that it must have.
    """
    overrides = {name: str(value) for name, value in (constants or {}).items()}
    model = Model(load_checked(source, overrides, data), path_of(source), path_of(data))
    signed = "".join((expect or "").lower().split())
    if expect is not None and len(signed) < 12:
        raise refusal(Location(f"--expect {expect}"), "give at least the first 12 characters of the fingerprint")
    if not model.fingerprint.startswith(signed):
        change = f"the spec has changed: its fingerprint is {model.fingerprint}, not {signed}"
        raise refusal(model.plan.main.at, f"{change}; use the signed spec, or see what changed with 'borrowspec diff'")
    return model
