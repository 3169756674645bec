"""Times each job through Python at a usual size and at ten times that, and the costliest kinds of prior.

python tests/benchmarks/scaling.py
"""

import time
import tracemalloc

import numpy as np
from jobs import binomial, meta_analysis, mixture

import borrowspec

FLAT = {"beta": {"a": 1, "b": 1}}
SPIKE = {
    "hyperparameters": {"k": {"gamma": {"shape": 3, "rate": 2}}},
    "likelihood": {"normal": {"se": 0.7}},
    "prior": {"normal": {"mean": 1, "sd": 0.4}, "link": {"spike": 0.5, "precision": "k"}},
    "success": ["P(theta > 0) > 0.95"],
}


def load(spec):
    return borrowspec.load({"borrowspec": 1, **spec})


def counts(prior, n=80, scenarios=1, **more):
    data = {f"s{i}": {"events": (23 + 7 * i) % n} for i in range(scenarios)}
    return load({"likelihood": {"binomial": {"n": n}}, "prior": prior, "scenarios": data, **more})


def components(count):
    return mixture("beta", "ab", [(1 / count, 2 + i % 17, 30 - i % 11) for i in range(count)])


def studies(count):
    rng = np.random.default_rng(count)
    sizes = rng.integers(20, 300, count)
    events = rng.binomial(sizes, 1 / (1 + np.exp(rng.normal(0.8, 0.35, count))))
    return load(meta_analysis(list(zip(events.tolist(), sizes.tolist(), strict=True)))).analyze()


def truths(count):
    design = {"truth": {"theta": {"from": -2, "to": 3, "steps": count}}}
    return load(SPIKE | {"design": design | {"metrics": ["success", "bias", "mse", "coverage", "width"]}}).design()


def power_prior(sources):
    names = "abc"[:sources]
    shapes = {"a": "1" + "".join(f" + {17 + 5 * i} * {name}" for i, name in enumerate(names))}
    shapes["b"] = "1" + "".join(f" + {60 - 9 * i} * {name}" for i, name in enumerate(names))
    return counts({"beta": shapes}, hyperparameters=dict.fromkeys(names, FLAT)).analyze()


def rows(likelihood, **columns):
    """A table whose density has an uncertain k."""
    patients = [dict(zip(columns, map(float, row), strict=True)) for row in zip(*columns.values(), strict=True)]
    spec = {"hyperparameters": {"k": {"gamma": {"shape": 4, "rate": 3}}}, "likelihood": likelihood}
    return load(
        spec | {"prior": {"log_normal": {"mean": 0, "sd": 1}}, "scenarios": {"a": {"patients": patients}}}
    ).analyze()


def weibull(count):
    rng = np.random.default_rng(count)
    times, ends = rng.weibull(1.4, count), rng.uniform(0.5, 2.5, count)
    log_density = "event * log(k / theta * (time / theta)^(k - 1)) - (time / theta)^k"
    declared = {"support": "positive", "data": ["time", "event"], "log_density": log_density}
    return rows({"declared": declared}, time=np.minimum(times, ends), event=times < ends)


def overdispersed(count):
    rng = np.random.default_rng(count)
    exposure = rng.uniform(0.5, 2, count)
    events = rng.poisson(exposure * rng.gamma(1, 1, count))
    return rows(
        {"negative_binomial": {"n": count, "follow_up": 1, "dispersion": "k"}}, events=events, exposure=exposure
    )


JOBS = {
    "`analyze`, rows of a declared Weibull with an uncertain shape": (weibull, (1000, 10_000)),
    "`analyze`, negative binomial patients with an uncertain dispersion": (overdispersed, (1000, 10_000)),
    "`analyze`, components": (lambda count: counts(components(count)).analyze(), (4, 40)),
    "`analyze`, scenarios": (lambda count: counts(components(4), scenarios=count).analyze(), (5, 50)),
    "`analyze`, studies": (studies, (20, 200)),
    "`analyze`, continuous hyperparameters": (power_prior, (1, 2, 3)),
    "`posterior` intervals of a spike-and-slab, estimates": (
        lambda count: load(SPIKE).posterior(estimate=np.linspace(-3, 5, count)).interval(),
        (1000, 10_000),
    ),
    "`design` of a spike-and-slab, all metrics, truths": (truths, (100, 1000)),
    "`design` of two arms, treated patients": (lambda count: load(binomial(count)).design(), (500, 5000)),
}


def measure(job, size):
    start = time.perf_counter()
    job(size)
    seconds = time.perf_counter() - start
    tracemalloc.start()
    # A meta-analysis is remembered, so the run that is traced gets other data.
    job(size + (job is studies))
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return f"{size:,}: {seconds:.2f} s, {megabytes:.0f} MB"


if __name__ == "__main__":
    counts(FLAT).analyze()
    print("| Job, and what grows | Size: time, peak allocation |\n| --- | --- |")
    for name, (job, sizes) in JOBS.items():
        print(f"| {name} | {'; '.join(measure(job, size) for size in sizes)} |", flush=True)
