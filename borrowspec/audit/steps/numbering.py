"""Goes through the equations of the full report in order, and gives each its number and its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from borrowspec.analysis.derivation import PrintedStep, StepOutline, ordinary_trials
from borrowspec.audit.findings import IdentityFinding, StepFinding, UncheckedValue
from borrowspec.audit.steps.finding import Verdict
from borrowspec.audit.steps.measures import measures_of
from borrowspec.audit.steps.protocols.verdicts import ProtocolData, ProtocolExaminer
from borrowspec.audit.steps.verdicts import MOST_SUBJECTS, Examiner, evenly_spread
from borrowspec.audit.typesetting.proofreading import Proofreader
from borrowspec.graph.derivation import Derivation, Step
from borrowspec.graph.derivation.blocks import Statement
from borrowspec.graph.derivation.steps.protocols.order import ProtocolDerivation
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.results.analysis import ModelResult
from borrowspec.results.protocols.analysis import ProtocolAnalysis, ProtocolModel
from borrowspec.results.serialise import Json

_MOST_IN_TEXT = 2 * MOST_SUBJECTS
"""Of the formulas in one step's sentences and tables, so many are evaluated, evenly spread."""


@dataclass
class StepsAudit:
    """The findings on all that the derivation prints."""

    steps: list[StepFinding] = field(default_factory=list)
    """One for each numbered equation."""
    identities: list[IdentityFinding] = field(default_factory=list)
    """For the formulas that have no number."""
    not_checked: list[UncheckedValue] = field(default_factory=list)

    def add_equation(self, name: str, alternative: str | None, verdict: Verdict, subjects: int = 0) -> None:
        """`subjects` is the number of components that it is about."""
        number = len(self.steps) + 1
        sample = f"{MOST_SUBJECTS} of {subjects:,} components, evenly spread" if subjects > MOST_SUBJECTS else None
        finding = StepFinding(
            equation=number,
            step=name,
            alternative=alternative,
            verdict=verdict.verdict,
            sample=sample,
            failure=verdict.failure,
        )
        self.steps.append(finding)
        if verdict.reason:
            self.not_checked.append(UncheckedValue(f"equation ({number})", verdict.reason, decisive=True))

    def add_unnumbered(self, name: str, verdicts: Sequence[Verdict]) -> None:
        """Formulas that are judged together. They count as tested if they were evaluated."""
        failure = next((verdict.failure for verdict in verdicts if verdict.failure), None)
        reason = next((verdict.reason for verdict in verdicts if verdict.reason), None)
        if failure:
            self.identities.append(IdentityFinding(name, "failed", failure))
        elif reason:
            self.not_checked.append(UncheckedValue(name[0].lower() + name[1:], reason, decisive=True))
        elif verdicts:
            is_proved = all(verdict.verdict in ("proved", "definition") for verdict in verdicts)
            self.identities.append(IdentityFinding(name, "proved" if is_proved else "tested", None))


def in_text(step: Step) -> list[Statement]:
    """What a step claims in its sentences and tables, but for the algebra that is among its `identities`."""
    displayed = {display.statement for display in step.displays}
    statements = [statement for statement in step.statements if statement not in displayed]
    in_numbers = [statement for statement in statements if statement.where is None]
    return evenly_spread(in_numbers, _MOST_IN_TEXT) + [statement for statement in statements if statement.is_notation]


def checked_statements(derivation: Derivation) -> Iterator[Statement]:
    for step in derivation:
        yield from (display.statement for display in step.displays)
        yield from in_text(step)


def _examined(
    trial: Trial | ProtocolTrial,
    derivation: Derivation,
    result: ProtocolModel | None,
    deadline: float,
    design: Json | None,
) -> Examiner:
    """Only several arms or groups need their `result`."""
    examiner: Examiner
    if isinstance(trial, Trial):
        examiner = Examiner(trial, derivation, deadline, design)
    else:
        assert isinstance(derivation, ProtocolDerivation)
        assert result is not None
        data = ProtocolData(trial, derivation, result, deadline)
        examiner = ProtocolExaminer(trial, derivation, data, deadline, design)
    for statement in checked_statements(derivation):
        examiner.examine(statement)
    return examiner


def _where(printed: PrintedStep) -> str:
    of_model = f" for the alternative '{printed.alternative}'" if printed.alternative else ""
    return f"“{printed.step.title}”{of_model}"


def _add_step(audit: StepsAudit, printed: PrintedStep, examiner: Examiner, proofreader: Proofreader) -> None:
    """An equation fails if it is wrong, or if its LaTeX says something else."""
    step = printed.step
    for display in step.displays:
        statement = display.statement
        verdict = examiner.verdict(statement)
        if misprint := proofreader.failure_of(display, step.notation):
            verdict = Verdict("failed", misprint)
        subjects = 0 if statement.where is not None else len(statement.subjects)
        audit.add_equation(step.name, printed.alternative, verdict, subjects)
    verdicts = list(map(examiner.verdict, in_text(step)))
    if misprint := proofreader.failure_in_text(step):
        verdicts.append(Verdict("failed", misprint))
    audit.add_unnumbered(f"The formulas in the text of {_where(printed)}", verdicts)


def _proofreader(trial: Trial | ProtocolTrial, derivation: Derivation) -> Proofreader:
    return Proofreader(derivation, [arm for ordinary in ordinary_trials(trial) for arm in ordinary.reduced])


def check_steps(
    outline: StepOutline, result: ModelResult | ProtocolAnalysis, deadline: float, design: Json | None = None
) -> StepsAudit:
    """`result` is that of the main model, or with several arms or groups that of all the models.

    `deadline` is in processor time, and `design` is any output of `design`.
    """
    results: dict[str | None, ProtocolModel] = {}
    if isinstance(result, ProtocolAnalysis):
        results = dict([(None, result.main), *result.alternatives.items()])
    examiners: dict[str | None, Examiner] = {
        None: _examined(outline.trial, outline.main, results.get(None), deadline, design)
    }
    for name, derivation in outline.derivations.items():
        of_alternative = design["alternatives"].get(name) if design else None
        examiners[name] = _examined(outline.alternatives[name], derivation, results.get(name), deadline, of_alternative)

    proofreaders: dict[str | None, Proofreader] = {None: _proofreader(outline.trial, outline.main)}
    for name, derivation in outline.derivations.items():
        proofreaders[name] = _proofreader(outline.alternatives[name], derivation)

    audit, printed_steps = StepsAudit(), list(outline.in_order())
    for printed in printed_steps:
        _add_step(audit, printed, examiners[printed.alternative], proofreaders[printed.alternative])
    if isinstance(outline.trial, Trial) and isinstance(result, ModelResult):
        for measure in measures_of(outline.trial, result):
            audit.add_equation(measure.name, None, measure.verdict())

    # The report prints a step once, and it must then hold for the alternatives that need it too.
    for name, derivation in outline.derivations.items():
        printed_names = {printed.step.name for printed in printed_steps if printed.alternative == name}
        shared = [step for step in derivation if step.name not in printed_names]
        verdicts = [examiners[name].verdict(display.statement) for step in shared for display in step.displays]
        audit.add_unnumbered(f"The steps that the alternative '{name}' shares with an earlier model", verdicts)
    return audit
