"""Puts a script together: the general functions, the families and likelihoods, the trials, and what is printed."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from borrowspec.errors import refusal
from borrowspec.export.r.declarations import Declarations
from borrowspec.export.r.designs import points_call, solve_calls
from borrowspec.export.r.printer import AS_TYPED, Printer, call, string
from borrowspec.export.r.trials import TrialPrinter
from borrowspec.graph.model import ArmGraph
from borrowspec.graph.nodes import MetaAnalytic
from borrowspec.inference.trial import Trial
from borrowspec.spec.plan import Analysis, Plan

_HEADER = """\
# Written by borrowspec for the spec with the fingerprint
# {fingerprint}
#
# Run it with Rscript; it needs no package. It prints each result under its path in `borrowspec analyze --json`,
# and leaves them in the named vector `results`. A mean that does not exist is NA.
# General functions come first, and the model starts at "The families and likelihoods".
# Names from the spec start with spec_.
"""

_ABOUT_DESIGN = """\
# The paths after "design." are those of `borrowspec design --json`, and are left in the vector `design_results`.
# If only some of the truths are listed here, design_points(model_trial()) gives them all.
# The values of `solve` are borrowspec's. Each target is recomputed there, and at the neighbour that should miss it.\
"""

_ALWAYS = ("basics", "scales", "integration", "graph", "distributions", "hyperparameters", "posteriors", "trials")
"""The files of the library that every script holds."""

_ACCURACY_WITH_COVARIATES = {"probability": "1e-4", "mean": "1e-3", "log_predictive": "1e-2"}


def r_script(plan: Plan, main: Trial) -> str:
    """The script for a plan. `main` is its main model in numbers, which only gives the values of `solve`."""
    printer = Printer()
    declarations = Declarations(printer)
    models = {"model": plan.main}
    paths = {"model": ""}
    for number, (name, analysis) in enumerate(plan.alternatives.items(), 1):
        models[f"alternative_{number}"] = analysis
        paths[f"alternative_{number}"] = f"alternatives.{name}"

    design = _design_section(models, paths, main, printer)
    if not plan.main.scenarios and not design:
        raise refusal(plan.main.at, "there is nothing for the R script to compute; add 'scenarios', or give --data")
    trials = {name: TrialPrinter(analysis, declarations) for name, analysis in models.items()}
    functions = [f"{name}_trial <- {trial.function()}\n" for name, trial in trials.items()]
    arms = [arm for trial in trials.values() for arm in trial.graph.arms]
    return "\n".join(
        [
            _HEADER.format(fingerprint=plan.fingerprint),
            *_library(arms, has_design=plan.main.design is not None),
            "# ---- The families and likelihoods ----",
            "# A family's density is exp(log_constant + log_kernel), in the coordinate u of its support.\n",
            AS_TYPED,
            *(f"{name} <- {text}\n" for name, text in declarations.definitions.items()),
            "# ---- The model ----\n",
            *functions,
            *_results_section(models, paths),
            *design,
            "invisible(compiler::enableJIT(jit_level))\n",
        ]
    )


def _has_meta_analysis(arm: ArmGraph) -> bool:
    priors = [arm.prior, *(moment.prior for moment in arm.moments.values())]
    return any(isinstance(node, MetaAnalytic) for prior in priors for node in prior.walk())


def _library(arms: Sequence[ArmGraph], has_design: bool) -> list[str]:
    """The text of the general functions that a script with these arms needs."""
    needed = {
        "meta_analysis": any(map(_has_meta_analysis, arms)),
        "regression": any(arm.nuisance for arm in arms),
        "covariates": any(arm.coefficients for arm in arms),
        "design": has_design,
    }
    names = [*_ALWAYS, *(name for name, is_needed in needed.items() if is_needed)]
    return [(files(__package__) / "library" / f"{name}.R").read_text("ascii") for name in names]


def _results_section(models: Mapping[str, Analysis], paths: Mapping[str, str]) -> list[str]:
    """`models` are by their names in R, and `paths` say where each one's results stand in the JSON."""
    lines = ["# ---- The results ----\n"]
    calls = []
    for name, analysis in models.items():
        if not analysis.scenarios:
            continue
        lines.append(f"{name} <- function() analysis_results({name}_trial())")
        has_covariates = any(arm.sampling.covariates for arm in analysis.arms)
        results = call("converged", name, **(_ACCURACY_WITH_COVARIATES if has_covariates else {}))
        calls.append(call("under", string(paths[name]), results) if paths[name] else results)
    return [*lines, f"results <- {call('c', *calls)}", "print_results(results)\n"]


def _design_section(
    models: Mapping[str, Analysis], paths: Mapping[str, str], main: Trial, printer: Printer
) -> list[str]:
    """Empty if the design has no probability of success to compute."""
    calls = []
    for name, analysis in models.items():
        points = points_call(analysis, f"{name}_trial", f"design.{paths[name]}".rstrip("."))
        if points:
            calls.append(points)
    solutions, comments = solve_calls(main, "model_trial", printer)
    if not (calls or solutions):
        return []
    results = f"design_results <- {call('c', *calls, *solutions)}"
    return ["# ---- The design ----", _ABOUT_DESIGN, *comments, "", results, "print_results(design_results)\n"]
