"""Times the reading of a table of patients at two sizes, and the refusal of files past each limit.

    python tests/benchmarks/tables.py

Each figure is the least processor time of three runs of `borrowspec check`, start-up included, with its peak memory.
"""

import os
import random
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from openpyxl import Workbook

sys.path.insert(0, str(Path(__file__).parents[1]))
from transport_files import transport_file

from borrowspec.spec.tables.formats.grids import MAX_LINES
from borrowspec.spec.tables.formats.sources import MAX_BYTES

SPEC = """
borrowspec: 1
parameter: {name: delta, contrast: difference}
arms:
  treatment: {likelihood: {normal: {sd: 6, n: 5000}}, prior: {normal: {mean: 0, sd: 20}}}
  control: {likelihood: {normal: {sd: 6, n: 5000}}, prior: {normal: {mean: 0, sd: 20}}}
"""
HEADER = ["USUBJID", "TRT01P", "AVISIT", "BASE", "AVAL"]
COLUMNS = "columns: {treatment: TRT01P, outcome: {formula: AVAL - BASE}}\n"
LAST_VISIT = "where: {AVISIT: Week 10}\n"
ONE_TOO_MANY = "where: {AVISIT: [Week 10, Extra]}\n"


def visits(count):
    """Ten rows for each patient, and then one of an extra visit."""
    draw = random.Random(1)
    for row in range(count):
        patient, week = divmod(row, 10)
        arm = "Active" if patient % 2 else "Placebo"
        yield [f"01-{patient:05}", arm, f"Week {week + 1}", 50 + patient % 37, round(draw.gauss(50, 6), 2)]
    yield ["02-00000", "Active", "Extra", 50, 50]


def as_text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def write(path, count):
    if path.suffix == ".csv":
        path.write_text(as_text([HEADER, *visits(count)]))
    elif path.suffix == ".xpt":
        path.write_bytes(transport_file(HEADER, list(visits(count))))
    else:
        book = Workbook()
        for row in (HEADER, *visits(count)):
            book.active.append(row)
        book.save(path)


def measured(label, path, keys, status):
    data = path.with_name("data.yaml")
    data.write_text(f"patients: {path.name}\n{keys}")
    command = [sys.executable, "-m", "borrowspec", "check", path.with_name("spec.yaml"), "--data", data]
    runs = []
    for _ in range(3):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, ended, usage = os.wait4(process.pid, 0)
        assert os.waitstatus_to_exitcode(ended) == status, label
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    print("{:<58}{:>6.2f} s{:>6.0f} MB".format(label, *min(runs)), flush=True)


def past_the_limits(folder):
    """Writes each file in pieces, because a child process starts with its parent's peak memory."""
    path, row = folder / "large.csv", "01-00001,Active,Week 1,50,50," + "x" * 170 + "\n"
    files = {
        "too many bytes": (row * 1000, MAX_BYTES // len(row) // 1000 + 1),
        "too many lines": ("\n", MAX_LINES + 1),
        "too many columns": ("," * 1000, 40_000),
        "too many patients, at the end of a file of 49 MB": (row * 1000, 235),
    }
    for label, (piece, count) in files.items():
        with path.open("w") as file:
            file.write(",".join([*HEADER, "NOTE"]) + "\n")
            file.writelines(piece for _ in range(count))
            file.write(row.replace("Week 1", "Week 10") * 10_001)
        yield label, path
    with (
        zipfile.ZipFile(folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        part.writelines(b" " * 1_000_000 for _ in range(1000))
    yield "a workbook of 1 MB that unpacks to 1 GB", folder / "packed.xlsx"


def main(folder):
    (folder / "spec.yaml").write_text(SPEC)
    write(folder / "small.csv", 100)
    measured("100 rows of csv", folder / "small.csv", COLUMNS + LAST_VISIT, 0)
    for label, path in past_the_limits(folder):
        measured(f"Refused: {label}", path, COLUMNS + LAST_VISIT, 2)
    for ending in ("csv", "xpt", "xlsx"):
        path = folder / f"visits.{ending}"
        for count in (10_000, 100_000):
            subprocess.run([sys.executable, __file__, path, str(count)], check=True)
            measured(f"{count:,} rows of {ending}, a tenth of them kept", path, COLUMNS + LAST_VISIT, 0)
        measured(f"Refused: too many patients in 100,000 rows of {ending}", path, COLUMNS, 2)
        measured(f"Refused: one patient too many, at the end of the {ending}", path, COLUMNS + ONE_TOO_MANY, 2)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
