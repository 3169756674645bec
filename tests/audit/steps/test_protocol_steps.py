"""The derivation of several arms and of groups: what it prints, and that the audit fails any spoilt equation."""

import math

import pytest
import sympy as sp
from audit.audited import load
from audit.steps.printed import PROTOCOLS, failures, model_of
from audit.steps.test_mutations import spoilt_displays, spoilt_sides, with_display

from borrowspec.analysis.derivation import StepOutline
from borrowspec.audit.steps.numbering import check_steps, checked_statements
from borrowspec.audit.steps.protocols.verdicts import ProtocolData, ProtocolExaminer
from borrowspec.expressions.environment import quiet
from borrowspec.graph.derivation import protocol_terms as names
from borrowspec.graph.derivation.steps.protocols.order import ProtocolDerivation
from borrowspec.graph.derivation.terms import DATA, density_name


@quiet
def audited(model, design=None):
    outline = StepOutline(model.protocol, model.alternatives, model.derivation)
    return check_steps(outline, model.protocol_results, math.inf, design)


def verdicts_of(audit, step):
    return {finding.verdict for finding in audit.steps if finding.step == step}


@pytest.mark.parametrize("name", PROTOCOLS)
def test_every_equation_has_a_verdict_and_none_fails(name):
    model = model_of(name)
    audit = audited(model)
    assert not failures(audit)
    assert not audit.not_checked
    assert len(audit.steps) == sum(len(step.displays) for step in model.derivation)
    for step in {"best", "contrast", "shared_posterior", "shared_average"}.intersection(model.derivation.names):
        assert "evaluated" in verdicts_of(audit, step)


def slips(equation, terms):
    """Beside a wrong factor: the mistakes that this kind of trial invites."""
    right = equation.rhs
    swaps = [
        {density_name(terms.shared, DATA)(): density_name(terms.shared)()},
        {density_name(terms.shared)(): sp.S.One},
        {names.OTHER_ATOM(): sp.S.Zero},
        {names.OTHER_CDF(): 1 - names.OTHER_CDF()},
        {names.CONTROL_SAMPLING(): sp.Rational(1, 4)},
    ]
    if equation.lhs == names.FAMILYWISE:
        # Comparisons that share a control, taken to be independent.
        swaps.append({names.GIVEN_CONTROL(): names.OWN_SUCCESS})
    swapped = (right.xreplace(swap) for swap in swaps)
    return [2 * right, -right, *(side for side in swapped if side != right)]


@pytest.mark.parametrize("name", PROTOCOLS)
@quiet
def test_every_spoilt_equation_fails(name):
    model = model_of(name)
    derivation, terms = model.derivation, model.derivation.terms
    data = ProtocolData(model.protocol, derivation, model.protocol_results.main, math.inf)
    fits = ProtocolExaminer(model.protocol, derivation, data).fits
    survivors = []
    for display in (display for step in derivation for display in step.displays):
        is_joint = display.statement.is_about_protocol
        for spoilt in spoilt_displays(display, (lambda line: slips(line, terms)) if is_joint else spoilt_sides):
            changed = with_display(derivation, display, spoilt)
            changed = ProtocolDerivation(changed.model, changed.working, changed.notation, terms)
            examiner = ProtocolExaminer(model.protocol, changed, data)
            examiner.fits = fits
            statements = list(checked_statements(changed))
            start = statements.index(spoilt.statement)
            for statement in statements[start:] + statements[:start]:
                examiner.examine(statement)
                if examiner.verdict(spoilt.statement).verdict == "failed":
                    break
            else:
                survivors.append(spoilt.latex)
    assert not survivors


def test_the_sums_of_a_design_give_its_published_numbers():
    model = model_of("doses")
    design = model.design().to_dict()
    assert verdicts_of(audited(model, design), "familywise") == {"evaluated"}
    design["points"][0]["familywise_error"] += 0.001
    assert set(failures(audited(model, design))) == {"familywise"}


def test_like_arms_are_derived_once():
    derivation = model_of("doses").derivation
    assert [name for name in derivation.names if name.endswith("prior")] == [
        "control/prior",
        "low/prior",
        "middle/prior",
    ]
    assert str(derivation["low/prior"].title) == "The prior of the low and high arms"


def test_the_derivation_of_groups_does_not_grow_with_them():
    spec = PROTOCOLS["subgroups"].replace("scenarios:", "# ")
    few, many = load(spec), load(spec.replace("old: {}", ", ".join(f"age_{age}: {{}}" for age in range(30))))
    assert [step.text for step in few.derivation] == [step.text for step in many.derivation]
    assert r"\theta_{g}" in few.derivation["likelihood"].text
    # Without a scenario, the equations are evaluated after made-up data.
    assert verdicts_of(audited(few), "shared_average") == {"evaluated"}


def test_the_index_of_a_group_yields_to_the_names_of_the_spec():
    model = load(PROTOCOLS["subgroups"].replace("error", "g").replace("tau", "Psi"))
    assert r"\prod_{\breve{g}}" in model.derivation["shared_posterior"].text
    assert r"\mathrm{d}\Omega" in model.derivation["shared_posterior"].text
    assert not failures(audited(model))
