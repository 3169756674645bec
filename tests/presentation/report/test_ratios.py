"""A parameter that is the log of a ratio is told as that ratio, everywhere but in the derivation's formulas."""

import math
import re
from decimal import Decimal

import numpy as np
import pytest
from presentation.report.statements import arms, beta, normal, printed, reported, robust
from scipy import stats

import borrowspec
from borrowspec.presentation import words
from borrowspec.presentation.report.document import Document

STUDIES = [
    {"study": "A", "ratio": 0.62, "ci": [0.47, 0.82]},
    {"study": "B", "ratio": 0.77, "ci": [0.58, 1.02]},
]
POOLED = {"studies": STUDIES, "mean": normal(0, 2), "heterogeneity": {"half_normal": {"scale": 0.25}}}
ESTIMATE = {
    "parameter": {"description": "Log hazard ratio of relapse", "scale": "log", "benefit": "lower"},
    "constants": {"w": 0.6, "events": 160},
    "likelihood": {"normal": {"sd": 2, "n": "events", "unit": "events"}},
    "prior": robust(normal("log(0.72)", 0.15), normal(0, 2), "w"),
    "success": ["P(theta < 0) > 0.975", "P(theta < log(0.8)) > 0.5"],
    "probabilities": {"large": "theta < log(0.65)"},
    "looks": [{"fraction": 0.5, "success": ["P(theta < 0) > 0.998"], "futility": ["P(theta < log(0.9)) < 0.1"]}],
    "scenarios": {"good": {"ratio": 0.68}},
    "sensitivity": {"w": [0.2, 0.5, 0.8]},
    "design": {
        "truth": {"theta": [0, "log(0.85)", "log(0.7)", "log(0.55)"]},
        "priors": {"hoped": {"theta": normal("log(0.75)", 0.1)}},
        "solve": {"size": {"vary": "events", "within": [150, 155], "power": 0.5, "truth": {"theta": "log(0.6)"}}},
    },
}
LOGISTIC = {
    "parameter": {"benefit": "higher", "null_value": "log(1.1)"},
    "likelihood": {"logistic": {"treatment": {"n": 9}, "control": {"n": 9}, "intercept": normal(0, 3)}},
    "prior": {"role": "historical", **normal("log(1.8)", 0.9)},
    "success": ["P(theta > log(1.1)) > 0.9"],
    "scenarios": {"good": {"treatment": {"events": 7}, "control": {"events": 3}}},
    "design": {"truth": {"theta": ["log(1.1)", "log(2.5)"], "control": [0.3]}, "metrics": ["success"]},
}
HAZARDS = {
    "parameter": {"benefit": "lower", "null_value": "log(0.95)"},
    "derived": {"hr": "exp(theta)"},
    "likelihood": {
        "proportional_hazards": {
            "treatment": {"n": 30},
            "control": {"n": 30},
            "accrual": 12,
            "follow_up": 18,
            "baseline": {"gamma": {"shape": 6, "rate": 80}},
        }
    },
    "prior": normal(0, 2),
    "success": ["P(theta < log(0.95)) > 0.9"],
    "looks": [{"fraction": 0.5, "futility": ["P(theta < log(0.85)) < 0.2"]}],
    "scenarios": {"good": {"treatment": {"events": 14, "exposure": 400}, "control": {"events": 20, "exposure": 260}}},
    "design": {"events": 30, "truth": {"control": 0.08, "hr": [0.95, 0.7]}, "metrics": ["success"], "trials": 1000},
}
GROUPS = {
    "parameter": {"name": "log_or", "scale": "log", "benefit": "lower", "null_value": "log(0.95)"},
    "constants": {"error": 0.2},
    "groups": {"young": {}, "old": {"error": 0.3}},
    "hyperparameters": {"mu": normal(0, 1)},
    "likelihood": {"normal": {"se": "error"}},
    "prior": normal("mu", 0.3),
    "success": ["P(log_or < log(0.95)) > 0.9"],
    "scenarios": {"good": {"young": {"ratio": 0.63}, "old": {"ratio": 0.78}}},
    "design": {"truth": [{"log_or": "log(0.95)"}, {"young": "log(0.6)", "old": "log(0.7)"}], "trials": 1000},
}
CASES = {
    "an estimate with a look": (ESTIMATE, "hazard ratio", [0.85, 0.7, 0.55], [0.8, 0.9, 0.65, 0.75, 0.6, 0.68]),
    "logistic": (LOGISTIC, "odds ratio", [1.1, 2.5], []),
    "proportional hazards with a look": (HAZARDS, "hazard ratio", [0.95, 0.7], [0.85]),
    "groups": (GROUPS, "odds ratio", [0.95, 0.6, 0.7], [0.63, 0.78]),
}
"""Each spec, what its ratio is, its truths, and the other ratios that it states."""
TOLD_SECTIONS = "summary,model,results,influence,design,sensitivity"


def numbers_in(text):
    """Each with the digits that it is printed with."""
    return {Decimal(number.replace("−", "-")) for number in re.findall(r"(?<![\w.])[-−]?\d+\.\d+", text)}


def holds(numbers, value):
    """Whether one of the numbers is a rounding of the value to four digits or more."""
    precise = (number for number in numbers if len(number.as_tuple().digits) >= 4)
    return any(abs(float(number) - value) <= 0.5 * 10.0 ** number.as_tuple().exponent for number in precise)


def without_formulas(text):
    """The worked formulas, and the data as they enter those, stay in logs."""
    return re.sub(r"\$\$.*?\$\$|\$y = .*?\$", "", text)


def boundaries_in(design):
    """The ends of the estimates that stop the trial. Counts are no logs."""
    for look in design.get("looks", ()):
        for boundary in filter(None, (look.get("success"), look.get("futility"))):
            if boundary["outcome"] == "estimate":
                yield from (end for interval in boundary["intervals"] for end in interval if end is not None)


@pytest.fixture
def figures(monkeypatch):
    """Fills with each figure that a report draws."""
    drawn, place = [], Document.figure

    def recording(self, figure, *arguments, **named):
        figure = figure() if callable(figure) else figure
        drawn.extend(filter(None, [figure]))
        return place(self, None, *arguments, **named)

    monkeypatch.setattr(Document, "figure", recording)
    return drawn


def axes_of(figures):
    return [axis for figure in figures for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]


def label_of(axis):
    return " ".join(axis.get_label_text().lower().split())


def is_read_as_ratios(axis):
    """Whether each tick stands at the log of its label."""
    places = axis.get_majorticklocs()
    labels = [float(text.replace("−", "-")) for text in axis.get_major_formatter().format_ticks(list(places))]
    return len(labels) > 1 and np.allclose(np.exp(places), labels)


@pytest.mark.parametrize("name", CASES)
def test_truths_thresholds_and_boundaries_are_ratios(name, tmp_path, capsys, figures):
    spec, noun, truths, others = CASES[name]
    model = borrowspec.load({"borrowspec": 1, **spec})
    report = " ".join(model.report(tmp_path / "report.md", sections=TOLD_SECTIONS).read_text("utf-8").split())
    design = printed(capsys, tmp_path, "design", spec)
    terminal = " ".join(printed(capsys, tmp_path, command, spec) for command in ("check", "analyze"))
    boundaries = list(boundaries_in(model.design().to_dict()))
    assert bool(boundaries) == (spec is ESTIMATE)

    for text in (without_formulas(report), design, terminal):
        numbers = numbers_in(text)
        assert [ratio for ratio in truths + others if holds(numbers, math.log(ratio))] == []
        assert [end for end in boundaries if holds(numbers, end)] == []
    for text in (report, design):
        assert {Decimal(str(truth)) for truth in truths} <= numbers_in(text)
        assert all(holds(numbers_in(text), math.exp(end)) for end in boundaries)

    result = model.analyze().to_dict()["results"]["good"]
    for own in result.get("groups", {"": result}).values():
        for text in (report, terminal):
            assert all(holds(numbers_in(text), math.exp(own["posterior"][key])) for key in ("median", "lower", "upper"))

    of_ratios = [axis for axis in axes_of(figures) if label_of(axis).endswith(noun)]
    assert of_ratios and all(map(is_read_as_ratios, of_ratios))
    assert [label_of(axis) for axis in axes_of(figures) if re.search("θ|log or|^estimate$", label_of(axis))] == []


def test_the_rule_is_a_formula_of_the_ratio_and_moments_name_their_scale(tmp_path):
    spec = ESTIMATE | {"futility": ["P(theta < -0.13) < 0.2", "mean(theta) > 0.1"]}
    text = reported(tmp_path, spec, "model,design")
    assert r"\Pr\left(\mathrm{HR} < 0.8 \mid y\right) > 0.5" in text
    assert rf"\mathrm{{HR}} < {math.exp(-0.13):.4f} \mid" in text
    assert r"\mathrm{E}\left(\theta \mid y\right) > 0.1" in text
    assert "| Median | 95% interval | Mean (log scale) | SD (log scale) |" in text
    assert "Bias (log scale)" in text and "MSE (log scale)" in text
    rule = " ".join(words.rule_words(borrowspec.load({"borrowspec": 1, **spec}).trial))
    assert "the posterior mean of the logarithm of the hazard ratio exceeds 0.1" in rule


def test_the_first_page_has_the_power_at_the_ratio_that_is_solved_for(tmp_path):
    solve = {"size": {"vary": "events", "within": [150, 152], "power": 0.5, "truth": {"theta": "log(0.7)"}}}
    truth = {"theta": [f"log({ratio})" for ratio in (0.5, 0.6, 0.7, 0.8, 0.9, 1)]}
    spec = {key: ESTIMATE[key] for key in ("parameter", "constants", "likelihood", "prior", "looks")}
    text = reported(
        tmp_path,
        spec | {"success": ["P(theta < 0) > 0.975"], "design": {"truth": truth, "solve": solve}},
        "summary,design",
    )
    assert "| Power | hazard ratio 0.7 |" in text and text.count("| Power | hazard ratio") == 2


def test_history_and_the_committee_get_ratios(tmp_path, figures):
    spec = ESTIMATE | {"prior": robust({"meta_analysis": POOLED}, normal(0, 2), "w")}
    data = {"look": 1, "ratio": 0.74, "ci": [0.51, 1.07], "ci_level": 0.9}
    text = reported(tmp_path, spec, "monitoring,model", data)
    assert "a hazard ratio of 0.74 (90% confidence interval 0.51 to 1.07)" in text
    assert {Decimal(str(ratio)) for study in STUDIES for ratio in (study["ratio"], *study["ci"])} <= numbers_in(text)
    output = borrowspec.load({"borrowspec": 1, **spec}, data=data).analyze().to_dict()
    median = math.exp(output["results"]["observed"]["posterior"]["median"])
    se = math.log(1.07 / 0.51) / (2 * stats.norm.ppf(0.95))
    assert f"| Posterior median of the hazard ratio | {median:.4f} | {0.74 ** (4 / (4 + se**2)):.4f} |" in text
    # The posterior, the forest plot and the prior
    assert sum(label_of(axis) == "hazard ratio" and is_read_as_ratios(axis) for axis in axes_of(figures)) >= 3


def test_the_ratio_of_two_arms_has_a_log_axis_and_keeps_its_values(tmp_path, figures):
    spec = arms(({"binomial": {"n": 8}}, beta(2, 2)), ({"binomial": {"n": 8}}, beta(2, 4))) | {
        "parameter": {"contrast": "odds_ratio"},
        "success": ["P(theta > 1) > 0.9"],
        "design": {"truth": {"theta": [1, 2, 3, 4.5], "control": [0.3]}, "metrics": ["success", "bias", "width"]},
    }
    text = reported(tmp_path, spec, "design")
    assert "| 4.5 | 0.3 |" in text and "Bias (log scale)" in text and not re.search(r"[Ww]idth \(log", text)
    (truths,) = (axis for axis in axes_of(figures) if label_of(axis).startswith("true odds ratio"))
    assert is_read_as_ratios(truths)


@pytest.mark.parametrize(
    ("keys", "noun", "symbol"),
    [
        ({"parameter": {"scale": "log"}}, "ratio", "ratio"),
        ({"parameter": {"scale": "log", "description": "Death or relapse, for each dose"}}, "ratio", "ratio"),
        ({"parameter": {"scale": "log", "description": "log(HR) of death"}}, "hazard ratio", "HR"),
        ({"parameter": {"scale": "log", "description": "Log incidence-rate ratio"}}, "incidence rate ratio", "IRR"),
        ({"parameter": {"scale": "log"}, "derived": {"hr": "exp(theta)"}}, "hazard ratio", "hr"),
        ({"parameter": {"scale": "log"}, "derived": {"hr": "exp(-theta)"}}, "ratio", "ratio"),
        ({"parameter": {"scale": "log"}, "derived": {"rr": "exp(theta)"}}, "ratio", "rr"),
        ({"parameter": {"scale": "log"}, "derived": {"titre_ratio": "exp(theta)"}}, "titre ratio", "titre_ratio"),
        ({"parameter": {"description": "Log hazard ratio"}, "derived": {"hr": "exp(theta)"}}, None, "theta"),
    ],
)
def test_the_ratio_is_named_only_by_what_the_spec_says(keys, noun, symbol):
    spec = {"borrowspec": 1, "likelihood": {"normal": {"se": 1}}, "prior": normal(0, 1), **keys}
    told = words.telling(borrowspec.load(spec).plan.main)
    assert (told.ratio, told.symbol) == (noun, symbol)


def test_a_measure_names_the_ratio_even_for_an_alternative_without_the_studies():
    cells = {"treatment_events": 5, "treatment_n": 40, "control_events": 9, "control_n": 40}
    pooled = POOLED | {"studies": [{"study": "A", **cells}], "measure": "log_risk_ratio"}
    spec = {"parameter": {"scale": "log"}, "likelihood": {"normal": {"se": 1}}, "prior": {"meta_analysis": pooled}}
    plan = borrowspec.load({"borrowspec": 1, **spec, "alternatives": {"plain": {"prior": normal(0, 2)}}}).plan
    assert {words.telling(each).ratio for each in (plan.main, plan.alternatives["plain"])} == {"risk ratio"}


def test_a_typed_ratio_comes_back_as_it_was_typed():
    told = words.Telling("theta", "HR", "hazard ratio")
    typed = [float(f"{ratio:.3g}") for ratio in np.exp(np.random.default_rng(1).uniform(-9, 9, 500))]
    assert [told.value(math.log(ratio)) for ratio in typed] == typed
    assert told.value(-0.13) == math.exp(-0.13) and told.value(None) is None
