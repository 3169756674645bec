"""Puts a script together: the general functions, the families and likelihoods, the trials, and what is printed."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

from borrowspec.errors import refusal
from borrowspec.export.r.declarations import Declarations
from borrowspec.export.r.designs import MAIN_TRIAL, DesignPrinter, why_left_out
from borrowspec.export.r.printer import AS_TYPED, Printer, call, string
from borrowspec.export.r.tables import holds_patients
from borrowspec.export.r.trials import TrialPrinter
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.model import ArmGraph
from borrowspec.inference.trial import Trial
from borrowspec.spec.elicitations import elicited_in
from borrowspec.spec.plan import Analysis, Plan
from borrowspec.spec.planned_arms import has_two_groups
from borrowspec.spec.planned_rules import DeclaredForecast, DeclaredLook, DeclaredMean

_HEADER = """\
# Written by borrowspec for the spec with the fingerprint
# {fingerprint}
#
# Run it with Rscript; it needs no package. It prints each result under its path in `borrowspec analyze --json`,
# and leaves them in the named vector `results`. A mean that does not exist is NA.
# It does not compute intervals, measures of borrowing, sensitivity, or the prediction for data with `interim: true`.
# General functions come first, and the model starts at "The families and likelihoods".
# Names from the spec start with spec_.
"""

_ABOUT_PATIENTS = """\
# This script holds data on individual patients, without identifiers. Share it only as you would share their table.
"""

_ABOUT_FORECASTS = """\
# It predicts no success while a hyperparameter stands in a likelihood. That is NA here, and so is a decision that
# turns on it, even where borrowspec has a value.
"""

_ABOUT_DESIGN = """\
# The paths after "design." are those of `borrowspec design --json`, and are left in the vector `design_results`.
# If only some of the truths are listed here, design_points(model_trial()) gives them all.
# The range of a worst case is borrowspec's, and the script searches it for itself.
# The values of `solve` are borrowspec's. Each target is recomputed there, and at the neighbour that should miss it.
# Not computed: bias, MSE, coverage, width, boundaries, design priors and the automatic comparator.\
"""

_ALWAYS = ("basics", "scales", "integration", "graph", "distributions", "hyperparameters", "posteriors", "trials")
"""The files of the library that every script holds."""

_ACCURACY_WITH_COVARIATES = {"probability": "1e-4", "mean": "1e-3", "log_predictive": "1e-2"}
_ACCURACY_WITH_ROUGH_HISTORY = {"probability": "1e-5", "mean": "1e-4", "log_predictive": "1e-3"}


def r_script(plan: Plan, main: Trial, alternatives: Mapping[str, Trial]) -> str:
    """The script for a plan. Its analyses in numbers give only the ranges of worst cases and the values of `solve`."""
    printer = Printer()
    declarations = Declarations(printer)
    models = {"model": plan.main}
    paths = {"model": ""}
    design = DesignPrinter(main, printer)
    design.add_analysis(main, MAIN_TRIAL, "design")
    for number, (name, analysis) in enumerate(plan.alternatives.items(), 1):
        models[f"alternative_{number}"] = analysis
        paths[f"alternative_{number}"] = f"alternatives.{name}"
        design.add_analysis(alternatives[name], f"alternative_{number}_trial", f"design.alternatives.{name}")
    design.add_solutions()

    if not plan.main.scenarios and not design.calls:
        raise refusal(plan.main.at, f"{_why_nothing(plan.main)}; add 'scenarios', or give --data")
    trials = {name: TrialPrinter(analysis, declarations) for name, analysis in models.items()}
    functions = [f"{name}_trial <- {trial.function()}\n" for name, trial in trials.items()]
    arms = [arm for trial in trials.values() for arm in trial.graph.arms]
    library = library_files(list(models.values()), arms)
    ending = [*_results_section(models, paths), *_design_section(design)]
    return assembled(
        header_of(plan, [plan.main, *plan.alternatives.values()]), library, declarations, functions, ending
    )


def assembled(
    header: str, library: Sequence[str], declarations: Declarations, model: Sequence[str], ending: Sequence[str]
) -> str:
    """The whole script. `library` names the files of general functions, and `ending` has the lines that compute."""
    return "\n".join(
        [
            header,
            *((files(__package__) / "library" / f"{name}.R").read_text("ascii") for name in library),
            "# ---- The families and likelihoods ----",
            "# A family's density is exp(log_constant + log_kernel), in the coordinate u of its support.\n",
            AS_TYPED,
            *(f"{name} <- {text}\n" for name, text in declarations.definitions.items()),
            "# ---- The model ----\n",
            *model,
            *ending,
            "invisible(compiler::enableJIT(jit_level))\n",
        ]
    )


def _kinds_of_rule(analysis: Analysis) -> set[type]:
    """The classes of its criteria, and of those of its looks."""
    askers: list[Analysis | DeclaredLook] = [analysis, *analysis.looks]
    return {type(rule) for asker in askers for rule in asker.success + asker.futility}


def header_of(plan: Plan, analyses: Sequence[Analysis]) -> str:
    """For a script that holds these analyses."""
    header = _HEADER.format(fingerprint=plan.fingerprint)
    if any(analysis.nuisance and DeclaredForecast in _kinds_of_rule(analysis) for analysis in analyses):
        header += _ABOUT_FORECASTS
    if any(map(holds_patients, analyses)):
        header += _ABOUT_PATIENTS
    return header


def _why_nothing(analysis: Analysis) -> str:
    kind = why_left_out(analysis) if analysis.design else None
    nothing = "there is nothing for the R script to compute"
    return f"{nothing}, since it leaves out a design with {kind}" if kind else nothing


def _meta_analyses(arm: ArmGraph) -> Iterator[MetaAnalytic]:
    for interval in arm.baseline.intervals if arm.baseline else ():
        yield from _meta_analyses(interval.prior)
    priors = [arm.prior, *(moment.prior for moment in arm.moments.values()), *arm.shared.values()]
    yield from (node for prior in priors for node in prior.walk() if isinstance(node, MetaAnalytic))


def library_files(analyses: Sequence[Analysis], arms: Sequence[ArmGraph]) -> list[str]:
    """The files of general functions that a script needs for these analyses, which have these arms."""
    looks = [look for analysis in analyses for look in analysis.looks]
    rules = set().union(*map(_kinds_of_rule, analyses))
    designed = [analysis for analysis in analyses if analysis.design and not why_left_out(analysis)]
    has_design = bool(designed)
    has_baseline = any(arm.baseline for arm in arms)
    has_regression = has_baseline or any(arm.nuisance for arm in arms)
    has_shared = any(arm.shared for arm in arms)
    has_rows = any(analysis.has_rows for analysis in analyses)
    has_forecast = DeclaredForecast in rules
    is_resized = any(look.resize for look in looks)
    histories = [node.analysis for arm in arms for node in _meta_analyses(arm)]
    needed = {
        "elicited": any(map(elicited_in, analyses)),
        "meta_analysis": histories,
        "meta_regression": not all(history.is_plain for history in histories),
        "regression": has_regression,
        "covariates": any(arm.coefficients for arm in arms),
        "hazards": has_baseline,
        "peaks": has_shared or has_rows,
        "rows": has_rows,
        "nuisance/lattices": has_shared,
        "nuisance/joint": has_shared,
        "means": DeclaredMean in rules,
        "verdicts": has_design or looks,
        "design": has_design,
        "nuisance/design": any(analysis.nuisance for analysis in designed),
        "worst_case": has_design and has_two_groups(arm.sampling for arm in analyses[0].arms),
        "looks/looks": looks,
        "looks/axes": has_forecast or (has_design and looks),
        "looks/forecasts": has_forecast,
        "looks/regression_forecasts": has_forecast and has_regression,
        "looks/effective_sizes": is_resized,
        "looks/resizing": is_resized,
        "looks/stopping": has_design and looks,
    }
    return [*_ALWAYS, *(name for name, is_needed in needed.items() if is_needed)]


def _results_section(models: Mapping[str, Analysis], paths: Mapping[str, str]) -> list[str]:
    """`models` are by their names in R, and `paths` say where each one's results stand in the JSON."""
    lines = ["# ---- The results ----\n"]
    calls = []
    for name, analysis in models.items():
        if not analysis.scenarios:
            continue
        lines.append(f"{name} <- function() analysis_results({name}_trial())")
        has_covariates = any(arm.sampling.covariates for arm in analysis.arms)
        accuracy = _ACCURACY_WITH_ROUGH_HISTORY if analysis.has_rough_history else {}
        results = call("converged", name, **(_ACCURACY_WITH_COVARIATES if has_covariates else accuracy))
        calls.append(call("under", string(paths[name]), results) if paths[name] else results)
    lines += [f"results <- {call('c', *calls)}", "print_results(results)\n"]
    at_looks = []
    for name, analysis in models.items():
        for key, scenario in analysis.scenarios.items():
            if scenario.look is not None:
                at_looks.append(call("decision_at", "results", string(f"{paths[name]}.results.{key}".lstrip("."))))
    if at_looks:
        lines += [f"decisions <- {call('c', *at_looks)}", "print_results(decisions)\n"]
    return lines


def _design_section(design: DesignPrinter) -> list[str]:
    """Only its comments, if the design has nothing to compute."""
    if not design.calls:
        return [*design.comments, ""] if design.comments else []
    results = f"design_results <- {call('c', *design.calls)}"
    return ["# ---- The design ----", _ABOUT_DESIGN, *design.comments, "", results, "print_results(design_results)\n"]
