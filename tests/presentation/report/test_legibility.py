"""No label is cut off or hidden, and no spike flattens the rest: in every example and in awkward specs."""

import pytest
from matplotlib.figure import Figure
from presentation.report.awkward import AWKWARD, LONG
from presentation.report.legibility import faults, texts_of
from presentation.report.statements import drawn_by
from typed_specs import EXAMPLES

import borrowspec
from borrowspec.presentation.report.figures.lines import LinePanel, line_figure
from borrowspec.presentation.report.figures.maps import MapPanel, map_figure

WITH_FIGURES = "model,results,influence,design,sensitivity"
WITH_DATA = [name for name, path in EXAMPLES.items() if path.with_suffix(".data.yaml").exists()]


def all_faults(model, folder, sections=WITH_FIGURES):
    figures = drawn_by(model, folder, sections)
    assert figures
    return [f"{key}: {fault}" for key, figure in figures for fault in faults(figure)]


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_figures_of_every_example(name, tmp_path):
    assert all_faults(borrowspec.load(EXAMPLES[name]), tmp_path) == []


@pytest.mark.parametrize("name", WITH_DATA)
def test_the_figures_of_their_data(name, tmp_path):
    model = borrowspec.load(EXAMPLES[name], data=EXAMPLES[name].with_suffix(".data.yaml"))
    assert all_faults(model, tmp_path, "monitoring,results") == []


@pytest.mark.parametrize("name", AWKWARD)
def test_the_figures_of_awkward_specs(name, tmp_path):
    assert all_faults(borrowspec.load({"borrowspec": 1, **AWKWARD[name]}), tmp_path) == []


def test_a_map_with_long_names_and_values():
    cells = MapPanel([[1.1e-9 * (row + column) for column in range(8)] for row in range(8)], [[True] * 8] * 8)
    values = [[123456.1 + step / 10 for step in range(8)], [step * 1.2345e-7 for step in range(8)]]
    assert faults(map_figure(values, [LONG, LONG], {f"{number} {LONG}": cells for number in range(3)})) == []


def test_a_label_keeps_every_word_and_a_legend_counts_the_lines_left_out():
    figure = line_figure([LinePanel("", LONG * 2, LONG, [0, 1], {f"{LONG} {i}": [0, i] for i in range(10)})])
    said = [" ".join(text.get_text().split()) for text in texts_of(figure)]
    assert {LONG * 2, LONG, f"{LONG} 5", "Not drawn: 4 more"} <= set(said)


def test_the_measure_finds_what_it_is_meant_to():
    figure = Figure(figsize=(3, 2))
    axes = figure.add_axes((0.1, 0.1, 0.8, 0.8), title=LONG, ylabel="Density")
    axes.plot(range(1000), [1] + [0.001] * 999, label="a spike")
    axes.set_xticks([500, 501])
    figure.legend(loc="center")
    found = " ".join(faults(figure))
    assert all(fault in found for fault in ("leaves the figure", "'500' overlaps", "legend lies on", "densities take"))
