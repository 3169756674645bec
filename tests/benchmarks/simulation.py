"""Times simulated survival designs as whole commands, beside `analyze` of a small normal model.

python tests/benchmarks/simulation.py
"""

import tempfile
from pathlib import Path

from commands import run

YARDSTICK = """
borrowspec: 1
likelihood: {normal: {se: 2}}
prior:
  components:
    strong: {role: historical, weight: 0.8, normal: {mean: 10, variance: 1}}
    weak: {role: protective, normal: {mean: 10, variance: 25}}
scenarios: {trial: {estimate: 13}}
"""
EXPONENTIAL = """
borrowspec: 1
constants: {n: 30}
parameter: {name: hr, contrast: ratio, benefit: lower}
arms:
  treatment:
    likelihood: {exponential: {n: 2 * n, accrual: 18, follow_up: 6, dropout: 0.02}}
    prior: {gamma: {shape: 1, rate: 20}}
  control:
    likelihood: {exponential: {n: n, accrual: 18, follow_up: 6, dropout: 0.02}}
    prior:
      components:
        history: {role: historical, weight: 0.7, gamma: {shape: 40, rate: 500}}
        vague: {role: protective, gamma: {shape: 1, rate: 12.5}}
success: [P(hr < 1) > 0.975]
design: {truth: {control: [0.05, 0.08, 0.12], hr: [1, 0.7, 0.5]}, metrics: [success]}
"""
HAZARDS = """
borrowspec: 1
parameter: {name: beta, benefit: lower}
likelihood:
  proportional_hazards: {treatment: {n: 120}, control: {n: 60}, accrual: 18, follow_up: 18, BASELINE}
prior: {normal: {mean: 0, sd: 2}}
success: [P(beta < 0) > 0.975]
design: {events: 100, truth: {control: 0.07, beta: -0.5}, metrics: [success]}
"""
MIXTURE = "{components: {near: {weight: 0.8, gamma: {shape: 30, rate: 400}}, far: {gamma: {shape: 1, rate: 13}}}}"
JOBS = {
    "Two exponential arms, 90 patients, 9 truths, with the comparator": EXPONENTIAL,
    "The same with 900 patients": EXPONENTIAL.replace("n: 30", "n: 300"),
    "3 intervals, 180 patients, 1 truth": HAZARDS.replace("BASELINE", f"cuts: [6, 12], baseline: {MIXTURE}"),
    "Cox, 180 patients, 1 truth": HAZARDS.replace("BASELINE", "baseline: cox"),
}


def measure(command, text, folder):
    """Seconds and megabytes."""
    (Path(folder) / "spec.yaml").write_text(text, encoding="utf-8")
    return run([command, "spec.yaml", "--json"], folder)


def main():
    with tempfile.TemporaryDirectory() as folder:
        yardstick = min(measure("analyze", YARDSTICK, folder)[0] for _ in range(3))
        print(f"analyze: {yardstick:.2f} s\n")
        print("| Design | Seconds | Times `analyze` | Memory |\n| --- | --: | --: | --: |")
        for name, text in JOBS.items():
            seconds, megabytes = measure("design", text, folder)
            print(f"| {name} | {seconds:.1f} | {seconds / yardstick:.1f} | {megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
