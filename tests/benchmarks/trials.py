"""The trials that `commands.py` times: every likelihood and kind of trial, each at a small and a large size.

A trial is a function of its size. It gives a spec, whose scenario `seen` serves as the data of a call of `posterior`.
"""

import numpy as np

METRICS = ["success", "bias", "mse", "coverage", "width"]
BETTER = ["P(theta > 0) > 0.975"]
LOWER = ["P(theta < 1) > 0.975"]
SIGMA = {"sigma": {"log_normal": {"mean": "log(7)", "sd": 0.5}}}
DISPERSION = {"k": {"gamma": {"shape": 3, "rate": 4}}}
CALENDAR = {"accrual": 20, "follow_up": 10, "dropout": 0.01}


def beta(a, b):
    return {"beta": {"a": a, "b": b}}


def normal(mean, sd):
    return {"normal": {"mean": mean, "sd": sd}}


def gamma(shape, rate):
    return {"gamma": {"shape": shape, "rate": rate}}


def robust(history, vague):
    parts = {"history": {"role": "historical", "weight": 0.75, **history}, "vague": {"role": "protective", **vague}}
    return {"components": parts}


def structure(name, **inputs):
    return {"structure": {"use": name, "with": inputs}}


class Endpoint:
    """How one kind of outcome is written: its likelihood and data at a size, its priors, and two likely truths."""

    def __init__(self, likelihood, data, history, vague, truths, is_ratio=False, **more):
        self.likelihood, self.data, self.history, self.vague = likelihood, data, history, vague
        self.usual, self.better = truths
        self.is_ratio, self.more = is_ratio, more
        self.prior = robust(history, vague)

    def beyond(self, value):
        return f"P(theta {'<' if self.is_ratio else '>'} {value})"


BINOMIAL = Endpoint(
    lambda n: {"binomial": {"n": n}},
    lambda n, mean: {"events": round(n * mean)},
    beta(19, 41),
    beta(1, 1),
    (0.32, 0.47),
)
NORMAL = Endpoint(
    lambda n: {"normal": {"sd": 7, "n": n}}, lambda _, mean: {"estimate": mean}, normal(2, 0.9), normal(2, 7), (2, 4.5)
)
UNKNOWN_SD = Endpoint(
    lambda n: {"normal": {"sd": "sigma", "n": n}},
    lambda _, mean: {"estimate": mean, "sd": 6.6},
    normal(2, 0.9),
    normal(2, 7),
    (2, 4.5),
    hyperparameters=SIGMA,
)
POISSON = Endpoint(
    lambda n: {"poisson": {"exposure": n}}, BINOMIAL.data, gamma(44, 55), gamma(1, 1.25), (0.8, 0.55), is_ratio=True
)
NEGATIVE_BINOMIAL = Endpoint(
    lambda n: {"negative_binomial": {"n": n, "follow_up": 1, "dispersion": 0.7}},
    BINOMIAL.data,
    gamma(44, 55),
    gamma(1, 1.25),
    (0.8, 0.55),
    is_ratio=True,
)
UNCERTAIN_DISPERSION = Endpoint(
    lambda n: {"negative_binomial": {"n": n, "follow_up": 1, "dispersion": "k"}},
    lambda n, mean: patients(events=draws(n).negative_binomial(1.4, 1.4 / (1.4 + mean), n), exposure=np.ones(n)),
    gamma(44, 55),
    gamma(1, 1.25),
    (0.8, 0.55),
    is_ratio=True,
    hyperparameters=DISPERSION,
)
EXPONENTIAL = Endpoint(
    lambda n: {"exponential": {"n": n, **CALENDAR}},
    lambda n, mean: {"events": round(9 * n * mean), "exposure": 9 * n},
    gamma(35, 500),
    gamma(1, 14),
    (0.07, 0.045),
    is_ratio=True,
)


def draws(seed):
    return np.random.default_rng(seed)


def patients(**columns):
    rows = zip(*(np.asarray(values).tolist() for values in columns.values()), strict=True)
    return {"patients": [dict(zip(columns, row, strict=True)) for row in rows]}


def finished(seen, truth, metrics=METRICS, **keys):
    """A whole spec. A hyperparameter of the likelihood gets a true value."""
    true_values = {"sigma": 7, "k": 0.7}
    nuisance = {name: true_values[name] for name in keys.get("hyperparameters", ()) if name in true_values}
    design = {"design": {"truth": truth | nuisance, "metrics": metrics}} if truth else {}
    return {"borrowspec": 1, "scenarios": {"seen": seen}, **design, **keys}


def one_arm(endpoint, n, prior=None):
    return finished(
        endpoint.data(n, endpoint.better),
        {"theta": np.linspace(endpoint.usual, endpoint.better, 5).tolist()},
        parameter={"benefit": "lower" if endpoint.is_ratio else "higher"},
        likelihood=endpoint.likelihood(n),
        prior=prior or endpoint.prior,
        success=[f"{endpoint.beyond(endpoint.usual)} > 0.975"],
        **endpoint.more,
    )


def arms(endpoint, n, prior=None, count=1, metrics=METRICS):
    """A control of n patients, and `count` other arms of about twice as many."""
    sizes = {"treatment": 2 * n} if count == 1 else {f"dose_{i}": 2 * n + i for i in range(count)}
    declared = {"control": {"likelihood": endpoint.likelihood(n), "prior": prior or endpoint.prior}}
    seen = {"control": endpoint.data(n, endpoint.usual)}
    for name, size in sizes.items():
        declared[name] = {"likelihood": endpoint.likelihood(size), "prior": endpoint.vague}
        seen[name] = endpoint.data(size, endpoint.better)
    if "patients" in seen["control"]:
        rows = [{"treatment": int(name != "control"), **row} for name in seen for row in seen[name]["patients"]]
        seen = {"patients": rows}
    if endpoint.is_ratio:
        parameter, effects = {"contrast": "ratio", "benefit": "lower"}, [1, endpoint.better / endpoint.usual]
    else:
        parameter, effects = {"contrast": "difference", "benefit": "higher"}, [0, endpoint.better - endpoint.usual]
    truth = {"control": [0.8 * endpoint.usual, endpoint.usual, 1.3 * endpoint.usual], "theta": effects}
    success = LOWER if endpoint.is_ratio else BETTER
    return finished(seen, truth, metrics, parameter=parameter, arms=declared, success=success, **endpoint.more)


def with_looks(spec, futility="predictive_success < 0.1"):
    (rule,) = spec["success"]
    look = {"fraction": [0.4, 0.7], "success": [rule.replace("0.975", "0.998")], "futility": [futility]}
    return spec | {"looks": [look], "design": spec["design"] | {"metrics": ["success", "bias"]}}


def resized(n):
    look = {"fraction": 0.5, "resize": {"control": f"max({n // 2}, {n + 30} - round(ess.control.moment))"}}
    return arms(POISSON, n, metrics=["success"]) | {"looks": [look]}


def logistic(n, adjusted=False):
    model = {"treatment": {"n": n}, "control": {"n": n}, "intercept": normal(-0.5, 3)}
    seen = {"treatment": {"events": round(0.47 * n)}, "control": {"events": round(0.32 * n)}}
    truth = {"control": [0.25, 0.4], "theta": [0, 0.7]}
    if adjusted:
        model["covariates"] = {"age": normal(0, 1), "score": normal(0, 1)}
        age, score, noise = draws(n).normal(size=(3, 2 * n)).round(2)
        treated = np.arange(2 * n) % 2
        outcome = (0.4 * treated + 0.3 * age - 0.2 * score + noise > 0.3).astype(int)
        seen, truth = patients(treatment=treated, outcome=outcome, age=age, score=score), None
    prior = robust(normal(0.55, 0.3), normal(0, 2))
    return finished(seen, truth, likelihood={"logistic": model}, prior=prior, success=BETTER)


def hazards(n, baseline):
    treated = (np.arange(3 * n) % 3 > 0).astype(int)
    times = draws(n).exponential(1 / np.where(treated, 0.045, 0.07)).round(2) + 0.01
    model = {"treatment": {"n": 2 * n}, "control": {"n": n}, **CALENDAR, **baseline}
    return finished(
        patients(treatment=treated, time=np.minimum(times, 22), event=(times < 22).astype(int)),
        {"control": 0.07, "theta": [0, -0.45]},
        ["success"],
        parameter={"benefit": "lower"},
        likelihood={"proportional_hazards": model},
        prior=normal(0, 2),
        success=["P(theta < 0) > 0.975"],
    )


def weibull(n):
    times, ends = draws(n).weibull(1.4, n), draws(n + 1).uniform(0.5, 2.5, n)
    log_density = "event * log(k / theta * (time / theta)^(k - 1)) - (time / theta)^k"
    return finished(
        patients(time=np.minimum(times, ends), event=(times < ends).astype(int)),
        None,
        hyperparameters={"k": gamma(4, 3)},
        likelihood={"declared": {"support": "positive", "data": ["time", "event"], "log_density": log_density}},
        prior={"log_normal": {"mean": 0, "sd": 1}},
        success=["P(theta > 0.8) > 0.975"],
    )


def groups(endpoint, count, centre, sd):
    sizes = {f"basket_{i}": 14 + 3 * (i % 4) for i in range(count)}
    mean, heterogeneity = normal(centre, sd), {"half_normal": {"scale": sd / 2}}
    return finished(
        {name: endpoint.data(n, endpoint.usual if n < 20 else endpoint.better) for name, n in sizes.items()},
        {"theta": [endpoint.usual, endpoint.better]},
        ["success", "bias"],
        parameter={"benefit": "lower" if endpoint.is_ratio else "higher"},
        constants={"size": 14},
        groups={name: {"size": n} for name, n in sizes.items()},
        likelihood=endpoint.likelihood("size"),
        prior=structure("exnex", mean=mean, heterogeneity=heterogeneity, own_mean=centre, own_sd=sd),
        success=[f"{endpoint.beyond(endpoint.usual)} > 0.9"],
    )


def meta_analysis(count, by_year=False):
    rng = draws(count)
    sizes = rng.integers(25, 260, count)
    events = rng.binomial(sizes, 1 / (1 + np.exp(rng.normal(0.75, 0.3, count))))
    years = {"year": rng.integers(-6, 6, count)} if by_year else {}
    history = {
        "studies": patients(study=[f"Study {i}" for i in range(count)], events=events, n=sizes, **years)["patients"],
        "mean": normal(0, 2),
    }
    history["heterogeneity"] = {"half_normal": {"scale": 0.7}}
    if by_year:
        history |= {"covariates": {"year": normal(0, 0.3)}, "current": {"year": 7}}
    return arms(BINOMIAL, 30, robust({"meta_analysis": history}, BINOMIAL.vague))


LINKED = {**NORMAL.history, "link": {"precision": "tau"}}
PIECEWISE = {"cuts": [5, 11], "baseline": EXPONENTIAL.prior}
EMPIRICAL_BAYES = structure("empirical_bayes_power_prior", estimate=2, se=0.9)
POWER = structure("normalized_power_prior", events=19, n=60)
SHORT = ["success", "bias"]

TRIALS = {
    # Name: the spec at a size, and the small and the large size.
    "binomial-1": (lambda n: one_arm(BINOMIAL, n), 45, 4500),
    "binomial-2": (lambda n: arms(BINOMIAL, n), 35, 1800),
    "binomial-looks": (lambda n: with_looks(arms(BINOMIAL, n)), 30, 400),
    "binomial-power-prior": (lambda n: arms(BINOMIAL, n, POWER), 35, 350),
    "binomial-arms": (lambda count: arms(BINOMIAL, 35, count=count, metrics=SHORT), 2, 8),
    "binomial-groups": (lambda count: groups(BINOMIAL, count, -0.7, 2), 3, 10),
    "meta-analysis": (meta_analysis, 7, 150),
    "meta-regression": (lambda count: meta_analysis(count, by_year=True), 9, 90),
    "normal-link": (lambda n: one_arm(NORMAL, n, LINKED) | {"hyperparameters": {"tau": gamma(2, 1.5)}}, 45, 4500),
    "normal-2": (lambda n: arms(NORMAL, n), 35, 3500),
    "normal-looks": (lambda n: with_looks(arms(NORMAL, n)), 30, 3000),
    "normal-empirical-bayes": (lambda n: with_looks(one_arm(NORMAL, n, EMPIRICAL_BAYES)), 50, 500),
    "normal-arms": (lambda count: with_looks(arms(NORMAL, 30, count=count), "P(theta > 0) < 0.3"), 2, 5),
    "normal-groups": (lambda count: groups(NORMAL, count, 2, 6), 3, 6),
    "unknown-sd-1": (lambda n: one_arm(UNKNOWN_SD, n), 25, 2500),
    "unknown-sd-2": (lambda n: arms(UNKNOWN_SD, n, metrics=SHORT), 25, 500),
    "poisson-2": (lambda n: arms(POISSON, n), 45, 1500),
    "poisson-resize": (resized, 40, 200),
    "poisson-groups": (lambda count: groups(POISSON, count, -0.2, 1), 3, 8),
    "negative-binomial": (lambda n: arms(NEGATIVE_BINOMIAL, n), 35, 500),
    "uncertain-dispersion": (lambda n: arms(UNCERTAIN_DISPERSION, n, metrics=SHORT), 25, 250),
    "logistic": (logistic, 55, 550),
    "logistic-covariates": (lambda n: logistic(n, adjusted=True), 55, 400),
    "exponential-2": (lambda n: arms(EXPONENTIAL, n, metrics=SHORT), 35, 350),
    "piecewise-hazards": (lambda n: hazards(n, PIECEWISE), 45, 350),
    "cox": (lambda n: hazards(n, {"baseline": "cox"}), 45, 350),
    "declared-weibull": (weibull, 70, 1500),
}
