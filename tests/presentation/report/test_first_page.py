"""The first page, as rendered, has what a reader needs, however much text the spec holds."""

import re

import numpy as np
import pytest
from presentation.report.readers import program, run
from presentation.report.statements import arms, beta, normal, printed, reported, robust
from scipy import stats
from typed_specs import EXAMPLES

import borrowspec
from borrowspec.presentation.report.document import Document

LONG = "A sentence that an author has typed at some length, and then again. " * 60
WORDY = {
    "title": "A long title of a trial, which takes a second line and then goes on for a little longer still",
    "description": LONG,
    "study": {"protocol": "ABC-123", "version": "2", "authors": ["A", "B"], "date": "today", "estimand": LONG},
}
POWER_PRIOR = {"structure": {"use": "power_prior", "with": {"power": 0.5, "estimate": 1, "se": 0.5}}}
ONE_ARM = {
    "likelihood": {"normal": {"sd": 4, "n": 16}},
    "prior": POWER_PRIOR,
    "success": ["P(theta > 0) > 0.975"],
    "design": {"truth": {"theta": [0, 3]}, "metrics": ["success"]},
}
"""The prior is N(1, 1/2) and the standard error is 1, so it is worth 32 patients."""
LOOKS = {
    **arms(({"binomial": {"n": 12}}, beta(1, 1)), ({"binomial": {"n": 8}}, robust(beta(2, 6), beta(1, 1)))),
    "success": ["P(theta > 0) > 0.9"],
    "futility": ["P(theta > 0.2) < 0.2"],
    "looks": [{"size": {"treatment": 6, "control": 4}, "futility": ["P(theta > 0) < 0.2"]}],
    "design": {"truth": {"theta": [0, 0.2, 0.3, 0.4], "control": [0.2, 0.3]}, "metrics": ["success"]},
}
SURVIVAL = {
    "parameter": {"benefit": "lower"},
    "derived": {"hr": "exp(theta)"},
    "likelihood": {
        "proportional_hazards": {
            "treatment": {"n": 40},
            "control": {"n": 40},
            "accrual": 6,
            "follow_up": 12,
            "baseline": {"role": "historical", "gamma": {"shape": 30, "rate": 400}},
        }
    },
    "prior": normal(0, 2),
    "success": ["P(hr < 1) > 0.975"],
    "design": {"truth": {"hr": [1, 0.6], "control": 0.075}, "trials": 500, "metrics": ["success"]},
}
UNKNOWN_SD = ONE_ARM | {
    "hyperparameters": {"sigma": "reference"},
    "likelihood": {"normal": {"sd": "sigma", "n": 16}},
    "design": {"truth": {"theta": [0, 3], "sigma": 4}, "metrics": ["success"]},
}
PLAN = ["Decision rule", "Type I error", "Power", "borrowed", "No borrowing"]
PLANS = {
    "one arm": (ONE_ARM, PLAN),
    "looks and futility": (LOOKS, [*PLAN, "worst case", "Go / consider / stop", "Expected patients"]),
    "survival": (SURVIVAL, [*PLAN, "hazard ratio 0.6", "Events borrowed", "standard errors"]),
    "unknown sd": (UNKNOWN_SD, PLAN),
    "no design": ({key: ONE_ARM[key] for key in ONE_ARM if key != "design"}, [*PLAN[:2], "has no design", *PLAN[3:]]),
}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(Document, "figure", lambda *arguments, **keywords: "")


def first_page(model, path, sections="summary,model,design"):
    path = model.report(path, sections=sections)
    if path.suffix == ".docx":
        profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
        run(program("soffice", "libreoffice"), profile, "--headless", "--convert-to", "pdf", path, cwd=path.parent)
    text = run(program("pdftotext"), "-enc", "UTF-8", "-raw", "-l", 1, path.with_suffix(".pdf"), "-")
    return " ".join(text.split())


def loaded(spec, data=None):
    return borrowspec.load({"borrowspec": 1, **spec}, data=data)


@pytest.mark.parametrize(("name", "ending"), [*((name, "pdf") for name in PLANS), ("looks and futility", "docx")])
def test_a_plan(name, ending, tmp_path):
    spec, wanted = PLANS[name]
    text = first_page(loaded(spec | WORDY), tmp_path / f"plan.{ending}")
    assert [words for words in wanted if words not in text] == []
    assert "Contents" not in text


def test_a_plan_with_several_arms(tmp_path):
    text = first_page(borrowspec.load(EXAMPLES["dose_finding"]), tmp_path / "plan.pdf", "summary,design")
    assert all(words in text for words in ("Decision rule", "worst case", "Power", "borrowed", "Truth 3:"))


@pytest.mark.parametrize(
    ("spec", "data", "sections"),
    [
        (ONE_ARM, {"estimate": 1.5, "n": 16}, "summary,model"),
        (LOOKS, {"look": 1, "treatment": {"events": 4, "n": 6}, "control": {"events": 1, "n": 4}}, None),
    ],
)
def test_results_and_the_committees_report(spec, data, sections, tmp_path):
    text = first_page(loaded(spec | WORDY, data), tmp_path / "results.pdf", sections)
    assert all(words in text for words in ("Posterior mean", "95% interval", "No borrowing", "borrowed"))


def test_the_numbers_of_a_plan(tmp_path):
    text = reported(tmp_path, ONE_ARM, "summary,design")
    z = stats.norm.ppf(0.975)
    bound = z * np.sqrt(3) - 2  # the posterior is N((2 + y) / 3, 1 / 3)
    assert rf"| Type I error | $\theta$ = 0 | {stats.norm.sf(bound):.4f} | 0.0250 |" in text
    assert rf"| Power | $\theta$ = 3 | {stats.norm.sf(bound - 3):.4f} | {stats.norm.sf(z - 3):.4f} |" in text
    assert "| Patients borrowed | data like history (estimate: 1) | 32 | 0 |" in text


def test_a_mean_of_what_is_borrowed_states_its_range(tmp_path):
    """Nearly half of the prior predictive lies beyond it, and borrows nothing."""
    components = {"old": {"role": "historical", "weight": 0.5, **normal(1, 0.5)}}
    components["wide"] = {"role": "protective", **normal(1, 30)}
    text = reported(tmp_path, ONE_ARM | {"prior": {"components": components}}, "summary")
    found = re.search(r"prior predictive mean \(estimate: (\S+) to (\S+)\) \| (\S+) \|", text.replace("−", "-"))
    low, high, mean = map(float, found.groups())
    y = np.linspace(low, high, 1001)
    old, wide = stats.norm.pdf(y, 1, np.sqrt(1.25)), stats.norm.pdf(y, 1, np.sqrt(901))
    weight, plain = old / (old + wide), 900 / 901
    variance = weight * 0.2 + (1 - weight) * plain + weight * (1 - weight) * ((plain - 0.2) * (y - 1)) ** 2
    assert mean == pytest.approx(np.average(16 * (plain / variance - 1), weights=old + wide), abs=0.3)


def test_simulated_amounts_say_how_they_were_found(tmp_path, capsys):
    """A low hazard borrows the most patients, and a high one the most events."""
    spec = SURVIVAL | {"design": SURVIVAL["design"] | {"truth": {"hr": 1, "control": [0.03, 0.2]}, "trials": 250}}
    text = printed(capsys, tmp_path, "design", spec)
    assert text.count("(the most, of 2 truths)") == 1 and "from 250 simulated final analyses" in text


def test_the_numbers_of_results(tmp_path, capsys):
    text = reported(tmp_path, ONE_ARM, "summary", {"estimate": 1.6, "n": 16})
    assert "| Decision | success | no success |" in text
    assert r"| Posterior mean of $\theta$ | 1.2 | 1.6 |" in text and "| −0.3600 to 3.560 |" in text
    shown = printed(capsys, tmp_path, "analyze", ONE_ARM, data={"estimate": 1.6, "n": 16})
    assert shown.index("Decision success no success") < shown.index("Posterior of theta")
    assert loaded(ONE_ARM, {"estimate": 1.6, "n": 16}).audit(seconds=5)["outcome"] != "differs"


def test_what_an_unknown_sd_borrows_is_near_what_a_known_one_would():
    spec = UNKNOWN_SD | {"likelihood": {"normal": {"sd": "sigma", "n": 200}}}
    spec |= {"design": {"truth": {"theta": 1, "sigma": 4}, "metrics": ["success"]}}
    (borrowed,) = loaded(spec).design().to_dict()["borrowed"]
    assert borrowed["patients"] == pytest.approx(32, abs=1 + 3 * borrowed["standard_error"]["patients"])


def test_an_unknown_sd_borrows_the_same_whatever_the_truths(tmp_path):
    """At the sd's prior median of 4, the prior is worth 32 patients."""
    spec = UNKNOWN_SD | {"hyperparameters": {"sigma": {"log_normal": {"mean": "log(4)", "sd": 0.3}}}}
    text = reported(tmp_path, spec, "summary,design")
    assert "| Patients borrowed | data like history (estimate: 1), " in text and "= 4 | 32 | 0 |" in text
    assert "simulated final analyses" not in text


def test_the_events_that_a_survival_trial_borrows():
    """With a prior of h events on the control's hazard, the variance is about 1/d + 1/(d + h) in place of 2/d."""
    at_null = loaded(SURVIVAL).design().to_dict()["borrowed"][0]
    events = 40 * (1 - (np.exp(-0.075 * 12) - np.exp(-0.075 * 18)) / (0.075 * 6))
    gain = (2 / events) / (1 / events + 1 / (events + 30)) - 1
    assert at_null["events"] == pytest.approx(2 * events * gain, rel=0.1)
    assert at_null["patients"] == pytest.approx(80 * gain, rel=0.1)


def test_the_truth_that_borrows_most_is_found_in_a_long_grid():
    controls = [0.02, 0.03, 0.04, 0.05, 0.075, 0.11, 0.16, 0.2, 0.25, 0.3, 0.4, 0.5]
    baseline = robust({"gamma": {"shape": 30, "rate": 400}}, {"gamma": {"shape": 1, "rate": 13}})
    spec = SURVIVAL | {"design": SURVIVAL["design"] | {"truth": {"hr": 1, "control": controls}, "trials": 250}}
    hazards = SURVIVAL["likelihood"]["proportional_hazards"] | {"baseline": baseline}
    borrowed = loaded(spec | {"likelihood": {"proportional_hazards": hazards}}).design().to_dict()["borrowed"]
    assert max(borrowed, key=lambda each: each["patients"])["truth"]["control"] == 30 / 400


def test_the_power_is_given_where_the_size_is_solved_for(tmp_path):
    solve = {"size": {"vary": "size", "within": [5, 60], "power": 0.8, "truth": {"theta": 7}}}
    spec = ONE_ARM | {"constants": {"size": 16}, "likelihood": {"normal": {"sd": 4, "n": "size"}}}
    design = {"truth": {"theta": list(range(8))}, "metrics": ["success"], "solve": solve}
    assert r"| Power | $\theta$ = 7 |" in reported(tmp_path, spec | {"design": design}, "summary,design")


def test_design_prints_its_answer_first(tmp_path, capsys):
    solve = {"size": {"vary": "cut", "within": [0.8, 0.999], "type_1_error": 0.1, "truth": {"theta": 0}}}
    spec = ONE_ARM | {"constants": {"cut": 0.975}, "success": ["P(theta > 0) > cut"]}
    text = printed(capsys, tmp_path, "design", spec | {"design": ONE_ARM["design"] | {"solve": solve}})
    order = ["Solved", "At a glance", "Power", "Main model", "Boundaries"]
    assert text.startswith("Solved") and sorted(order, key=text.index) == order


@pytest.mark.parametrize("name", ["check", "design"])
def test_a_poor_elicited_fit_is_told_without_an_analysis(name, tmp_path, capsys):
    prior = {"normal": {"quantiles": {"0.1": 0, "0.5": 0.2, "0.6": 3, "0.9": 9}}}
    assert "is far from what was stated" in printed(capsys, tmp_path, name, ONE_ARM | {"prior": prior})


def test_the_alternatives_have_every_criterion(tmp_path):
    spec = ONE_ARM | {"success": ["P(theta > 0) > 0.9", "P(theta > 1) > 0.5"], "futility": ["P(theta > 2) < 0.1"]}
    text = reported(
        tmp_path, spec | {"alternatives": {"vague": {"prior": "flat"}}}, "results", {"estimate": 1.5, "n": 16}
    )
    chances = " | ".join(f"{stats.norm.sf(bound, 1.5):.4f}" for bound in (0, 1, 2))
    assert f"| {chances} | go |" in text.partition("| vague |")[2]


def history(tmp_path, studies, **keys):
    pooled = {"studies": studies, "mean": normal(0, 5), "heterogeneity": {"point": 0.2}, **keys.pop("more", {})}
    return reported(
        tmp_path, {"likelihood": {"normal": {"se": 1}}, "prior": {"meta_analysis": pooled}, **keys}, "model"
    )


def test_the_table_of_history_has_what_was_given(tmp_path):
    means = [{"study": "A", "estimate": 1.5, "sd": 6, "n": 36}, {"study": "B", "estimate": 2, "se": 0.7}]
    text = history(tmp_path, means)
    assert "| A | 1.5 | 6 | 36 | 1 |" in text and "| B | 2 | — | — | 0.7 |" in text
    ratios = [{"study": "A", "ratio": 0.8, "ci": [0.64, 1]}]
    assert "| A | 0.8 | 0.64 to 1 | −0.2231 |" in history(tmp_path, ratios, parameter={"scale": "log"})
    counts = [{"study": "A", "treatment_events": 10, "treatment_n": 30, "control_events": 5, "control_n": 25}]
    text = history(tmp_path, counts, parameter={"scale": "log"}, more={"measure": "log_odds_ratio"})
    assert "| A | 10 / 30 | 5 / 25 | 2 |" in text


def test_a_discount_function_states_its_power_and_each_shape_once(tmp_path):
    inputs = {"estimate": 1, "se": 1, "largest_power": 0.5}
    spec = {"likelihood": {"normal": {"se": 1}}, "prior": {"structure": {"use": "discount_function", "with": inputs}}}
    agreement = 2 * stats.norm.cdf(-1 / np.sqrt(2))
    text = reported(tmp_path, spec, "results", {"estimate": 2, "se": 1})
    assert f"the agreement is {agreement:.4f} and the power on the historical likelihood is {agreement / 2:.4f}" in text
    text = borrowspec.load(EXAMPLES["device_discount"]).report(tmp_path / "a.md", sections="results").read_text("utf-8")
    assert len(re.findall(r"\\frac\{236", text.partition("### 1.2")[0])) == 1
