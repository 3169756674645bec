"""An amendment as a document, and on real data."""

import json
import math

import pytest
from presentation.report.readers import text_of
from presentation.report.samples import squeezed
from pytest import approx
from scipy import stats
from typer.testing import CliRunner

from borrowspec import SpecError, load
from borrowspec.cli import app
from borrowspec.presentation.report.options import FORMATS

OLD = """\
borrowspec: 1
parameter: {name: beta, scale: log, description: Log hazard ratio, benefit: lower}
likelihood: {normal: {se: 0.2}}
prior: {normal: {mean: -0.3, sd: 0.2}}
success: [P(beta < 0) > 0.975]
scenarios: {"hoped *for*": {estimate: -0.3}}
design: {truth: {beta: [0, log(0.7)]}, metrics: [success, bias]}
study: {version: 1.0}
"""
NEW = OLD.replace("sd: 0.2", "sd: 0.4").replace(
    "study: {version: 1.0}",
    """study:
  version: 1.10
  signatures: [Trial statistician]
  amendments:
    - {version: 1.0, change: First version}
    - {version: 1.10, change: A wider prior, reason: Doubt about <history>}
""",
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (("old.yaml", OLD), ("new.yaml", NEW), ("data.yaml", "estimate: -0.5\nse: 0.25\n")):
        (tmp_path / name).write_text(text)
    return tmp_path


def diff(*arguments):
    return CliRunner().invoke(app, ["diff", "old.yaml", *arguments])


def posterior(estimate, se, prior_sd):
    variance = 1 / (se**-2 + prior_sd**-2)
    return stats.norm(variance * (estimate / se**2 - 0.3 / prior_sd**2), math.sqrt(variance))


def power(truth, prior_sd):
    critical = -(stats.norm.ppf(0.975) * math.sqrt(25 + prior_sd**-2) - 0.3 / prior_sd**2) / 25
    return stats.norm.cdf(critical, truth, 0.2)


@pytest.mark.parametrize("ending", FORMATS)
def test_each_format_has_what_is_signed(folder, ending):
    assert diff("new.yaml", "-o", f"a.{ending}").exit_code == 0
    text = squeezed(text_of(folder / f"a.{ending}"))
    signed = f"fingerprint {load('old.yaml').fingerprint} by that with the fingerprint {load('new.yaml').fingerprint}"
    for part in (signed, "Trial statistician", "Doubt about <history>", "hoped *for*"):
        assert squeezed(part) in text
    assert "Firstversion" not in text


def test_verdicts_come_first_and_ratios_are_ratios(folder):
    load("old.yaml").diff(load("new.yaml"), path="a.md", digits=3)
    text = (folder / "a.md").read_text("utf-8")
    assert text.index("| success | no success |") < text.index("| Prior, sd | 0.2 | 0.4 |")
    upper = [f"{math.exp(posterior(-0.3, 0.2, sd).ppf(0.975)):#.3g}" for sd in (0.2, 0.4)]
    assert f"| Upper limit of the hazard ratio | {upper[0]} | {upper[1]} |" in text
    assert f"| HR = 0.7 | P(success) | {power(math.log(0.7), 0.2):.3f} | {power(math.log(0.7), 0.4):.3f} |" in text
    assert "Bias (log scale)" in text


def test_real_data_are_a_result_and_no_change(folder):
    output = json.loads(diff("new.yaml", "--data", "data.yaml", "--json").stdout)
    assert output["changes"] == json.loads(diff("new.yaml", "--json").stdout)["changes"]
    assert output == load("old.yaml").diff(load("new.yaml"), "data.yaml").to_dict()
    [mean] = [each for each in output["effects"] if (each["subject"], each["quantity"]) == ("observed", "mean")]
    assert [mean["old"], mean["new"]] == approx([posterior(-0.5, 0.25, sd).mean() for sd in (0.2, 0.4)])


def test_data_that_suit_one_spec_only_say_which(folder):
    (folder / "new.yaml").write_text(NEW + "looks: [{fraction: 0.5, futility: P(beta < 0) < 0.2}]\n")
    with pytest.raises(SpecError, match="under the old spec"):
        load("old.yaml").diff(load("new.yaml"), {"estimate": 0, "look": 1})


def test_a_record_of_another_predecessor_is_pointed_out(folder):
    for replaced, is_wrong in (("0123456789ab", True), (load("old.yaml").fingerprint[:12], False)):
        (folder / "new.yaml").write_text(NEW.replace("reason:", f"replaces: {replaced}, reason:"))
        diff("new.yaml", "-o", "a.md")
        assert ("not the earlier plan compared here" in text_of(folder / "a.md")) == is_wrong


def test_an_unchanged_plan_can_be_confirmed(folder):
    diff("old.yaml", "-o", "a.md")
    assert "we confirm the plan" in text_of(folder / "a.md")


@pytest.mark.parametrize("name", ["old.yaml", "new.yaml", "data.yaml"])
def test_no_input_is_replaced(folder, name):
    before = (folder / name).read_text()
    (folder / "a.md").hardlink_to(folder / name)
    assert isinstance(diff("new.yaml", "--data", "data.yaml", "-o", "a.md").exception, SpecError)
    assert (folder / "a.md").read_text() == before


@pytest.mark.parametrize("options", [["--digits", "3"], ["-o", "a.txt"], ["-o", "a.md", "--reference-doc", "old.yaml"]])
def test_an_option_without_effect_is_refused(folder, options):
    assert isinstance(diff("new.yaml", *options).exception, SpecError)


def test_the_summary_has_the_type_1_error_of_one_parameter(folder):
    load("old.yaml").diff("new.yaml", None, "a.md")
    summary = (folder / "a.md").read_text("utf-8").split("## 2")[0]
    assert f"was {power(0, 0.2):.4f}, and is now {power(0, 0.4):.4f}." in summary


def test_a_changed_log_is_shown_with_its_ratio(folder):
    for name, ratio in (("old.yaml", 0.7), ("new.yaml", 0.5)):
        (folder / name).write_text(OLD.replace("mean: -0.3", f"mean: log({ratio})"))
    [change] = load("old.yaml").diff("new.yaml")["changes"]
    assert (change["old"], change["new"]) == ("log(0.7)", "log(0.5)")


@pytest.mark.parametrize("other", [None, "data.yaml", {"estimate": -0.500001, "se": 0.25}, {"estimate": 1, "se": 1}])
def test_models_with_data_of_their_own_are_not_said_to_share_them(folder, other):
    load("old.yaml", data="data.yaml").diff(load("new.yaml", data=other), path="a.md")
    text = (folder / "a.md").read_text("utf-8")
    assert "Only those who may see these data" in text
    assert ("Both versions were applied" in text) == (other == "data.yaml") == ("not have the same data" not in text)
