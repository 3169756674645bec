"""Times Python calls as a spec gets more components, scenarios, hyperparameters, estimates or truths.

python tests/benchmarks/scaling.py
"""

import time
import tracemalloc

import numpy as np
from jobs import mixture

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


def truths(count):
    design = {"truth": {"theta": {"from": -2, "to": 3, "steps": count}}}
    return load(SPIKE | {"design": design | {"metrics": ["success", "bias", "mse", "coverage", "width"]}}).design()


def power_prior(sources):
    names = "abc"[:sources]
    shapes = {"a": "1" + "".join(f" + {17 + 5 * i} * {name}" for i, name in enumerate(names))}
    shapes["b"] = "1" + "".join(f" + {60 - 9 * i} * {name}" for i, name in enumerate(names))
    return counts({"beta": shapes}, hyperparameters=dict.fromkeys(names, FLAT)).analyze()


JOBS = {
    "`analyze`, components": (lambda count: counts(components(count)).analyze(), (4, 40)),
    "`analyze`, scenarios": (lambda count: counts(components(4), scenarios=count).analyze(), (5, 50)),
    "`analyze`, continuous hyperparameters": (power_prior, (1, 2, 3)),
    "`posterior` intervals of a spike-and-slab, estimates": (
        lambda count: load(SPIKE).posterior(estimate=np.linspace(-3, 5, count)).interval(),
        (1000, 10_000),
    ),
    "`design` of a spike-and-slab, all metrics, truths": (truths, (100, 1000)),
}


def measure(job, size):
    start = time.perf_counter()
    job(size)
    seconds = time.perf_counter() - start
    tracemalloc.start()
    job(size)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return f"{size:,}: {seconds:.2f} s, {megabytes:.0f} MB"


if __name__ == "__main__":
    counts(FLAT).analyze()
    print("| Job, and what grows | Size: time, peak allocation |\n| --- | --- |")
    for name, (job, sizes) in JOBS.items():
        print(f"| {name} | {'; '.join(measure(job, size) for size in sizes)} |", flush=True)
