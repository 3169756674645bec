"""Truths and design priors are shown as the spec states them, however they are keyed."""

import re

from presentation.report.statements import arms, beta, reported

import borrowspec
from borrowspec.presentation.amendments.changes import changes

COUNTS = {"binomial": {"n": 8}}
MIXTURE = {"components": {"old": beta(3, 9) | {"weight": 0.7}, "vague": beta(1, 1)}}
SPEC = arms((COUNTS, beta(1, 1)), (COUNTS, MIXTURE)) | {"success": ["P(theta > 0) > 0.9"]}


def test_each_key_of_a_design_prior_is_named(tmp_path):
    priors = {
        "by_arms": {"control": "prior/old", "treatment": {"logit_normal": {"mean": 0, "sd": "spread"}}},
        "in_points": {"points": {"point": 20}, "control": "prior"},
    }
    more = {"derived": {"points": "100 * theta"}, "hyperparameters": {"spread": {"uniform": {"lower": 1, "upper": 2}}}}
    text = reported(tmp_path, SPEC | more | {"design": {"priors": priors}}, "design")
    assert re.search(r"The true treatment value has a logit-normal.*control value has the component \S*old\S* of", text)
    assert re.search(r"The prior of \S*spread\S* is a uniform", text)
    assert re.search(r"The true \S*points\S* has the single value 20, and independently the true control", text)


def test_truths_that_form_no_grid_keep_rows_on_both_sides_of_the_null(tmp_path):
    values = [0.1, 0.23, 0.37, 0.52, 0.68, 0.85]
    truth = {"treatment": values, "control": values}
    text = reported(tmp_path, SPEC | {"design": {"truth": truth, "metrics": ["success"]}}, "design")
    assert len(re.findall(r"\|\s*Type I error\s*\|", text)) >= 3
    assert len(re.findall(r"\|\s*Power\s*\|", text)) >= 3


def test_an_amendment_of_a_component_or_of_one_set_of_truths_is_found():
    def model(word, treatment):
        truth = [{"theta": 0, "control": 0.2}, {"treatment": treatment, "control": 0.2}]
        design = {"truth": truth, "priors": {"belief": {"treatment": "prior", "control": word}}}
        return borrowspec.load({"borrowspec": 1, **SPEC, "design": design})

    said = repr(changes(model("prior/old", 0.5), model("prior/vague", 0.6)))
    assert "true treatment in set 2" in said and "old" in said and "vague" in said
