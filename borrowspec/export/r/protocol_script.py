"""Puts together the script for a trial with several arms or with groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from borrowspec.errors import refusal
from borrowspec.export.r.declarations import Declarations
from borrowspec.export.r.designs import comment_lines
from borrowspec.export.r.printer import Printer, call, string
from borrowspec.export.r.protocols import MOST_OUTCOMES, ProtocolPrinter
from borrowspec.export.r.script import assembled, header_of, library_files
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.spec.plan import Plan

_ABOUT_GROUPS = """\
# Of a group's components it gives only the posterior weights, and it analyses the groups neither alone nor pooled.
# It leaves out a hyperparameter's mean that has not settled when the other results have.
"""

_ABOUT_DESIGN = f"""\
# ---- The design ----
# The paths after "design." are those of `borrowspec design --json`, and are left in the vector `design_results`.
# They are sums over all the outcomes, even where borrowspec simulates. Without `points`, a call gives every truth.
# Not computed: bias, MSE, coverage, width, boundaries, the number of successes, the whole trial's size and power, the
# worst case, `solve`, design priors and the automatic comparator; nor a familywise error if benefit has no direction.
# Also left out: groups whose likely counts make more than {MOST_OUTCOMES:,} outcomes, and the metrics of all the arms
# together if the control has millions of likely paths through the looks.\
"""

Models = Mapping[str, ProtocolPrinter]
"""By the start of the paths of their results: nothing for the main model."""


def _library(models: Sequence[ProtocolPrinter]) -> list[str]:
    substudies = [substudy for model in models for substudy in model.substudies]
    analyses = [replace(substudy.analysis, design=None) for substudy in substudies]
    names = library_files(analyses, [arm for substudy in substudies for arm in substudy.graph.arms])
    has_control = models[0].protocol.has_control
    names.append("protocols/substudies")
    names += [
        f"protocols/{name}" for name in (["arms"] if has_control else ["lattice", "conditionals", "steps", "groups"])
    ]
    if any(model.has_design for model in models):
        names += ["verdicts", "design", "means", f"protocols/{models[0].kind}_design"]
        names += ["looks/looks", "looks/axes", "looks/stopping"] if has_control else []
    return list(dict.fromkeys(names))


def _under(path: str, values: str) -> str:
    return call("under", string(path), values) if path else values


def _results_section(models: Models) -> list[str]:
    lines, calls, decisions = ["# ---- The results ----\n"], [], []
    for path, model in models.items():
        if model.trial.first.analysis.scenarios:
            lines.append(f"{model.name} <- function() {model.results}")
            calls.append(_under(path, call("converged", model.name, **model.accuracy)))
        for judged in model.looks_judged():
            decisions.append(call("decision_at", "results", string(f"{path}.{judged}" if path else judged)))
    lines += [f"results <- {call('c', *calls)}", "print_results(results)\n"]
    if decisions:
        lines += [f"decisions <- {call('c', *decisions)}", "print_results(decisions)\n"]
    return lines


def _design_section(models: Models) -> list[str]:
    """Only its comments, if the design has nothing to compute."""
    comments, calls = [], []
    for start, model in models.items():
        path = f"design.{start}" if start else "design"
        if model.has_design:
            calls.append(_under(path, model.points()))
        elif model.trial.first.analysis.design:
            kind = model.why_left_out or "no 'truth'"
            comments += comment_lines(f"{string(path)} is left out: this script computes no design with {kind}.")
    if not calls:
        return [*comments, ""] if comments else []
    return [_ABOUT_DESIGN, *comments, "", f"design_results <- {call('c', *calls)}", "print_results(design_results)\n"]


def protocol_script(plan: Plan, main: ProtocolTrial, alternatives: Mapping[str, ProtocolTrial]) -> str:
    """The script for a plan. Its trials give only the direction of benefit, and which designs are within reach."""
    declarations = Declarations(Printer())
    models = {"": ProtocolPrinter(main, "model", declarations)}
    for number, (name, trial) in enumerate(alternatives.items(), 1):
        models[f"alternatives.{name}"] = ProtocolPrinter(trial, f"alternative_{number}", declarations)
    if not plan.main.scenarios and not any(model.has_design for model in models.values()):
        nothing = "there is nothing for the R script to compute"
        if plan.main.design and (kind := models[""].why_left_out):
            nothing += f", since it leaves out a design with {kind}"
        raise refusal(plan.main.at, f"{nothing}; add 'scenarios', or give --data")
    definitions = [line for model in models.values() for line in model.definitions()]
    header = header_of(plan, [substudy.analysis for model in models.values() for substudy in model.substudies])
    if not main.protocol.has_control:
        header += _ABOUT_GROUPS
    ending = [*_results_section(models), *_design_section(models)]
    return assembled(header, _library(list(models.values())), declarations, definitions, ending)
