"""Results and distributions as HTML, as frames and as figures."""

import io
import pickle
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from api.kinds import BINOMIAL_ARM, CHOICES, KINDS, reported, spec
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from scipy import stats
from typed_specs import EXAMPLES, command

import borrowspec

HOSTILE = "<script>alert(1)</script> $\\x{$ & co"
PLANNED = spec(
    **BINOMIAL_ARM,
    success=["P(theta > 0.2) > 0.9"],
    scenarios={"good": {"events": 6}, "poor": {"events": 1}},
    design={"truth": {"theta": [0.2, 0.5]}},
)


def page(value):
    return BeautifulSoup(value._repr_html_(), "html.parser")


def has_curve(figure, density):
    """Whether some line of the figure is that function."""
    lines = [line.get_data() for axes in figure.axes for line in axes.lines]
    return any(len(x) > 50 and np.allclose(y, density(x)) for x, y in lines)


@pytest.mark.parametrize("kind", ["ratio", "unknown sd", "look", "two arms", "logistic", "several arms", "groups"])
def test_every_kind_shows_its_posterior(kind, capsys):
    (content, data), choice = KINDS[kind], CHOICES.get(kind, {})
    model = borrowspec.load(content, data=data)
    result, posterior = model.analyze(), model.posterior(**choice, **data)
    median = reported(result["results"]["observed"], choice)["median"]
    frame = result.to_frame()
    assert frame["posterior.median"].dtype == float and frame["posterior.median"][0] == median
    for shown in (result, posterior):
        assert f"{np.exp(median) if kind == 'logistic' else abs(median):.4g}" in page(shown).text
    assert model.fingerprint in page(model).text
    figures = result.plot(), posterior.plot(), model.prior_of(**choice).plot()
    assert all(type(figure) is Figure and figure.axes for figure in figures)
    assert capsys.readouterr().out == ""


def test_the_curves_are_the_densities():
    model = borrowspec.load(PLANNED)
    good, poor, prior = stats.beta(7, 6).pdf, stats.beta(2, 11).pdf, stats.beta(1, 2).pdf
    assert has_curve(model.prior.plot(), prior) and has_curve(model.analyze().plot("prior"), prior)
    assert has_curve(model.posterior(events=6).plot(), good)
    one = model.analyze().plot(scenario="poor")
    assert has_curve(one, poor) and not has_curve(one, good)
    batch = model.posterior(events=np.arange(1, 7)).plot()
    assert has_curve(batch, good) and has_curve(batch, poor)
    assert batch.legends[0].texts[0].get_text() == "events = 1"


def test_one_arm_of_several_can_be_chosen():
    content, data = KINDS["several arms"]
    precision = 1 / 4 + 1 / 0.4**2
    figure = borrowspec.load(content).analyze(data).plot(arm="high")
    assert has_curve(figure, stats.norm(1 / 0.4**2 / precision, precision**-0.5).pdf)


def test_a_design_is_drawn_at_however_few_truths():
    design = pickle.loads(pickle.dumps(borrowspec.load(PLANNED).design()))
    success = [point["success"] for point in design["points"]]
    assert any(list(line.get_ydata()) == success for line in design.plot().axes[0].lines)


def test_each_figure_that_is_listed_is_drawn_and_any_other_refused():
    model = borrowspec.load(EXAMPLES["secukinumab"])
    assert {"posterior", "prior", "studies"} <= model.analyze().figures().keys()
    design = model.design()
    assert all(design.plot(name).axes for name in design.figures())
    with pytest.raises(borrowspec.SpecError, match="no figure 'drif' here; write 'drift'"):
        design.plot("drif")
    with pytest.raises(borrowspec.SpecError, match="no scenario 'efective'; write 'effective'"):
        model.analyze().plot(scenario="efective")


def test_users_text_stays_text_and_their_settings_stay_theirs():
    content, data = KINDS["groups"]
    data = {HOSTILE: data["lung"], "colon": data["colon"]}
    model = borrowspec.load(content | {"title": HOSTILE, "groups": list(data), "scenarios": {HOSTILE: data}})
    posterior = model.posterior(group=HOSTILE, **data)
    for shown in (model, model.analyze(), posterior):
        assert HOSTILE in page(shown).text and not page(shown).find("script")
    with matplotlib.rc_context({"lines.linewidth": 9}):
        # Asking rcParams itself for the backend would choose one.
        before = dict(dict.items(matplotlib.rcParams))
        for figure in (model.analyze().plot(), posterior.plot()):
            figure.savefig(io.BytesIO(), format="svg")
            assert figure._repr_png_()[0].startswith(b"\x89PNG")
        assert dict(dict.items(matplotlib.rcParams)) == before


def test_a_large_result_has_a_short_page_and_a_whole_frame():
    model = borrowspec.load(PLANNED | {"scenarios": {f"s{i}": {"events": i % 11} for i in range(60)}})
    design = model.design(truth={"theta": np.linspace(0, 1, 2000)})
    batch = model.posterior(events=np.arange(5000) % 11)
    assert all(len(shown._repr_html_()) < 70_000 for shown in (model.analyze(), design, batch))
    assert "first 25 of 60 rows" in page(model.analyze()).text
    assert design.to_frame()["success"].tolist() == [point["success"] for point in design["points"]]


@pytest.mark.parametrize("example", ["secukinumab", "dose_finding"])
def test_the_frame_of_a_design_is_its_csv(example, tmp_path, capsys):
    assert command(capsys, "design", EXAMPLES[example], "--csv", tmp_path / "points.csv").status == 0
    written = pd.read_csv(tmp_path / "points.csv", float_precision="round_trip")
    pd.testing.assert_frame_equal(borrowspec.load(EXAMPLES[example]).design().to_frame(), written, check_exact=True)


def test_an_audit_and_a_diff_have_pages_and_frames():
    model = borrowspec.load(PLANNED)
    audit = pickle.loads(pickle.dumps(model.audit()))
    assert "passed" in page(audit).find("strong").text.lower()
    reported_mean = audit.to_frame().set_index("quantity")["reported"]["results.good.posterior.mean"]
    assert reported_mean == pytest.approx(7 / 13, rel=1e-14)
    diff = model.diff(borrowspec.load(PLANNED | {"prior": {"beta": {"a": 2, "b": 2}}}))
    assert "Changes" in page(diff).text
    frame = diff.to_frame()
    assert (np.isclose(frame["old"], 7 / 13) & np.isclose(frame["new"], 8 / 14)).any()


def test_without_pandas_a_frame_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        borrowspec.load(PLANNED).analyze().to_frame()
