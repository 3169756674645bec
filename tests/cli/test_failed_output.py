"""Output that cannot be delivered, files that are replaced, and memory that runs out."""

import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from typed_specs import WHOLE, command, saved

import borrowspec
from borrowspec.output import write_files, write_whole

resource = pytest.importorskip("resource", reason="these are POSIX's limits, links and devices")

SPEC = WHOLE + "success: P(theta > 0) > 0.9\nscenarios: {a: {estimate: 1}}\ndesign: {truth: {theta: [0]}}\n"
PRINTING = [
    "--help",
    "--version",
    "analyze --help",
    "new",
    "schema",
    "check spec.yaml",
    "analyze spec.yaml",
    "analyze spec.yaml --json",
    "design spec.yaml",
    "audit spec.yaml --json",
    "diff spec.yaml spec.yaml",
    "export spec.yaml --to r",
]
WRITING = [
    "schema -o out.json",
    "design spec.yaml -o out.csv",
    "export spec.yaml --to r -o out.R",
    "audit spec.yaml -o out.md",
    "report spec.yaml --sections summary -o out.md",
]
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    saved(tmp_path, SPEC)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(arguments, unbuffered="", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [sys.executable, "-m", "borrowspec", *arguments.split()], env=environment, timeout=120, **options
    )


def files_of_at_most(size):
    """To the program this is a disk that fills up."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@needs_full_device
@pytest.mark.parametrize("arguments", PRINTING)
def test_every_command_reports_a_full_standard_output(arguments, capsys, monkeypatch):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        done = command(capsys, *arguments.split())
    assert done.status == 2
    assert done.err == f"borrowspec: cannot write to standard output: {os.strerror(errno.ENOSPC)}\n"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_taken_only_in_part_is_a_failure(unbuffered, folder):
    with (folder / "help.txt").open("wb") as file:
        done = run("--help", unbuffered, stdout=file, preexec_fn=files_of_at_most(100))
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"cannot write to standard output" in done.stderr


def test_a_closed_standard_output_is_a_failure():
    done = run("--version", preexec_fn=lambda: os.close(1))
    assert done.returncode == 2 and b"cannot write to standard output" in done.stderr


def test_a_pipe_that_does_not_block_gets_everything(capsys):
    done = run("schema", preexec_fn=lambda: os.set_blocking(1, False), pipesize=4096)
    assert (done.returncode, done.stdout.decode()) == (0, command(capsys, "schema").out)


@needs_full_device
def test_the_status_survives_a_lost_standard_error():
    with Path("/dev/full").open("wb") as full:
        assert run("new -o a.yaml", stderr=full).returncode == 2
    done = run("new -o a.yaml", preexec_fn=lambda: os.close(2))
    assert (done.returncode, done.stdout) == (2, b"")


@pytest.mark.parametrize("arguments", WRITING)
def test_every_command_writes_through_a_link_and_keeps_the_mode(arguments, folder, capsys):
    link, target = folder / arguments.split()[-1], saved(folder, "old", "target")
    target.chmod(0o640)
    link.symlink_to("target")
    assert command(capsys, *arguments.split()).status == 0
    assert link.is_symlink() and target.read_bytes() != b"old"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert names(folder) == [link.name, "spec.yaml", "target"]


def test_a_new_file_follows_the_umask_and_a_replaced_one_gets_a_new_date(folder):
    path, reference = folder / ("n" * 250), saved(folder, "", "reference")
    write_whole(path, b"first")
    assert path.stat().st_mode == reference.stat().st_mode
    os.utime(path, (0, 0))
    write_whole(path, b"second")
    assert path.read_bytes() == b"second" and path.stat().st_mtime >= reference.stat().st_mtime


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner(folder):
    path = saved(folder, "old", "theirs")
    os.chown(path, 1234, 5678)
    write_whole(path, b"new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.skipif(os.name != "posix" or os.getuid() == 0, reason="root may write anything")
def test_a_read_only_file_is_not_replaced(folder):
    path = saved(folder, "signed", "appendix")
    path.chmod(0o444)
    with pytest.raises(borrowspec.SpecError, match="cannot write this file"):
        write_whole(path, b"new")
    assert path.read_text() == "signed"


@pytest.mark.parametrize("make_link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_to_an_input_is_refused(make_link, folder, capsys):
    make_link(folder / "out.R", folder / "spec.yaml")
    done = command(capsys, "export", "spec.yaml", "--to", "r", "-o", "out.R")
    assert done.status == 2 and "out.R: this file is an input" in done.err
    assert (folder / "spec.yaml").read_text() == SPEC


def test_a_link_to_nothing_makes_its_file_and_a_loop_is_refused(folder):
    (folder / "link").symlink_to("later")
    write_whole(folder / "link", b"new")
    assert (folder / "later").read_bytes() == b"new"
    (folder / "loop").symlink_to("loop")
    with pytest.raises(borrowspec.SpecError, match="loop: cannot write this file"):
        write_whole(folder / "loop", b"new")


def test_a_named_pipe_is_written_and_stays_a_pipe(folder):
    os.mkfifo(folder / "pipe")
    with os.fdopen(os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(folder / "pipe", b"content")
        assert reader.read() == b"content"
    assert (folder / "pipe").is_fifo()


def test_standard_output_as_the_file_is_appended_to_and_holds_nothing_else(folder):
    (folder / "out.json").symlink_to("/dev/fd/1")
    with saved(folder, "earlier\n", "log").open("ab") as log:
        done = run("export spec.yaml --to rbest -o out.json", stdout=log)
    earlier, exported = (folder / "log").read_text().split("\n", 1)
    assert (done.returncode, earlier) == (0, "earlier")
    assert json.loads(exported)["comp"] == [[1], [0], [1]]


def test_one_file_that_cannot_be_written_leaves_the_others_as_they_were(folder):
    old = saved(folder, "old", "first")
    (folder / "third").mkdir()
    with pytest.raises(borrowspec.SpecError, match="third: cannot write this file"):
        write_files({old: b"new", folder / "second": b"new", folder / "third": b"new"})
    assert old.read_text() == "old" and names(folder) == ["first", "spec.yaml", "third"]


@pytest.mark.parametrize(("ending", "words"), [("md", b"this file"), ("docx", b"the temporary files")])
def test_a_report_that_fills_the_disk_leaves_nothing_behind(ending, words, folder):
    old = saved(folder, "old", f"out.{ending}")
    done = run(f"report spec.yaml --sections results --tables a/b -o {old.name}", preexec_fn=files_of_at_most(2000))
    assert done.returncode == 2 and b"cannot write " + words in done.stderr and b"Traceback" not in done.stderr
    assert old.read_text() == "old" and names(folder) == [old.name, "spec.yaml"]


def too_large_an_array(*_):
    bytearray(2**62)


def mistaken_for_bad_input(*_):
    try:
        too_large_an_array()
    except MemoryError:
        raise borrowspec.SpecError([]) from None


@pytest.mark.parametrize("work", [too_large_an_array, mistaken_for_bad_input])
def test_running_out_of_memory_has_its_own_status(work, capsys, monkeypatch):
    monkeypatch.setattr("borrowspec.analysis.analyze.analyse", work)
    done = command(capsys, "analyze", "spec.yaml")
    assert (done.status, done.out) == (4, "") and done.err.startswith("borrowspec: out of memory")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_too_little_memory_to_load_the_libraries_is_reported_alike():
    done = run("analyze spec.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (50 << 20, 50 << 20)))
    assert done.returncode == 4 and done.stderr.startswith(b"borrowspec: out of memory")
