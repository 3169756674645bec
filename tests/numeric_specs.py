"""Short ways to write a spec in a test, and one prior of every kind."""

from pathlib import Path

from ruamel.yaml import YAML

import borrowspec


def spec_of(text=None, **keys):
    return {"borrowspec": 1, **(YAML(typ="safe").load(text) if text else {}), **keys}


def result_of(spec, data):
    return borrowspec.load(spec | {"scenarios": {"only": data}}).analyze()["results"]["only"]


PRIORS = {
    "normal": {"mean": 0.3, "sd": 0.4},
    "logit_normal": {"mean": -0.5, "precision": 2},
    "log_normal": {"mean": -0.7, "variance": 0.3},
    "beta": {"a": 3, "b": 5.5},
    "gamma": {"shape": 3, "rate": 6},
    "inverse_gamma": {"shape": 4.5, "scale": 2},
    "exponential": {"rate": 2},
    "student_t": {"df": 5, "location": 0.3, "scale": 0.3},
    "cauchy": {"location": 0.3, "scale": 0.2},
    "laplace": {"location": 0.3, "scale": 0.25},
    "half_normal": {"scale": 0.6},
    "half_t": {"df": 4.5, "scale": 0.5},
    "half_cauchy": {"scale": 0.4},
    "uniform": {"lower": 0.1, "upper": 0.8},
    "point": 0.3,
    "discrete": {"values": [0.1, 0.3, 0.8], "weights": [0.2, 0.5, 0.3]},
    "density": {"variable": "x", "formula": "x^2 * exp(-3 * x)", "lower": 0.1, "upper": 0.8},
}


def _unusual(data, limit, grid=(), **spec):
    return spec_of(**spec), data, limit, dict(grid)


UNUSUAL = {
    name: _unusual(**case)
    for name, case in YAML(typ="safe").load(Path(__file__).parent / "inference" / "unusual.yaml").items()
}
"""Name to spec, data, a limit for a tail probability, and the settings of the brute force's grid."""
