"""Claims in tables, and the tolerance of simulated ones. Expected values are those of a flat-prior z test."""

import math

import numpy as np
import pytest
from audit.audited import load
from scipy import stats

from borrowspec import SpecError
from borrowspec.audit.claims.judge import Judge
from borrowspec.audit.claims.printed import read_printed
from borrowspec.audit.claims.reading import read_claims
from borrowspec.audit.claims.tables import table_document
from borrowspec.audit.claims.tolerance import own_standard_error, simulation_tolerance
from borrowspec.expressions.environment import quiet

ONE = """
parameter: {name: beta, scale: log}
derived: {hr: exp(beta)}
likelihood: {normal: {se: 0.2}}
prior: flat
success: [P(beta < 0) > 0.975]
scenarios: {a: {estimate: 0.0512}}
alternatives: {larger_trial: {likelihood: {normal: {se: 0.1}}}}
design: {truth: {hr: [1, 0.7]}}
"""
TWO = """
parameter: {name: delta, contrast: difference}
arms:
  treatment: &arm {likelihood: {normal: {se: 1}}, prior: flat}
  control: *arm
success: [P(delta > 0) > 0.975]
design: {truth: {control: [0, 1], delta: [0, 2]}, worst_case: false}
"""
MEAN = "results.a.posterior.mean"


def power(effect, se):
    return stats.norm.cdf(effect / se - stats.norm.ppf(0.975))


@pytest.fixture
def judged(tmp_path):
    @quiet
    def judge(text, spec=ONE):
        (tmp_path / "claims.csv").write_text(text, "utf-8")
        model = load(spec)
        document = table_document(tmp_path / "claims.csv", model.plan)
        output = model.analyze().to_dict() | {"design": model.design().to_dict()}
        claims = Judge(model.plan, output).judged(read_claims(document), document)
        return [(claim.quantity, claim.value, claim.judged.verdict) for claim in claims]

    return judge


@pytest.mark.parametrize(
    "text",
    [
        f"quantity,value\n{MEAN},0.05\n{MEAN},0.050\n{MEAN},5.1%\n",
        f'\ufeffTable 3\n\nQuantity;Value;Note\r\n{MEAN};0,05;"a; b"\r\n{MEAN};0,050;\r\n{MEAN};5,1%;\r\n',
        f"value\tquantity\n0.05\t{MEAN}\n0.050\t{MEAN}\n5.1%\t{MEAN}\n",
    ],
)
def test_a_row_is_a_claim_at_the_digits_typed(judged, text):
    assert judged(text) == [(MEAN, "0.05", "agrees"), (MEAN, "0.050", "differs"), (MEAN, "5.1%", "agrees")]


def test_formulas_bounds_verdicts_and_tolerances(judged):
    rows = ["posterior.mean;;data.estimate;;", f"{MEAN};< 0,06;;;", "results.a.success;FALSE;;;", f"{MEAN};0,06;;0,01;"]
    rows += ["design.points.0.success;0,0290;;;10.000", "design.points.0.success;0,0300;;;10.000"]
    found = judged("\n".join(["quantity;value;formula;within;trials", *rows]))
    assert [verdict for *_, verdict in found] == ["agrees"] * 5 + ["differs"]


def test_a_row_for_each_truth_in_any_order(judged):
    text = f"""HR,analysis,P(success),Bias,n_sim,bias_within
0.7,,{power(-math.log(0.7), 0.2) + 0.01:.4f},0.004,10000,0.005
1,main,0.035,NA,10000,
0.7,larger trial,{power(-math.log(0.7), 0.1):.4f},0.006,10000,0.005
"""
    assert [(quantity, verdict) for quantity, _, verdict in judged(text)] == [
        ("design.points.1.success", "agrees"),
        ("design.points.1.bias", "agrees"),
        ("design.points.0.success", "differs"),
        ("design.alternatives.larger_trial.points.1.success", "agrees"),
        ("design.alternatives.larger_trial.points.1.bias", "differs"),
    ]


def test_a_truth_may_be_rounded_or_be_that_of_the_treatment(judged):
    assert judged("beta,metric,value\n-0.357,Success,0.43\n") == [("design.points.1.success", "0.43", "agrees")]
    value = f"{power(2, math.sqrt(2)):.3f}"
    assert judged(f'"",control,treatment,success\n"1",1,3,{value}\n', TWO) == [
        ("design.points.3.success", value, "agrees")
    ]


def verdicts(found):
    return [verdict for *_, verdict in found]


def test_a_bare_0_or_1_is_not_judged_to_the_unit(judged):
    """The probabilities are 0.025, 0.43 and 0.946; then 1 - 1e-6."""
    text = "hr,analysis,success\n1,,0\n0.7,,0\n0.7,larger_trial,1\n"
    assert verdicts(judged(text)) == ["differs"] * 3
    assert verdicts(judged("quantity,value\ndesign.points.1.success,1\n", ONE.replace("0.2}", "0.053}"))) == ["agrees"]


def test_a_simulated_bound_is_widened(judged):
    """Three standard errors of 0.025 from 10,000 trials are 0.0047."""
    rows = [f"1,{bound},10000" for bound in ("<0.5", "<0.021", "<0.020", ">0.001", ">0.029", ">0.030")]
    assert verdicts(judged("\n".join(["hr,success,trials", *rows]))) == ["agrees", "agrees", "differs"] * 2


def test_a_header_may_say_that_its_cells_are_percentages(judged):
    text = "hr,Probability of success (%),within.probability of success (%)\n1,2.5,\n1,0.025,\n1,2.9,0.5\n1,3.1,0.5\n"
    assert verdicts(judged(text)) == ["agrees", "differs"] * 2
    text = "hr (%),metric,value (%),within (%)\n100,success,2.9,0.5\n100,success,3.1,0.5\n"
    assert verdicts(judged(text)) == ["agrees", "differs"]


def test_in_either_shape_trials_is_for_probabilities_and_within_for_the_rest(judged):
    long = "hr,metric,value,trials,within\n1,success,0.031,10000,0.01\n1,bias,0.009,10000,0.01\n"
    assert judged(long) == judged("hr,success,bias,trials,within\n1,0.031,0.009,10000,0.01\n")
    assert verdicts(judged(long)) == ["differs", "agrees"]


@pytest.mark.parametrize(
    ("text", "spec", "message"),
    [
        ("hr,success,within\n1,50%,0.5\n", ONE, "2: .*write 0.5% for percentage points, or else 50%"),
        ("hr,success,trials\n1,0.12,10.000\n", ONE, "2: .*write 10000 or 10$"),
        (f"quantity,value,second value\n{MEAN},0.05,9\n", ONE, "1: unknown column 'second value'"),
        ("hr,Power,trials\n0.7,0.43,1000\n", ONE, "1: .*no quantity 'Power'"),
        ("hr,success,success\n1,0.025,0.9\n", ONE, "1: .*rename one$"),
        ("hr,success\n1,\n", ONE, "1: the table has no claims"),
        (f"quantity,value\n{MEAN},0.05\n{MEAN},0,05\n", ONE, "3: this row has 3 cells"),
        (f"quantity;value\n{MEAN};1,234\n", ONE, "2: .*decimal comma or a thousands separator"),
        (f"quantity,value\n{MEAN},about 1\n", ONE, "2: cannot read 'about 1'"),
        (f"quantity,value,trails\n{MEAN},1,100\n", ONE, "1: unknown column 'trails'; write 'trials'"),
        ("quantity,value\n\nresults.b.success,yes\n", ONE, "3: unknown quantity"),
        ("a,b\n1,2\n", ONE, "1: no header was found.*'quantity'"),
        ("hr,sucess\n1,0.025\n", ONE, "1: .*no quantity 'sucess'.*success"),
        ("hr,success\n0.8,0.2\n", ONE, "2: no truth of the design has hr = 0.8"),
        ("beta,success\n-0.4,0.43\n", ONE, "2: no truth"),
        ("hr,bias,trials\n1,0.01,1000\n", ONE, "1: .*'within.bias'"),
        ("hr,success,analysis\n1,0.025,other\n", ONE, "2: the design has no analysis 'other'"),
        ("delta,success\n0,0.025\n", TWO, "2: 2 truths of the design have delta = 0; state 'control'"),
    ],
)
def test_a_mistake_has_its_line(judged, text, spec, message):
    with pytest.raises(SpecError, match=f"claims.csv:{message}"):
        judged(text, spec)


def test_the_audit_takes_a_file_or_a_frame(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"hr": [1.0, 0.7], "success": [0.026, 1.0], "trials": 1000})
    frame.to_csv(tmp_path / "a.csv")
    for source in (frame, tmp_path / "a.csv"):
        assert [claim["verdict"] for claim in load(ONE).audit(source, seconds=0)["claims"]] == ["agrees", "differs"]


def agrees(text, computed, trials, own_error=0.0):
    printed = read_printed(text)
    return abs(printed.value - computed) <= simulation_tolerance(printed, computed, trials, own_error) * (1 + 1e-9)


def test_a_simulated_0_or_1_is_exact():
    assert agrees("1", 1, 1000) and agrees("0", 0, 1000) and agrees("1", 0.998, 1000)
    assert not (agrees("1", 0.9, 1000) or agrees("0", 0.02, 1000) or agrees("0.001", 0, 1000))


@pytest.mark.parametrize("chance", [1e-6, 5e-5, 9e-5, 4e-4, 2e-3, 0.025, 0.5, 1 - 9e-5])
def test_a_right_simulation_seldom_differs(chance):
    events = np.arange(1001)
    differs = [not agrees(f"{count / 1000:.6f}", chance, 1000) for count in events]
    assert stats.binom.pmf(events[differs], 1000, chance).sum() < 0.006


@pytest.mark.parametrize("chance", [2e-4, 3e-3, 0.025, 0.5])
def test_nor_does_it_against_a_smaller_simulation_here(chance):
    random = np.random.default_rng(1)
    differing = 0
    for ours, theirs in zip(random.binomial(1000, chance, 2000), random.binomial(10**5, chance, 2000), strict=True):
        value = float(ours / 1000)
        point = {"success": value, "standard_error": {"success": math.sqrt(value * (1 - value) / 1000)}}
        error = own_standard_error({"design": {"points": [point], "trials": 1000}}, ("design", "points", 0, "success"))
        differing += not agrees(f"{theirs / 10**5:.5f}", value, 10**5, error)
    assert differing < 20


def test_several_arms_take_the_parameter_and_their_own_frame(judged):
    spec = TWO.replace("treatment: &arm", "low: &arm").replace("  control: *arm", "  high: *arm\n  control: *arm")
    text = f"control,delta,comparisons.low.success\n1,2,{power(2, math.sqrt(2)):.3f}\n1,0,0.035\n"
    assert verdicts(judged(text, spec)) == ["agrees", "differs"]
    assert set(verdicts(judged(load(spec).design().to_frame().to_csv(), spec))) == {"agrees"}
