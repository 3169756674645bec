"""Each printed equation is spoilt in turn. The audit must fail it, and the report would print the spoilt one."""

from dataclasses import replace

import pytest
import sympy as sp
from audit.steps.printed import SPECS, WITH_LOOKS, model_of, outline_of, with_equations, with_right_side

from borrowspec.audit.steps import measures
from borrowspec.audit.steps.numbering import checked_statements
from borrowspec.audit.steps.verdicts import Examiner
from borrowspec.distributions.families import NORMAL_ON
from borrowspec.expressions.environment import quiet
from borrowspec.expressions.symbols import X
from borrowspec.graph.arrangements import MetaAnalytic
from borrowspec.graph.derivation import Derivation
from borrowspec.graph.derivation import look_terms as names
from borrowspec.graph.derivation.distributions import Follows, NamedDistribution
from borrowspec.graph.derivation.forms import Proportional
from borrowspec.graph.derivation.terms import UPDATED_WEIGHT
from borrowspec.graph.mixture import WEIGHT
from borrowspec.graph.nodes import Member, Mixture, Observed, Point, Transform, Weighted

STEPS_WITH_EQUATIONS = {
    *("glossary", "likelihood", "prior", "studies", "meta_analysis", "normal_meta_analysis", "formula", "truncation"),
    *("link", "link_integral", "spike", "empirical_bayes", "intercept", "coefficients", "product", "posterior"),
    *("summaries", "predictive", "point", "integral", "improper", "components", "averaging", "hyperparameter"),
    *("weights", "odds", "mixture", "moments", "posterior_predictive", "contrast"),
    *("increments", "predictive_success", "recursion", "stopping", "expected_size", "estimation", "shares"),
    *("nuisance", "nuisance_posterior", "nuisance_average", "baseline", "intervals", "baseline_integral"),
    *("baseline_posterior", "partial_likelihood", "covariates", "meta_regression", "elicited"),
}


def other_distribution(node):
    match node:
        case Member():
            return replace(node, parameters=(*node.parameters[:-1], 2 * node.parameters[-1]))
        case Point():
            return Point(node.value + 1)
        case Observed():
            return replace(node, parameter=node.parameter / 2)
        case Transform():
            return replace(node, working=other_distribution(node.working))
        case Mixture():
            return Mixture(tuple(Weighted(part.weight, other_distribution(part.distribution)) for part in node.parts))
    assert isinstance(node, MetaAnalytic)
    return Member(NORMAL_ON[node.analysis.likelihood.scale], (sp.S.Zero, sp.S.One))


def spoilt_sides(equation):
    """Doubled, with its sign flipped, and with any weight squared. A factor does not spoil a proportionality."""
    right = equation.rhs
    if isinstance(equation, Follows):
        return [NamedDistribution(other_distribution(right.node))]
    if isinstance(equation, Proportional):
        variable = equation.lhs.arguments[0] if hasattr(equation.lhs, "arguments") else X
        return [right * sp.exp(-(variable**2))]
    squared = right.xreplace({WEIGHT: WEIGHT**2, UPDATED_WEIGHT: UPDATED_WEIGHT**2})
    return [2 * right, -right, squared] if squared != right else [2 * right, -right]


def spoilt_displays(display, spoil):
    """With each of its equations in turn given each wrong right side."""
    for place, equation in enumerate(display.equations):
        for right in spoil(equation):
            equations = list(display.equations)
            equations[place] = with_right_side(equation, right)
            spoilt = with_equations(display, equations)
            assert spoilt.latex != display.latex
            yield spoilt


def with_display(derivation, old, new):
    def changed(steps):
        return [replace(step, blocks=tuple(new if block is old else block for block in step.blocks)) for step in steps]

    return Derivation(changed(derivation.model), changed(derivation.working), derivation.notation)


@quiet
def verdict_of(display, derivation, original):
    """An equation that defines a name is judged by those that use it, so the others are examined as needed."""
    examiner = Examiner(original.trial, derivation)
    examiner.fits = original.fits
    statements = list(checked_statements(derivation))
    start = statements.index(display.statement)
    for statement in statements[start:] + statements[:start]:
        examiner.examine(statement)
        if examiner.verdict(display.statement).verdict == "failed":
            break
    return examiner.verdict(display.statement).verdict


@pytest.mark.parametrize("name", SPECS)
def test_every_spoilt_equation_fails_and_is_what_would_be_printed(name):
    outline = outline_of(model_of(name))
    models = {None: (outline.trial, outline.main)}
    models |= {other: (trial, outline.derivations[other]) for other, trial in outline.alternatives.items()}
    survivors = []
    for alternative, (trial, derivation) in models.items():
        original = Examiner(trial, derivation)
        steps = [derivation["likelihood"]] if alternative else derivation
        for display in (display for step in steps for display in step.displays):
            for spoilt in spoilt_displays(display, spoilt_sides):
                if verdict_of(spoilt, with_display(derivation, display, spoilt), original) != "failed":
                    survivors.append(spoilt.latex)
    assert not survivors


def slips_about_looks(equation):
    """Beside a wrong factor: another region, or trials that had stopped counted again."""
    swaps = {
        names.SUCCESS: names.FUTILITY,
        names.FUTILITY: names.SUCCESS,
        names.ENDING: names.POSSIBLE,
        names.LEADING: before(names.CONTINUING),
        before(names.CONTINUING): before(names.UNSUCCESSFUL),
        before(names.UNSUCCESSFUL): before(names.CONTINUING),
        before(names.POSSIBLE): before(names.CONTINUING),
        before(names.ARRIVAL): before(names.SAMPLING),
        names.ARRIVAL: names.SAMPLING,
    }
    right = equation.rhs
    swapped = (right.xreplace({old: new}) for old, new in swaps.items())
    return [2 * right, -right, *(side for side in swapped if side != right)]


def before(name):
    return names.at_analysis(name, names.BEFORE)


@pytest.mark.parametrize("name", WITH_LOOKS)
@quiet
def test_every_spoilt_equation_about_looks_fails(name):
    model = model_of(name)
    made_up = Examiner(model.trial, model.derivation).looks.made_up
    survivors = []
    for display in (display for step in model.derivation if step.is_about_looks for display in step.displays):
        for spoilt in spoilt_displays(display, slips_about_looks):
            examiner = Examiner(model.trial, with_display(model.derivation, display, spoilt))
            examiner.looks.made_up = made_up
            if examiner.verdict(spoilt.statement).verdict != "failed":
                survivors.append(spoilt.latex)
    assert not survivors


def test_the_specs_have_every_step_that_prints_an_equation():
    names = set()
    for name in SPECS | WITH_LOOKS:
        for step in model_of(name).derivation:
            if step.displays:
                names.add(step.name.removeprefix("treatment/").removeprefix("control/").partition("/")[0])
    assert names == STEPS_WITH_EQUATIONS


def test_a_spoilt_measure_of_influence_fails():
    model = model_of("spike")
    found = list(measures.measures_of(model.trial, model.results.main))
    assert [measure.name for measure in found] == ["borrowed", "link_weight"]
    assert {measure.verdict().verdict for measure in found} == {"evaluated"}
    assert {replace(measure, formula=2 * measure.formula).verdict().verdict for measure in found} == {"failed"}


def test_a_wrong_weight_of_a_link_fails_even_if_the_output_has_it_too(monkeypatch):
    monkeypatch.setattr(measures, "LINK_WEIGHT", 1 - measures.LINK_WEIGHT)
    model = model_of("spike")
    *_, weight = measures.measures_of(model.trial, model.results.main)
    consistent = [(values, 1 - reported) for values, reported in weight.instances]
    assert replace(weight, instances=consistent).verdict().verdict == "failed"
