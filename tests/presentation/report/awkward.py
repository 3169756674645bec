"""Specs that are real enough, and hard to draw."""

from presentation.report.statements import arms, beta, normal, robust

LONG = "the pooled placebo arms of the 2019 and 2021 phase III programmes, without site 14"
SE = {"normal": {"se": 2}}


def mixture(**parts):
    return {"components": {name: {"weight": 1 / len(parts), **part} for name, part in parts.items()}}


def in_units(unit, offset=0):
    """The same trial, measured in another unit and from another origin."""
    return {
        "constants": {"w": 0.5, "spread": unit},
        "parameter": {"null_value": offset, "benefit": "higher"},
        "likelihood": {"normal": {"se": unit}},
        "prior": robust(normal(offset + 2 * unit, "spread"), normal(offset, 10 * unit), weight="w"),
        "success": [f"P(theta > {offset}) > 0.975"],
        "futility": [f"P(theta < {offset + unit}) > 0.6"],
        "scenarios": {"near": {"estimate": offset + 1.6 * unit}},
        "sensitivity": {"spread": [unit / 2, unit, 5 * unit]},
        "design": {"truth": {"theta": [offset + step * unit for step in range(-2, 6)]}, "metrics": ["success", "mse"]},
    }


LONG_NAMES = {
    "constants": {"weight_given_to_the_earlier_phase_three_programme": 0.5},
    "parameter": {
        "name": "difference_in_mean_change_from_baseline",
        "contrast": "difference",
        "unit": "millilitres per minute per 1.73 square metres of body surface",
    },
    **arms(
        (SE, normal(0, 20)),
        (
            SE,
            {
                "components": {
                    LONG: {
                        "role": "historical",
                        "weight": "weight_given_to_the_earlier_phase_three_programme",
                        **normal(0, 1),
                    },
                    "W" * 70: {"role": "protective", **normal(0, 20)},
                }
            },
        ),
    ),
    "success": ["P(difference_in_mean_change_from_baseline > 0) > 0.975"],
    "futility": ["P(difference_in_mean_change_from_baseline < 2) > 0.7"],
    "scenarios": {
        f"{number}: as in {LONG}": {"treatment": {"estimate": 5 + number / 9}, "control": {"estimate": number / 2}}
        for number in range(4)
    },
    "sensitivity": {"weight_given_to_the_earlier_phase_three_programme": [0, 0.5, 1]},
    "design": {
        "truth": {"difference_in_mean_change_from_baseline": [0, 2, 4, 6], "control": [-1, 0, 1]},
        "metrics": ["success"],
        "worst_case": False,
    },
}
TEN_ALTERNATIVES = {
    "constants": {"w": 0.5},
    "parameter": {"null_value": 0.2},
    "likelihood": {"binomial": {"n": 20}},
    "prior": robust(beta(8, 12), beta(1, 1), weight="w"),
    "success": ["P(theta > 0.2) > 0.95"],
    "futility": ["P(theta < 0.3) > 0.8"],
    "alternatives": {f"a weight of {tenths / 10} on {LONG}": {"constants": {"w": tenths / 10}} for tenths in range(10)},
    "design": {"truth": {"theta": [0.1, 0.2, 0.3, 0.4, 0.5]}, "metrics": ["success"]},
}
LONG_ARMS = {
    "constants": {"w": 0.5},
    "parameter": {"contrast": "odds_ratio"},
    "arms": {
        **{
            f"{dose} mg twice daily after a loading dose, with background methotrexate": {
                "likelihood": {"binomial": {"n": 12}},
                "prior": beta(1, 1),
            }
            for dose in (5, 10)
        },
        "control": {"likelihood": {"binomial": {"n": 8}}, "prior": robust(beta(6, 18), beta(1, 1), weight="w")},
    },
    "success": ["P(theta > 1) > 0.9"],
    "futility": ["P(theta < 1.5) > 0.6"],
    "design": {"truth": {"theta": [1, 4], "control": [0.15, 0.25, 0.4]}, "metrics": ["success"], "worst_case": False},
}
LONG_STUDIES = {
    "likelihood": SE,
    "prior": {
        "meta_analysis": {
            "studies": [
                {"study": f"{number}: {LONG}", "estimate": number % 3, "se": 1, "line": f"{LONG[:30]} {number % 5}"}
                for number in range(10)
            ],
            "mean": normal(0, 10),
            "covariates": {"line": {"levels": [f"{LONG[:30]} {number}" for number in range(5)], **normal(0, 1)}},
            "current": {"line": f"{LONG[:30]} 1"},
            "heterogeneity": {"point": 0.5},
        }
    },
}
SPIKES = {
    "a point mass": {
        "likelihood": SE,
        "prior": mixture(a={"point": 0}, b=normal(3, 1)),
        "scenarios": {"a": {"estimate": 1}},
    },
    "a narrow component": {
        "likelihood": SE,
        "prior": mixture(a=normal(0, 0.3), b=normal(0, 5)),
        "scenarios": {"a": {"estimate": 1}},
    },
    "a needle": {
        "likelihood": SE,
        "prior": mixture(a=normal(0, 1e-4), b=normal(0, 5)),
        "scenarios": {"a": {"estimate": 1}},
    },
    "a very vague component": {
        "likelihood": SE,
        "prior": mixture(a=normal(0, 1), b=normal(0, 1e4)),
        "scenarios": {"a": {"estimate": 30}},
    },
    "poles at both edges": {
        "likelihood": {"binomial": {"n": 20}},
        "prior": mixture(a=beta(0.01, 0.01), b=beta(30, 70)),
        "scenarios": {"a": {"events": 0}},
    },
    "a vague rate": {
        "likelihood": {"poisson": {"exposure": 10}},
        "prior": mixture(a={"gamma": {"shape": 0.001, "rate": 0.001}}, b={"gamma": {"shape": 40, "rate": 50}}),
        "scenarios": {"none": {"events": 0}, "some": {"events": 9}},
    },
    "a rare event": {
        "likelihood": {"binomial": {"n": 5000}},
        "prior": mixture(a=beta(20, 20000), b=beta(1, 1)),
        "scenarios": {"a": {"events": 4}},
    },
}
AWKWARD = {
    "long names": LONG_NAMES,
    "ten alternatives": TEN_ALTERNATIVES,
    "long names of arms": LONG_ARMS,
    "long names of studies": LONG_STUDIES,
    "a tiny unit": in_units(1.23e-9),
    "a huge unit": in_units(1.23e12),
    "a far origin": in_units(0.001, 123456),
    **SPIKES,
}
