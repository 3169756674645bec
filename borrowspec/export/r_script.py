"""A script in base R that computes the scenarios' weights, means and probabilities from the derivation's formulas."""

from collections.abc import Iterator, Mapping
from importlib.resources import files

import sympy as sp

from borrowspec.distributions.families import NORMAL
from borrowspec.errors import refusal
from borrowspec.export.r_arms import ArmPrinter
from borrowspec.export.r_laws import SCALES, Laws
from borrowspec.export.r_printer import DEFINITIONS, Printer, braced, call, string
from borrowspec.expressions.logs import log_of
from borrowspec.expressions.scales import IDENTITY, on_scale
from borrowspec.expressions.symbols import V, X, real
from borrowspec.graph import mixture
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import CONTRASTS
from borrowspec.spec.plan import Event, Plan, Scenario

_HEADER = """\
# Written by borrowspec for the spec with the fingerprint
# {fingerprint}
#
# Run it with Rscript; it needs no package. It prints each result under its path in `borrowspec analyze --json`,
# and leaves them in the named vector `results`. A mean that does not exist is NA.
# The formulas and the model follow the general functions. Names from the spec start with spec_.
"""

_FOOTER = """\
results <- {results}
writeLines(paste(format(encodeString(names(results))), sprintf("%.9g", results)))
"""


def _formulas(laws: Laws) -> Iterator[str]:
    r, logs = laws.r, {mixture.WEIGHT: real("log_w"), mixture.PREDICTIVE: real("log_f")}
    yield "# ---- Formulas ----\n"
    yield DEFINITIONS
    yield f"log_normal_density <- {r.function([X, *NORMAL.parameters], NORMAL.log_density)}"
    yield f"mixture_mean <- {r.function([mixture.WEIGHT, mixture.COMPONENT_MEAN], mixture.MIXTURE_MEAN)}"
    named = {"log_mixture_predictive": mixture.MIXTURE_PREDICTIVE, "log_posterior_weight": mixture.POSTERIOR_WEIGHT}
    for name, formula in named.items():
        in_logs = log_of(formula).xreplace({sp.log(symbol): log for symbol, log in logs.items()})
        yield f"{name} <- {r.function(logs.values(), in_logs)}"
    yield from (f"{name} <- {laws.scale(scale)}" for scale, name in SCALES.items())


class _TrialPrinter:
    """Prints a function that gives the results of every scenario."""

    def __init__(self, trial: Trial, printer: Printer) -> None:
        self.trial, self.analysis, self.r, self.laws = trial, trial.analysis, printer, Laws(printer)
        self.names = [arm.name or "arm" for arm in self.analysis.arms]

    def function(self) -> str:
        constants, scenarios = self.analysis.constants, self.analysis.scenarios
        arms = []
        for i, (name, derived) in enumerate(zip(self.names, self.trial.derived, strict=True)):
            data = dict.fromkeys(symbol for scenario in scenarios.values() for symbol in scenario.data[i])
            arms.append(f"update_{name} <- {ArmPrinter(derived, self.laws, constants).function(data)}")
        lines = [
            *(f"{self.r(symbol)} <- {self.r(value)}" for symbol, value in constants.items()),
            *(f"{name} <- {text}" for name, text in self.laws.histories.values()),
            *arms,
            f"summarise <- function({', '.join(self.names)}) {braced(self._summary())}",
            call("c", *(self._scenario(name, scenario) for name, scenario in scenarios.items())),
        ]
        return f"function() {braced(lines)}"

    def _scenario(self, name: str, scenario: Scenario) -> str:
        arms = (
            call(f"update_{arm}", **{self.r(symbol): self.r(value) for symbol, value in data.items()})
            for arm, data in zip(self.names, scenario.data, strict=True)
        )
        return call("under", string(f"results.{name}"), call("summarise", *arms))

    def _summary(self) -> Iterator[str]:
        if (contrast := self.analysis.parameter.contrast) is None:
            yield "below <- function(u, closed) arm_below(arm, u, closed)"
            yield "found <- arm_results(arm)"
        else:
            yield from self._contrast(contrast)
        analysis = self.analysis
        events = {f"probabilities.{name}": event for name, event in analysis.probabilities.items()}
        for key, criteria in (("criteria", analysis.success), ("futility", analysis.futility)):
            events |= {f"{key}.{i}.probability": criterion.event for i, criterion in enumerate(criteria)}
        yield from (f"found[{string(path)}] <- {self._probability(event)}" for path, event in events.items())
        yield "found"

    def _contrast(self, contrast: str) -> Iterator[str]:
        scale = CONTRASTS[contrast]
        yield "arms <- list(treatment = treatment, control = control)"
        yield f"below <- function(u, closed) contrast_below(arms, {SCALES[scale]}, u, closed)"
        yield 'found <- c(under("arms.treatment", arm_results(treatment)), under("arms.control", arm_results(control)))'
        if scale == IDENTITY:
            mean = 'found["arms.treatment.posterior.mean"] - found["arms.control.posterior.mean"]'
        else:
            compared = (self.r.function([V], on_scale(scale.coordinate, arm.scale)) for arm in self.trial.arms)
            mean = call("ratio_mean", "arms", call("list", *compared))
        yield f'found["posterior.mean"] <- {mean}'

    def _probability(self, event: Event) -> str:
        region, quantity = self.trial.region(event), self.trial.quantities[event.quantity]
        lower, upper = (event.lower, event.upper)[:: 1 if quantity.increasing else -1]

        def below(value: sp.Expr, near: float, closed: bool) -> str:
            if quantity.formula == X:
                position = self.laws.working(value, quantity.scale)
            else:
                function = self.r.function([V], on_scale(quantity.formula, quantity.scale))
                position = call("position", function, self.r(value), near=f"{near:.6g}")
            return call("below", position, closed=str(closed).upper())

        most = "1" if region.upper is None else below(upper, region.upper, region.closed[1])
        return most if region.lower is None else f"{most} - {below(lower, region.lower, not region.closed[0])}"


def r_script(plan: Plan, main: Trial, alternatives: Mapping[str, Trial]) -> str:
    if not plan.main.scenarios:
        raise refusal(plan.main.at, "there is nothing for the R script to compute; add 'scenarios', or give --data")
    printer = Printer()
    general = [(files(__package__) / f"{name}.R").read_text("ascii") for name in ("integration", "laws", "posteriors")]
    parts = [_HEADER.format(fingerprint=plan.fingerprint), *general, "\n".join(_formulas(Laws(printer))) + "\n"]
    parts.append(f"# ---- The model ----\n\nmodel <- {_TrialPrinter(main, printer).function()}\n")
    results = ["converged(model)"]
    for i, (name, trial) in enumerate(alternatives.items(), 1):
        parts.append(f"alternative_{i} <- {_TrialPrinter(trial, printer).function()}\n")
        results.append(call("under", string(f"alternatives.{name}"), f"converged(alternative_{i})"))
    return "\n".join([*parts, _FOOTER.format(results=call("c", *results))])
