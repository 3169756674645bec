"""Times `design` with several arms, beside the same trial with two, in processor time.

python tests/benchmarks/arms.py [python]

Every arm but the control has a size of its own, so that none shares its boundaries. The designs have 21 truths, the
worst case and the comparator. Each is run as a command, or with `python` within one process.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import borrowspec

RUNS = 3
ARMS = (2, 3, 5, 9)
FAMILIES = {
    "binomial": ({}, {"beta": {"a": 1, "b": 1}}, {"beta": {"a": 12, "b": 36}}),
    "normal": ({"sd": 0.45}, {"normal": {"mean": 0.25, "sd": 1}}, {"normal": {"mean": 0.25, "sd": 0.06}}),
}
STOPS = {"success": ["P(delta > 0) > 0.999"], "futility": ["P(delta > 0) < 0.3"]}
LOOKS = {"none": [], "1": [0.5], "2": [0.3, 0.6], "4": [0.2, 0.4, 0.6, 0.8]}


def spec(likelihood, arms, fractions):
    settings, vague, history = FAMILIES[likelihood]
    components = {"history": {"role": "historical", "weight": 0.8, **history}, "vague": {"role": "protective", **vague}}
    declared = {"control": {"likelihood": {likelihood: {**settings, "n": 40}}, "prior": {"components": components}}}
    for number in range(arms - 1):
        name = "treatment" if arms == 2 else f"dose_{number}"
        declared[name] = {"likelihood": {likelihood: {**settings, "n": 60 + number}}, "prior": vague}
    return {
        "borrowspec": 1,
        "parameter": {"name": "delta", "contrast": "difference", "benefit": "higher"},
        "arms": declared,
        "success": ["P(delta > 0) > 0.975"],
        **({"looks": [{"fraction": fractions, **STOPS}]} if fractions else {}),
        "design": {"truth": {"control": [0.15, 0.25, 0.35], "delta": {"from": 0, "to": 0.3, "steps": 7}}},
    }


def as_a_command(document):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spec.yaml")
        path.write_text(json.dumps(document), encoding="utf-8")
        before = os.times()
        command = [sys.executable, "-m", "borrowspec", "design", path, "--json"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def within_python(document):
    start = time.process_time()
    borrowspec.load(document).design()
    return time.process_time() - start


def main():
    seconds = within_python if sys.argv[1:] == ["python"] else as_a_command
    print("| Likelihood | Looks |", " | ".join(f"{arms} arms" for arms in ARMS), "|")
    print("| --- | --- |", "--: | " * len(ARMS))
    for likelihood in FAMILIES:
        for looks, fractions in LOOKS.items():
            times = [median(seconds(spec(likelihood, arms, fractions)) for _ in range(RUNS)) for arms in ARMS]
            cells = [f"{times[0]:.2f} s", *(f"{taken:.2f} s ({taken / times[0]:.1f}x)" for taken in times[1:])]
            print(f"| {likelihood} | {looks} |", " | ".join(cells), "|", flush=True)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"\nPeak memory: {peak / 1024:.0f} MB")


if __name__ == "__main__":
    main()
