"""Times borrowspec and, where it is installed, RBesT on the same jobs, and checks that they agree.

    python tests/benchmarks/against_rbest.py [JOB ...]        RSCRIPT names the Rscript that has RBesT

Each run of borrowspec is a new process, so nothing is cached; imports are left out on both sides.
"""

import gc
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
from jobs import JOBS

RUNS = 5


def once(name):
    import borrowspec.analysis.analyze
    import borrowspec.api
    import borrowspec.design.characteristics  # noqa: F401

    gc.collect()
    start = time.perf_counter()
    numbers = JOBS[name].run()
    first = time.perf_counter() - start
    print(json.dumps([first, numbers]))


def ours(name):
    command = [sys.executable, __file__, "--once", name]
    runs = [json.loads(subprocess.run(command, capture_output=True, check=True).stdout) for _ in range(RUNS)]
    return median(seconds for seconds, _ in runs), runs[0][1]


def theirs(name, script="peer.R", runs=3):
    """The peer's version, its median seconds and its numbers; None if it is not installed."""
    command = [os.environ.get("RSCRIPT", "Rscript"), str(Path(__file__).with_name(script)), name, str(runs)]
    try:
        version, seconds, *numbers = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError):
        return None
    return version, float(seconds), [float(number) for number in numbers]


def main(names):
    agreed = True
    print("| Job | borrowspec | RBesT | Ratio | Largest difference |\n| --- | --: | --: | --: | --: |")
    for name in names:
        (seconds, numbers), peer = ours(name), theirs(name)
        if peer is None:
            print(f"| {name} | {1000 * seconds:.0f} ms | not installed | | |")
            continue
        difference = np.abs(np.subtract(numbers, peer[2])).max()
        agreed &= difference <= JOBS[name].tolerance
        cells = name, f"{1000 * seconds:.0f} ms", f"{peer[1]:.2f} s ({peer[0]})", f"{peer[1] / seconds:.0f}"
        print("|", " | ".join(cells), f"| {difference:.0e} |", flush=True)
    return 0 if agreed else "The two disagree."


if __name__ == "__main__":
    sys.exit(once(sys.argv[2]) if sys.argv[1:2] == ["--once"] else main(sys.argv[1:] or JOBS))
