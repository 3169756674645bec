"""Each mistake in a design with looks is refused at its line, with the reason."""

import pytest

import borrowspec

ONE_ARM = "borrowspec: 1\nlikelihood: {binomial: {n: 40}}\nprior: {beta: {a: 1, b: 1}}\nsuccess: P(theta > 0.2) > 0.9\n"
RATE = ONE_ARM.replace("binomial: {n:", "poisson: {exposure:")
BY_SE = "borrowspec: 1\nlikelihood: {normal: {se: 1}}\nprior: flat\nsuccess: P(theta > 0) > 0.9\n"
APPROXIMATE = BY_SE.replace("normal: {se: 1}", "logistic: {treatment: {n: 9}, control: {n: 9}, approximation: normal}")
MIXED = "{components: {a: {weight: 0.5, normal: {mean: 0, sd: 0.2}}, b: {normal: {mean: 0, sd: 2}}}}"
ARM = f"{{likelihood: {{normal: {{sd: 1, n: 20}}}}, prior: {MIXED}}}"
TWO_ARMS = f"borrowspec: 1\narms: {{treatment: {ARM}, control: {ARM}}}\ndesign: {{truth: {{control: 0, theta: 0}}}}\n"
TWO_ARMS += "success: P(theta > 0) > 0.9\n"
STOP = "futility: P(theta > 0.2) < 0.1"

MISTAKES = [
    (ONE_ARM, f"{{size: [20, 10], {STOP}}}", "look 2 has a size of 10, which is not above the 20 of look 1"),
    (ONE_ARM, f"{{fraction: [0.51, 0.52], {STOP}}}", "look 2 has a size of 21, which is not above the 21"),
    (ONE_ARM, f"{{size: 40, {STOP}}}", "not below the planned 40"),
    (ONE_ARM, f"{{fraction: 0.99, {STOP}}}", "not below the planned 40"),
    (ONE_ARM, f"{{fraction: 50, {STOP}}}", "write 0.5 or 50%"),
    (ONE_ARM, f"{{size: 0, {STOP}}}", "no data to look at"),
    (ONE_ARM, f"{{size: 0.5, {STOP}}}", "whole number"),
    (ONE_ARM, f"{{size: {{from: 10, to: 20, steps: 4}}, {STOP}}}", "whole number"),
    (ONE_ARM, f"{{size: {{from: 1, to: 20, steps: 5000}}, {STOP}}}", "at most 1,000"),
    (ONE_ARM, f"{{size: 10, fraction: 0.25, {STOP}}}", "exactly one"),
    (ONE_ARM, f"{{{STOP}}}", "exactly one"),
    (ONE_ARM, "{size: 10}", "no rule"),
    (ONE_ARM, "{size: 10, futility: []}", "no rule"),
    (ONE_ARM, f"{{size: {{treatment: 10, control: 5}}, {STOP}}}", "no arms"),
    (ONE_ARM, "{size: 10, futility: P(theta > 0.2) < 5 * look.fraction}", "compares with 1.25"),
    (ONE_ARM, "{size: 10, futility: predictive_success < 5}", "threshold"),
    (ONE_ARM, "{size: 10, futility: mean(2 * theta) < 0.1}", "mean of theta alone"),
    (ONE_ARM, "{size: 10, futility: mean(theta) < 20}", "certain"),
    (ONE_ARM, "{size: 10, futility: P(theta > 0.2) < 1 / ess.moment}", "belongs in the 'resize'"),
    (ONE_ARM, "{size: [10, 20], resize: 50}", "only the last look"),
    (ONE_ARM, "{size: 30, resize: 50 - round(ess.moment)}", "final size of 18 after 15 events among 30 patients"),
    (ONE_ARM, "{size: 10, resize: ess.moment / 5 + 20}", "not a whole number"),
    (ONE_ARM, "{size: 10, resize: 60 - round(ess.moments)}", "write 'ess.moment'"),
    (ONE_ARM, "{size: 10, resize: {control: 50}}", "no arms"),
    (RATE, f"{{size: [25%, 50%], {STOP}}}", "write 'fraction'"),
    (TWO_ARMS, '{fraction: 0.5, resize: {treatment: "20 + round(ess.treatment.moment^4)"}}', "limit of 500"),
    (BY_SE, f"{{size: 10, {STOP}}}", "give the look a 'fraction'"),
    (BY_SE, "{fraction: 0.5, resize: 50}", "no effective sample size"),
    (APPROXIMATE, "{fraction: 0.5, futility: predictive_success < 0.1}", "predicts no counts"),
    (TWO_ARMS, f"{{size: 10, {STOP}}}", "two arms"),
    (TWO_ARMS, f"{{size: {{treatment: [5, 10], control: 5}}, {STOP}}}", "different numbers of sizes"),
    (TWO_ARMS, f"{{size: {{treatment: 25, control: 5}}, {STOP}}}", "treatment 25 and control 5"),
    (TWO_ARMS, f"{{size: {{treatment: 20, control: 5}}, {STOP}}}", "only the control arm grows"),
    (TWO_ARMS, "{fraction: 0.5, resize: {placebo: 30}}", "treatment or control"),
    (
        TWO_ARMS,
        "{fraction: 0.5, resize: {control: 10 + round(ess.control.moment + ess.treatment.moment)}}",
        "one arm only",
    ),
]


@pytest.mark.parametrize(("head", "look", "reason"), MISTAKES, ids=[look for _, look, _ in MISTAKES])
def test_a_mistake_in_a_look(tmp_path, head, look, reason):
    path = tmp_path / "spec.yaml"
    path.write_text(f"{head}looks:\n  - {look}\n")
    with pytest.raises(borrowspec.SpecError) as caught:
        borrowspec.load(path).design()
    (problem,) = caught.value.problems
    assert problem.at.line == 6
    assert reason in problem.message


def test_nothing_is_predicted_at_the_end(tmp_path):
    path = tmp_path / "spec.yaml"
    path.write_text(ONE_ARM + "futility: predictive_success < 0.1\n")
    with pytest.raises(borrowspec.SpecError, match=r":5: nothing is left to predict"):
        borrowspec.load(path)


def test_a_mean_that_some_outcome_lacks_is_refused_with_that_outcome():
    arm = {"likelihood": {"binomial": {"n": 12}}, "prior": {"beta": {"a": 1, "b": 1}}}
    spec = {"borrowspec": 1, "parameter": {"contrast": "ratio"}, "arms": {"treatment": arm, "control": arm}}
    with pytest.raises(borrowspec.SpecError, match="0 events among 12 patients in the control arm"):
        borrowspec.load(spec | {"success": "mean(theta) > 1.5"})


def test_every_way_to_write_the_sizes_of_two_arms_gives_the_same_looks():
    def sizes(**look):
        arm = {"likelihood": {"binomial": {"n": 12}}, "prior": {"beta": {"a": 1, "b": 1}}}
        spec = {"borrowspec": 1, "arms": {"treatment": arm, "control": arm}, "success": "P(theta > 0) > 0.9"}
        spec |= {"looks": {**look, "futility": "mean(theta) < 0"}, "design": {"truth": {"control": 0.3, "theta": 0}}}
        return [list(look["sizes"].values()) for look in borrowspec.load(spec).design()["looks"]]

    first, last = {"treatment": 3, "control": 3}, {"control": 9, "treatment": 9}
    expected = [[3, 3], [6, 6], [9, 9], [12, 12]]
    assert sizes(fraction=["25%", 0.5, "3/4"]) == expected
    assert sizes(size=[first, {"treatment": 6, "control": 6}, last]) == expected
    assert sizes(size={"from": first, "to": last, "steps": 3}) == expected
    assert sizes(size={"treatment": [3, 6, 9], "control": {"from": 3, "to": 9, "steps": 3}}) == expected


@pytest.mark.parametrize("resize", ["60", "40 + 20 * floor(ess.moment / 30)"], ids=["always", "after a few outcomes"])
def test_a_prior_that_depends_on_the_data_must_hold_at_every_final_size(resize):
    prior = {"beta": {"a": "1 + data.events^2", "b": "(50 - data.n) / 10"}}
    spec = {"borrowspec": 1, "likelihood": {"binomial": {"n": 40}}, "prior": prior, "success": "P(theta > 0.2) > 0.9"}
    spec |= {"looks": {"size": 5, "resize": resize}, "design": {"truth": {"theta": 0.3}}}
    with pytest.raises(borrowspec.SpecError, match=r"is -1 where data\.n is 60"):
        borrowspec.load(spec).design()
