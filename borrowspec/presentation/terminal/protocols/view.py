"""The cells that several tables of arms or of groups have."""

from borrowspec.expressions.symbols import datum_name
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.rows import ROWS
from borrowspec.presentation.terminal.analysis.view import data_cell
from borrowspec.results.serialise import number


def data_of(substudy: Trial, position: int, scenario: str) -> str:
    """In brief, the data of the substudy's arm at this position."""
    data = substudy.data(substudy.analysis.scenarios[scenario])[position]
    named = {datum_name(symbol): number(value) for symbol, value in data.items() if symbol != ROWS}
    return data_cell(named, substudy.analysis.arms[position].sampling.groups[0])
