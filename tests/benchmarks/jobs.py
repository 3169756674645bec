"""The jobs that borrowspec and RBesT both do. Each gives the numbers on which the two must agree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import borrowspec

CONTROL = [(0.8 * 0.6167463, 19.1916387, 57.7779318), (0.8 * 0.3832537, 3.5278745, 9.3735980), (0.2, 1, 1)]
FOUR = [(0.336, 19.1, 57.7), (0.312, 3.5, 9.4), (0.152, 30, 95), (0.2, 1, 1)]
# Placebo arms in ankylosing spondylitis, from Baeten et al., The Lancet 382 (2013), 1705.
PLACEBO = [(23, 107), (12, 44), (19, 51), (9, 39), (39, 139), (6, 20), (9, 78), (10, 35)]


@dataclass(frozen=True)
class Job:
    run: Callable[[], list[float]]
    tolerance: float
    """The difference that RBesT's own numerical or Monte Carlo error allows."""


def mixture(family, keys, rows):
    parts = {
        f"c{i}": {"weight": round(w, 12), family: dict(zip(keys, rest, strict=True))}
        for i, (w, *rest) in enumerate(rows)
    }
    return {"components": parts}


def two_arms(sizes, priors, success, low, high):
    arms = {arm: {"likelihood": sizes[i], "prior": priors[i]} for i, arm in enumerate(("treatment", "control"))}
    truth = {"control": {"from": low, "to": high, "steps": 91}, "theta": [0]}
    # RBesT computes no worst case.
    design = {"truth": truth, "metrics": ["success"], "worst_case": False}
    return {"borrowspec": 1, "arms": arms, "success": success, "design": design}


def binomial(n):
    sizes = [{"binomial": {"n": n}}, {"binomial": {"n": n // 2}}]
    return two_arms(
        sizes, [{"beta": {"a": 0.5, "b": 1}}, mixture("beta", "ab", CONTROL)], ["P(theta > 0) > 0.95"], 0.05, 0.95
    )


NORMAL = two_arms(
    [{"normal": {"sd": 88, "n": n}} for n in (40, 20)],
    [
        {"normal": {"mean": -50, "sd": 880}},
        mixture("normal", ("mean", "sd"), [(0.5, -51, 20), (0.3, -47, 8), (0.2, -50, 88)]),
    ],
    ["P(theta < 0) > 0.95", "P(theta < -50) > 0.5"],
    -120,
    0,
)
POISSON = two_arms(
    [{"poisson": {"exposure": t}} for t in (200, 100)],
    [{"gamma": {"shape": 0.5, "rate": 1}}, mixture("gamma", ("shape", "rate"), [(0.8, 50, 100), (0.2, 0.5, 1)])],
    ["P(theta < 0) > 0.975"],
    0.2,
    1,
)


def meta_analysis(rows):
    studies = [{"study": f"Study {i + 1}", "events": events, "n": n} for i, (events, n) in enumerate(rows)]
    prior = {
        "studies": studies,
        "mean": {"normal": {"mean": 0, "sd": 2}},
        "heterogeneity": {"half_normal": {"scale": 1}},
    }
    return {
        "borrowspec": 1,
        "likelihood": {"binomial": {"n": 6}},
        "prior": {"meta_analysis": prior},
        "scenarios": {"one": {"events": 1}},
    }


def success(spec):
    return lambda: [point["success"] for point in borrowspec.load(spec).design()["points"]]


def summaries():
    model = borrowspec.load(
        {"borrowspec": 1, "likelihood": {"binomial": {"n": 999}}, "prior": mixture("beta", "ab", FOUR)}
    )
    posterior = model.posterior(events=np.arange(1000))
    return np.vstack([posterior.mean(), posterior.std(), posterior.ppf([[0.025], [0.5], [0.975]])]).T.ravel().tolist()


def map_prior():
    prior = borrowspec.load(meta_analysis(PLACEBO)).analyze()["prior"]
    return [prior["mean"], prior["sd"], prior["ess"]["elir"] / 1000]


JOBS = {
    "binomial-200": Job(success(binomial(200)), 1e-4),
    "binomial-1000": Job(success(binomial(1000)), 1e-4),
    "normal": Job(success(NORMAL), 1e-3),
    "poisson": Job(success(POISSON), 1e-4),
    "summaries": Job(summaries, 1e-3),
    "meta-analysis": Job(map_prior, 1e-2),
}
