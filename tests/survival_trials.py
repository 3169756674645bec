"""Made-up survival trials, and their posteriors by sums over grids that share no code with the package."""

import numpy as np
from scipy.special import logsumexp

import borrowspec

EFFECTS = np.linspace(-8, 8, 321)
LOG_HAZARDS = np.linspace(-30, 5, 701)
GAMMA = {"gamma": {"shape": 2, "rate": 20}}
NORMAL = {"normal": {"mean": 0, "sd": 1}}


def spec(baseline, scenario=None, prior=NORMAL, cuts=None, likelihood=None, **more):
    keys = {"treatment": {"n": 30}, "control": {"n": 30}, "baseline": baseline, **(likelihood or {})}
    if cuts:
        keys["cuts"] = cuts
    scenarios = {"scenarios": {"trial": scenario}} if scenario else {}
    return {
        "borrowspec": 1,
        "parameter": {"name": "beta", "benefit": "lower"},
        "likelihood": {"proportional_hazards": keys},
        "prior": prior,
        "success": ["P(beta < 0) > 0.9"],
        **scenarios,
        **more,
    }


def result(*arguments, **keys):
    return borrowspec.load(spec(*arguments, **keys)).analyze()["results"]["trial"]


def lists(treatment, control):
    """From (events, exposure) for each arm."""
    arms = {"treatment": treatment, "control": control}
    return {name: {"events": list(events), "exposure": list(exposure)} for name, (events, exposure) in arms.items()}


def patients(seed, count=60, covariates=()):
    """Columns, with times in whole months so that many are tied."""
    random = np.random.default_rng(seed)
    columns = {"treatment": np.arange(count) % 2, **{name: random.normal(size=count).round(2) for name in covariates}}
    log_hazards = np.log(0.1) - 0.4 * columns["treatment"] + sum(0.5 * columns[name] for name in covariates)
    times, ends = np.ceil(random.exponential(np.exp(-log_hazards))), random.integers(3, 25, count)
    return columns | {"time": np.minimum(times, ends), "event": (times <= ends).astype(int)}


def rows(columns):
    listed = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return {"patients": [dict(zip(columns, row, strict=True)) for row in listed]}


def efron(columns, log_ratios):
    """The log partial likelihood, event by event. The patients are on the last axis of `log_ratios`."""
    total = 0
    for now in np.unique(columns["time"][columns["event"] == 1]):
        tied = (columns["time"] == now) & (columns["event"] == 1)
        total = total + log_ratios[..., tied].sum(-1)
        for earlier in range(tied.sum()):
            weights = (columns["time"] >= now) - tied * earlier / tied.sum()
            total = total - logsumexp(log_ratios[..., weights > 0], -1, weights[weights > 0])
    return total


def interval_terms(data, index, log_prior, effects=EFFECTS, z=LOG_HAZARDS):
    """Prior mass times likelihood, as logs (effects, hazards). `log_prior` is a density of the hazard."""
    treatment, control = ({key: values[index] for key, values in data[arm].items()} for arm in ("treatment", "control"))
    treated = z + effects[:, None]
    logs = treatment["events"] * treated - treatment["exposure"] * np.exp(treated)
    logs += control["events"] * z - control["exposure"] * np.exp(z)
    return logs + log_prior(np.exp(z)) + z + np.log(z[1] - z[0])


def moments(logs, values):
    weights = np.exp(logs - logsumexp(logs))
    mean = weights @ values
    return mean, np.sqrt(weights @ (values - mean) ** 2)
