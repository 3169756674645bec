"""Times a survival analysis against JAGS, where that is installed, and at ten times the patients or the intervals.

    python tests/benchmarks/survival.py        JAGS names the program

Each run of borrowspec is a new process that reads the table, checks the spec and analyses it; imports are left out.
JAGS compiles the same model, adapts for 1,000 steps and makes 10,000 draws. Times are of the processor.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

RUNS, DRAWS = 3, 10_000
PATIENTS, INTERVALS, LONGEST = 1000, 6, 30
WEIGHTS, SHAPES, RATES = (0.8, 0.2), (30, 1), (500, 15)
MODEL = """
model {
  beta ~ dnorm(0, 0.25)
  for (k in 1:intervals) {
    part[k] ~ dcat(weights)
    hazard[k] ~ dgamma(shapes[part[k]], rates[part[k]])
  }
  for (i in 1:length(events)) {
    events[i] ~ dpois(exposure[i] * hazard[interval[i]] * exp(beta * treated[i]))
  }
}
"""
COMMANDS = (
    f"model in model.bug\ndata in data.R\ncompile\ninitialize\nadapt 1000\nmonitor beta\nupdate {DRAWS}\ncoda *\n"
)


def table(patients):
    """Rows of treatment, time and event."""
    random = np.random.default_rng(1)
    treated = np.arange(patients) % 2
    times = random.exponential(1 / 0.06 / 0.75**treated).round(2) + 0.01
    ends = random.uniform(10, LONGEST, patients).round(2)
    return np.column_stack([treated, np.minimum(times, ends), times <= ends])


def edges(intervals):
    return np.linspace(0, LONGEST, intervals + 1)


def once(file, intervals):
    """With 0 intervals, the baseline is Cox's."""
    import borrowspec.analysis.analyze
    import borrowspec.api

    parts = zip(("history", "vague"), WEIGHTS, SHAPES, RATES, strict=True)
    components = {name: {"weight": w, "gamma": {"shape": a, "rate": b}} for name, w, a, b in parts}
    baseline = {"baseline": "cox"}
    if intervals:
        baseline = {"baseline": {"components": components}, "cuts": edges(intervals)[1:-1].tolist()}
    spec = {
        "borrowspec": 1,
        "likelihood": {"proportional_hazards": {"treatment": {"n": 500}, "control": {"n": 500}, **baseline}},
        "prior": {"normal": {"mean": 0, "sd": 2}},
        "scenarios": {"trial": {"patients": file}},
    }
    start = time.process_time()
    posterior = borrowspec.api.load(spec).analyze()["results"]["trial"]["posterior"]
    print(json.dumps([time.process_time() - start, posterior["mean"], posterior["sd"]]))


def ours(folder, patients, intervals):
    """The median seconds, and the posterior mean and sd."""
    file = folder / "patients.csv"
    rows = np.column_stack([np.arange(patients), table(patients)])
    np.savetxt(file, rows, "%g", ",", header="patient,treatment,time,event", comments="")
    command = [sys.executable, __file__, str(file), str(intervals)]
    runs = [json.loads(subprocess.run(command, capture_output=True, check=True).stdout) for _ in range(RUNS)]
    return median(run[0] for run in runs), *runs[0][1:]


def split(rows):
    """A row of treatment, interval, events and exposure for each patient in each interval that the patient reaches."""
    ends = edges(INTERVALS)
    pieces = []
    for treated, duration, event in rows:
        for k in np.flatnonzero(ends[:-1] < duration):
            pieces.append((treated, k + 1, event * (duration <= ends[k + 1]), min(duration, ends[k + 1]) - ends[k]))
    return np.array(pieces)


def added_up(pieces):
    keys, place = np.unique(pieces[:, :2], axis=0, return_inverse=True)
    return np.column_stack([keys, *(np.bincount(place.ravel(), column) for column in pieces[:, 2:].T)])


def theirs(folder, program, pieces):
    data = dict(zip(("treated", "interval", "events", "exposure"), pieces.T.tolist(), strict=True))
    data |= {"intervals": [INTERVALS], "weights": WEIGHTS, "shapes": SHAPES, "rates": RATES}
    (folder / "data.R").write_text("".join(f"{key} <- c({', '.join(map(str, x))})\n" for key, x in data.items()))
    (folder / "model.bug").write_text(MODEL)
    (folder / "commands").write_text(COMMANDS)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([program, "commands"], cwd=folder, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    draws = np.loadtxt(folder / "CODAchain1.txt")[:, 1]
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, draws.mean(), draws.std()


def show(job, numbers):
    print("| {} | {:.2f} s | {:.4f} | {:.4f} |".format(job, *numbers), flush=True)


def main(folder):
    print("| Job | Time | Posterior mean | SD |\n| --- | --: | --: | --: |")
    for patients, intervals in (PATIENTS, INTERVALS), (10 * PATIENTS, INTERVALS), (PATIENTS, 10 * INTERVALS):
        show(f"{patients:,} patients, {intervals} intervals", ours(folder, patients, intervals))
    for patients in PATIENTS, 10 * PATIENTS:
        show(f"{patients:,} patients, Cox", ours(folder, patients, 0))
    program = shutil.which(os.environ.get("JAGS", "jags"))
    if program:
        pieces = split(table(PATIENTS))
        show("JAGS, on the patients of the first row", theirs(folder, program, pieces))
        show("JAGS, on their totals by arm and interval", theirs(folder, program, added_up(pieces)))


if __name__ == "__main__":
    if sys.argv[1:]:
        once(sys.argv[1], int(sys.argv[2]))
    else:
        with TemporaryDirectory() as name:
            main(Path(name))
