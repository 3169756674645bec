"""Runs pandoc, which can then read nothing but what it is handed."""

import base64
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from borrowspec.errors import Location, refusal
from borrowspec.presentation.report.markup import Markup, joined, markup
from borrowspec.presentation.report.options import BUILT_IN, Options

LAYOUT = BUILT_IN / "layout"
EPOCH = 946684800
"""The date in files that must have one, so that every run gives the same bytes: 1 January 2000."""

_HEAP_EXHAUSTED = 251
"""The exit status with which a Haskell program, as pandoc is, runs out of memory."""
_UNKNOWN_OPTION = 6
"""pandoc's exit status when it is too old to know an option."""
_ADVICE = "install pandoc 3.8 or later, and name it with --pandoc or BORROWSPEC_PANDOC"
_READER = "commonmark+pipe_tables+tex_math_dollars+fenced_divs+attributes-raw_html"


@dataclass(frozen=True)
class Front:
    """What stands above the first section."""

    title: str
    subtitle: str
    fingerprint: str
    details: Mapping[str, str]

    @property
    def lines(self) -> Markup:
        details = {**self.details, "Fingerprint": self.fingerprint}
        return joined((markup("**{}:** {}", name, value.strip()) for name, value in details.items()), "\\\n")


@dataclass(frozen=True)
class Manuscript:
    """A document before it is converted. `at` is the file to write, which a failure names."""

    front: Front
    text: str
    images: Mapping[str, bytes]
    options: Options
    at: Location


def data_uri(media: str, content: bytes) -> str:
    return f"data:{media};base64,{base64.b64encode(content).decode()}"


def package_folder(name: str) -> Path:
    """Where a dependency is installed, without the cost of importing it."""
    found = find_spec(name)
    assert found and found.origin, f"{name} is a dependency"
    return Path(found.origin).parent


@contextmanager
def scratch_folder(source: Manuscript) -> Iterator[Path]:
    """A temporary folder. A failure to write in it, as on a full disk, is reported at the document's name."""
    try:
        with TemporaryDirectory() as folder:
            yield Path(folder).absolute()
    except OSError as error:
        message = f"cannot write the temporary files for this: {error.strerror}; set TMPDIR to a folder with room"
        raise refusal(source.at, message) from None


def _program(source: Manuscript) -> str | Path:
    """The pandoc that the user names, else the bundled one, else that on the PATH. Some platforms have no bundle."""
    if named := source.options.pandoc or os.environ.get("BORROWSPEC_PANDOC"):
        return named
    if find_spec("pypandoc"):
        for bundled in (package_folder("pypandoc") / "files").glob("pandoc*"):
            if bundled.name in ("pandoc", "pandoc.exe"):
                return bundled
    if found := shutil.which("pandoc"):
        return found
    advice = "install pandoc 3.8 or later (see pandoc.org) on the PATH, or write a .md file, which needs none"
    raise refusal(source.at, f"this format needs pandoc, and none came with this installation; {advice}")


def run_pandoc(source: Manuscript, writer: str, *arguments: str, folder: Path = LAYOUT) -> bytes:
    """The document as this `writer` makes it. `folder` holds the Lua filters, and any file in `arguments`.

    pandoc runs there and gets bare names, because outside a UTF-8 locale it misreads a path that is not ASCII.
    """
    front = source.front
    program = _program(source)
    opening = markup("::: front\n{}\n\n{}\n\n{}\n:::\n\n", front.title.strip(), front.subtitle, front.lines)
    executable = str(Path(shutil.which(program) or program).absolute())
    command = [executable, "--sandbox", "--fail-if-warnings", f"--from={_READER}", f"--to={writer}", "--output=-"]
    command += ["--wrap=none", "--eol=lf", "--syntax-highlighting=none", "--lua-filter=layout.lua"]
    command += [f"--variable=fingerprint:{front.fingerprint}", "--data-dir=.", *arguments]
    environment = os.environ | {"SOURCE_DATE_EPOCH": str(EPOCH)}
    text = (opening + source.text).encode()
    try:
        done = subprocess.run(command, input=text, capture_output=True, env=environment, cwd=folder)
    except OSError as error:
        raise refusal(Location(str(program)), f"pandoc does not start ({error.strerror}); {_ADVICE}") from None
    if done.returncode == _UNKNOWN_OPTION:
        raise refusal(Location(str(program)), f"this pandoc is too old; {_ADVICE}")
    if done.returncode == _HEAP_EXHAUSTED:
        raise MemoryError
    if done.returncode or not done.stdout:
        raise refusal(source.at, f"pandoc could not make this: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
