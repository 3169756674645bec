"""Times one EXNEX fit: against bhmbasket where it is installed, and with 10 groups and 100.

    python tests/benchmarks/baskets.py        RSCRIPT names the Rscript that has bhmbasket

A fit is what bhmbasket gives: each basket's mean, sd, median and 95% interval. Each time is the median processor time
of a few runs in one process, on both sides, after one run that is not counted. Reading the spec is not timed.
"""

import resource
import sys
import time
from statistics import median

import numpy as np
from against_rbest import theirs

import borrowspec
from borrowspec.expressions.environment import quiet
from borrowspec.inference.distribution import Distribution

RUNS = 3
ITERATIONS = {10_000: "its default", 50_000: "as in its vignette on this trial"}
ALLOWED = 0.05
"""Between any two numbers. The peer's simulation error is largest in the upper quantile of the smallest basket."""
# Chugh et al., Journal of Clinical Oncology 27 (2009), 3148, under the priors of Neuenschwander et al.,
# Pharmaceutical Statistics 15 (2016), 123.
SARCOMA = [(2, 15), (0, 13), (1, 12), (6, 28), (7, 29), (3, 29), (5, 26), (1, 5), (0, 2), (3, 20)]


def spec(counts):
    return {
        "borrowspec": 1,
        "groups": {f"g{i}": {} for i in range(len(counts))},
        "hyperparameters": {
            "mu": {"normal": {"mean": -1.735, "precision": 0.146}},
            "tau": {"half_normal": {"scale": 1}},
        },
        "likelihood": {"binomial": {"n": 30}},
        "prior": {
            "components": {
                "together": {"weight": 0.5, "logit_normal": {"mean": "mu", "sd": "tau"}},
                "alone": {"logit_normal": {"mean": -1.734, "precision": 0.128}},
            }
        },
        "scenarios": {"seen": {f"g{i}": {"events": events, "n": n} for i, (events, n) in enumerate(counts)}},
    }


@quiet
def fit(model):
    posteriors = [Distribution(group.density) for group in model.protocol.groups.posterior_of("seen").groups.values()]
    return np.concatenate([[each.mean(), each.std(), *each.ppf([0.025, 0.5, 0.975])] for each in posteriors])


def timed(counts):
    seconds = []
    for _ in range(RUNS + 1):
        model = borrowspec.load(spec(counts))
        start = time.process_time()
        numbers = fit(model)
        seconds.append(time.process_time() - start)
    return median(seconds[1:]), numbers


def main():
    seconds, numbers = timed(SARCOMA)
    agreed = True
    print("| Iterations | borrowspec | bhmbasket | Ratio | Largest difference |\n| --- | --: | --: | --: | --: |")
    for iterations, why in ITERATIONS.items():
        cells = [f"{iterations:,}, {why}", f"{1000 * seconds:.0f} ms", "not installed", "", ""]
        if peer := theirs(str(iterations), "baskets.R", RUNS):
            difference = np.abs(numbers - peer[2]).max()
            agreed &= difference <= ALLOWED
            cells[2:] = f"{peer[1]:.2f} s ({peer[0]})", f"{peer[1] / seconds:.0f}", f"{difference:.0e}"
        print("|", " | ".join(cells), "|", flush=True)
    print("\n| Groups | One fit | Memory so far |\n| --: | --: | --: |")
    for groups in (10, 100):
        # No two groups have the same size, so none is spared its work.
        counts = [(round((0.1, 0.15, 0.35)[i % 3] * (10 + i)), 10 + i) for i in range(groups)]
        seconds, _ = timed(counts)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"| {groups} | {1000 * seconds:.0f} ms | {megabytes:.0f} MB |", flush=True)
    return 0 if agreed else "The two disagree."


if __name__ == "__main__":
    sys.exit(main())
