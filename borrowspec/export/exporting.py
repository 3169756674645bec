"""Checks what an export asks for, and hands it to the writer for that tool."""

from collections.abc import Mapping

from borrowspec.errors import Location, refusal, suggestion
from borrowspec.inference.trial import Trial
from borrowspec.spec.plan import Plan

TOOLS = ("r", "rbest")


def exported(
    plan: Plan, main: Trial, alternatives: Mapping[str, Trial], to: str, arm: int | None, has_data: bool
) -> str:
    """The text of the export for the tool `to`. `arm` is the index of the arm that was asked for, if any."""
    if to not in TOOLS:
        raise refusal(Location(f"--to {to}"), f"there is no such export; {suggestion(to, TOOLS)}")
    if to == "r":
        from borrowspec.export.r.script import r_script

        if arm is not None:
            raise refusal(Location("--arm"), "the R script holds both arms; leave this out")
        return r_script(plan, main, alternatives)
    from borrowspec.export.rbest import rbest_json

    if has_data:
        raise refusal(Location("--data"), "the export for RBesT is the prior, which data do not change; leave this out")
    if arm is None and len(main.arms) > 1:
        raise refusal(Location("--arm"), "RBesT takes one prior at a time; write --arm treatment or --arm control")
    return rbest_json(main, arm or 0, plan.fingerprint)
