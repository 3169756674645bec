"""Times meta-regressions and strata, against RBesT and bayesmeta where they are installed.

    python tests/benchmarks/history.py [JOB ...]     RSCRIPT has RBesT; BAYESMETA_RSCRIPT has bayesmeta, if another does

A job is the whole of `analyze`: the prior of the new trial, and the posteriors of the mean, the coefficients, the sds
and every row. RBesT runs `gMAP` with its defaults, and for normal rows `automixfit` too. bayesmeta runs `bmr`, which
has no strata. Times are of the processor: ours the median of three runs after a first, and a peer's that of one run.
"""

import csv
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
from against_rbest import theirs

import borrowspec

JOBS = {
    "normal-1": ("normal", 1, 1),
    "normal-strata": ("normal", 0, 2),
    "normal-4": ("normal", 4, 1),
    "normal-4-3": ("normal", 4, 3),
    "binomial-1": ("binomial", 1, 1),
    "binomial-strata": ("binomial", 0, 2),
    "binomial-2-2": ("binomial", 2, 2),
}
"""The rows, and how many covariates and strata."""
STUDIES = 12
ALLOWED = 0.15
"""Between the medians of the new trial's value, in its sds."""


def invented(kind, covariates, strata):
    random = np.random.default_rng(1)
    rows = []
    for i in range(STUDIES):
        x, n = random.normal(size=covariates).round(2), int(random.uniform(30, 160))
        value = -1 + 0.3 * x.sum() + 0.3 * random.normal()
        data = {"events": int(random.binomial(n, 1 / (1 + np.exp(-value)))), "n": n}
        if kind == "normal":
            data = {"estimate": float(value + 2 * random.normal() / n**0.5), "se": 2 / n**0.5}
        row = {"study": f"s{i}", **data, **{f"x{j}": float(each) for j, each in enumerate(x)}}
        rows.append(row | ({"kind": f"k{i % strata}"} if strata > 1 else {}))
    return rows


def spec(kind, covariates, strata):
    normal, sd = {"normal": {"mean": 0, "sd": 2}}, {"half_normal": {"scale": 0.5}}
    names = [f"x{j}" for j in range(covariates)]
    analysis = {"studies": invented(kind, covariates, strata), "mean": normal, "heterogeneity": sd}
    analysis["current"] = dict.fromkeys(names, 0)
    if names:
        analysis["covariates"] = dict.fromkeys(names, normal)
    if strata > 1:
        analysis["heterogeneity"] = {"by": "kind", "strata": {f"k{s}": sd for s in range(strata)}}
        analysis["current"]["kind"] = "k0"
    likelihood = {"normal": {"se": 0.2}} if kind == "normal" else {"binomial": {"n": 50}}
    return {"borrowspec": 1, "likelihood": likelihood, "prior": {"meta_analysis": analysis}}


def ours(job):
    seconds = []
    for _ in range(4):
        model = borrowspec.load(spec(*job))
        start = time.process_time()
        result = model.analyze()
        seconds.append(time.process_time() - start)
    return median(seconds[1:]), result.to_dict()["prior"]


def peers(job):
    """Each peer that can do the job, with what `theirs` gives."""
    rows = invented(*job)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "rows.csv")
        with table.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        yield "RBesT", theirs(str(table), "history.R", "RBesT")
        if job[0] == "normal" and job[2] == 1:
            rscript = os.environ.get("BAYESMETA_RSCRIPT", os.environ.get("RSCRIPT", "Rscript"))
            with patch.dict(os.environ, RSCRIPT=rscript):
                found = theirs(str(table), "history.R", "bayesmeta")
            yield "bayesmeta", found


def main(names):
    agreed = True
    print("| Job | borrowspec | Peer | Its time | Ratio | Difference, in sds |\n| --- | --: | --- | --: | --: | --: |")
    for name in names:
        seconds, prior = ours(JOBS[name])
        for peer, found in peers(JOBS[name]):
            cells = [name, f"{1000 * seconds:.0f} ms", peer, "not installed", "", ""]
            if found:
                difference = abs(found[2][0] - prior["median"]) / prior["sd"]
                agreed &= difference <= ALLOWED
                cells[2:] = f"{peer} {found[0]}", f"{found[1]:.2f} s", f"{found[1] / seconds:.0f}", f"{difference:.0e}"
            print("|", " | ".join(cells), "|", flush=True)
    return 0 if agreed else "They disagree."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or JOBS))
