"""Every number that a report prints is in the JSON of `analyze` or `design`, but for those in docs/report.md."""

import inspect
import json
import math
import re
from pathlib import Path

import pytest
from presentation.report.statements import arms, beta, normal, robust
from ruamel.yaml import YAML

import borrowspec
from borrowspec.presentation import numbers

EXAMPLES = Path(__file__).parents[3] / "specs"
EXACT = [0, 1]
"""The weight of the whole prior, and a mean or a probability that is only rounding error away."""

STUDIES = [
    {"study": "A", "events": 23, "n": 107},
    {"study": "B", "events": 12, "n": 44},
    {"study": "C", "events": 9, "n": 51},
]
POOLED = {"meta_analysis": {"studies": STUDIES, "mean": normal(0, 2), "heterogeneity": {"half_normal": {"scale": 1}}}}
TWO_ARMS = {
    **arms(({"binomial": {"n": 12}}, beta(0.5, 1)), ({"binomial": {"n": 6}}, robust(POOLED, beta(1, 1)))),
    "success": ["P(theta > 0) > 0.95"],
    "scenarios": {"hoped": {"treatment": {"events": 8}, "control": {"events": 1}}},
    "design": {"truth": {"theta": [0, 0.35], "control": [0.25]}},
}
FORMULAS = {
    "constants": {"spread": 0.37, "patients_so_far": 41, "discount": 0.83, "margin": 1.15, "w": 0.63},
    "parameter": {"scale": "log"},
    "likelihood": {"normal": {"sd": "5 * spread", "n": 70}},
    "prior": robust(
        normal("log(margin) / 3", "sqrt(spread / patients_so_far + (1 - discount) * exp(spread) / patients_so_far)"),
        {**normal(0, "7 * spread"), "truncate": ["-11 * spread", "13 * spread"]},
        weight="w * discount",
    ),
    "success": ["P(theta < log(margin)) > 0.9", "P(theta < -0.13) > 0.5"],
    "probabilities": {"harm": "theta > spread / 2"},
    "scenarios": {"good": {"ratio": 0.71, "ci": [0.47, 1.07]}, "poor": {"estimate": "spread / 7", "n": 190}},
    "alternatives": {"wider": {"constants": {"spread": 0.53}}},
}
"""Formulas of the constants wherever they may stand. The first sd is so wide that the derivation abbreviates it."""
DATA_DEPENDENT_STUDIES = {
    "constants": {"size": 37},
    "likelihood": {"normal": {"sd": 3, "n": 20}},
    "prior": robust(
        {
            "meta_analysis": {
                "studies": [{"study": "A", "estimate": 1.3, "n": "size"}, {"study": "B", "estimate": 0.4, "n": 53}],
                "mean": normal(0, 10),
                "heterogeneity": {"half_normal": {"scale": 1}},
            }
        },
        normal("data.estimate", 3),
    ),
    "scenarios": {"one": {"estimate": 0.9}},
}
SEQUENTIAL = {
    "constants": {"w": 0.7, "size": 14},
    "likelihood": {"binomial": {"n": "size"}},
    "prior": robust(beta(3, 7), beta(1, 1), weight="w"),
    "success": ["mean(theta) > 0.37", "P(theta > 0.2) > 0.9"],
    "parameter": {"null_value": 0.2},
    "looks": [
        {"size": {"from": 3, "to": 8, "steps": 6}, "futility": ["predictive_success < 0.05"]},
        {"size": 9, "success": ["P(theta > 0.2) > 1 - look.fraction / 37"]},
    ],
    "scenarios": {"early": {"look": 2, "events": 1, "n": 4}, "late": {"look": 7, "events": 6, "n": 11}},
    "sensitivity": {"w": [0.1, 0.5, 0.9]},
    "design": {
        "truth": {"theta": [0.2, 0.5]},
        "solve": {"size": {"vary": "size", "within": [10, 20], "power": 0.7, "truth": {"theta": 0.5}}},
    },
}
RESIZED = {
    **arms(({"binomial": {"n": 8}}, beta(1, 1)), ({"binomial": {"n": 8}}, robust(beta(2, 6), beta(1, 1)))),
    "success": ["P(theta > 0) > 0.9"],
    "looks": [
        {
            "size": {"treatment": 4, "control": 3},
            "futility": ["mean(theta) < -0.1"],
            "resize": {"control": "max(4, 12 - round(ess.control.moment))"},
        }
    ],
    "design": {"truth": {"theta": [0, 0.35], "control": [0.25]}},
}
RATIO_WITH_A_LOOK = {
    "parameter": {"scale": "log"},
    "derived": {"hr": "exp(theta)"},
    "likelihood": {"normal": {"sd": 2, "n": 90}},
    "prior": {"role": "protective", **normal("log(0.93)", 1.3)},
    "success": ["P(hr < 1) > 0.95"],
    "looks": [{"fraction": 0.5, "futility": ["P(theta < -0.13) < 0.1"]}],
    "design": {"truth": {"hr": [1, 0.67]}},
}
RICHER = {
    "constants": {"start": 2023},
    "likelihood": {"normal": {"se": 0.5}},
    "prior": {
        "meta_analysis": {
            "studies": [
                {"study": name, "year": year, "kind": kind, "estimate": estimate, "se": 0.3}
                for name, year, kind, estimate in [("A", -4, "a", 0.1), ("A", 1, "a", 0.6), ("B", 2, "b", 0.9)]
            ],
            "mean": {"normal": {"mean": 0, "sd": 2}},
            "covariates": {"year": {"normal": {"mean": 0, "sd": 1}}},
            "heterogeneity": {"by": "kind", "strata": {"a": {"point": 0.2}, "b": {"half_normal": {"scale": 1}}}},
            "current": {"year": "(start - 2015) / 7", "kind": "b"},
        }
    },
}


def example(name):
    return YAML(typ="safe").load((EXAMPLES / f"{name}.yaml").read_text("utf-8"))


SPECS = {
    "normal mixture": example("robust_mixture_normal"),
    "two arms with a meta-analysis and a design": TWO_ARMS,
    "log ratio": example("log_odds_ratio"),
    "data-dependent structure": example("self_adapting"),
    "link with a hyperparameter": example("commensurate_link"),
    "formulas of the constants": FORMULAS,
    "studies under a data-dependent prior": DATA_DEPENDENT_STUDIES,
    "looks, a mean and a search": SEQUENTIAL,
    "two arms that are resized": RESIZED,
    "a ratio with a look": RATIO_WITH_A_LOOK,
    "covariates and strata": RICHER,
}


@pytest.fixture
def formatted(monkeypatch):
    """Fills with each value that is given to the number format, and the place that gives it."""
    found = {}
    make = numbers.Number.__new__

    def recording(cls, *arguments):
        # One format calls another, with a percentage or an exponential. Only the outermost call counts.
        frame = inspect.currentframe().f_back
        while frame.f_back.f_code.co_filename == numbers.__file__:
            frame = frame.f_back
        caller = frame.f_back
        for name in ("value", "lower", "upper", "log"):
            value = frame.f_locals.get(name)
            if value is not None and math.isfinite(value):
                found[float(value)] = f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}"
        return make(cls, *arguments)

    monkeypatch.setattr(numbers.Number, "__new__", recording)
    return found


def numbers_in(content):
    if isinstance(content, dict):
        for key, value in content.items():
            yield from numbers_in(value)
            if key == "log_bayes_factor" and value is not None:
                yield -value  # the factor for the others against this component
    elif isinstance(content, list):
        for value in content:
            yield from numbers_in(value)
    elif isinstance(content, int | float):
        yield content


def typed_in(spec):
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?(?:e-?\d+)?", json.dumps(spec))]


@pytest.mark.parametrize("name", SPECS)
def test_every_printed_number_is_in_the_json(name, tmp_path, formatted):
    spec = {"borrowspec": 1, **SPECS[name]}
    model = borrowspec.load(spec)
    model.report(tmp_path / "report.md")
    outputs = [model.analyze(leave_out=True).to_dict()]
    if "design" in spec:
        outputs.append(model.design().to_dict())
    known = [*numbers_in(outputs), *typed_in(spec), *EXACT]
    if model.plan.main.parameter.is_log:
        known += [math.exp(log) for log in known if abs(log) < numbers.LARGEST_LOG]
    assert len(formatted) > 20
    without_path = {
        value: place
        for value, place in formatted.items()
        if not any(math.isclose(value, other, rel_tol=1e-12) for other in known)
    }
    assert without_path == {}
