import pytest

from borrowspec import load
from borrowspec.presentation import words
from borrowspec.presentation.report.prose import typeset

NORMAL = {"borrowspec": 1, "likelihood": {"normal": {"se": 2}}, "prior": {"normal": {"mean": 1, "sd": 3}}}


def trial(**keys):
    return load(NORMAL | keys).trial


@pytest.mark.parametrize(
    ("criterion", "said", "benefit"),
    [
        ("P(theta > 5) > 0.975", "theta is above 5 exceeds 0.975", "higher"),
        ("P(theta <= -1) >= 90%", "theta is at most −1 is at least 0.9", "lower"),
        ("P(theta < 0) < 0.025", "theta is below 0 is less than 0.025", "higher"),
        ("P(-1 < theta < 1) > 0.8", "theta is between −1 and 1 exceeds 0.8", None),
    ],
)
def test_the_rule_and_its_direction(criterion, said, benefit):
    model = trial(success=[criterion])
    assert words.rule_words(model) == [f"The trial succeeds if the posterior probability that {said}."]
    assert words.benefit(model) == benefit


def test_a_falling_derived_quantity_reverses_the_direction():
    assert words.benefit(trial(derived={"efficacy": "1 - exp(theta)"}, success=["P(efficacy > 0.3) > 0.9"])) == "lower"


def test_a_log_is_told_as_a_ratio():
    (rule,) = words.rule_words(trial(parameter={"scale": "log"}, success=["P(theta < log(1.3)) > 0.975"]))
    assert "that the ratio is below 1.3 exceeds" in rule


def test_without_criteria_there_is_no_rule_and_no_direction():
    assert words.rule_words(trial()) == [] and words.benefit_words(trial()) == ""


def test_a_spike_and_its_hyperprior():
    prior = {"normal": {"mean": 1, "variance": 4}, "link": {"spike": 0.3, "precision": "kappa"}}
    said = " ".join(
        words.model_words(trial(prior=prior, hyperparameters={"kappa": {"gamma": {"shape": 2, "rate": 1}}}))
    )
    assert "mean 1 and variance 4 for the historical effect" in said
    assert "equals it with probability 0.3 and otherwise is normal around it, with precision kappa" in said
    assert "The prior of kappa is a gamma distribution with shape 2 and rate 1." in said


def test_the_data_of_two_arms():
    arm = {"likelihood": {"binomial": {"n": 20}}, "prior": {"beta": {"a": 1, "b": 1}}}
    data = {"treatment": {"events": 9, "n": 19}, "control": {"events": 1}}
    model = load({"borrowspec": 1, "arms": {"treatment": arm, "control": arm}, "scenarios": {"a": data}}).trial
    said = "9 events among 19 patients on treatment and 1 event among 20 patients on control"
    assert words.data_words(model.analysis.scenarios["a"], model) == said


def test_a_phrase_is_plain_text_that_a_document_can_typeset():
    parts = {"first_half": {"weight": "w", "point": 0}, "*rest*": {"point": 1}}
    mixed = trial(prior={"components": parts}, hyperparameters={"w": {"beta": {"a": 1, "b": 1}}})
    said = words.prior_words(mixed.analysis.arms[0].prior, mixed)
    assert said == "a mixture of the components first half (weight w) and *rest* (weight depending on w)"
    assert typeset(said).endswith(r"*first half* (weight $w$) and *\*rest\** (weight depending on $w$)")


BINOMIAL = {"likelihood": {"binomial": {"n": 40}}, "prior": {"beta": {"a": 1, "b": 1}}}


def test_a_criterion_on_a_mean():
    model = trial(
        parameter={"unit": "mmHg"}, derived={"twice": "2 * theta"}, success=["mean(theta) > 2", "mean(twice) <= 9"]
    )
    said = "the posterior mean of theta exceeds 2 mmHg, and the posterior mean of twice is at most 9"
    assert words.rule_words(model) == [f"The trial succeeds if {said}."]


def test_like_looks_are_told_together():
    looks = [
        {"size": {"from": 10, "to": 29, "steps": 20}, "futility": ["predictive_success < 0.05"]},
        {"fraction": "75%", "success": ["mean(theta) > 0.5"], "futility": ["P(theta > 0.2) < 0.8 * look.fraction"]},
    ]
    model = trial(**BINOMIAL, success=["P(theta > 0.2) > 0.9"], looks=looks)
    assert words.looks_words(model) == [
        "The trial has 21 interim looks.",
        "At looks 1 to 20, after 10 to 29 patients, in equal steps, the trial stops for futility if the predictive "
        "probability of success is less than 0.05.",
        "At look 21, after 30 patients, the trial stops for success if the posterior mean of theta exceeds 0.5.",
        "Otherwise it stops for futility if the posterior probability that theta is above 0.2 is less than 0.6.",
        words.FORECAST_MEANING,
    ]
    assert words.rule_words(model)[0].startswith("At the final analysis the trial succeeds if")


def test_a_threshold_and_a_bound_that_vary_with_the_information():
    looks = [{"fraction": [0.25, 0.5], "success": ["P(theta > 1 / look.fraction) > 1 - look.fraction / 10"]}]
    _, said = words.looks_words(trial(success=["P(theta > 0) > 0.9"], looks=looks))
    assert said.startswith("At looks 1 and 2, after 25% and 50% of the information, the trial stops for success")
    assert "above a value that varies by look (first 4, last 2)" in said
    assert said.endswith("exceeds a value that varies by look (first 0.975, last 0.95).")


def test_a_resize_quotes_its_formula_as_code():
    looks = [{"size": {"treatment": 20, "control": 15}, "resize": {"control": "15 + 0 * ess.control.moment"}}]
    arms = {"treatment": BINOMIAL, "control": BINOMIAL}
    model = load({"borrowspec": 1, "arms": arms, "success": ["P(theta > 0) > 0.9"], "looks": looks}).trial
    _, look, resize = words.looks_words(model)
    assert look == "At look 1, after 20 patients on treatment and 15 on control, the trial does not stop."
    assert typeset(resize).startswith("The control’s final size is `15 + 0 * ess.control.moment`")
