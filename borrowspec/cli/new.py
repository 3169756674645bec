"""The `new` command."""

from pathlib import Path
from typing import Annotated

import typer

from borrowspec.errors import Location, Problem, SpecError, refusal
from borrowspec.output import write_files

NameArgument = Annotated[
    str | None, typer.Argument(metavar="[NAME]", help="An example or a structure. Without it, all are listed.")
]
FileArgument = Annotated[
    Path | None, typer.Argument(metavar="[FILE]", help="The spec to write, or its folder; by default NAME.yaml.")
]
OutputOption = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="The same as FILE.")]
LikelihoodOption = Annotated[
    str | None,
    typer.Option(
        "--likelihood", metavar="NAME", help="Starts from the structure, for one of the likelihoods listed with it."
    ),
]


def _spec_path(name: str, target: Path) -> Path:
    """The file for the new spec, from the folder or the file that the user named."""
    if target.is_dir():
        return target / f"{name}.yaml"
    return target if target.suffix else Path(f"{target}.yaml")


def _write(files: dict[Path, bytes], spec: Path) -> list[Path]:
    """Writes all or none, and returns the paths written. A table that is already there, byte for byte, serves."""
    new = [path for path in files if path == spec or not (path.is_file() and path.read_bytes() == files[path])]
    message = "this file exists, and is not overwritten; name another file or folder"
    if taken := [Problem(Location(str(path)), message) for path in new if path.exists() or path.is_symlink()]:
        raise SpecError(taken)
    write_files({path: files[path] for path in new})
    return new


def new(
    name: NameArgument = None,
    file: FileArgument = None,
    output: OutputOption = None,
    likelihood: LikelihoodOption = None,
) -> None:
    """Lists the examples and structures, or starts a spec from one."""
    from borrowspec.presentation.terminal.starters import show_started, show_starters
    from borrowspec.spec.starters import starting_files

    if name is None and (output or likelihood):
        raise refusal(Location("borrowspec new"), "name an example or a structure; without options, they are listed")
    if name is None:
        show_starters()
        return
    if file and output:
        raise refusal(Location(f"--output {output}"), f"the file is already named '{file}'; name it once")
    name = name.removesuffix(".yaml").replace("-", "_")
    target = file or output or Path()
    try:
        spec = _spec_path(name, target)
        written = _write(starting_files(name, spec, likelihood), spec)
    except OSError as error:
        raise refusal(Location(str(target)), f"cannot write here: {error.strerror}") from None
    show_started(spec, written)
