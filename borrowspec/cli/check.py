"""The `check` command."""

from borrowspec.cli.options import DataOption, ExpectOption, SetOption, SpecArgument, load_model


def check(spec: SpecArgument, data: DataOption = None, settings: SetOption = None, expect: ExpectOption = None) -> None:
    """Validates a spec, and says back its rule and its prior."""
    model = load_model(spec, settings, data, expect)
    if model.protocol:
        from borrowspec.presentation.terminal.protocols.check import show_protocol_check

        show_protocol_check(spec, model.plan, model.protocol)
        return
    from borrowspec.presentation.terminal.check import show_check

    show_check(spec, model.plan, model.trial)
