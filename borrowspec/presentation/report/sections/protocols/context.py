"""What the sections are built from, and the same as one substudy sees it."""

from dataclasses import replace
from functools import cached_property

from borrowspec.graph.derivation import Derivation
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.presentation.report.context import Context, Sources, Variables
from borrowspec.presentation.report.options import BUILT_IN
from borrowspec.presentation.report.prose import symbol_of
from borrowspec.presentation.tables.protocols.analysis import Findings, without_title
from borrowspec.presentation.words.protocols import CONTROL, member_noun, members, nouns
from borrowspec.results.analysis import AnalysisResult, ModelResult
from borrowspec.results.design import DesignResult
from borrowspec.results.priors import ArmBeforeData, PriorResult
from borrowspec.results.protocols.analysis import ProtocolAnalysis, ProtocolModel
from borrowspec.results.protocols.design import ProtocolDesign


def seen_by(name: str, trial: ProtocolTrial, model: ProtocolModel) -> ModelResult:
    """One substudy's part in a model's results, shaped as those of an ordinary trial."""
    own = model.substudies[name]
    nuisance = {symbol.name: model.prior.hyperparameters[symbol.name] for symbol in trial.first.analysis.nuisance}
    prior = replace(own.prior or PriorResult(probabilities={}, derived={}, criteria=()), hyperparameters=nuisance)
    roles = {"treatment": name, CONTROL: CONTROL} if trial.protocol.has_control else {}
    influence = model.influence
    if influence:
        influence = replace(
            influence, arms={role: influence.arms[arm] for role, arm in roles.items() if arm in influence.arms}
        )
    return ModelResult(
        prior=prior,
        arms={role: model.arms[arm] for role, arm in roles.items()} or {"": ArmBeforeData(own.prior)},
        results={scenario: result.substudies[name] for scenario, result in model.results.items()},
        influence=influence,
        inputs=own.inputs,
        diagnostics=model.diagnostics,
        is_main=influence is not None,
    )


class ProtocolContext(Sources[ProtocolTrial, ProtocolAnalysis, ProtocolDesign]):
    """Of a trial with several arms or with groups."""

    package = "borrowspec.presentation.report.sections.protocols"

    @property
    def trials(self) -> list[Trial]:
        return list(self.trial.substudies.values())

    def template_of(self, section: str) -> str:
        own = f"protocol_{section}.md.j2"
        return own if (BUILT_IN / own).is_file() else super().template_of(section)

    def findings(self, scenario: str) -> Findings:
        findings = Findings.of(self.trial, self.results, scenario, self.numbers)
        return replace(findings, without={}) if self.is_own_comparator else findings

    @property
    def is_own_comparator(self) -> bool:
        """Whether each group is analysed alone anyway, so that the comparator would repeat every number."""
        arm = self.plan.main.arms[0]
        return without_title(self.trial, self.alternatives) == "alone" and not (arm.hyperparameters or arm.nuisance)

    @property
    def vocabulary(self) -> Variables:
        """The words that every template needs."""
        return {
            "has_control": self.trial.protocol.has_control,
            "groups_borrow": not self.trial.protocol.has_control and bool(self.plan.main.arms[0].hyperparameters),
            "noun": nouns(self.trial)[0],
            "nouns": nouns(self.trial)[1],
            "member": member_noun(self.trial),
            "count": len(self.trial.substudies),
            "without": without_title(self.trial, self.alternatives),
            "symbol": symbol_of(self.plan.main.parameter.name),
        }

    def _results_of(self, name: str) -> AnalysisResult:
        whole = self.results
        main = seen_by(name, self.trial, whole.main)
        return AnalysisResult(
            fingerprint=whole.fingerprint, level=whole.level, main=main, sensitivity={}, alternatives={}
        )

    def _derivation_of(self, name: str) -> Derivation:
        """The steps about this arm are named as those about a treatment are, in place of any that are so named."""
        whole: Derivation = self.derivation
        model = []
        for step in whole.model:
            if self.trial.protocol.has_control and step.name.startswith(f"{name}/"):
                model.append(replace(step, name="treatment" + step.name.removeprefix(name)))
            elif not step.name.startswith("treatment/"):
                model.append(step)
        return Derivation(model, whole.working, whole.notation)

    def _view(self, name: str, trial: Trial) -> Context:
        def no_design() -> DesignResult:
            raise AssertionError("a substudy has no design of its own")

        return Context(
            replace(self.plan, main=trial.analysis),
            trial,
            {title: other.substudies.get(name, other.first) for title, other in self.alternatives.items()},
            self.options,
            analyse=lambda: self._results_of(name),
            operate=no_design,
            derive=lambda: self._derivation_of(name),
        )

    @cached_property
    def views(self) -> dict[str, Context]:
        """Each substudy as an ordinary trial, for the parts of other sections that hold for it."""
        return {name: self._view(name, trial) for name, trial in self.trial.substudies.items()}

    @property
    def first(self) -> Context:
        return next(iter(self.views.values()))

    @cached_property
    def members(self) -> dict[str, tuple[Context, int]]:
        """Each arm or group: a view that has it, and its position among that view's arms."""
        return {
            name: (self.first if position else self.views[name], position)
            for name, (_, position) in members(self.trial).items()
        }
