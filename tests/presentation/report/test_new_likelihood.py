"""A likelihood that the product lacks is told of in its own words, by the report, its figures and the terminal."""

import re

import pytest
from presentation.report.statements import arms, printed, reported, robust

import borrowspec
from borrowspec.presentation.report.document import Document

pytestmark = pytest.mark.usefixtures("overdispersed")

OF_OTHER_LIKELIHOODS = re.compile(r"(?i)\b(events?|patients?|exposure|binomial|poisson|log odds|standard error)\b")
VAGUE = {"log_normal": {"mean": 0, "sd": 1}}
HISTORY = {"log_normal": {"mean": 0, "sd": 0.3}}
ONE_ARM = {
    "likelihood": {"overdispersed": {"subjects": 6}},
    "prior": robust(HISTORY, VAGUE),
    "success": ["P(theta < 1) > 0.8"],
    "scenarios": {"few": {"relapses": 1}},
    "design": {"truth": {"theta": [0.2, 0.5, 0.8, 1]}, "metrics": ["success"]},
}
TWO_ARMS = {
    **arms(({"overdispersed": {"subjects": 3}}, VAGUE), ({"overdispersed": {"subjects": 1}}, HISTORY)),
    "parameter": {"contrast": "ratio"},
    "success": ["P(theta < 1) > 0.8"],
    "scenarios": {"few": {"treatment": {"relapses": 1}, "control": {"relapses": 2}}},
}


@pytest.fixture
def axis_labels(monkeypatch):
    """Those of every figure that a report draws."""
    labels = set()

    def record(document, figure, caption, key=None):
        drawn = figure()
        for axes in drawn.axes if drawn else ():
            labels.update(" ".join(label.split()) for label in (axes.get_xlabel(), axes.get_ylabel()))
        return ""

    monkeypatch.setattr(Document, "figure", record)
    return labels


def test_the_report_of_one_arm(tmp_path, axis_labels):
    text = reported(tmp_path, ONE_ARM, "summary,model,results,influence,design", data={"relapses": 2, "subjects": 5})
    assert r"The parameter is $\theta$, the mean number of relapses." in text
    assert "The data are an overdispersed count of relapses among 6 subjects." in text
    assert "the trial has 5 subjects, where the plan has 6 subjects" in text
    assert "*few*: 1 relapse among 6 subjects." in text
    assert "| Relapses | Weight on history |" in text and "Subjects borrowed" in text
    assert re.search(r"succeeds if the number of relapses is \d or fewer", text)
    assert {"Relapses", "Subjects", "Relapses per subject, θ", "True relapses per subject, θ"} <= axis_labels
    assert not OF_OTHER_LIKELIHOODS.search(" ".join([text, *axis_labels]))


def test_the_report_of_two_arms(tmp_path, axis_labels):
    text = reported(tmp_path, TWO_ARMS, "summary,results")
    assert "the ratio of mean numbers of relapses, treatment over control" in text
    assert "1 relapse among 3 subjects on treatment and 2 relapses among 1 subject on control" in text
    assert {"Treatment relapses per subject", "Control relapses per subject"} <= axis_labels


def test_the_table_of_its_historical_studies(tmp_path, axis_labels):
    studies = [{"study": "A", "relapses": 9, "subjects": 10}, {"study": "B", "relapses": 4, "subjects": 5}]
    pooled = {"studies": studies, "mean": {"normal": {"mean": 0, "sd": 1}}, "heterogeneity": {"point": 0.3}}
    spec = {"likelihood": ONE_ARM["likelihood"], "prior": {"meta_analysis": pooled}}
    text = reported(tmp_path, spec, "model")
    assert re.search(r"\| Study \| Relapses \$.*?\$ \| Subjects \$.*?\$ \| \S+ \| A \| 9 \| 10 \|", text)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("check", "The data are an overdispersed count of relapses among 6 subjects."),
        ("analyze", "few 1 in 6"),
        ("design", "Outcomes that succeed (relapses), main model: 2 or fewer"),
    ],
)
def test_the_terminal(name, said, tmp_path, capsys):
    text = printed(capsys, tmp_path, name, ONE_ARM)
    assert said in text
    assert not OF_OTHER_LIKELIHOODS.search(text)


def test_an_amendment():
    old = {"borrowspec": 1, "likelihood": ONE_ARM["likelihood"], "prior": VAGUE, "scenarios": ONE_ARM["scenarios"]}
    new = old | {"likelihood": {"overdispersed": {"subjects": 8}}}
    changes = borrowspec.load(old).diff(borrowspec.load(new))["changes"]
    assert [change["message"] for change in changes] == [
        "Likelihood, subjects: was 6; is now 8.",
        "Scenario few: was 1 relapse among 6 subjects; is now 1 relapse among 8 subjects.",
    ]
