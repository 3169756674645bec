"""Times designs with looks: against the same design without them, and against gsbDesign and rpact where installed.

    python tests/benchmarks/looks.py        RSCRIPT names the Rscript that has the peers

Each time is the median of five runs in one process, on both sides, and covers reading the spec.
"""

import gc
import resource
import subprocess
import sys
import time
from statistics import median

import numpy as np
from against_rbest import theirs

import borrowspec

RUNS = 5
RULES = {"success": ["P(theta > 0) >= 0.975", "P(theta > 50) >= 0.5"], "futility": ["P(theta < 40) >= 0.9"]}
# The last design of Gerber and Gsponer, Journal of Statistical Software 69 (2016), issue 11.
CROHN = {
    "borrowspec": 1,
    "arms": {
        "treatment": {"likelihood": {"normal": {"sd": 88, "n": 40}}, "prior": {"normal": {"mean": 49, "sd": 1e6}}},
        "control": {
            "likelihood": {"normal": {"sd": 88, "n": 20}},
            "prior": {"normal": {"mean": 49, "variance": 387.2}},
        },
    },
    **RULES,
    "looks": [{"size": {"treatment": 20, "control": 10}, **RULES}],
    # gsbDesign computes no bias and no worst case.
    "design": {"truth": {"control": [50, 70], "theta": [0, 40, 60]}, "metrics": ["success"], "worst_case": False},
}


def crohn():
    return [point["success"] for point in borrowspec.load(CROHN).design()["points"]]


def wang_tsiatis(shape):
    rule = f"P(theta > 0) > normal_cdf(c / look.fraction^{shape})"
    spec = {
        "borrowspec": 1,
        "constants": {"c": 2},
        "likelihood": {"normal": {"se": 0.1}},
        "prior": "flat",
        "success": rule,
        "looks": {"fraction": [0.2, 0.45, 0.7, 0.85], "success": rule},
    }
    solve = {"vary": "c", "within": [1.9, 2.5], "type_1_error": 0.025, "truth": {"theta": 0}}
    critical = borrowspec.load(spec | {"design": {"solve": {"c": solve}}}).design()["solve"]["c"]["value"]
    design = {"truth": {"theta": 0.3}, "metrics": ["success"]}
    (point,) = borrowspec.load(spec | {"design": design}, constants={"c": critical}).design()["points"]
    return [critical, *(look["success"] for look in point["looks"])]


def boundaries():
    return [number for shape in (0.5, 0.25, 0) for number in wang_tsiatis(shape)]


PEERS = {"crohn": (crohn, 4 * 0.5 / np.sqrt(50_000)), "boundaries": (boundaries, 1e-6)}
"""Each job, with the difference that is allowed: four standard errors of gsbDesign's simulation, and 1e-6."""

PRIORS = {
    "binomial": ({"beta": {"a": 30, "b": 70}}, {"beta": {"a": 1, "b": 1}}),
    "poisson": ({"gamma": {"shape": 30, "rate": 100}}, {"gamma": {"shape": 1, "rate": 1}}),
    "normal": ({"normal": {"mean": 0.3, "sd": 0.05}}, {"normal": {"mean": 0.3, "sd": 1}}),
}
FUTILITY = {"posterior": "P(theta > {null}) < 0.2", "predictive": "predictive_success < 0.05"}
DESIGNS = [
    ("binomial", (1000, 500), 6),
    ("binomial", (500,), 500),
    ("poisson", (300, 150), 5),
    ("normal", (100, 50), 5),
    ("normal", (500,), 500),
]
"""The likelihood, each arm's size, and the number of analyses."""


def robust_design(likelihood, sizes, analyses, futility):
    """The last arm has a robust mixture. All else is by default, so two arms have a comparator and a worst case."""
    history, vague = PRIORS[likelihood]
    mixture = {
        "components": {"h": {"role": "historical", "weight": 0.8, **history}, "v": {"role": "protective", **vague}}
    }
    key = "exposure" if likelihood == "poisson" else "n"
    sd = {"sd": 0.5} if likelihood == "normal" else {}
    arms = [{"likelihood": {likelihood: {key: size, **sd}}, "prior": vague} for size in sizes]
    arms[-1]["prior"] = mixture
    null = 0 if len(sizes) > 1 else 0.3
    spec = {
        "borrowspec": 1,
        "success": f"P(theta > {null}) > 0.975",
        "design": {"truth": {"theta": [null, null + 0.08]}},
    }
    if len(sizes) > 1:
        spec["arms"] = dict(zip(("treatment", "control"), arms, strict=True))
        spec["design"]["truth"]["control"] = [0.2, 0.3, 0.4]
    else:
        spec |= arms[0]
    if analyses > 1:
        spec["looks"] = {
            "fraction": {"from": f"1/{analyses}", "to": f"1 - 1/{analyses}", "steps": analyses - 1},
            "success": f"P(theta > {null}) > 0.999",
            "futility": FUTILITY[futility].format(null=null),
        }
    return spec


def timed(job, runs=RUNS):
    """The median seconds, and the job's result."""
    seconds = []
    for _ in range(runs):
        # Otherwise the tables of earlier runs would count in this one's memory.
        gc.collect()
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return median(seconds), result


def print_row(index):
    """In a process of its own, so that the memory is this design's."""
    likelihood, sizes, analyses = DESIGNS[index]
    one, _ = timed(lambda: borrowspec.load(robust_design(likelihood, sizes, 1, "")).design())
    cells = [f"{likelihood}, {' and '.join(f'{size:,}' for size in sizes)}", str(analyses), f"{one:.3f} s"]
    for futility in FUTILITY:
        spec = robust_design(likelihood, sizes, analyses, futility)
        seconds, _ = timed(lambda spec=spec: borrowspec.load(spec).design(), RUNS if analyses < 100 else 1)
        cells.append(f"{seconds:.2f} s, {seconds / one / analyses:.1f} K")
    print("|", " | ".join(cells), f"| {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB |", flush=True)


def main():
    agreed = True
    print("| Job | borrowspec | Peer | Ratio | Largest difference |\n| --- | --: | --: | --: | --: |")
    for name, (job, tolerance) in PEERS.items():
        (seconds, numbers), peer = timed(job), theirs(name, "looks.R", RUNS)
        if peer is None:
            print(f"| {name} | {1000 * seconds:.0f} ms | not installed | | |")
            continue
        difference = np.abs(np.subtract(numbers, peer[2])).max()
        agreed &= difference <= tolerance
        cells = name, f"{1000 * seconds:.1f} ms", f"{peer[1]:.2f} s ({peer[0]})", f"{peer[1] / seconds:.1f}"
        print("|", " | ".join(cells), f"| {difference:.0e} |", flush=True)
    print("\n| Design | K | One analysis | Posterior futility | Predictive futility | Memory |", flush=True)
    print("| --- | --: | --: | --: | --: | --: |", flush=True)
    for index in range(len(DESIGNS)):
        subprocess.run([sys.executable, __file__, str(index)], check=True)
    return 0 if agreed else "The two disagree."


if __name__ == "__main__":
    sys.exit(print_row(int(sys.argv[1])) if sys.argv[1:] else main())
