"""Standard output that delivers every byte or ends the command, and standard error that never does."""

import errno
import io
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


class OutputError(Exception):
    """Standard output did not take all that was printed. It is no OSError, so that nothing on the way handles it."""

    def __init__(self, cause: OSError) -> None:
        super().__init__(cause.strerror)
        self.is_closed_pipe = isinstance(cause, BrokenPipeError)


class _Outlet(io.RawIOBase):
    """The bytes of a standard stream, which is None if it was closed at the start.

    The first failure raises OutputError, if the stream `is_essential`. Whatever follows is dropped, so that no buffer
    is left to fail again when Python exits.
    """

    def __init__(self, stream: TextIO | None, is_essential: bool) -> None:
        self.raw: Any = stream and getattr(stream.buffer, "raw", stream.buffer)
        self.is_essential = is_essential
        self.has_failed = False

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self.raw is not None and self.raw.isatty()

    def fileno(self) -> int:
        return super().fileno() if self.raw is None else int(self.raw.fileno())

    def write(self, content: Any) -> int:
        if not self.has_failed:
            try:
                return self._send(content)
            except OSError as error:
                self.has_failed = True
                if self.is_essential:
                    raise OutputError(error) from None
        return len(content)

    def _send(self, content: Any) -> int:
        if self.raw is None:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        # None means that a pipe which does not block is full.
        while (count := self.raw.write(content)) is None:
            select.select([], [self.raw], [])
        return int(count)


def _checked(stream: TextIO | None, is_essential: bool) -> TextIO:
    """The stream, writing through an `_Outlet`. One that holds no bytes, such as a StringIO, stays as it is."""
    if stream is not None and not hasattr(stream, "buffer"):
        return stream
    # The buffer repeats a write that was taken only in part. Under PYTHONUNBUFFERED, Python would lose the rest.
    buffer = io.BufferedWriter(_Outlet(stream, is_essential))
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(buffer, encoding, errors="backslashreplace", line_buffering=True)


@contextmanager
def checked_output() -> Iterator[None]:
    """Inside it, a failure to print raises OutputError: at the latest as it ends, when the last bytes are sent."""
    with redirect_stdout(_checked(sys.stdout, is_essential=True)):
        try:
            yield
        finally:
            sys.stdout.flush()


@contextmanager
def tolerant_errors() -> Iterator[None]:
    """Inside it, a message that standard error does not take is dropped. The exit status still tells."""
    with redirect_stderr(_checked(sys.stderr, is_essential=False)):
        try:
            yield
        finally:
            sys.stderr.flush()
