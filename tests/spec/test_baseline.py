"""Mistakes in a baseline hazard, and in the data for one."""

import pytest
from typed_specs import problems, saved

SPEC = """\
borrowspec: 1
likelihood:
  proportional_hazards:
    treatment: {n: 30}
    control: {n: 30}
    cuts: [6, 12]
    baseline: {gamma: {shape: 1, rate: 10}}
prior: {normal: {mean: 0, sd: 2}}
scenarios:
  trial:
    treatment: {events: [5, 3, 1], exposure: [150, 90, 40]}
    control: {events: [8, 4, 0], exposure: [130, 70, 20]}
"""
GAMMA = "{gamma: {shape: 1, rate: 10}}"
NORMAL = "{normal: {mean: 0, sd: 2}}"
SHARED = f"hyperparameters: {{m: {NORMAL}, s: {GAMMA}}}\nprior:"
MAXIMISED = "hyperparameters: {s: {maximize: {lower: 1, upper: 9}}}\nprior:"
TIMES = "[{treatment: 1, time: 1, event: 1}, {treatment: 0, time: 2, event: 1}]"


@pytest.mark.parametrize(
    ("changes", "line", "words"),
    [
        ({"[6, 12]": "[12, 6]"}, 6, "'cuts' must rise, but 6 follows 12"),
        ({"[6, 12]": "[6, 6]"}, 6, "'cuts' must rise"),
        ({"[6, 12]": "[0, 6]"}, 6, "positive"),
        ({GAMMA: f"[{GAMMA}, {GAMMA}]"}, 7, "'baseline' lists 2, but 'cuts' make 3 intervals"),
        ({GAMMA: "cox"}, 6, "'cuts' has no effect"),
        ({GAMMA: "weibull"}, 7, "cox"),
        ({GAMMA: NORMAL}, 7, "reaches beyond the range of a hazard"),
        ({GAMMA: "{gamma: {shape: 1 + data.events, rate: 10}}"}, 7, "cannot depend on the current data"),
        ({GAMMA: "{density: {variable: x, formula: 1 / x}}"}, 7, "improper"),
        ({GAMMA: "{log_normal: {mean: m, sd: s}}", "prior:": SHARED}, 8, "only gamma priors may share more than one"),
        ({GAMMA: "{gamma: {shape: s, rate: 10}}", "prior:": MAXIMISED}, 8, "needs a prior"),
        ({GAMMA: "cox", "cuts: [6, 12]": ""}, 10, "totals are not enough"),
        ({"[8, 4, 0]": "[8, 4]"}, 12, "'events' has 2 entries, but 'cuts' make 3 intervals"),
        ({"[130, 70, 20]": "220"}, 12, "'exposure' has 1 entry"),
        ({"[150, 90, 40]": "[150, 90, 0]"}, 11, "cannot occur without exposure"),
        ({"[150, 90, 40]": "[150, -90, 40]"}, 11, "exposure: -90"),
        ({"[5, 3, 1]": "[5, 3.5, 1]"}, 11, "whole"),
        ({"40]}": "40], n: 8}"}, 11, "more events than patients"),
        ({NORMAL: "flat", "[5, 3, 1]": "[0, 0, 0]"}, 10, "treatment arm has no event leave the posterior improper"),
        ({GAMMA: "flat", "[5, 3, 1]": "[5, 3, 0]"}, 10, "no event in interval 3 leave the posterior improper"),
    ],
)
def test_each_mistake_is_located(tmp_path, changes, line, words):
    text = SPEC
    for old, new in changes.items():
        text = text.replace(old, new)
    first = problems(saved(tmp_path, text))[0]
    assert first.at.line == line
    assert words in first.message


def test_a_partial_likelihood_that_never_falls_cannot_have_a_flat_prior(tmp_path):
    """The control's event comes after the last treated patient has left."""
    head = SPEC[: SPEC.index("    treatment: {events")].replace(GAMMA, "cox").replace("cuts: [6, 12]", "")
    (problem,) = problems(saved(tmp_path, f"{head.replace(NORMAL, 'flat')}    patients: {TIMES}\n"))
    assert "no event while the other is at risk" in problem.message


def test_other_likelihoods_take_no_lists(tmp_path):
    likelihood = "likelihood: {logistic: {treatment: {n: 30}, control: {n: 30}, approximation: normal}}\n"
    (problem, *_) = problems(saved(tmp_path, f"borrowspec: 1\n{likelihood}{SPEC[SPEC.index('prior:') :]}"))
    assert "have no intervals" in problem.message
