"""Each mistake is reported once, at its line, with the user's text and what to write instead."""

import re

import pytest
from typed_specs import BINOMIAL, NORMAL, POISSON, STANDARD, WHOLE, problems, saved


def normal(prior, more=""):
    """The prior is on line 3."""
    return f"{NORMAL}prior: {prior}\n{more}"


def binomial(prior):
    return f"{BINOMIAL}prior: {prior}\n"


def mixture(*components, more=""):
    """The components are on lines 5 and on."""
    return f"{NORMAL}prior:\n  components:\n" + "".join(f"    {component}\n" for component in components) + more


def with_h(prior, hyperprior):
    return normal(prior, f"hyperparameters: {{h: {hyperprior}}}")


def uses(name, inputs=""):
    return f"{{structure: {{use: {name}, with: {{{inputs}}}}}}}"


SD_IS_H = "{normal: {mean: 0, sd: h}}"
BETA = "informative: {beta: {a: 2, b: 20}}"
DESIGN = "success: P(theta > 0.2) > 0.9\ndesign: {priors: {d: {theta: %s}}}"
ONE_MISTAKE = [
    ("", 1, "empty"),
    ("borrowspec:1\ntitle: x\n", 1, "space after the colon"),
    (WHOLE.replace("borrowspec: 1", "title: x"), 1, "'borrowspec: 1'"),
    (WHOLE + "title: Study: phase 2", 4, "in quotes"),
    (WHOLE + 'description: "C:\\data"', 4, "backslash"),
    ("borrowspec: 1\n\tlikelihood: 1", 2, "spaces in place of tabs"),
    (WHOLE + "---\ntitle: x", 5, "second YAML document"),
    (WHOLE + "title: !!python/object:os.system x", 4, "tags"),
    ("borrowspec: 1\nstructure: Mine\nprior: {point: 1}", 2, "is a structure"),
    (normal("{normal: {mean: 0,8, sd: 1}}"), 3, "'0,8'.*decimal point"),
    (normal("{normal: {mean: max(1, 2), sd: 1}}"), 3, r"'max\(1, 2\)'.*in quotes"),
    (normal("{normal: {mean:0, sd: 1}}"), 3, "write 'mean: 0'"),
    (normal("{normal: [0, 1]}"), 3, "by name, {mean: ..., sd: ...}"),
    (normal("normal(0, 1)"), 3, r"'normal\(0, 1\)'.*such as"),
    (normal("{normal: {mean: 0, sigma: 1}}"), 3, "'sigma'; write 'sd'"),
    (normal("{normal: {mean: , sd: 1}}"), 3, "'mean' has no value"),
    (normal("{normal: {mean: 0, ci: [1, 2, 3]}}"), 3, r"\[low, high\]"),
    (normal("{normal: {mean: 0, ci: [1, -1]}}"), 3, "low end first"),
    (f"{NORMAL}prior:\nnormal:\n  mean: 0\n  sd: 1\n", 3, "indent"),
    (f"{NORMAL}prior:\n  normal:\n  mean: 0\n  sd: 1\n", 4, "indent"),
    (mixture(f"a: {{weight: 0.5, {STANDARD}}}", f"a: {{{STANDARD}}}"), 6, "duplicate key 'a', already on line 5"),
    (mixture("a: {normal: {mean: 0, sd: 1, weight: 0.5}}", f"b: {{{STANDARD}}}"), 5, "move it out"),
    (mixture(f"a: {{weight: 80, {STANDARD}}}", f"b: {{weight: 0.2, {STANDARD}}}"), 5, "write 80%"),
    (mixture(f"a: {{weight: 0.5, {STANDARD}}}", f"b: {{weight: 0.4, {STANDARD}}}"), 4, "sum of the weights is 0.9"),
    (mixture(f"- {{{STANDARD}}}"), 4, "names with values"),
    (WHOLE + "success: [P(theta > 0) > 0,975]", 4, "decimal point"),
    (WHOLE + "success: P(theta => 0) > 0.975", 4, "write '>='"),
    (WHOLE + "success: P(theta > 0) > 95", 4, "97.5%"),
    (WHOLE + "success: P(theta > 0) > 0.9 and P(theta > 1) > 0.5", 4, "as a list"),
    (WHOLE + "parameter: {name: d, benefit: up}\nsuccess: P(d > 0) > 0.9", 4, "'higher' or 'lower'"),
    (WHOLE + "parameter: {name: d, contrast: rate}\nsuccess: P(d > 0) > 0.9", 4, "'difference'"),
    (WHOLE + "parameter: {benefit: lower}\nsuccess: P(theta > 0) > 0.9", 5, "reverse one"),
    (WHOLE + "parameter: {description: Log odds, by arm}", 4, "'Log odds, by arm'.*in quotes"),
    (WHOLE + "scenarios: {a: {estimate: 0·8}}", 4, "a decimal or a product"),
    (WHOLE + "scenarios: {a: {estimate: 10–20}}", 4, "a range or a difference"),
    (WHOLE + "scenarios: {a: {estimate: 5 mmHg}}", 4, "leave out a unit"),
    (WHOLE + "scenarios: {a: {estimate: 1 000}}", 4, "thousands"),
    (WHOLE + "scenarios: {a: {estimate: log10(2)}}", 4, r"log\(x\) / log\(10\)"),
    (WHOLE + "derived: {a: b * theta, b: a}", 4, "a -> b -> a"),
    (WHOLE + "derived: {a: theta^2}", 4, "not strictly monotone"),
    (binomial("{beta: {a: 1, b: 1}}") + "scenarios: {a: {events: 3, n: -2}}", 4, "'n: -2' must be a whole number"),
    (normal(SD_IS_H, "constants: {h: }"), 4, "'h' has no value"),
    (normal(SD_IS_H, "constants: {h: -1}"), 3, "'sd: h' is -1"),
    (normal(SD_IS_H, "constants: {h: 1}\nsensitivity: {h: [0, 1]}"), 5, "with h = 0.*spec.yaml:3"),
    (normal(SD_IS_H, "constants: {h: 1}\nsensitivity: {h: [0,5, 2]}"), 5, "'0,5'"),
    (with_h(SD_IS_H, "{gamma: {shape: -2, rate: 1}}"), 4, "'shape: -2' must be positive"),
    (with_h(SD_IS_H, "{gamma: {shape: h, rate: 1}}"), 4, "h -> h"),
    (with_h(SD_IS_H, "{normal: {mean: 100, sd: 1}}"), 3, "'sd: h' can be -"),
    (with_h(SD_IS_H, "{uniform: {lower: -1e-15, upper: 1e-12}}"), 3, "'sd: h' can be -"),
    (with_h(SD_IS_H, "{discrete: {values: [0, 1], weights: [0.5, 0.5]}}"), 3, "'sd: h' can be 0"),
    (with_h(f"{{{STANDARD}, link: {{sd: 1, spike: exp(h)}}}}", f"{{{STANDARD}}}"), 3, "between 0 and 1"),
    (
        mixture(f"a: {{weight: h, {STANDARD}}}", f"b: {{weight: 1 - h, {STANDARD}}}")
        + "hyperparameters: {h: {exponential: {rate: 1}}}",
        5,
        "'weight: h' can be 1.",
    ),
    (normal("{normal: {mean: 0, sd: data.estimate}}"), 3, "can be -"),
    (POISSON + "prior: {gamma: {shape: data.events, rate: 1}}", 3, "can be 0"),
    (normal("{density: {variable: x, formula: 1}}"), 3, "improper"),
    (normal("{density: {variable: x, formula: 1 / (1 + abs(x))}}"), 3, "improper"),
    (binomial("{density: {variable: x, formula: 1 / (x * (1 - x))}}"), 3, "improper"),
    (binomial("{density: {variable: x, formula: x - 0.5}}"), 3, "negative"),
    (binomial("{density: {variable: x, formula: 0}}"), 3, "zero everywhere"),
    (binomial("{uniform: {lower: 0, upper: 100}}"), 3, "range of a probability"),
    (binomial("{uniform: {lower: 1, upper: 0}}"), 3, "'lower' must be below 'upper'"),
    (binomial("{gamma: {shape: 1, rate: 1}}"), 3, "write 'beta'"),
    (binomial("{beta: {a: 1, b: 1}, truncate: [2, 3]}"), 3, "leaves nothing"),
    (binomial("{beta: {a: 1, b: 1}, truncate: [0.6, 0.3]}"), 3, "swap"),
    (binomial("{point: 0, link: {sd: 1}}"), 3, "strictly between"),
    (binomial(uses("robust_mixtures")), 3, "write 'robust_mixture'"),
    (binomial(uses("robust_mixture", BETA)), 3, "needs the input 'historical_weight'"),
    (binomial(uses("robust_mixture", f"{BETA}, historical_wieght: 0.5")), 3, "write 'historical_weight'"),
    (binomial(uses("robust_mixture", f"{BETA}, historical_weight: 8")), 3, r"at most 1.*robust_mixture.yaml:\d+"),
    (binomial(uses("robust_mixture", f"{BETA}, historical_weight: 0.5, unit_sd: 1")), 3, "'unit_sd' has no effect"),
    (binomial(uses("robust_mixture", "informative: 3, historical_weight: 0.5")), 3, "wrong kind"),
    (normal(uses("robust_mixture", f"informative: {{{STANDARD}}}, historical_weight: 0.5")), 3, "no likelihood.sd"),
    (
        normal(
            uses("robust_mixture", "informative: {cauchy: {location: 0, scale: 1}}, historical_weight: 1, unit_sd: 1")
        ),
        3,
        "mean, which does not exist",
    ),
    (binomial(uses("normalized_power_prior", "events: 3, n: 9, power: {exponential: {rate: 1}}")), 3, "at most 1"),
    (POISSON + f"prior: {uses('elastic')}", 3, "not poisson"),
    (WHOLE + DESIGN % "{density: {variable: x, formula: 1}}", 5, "improper"),
    (WHOLE + "alternatives: {a: {}}", 4, "changes nothing"),
    (WHOLE + "alternatives: {a: {constants: {w: 1}}}", 4, "nothing uses the constant 'w'"),
]


@pytest.mark.parametrize(("text", "line", "pattern"), ONE_MISTAKE, ids=[case[2] for case in ONE_MISTAKE])
def test_one_mistake_gives_one_message(text, line, pattern, tmp_path):
    found = problems(saved(tmp_path, text))
    assert [problem.at.line for problem in found] == [line], found
    assert re.search(pattern, found[0].message)


def test_all_of_a_files_mistakes_come_at_once(tmp_path):
    text = mixture(
        "a: {wieght: 0.5, role: old, normal: {mean: 0, sd: -1}}",
        "b: {normal: {mean: 1e, sd: h}}",
        more="constants: {spare: 1}\ntitle: [a]\nsuccess: P(theta > 0) > 95\n"
        f"hyperparameters: {{h: {{{STANDARD}}}}}\nscenarios: {{a: {{estimate: 1}}, a: {{estimate: 2}}}}",
    )
    data = saved(tmp_path, "estimate: 1", "trial.data.yaml")
    expected = ["wieght", "'old'", "sd: -1", "'1e'", "sd: h", "spare", "title", "95", "duplicate", "'se'"]
    found = problems(saved(tmp_path, text), data=data)
    assert [problem.at.line for problem in found] == [5, 5, 5, 6, 6, 7, 8, 9, 11, 1]
    assert all(word in problem.message for word, problem in zip(expected, found, strict=True))


def test_real_data_do_not_replace_a_scenario(tmp_path):
    spec = saved(tmp_path, WHOLE + "scenarios: {observed: {estimate: 1}}")
    assert "rename" in problems(spec, data={"estimate": 2, "se": 1})[0].message


LEARNED = uses("normalized_power_prior", "estimate: 1, se: 1")
LOGISTIC = f"logistic: {{treatment: {{n: 9}}, control: {{n: 9}}, intercept: {LEARNED}}}"
STUDIES = "studies: [{study: A, estimate: 1, se: 1}], heterogeneity: {point: 1}"


@pytest.mark.parametrize(
    "text",
    [
        WHOLE.replace("normal: {se: 2}", LOGISTIC),
        normal(f"{{meta_analysis: {{{STUDIES}, mean: {LEARNED}}}}}"),
    ],
)
def test_a_structure_is_refused_where_its_parts_cannot_be_computed(text, tmp_path):
    (problem,) = problems(saved(tmp_path, text))
    assert "cannot be used in the prior of" in problem.message and problem.at.file == str(tmp_path / "spec.yaml")


HEAD = "borrowspec: 1\nstructure: Mine\n"


@pytest.mark.parametrize(
    ("body", "line", "pattern"),
    [
        ("prior: {normal: {mean: 0, sd: -1}}", 3, "'sd: -1'"),
        ("prior: {normal: {mean: 0, sdd: 1}}", 3, "write 'sd'"),
        ("prior: {normal: {mean: w, sd: 1}}", 3, "unknown name 'w'"),
        ("hyperparameters: {h: {cauchy: {location: 0, scale: 1}}}\nprior: " + SD_IS_H, 4, "can be -"),
        ("inputs: {spare: Unused}\nprior: {point: 1}", 3, "nothing uses the input 'spare'"),
        ("inputs: {h: {default: k}, k: {default: h}}\nprior: " + SD_IS_H, 3, "h -> k -> h"),
        ("inputs: {p: {kind: prior, default: {input: p}}}\nprior: {input: p}", 3, "no input"),
        ("prior: {structure: {use: inner.yaml}}", 3, r"cycle \(outer.yaml -> inner.yaml -> inner.yaml\)"),
        ("prior: {structure: {use: outer.yaml}}", 3, "cycle"),
        ("prior: {structure: {use: absent.yaml}}", 3, "cannot read"),
        ("prior: {density: {variable: x, formula: 1}}", 3, "improper"),
    ],
)
def test_a_mistake_in_a_structure_names_its_line_and_each_use(body, line, pattern, tmp_path):
    inner = saved(tmp_path, HEAD + body, "inner.yaml")
    outer = saved(tmp_path, HEAD + "\nprior: {structure: {use: inner.yaml}}", "outer.yaml")
    spec = saved(tmp_path, normal(uses("outer.yaml"), "constants: {w: 0.9}\nlevel: w"))
    (problem,) = problems(spec)
    assert re.search(pattern, problem.message)
    assert [line.partition(": ")[0] for line in str(problem).split("\n")] == [
        f"{inner}:{line}",
        f"{outer}:4",
        f"{spec}:3",
    ]
