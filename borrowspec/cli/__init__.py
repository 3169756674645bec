"""Arguments, calls and exit status. Each command imports what it needs only when it runs."""

import errno
import gc
import os
import sys
from typing import Annotated

import typer

from borrowspec.cli import analyze, audit, check, design, diff, export, new, report, schema
from borrowspec.cli.streams import OutputError, checked_output, tolerant_errors
from borrowspec.errors import AccuracyError, SpecError
from borrowspec.presentation.terminal import console

_CUT_OFF, _BAD_INPUT, _INACCURATE, _NO_MEMORY = 1, 2, 3, 4
"""The exit statuses."""
_NO_ROOM = ("failed to map segment", "annot allocate memory", "can't start new thread", "bad_alloc")
_OUT_OF_MEMORY = (
    "borrowspec: out of memory, so the work was not finished; allow the command more memory, or ask for less at a "
    "time, such as fewer truths or scenarios"
)

app = typer.Typer(
    help="Bayesian borrowing of historical data: from one YAML spec to the numbers, their derivation and its audit.",
    epilog="To begin: borrowspec new secukinumab, then borrowspec analyze secukinumab.yaml",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(new.new)
app.command()(check.check)
app.command()(analyze.analyze)
app.command()(design.design)
app.command()(report.report)
app.command()(audit.audit)
app.command()(diff.diff)
app.command()(export.export)
app.command()(schema.schema)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"borrowspec {version('borrowspec')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Prints the version.")] = False,
) -> None:
    pass


def _ran_out_of_memory(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, is a lack of memory."""
    while error is not None:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
            return True
        # A library or a thread that finds no room says so only in words.
        if isinstance(error, ImportError | RuntimeError) and any(words in str(error) for words in _NO_ROOM):
            return True
        error = error.__context__
    return False


def _failure(error: Exception) -> tuple[int, list[str]] | None:
    """The exit status and the lines of the message for an error, or None for a fault of this program."""
    if isinstance(error, OutputError):
        # Whoever closes a pipe, as `head` does, has seen enough.
        if error.is_closed_pipe:
            return _CUT_OFF, []
        return _BAD_INPUT, [f"borrowspec: cannot write to standard output: {error}"]
    if _ran_out_of_memory(error):
        return _NO_MEMORY, [_OUT_OF_MEMORY]
    if isinstance(error, SpecError):
        return _BAD_INPUT, str(error).split("\n")
    if isinstance(error, AccuracyError):
        return _INACCURATE, [f"borrowspec: {error}"]
    return None


def main() -> None:
    # Importing SymPy and SciPy makes objects by the million and no garbage; looking for some would take 0.3 s.
    gc.set_threshold(2_000_000)
    # The matrices are small, and starting threads for them costs more than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with tolerant_errors():
        try:
            with checked_output():
                app(prog_name="borrowspec")
        except Exception as error:
            failure = _failure(error)
            if failure is None:
                raise
        finally:
            gc.freeze()
        # Only here has the error let go of the arrays that its traceback held.
        assert failure is not None, "the app ends by raising SystemExit"
        status, lines = failure
        for line in lines:
            print(console.escaped(line), file=sys.stderr)
        sys.exit(status)
