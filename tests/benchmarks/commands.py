"""Times every command and Python call on every trial of `trials.py`, at its small and its large size.

python tests/benchmarks/commands.py [ROW ...] [--columns NAME ...] [--skip NAME ...] [--limit S] [--slow S] [--jobs N]

A row is picked by any part of its name, such as `poisson` or `binomial-2:large`. Each cell is the processor time of a
process of its own, which is forked once the package is imported, so it needs Linux or macOS. The imports are timed
apart. A cell is cut off at the limit. After a slow `design`, the cells that would repeat its work have a dash.
"""

import argparse
import csv
import importlib
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import traceback
from functools import partial
from pathlib import Path

from trials import TRIALS

import borrowspec

COMMANDS = {
    "check": ["check", "spec.yaml"],
    "analyze": ["analyze", "spec.yaml"],
    "design": ["design", "spec.yaml"],
    "audit": ["audit", "spec.yaml"],
    "report": ["report", "spec.yaml", "-o", "report.html"],
    "export": ["export", "spec.yaml", "--to", "r"],
    "diff": ["diff", "spec.yaml", "amended.yaml"],
}
CALLS = ("load()", "analyze()", "design()", "posterior()")
COLUMNS = (*COMMANDS, *CALLS)
REPEAT_THE_DESIGN = ("audit", "report", "diff", "design()")


def with_tables_saved(node):
    """A copy of part of a spec, whose list of patients is a file in the working directory."""
    if not isinstance(node, dict):
        return node
    if "patients" not in node:
        return {key: with_tables_saved(value) for key, value in node.items()}
    with Path("patients.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, node["patients"][0])
        writer.writeheader()
        writer.writerows(node["patients"])
    return node | {"patients": "patients.csv"}


def save(spec):
    """Writes the spec, and an amendment that changes its threshold, into the working directory."""
    amended = spec | {"success": [f"{rule}5" for rule in spec["success"]]}
    for name, document in (("spec.yaml", spec), ("amended.yaml", amended)):
        Path(name).write_text(json.dumps(document), encoding="utf-8")


def summarise_posterior(model, spec):
    which = {}
    if "groups" in spec:
        which = {"group": next(iter(spec["groups"]))}
    elif len(spec.get("arms", ())) > 2:
        which = {"comparison": list(spec["arms"])[-1]}
    posterior = model.posterior(**which, **spec["scenarios"]["seen"])
    return posterior.mean(), posterior.interval()


def run_command(arguments):
    from borrowspec.cli import main

    sys.argv = ["borrowspec", *arguments]
    try:
        main()
    except SystemExit as stop:
        return stop.code or 0
    return 0


def perform(column, spec):
    """Does a cell's work, and gives its exit status and its processor time. A call's leaves out the loading."""
    if column in COMMANDS:
        return run_command(COMMANDS[column]), time.process_time()
    model = borrowspec.load("spec.yaml")
    if column == "load()":
        return 0, time.process_time()
    start = time.process_time()
    if column == "posterior()":
        summarise_posterior(model, spec)
    else:
        getattr(model, column.removesuffix("()"))()
    return 0, time.process_time() - start


def measure(column, spec, limit):
    """The text of a cell, and its peak memory in megabytes."""
    result = Path("seconds")
    child = os.fork()
    if not child:
        status = 1
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            status, seconds = perform(column, spec)
            helpers = resource.getrusage(resource.RUSAGE_CHILDREN)
            result.write_text(f"{seconds + helpers.ru_utime + helpers.ru_stime:.2f}", encoding="utf-8")
        except Exception:
            traceback.print_exc(limit=-1)
        finally:
            os._exit(status)
    _, status, usage = os.wait4(child, 0)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    if os.WIFSIGNALED(status):
        return (f"> {limit}" if usage.ru_utime + usage.ru_stime > 0.95 * limit else "killed"), megabytes
    if status:
        return f"exit {os.WEXITSTATUS(status)}", megabytes
    return result.read_text(encoding="utf-8"), megabytes


def is_slow(cell, seconds):
    return cell.startswith(">") or (cell[:1].isdigit() and float(cell) > seconds)


def timed_row(columns, options, row):
    """One line of the table."""
    name, size = row
    cells, most = {}, 0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        spec = with_tables_saved(TRIALS[name][0](size))
        save(spec)
        for column in columns:
            if column.startswith("design") and "design" not in spec:
                cells[column] = ""
            elif column in REPEAT_THE_DESIGN and is_slow(cells.get("design", ""), options.slow):
                cells[column] = "-"
            else:
                cells[column], megabytes = measure(column, spec, options.limit)
                most = max(most, megabytes)
        os.chdir(os.pardir)
    return f"| {name} | {size:,} | {' | '.join(cells.values())} | {most:.0f} MB |"


def start_up(*arguments):
    """The least processor time of three runs of Python with these arguments."""
    times = []
    for _ in range(3):
        before = os.times()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        after = os.times()
        times.append(after.children_user + after.children_system - before.children_user - before.children_system)
    return min(times)


def import_everything():
    root = Path(borrowspec.__file__).parent
    for path in sorted(root.rglob("[a-z]*.py")):
        importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))


def chosen_rows(patterns):
    rows = []
    for name, (_, small, large) in TRIALS.items():
        for label, size in ((f"{name}:small", small), (f"{name}:large", large)):
            if not patterns or any(pattern in label for pattern in patterns):
                rows.append((name, size))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=COLUMNS)
    parser.add_argument("--skip", nargs="+", choices=COLUMNS, default=(), help="columns to leave out")
    parser.add_argument("--limit", type=int, default=25, help="processor seconds for each cell")
    parser.add_argument("--slow", type=float, default=3, help="seconds from which a design is not repeated")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="rows that run at once")
    options = parser.parse_args()
    columns = [column for column in COLUMNS if column in options.columns and column not in options.skip]

    if not options.rows:
        help_time, imports = start_up("-m", "borrowspec", "--help"), start_up("-c", "import borrowspec.api")
        print(f"`--help` takes {help_time:.2f} s. Imports add about {imports:.2f} s to each command.\n")
    import_everything()
    print(f"| Trial | Size | {' | '.join(f'`{column}`' for column in columns)} | Most memory |")
    print("| --- |" + " --: |" * (len(columns) + 2), flush=True)
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        for line in pool.imap(partial(timed_row, columns, options), chosen_rows(options.rows)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
