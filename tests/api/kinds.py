"""A small spec of each kind of trial, with a set of data for it."""

SUCCESS = ["P(theta > 0) > 0.9"]
NORMAL_PRIOR = {"normal": {"mean": 0, "sd": 2}}
BETA, GAMMA = {"beta": {"a": 1, "b": 2}}, {"gamma": {"shape": 2, "rate": 3}}
NORMAL_ARM = {"likelihood": {"normal": {"sd": 2, "n": 40}}, "prior": NORMAL_PRIOR}
BINOMIAL_ARM = {"likelihood": {"binomial": {"n": 10}}, "prior": BETA}
DIFFERENCE = {"name": "theta", "contrast": "difference", "benefit": "higher"}
RATIO = {"ratio": 0.7, "ci": [0.5, 0.98], "ci_level": 0.9}


def spec(**keys):
    return {"borrowspec": 1, **keys}


KINDS = {
    "ratio": (spec(likelihood={"normal": {"se": 0.3}}, prior=NORMAL_PRIOR), RATIO),
    "sd and n": (spec(**NORMAL_ARM), {"estimate": 0.4, "sd": 3, "n": 25}),
    "se and n": (spec(**NORMAL_ARM), {"estimate": 0.4, "se": 0.5, "n": 25}),
    "interval": (spec(**NORMAL_ARM), {"estimate": 0.4, "ci": [-0.6, 1.4]}),
    "unknown sd": (
        spec(
            hyperparameters={"sigma": {"half_normal": {"scale": 3}}},
            likelihood={"normal": {"sd": "sigma", "n": 20}},
            prior=NORMAL_PRIOR,
        ),
        {"estimate": 0.4, "sd": 3, "n": 25},
    ),
    "look": (
        spec(
            **BINOMIAL_ARM, success=["P(theta > 0.2) > 0.9"], looks=[{"size": 5, "futility": ["P(theta > 0.2) < 0.2"]}]
        ),
        {"events": 2, "n": 6, "look": 1},
    ),
    "poisson": (spec(likelihood={"poisson": {"exposure": 9}}, prior=GAMMA), {"events": 4, "exposure": 7.5}),
    "negative binomial": (
        spec(likelihood={"negative_binomial": {"n": 10, "follow_up": 1, "dispersion": 0.5}}, prior=GAMMA),
        {"events": 4, "n": 12},
    ),
    "exponential": (
        spec(likelihood={"exponential": {"n": 20, "accrual": 1, "follow_up": 2}}, prior=GAMMA),
        {"events": 4, "exposure": 7.5, "n": 9},
    ),
    "two arms": (
        spec(parameter=DIFFERENCE, arms={"treatment": NORMAL_ARM, "control": NORMAL_ARM}, success=SUCCESS),
        {"treatment": RATIO, "control": {"estimate": 0.1, "sd": 3, "n": 25}},
    ),
    "logistic": (
        spec(
            likelihood={"logistic": {"treatment": {"n": 10}, "control": {"n": 10}, "intercept": NORMAL_PRIOR}},
            prior=NORMAL_PRIOR,
        ),
        {"treatment": {"events": 6, "n": 11}, "control": {"events": 2, "n": 9}},
    ),
    "several arms": (
        spec(parameter=DIFFERENCE, arms=dict.fromkeys(("control", "low", "high"), NORMAL_ARM), success=SUCCESS),
        {"control": {"estimate": 0.1, "sd": 3, "n": 25}, "low": RATIO, "high": {"estimate": 1, "se": 0.4}},
    ),
    "groups": (
        spec(
            groups=["lung", "colon"],
            hyperparameters={"mu": NORMAL_PRIOR},
            likelihood=NORMAL_ARM["likelihood"],
            prior={"normal": {"mean": "mu", "sd": 0.5}},
            success=SUCCESS,
        ),
        {"lung": RATIO, "colon": {"estimate": 0.1, "sd": 3, "n": 25}},
    ),
}
CHOICES = {"several arms": {"comparison": "low"}, "groups": {"group": "lung"}}
"""The keyword that says which posterior is meant."""


def reported(result, choice):
    """The JSON of the chosen posterior, out of a scenario's."""
    for keyword, name in choice.items():
        result = result[f"{keyword}s"][name]
    return result["posterior"]
