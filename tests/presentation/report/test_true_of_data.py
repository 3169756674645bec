"""What is said of the data and of a verdict, each in a case where a simpler sentence would be false."""

from pathlib import Path

import numpy as np
import pytest
from presentation.report.statements import (
    BORROWING,
    COUNTS,
    SIZED,
    UNSIZED,
    arms,
    beta,
    normal,
    printed,
    reported,
    robust,
)
from scipy import stats

import borrowspec

RATIO = {"ratio": 0.66, "ci": [0.40, 1.09]}
AS_GIVEN = "a ratio of 0.66 (95% confidence interval 0.4 to 1.09)"
RATIO_SE = np.log(1.09 / 0.40) / (2 * stats.norm.ppf(0.975))
EVENTS = BORROWING | {"parameter": {"scale": "log"}, "likelihood": {"normal": {"sd": 2, "n": 60}}}
IMPLIED = f"{(2 / RATIO_SE) ** 2:.2f}"


def test_a_ratio_and_its_interval_get_no_size(tmp_path):
    text = reported(tmp_path, EVENTS, "summary,results,influence", RATIO)
    assert f"{AS_GIVEN} with a standard error of {RATIO_SE:.4f} on the log scale." in text
    assert "The standard error differs from the plan:" in text and "Actual sizes differ" not in text
    assert IMPLIED[:4] not in text and "$n = " not in text
    assert f"| observed | {RATIO_SE**2:.3g} |" in text and "| Scenario | Information borrowed |" in text
    assert "Data that state no size get the information borrowed" in text


def test_nor_do_they_in_the_terminal(tmp_path, capsys):
    assert f"They are {AS_GIVEN} with a" in printed(capsys, tmp_path, "check", EVENTS, data=RATIO)
    borrowing = printed(capsys, tmp_path, "analyze", EVENTS, data=RATIO).partition("Without borrowing means")[0]
    assert "Information borrowed" in borrowing and "Size borrowed" not in borrowing


def test_a_stated_size_borrows_patients(tmp_path):
    text = reported(tmp_path, BORROWING, "results,influence", {"estimate": 1, "se": 2, "n": 9})
    assert "| Scenario | Patients borrowed |" in text and "| observed | 36 |" in text
    assert "$n = 9$ against a planned 16" in text


def test_an_error_like_the_planned_one_is_no_size(tmp_path):
    text = reported(tmp_path, BORROWING, "results", {"estimate": 1, "se": 1})
    assert "The standard error is as planned." in text and "size is as planned" not in text and "16" not in text[150:]


def test_another_sd_is_no_other_size(tmp_path):
    text = reported(tmp_path, BORROWING, "summary", {"estimate": 1, "sd": 8, "n": 16})
    assert "The standard error differs from the plan:" in text and "Actual sizes differ" not in text


def test_a_prior_that_uses_an_implied_size_says_so(tmp_path):
    spec = {"likelihood": SIZED, "prior": normal(0, "sqrt(data.n)")}
    text = reported(tmp_path, spec, "results", {"estimate": 1, "se": 2})
    assert "These data state no size. The prior takes $n = 4$, the size that has their standard error" in text


def meta_analysis(*studies):
    pooled = {"studies": list(studies), "mean": "flat", "heterogeneity": {"point": 1}}
    return {"likelihood": SIZED, "prior": {"meta_analysis": pooled}}


def test_a_study_with_only_an_error_gets_no_size(tmp_path, capsys):
    first, second = {"study": "A", "estimate": 1, "se": 2}, {"study": "B", "estimate": 2, "se": 1}
    assert "Size" not in reported(tmp_path, meta_analysis(first, second), "model")
    assert "| A | 1 | 5 | 2 |" in reported(tmp_path, meta_analysis(first | {"n": 5}, second | {"n": 7}), "model")
    changes = printed(capsys, tmp_path, "diff", meta_analysis(first, second), meta_analysis(first | {"se": 1}, second))
    assert "study A, se: was 2; is now 1" in changes and "study A, n" not in changes


def test_an_empty_arm_has_no_estimate(tmp_path, capsys):
    spec = arms((SIZED, normal(0, 9)), (SIZED, normal(3, 1)))
    data = {"treatment": {"estimate": 5, "n": 1}, "control": {"n": 0}}
    text = reported(tmp_path, spec, "summary,results", data)
    assert "from 1 patient (a standard error of 4) on treatment and 0 patients on control" in text
    assert "an estimate of 0" not in text and "∞" not in text
    assert "5 (se 4) v no data" in printed(capsys, tmp_path, "analyze", spec, data=data)


def test_interim_data_decide_nothing(tmp_path):
    text = reported(tmp_path, BORROWING, "summary,results,influence", {"estimate": 3, "n": 4, "interim": True})
    assert "Results at an interim look" in text and "The rule is stated in terms of" in text
    for false in ("Results of the planned analysis", "The decision rests on", "changes no verdict", "from the plan"):
        assert false not in text


FUTILE = BORROWING | {"futility": ["P(theta > 0) < 0.5"]}


def test_borrowing_that_turns_stop_into_consider(tmp_path, capsys):
    """At -0.5 the posterior mean is 0.25 with borrowing, and -0.5 without."""
    data = {"estimate": -0.5, "n": 16}
    text = reported(tmp_path, FUTILE, "summary,influence", data)
    assert text.count("rests on borrowing: without it the outcome would be *stop* in place of *consider*.") == 2
    assert "changes no verdict" not in text
    plain = borrowspec.load({"borrowspec": 1, **FUTILE}).analyze(data)["results"]["observed"]["borrowing"]
    assert plain["decision_without_borrowing"] == "stop"
    assert plain["futility_without_borrowing"][0]["probability"] == pytest.approx(stats.norm.cdf(-0.5))
    assert "observed stop 0.3085 0.3085" in printed(capsys, tmp_path, "analyze", FUTILE, data=data)


@pytest.mark.parametrize("estimate", [*np.random.default_rng(5).uniform(-1.5, 2.5, 8).round(2).tolist(), 1.85])
def test_no_verdict_changes_exactly_when_none_does(tmp_path, estimate):
    def decision(z):
        return "go" if z > stats.norm.ppf(0.975) else "stop" if z < 0 else "consider"

    same = decision((1 + estimate) / np.sqrt(2)) == decision(estimate)
    text = reported(tmp_path, FUTILE | {"scenarios": {"a": {"estimate": estimate}}}, "influence")
    assert ("Borrowing changes no verdict" in text, "rests on borrowing" in text) == (same, not same)


def test_a_tie_is_called_one(tmp_path):
    spec = {"likelihood": UNSIZED, "prior": normal(0, 1), "success": ["P(theta > 0) > 0.5"]}
    tie = "above 0 equals the threshold, and the rule asks for more."
    assert tie in reported(tmp_path, spec, "summary", {"estimate": 0, "se": 1})
    assert tie not in reported(tmp_path, spec, "summary", {"estimate": -1, "se": 1})


def test_a_criterion_that_asks_for_a_low_probability_does_not_claim_its_event(tmp_path):
    spec = BORROWING | {"constants": {"m": 1}, "prior": {"role": "historical", **normal("m", 1)}}
    spec |= {"success": ["P(theta < 0) < 0.025"], "scenarios": {"a": {"estimate": 2}}, "sensitivity": {"m": [0, 1]}}
    text = reported(tmp_path, spec, "influence,sensitivity")
    assert text.count(r"The rule asks for a low probability that $\theta$ is below 0.") == 2
    assert "claim" not in text


def test_scenarios_beyond_the_worked_ones_are_not_said_to_be_drawn(tmp_path):
    scenarios = {f"s{events}": {"events": events} for events in range(5)}
    text = reported(tmp_path, {"likelihood": COUNTS, "prior": beta(1, 1), "scenarios": scenarios}, "results")
    assert "the rest are tabulated" in text and "posterior in each worked scenario" in text
    assert "the others in brief" not in text


def test_a_point_mass_is_not_said_to_be_computed_numerically(tmp_path):
    spec = {"likelihood": UNSIZED, "prior": robust({"point": 0}, normal(0, 3)), "scenarios": {"a": {"estimate": 1}}}
    text = reported(tmp_path, spec, "results")
    assert "computed as the derivation sets out" in text and "numerically" not in text


@pytest.mark.parametrize(("role", "borrowed"), [({"role": "historical"}, True), ({"role": "protective"}, False)])
def test_only_a_historical_prior_is_said_to_borrow(tmp_path, role, borrowed):
    spec = {"likelihood": UNSIZED, "hyperparameters": {"tau": {"half_normal": {"scale": 1}}}}
    text = reported(tmp_path, spec | {"prior": normal(0, "tau") | role}, "results", {"estimate": 6, "se": 1})
    assert "a value at which the prior is wider" in text
    assert ("less is borrowed" in text, "analysis with borrowing" in text) == (borrowed, borrowed)


def test_intervals_of_another_level_do_not_take_the_plans_title(tmp_path, capsys):
    spec = {"constants": {"c": 0.95}, "level": "c", "likelihood": UNSIZED, "prior": normal(0, 1)}
    spec |= {"alternatives": {"narrow": {"constants": {"c": 0.5}}}, "sensitivity": {"c": [0.5, 0.95]}}
    spec |= {"scenarios": {"a": {"estimate": 1}}}
    title = "Interval at the level of the row"
    assert reported(tmp_path, spec, "results,sensitivity").count(title) == 2
    assert printed(capsys, tmp_path, "analyze", spec).count(title) == 2


def test_the_fingerprint_is_not_said_to_cover_the_datas_table(tmp_path):
    (tmp_path / "rows.csv").write_text("treatment,outcome\n1,1\n1,0\n0,1\n0,0\n", encoding="utf-8")
    logistic = {"treatment": {"n": 2}, "control": {"n": 2}, "intercept": normal(0, 2)}
    spec = {"likelihood": {"logistic": logistic}, "prior": normal(0, 1)}
    text = reported(tmp_path, spec, "computation", {"patients": str(tmp_path / "rows.csv")})
    # The table is named only where the report says what was read from it.
    assert "SHA-256 of the spec’s content." in text and text.count("rows.csv") == 1
    example = borrowspec.load(Path(__file__).parents[3] / "specs/secukinumab.yaml")
    text = example.report(tmp_path / "a.md", sections="computation").read_text(encoding="utf-8")
    assert "that it reads (`secukinumab-placebo.csv`)" in text


def test_equal_fingerprints_allow_a_number_typed_another_way(tmp_path, capsys):
    old, new = ({"likelihood": UNSIZED, "prior": normal(mean, 1)} for mean in ("0.8", "80%"))
    assert "nothing changed but how the same plan is typed or saved" in printed(capsys, tmp_path, "diff", old, new)


def test_a_probability_is_told_from_the_threshold_of_its_own_row(tmp_path, capsys):
    # The posterior is N(1.4, 1 / 2), so the probability is Φ(1.4 √2) = 0.976143.
    spec = BORROWING | {
        "constants": {"c": 0.9},
        "success": ["P(theta > 0) > c"],
        "scenarios": {"a": {"estimate": 1.8}},
        "alternatives": {"strict": {"constants": {"c": 0.9761}}},
        "sensitivity": {"c": [0.9, 0.9761]},
    }
    assert "| 0.97614 | success |" in reported(tmp_path, spec, "results")
    assert "| 0.97614 | yes |" in reported(tmp_path, spec, "sensitivity")
    assert printed(capsys, tmp_path, "analyze", spec).count("0.97614 success") == 2
