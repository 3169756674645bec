"""The report for a monitoring committee, and what the terminal says of a look."""

import re

import pytest
from presentation.report.statements import UNSIZED, arms, beta, normal, printed, reported, robust
from scipy import stats

import borrowspec

ONE_ARM = {
    "likelihood": UNSIZED,
    "prior": {"role": "historical", **normal(2, 2)},
    "alternatives": {"no_borrowing": {"prior": "flat"}},
    "success": ["P(theta > 0) > 0.975"],
    "looks": [
        {"fraction": 0.25, "success": ["P(theta > 0) > 0.99"], "futility": ["mean(theta) < look.fraction"]},
        {"fraction": 0.5, "futility": ["predictive_success < 0.1"]},
    ],
}
"""At the first look the standard error is 2, so the posterior is N(1 + y / 2, 2), and without borrowing N(y, 4)."""
RESIZED = {
    **arms(({"binomial": {"n": 20}}, beta(1, 1)), ({"binomial": {"n": 20}}, {"role": "historical", **beta(4, 16)})),
    "success": ["P(theta > 0) > 0.9"],
    "looks": [{"fraction": 0.5, "resize": {"control": "max(45 - round(ess.control.moment), 10)"}}],
}


def at_first_look(folder, estimate, spec=ONE_ARM, **options):
    return reported(folder, spec, data={"look": 1, "estimate": estimate, "se": 2}, **options)


def test_a_stop_for_success_comes_first_and_says_that_it_rests_on_borrowing(tmp_path):
    text = at_first_look(tmp_path, 4.6)
    assert "1 Recommendation **At interim look 1 of 2, the planned rule says: stop for success.**" in text
    assert "without it, the rule would say *continue*" in text
    assert f"| above 0.99 | {stats.norm.cdf(3.3 / 2**0.5):.4f} | yes | {stats.norm.cdf(2.3):.4f} |" in text
    assert "| Information borrowed | 1 | 0 |" in text
    assert borrowspec.load({"borrowspec": 1, **ONE_ARM}).fingerprint in text
    assert "Futility is" not in text and "Look 2 is planned" not in text and "Derivation" not in text


def test_a_trial_that_continues_is_told_its_next_look(tmp_path):
    text = at_first_look(tmp_path, 1)
    assert "says: continue.**" in text and "Without borrowing, the rule would say the same" in text
    assert "**Next.** Look 2 is planned after 50% of the information" in text
    assert "| below 0.25 | 1.5 | no | 1 |" in text


@pytest.mark.parametrize("binds", [False, True])
def test_a_stop_for_futility_says_whether_it_binds(tmp_path, binds):
    text = at_first_look(tmp_path, -3, ONE_ARM | {"design": {"truth": {"theta": [0]}, "binding_futility": binds}})
    assert "says: stop for futility.**" in text
    assert ("Futility is binding" in text) == binds
    assert ("Futility is not binding" in text) == ("If the trial goes on" in text) == (not binds)


def test_data_beyond_the_plan_get_no_recommendation_from_a_forecast(tmp_path):
    text = reported(tmp_path, ONE_ARM, data={"look": 2, "estimate": 1, "se": 0.9})
    assert "gives no recommendation" in text and "already have the size of the final analysis" in text


def test_a_resized_trial_is_told_its_final_size(tmp_path, capsys):
    data = {"look": 1, "treatment": {"events": 5, "n": 10}, "control": {"events": 2, "n": 10}}
    text = reported(tmp_path, RESIZED, data=data)
    assert "This look cannot stop the trial" in text and "Futility is" not in text
    assert "set its size at 20 patients on treatment and 15 on control" in text
    assert "observed 10 v 10 50% continue 20 v 15" in printed(capsys, tmp_path, "analyze", RESIZED, data=data)


def test_the_other_sections_can_be_asked_for(tmp_path):
    assert "Recommendation" not in at_first_look(tmp_path, 1, sections="model")
    whole = at_first_look(tmp_path, 1, sections="all")
    assert whole.index("1 Recommendation") < whole.index("Summary") < whole.index("Derivation")
    with pytest.raises(borrowspec.SpecError, match="nothing for these sections"):
        reported(tmp_path, ONE_ARM, sections="monitoring")


def test_the_terminal_gives_each_look_its_own_criteria(tmp_path, capsys):
    spec = ONE_ARM | {
        "constants": {"w": 0.5, "centre": 2},
        "prior": robust(normal("centre", 2), normal(0, 4), "w"),
        "scenarios": {
            "end": {"estimate": 3},
            "second": {"look": 2, "estimate": -4},
            "first": {"look": 1, "estimate": 20},
        },
        "sensitivity": {"w": [0, 1]},
        "sensitivity_map": {"w": [0, 1], "centre": [1, 2]},
    }
    text = printed(capsys, tmp_path, "analyze", spec)
    assert "first 25% stop for success" in text and "second 50% stop for futility" in text
    assert "first futility mean(theta) < 0.25" in text and not re.search(r"\b(go|stop)\b(?! for|,)", text)
    assert (
        "first: no tipping point from 0 to 1" in text
        and "Sensitivity map of second, at look 2: the reason to stop" in text
    )
    assert "At look 2, after 50% of the information" in printed(capsys, tmp_path, "check", spec)


def test_the_terminal_judges_a_look_alike_with_and_without_borrowing(tmp_path, capsys):
    text = printed(capsys, tmp_path, "analyze", ONE_ARM, data={"look": 1, "estimate": 4.6, "se": 2})
    assert "At the final analysis" not in text and "Verdict" not in text
    plain = text.partition("Decision without borrowing, at look 1")[2]
    assert "observed continue Criteria without borrowing, at look 1" in plain
    assert f"observed success P(theta > 0) > 0.99 {stats.norm.cdf(2.3):.4f} no" in plain
    assert "These are outcomes at the planned final size" in plain


def test_the_same_decision_without_borrowing_is_not_the_same_final_size(tmp_path):
    spec = RESIZED | {"looks": [RESIZED["looks"][0] | {"futility": ["P(theta > 0) < 0.1"]}]}
    spec["alternatives"] = {"no_borrowing": {"arms": {"control": {"prior": beta(1, 1)}}}}
    data = {"look": 1, "treatment": {"events": 5, "n": 10}, "control": {"events": 2, "n": 10}}
    assert "would say the same, though the final size could differ." in reported(tmp_path, spec, data=data)
