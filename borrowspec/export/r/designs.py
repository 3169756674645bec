"""Prints the calls that check a design: its points, its worst case, and the answer to each `solve`."""

import textwrap
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import sympy as sp

from borrowspec.design.solving.solutions import neighbour, solved
from borrowspec.design.worst_case.findings import has_worst_case
from borrowspec.design.worst_case.null_truths import NullTruths
from borrowspec.design.worst_case.ranges import ControlRange, control_range
from borrowspec.design.worst_case.search import WorstCaseSearch, truths_across
from borrowspec.errors import AccuracyError, SpecError, refusal
from borrowspec.export.r.printer import Printer, call, string, vector
from borrowspec.expressions.compiler import evaluate
from borrowspec.expressions.symbols import N, named
from borrowspec.graph.model import arm_graph
from borrowspec.inference.trial import Trial, constant_values
from borrowspec.likelihoods.sample_sd import SAMPLE_SD
from borrowspec.spec.design import count_truths
from borrowspec.spec.plan import Analysis, DeclaredTruths

MAIN_TRIAL = "model_trial"
"""The R function that gives the main model."""
MOST_POINTS = 12
"""The truths at which a script computes a design unasked."""
_MOST_COUNTS, _MOST_STANDARD_ERRORS = 300, 100
"""How far the control's outcome may move across the range in which a script searches for the worst case unasked."""
_COMMENT_WIDTH = 120


def why_left_out(analysis: Analysis) -> str | None:
    """The kind of trial, if the script does not compute its design."""
    sampling = analysis.arms[0].sampling
    if sampling.covariates:
        return "covariates"
    if sampling.group_likelihood.is_survival:
        return "survival times"
    if sampling.needs_rows:
        return "data that must be patients' rows"
    return _why_no_sample_design(analysis) if analysis.nuisance else None


def _why_no_sample_design(analysis: Analysis) -> str | None:
    """For a trial with an unknown sd."""
    if len(analysis.arms) > 1 or analysis.looks:
        return "an unknown sd, and two arms or looks"
    (arm,) = analysis.arms
    graph = arm_graph(arm)
    priors = [graph.prior, *graph.hyperpriors.values(), *(moment.prior for moment in graph.moments.values())]
    used = sp.Tuple(*graph.uncertain.values()).free_symbols.union(*(prior.symbols for prior in priors))
    if len(used & graph.shared.keys()) > 1:
        return "several nuisance parameters"
    if SAMPLE_SD in used:
        return "a prior that depends on the sample sd"
    if evaluate(arm.sampling.planned[N], constant_values(analysis)) < 2:
        return "an unknown sd, and fewer than two patients"
    return None


def listed_points(truths: DeclaredTruths) -> dict[str, str]:
    """The argument that chooses some of a design's points, evenly spread, if they are too many."""
    count = count_truths(truths)
    if count <= MOST_POINTS:
        return {}
    return {"points": vector(str(round(point)) for point in np.linspace(0, count - 1, MOST_POINTS))}


def comment_lines(text: str) -> list[str]:
    return textwrap.wrap(text, _COMMENT_WIDTH, initial_indent="# ", subsequent_indent="# ")


def _is_quick_to_search(trial: Trial, controls: ControlRange) -> bool:
    nulls = NullTruths(trial, [arm.planned for arm in trial.arms])
    *_, (means, variances) = nulls.outcome_moments(truths_across(trial, controls).groups[-1])
    if trial.arms[0].sampling.group_likelihood.is_normal:
        return bool(np.ptp(means) <= _MOST_STANDARD_ERRORS * np.sqrt(variances[0]))
    return bool(np.ptp(means) <= _MOST_COUNTS)


class DesignPrinter:
    """Collects R `calls`, which each give named numbers, and `comments` on what those leave out.

    The trials in numbers give only the ranges of the worst case, and the values that `solve` finds.
    """

    def __init__(self, main: Trial, printer: Printer) -> None:
        self.main = main
        self.entries = main.analysis.design.solve if main.analysis.design else {}
        self.r = printer
        self.calls: list[str] = []
        self.comments: list[str] = []

    def _comment(self, text: str) -> None:
        self.comments += comment_lines(text)

    def add_analysis(self, trial: Trial, function: str, path: str) -> None:
        """`function` is the name of the R function that gives the trial, and `path` that of its design's results."""
        design = trial.analysis.design
        if design is None:
            return
        kind = why_left_out(trial.analysis)
        if kind:
            self._comment(f"{string(path)} is left out: this script computes no design with {kind}.")
            return
        if design.truth and "success" in design.metrics:
            points = call("design_points", f"{function}()", **listed_points(design.truth))
            self.calls.append(call("under", string(path), points))
        try:
            controls = self._controls(trial, f"{function}()") if has_worst_case(trial) else None
        except (SpecError, AccuracyError):
            self._comment(f"{string(path)} has no worst case to check; `borrowspec design` says why.")
            return
        if controls:
            search = call("worst_case", f"{function}()", controls)
            self.calls.append(call("under", string(f"{path}.worst_case"), search))

    def _controls(self, trial: Trial, in_r: str) -> str | None:
        """R for the range in which to search for the worst case of a trial, which R knows as `in_r`; None without one.

        If that search would be slow, it is the one value at which borrowspec found the worst case.
        """
        controls = control_range(trial, self.main)
        if controls is None:
            return None
        whole = call("c", self.r(controls.low), self.r(controls.high))
        if _is_quick_to_search(trial, controls):
            return whole
        worst = self.r(WorstCaseSearch(trial, controls).result().truth["control"])
        self._comment("To save time, this worst case is recomputed only where borrowspec found it. The search is:")
        self.comments.append(f"#   worst_case({in_r}, {whole})")
        return call("c", worst, worst)

    def add_solutions(self) -> None:
        """Those of the main model, whose function in R takes the constants that are varied."""
        if why_left_out(self.main.analysis):
            return
        for name in self.entries:
            checks = []
            # The rest of the script is of use without a search that is refused.
            with suppress(SpecError, AccuracyError):
                solution = solved(self.main, self.entries[name])
                if solution.value is not None:
                    checks.append(self._checked(name, solution.value))
                beside = neighbour(self.main, self.entries[name], solution)
                if beside is not None:
                    checks.append(call("under", string("neighbour"), self._checked(name, beside)))
            if checks:
                self.calls.append(call("under", string(f"design.solve.{name}"), call("c", *checks)))
            else:
                self._comment(f"The solve {string(name)} has no value to check; `borrowspec design` says why.")

    def _constants(self, name: str, value: float) -> dict[str, float]:
        """An entry's constant at this value, and then the solution there of each entry that is `given` in turn."""
        solve = self.entries[name]
        constants = {solve.vary: value}
        while solve.given:
            solve = self.entries[solve.given]
            solution = solved(self.main.with_constants(constants), solve)
            if solution.value is None:
                raise refusal(solve.at, f"this entry has no solution where '{name}' has the value {value}")
            constants[solve.vary] = solution.value
        return constants

    def _checked(self, name: str, value: float) -> str:
        """R for what an entry achieves at one value, and for the same of the entry that it is `given`."""
        constants = self._constants(name, value)
        numbers = {"value": self.r(value), "achieved": self._achieved(name, constants)}
        given = self.entries[name].given
        if given:
            numbers["given"] = self.r(constants[self.entries[given].vary])
            numbers["given_achieved"] = self._achieved(given, constants)
        return call("c", **numbers)

    def _achieved(self, name: str, constants: Mapping[str, float]) -> str:
        """R for an entry's power or type I error, at these values of the constants."""
        solve = self.entries[name]
        arguments = ", ".join(f"{self.r(named(constant))} = {self.r(value)}" for constant, value in constants.items())
        in_r = f"{MAIN_TRIAL}({arguments})"
        if not solve.is_worst_case:
            return call(f"achieved_{solve.target}", in_r, str(list(self.entries).index(name) + 1))
        controls = self._controls(self.main.with_constants(constants), in_r)
        assert controls is not None
        return call("achieved_worst_case", in_r, controls)
