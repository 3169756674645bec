import re
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from graph.derivation.reading import chains, value_of

import borrowspec
from borrowspec.graph.derivation.layout import LINE, width

ROOT = Path(__file__).parents[3]
OWN = Path(__file__).parent / "specs"
SECTIONS = ["model", "derivation", "results"]
NORMAL = {"borrowspec": 1, "likelihood": {"normal": {"se": 1}}, "prior": {"normal": {"mean": 0, "sd": 1}}}
WORKED = [
    OWN / "mixture.yaml",
    OWN / "tangled.yaml",
    OWN / "truncated.yaml",
    *(ROOT / f"specs/{name}.yaml" for name in ("robust_mixture_poisson", "self_adapting", "discrete_slab")),
]


def written(spec, data=None):
    with TemporaryDirectory() as folder:
        path = borrowspec.load(spec).report(Path(folder) / "report.md", data, sections=SECTIONS)
        return " ".join(re.sub(r"\(data:[^)]*\)", "", path.read_text(encoding="utf-8")).split())


report_of = cache(written)


def last_digit(number):
    mantissa, _, power = number.partition(r" \times 10^")
    return 10.0 ** (int(power.strip("{}") or 0) - len(mantissa.partition(".")[2])) if "." in mantissa else 0


@pytest.mark.parametrize("path", WORKED, ids=lambda path: path.stem)
def test_every_line_with_numbers_in_gives_its_printed_result(path):
    checked = 0
    for _, *sides in chains(report_of(path).partition("Worked scenarios")[2]):
        values = [
            value
            for side in sides
            if not re.search(r"[<>]|\\int|\\sum", side) and (value := value_of(side)) is not None
        ]
        if len(values) > 1:
            checked += 1
            assert values[0] == pytest.approx(values[-1], rel=2e-3, abs=last_digit(sides[-1])), sides
    assert checked >= 5


@pytest.mark.parametrize("path", WORKED, ids=lambda path: path.stem)
def test_no_formula_is_wider_than_the_page(path):
    for display in re.findall(r"\$\$(.*?)(?:\\qquad \(\d+\))?\$\$", report_of(path)):
        rows = re.sub(r"\\(begin|end)\{aligned\}", "", display).split(r"\\")
        assert max(width(row.replace("&", "")) for row in rows) <= LINE + 1, display


def test_the_worked_example_of_the_mixture():
    # By hand: N(18; 10, 5) / N(18; 10, 29) = 0.01206, so the weight is 0.8 x 0.01206 / (0.8 x 0.01206 + 0.2).
    text = report_of(OWN / "mixture.yaml")
    assert r"\frac{0.8}{1 - 0.8} \times 0.01206" in text
    assert "Borrowing falls because the data are 82.90 times as likely under *weak* as under *strong*" in text
    assert "goes from 0.8 to 0.0460" in text
    assert "goes from 10 to 11.6, only 20% of the way to the data’s own estimate of 18" in text


def test_one_of_several_historical_components_does_not_speak_for_borrowing():
    parts = {
        name: {"role": "historical", "weight": 0.4, "normal": {"mean": mean, "sd": 1}}
        for name, mean in (("a", 0), ("b", 4))
    }
    prior = {"components": parts | {"c": {"role": "protective", "normal": {"mean": 0, "sd": 10}}}}
    text = written(NORMAL | {"prior": prior, "scenarios": {"one": {"estimate": 4}}})
    assert "The weight of *a* falls" in text
    assert "Borrowing falls" not in text


def test_an_arm_without_data_keeps_its_prior():
    text = written(NORMAL | {"likelihood": {"normal": {"sd": 1, "n": 10}}, "scenarios": {"none": {"n": 0}}})
    assert "There are no data, so the posterior is the prior." in text
    assert r"\infty^{2}" not in text


def test_an_alternative_gets_the_steps_that_the_main_model_lacks():
    further = report_of(OWN / "mixture.yaml").partition("Further steps")[2].partition("Worked scenarios")[0]
    assert "Integrating out the historical effect" in further
    assert "Completing the square" not in further


def test_results_give_the_decision_and_note_another_size():
    text = written(OWN / "mixture.yaml", {"estimate": 18, "se": 2.5})
    assert "This departs from the plan, with $s = 2.5$ against a planned 2." in text
    # By hand: 0.218 x 0.883 + 0.782 x 0.998 = 0.973.
    assert re.search(r"= 0\.97[23]\d.{0,60}must exceed 0\.975, and it does not\. \*\*The trial does not succeed", text)
    assert "The standard error is as planned." in written(OWN / "mixture.yaml", {"estimate": 9, "se": 2})


def test_interim_data_get_no_verdict():
    early = report_of(OWN / "tangled.yaml").partition(" Early ")[2]
    assert "get no verdict" in early
    assert "would succeed" not in early


def test_a_log_is_also_told_as_a_ratio():
    # The posterior is N(0.5, 0.5), so the ratio has median exp(0.5) and ends exp(0.5 +- 1.96 sqrt(0.5)).
    text = written(NORMAL | {"parameter": {"scale": "log"}, "scenarios": {"one": {"estimate": 1}}})
    assert re.search(r"the ratio [ |]*1\.649 \| 0\.4123 to 6\.592", text)


def test_a_moment_that_does_not_exist_is_said_not_to():
    text = written(NORMAL | {"prior": {"cauchy": {"location": 0, "scale": 1}}})
    assert "A dash marks a moment that does not exist" in text
    assert "Worked scenarios" not in text


def test_a_structure_brings_its_source_and_its_defaults():
    text = report_of(OWN / "truncated.yaml")
    assert "Gravestock and Held" in text
    assert re.search(r"`initial_a` \|[^|]*\| \$1\$ \| default", text)


def test_an_excluded_study_is_listed_with_its_reason():
    studies = [{"study": name, "estimate": y, "se": 0.5} for name, y in (("A", 0.1), ("B", 0.4), ("C", 3))]
    studies[2]["exclude"] = "Another dose"
    pooled = {"studies": studies, "mean": "flat", "heterogeneity": {"half_normal": {"scale": 0.5}}}
    assert "| C | 3 | 0.5 | no: Another dose |" in written(NORMAL | {"prior": {"meta_analysis": pooled}})


def test_an_adjusted_effect_is_called_conditional(tmp_path):
    rows = [f"{i % 2},{int(i % 3 == 0)},{i % 5}" for i in range(20)]
    (tmp_path / "patients.csv").write_text("\n".join(["treatment,outcome,age", *rows]))
    sizes = {"treatment": {"n": 10}, "control": {"n": 10}}
    likelihood = {"logistic": {**sizes, "intercept": NORMAL["prior"], "covariates": {"age": NORMAL["prior"]}}}
    text = written(
        NORMAL | {"likelihood": likelihood, "scenarios": {"one": {"patients": str(tmp_path / "patients.csv")}}}
    )
    assert "is therefore conditional" in text
    assert "the effect is conditional on *age*" in text


@pytest.mark.parametrize("suffix", ["html", "docx", "pdf", "tex"])
def test_awkward_names_survive_every_format(suffix, tmp_path):
    # pandoc is run so that a formula that it cannot read is an error.
    spec = OWN / "tangled.yaml"
    assert borrowspec.load(spec).report(tmp_path / f"a.{suffix}", sections=["derivation"]).stat().st_size > 5000


def test_a_decision_without_a_closed_form_is_summed_over_the_components():
    # By quadrature of the printed formulas: the spike has weight 0.40899, and the slab gives the claim 0.92351.
    assert r"0.4090 \times 1 + 0.5910 \times 0.9235 = 0.9548" in report_of(ROOT / "specs/spike_and_slab.yaml")


def test_an_alternative_keeps_its_description_and_its_own_diagnostics():
    narrow = {"description": "As the *registry* has it", "prior": {"normal": {"mean": -9, "sd": 0.1}}}
    text = written(NORMAL | {"scenarios": {"one": {"estimate": 0}}, "alternatives": {"far_off": narrow}})
    assert r"**Far off.** As the \*registry\* has it." in text
    assert "**Far off.** The data lie in a tail" in text
