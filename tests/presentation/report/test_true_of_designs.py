"""What is said of operating characteristics and of sensitivity, in cases where a simpler sentence would be false."""

import re

import numpy as np
import pytest
from presentation.report.statements import (
    BORROWING,
    COUNTS,
    UNSIZED,
    arms,
    beta,
    diagnostics,
    normal,
    printed,
    reported,
    robust,
)
from scipy import stats
from typed_specs import command, saved

import borrowspec

FLAT = {"likelihood": UNSIZED, "prior": normal(0, 1e6)}
Z = stats.norm.ppf(0.975)


def design(**keys):
    return {"design": {"metrics": ["success"], **keys}}


def test_the_largest_error_on_a_grid_is_no_bound(tmp_path):
    spec = arms((UNSIZED, normal(0, 1e6)), (UNSIZED, normal(0, 1))) | {"success": ["P(theta > 0) > 0.975"]}
    text = reported(tmp_path, spec | design(truth={"theta": 0, "control": [0, 1]}, worst_case=False), "summary,design")
    # The difference of the posterior means has mean control / 2 and variance 5 / 4; the posterior variance is 3 / 2.
    largest = stats.norm.sf(Z * np.sqrt(1.5), 0.5, np.sqrt(1.25))
    said = (
        rf"The largest of the 2 type I errors computed is {largest:.4f}, at $\theta$ = 0 and a true control value of "
        "1. It was not computed at any other control value, and may be higher there."
    )
    assert said in text and "at most" not in text
    assert rf"| Type I error, largest of 2 | $\theta$ = 0, control 1 | {largest:.4f} |" in text
    assert "The type I error was not computed at any other control value" in text


def test_an_error_away_from_the_null_value_says_so(tmp_path):
    text = reported(tmp_path, FLAT | {"success": ["P(theta > 0) > 0.975"]} | design(truth={"theta": -1}), "design")
    assert rf"The type I error is {stats.norm.sf(Z + 1):.4f}, at $\theta$ = −1." in text
    assert r"It was not computed at the null value itself ($\theta$ = 0), and may be higher there." in text


def test_a_null_truth_that_is_impossible(tmp_path):
    spec = arms((COUNTS, beta(1, 1)), (COUNTS, beta(1, 1))) | {"success": ["P(theta > 0) > 0.9"]}
    text = reported(tmp_path, spec | design(truth={"theta": [-0.5, 0.2], "control": 0.2}, worst_case=False), "design")
    assert "No possible truth among those considered is at or below the null value" in text


MARGIN = """\
borrowspec: 1
likelihood: {normal: {se: 1}}
prior: {normal: {mean: 0, sd: 1e6}}
success:
  - P(theta > -2) > 0.975
design:
  truth: {theta: [-2, 0]}
  priors: {hope: {theta: {normal: {mean: 0, sd: 1}}}}
"""


@pytest.mark.parametrize("name", ["check", "analyze", "design"])
def test_a_margin_without_a_null_value_is_pointed_to(tmp_path, capsys, name):
    done = command(capsys, name, saved(tmp_path, MARGIN, "trial.yaml"))
    assert done.status == 0
    assert "trial.yaml:5: the criterion P(theta > -2) > 0.975 has its bound at theta = -2" in done.out
    assert "write null_value: -2 under parameter" in done.out and "Average type I error" not in done.out


def test_and_no_error_is_named_at_the_default(tmp_path):
    model = borrowspec.load(saved(tmp_path, MARGIN, "trial.yaml"))
    text = model.report(tmp_path / "a.md", sections="summary,design").read_text(encoding="utf-8")
    assert "trial.yaml:5: the criterion" in text and "the rule’s claim is true at the default one" in text
    assert "| Design prior | Assurance |\n" in text and "The type I error" not in text


def test_a_stated_margin_gets_its_type_1_error(tmp_path):
    model = borrowspec.load(saved(tmp_path, MARGIN + "parameter: {null_value: -2}\n"))
    text = model.report(tmp_path / "a.md", sections="design").read_text(encoding="utf-8")
    assert r"The type I error is 0.0250, at $\theta$ = −2." in text and "has its bound" not in text
    # A truth between the margin and 0 is not null, and has no benefit either.
    assert f"| {stats.norm.cdf(-2):.4f} |" in text and "Null truth" in text and "benefit" not in text


RATIOS = arms((COUNTS, beta(1, 1)), (COUNTS, beta(1, 1))) | {"parameter": {"contrast": "ratio"}}


@pytest.mark.parametrize(
    ("spec", "margin"),
    [
        (FLAT | {"success": ["P(theta < -2) < 0.025"]}, "-2"),
        (FLAT | {"success": ["P(theta < 2) > 0.975"]}, "2"),
        (FLAT | {"success": ["P(theta > 0) > 0.5", "P(theta > -2) > 0.975"]}, "-2"),
        (FLAT | {"success": ["P(-1 < theta < 3) > 0.5"], "parameter": {"benefit": "lower"}}, "3"),
        (FLAT | {"success": ["P(hr < 1.3) > 0.9"], "derived": {"hr": "exp(theta)"}}, f"{np.log(1.3):.10g}"),
        (RATIOS | {"success": ["P(theta < 1.3) > 0.9"]}, "1.3"),
        (RATIOS | {"success": ["P(theta < 1) > 0.9"]}, None),
        (FLAT | {"success": ["P(hr < 1) > 0.9"], "derived": {"hr": "exp(theta)"}}, None),
        (FLAT | {"success": ["P(theta > 0) > 0.975", "P(theta > 2) > 0.5"]}, None),
        (FLAT | {"success": ["P(-1 < theta < 1) > 0.5"]}, None),
        (FLAT | {"success": ["P(theta > -2) > 0.975"], "parameter": {"null_value": 0}}, None),
    ],
)
def test_which_rules_have_an_unstated_margin(spec, margin):
    message = diagnostics(spec).get("null_value_needed")
    assert (message and re.search(r"null_value: (\S+) ", message)[1]) == margin


@pytest.mark.parametrize("ratio", [1.1, 1.15, 1.2, 1.25, 1.3, 1.4])
def test_the_null_value_that_is_advised_gives_a_type_1_error(tmp_path, ratio):
    spec = FLAT | {"success": [f"P(theta < log({ratio})) > 0.975"]}
    advised = re.search(r"null_value: (\S+) ", diagnostics(spec)["null_value_needed"])[1]
    spec |= {"parameter": {"null_value": advised}} | design(truth={"theta": f"log({ratio})"})
    assert "The type I error is 0.0250" in reported(tmp_path, spec, "summary,design")


def test_a_margin_of_superiority_matters_to_a_design_alone(tmp_path, capsys):
    spec = FLAT | {"success": ["P(theta > 2) > 0.975"]} | design(truth={"theta": [0, 2]})
    assert "null_value_needed" not in diagnostics(spec)
    assert "taken at theta = 0, and not at that bound" in printed(capsys, tmp_path, "design", spec)


@pytest.mark.parametrize(
    ("rule", "parameter", "meanings"),
    [
        ("P(theta < -1) < 0.1", {}, []),
        ("P(theta < 1) < 0.1", {}, ["Type I error", "Type I error", "False claim", "Power"]),
        (
            "P(-1 < theta < 1.5) > 0.6",
            {"benefit": "higher", "null_value": -1},
            ["Type I error", "Power", "Power", "False claim"],
        ),
    ],
)
def test_what_success_is_called(tmp_path, rule, parameter, meanings):
    spec = FLAT | {"success": [rule], "parameter": parameter} | design(truth={"theta": [-1, 0, 1, 2]})
    text = reported(tmp_path, spec, "design")
    assert re.findall(r"\| (Power|Type I error|False claim) \|", text) == meanings
    assert "Between the two" not in text


def test_an_alternative_with_other_truths_has_its_own_rows(tmp_path):
    spec = FLAT | {"constants": {"margin": 1}, "parameter": {"null_value": "-margin"}}
    spec |= {"success": ["P(theta > -margin) > 0.975"], "alternatives": {"wide": {"constants": {"margin": 3}}}}
    spec |= design(truth={"theta": ["-margin", 0]}, priors={"hope": {"theta": normal(0, "margin")}})
    main, _, wide = reported(tmp_path, spec, "design").partition("Probability of success under *Wide*.")
    assert f"| −1 | Type I error | 0.0250 | | 0 | Power | {stats.norm.sf(Z - 1):.4f} |" in main
    assert f"| −3 | Type I error | 0.0250 | | 0 | Power | {stats.norm.sf(Z - 3):.4f} |" in wide
    assert "Under *Wide*, a design prior takes the constants of that alternative" in wide


def test_counts_and_estimates_do_not_share_a_sentence(tmp_path):
    other = {"likelihood": {"normal": {"se": 0.1}}, "prior": normal(0.5, 9)}
    spec = {"likelihood": COUNTS, "prior": beta(1, 1), "success": ["P(theta > 0.3) > 0.9"]}
    text = reported(tmp_path, spec | {"alternatives": {"other": other}} | design(truth={"theta": 0.5}), "design")
    least = min(y for y in range(21) if stats.beta.sf(0.3, 1 + y, 21 - y) > 0.9)
    assert f"The trial succeeds if the number of events is {least} or more." in text


def test_success_is_not_said_to_depend_on_an_empty_arm(tmp_path):
    spec = arms((COUNTS, beta(1, 1)), ({"binomial": {"n": 0}}, beta(30, 70))) | {"success": ["P(theta > 0) > 0.9"]}
    text = reported(tmp_path, spec | design(truth={"theta": 0, "control": 0.3}), "design")
    assert "show which pairs of the arms’ outcomes succeed" in text and "depends on both" not in text


def test_a_search_at_a_true_claim_is_for_no_type_1_error(tmp_path, capsys):
    search = {"vary": "cut", "within": [0.9, 0.999], "type_1_error": 0.3}
    solve = {"wrong": search | {"truth": {"theta": 1}}, "right": search | {"truth": {"theta": 0}}}
    spec = FLAT | {"constants": {"cut": 0.975}, "success": ["P(theta > 0) > cut"], "design": {"solve": solve}}
    for text in (reported(tmp_path, spec, "design"), printed(capsys, tmp_path, "design", spec)):
        assert re.findall(r"a ([\w ]+) of at most 0\.3", text) == ["probability of success", "type I error"]


def test_a_design_prior_names_its_components(tmp_path):
    spec = FLAT | {"success": ["P(theta > 0) > 0.975"]}
    text = reported(tmp_path, spec | design(priors={"hope": {"theta": robust(normal(2, 1), {"point": 0})}}), "design")
    assert "(the component *history* is a normal distribution with mean 2 and sd 1." in text


VARIED = BORROWING | {"constants": {"m": 1}, "prior": {"role": "historical", **normal("m", 1)}}


def test_a_verdict_that_goes_from_stop_to_consider_is_not_said_to_hold(tmp_path):
    spec = VARIED | {"futility": ["P(theta > 0) < 0.5"], "sensitivity": {"m": [0, 1]}}
    text = reported(tmp_path, spec | {"scenarios": {"a": {"estimate": -0.5}, "b": {"estimate": 5}}}, "sensitivity")
    assert "| stop |" in text and "| consider |" in text
    assert "A change between *consider* and *stop* is not counted as one." in text and "throughout" not in text


def test_a_bound_that_is_varied_is_not_given_at_its_planned_value(tmp_path):
    spec = FLAT | {"constants": {"m": 1}, "success": ["P(theta > m) > 0.9"], "sensitivity": {"m": [0, 1, 2]}}
    text = reported(tmp_path, spec | {"scenarios": {"a": {"estimate": 2}}}, "sensitivity")
    assert r"The claim is that $\theta > m$." in text and "is above 1" not in text


def test_a_whole_tipping_point_has_the_new_verdict_itself(tmp_path):
    spec = {"constants": {"y": 5}, "likelihood": COUNTS, "prior": beta(1, 1), "success": ["P(theta > 0.3) > 0.9"]}
    text = reported(
        tmp_path, spec | {"scenarios": {"a": {"events": "y"}}, "sensitivity": {"y": [0, 20]}}, "sensitivity"
    )
    least = min(y for y in range(21) if stats.beta.sf(0.3, 1 + y, 21 - y) > 0.9)
    assert f"$y$ = {least}: the trial does not succeed below it, and succeeds from it on." in text


def test_tipping_points_that_are_withheld_are_not_said_to_be_absent(tmp_path, capsys):
    weight = "0.05 + 0.9 * exp(-1e6 * (c^2 - 6 * c + 9))"
    spec = {"constants": {"c": 0}, "likelihood": UNSIZED, "prior": robust(normal(2, 0.3), normal(0, 10), weight)}
    spec |= {"success": ["P(theta > 0) > 0.975"], "sensitivity": {"c": [-100, 100]}}
    spec |= {"scenarios": {"a": {"estimate": 1.5}}}
    for text in (reported(tmp_path, spec, "sensitivity"), printed(capsys, tmp_path, "analyze", spec)):
        assert "no tipping points are given" in text and not re.search(r"no tipping point\b", text)


def test_a_boundary_that_is_known_only_so_far_says_so(tmp_path):
    spec = {"likelihood": UNSIZED, "prior": {"discrete": {"values": [0, 1], "weights": [0.5, 0.5]}}}
    caveat = "What follows holds for the outcomes that were examined"
    assert caveat in reported(
        tmp_path, spec | {"success": ["P(theta > 2) > 0.9"]} | design(truth={"theta": 0}), "design"
    )
    assert caveat not in reported(
        tmp_path, FLAT | {"success": ["P(theta > 2) > 0.9"]} | design(truth={"theta": 0}), "design"
    )


def test_a_limit_that_is_met_again_further_on_has_no_largest_value(tmp_path):
    """The prior mean is 0 at both c = 0 and c = 2, and the type I error passes 0.05 between them."""
    search = {"vary": "c", "within": [-1, 2], "type_1_error": 0.05, "truth": {"theta": 0}}
    spec = {"constants": {"c": 0}, "likelihood": UNSIZED, "prior": normal("2 * c * (2 - c)", 1)}
    text = reported(
        tmp_path, spec | {"success": ["P(theta > 0) > 0.975"], "design": {"solve": {"c": search}}}, "design"
    )
    first = 1 - np.sqrt(1 - (Z * np.sqrt(2) - stats.norm.isf(0.05)) / 2)
    assert f"It is met by every value in that range up to $c$ = {first:.6f}"[:-3] in text and "largest" not in text


def test_the_smallest_exposure_is_the_smallest_whole_one(tmp_path, capsys):
    search = {"vary": "t", "within": [5, 40], "power": 0.8, "truth": {"theta": 2}}
    spec = {"constants": {"t": 10}, "likelihood": {"poisson": {"exposure": "t"}}, "success": ["P(theta > 1) > 0.975"]}
    spec |= {"prior": {"gamma": {"shape": 1, "rate": 1}}, "design": {"solve": {"time": search}}}
    for text in (reported(tmp_path, spec, "design"), printed(capsys, tmp_path, "design", spec)):
        assert "smallest whole value that" in text
