"""Writes output whole or not at all, and never over an input."""

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from borrowspec.errors import Location, refusal

STDOUT, STDERR = 1, 2


def is_same_file(path: Path, other: Path | int) -> bool:
    """Whether `path` exists, and leads to the same file as another path or an open descriptor."""
    try:
        return os.path.samestat(path.stat(), os.fstat(other) if isinstance(other, int) else other.stat())
    except OSError:
        return False


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise refusal(Location(str(path)), f"cannot write this file: {error.strerror}") from None


def _standard_descriptor(path: Path) -> int | None:
    """The descriptor of standard output or error, if `path` leads to it, as /dev/stdout does."""
    return next((descriptor for descriptor in (STDOUT, STDERR) if is_same_file(path, descriptor)), None)


def _replaceable(path: Path) -> Path | None:
    """The file to create or replace, at the end of any links. None for a device, a pipe or a standard stream."""
    target = Path(os.path.realpath(path))
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return target
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    # A link under /dev/fd may lead to a file that no longer has a name.
    if not stat.S_ISREG(mode) or _standard_descriptor(path) or not is_same_file(path, target):
        return None
    # A rename asks only the folder, and would replace a file that its owner has protected.
    if not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return target


def _copy_access(old: Path, new: Path) -> None:
    """Gives `new` the owner, group and permissions of `old`, so that nobody gains access by the replacement."""
    wanted = old.stat()
    if hasattr(os, "chown"):
        # Only root may give a file away, and only a member may choose its group.
        with suppress(OSError):
            os.chown(new, -1, wanted.st_gid)
            os.chown(new, wanted.st_uid, -1)
    # Some shared and removable drives have no permissions to set.
    with suppress(PermissionError):
        shutil.copystat(old, new)
        if new.stat().st_gid != wanted.st_gid:
            new.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG)


def _write_draft(draft: Path, content: bytes, target: Path) -> None:
    """Writes the new file `draft`, ready to take the place of `target`."""
    replaces = target.exists()
    with open(draft, "xb", opener=partial(os.open, mode=0o600 if replaces else 0o666)) as file:
        if replaces:
            _copy_access(target, draft)
        file.write(content)


def _write_stream(path: Path, content: bytes) -> None:
    # Opening a standard stream again would empty a file that the shell is appending to.
    descriptor = _standard_descriptor(path)
    with open(descriptor or path, "wb", closefd=descriptor is None) as stream:
        stream.write(content)


def _remove(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()


def write_files(files: Mapping[Path, bytes], inputs: Iterable[Path] = ()) -> None:
    """Writes each content to its path. No file is touched until all are on the disk under temporary names.

    A symbolic link is written through, and a replaced file keeps its permissions. A device or a pipe takes its
    content directly. A path that is one of `inputs`, or that cannot be written, gives a SpecError.
    """
    for source in inputs:
        for path in files:
            if is_same_file(path, source):
                message = "this file is an input, so it is not overwritten; name another for the output"
                raise refusal(Location(str(path)), message)
    drafts: dict[Path, tuple[Path, Path]] = {}
    with ExitStack() as cleanup:
        for path, content in files.items():
            with _refusing(path):
                if target := _replaceable(path):
                    draft = target.with_name(f".borrowspec-{os.urandom(6).hex()}.partial")
                    cleanup.callback(_remove, draft)
                    _write_draft(draft, content, target)
                    drafts[path] = draft, target
        for path, content in files.items():
            if path not in drafts:
                with _refusing(path):
                    _write_stream(path, content)
        for path, (draft, target) in drafts.items():
            with _refusing(path):
                draft.replace(target)


def write_whole(path: Path, content: bytes, inputs: Iterable[Path] = ()) -> None:
    """`write_files` for one file."""
    write_files({path: content}, inputs)
