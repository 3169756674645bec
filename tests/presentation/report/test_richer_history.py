"""The report, the terminal and `diff` on covariates and strata, wherever a meta-analysis can stand."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import borrowspec
from borrowspec.cli import app
from borrowspec.presentation.report.figures.regression import regression_figure
from borrowspec.presentation.report.figures.studies import forest_figure

YEARS, ESTIMATES = [2009, 2013, 2013, 2020], [0.1, 0.5, 0.2, 0.9]
KINDS = ["$a_*b*$", "trial", "$a_*b*$", "trial"]


def history(data, year=2018):
    rows = zip("ABCD", YEARS, KINDS, data, strict=True)
    return {
        "meta_analysis": {
            "studies": [{"study": name, "year": when, "kind": kind, **own} for name, when, kind, own in rows],
            "mean": "flat",
            "covariates": {"year": "flat"},
            "heterogeneity": {"by": "kind", "strata": {"trial": {"point": 0.1}, KINDS[0]: {"point": 0.4}}},
            "current": {"year": year, "kind": "trial"},
        }
    }


def spec(**more):
    estimates = [{"estimate": estimate, "se": 0.3} for estimate in ESTIMATES]
    return {"borrowspec": 1, "likelihood": {"normal": {"se": 0.5}}, "prior": history(estimates, **more)}


def line_at(year, without=None):
    """By weighted least squares, which is the posterior median under these flat priors and fixed sds."""
    kept = [i for i in range(4) if i != without]
    sds = np.hypot(0.3, [0.4, 0.1, 0.4, 0.1])
    return np.polyfit(np.array(YEARS)[kept] - year, np.array(ESTIMATES)[kept], 1, w=1 / sds[kept])[1]


def test_the_figures_show_the_fitted_line_and_group_the_strata():
    model = borrowspec.load(spec())
    arm = model.trial.arms[0]
    (result,) = model.results.main.prior.meta_analyses
    figure = regression_figure(arm, arm.reduced.components[0].meta_analysis, result, model.trial, "Effect")
    x, y = figure.axes[0].lines[0].get_data()
    assert (x[0], x[-1]) == (2009, 2020)
    assert y == pytest.approx([line_at(year) for year in x], abs=1e-3)
    names = [text.get_text() for text in forest_figure(model.trial, 0, result).axes[0].texts]
    assert names == ["trial", "B", "D", KINDS[0], "A", "C", "New study"]


def test_the_report_leaves_out_each_study_and_keeps_names_as_text(tmp_path):
    borrowspec.load(spec()).report(tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text("utf-8")
    assert f"| D | {line_at(2018, without=3):.4f} |" in text
    assert "| *New study* | 2018 | trial |" in text
    assert KINDS[0] not in text.partition("Computation")[0]
    assert "exchangeable" not in text


@pytest.mark.parametrize("place", ["sd", "baseline"])
def test_the_history_of_an_sd_or_a_hazard_has_its_coefficients(place, tmp_path):
    if place == "sd":
        prior = history([{"sd": sd, "n": 40} for sd in (2.1, 2.4, 2.2, 3)])
        parts = {"hyperparameters": {"sigma": prior}, "likelihood": {"normal": {"n": 20, "sd": "sigma"}}}
    else:
        prior = history([{"events": events, "exposure": 200} for events in (30, 41, 35, 52)])
        parts = {
            "likelihood": {"proportional_hazards": {"treatment": {"n": 9}, "control": {"n": 9}, "baseline": prior}}
        }
    borrowspec.load({"borrowspec": 1, "prior": {"normal": {"mean": 0, "sd": 2}}, **parts}).report(tmp_path / "r.md")
    text = (tmp_path / "r.md").read_text("utf-8")
    assert "The mean and the coefficients on the log scale" in text
    assert "around one mean" not in text


def test_the_terminal_and_diff(tmp_path):
    old, new = tmp_path / "old.yaml", tmp_path / "new.yaml"
    old.write_text(json.dumps(spec()))
    new.write_text(json.dumps(spec(year=2019)).replace("2009", "2010").replace('"point": 0.4', '"point": 0.5'))
    printed = CliRunner().invoke(app, ["analyze", str(old), "--leave-out"]).output
    assert f"{line_at(2018):.4f}" in printed.partition("Prediction for the new trial")[2]
    assert f"{line_at(2018, without=3):.4f}" in printed.partition("each study left out")[2]
    changes = CliRunner().invoke(app, ["diff", str(old), str(new)]).output
    assert "current trial, covariate year: was 2018; is now 2019" in changes
    assert "study A, covariate year: was 2009; is now 2010" in changes
    assert f"heterogeneity in stratum {KINDS[0]}" in changes
