"""The sections on influence, design and sensitivity, against formulas for a single normal prior."""

import re

import numpy as np
import pytest
from scipy import stats

import borrowspec


def normal(mean, sd):
    return {"normal": {"mean": mean, "sd": sd}}


def robust(historical, protective, weight=0.7):
    history = {"role": "historical", "weight": weight, **historical}
    return {"components": {"history": history, "vague": {"role": "protective", **protective}}}


NORMAL = {
    "constants": {"m": 1, "s": 1},
    "likelihood": {"normal": {"sd": 4, "n": 16}},
    "prior": {"role": "historical", **normal("m", "s")},
    "alternatives": {"no_borrowing": {"prior": normal(0, 1e6)}},
    "success": ["P(theta > 0) > 0.975"],
    "scenarios": {"trial": {"estimate": 1.9}},
}
Z = stats.norm.ppf(0.975)
CUT = Z * np.sqrt(2) - 1
"""The least estimate that succeeds: the posterior is N((m + y) / 2, 1 / 2)."""


@pytest.fixture
def written(tmp_path):
    def write(section, spec, data=None):
        borrowspec.load({"borrowspec": 1, **spec}, data=data).report(tmp_path / "a.md", sections=section.split())
        text = re.sub(r"\(data:.*?\)", "", (tmp_path / "a.md").read_text(encoding="utf-8"))
        assert not re.search(r"\b(None|nan|a part of the full report)\b(?! of the)", text)
        return " ".join(text.split())

    return write


def test_influence(written):
    text = written("influence", NORMAL)
    assert f"above 0 is {stats.norm.cdf(1):.4f}, against a threshold of 0.975" in text
    assert "The same amount is borrowed after each of these outcomes: 16 patients." in text
    assert "the posterior mean is 0.5, against 0 without borrowing" in text
    assert "without it the trial would not succeed" in text


def test_a_prior_that_already_meets_the_rule_is_pointed_out(written):
    assert "prior alone meets the rule" in written("influence", NORMAL | {"constants": {"m": 3, "s": 1}})


def test_type_1_error_and_power_are_named(written):
    design = {"truth": {"theta": [-1, 0, 2]}, "priors": {"hope": {"theta": normal(2, 1)}}}
    text = written("design", NORMAL | {"design": design})
    assert f"succeeds if the estimate is above {CUT:.3f}; without borrowing, if it is above {Z:.3f}" in text
    assert f"| 0 | Type I error | {stats.norm.sf(CUT):.4f} | 0.0250 |" in text
    assert f"| 2 | Power | {stats.norm.sf(CUT - 2):.4f} | {stats.norm.sf(Z - 2):.4f} |" in text
    assert f"| hope | This design | {stats.norm.sf(CUT, 2, np.sqrt(2)):.4f} |" in text


@pytest.mark.parametrize(
    ("rule", "parameter", "meanings"),
    [
        ("P(theta < 0) > 0.9", {}, ["Power", "Type I error", "Type I error"]),
        ("P(theta > -1) > 0.9", {"null_value": -1}, ["Type I error", "Power", "Power"]),
        ("P(theta > -1) > 0.9", {}, []),
        ("P(theta > 1) > 0.9", {}, ["Type I error", "Type I error", "False claim"]),
        ("P(-1 < theta < 1) > 0.7", {}, []),
    ],
)
def test_what_success_is_called(written, rule, parameter, meanings):
    spec = NORMAL | {
        "success": [rule],
        "parameter": parameter,
        "design": {"truth": {"theta": [-1, 0, 1]}, "metrics": ["success"]},
    }
    assert re.findall(r"\| (Power|Type I error|False claim) \|", written("design", spec)) == meanings


def test_a_large_grid_gets_a_short_table_that_keeps_the_null_value(written):
    design = {"truth": {"theta": {"from": -0.7, "to": 3.3, "steps": 201}}, "metrics": ["success"]}
    text = written("design", NORMAL | {"design": design})
    assert 5 <= len(re.findall(r"\| (Power|Type I error) \|", text)) <= 11
    assert "| 0 | Type I error |" in text


def test_a_solved_size(written):
    spec = {
        "constants": {"n": 10},
        "likelihood": {"normal": {"sd": 4, "n": "n"}},
        "prior": normal(0, 1e6),
        "success": ["P(theta > 0) > 0.975"],
        "design": {"solve": {"size": {"vary": "n", "within": [5, 100], "power": 0.8, "truth": {"theta": 2}}}},
    }
    assert f"meets it is $n$ = {np.ceil((2 * (Z + stats.norm.ppf(0.8))) ** 2):.0f}," in written("design", spec)


def test_a_tipping_point_and_a_map(written):
    grids = {"sensitivity": {"m": [0, 1, 2]}, "sensitivity_map": {"m": [0, 1, 2], "s": [0.5, 1]}}
    text = written("sensitivity", NORMAL | grids)
    assert f"$m$ = {Z * np.sqrt(2) - 1.9:.4f}: the trial does not succeed below it, and succeeds above it" in text
    count = sum((m / s**2 + 1.9) / np.sqrt(1 / s**2 + 1) > Z for m in (0, 1, 2) for s in (0.5, 1))
    assert f"succeeds at {count} of them" in text


def _arms(likelihood, treatment, control):
    return {
        "treatment": {"likelihood": likelihood, "prior": treatment},
        "control": {"likelihood": likelihood, "prior": control},
    }


FLAT, GAMMA = {"beta": {"a": 1, "b": 1}}, {"gamma": {"shape": 3, "rate": 2}}
PAIR = {"treatment": {"events": 7}, "control": {"events": 3}}
VARIED = {"constants": {"w": 0.5}, "sensitivity": {"w": [0, 0.5, 1]}}
KINDS = {
    "no criteria, no scenarios": (
        VARIED
        | {
            "likelihood": {"binomial": {"n": 8}},
            "prior": robust(FLAT, FLAT, "w"),
            "design": {"truth": {"theta": [0.2, 2]}},
        },
        "When the data are in",
    ),
    "a rule that nothing meets": (
        {
            "arms": _arms({"binomial": {"n": 2}}, FLAT, FLAT),
            "success": ["P(theta > 0.9) > 0.99"],
            "design": {"truth": {"theta": 0, "control": 0.5}},
        },
        "No pair of outcomes",
    ),
    "a ratio of rates": (
        VARIED
        | {
            "parameter": {"contrast": "ratio"},
            "arms": _arms(
                {"poisson": {"exposure": 4}}, GAMMA, robust({"gamma": {"shape": 30, "rate": 20}}, GAMMA, "w")
            ),
            "success": ["P(theta < 1) > 0.9"],
            "scenarios": {"_a $x{$ *b*": PAIR},
            "design": {"truth": {"theta": [0.5, 1], "control": [1, 1.5, 2]}},
        },
        "Here the logarithm of",
    ),
    "two estimates": (
        {
            "arms": _arms({"normal": {"se": 1}}, normal(0, 9), robust(normal(0, 1), normal(0, 9))),
            "success": ["P(theta > 0) > 0.9"],
            "futility": ["P(theta > 1) < 0.2"],
            "design": {"truth": {"theta": [0, 2], "control": 0}, "metrics": ["success"]},
        },
        "the treatment arm’s is above",
    ),
    "logistic": (
        {
            "likelihood": {"logistic": {"treatment": {"n": 12}, "control": {"n": 12}, "approximation": "normal"}},
            "prior": robust(normal(1, 0.3), normal(0, 3)),
            "success": ["P(theta > 0) > 0.9"],
            "scenarios": {"a": PAIR},
            "design": {"truth": {"theta": [0, 1], "control": 0.3}, "metrics": ["success"]},
        },
        "with 3 on control",
    ),
    "a prior that depends on the data, at an interim look": (
        VARIED
        | {
            "likelihood": {"normal": {"se": 1}},
            "prior": robust(normal(1, 1), normal("data.estimate", 5), "w"),
            "success": ["P(theta > 0) > 0.9", "P(theta > 1) > 0.5"],
            "scenarios": {"early": {"estimate": 1, "se": 2, "interim": True}},
        },
        "outcomes only, weighted equally",
    ),
    "no moments": (
        {"likelihood": {"normal": {"se": 1}}, "prior": {"cauchy": {"location": 2, "scale": 1}, "link": {"sd": 1}}},
        "its prior median, 2",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_model(written, kind):
    spec, phrase = KINDS[kind]
    assert phrase in written("influence design sensitivity", spec)


def test_results_lead_with_the_observed_data(written):
    text = written("influence sensitivity", NORMAL | {"sensitivity": {"m": [0, 1, 2]}}, {"estimate": 1, "n": 16})
    assert f"With the observed data, the tipping point is $m$ = {CUT:.3f}" in text
    assert text.index("| observed |") < text.index("| trial |")


def test_the_summary_keeps_type_1_errors_apart_from_power(written):
    text = written("summary design", NORMAL | {"design": {"truth": {"theta": [-1, 0, 2, 3]}}})
    error, low, high = stats.norm.sf(CUT, [0, 2, 3])
    assert f"The largest of the 2 type I errors computed is {error:.4f}, at $\\theta$ = 0; without" in text
    assert "without borrowing the largest is 0.0250" in text
    assert f"the power runs from {low:.4f} to {high:.4f}; without" in text


def test_the_summary_warns_of_a_prior_that_succeeds_alone(written):
    warning = "The prior alone meets the rule for success"
    assert warning in written("summary", NORMAL | {"constants": {"m": 2, "s": 1}})
    assert warning not in written("summary", NORMAL)


def test_a_single_conjugate_prior_has_one_effective_sample_size(written):
    text = written("influence", {"likelihood": {"binomial": {"n": 40}}, "prior": {"beta": {"a": 4, "b": 16}}})
    assert "as much information as 20 patients" in text and "|" not in text
