"""What is drawn is the density itself, over a range that shows it."""

import io
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import borrowspec
from borrowspec.expressions.environment import quiet
from borrowspec.presentation.report.figures.boundaries import OutcomeAxis, outcomes_figure
from borrowspec.presentation.report.figures.maps import MapPanel, map_figure
from borrowspec.presentation.report.figures.priors import prior_figure
from borrowspec.presentation.report.figures.studies import forest_figure, heterogeneity_figure
from borrowspec.presentation.report.figures.updates import hyperparameter_figure, update_figure

SE = {"normal": {"se": 2}}


def load(**spec):
    return borrowspec.load({"borrowspec": 1, **spec})


def normal(mean, sd):
    return {"normal": {"mean": mean, "sd": sd}}


def mixture(**parts):
    return {"components": {name: {"weight": 1 / len(parts), **part} for name, part in parts.items()}}


@quiet
def updated(trial):
    return trial, trial.scenario_posteriors


def follows(line, density, rel=1e-6):
    x, y = line.get_data()
    return y == pytest.approx(density(x), rel=rel, abs=1e-9)


def test_the_prior_and_its_weighted_components():
    (axes,) = prior_figure(load(likelihood=SE, prior=mixture(a=normal(10, 1), b=normal(0, 5))).trial).axes
    first, second = stats.norm(10, 1).pdf, stats.norm(0, 5).pdf
    whole, a, b = axes.lines
    assert follows(whole, lambda x: (first(x) + second(x)) / 2)
    assert follows(a, lambda x: first(x) / 2)
    assert follows(b, lambda x: second(x) / 2)
    assert -20 < axes.get_xlim()[0] < -12
    assert len({str(line._unscaled_dash_pattern) for line in axes.lines}) == 3


def test_an_atom_is_a_stem_with_its_mass():
    (axes,) = prior_figure(load(likelihood=SE, prior=mixture(none={"point": 0}, some=normal(3, 1))).trial).axes
    assert [text.get_text() for text in axes.texts] == ["P = 0.5"]
    assert axes.collections[0].get_segments()[0][:, 0].tolist() == [0, 0]


def test_a_needle_beside_a_wide_component_gets_a_panel_of_its_own():
    whole, detail = prior_figure(load(likelihood=SE, prior=mixture(a=normal(0, 0.01), b=normal(0, 1e4))).trial).axes
    assert whole.get_xlim()[1] > 2e4
    assert whole.get_ylim()[1] < 1e-4
    assert 0.02 < detail.get_xlim()[1] < 0.05


def test_a_prior_without_quantiles_still_has_a_range():
    model = load(
        hyperparameters={"kappa": {"gamma": {"shape": 0.001, "rate": 0.001}}},
        likelihood=SE,
        prior={**normal(10, 1), "link": {"spike": 0.5, "precision": "kappa"}},
        scenarios={"far": {"estimate": 25}},
    )
    assert 5 < np.ptp(prior_figure(model.trial).axes[0].get_xlim()) < 500
    assert "log scale" in hyperparameter_figure(*updated(model.trial)).axes[0].get_xlabel()


def test_prior_likelihood_and_posterior():
    model = load(likelihood={"binomial": {"n": 20}}, prior={"beta": {"a": 4, "b": 6}}, scenarios={"a": {"events": 14}})
    posterior, likelihood, prior = update_figure(*updated(model.trial)).axes[0].lines
    assert follows(posterior, stats.beta(18, 12).pdf)
    assert follows(likelihood, stats.beta(15, 7).pdf, rel=1e-3)
    assert follows(prior, stats.beta(4, 6).pdf)


def test_two_arms_and_their_ratio_on_a_log_axis():
    arm = {"likelihood": {"poisson": {"exposure": 10}}, "prior": {"gamma": {"shape": 3, "rate": 1}}}
    data = {"treatment": {"events": 12}, "control": {"events": 25}}
    model = load(parameter={"contrast": "ratio"}, arms={"treatment": arm, "control": arm}, scenarios={"a": data})
    *_, contrast = update_figure(*updated(model.trial)).axes
    assert follows(contrast.lines[0], lambda z: stats.betaprime(15, 28).pdf(np.exp(z)) * np.exp(z), rel=1e-5)
    assert [float(label.get_text()) for label in contrast.get_xticklabels()] == pytest.approx(
        np.exp(contrast.get_xticks())
    )


def test_a_hyperprior_that_has_a_hyperparameter_itself():
    model = load(
        hyperparameters={"kappa": {"exponential": {"rate": "r"}}, "r": {"gamma": {"shape": 5, "rate": 4}}},
        likelihood=SE,
        prior={**normal(0, 1), "link": {"precision": "kappa"}},
    )
    (axes,) = (panel for panel in hyperparameter_figure(*updated(model.trial)).axes if panel.get_xlabel() == "κ")
    assert follows(axes.lines[0], stats.lomax(5, scale=4).pdf, rel=1e-5)


def test_nothing_to_draw():
    trial = load(likelihood=SE, prior=normal(0, "data.se")).trial
    assert (prior_figure(trial), update_figure(trial, {}), hyperparameter_figure(trial, {})) == (None, None, None)


def test_a_meta_analysis_with_awkward_names():
    names = ["_first", r"$\broken{$", "left out"]
    studies = [{"study": name, "estimate": i, "se": 1} for i, name in enumerate(names)]
    studies[2]["exclude"] = "Another endpoint"
    pooled = {"studies": studies, "mean": normal(0, 10), "heterogeneity": {"half_normal": {"scale": 0.5}}}
    model = load(parameter={"unit": r"$\x{$"}, likelihood=SE, prior={"meta_analysis": pooled})
    result = model.results.main.prior.meta_analyses[0]
    first, *others = result.studies
    forest = forest_figure(model.trial, 0, replace(result, studies=[replace(first, shrunken=None), *others]))
    drawn = forest.axes[0].collections[2].get_segments()[0][:, 0]
    assert drawn == pytest.approx([result.prediction.lower, result.prediction.upper])
    forest_figure(model.trial, 0, replace(result, prediction=None)).savefig(io.BytesIO(), format="svg")
    assert [text.get_text() for text in forest.axes[0].texts] == [*names[:2], "left out (excluded)", "New study"]
    assert forest.axes[0].collections[0].get_segments()[1][:, 0] == pytest.approx(stats.norm(1).interval(0.95))
    forest.savefig(io.BytesIO(), format="svg")
    arm = model.trial.arms[0]
    node = arm.reduced.components[0].meta_analysis
    assert follows(heterogeneity_figure(model.trial, arm, node).axes[0].lines[-1], stats.halfnorm(0, 0.5).pdf)


def test_outcomes_that_succeed_are_filled_to_the_ends_of_their_counts():
    axes = outcomes_figure({"a": [(0, 2), (8, 10)]}, OutcomeAxis("Events", True, 10, 1)).axes[0]
    assert [tuple(path.get_extents().intervalx) for path in axes.collections[0].get_paths()] == [
        (-0.5, 2.5),
        (7.5, 10.5),
    ]


def test_a_map_sorts_its_values():
    cells = MapPanel([[0.9, 0.8], [0.2, 0.1]], success=[[True, False], [False, False]])
    axes = map_figure([[5, 1], [0, 2]], ["w", "s"], {"a": cells}).axes[0]
    assert axes.lines[0].get_xydata().tolist() == [[1, 0]]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1", "5"]
