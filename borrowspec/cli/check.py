"""The `check` command."""

from borrowspec.cli.options import DataOption, ExpectOption, SetOption, SpecArgument, load_model


def check(spec: SpecArgument, data: DataOption = None, settings: SetOption = None, expect: ExpectOption = None) -> None:
    """Validates a spec, and says back its rule and its prior."""
    load_model(spec, settings, data, expect).kind.show_check(spec)
