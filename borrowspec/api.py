"""The public object."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from borrowspec.answers.distributions import Posterior, Prior
from borrowspec.answers.outputs import AnalysisOutput, AuditOutput, DesignOutput, DiffOutput
from borrowspec.errors import Location, refusal
from borrowspec.expressions.environment import quiet
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.kinds import AnyKind, kind_of
from borrowspec.kinds.kind import Choice
from borrowspec.loading.arrays import numbers_in
from borrowspec.loading.data import GivenData
from borrowspec.loading.origins import Kept, Origin, Source, document_of
from borrowspec.loading.sources import checked, load_checked, with_design
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.results.serialise import Json
from borrowspec.spec.approvals import LEAST_FINGERPRINT
from borrowspec.spec.document import is_frame, is_missing

if TYPE_CHECKING:
    from borrowspec.audit.findings import Findings
    from borrowspec.graph.derivation import Derivation
    from borrowspec.presentation.report.options import Options
    from borrowspec.results.analysis import AnalysisResult
    from borrowspec.results.design import DesignResult


def _optional_path(path: str | PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path)


def _options(
    sections: tuple[str, ...],
    digits: int = 4,
    templates: str | PathLike[str] | None = None,
    tables: str | PathLike[str] | None = None,
    reference_doc: str | PathLike[str] | None = None,
    fonts: Iterable[str | PathLike[str]] = (),
    pandoc: str | PathLike[str] | None = None,
) -> "Options":
    from borrowspec.presentation.report.options import Options

    return Options(
        sections,
        digits,
        _optional_path(templates),
        _optional_path(tables),
        _optional_path(reference_doc),
        tuple(map(Path, fonts)),
        _optional_path(pandoc),
    )


class Model:
    """A checked spec, with real data if they were given. `load` makes one. It never reads its sources again."""

    def __init__(self, kind: AnyKind) -> None:
        self.kind = kind
        """Does whatever depends on the kind of trial."""
        loaded = kind.loaded
        self.plan = loaded.plan
        self.protocol = loaded.main if isinstance(loaded.main, ProtocolTrial) else None
        """The main model, if the spec has several arms or has groups. There is then no `trial`."""
        self.alternatives = self.kind.alternatives
        self.overrides = loaded.plan.overrides
        self.has_data = loaded.plan is not loaded.spec

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.kind,)

    def __repr__(self) -> str:
        title = self.plan.main.title or ""
        return f"<borrowspec model {title!r}, fingerprint {self.fingerprint[:LEAST_FINGERPRINT]}>"

    def _repr_html_(self) -> str:
        """What `check` prints."""
        from borrowspec.presentation.notebook.html import page

        return page(lambda: self.kind.show_check(Path(self._name)))

    @property
    def _name(self) -> str:
        path = self.kind.loaded.origin.spec.path
        return path.name if path else "spec"

    @property
    def trial(self) -> Trial:
        """The main model of one parameter or of two arms. What needs one is refused for any other spec."""
        if self.protocol:
            protocol = self.protocol.protocol
            raise refusal(protocol.at, f"this is not available for a trial with several {protocol.roster.kind}s")
        return self.kind.first

    @property
    def fingerprint(self) -> str:
        return self.plan.fingerprint

    @property
    def inputs(self) -> list[Path]:
        """Every file that was read, none of which any output may replace."""
        origin = self.kind.loaded.origin
        sources = (source.path for source in (origin.spec, origin.data) if source)
        return [Path(file) for file in (*sources, *self.plan.files) if file]

    def with_data(self, data: Source | None) -> "Model":
        """The same spec, with these real data as the result named `observed`."""
        if data is None:
            return self
        loaded = self.kind.loaded
        return Model(kind_of(checked(replace(loaded.origin, data=Kept(data)), loaded.spec)))

    @property
    def prior(self) -> Prior:
        """With two arms, the induced prior of their contrast."""
        return self.prior_of(None)

    @property
    def derivation(self) -> "Derivation":
        """The named steps from the prior and the likelihood to the posterior."""
        return self.kind.derivation

    @quiet
    def prior_of(self, arm: str | None = None, *, comparison: str | None = None, group: str | None = None) -> Prior:
        """The prior of one arm's parameter, or else that of the parameter that is decided on.

        With several arms that is the contrast of one `comparison`, which is named by its arm. With groups, name
        the `group`.
        """
        return Prior(self.kind, Choice(arm, comparison, group))

    @quiet
    def posterior(
        self, *, arm: str | None = None, comparison: str | None = None, group: str | None = None, **data: Any
    ) -> Posterior:
        """Over all the data at once. They are shaped like a scenario, with arrays for numbers."""
        given = GivenData(data, takes_arrays=not self.plan.main.arms[0].sampling.baseline)
        return Posterior(self.kind, Choice(arm, comparison, group), given)

    @property
    def results(self) -> "AnalysisResult | Any":
        """What `analyze` gives, typed: an `AnalysisResult`, or with several arms or groups a `ProtocolAnalysis`."""
        return self.kind.results

    @property
    def design_results(self) -> "DesignResult | Any":
        """What `design` gives, typed: a `DesignResult`, or with several arms or groups a `ProtocolDesign`."""
        return self.kind.design_results

    protocol_results, protocol_design_results = results, design_results

    def analyze(self, data: Source | None = None, *, leave_out: bool = False) -> AnalysisOutput:
        """The prior, and the results of each scenario and of any real data.

        `leave_out` adds each meta-analysis with each of its studies left out in turn.
        """
        return AnalysisOutput(self.with_data(data).kind, leave_out)

    def design(self, truth: Any = None, metrics: Iterable[str] | None = None) -> DesignOutput:
        """The operating characteristics. `truth` and `metrics` stand in place of those keys of the spec's `design`."""
        if is_frame(truth):
            truth = [dict(zip(truth.columns, row, strict=True)) for row in truth.to_numpy()]
        if isinstance(metrics, Iterable) and not isinstance(metrics, str):
            metrics = list(metrics)
        changes = {key: value for key, value in (("truth", truth), ("metrics", metrics)) if value is not None}
        return DesignOutput(kind_of(with_design(self.kind.loaded, changes)) if changes else self.kind)

    def audit(
        self, claims: Source | None = None, data: Source | None = None, *, seconds: float | None = None
    ) -> AuditOutput:
        """Proves the derivation, recomputes its numbers and judges claims. `seconds` limits the processor time."""
        return AuditOutput(self.with_data(data).findings(claims, seconds))

    @quiet
    def findings(self, claims: Source | None, seconds: float | None) -> "Findings":
        """What `audit` gives, as a typed result."""
        from borrowspec.audit.layers import audit, has_short_histories

        stated = None
        if claims is not None:
            from borrowspec.audit.claims.tables import is_table, table_document

            stated = table_document(claims, self.plan) if is_table(claims) else document_of(claims, "claims")

        def compute() -> tuple[Any, Json]:
            results = self.results
            design = {"design": self.design().to_dict()} if self.plan.main.design else {}
            return results, worded_json(results, has_short_histories(worded_json(results))) | design

        trials = [self.kind.main, *self.alternatives.values()]
        return audit(self.plan, trials, compute, stated, seconds)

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
        """Writes the plan, or with real data the results, in the format that the path's ending names.

        Data at a look get the short report for a monitoring committee, unless `sections` names others or is "all".
        """
        from borrowspec.presentation.report.options import section_names
        from borrowspec.presentation.report.writing import write_report

        model = self.with_data(data)
        observed = model.plan.main.scenarios.get("observed")
        names = section_names(sections, at_look=observed is not None and observed.look is not None)
        options = _options(names, digits, templates, tables, reference_doc, fonts, pandoc)
        write_report(Path(path), model.kind.context(options), model.inputs)
        return Path(path)

    @quiet
    def export(self, to: str, path: str | PathLike[str] | None = None, *, arm: str | None = None) -> str:
        """The analysis as a script in base R (`r`), or a prior as RBesT's JSON (`rbest`); saved, given a path."""
        from borrowspec.export.exporting import exported
        from borrowspec.output import write_whole

        text = exported(self.plan, self.kind.main, self.alternatives, to, arm, self.has_data)
        if path is not None:
            write_whole(Path(path), text.encode("ascii"), self.inputs)
        return text

    def diff(
        self, new: "Model | Source", data: Source | None = None, path: str | PathLike[str] | None = None, **options: Any
    ) -> DiffOutput:
        """What changes from this spec to an amended one: in the model, in its numbers, and on any real data.

        Given a path, the amendment is also written as a document. `options` are those of `report`, but for `sections`.
        """
        from borrowspec.presentation.amendments import amendment_of
        from borrowspec.presentation.report.options import SECTIONS

        new = new if isinstance(new, Model) else load(new)
        chosen = _options(SECTIONS, **options)
        chosen.check_for_path(_optional_path(path))
        amendment = amendment_of(self, new, data)
        if path is not None:
            from borrowspec.presentation.report.amendment import write_amendment

            write_amendment(Path(path), amendment, chosen)
        return DiffOutput(amendment, self._name, new._name)


def _require_fingerprint(model: Model, expect: str) -> None:
    """Refuses a spec whose fingerprint does not start as expected. Case and spaces do not count."""
    signed = "".join(expect.lower().split())
    if len(signed) < LEAST_FINGERPRINT:
        advice = f"give at least the first {LEAST_FINGERPRINT} characters of the fingerprint"
        raise refusal(Location(f"--expect {expect}"), advice)
    if not model.fingerprint.startswith(signed):
        change = f"the spec has changed: its fingerprint is {model.fingerprint}, not {signed}"
        raise refusal(model.plan.main.at, f"{change}; use the signed spec, or see what changed with 'borrowspec diff'")


def _constant(name: str, value: Any) -> str:
    """As `--set` would have it typed. A missing value is refused."""
    if is_missing(value) or isinstance(value, np.floating | np.ndarray):
        numbers_in(value, f"constants.{name}")
    return str(value)


def load(
    source: Source, *, data: Source | None = None, constants: Mapping[str, Any] | None = None, expect: str | None = None
) -> Model:
    """Reads and checks a spec, from a path or a dict.

    `data` are the real data, `constants` override the spec's, and `expect` is the fingerprint that it must have.
    """
    overrides = {name: _constant(name, value) for name, value in (constants or {}).items()}
    model = Model(kind_of(load_checked(Origin(Kept(source), overrides, None if data is None else Kept(data)))))
    if expect is not None:
        _require_fingerprint(model, expect)
    return model
