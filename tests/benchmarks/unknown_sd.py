"""Times `analyze` with a shared unknown sd, beside the same trial with a known one, in processor time.

python tests/benchmarks/unknown_sd.py
"""

import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path
from statistics import median

import borrowspec

RUNS = 5


def specs():
    """The example, and the same with its sd as a constant."""
    unknown = files("borrowspec.specs").joinpath("unknown_sd.yaml").read_text("utf-8")
    start, end = unknown.index("hyperparameters:"), unknown.index("\narms:")
    return {"known": f"{unknown[:start]}constants: {{sigma: 45}}\n{unknown[end:]}", "unknown": unknown}


def as_a_command(path):
    before = os.times()
    subprocess.run([sys.executable, "-m", "borrowspec", "analyze", path], check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def within_python(path):
    start = time.process_time()
    borrowspec.load(path).analyze()
    return time.process_time() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for name, text in specs().items():
            paths.append(Path(folder, f"{name}.yaml"))
            paths[-1].write_text(text, encoding="utf-8")
        print("| `analyze` | Known sd | Shared unknown sd | Ratio |\n| --- | --: | --: | --: |")
        for title, job in (("As a command", as_a_command), ("Within Python", within_python)):
            known, unknown = (median(job(path) for _ in range(RUNS)) for path in paths)
            print(f"| {title} | {known:.3f} s | {unknown:.3f} s | {unknown / known:.1f} |")


if __name__ == "__main__":
    main()
