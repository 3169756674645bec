"""What a report says of a trial with an unknown sd."""

import pytest
from presentation.report.statements import arms, normal, reported

import borrowspec
from borrowspec.presentation.report.document import Document

LIKELIHOOD = {"normal": {"sd": "sigma", "n": 16}}
STUDIES = [{"study": "A", "estimate": 1.5, "sd": 4.1, "n": 30}, {"study": "B", "estimate": 0.7, "sd": 3.8, "n": 50}]
TWO_ARMS = {
    **arms((LIKELIHOOD, normal(0, 20)), (LIKELIHOOD, {"role": "historical", **normal(1, 0.5)})),
    "hyperparameters": {"sigma": {"log_normal": {"mean": "log(4)", "sd": 0.3}}},
    "success": ["P(theta > 0) > 0.975"],
}
"""At the sd's prior median, the control's prior is worth (4 / 0.5)² = 64 patients."""


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(Document, "figure", lambda *arguments, **keywords: "")


def test_the_prior_is_valued_at_the_median_sd(tmp_path):
    text = reported(tmp_path, TWO_ARMS, "summary,influence")
    assert "effective sample size is 64 patients in the control arm" in text
    assert r"in patients, with $\sigma$ at its prior median" in text and "| control | 64 | 64 |" in text
    assert "No effective sample size" not in text and "| treatment |" not in text


def test_that_size_is_audited():
    model = borrowspec.load({"borrowspec": 1, **TWO_ARMS})
    assert model.analyze().to_dict()["influence"]["arms"]["control"]["ess"]["elir"] == pytest.approx(64)
    audit = model.audit().to_dict()
    verdicts = {each["quantity"]: each["verdict"] for each in audit["recomputed"]}
    assert audit["passed"] and verdicts["influence.arms.control.ess.elir"] == "agrees"


def test_a_reason_that_both_arms_have_is_given_once(tmp_path):
    text = reported(tmp_path, TWO_ARMS | {"hyperparameters": {"sigma": "reference"}}, "influence")
    assert text.count("No effective sample size is given") == 1


def test_the_data_and_the_priors_in_words(tmp_path):
    data = {"treatment": {"estimate": 4, "sd": 3.5, "n": 16}, "control": {"estimate": 1, "sd": 4.5, "n": 16}}
    text = reported(tmp_path, TWO_ARMS, "summary", data)
    assert "a mean of 4 (sample sd 3.5) from 16 patients on treatment and a mean of 1 (sample sd 4.5)" in text
    assert "That arm’s prior is a normal" in text and "Its prior" not in text
    assert (
        "The amount borrowed is $n (V_1 / V_2 - 1)$, where $n$ is the arm’s own" in text
        and "information borrowed" not in text
    )


def test_a_derived_standard_error_has_the_usual_digits(tmp_path):
    pooled = {"studies": STUDIES, "mean": normal(0, 10), "heterogeneity": {"half_normal": {"scale": 1}}}
    spec = {"likelihood": {"normal": {"sd": 4, "n": 16}}, "prior": {"meta_analysis": pooled}}
    assert f"| A | 1.5 | 4.1 | 30 | {4.1 / 30**0.5:.4f} |" in reported(tmp_path, spec, "model")
