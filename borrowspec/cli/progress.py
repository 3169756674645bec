"""What a command says on standard error as it works: its progress, and its warnings."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer


@contextmanager
def showing_warnings(file: Path) -> Iterator[None]:
    """After it, each warning given inside it is one plain line, at the name of the file that was written."""
    from borrowspec.presentation.terminal import console

    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        typer.echo(console.harmless(f"{file}: {warning.message}"), err=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Inside it, each long task has a bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    from borrowspec.progress import listener

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        tasks: dict[str, TaskID] = {}

        def show(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total, visible=done < total)

        token = listener.set(show)
        try:
            yield
        finally:
            listener.reset(token)
