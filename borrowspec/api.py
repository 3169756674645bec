"""The public object."""

import copy
import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from borrowspec.errors import Location, listing, refusal
from borrowspec.expressions.environment import quiet
from borrowspec.inference.distribution import Distribution
from borrowspec.inference.protocols.arms import ArmsPosterior, ComparisonTrial
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.loading.arms import batch_of_arms, chosen_arm
from borrowspec.loading.data import batch_of
from borrowspec.loading.groups import chosen_group, group_posterior
from borrowspec.loading.sources import Loaded, Source, checked, document_of, load_checked, path_of
from borrowspec.presentation.diagnostics import worded_json
from borrowspec.results.serialise import Json

if TYPE_CHECKING:
    from borrowspec.audit.findings import Findings
    from borrowspec.graph.derivation import Derivation
    from borrowspec.results.analysis import AnalysisResult
    from borrowspec.results.design import DesignResult
    from borrowspec.results.protocols.analysis import ProtocolAnalysis
    from borrowspec.results.protocols.design import ProtocolDesign


_LEAST_FINGERPRINT = 12
"""How many characters of a fingerprint identify a spec."""


def _optional_path(path: str | PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path)


class Output:
    """The result of a command. `to_dict` is its JSON, and `output["results"]` reaches into that."""

    def __init__(self, result: object, in_full: bool = False) -> None:
        self._result, self._in_full = result, in_full

    def to_dict(self) -> Json:
        return worded_json(self._result, self._in_full)

    @cached_property
    def _content(self) -> Json:
        return self.to_dict()

    def __getitem__(self, key: str) -> Any:
        return copy.deepcopy(self._content[key])

    def __repr__(self) -> str:
        return f"<borrowspec output with {listing(self._content, 'and')}>"


class Model:
    """A checked spec, with real data if they were given. `load` makes one. It never reads its sources again."""

    def __init__(self, loaded: Loaded, spec_file: Path | None, data_file: Path | None) -> None:
        self._spec = loaded.spec
        self._spec_file = spec_file
        self._data_file = data_file
        self.plan = loaded.plan
        self._main = loaded.main
        self.protocol = loaded.main if isinstance(loaded.main, ProtocolTrial) else None
        """The main model, if the spec has several arms or has groups. There is then no `trial`."""
        others = loaded.alternatives.items()
        self.alternatives = {name: trial for name, trial in others if isinstance(trial, Trial)}
        self.protocol_alternatives = {name: trial for name, trial in others if isinstance(trial, ProtocolTrial)}
        self.overrides = loaded.plan.overrides
        self.has_data = loaded.plan is not loaded.spec

    def __repr__(self) -> str:
        title = self.plan.main.title or ""
        return f"<borrowspec model {title!r}, fingerprint {self.fingerprint[:_LEAST_FINGERPRINT]}>"

    @property
    def trial(self) -> Trial:
        """The main model of one parameter or of two arms. What needs one is refused for any other spec."""
        if isinstance(self._main, ProtocolTrial):
            protocol = self._main.protocol
            raise refusal(protocol.at, f"this is not available for a trial with several {protocol.roster.kind}s")
        return self._main

    @property
    def fingerprint(self) -> str:
        return self.plan.fingerprint

    @property
    def inputs(self) -> list[Path]:
        """Every file that was read, none of which any output may replace."""
        return [Path(file) for file in (self._spec_file, self._data_file, *self.plan.files) if file]

    def with_data(self, data: Source | None) -> "Model":
        """The same spec, with these real data as the result named `observed`."""
        if data is None:
            return self
        return Model(checked(self._spec, data), self._spec_file, path_of(data))

    @property
    def _trials(self) -> list[Trial]:
        return [self.trial, *self.alternatives.values()]

    def _arm_index(self, arm: str) -> int:
        names = [declared.name for declared in self.plan.main.arms if declared.name]
        if arm not in names:
            raise refusal(Location("arm"), f"this model has no arm '{arm}'; it has {listing(names, 'and')}")
        return names.index(arm)

    def _chosen(self, arm: str | None, comparison: str | None, group: str | None = None) -> tuple[Trial, int | None]:
        """The trial that holds what is asked for, and the index of the arm in it; None for the parameter."""
        if self.protocol and not self.protocol.protocol.has_control:
            if arm is not None or comparison is not None:
                raise refusal(Location("group"), "this model has groups, and no arms; name one with 'group'")
            return self.protocol.substudies[chosen_group(self.protocol, group)], None
        if group is not None:
            raise refusal(Location("group"), "this model has no groups; leave 'group' out")
        if self.protocol and self.protocol.protocol.has_control:
            return chosen_arm(self.protocol.arms, arm, comparison)
        if comparison is not None:
            raise refusal(Location("comparison"), "this model does not compare several arms; leave 'comparison' out")
        return self.trial, None if arm is None else self._arm_index(arm)

    @property
    def prior(self) -> Distribution:
        """With two arms, the induced prior of their contrast."""
        return self.prior_of(None)

    @cached_property
    def derivation(self) -> "Derivation":
        """The named steps from the prior and the likelihood to the posterior."""
        from borrowspec.analysis.derivation import derivation_of, notation_of

        alternatives = self.protocol_alternatives or self.alternatives
        return derivation_of(self._main, notation_of([self._main, *alternatives.values()]))

    @quiet
    def prior_of(
        self, arm: str | None = None, *, comparison: str | None = None, group: str | None = None
    ) -> Distribution:
        """The prior of one arm's parameter, or else that of the parameter that is decided on.

        With several arms that is the contrast of one `comparison`, which is named by its arm. With groups, name
        the `group`.
        """
        trial, index = self._chosen(arm, comparison, group)
        if index is None:
            arms = trial.arms
            if trial.prior is not None:
                return Distribution(trial.prior, extent=trial.extent)
        else:
            arms, prior = [trial.arms[index]], trial.arm_priors[index]
            if prior is not None:
                return Distribution(prior.density)
        reason = "is improper" if any(model.is_improper for model in arms) else "depends on the current data"
        raise refusal(self.plan.main.at, f"this prior {reason}, so it has no distribution before the data")

    @quiet
    def posterior(
        self, *, arm: str | None = None, comparison: str | None = None, group: str | None = None, **data: Any
    ) -> Distribution:
        """Over all the data at once. They are shaped like a scenario, with arrays for numbers."""
        trial, index = self._chosen(arm, comparison, group)
        if self.protocol and group is not None:
            if "patients" not in data:
                return Distribution(*group_posterior(self.protocol, group, data), trial.extent)
            observed = self.with_data(data).protocol
            assert observed is not None
            return Distribution(observed.groups.posterior_of("observed").groups[group].density, (), trial.extent)
        shape: tuple[int, ...] = ()
        if not isinstance(trial, ComparisonTrial):
            batch, shape = batch_of(trial, data)
            posteriors = trial.posteriors(batch, math.prod(shape))
        elif "patients" in data:
            trial, _ = self.with_data(data)._chosen(arm, comparison)
            posteriors = trial.posteriors_of(trial.analysis.scenarios["observed"])
        else:
            of_arms, shape = batch_of_arms(trial.whole, data)
            posteriors = trial.part_of(ArmsPosterior(trial.whole, of_arms, math.prod(shape)))
        if index is None:
            return Distribution(posteriors.density, shape, trial.extent)
        return Distribution(posteriors.arms[index].density, shape)

    @cached_property
    @quiet
    def results(self) -> "AnalysisResult":
        """What `analyze` gives, as a typed result."""
        from borrowspec.analysis.analyze import analyse

        return analyse(self.plan, self.trial, self.alternatives)

    @cached_property
    @quiet
    def protocol_results(self) -> "ProtocolAnalysis":
        """The same for a spec with several arms or with groups."""
        from borrowspec.analysis.protocols.analyze import analyse_protocol

        assert self.protocol is not None
        return analyse_protocol(self.plan, self.protocol, self.protocol_alternatives)

    def analyze(self, data: Source | None = None, *, leave_out: bool = False) -> Output:
        """The prior, and the results of each scenario and of any real data.

        `leave_out` adds each meta-analysis with each of its studies left out in turn.
        """
        model = self.with_data(data)
        return Output(model.protocol_results if model.protocol else model.results, leave_out)

    @cached_property
    @quiet
    def design_results(self) -> "DesignResult":
        """What `design` gives, as a typed result."""
        from borrowspec.design.characteristics import design

        return design(self.plan, self.trial, self.alternatives)

    @cached_property
    @quiet
    def protocol_design_results(self) -> "ProtocolDesign":
        """The same for a spec with several arms or with groups."""
        from borrowspec.design.protocols.characteristics import protocol_design

        assert self.protocol is not None
        return protocol_design(self.plan, self.protocol, self.protocol_alternatives)

    def design(self) -> Output:
        """The operating characteristics."""
        return Output(self.protocol_design_results if self.protocol else self.design_results)

    def _outputs(self) -> tuple[Json, Json | None]:
        """The JSON of `analyze`, and that of `design` if the spec has one."""
        return worded_json(self.results), worded_json(self.design_results) if self.plan.main.design else None

    def audit(
        self, claims: Source | None = None, data: Source | None = None, *, seconds: float | None = None
    ) -> Output:
        """Proves the derivation, recomputes its numbers and judges claims. `seconds` limits the processor time."""
        return Output(self.with_data(data).findings(claims, seconds))

    @quiet
    def findings(self, claims: Source | None, seconds: float | None) -> "Findings":
        """What `audit` gives, as a typed result."""
        from borrowspec.audit.layers import audit, has_short_histories

        stated = None if claims is None else document_of(claims, "claims")

        def compute() -> "tuple[AnalysisResult | ProtocolAnalysis, Json]":
            results = self.protocol_results if self.protocol else self.results
            design = {"design": self.design().to_dict()} if self.plan.main.design else {}
            return results, worded_json(results, has_short_histories(worded_json(results))) | design

        trials = [self._main, *self.alternatives.values(), *self.protocol_alternatives.values()]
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
        from borrowspec.presentation.report.context import AnyContext, Context
        from borrowspec.presentation.report.options import Options, section_names
        from borrowspec.presentation.report.writing import write_report

        model = self.with_data(data)
        observed = model.plan.main.scenarios.get("observed")
        options = Options(
            section_names(sections, at_look=observed is not None and observed.look is not None),
            digits,
            _optional_path(templates),
            _optional_path(tables),
            _optional_path(reference_doc),
            tuple(map(Path, fonts)),
            _optional_path(pandoc),
        )
        context: AnyContext
        if model.protocol:
            from borrowspec.presentation.report.sections.protocols.context import ProtocolContext

            context = ProtocolContext(
                model.plan,
                model.protocol,
                model.protocol_alternatives,
                options,
                analyse=lambda: model.protocol_results,
                operate=lambda: model.protocol_design_results,
                derive=lambda: model.derivation,
            )
        else:
            context = Context(
                model.plan,
                model.trial,
                model.alternatives,
                options,
                analyse=lambda: model.results,
                operate=lambda: model.design_results,
                derive=lambda: model.derivation,
            )
        write_report(Path(path), context, model.inputs)
        return Path(path)

    @quiet
    def export(self, to: str, path: str | PathLike[str] | None = None, *, arm: str | None = None) -> str:
        """The analysis as a script in base R (`r`), or a prior as RBesT's JSON (`rbest`); saved, given a path."""
        from borrowspec.export.exporting import exported
        from borrowspec.output import write_whole

        alternatives = self.protocol_alternatives or self.alternatives
        text = exported(self.plan, self._main, alternatives, to, arm, self.has_data)
        if path is not None:
            write_whole(Path(path), text.encode("ascii"), self.inputs)
        return text

    def diff(self, new: "Model") -> Output:
        """What changes from this spec to an amended one, in the model and in its numbers."""
        from borrowspec.presentation.amendments import amendment_of

        return Output(amendment_of(self, new))


def _require_fingerprint(model: Model, expect: str) -> None:
    """Refuses a spec whose fingerprint does not start as expected. Case and spaces do not count."""
    signed = "".join(expect.lower().split())
    if len(signed) < _LEAST_FINGERPRINT:
        advice = f"give at least the first {_LEAST_FINGERPRINT} characters of the fingerprint"
        raise refusal(Location(f"--expect {expect}"), advice)
    if not model.fingerprint.startswith(signed):
        change = f"the spec has changed: its fingerprint is {model.fingerprint}, not {signed}"
        raise refusal(model.plan.main.at, f"{change}; use the signed spec, or see what changed with 'borrowspec diff'")


def load(
    source: Source, *, data: Source | None = None, constants: Mapping[str, Any] | None = None, expect: str | None = None
) -> Model:
    """Reads and checks a spec, from a path or a dict.

    `data` are the real data, `constants` override the spec's, and `expect` is the fingerprint that it must have.
    """
    overrides = {name: str(value) for name, value in (constants or {}).items()}
    model = Model(load_checked(source, overrides, data), path_of(source), path_of(data))
    if expect is not None:
        _require_fingerprint(model, expect)
    return model
