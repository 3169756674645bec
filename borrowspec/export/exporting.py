"""Checks what an export asks for, and hands it to the writer for that tool."""

from collections.abc import Mapping

from borrowspec.errors import Location, listing, refusal, suggestion
from borrowspec.inference.protocols.trial import ProtocolTrial
from borrowspec.inference.trial import Trial
from borrowspec.likelihoods.groups import CONTROL
from borrowspec.spec.plan import Plan

TOOLS = ("r", "rbest")


def _r_script(plan: Plan, main: Trial | ProtocolTrial, alternatives: Mapping[str, Trial | ProtocolTrial]) -> str:
    """An alternative is of the same kind as the main model."""
    others = alternatives.items()
    if isinstance(main, Trial):
        from borrowspec.export.r.script import r_script

        return r_script(plan, main, {name: other for name, other in others if isinstance(other, Trial)})
    from borrowspec.export.r.protocol_script import protocol_script

    return protocol_script(plan, main, {name: other for name, other in others if isinstance(other, ProtocolTrial)})


def _priors(main: Trial | ProtocolTrial) -> dict[str, tuple[Trial, int]]:
    """By the name of each arm or group: a trial that has its prior, and the index of the arm there."""
    if isinstance(main, Trial):
        return {arm.name: (main, index) for index, arm in enumerate(main.analysis.arms)}
    priors = {name: (trial, 0) for name, trial in main.substudies.items()}
    return {CONTROL: (main.first, 1), **priors} if main.protocol.has_control else priors


def _chosen_prior(main: Trial | ProtocolTrial, name: str | None) -> tuple[Trial, int]:
    priors = _priors(main)
    if name is None:
        if len(priors) > 1:
            raise refusal(Location("--arm"), f"RBesT takes one prior at a time; write {_choices(list(priors))}")
        return next(iter(priors.values()))
    if not name or name not in priors:
        kind = "arm" if isinstance(main, Trial) else main.protocol.roster.kind
        has = f"it has {listing(priors, 'and')}" if all(priors) else "leave this out"
        raise refusal(Location("--arm"), f"this model has no {kind} '{name}'; {has}")
    return priors[name]


def _choices(names: list[str]) -> str:
    return " or ".join(f"--arm {name}" for name in names) if len(names) == 2 else f"--arm with one of {listing(names)}"


def exported(
    plan: Plan,
    main: Trial | ProtocolTrial,
    alternatives: Mapping[str, Trial | ProtocolTrial],
    to: str,
    arm: str | None,
    has_data: bool,
) -> str:
    """The text of the export for the tool `to`. `arm` is the name of the arm or group that was asked for, if any."""
    if to not in TOOLS:
        raise refusal(Location(f"--to {to}"), f"there is no such export; {suggestion(to, TOOLS)}")
    if to == "r":
        if arm is not None:
            _chosen_prior(main, arm)
            every = "both arms" if isinstance(main, Trial) else f"every {main.protocol.roster.kind}"
            raise refusal(Location("--arm"), f"the R script holds {every}; leave this out")
        return _r_script(plan, main, alternatives)
    from borrowspec.export.rbest import rbest_json

    if has_data:
        raise refusal(Location("--data"), "the export for RBesT is the prior, which data do not change; leave this out")
    return rbest_json(*_chosen_prior(main, arm), plan.fingerprint)
