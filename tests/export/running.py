"""Runs an exported script, and compares what it prints with the product's JSON."""

import shutil
import subprocess

import pytest
from pytest import approx

DECISIONS = ("go", "stop", "continue")
NOT_COMPARED = (".neighbour.", ".given_achieved", ".worst_case.truth.")
"""The JSON lacks the first two, and a flat curve has its peak anywhere."""

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


def _value(text):
    if text in DECISIONS:
        return text
    return None if text == "NA" else float(text)


def run(script, folder):
    """The numbers and decisions that the script prints, by their paths."""
    (folder / "script.R").write_text(script, "ascii")
    done = subprocess.run(["Rscript", "script.R"], cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    lines = (line.rsplit(maxsplit=1) for line in done.stdout.rstrip("\n").split("\n"))
    return {path: _value(value) for path, value in lines}


def at_path(output, path):
    for key in path.split("."):
        output = output[int(key) if isinstance(output, list) else key]
    return output


def checked(model, folder, tolerance=1e-6):
    """What the model's script prints, once all of it that the JSON also has is seen to agree."""
    found = run(model.export("r"), folder)
    output = model.analyze().to_dict() if model.plan.main.scenarios else {}
    if any(path.startswith("design.") for path in found):
        output["design"] = model.design().to_dict()
    for path, value in found.items():
        if not any(part in path for part in NOT_COMPARED):
            expected = at_path(output, path)
            if isinstance(expected, float):
                expected = approx(expected, rel=tolerance, abs=tolerance)
            assert value == expected, path
    return found
