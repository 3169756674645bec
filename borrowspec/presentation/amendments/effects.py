"""The numbers of two specs, side by side, from the JSON of `analyze` and `design`."""

from collections.abc import Iterator
from typing import Any

from borrowspec.results.serialise import Json

Entry = tuple[tuple[str, str, str], Any, float | None]
"""(section, subject, quantity), the value, and the size against which a difference in it is judged."""
Key = tuple[str | None, ...]

_NOISE = 1e-7
_LOCATIONS = {"mean": "mean", "sd": "sd", "median": "median", "lower": "lower limit", "upper": "upper limit"}


def _summary(summary: Json | None, section: str, subject: str) -> Iterator[Entry]:
    if summary:
        spread = None if None in (summary["lower"], summary["upper"]) else summary["upper"] - summary["lower"]
        yield from (((section, subject, words), summary[key], spread) for key, words in _LOCATIONS.items())


def _priors(analysis: Json) -> Iterator[Entry]:
    arms = {f"{name} arm": arm["prior"] for name, arm in analysis.get("arms", {}).items()}
    for subject, prior in {"contrast" if arms else "prior": analysis["prior"], **arms}.items():
        yield from _summary(prior, "prior", subject)
        sizes = (prior or {}).get("ess") or {}
        yield from ((("prior", subject, f"ESS ({method})"), size, None) for method, size in sizes.items())


def _probabilities(result: Json) -> Iterator[tuple[str, Any]]:
    for arm, own in result.get("arms", {"": result}).items():
        for name, component in own["components"].items():
            yield f"weight of {name}" + f" ({arm})" * bool(arm), component["posterior_weight"]
    yield from ((f"probability {name}", value) for name, value in result["probabilities"].items())
    for key, words in (("criteria", "criterion"), ("futility", "futility criterion")):
        yield from (
            (f"probability for {words} {i}", own["probability"]) for i, own in enumerate(result.get(key, []), 1)
        )
    yield from ((key.replace("_", " "), result.get(key)) for key in ("predictive_success", "success", "decision"))


def _analysis(analysis: Json) -> Iterator[Entry]:
    yield from _priors(analysis)
    for name, result in analysis["results"].items():
        yield from _summary(result["posterior"], "results", name)
        yield from ((("results", name, words), value, 1) for words, value in _probabilities(result))


def _design(design: Json) -> Iterator[Entry]:
    points = design["points"]
    for metric in (key for key in (points[0] if points else ()) if key != "truth"):
        is_probability = metric not in ("bias", "mse", "width")
        for point in points:
            truth = ", ".join(f"{name} = {value:.10g}" for name, value in sorted(point["truth"].items()))
            words = {"success": "probability of success"}.get(metric, metric)
            yield ("design", truth, words), point[metric], 1 if is_probability else None
    for name, own in design["design_priors"].items():
        yield from ((("design", f"design prior {name}", key.replace("_", " ")), x, 1) for key, x in own.items())
    for name, own in design.get("solve", {}).items():
        yield ("design", f"search {name}", own["constant"]), own["value"], None


def _entries(analysis: Json, design: Json | None) -> dict[Key, tuple[Any, float | None]]:
    found: dict[Key, tuple[Any, float | None]] = {}
    for output, read in ((analysis, _analysis), (design, _design)):
        for name, own in {None: output, **output["alternatives"]}.items() if output else ():
            found |= {(name, *key): (value, unit) for key, value, unit in read(own)}
    return found


def _differs(old: Any, new: Any, unit: float | None) -> bool:
    if not (isinstance(old, float) and isinstance(new, float)):
        return bool(old != new)
    return abs(old - new) > max(_NOISE * (unit or max(abs(old), abs(new))), 0 if unit else 1e-14)


def effects(old: tuple[Json, Json | None], new: tuple[Json, Json | None]) -> list[Json]:
    """From each spec's analysis and design. A value is None where a spec has no such quantity."""
    before, after = _entries(*old), _entries(*new)
    found = []
    for key, (_, unit) in (before | after).items():
        first, second = (own.get(key, (None,))[0] for own in (before, after))
        if (first, second) != (None, None):
            names = dict(zip(("alternative", "section", "subject", "quantity"), key, strict=True))
            found.append(names | {"old": first, "new": second, "changed": _differs(first, second, unit)})
    return found
