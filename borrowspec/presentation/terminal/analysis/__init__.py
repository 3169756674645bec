"""What `analyze` prints."""

from collections.abc import Mapping

from borrowspec.expressions.environment import quiet
from borrowspec.inference.trial import Trial
from borrowspec.presentation.diagnostics import message
from borrowspec.presentation.tables.outcome import outcome_table
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.analysis.borrowing import show_borrowing
from borrowspec.presentation.terminal.analysis.comparisons import show_alternatives, show_map, show_sensitivity
from borrowspec.presentation.terminal.analysis.priors import show_priors
from borrowspec.presentation.terminal.analysis.scenarios import show_scenarios
from borrowspec.presentation.terminal.analysis.view import NUMBERS, ModelView
from borrowspec.presentation.terminal.elicited import show_elicited
from borrowspec.results.analysis import AnalysisResult, ModelResult
from borrowspec.results.protocols.analysis import ProtocolAnalysis, ProtocolModel
from borrowspec.spec.plan import Plan


def _model_messages(result: ModelResult | ProtocolModel) -> list[str]:
    """The model's diagnostics, then each scenario's further ones after its name."""
    general = list(map(message, result.diagnostics))
    particular = []
    for name, scenario in result.results.items():
        particular += [f"{name}: {text}" for text in map(message, scenario.diagnostics) if text not in general]
    return general + particular


def analysis_messages(analysis: AnalysisResult | ProtocolAnalysis) -> list[str]:
    """The main model's diagnostics, then each alternative's further ones after its name."""
    main = _model_messages(analysis.main)
    further = []
    for name, result in analysis.alternatives.items():
        further += [f"{name}, {text}" for text in _model_messages(result) if text not in main]
    return main + further


@quiet
def show_analysis(
    analysis: AnalysisResult, plan: Plan, trial: Trial, others: Mapping[str, Trial], everything: bool
) -> None:
    """`others` are the alternatives' trials. With `everything`, or with no data to compare, each is shown in full."""
    main = ModelView(trial, analysis.main)
    alternatives = {name: ModelView(others[name], result) for name, result in analysis.alternatives.items()}
    console.opening(plan, "" if main.scenarios else "There are no data to analyse: add 'scenarios', or give --data.")
    if observed := analysis.main.results.get("observed"):
        console.show(outcome_table(trial, observed, NUMBERS), "The real data at a glance")
    show_scenarios(main)
    show_priors(main)
    shown = analysis.alternatives if everything or not main.scenarios else {}
    show_elicited((trial, analysis.main), {name: (others[name], result) for name, result in shown.items()}, NUMBERS)
    show_borrowing(main, everything)
    show_alternatives(main, alternatives)
    for constant, points in analysis.sensitivity.items():
        show_sensitivity(main, constant, points)
    if analysis.sensitivity_map:
        show_map(main, analysis.sensitivity_map)
    if everything or not main.scenarios:
        for name, alternative in alternatives.items():
            console.heading(f"== Alternative {name} ==")
            show_scenarios(alternative)
            show_priors(alternative)
    console.diagnostics(analysis_messages(analysis))
