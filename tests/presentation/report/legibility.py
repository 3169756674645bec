"""What makes a drawn figure hard to read, as matplotlib's renderer measures it."""

import re
from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

PAGE_HEIGHT = 9.0
"""In inches: what A4 leaves a figure above its caption."""


def _tick_labels(axis):
    low, high = sorted(axis.get_view_interval())
    slack = 1e-9 * (high - low)
    return [
        label
        for place, label in zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
        if low - slack <= place <= high + slack
    ]


def texts_of(figure):
    """Every text that is drawn."""
    texts = [text for legend in figure.legends for text in legend.get_texts()]
    for panel in figure.axes:
        for axes in (panel, *panel.child_axes):
            texts += [axes.title, axes.xaxis.label, axes.yaxis.label, *axes.texts]
            texts += _tick_labels(axes.xaxis) + _tick_labels(axes.yaxis)
    return [text for text in texts if text.get_visible() and text.get_text().strip()]


def _inked_share(axes):
    """Of a panel of densities: the share of its width over which some curve stands clear of the axis."""
    x = np.linspace(*axes.get_xlim(), 400)
    curves = [line for line in axes.lines if len(line.get_xdata()) > 30]
    if not curves:
        return 1.0
    heights = np.max([np.interp(x, *line.get_data()) for line in curves], axis=0)
    return np.mean(heights > 0.03 * axes.get_ylim()[1])


def faults(figure):
    """In words; none for a figure in which all can be read."""
    figure.set_dpi(200)
    renderer = FigureCanvasAgg(figure).get_renderer()
    # Only legends and colour bars wait until they are drawn to take their places.
    for artist in [*figure.legends, *(child for axes in figure.axes for child in axes.child_axes)]:
        artist.draw(renderer)
    boxes = [(text, text.get_window_extent(renderer)) for text in texts_of(figure)]
    found = []
    for text, box in boxes:
        if not (figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1)):
            found.append(f"{text.get_text()!r} leaves the figure")
        if "…" in text.get_text():
            found.append(f"{text.get_text()!r} is shortened")
        # Only the mass of a stem is written among the data.
        if not text.get_text().startswith("P = ") and any(box.overlaps(axes.bbox) for axes in figure.axes):
            found.append(f"{text.get_text()!r} lies on a panel")
    for (first, one), (second, other) in combinations(boxes, 2):
        if one.padded(-1).overlaps(other):
            found.append(f"{first.get_text()!r} overlaps {second.get_text()!r}")
    for axes in figure.axes:
        if any(legend.get_window_extent(renderer).overlaps(axes.bbox) for legend in figure.legends):
            found.append("the legend lies on a panel")
        if axes.bbox.width < 0.9 * figure.dpi:
            found.append("a panel is too narrow")
        if figure.axes[0].get_ylabel().startswith("Density") and _inked_share(axes) < 0.15:
            found.append(f"the densities take {_inked_share(axes):.0%} of their axis")
        for axis in (axes.xaxis, axes.yaxis):
            labels = [label.get_text() for label in _tick_labels(axis)]
            name = axis.label.get_text().lower()
            if re.search(r"\bratio\b", name) and "log" not in name and any(label[0] == "−" for label in labels):
                found.append(f"a ratio has the ticks {labels}")
            if len(set(labels)) < len(labels):
                found.append(f"the ticks {labels} are alike")
    if figure.get_figheight() > PAGE_HEIGHT:
        found.append(f"it is {figure.get_figheight():.1f} inches high")
    return found
