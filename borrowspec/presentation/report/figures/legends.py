"""The legend above a figure's panels, where it can hide nothing. Lengths are in inches."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from borrowspec.presentation.report.figures.lettering import SIZE, height_of, width_of, wrapped
from borrowspec.presentation.report.options import TEXT_WIDTH

_EM = SIZE / 72
_HANDLE, _AFTER_HANDLE, _BETWEEN_COLUMNS, _BETWEEN_ROWS, _BORDER = 2.8, 0.7, 1.4, 0.45, 0.3
"""In ems."""
_ROOM = TEXT_WIDTH - 2 * _BORDER * _EM
_BESIDE_LABEL = (_HANDLE + _AFTER_HANDLE) * _EM


def _columns(labels: Sequence[str]) -> list[list[str]]:
    """The fewest rows that fit across the page, filled as matplotlib fills them."""
    for rows in range(1, len(labels) + 1):
        parts = np.array_split(np.arange(len(labels)), math.ceil(len(labels) / rows))
        columns = [[labels[index] for index in part] for part in parts]
        widths = [_BESIDE_LABEL + max(map(width_of, column)) for column in columns]
        if sum(widths) + _BETWEEN_COLUMNS * _EM * (len(columns) - 1) <= _ROOM:
            break
    return columns


def add_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> float:
    """Shows one handle beside each label, and gives the height that this takes."""
    if not labels:
        return 0.0
    labels = [wrapped(label, _ROOM - _BESIDE_LABEL) or " " for label in labels]
    columns = _columns(labels)
    # The labels are set afterwards, since matplotlib drops one that starts with an underscore.
    legend = figure.legend(
        handles,
        ["-"] * len(handles),
        loc="upper center",
        ncols=len(columns),
        frameon=False,
        fontsize=SIZE,
        handlelength=_HANDLE,
        handletextpad=_AFTER_HANDLE,
        columnspacing=_BETWEEN_COLUMNS,
        labelspacing=_BETWEEN_ROWS,
        borderpad=_BORDER,
        borderaxespad=0,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    return max(sum(height_of(label) + _BETWEEN_ROWS * _EM for label in column) for column in columns)
