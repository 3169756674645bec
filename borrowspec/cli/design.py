"""The `design` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from borrowspec.cli.options import ExpectOption, JsonOption, SetOption, SpecArgument, load_model, print_json
from borrowspec.cli.progress import showing_progress
from borrowspec.output import csv_bytes, write_whole
from borrowspec.presentation.terminal import console

Json = dict[str, Any]
CsvOption = Annotated[Path | None, typer.Option("--csv", "-o", metavar="FILE", help="Also writes every point as CSV.")]

_TITLES = {"success": "P(success)", "mse": "MSE", "go": "P(go)", "consider": "P(consider)", "stop": "P(stop)"}
_PRIOR_TITLES = {
    "assurance": "Assurance",
    "average_type_1_error": "Average type I error",
    "false_positive": "P(false positive)",
    "correct_decision": "P(correct decision)",
    "cut_mass": "Mass cut off",
}
_BOUNDARY_ROWS = 41


def _analyses(output: Json) -> dict[str, Json]:
    analyses = {"main model": output} | {f"alternative {name}": own for name, own in output["alternatives"].items()}
    if output["comparator"] and "no_borrowing" not in output["alternatives"]:
        analyses[f"without borrowing ({output['comparator']['description']})"] = output["comparator"]
    return analyses


def _outcomes(intervals: list[list[float | None]], counts: bool) -> str:
    def stretch(low: float | None, high: float | None) -> str:
        first, last = (str(end) if counts else console.number(end, 5) for end in (low, high))
        if low is None:
            return "any" if high is None else f"below {last}"
        if high is None:
            return f"{first} or more" if counts else f"above {first}"
        return first if low == high else f"{first} to {last}"

    return ", or ".join(stretch(*ends) for ends in intervals) or "none"


def _boundary(boundary: Json) -> None:
    outcome, counts = boundary["outcome"], boundary["outcome"] == "events"
    if "intervals" in boundary:
        console.paragraph(f"Outcomes that succeed ({outcome}): {_outcomes(boundary['intervals'], counts)}.", "  ")
        return
    step = -(-len(boundary["by_control"]) // _BOUNDARY_ROWS)
    rows = [
        [str(row["control"]) if counts else console.number(row["control"]), _outcomes(row["intervals"], counts)]
        for row in boundary["by_control"][::step]
    ]
    console.table([f"Control {outcome}", f"Treatment {outcome} for success"], rows, labels=2)
    if step > 1:
        console.paragraph(f"One control outcome in {step} is shown; --json has them all.", "  ")


def _cell(metric: str, value: float | None) -> str:
    return console.number(value) if metric in ("bias", "mse", "width") else console.probability(value)


def _show(name: str, analysis: Json, first: bool, has_null: bool) -> None:
    """Without a null value at which success is an error, a design prior's errors are left out."""
    console.heading(name[0].upper() + name[1:], first)
    if analysis["boundary"]:
        _boundary(analysis["boundary"])
    if points := analysis["points"]:
        metrics = [key for key in points[0] if key != "truth"]
        titles = [*(f"True {key}" for key in points[0]["truth"]), *(_TITLES.get(key, key.title()) for key in metrics)]
        typer.echo()
        rows = ([*map(console.exact, own["truth"].values()), *(_cell(m, own[m]) for m in metrics)] for own in points)
        console.table(titles, rows, labels=0)
    if priors := analysis["design_priors"]:
        typer.echo()
        keys = list(_PRIOR_TITLES) if has_null else ["assurance", "cut_mass"]
        rows = ([label, *(console.probability(found[key]) for key in keys)] for label, found in priors.items())
        console.table(["Design prior", *(_PRIOR_TITLES[key] for key in keys)], rows)


def _solution(name: str, found: Json, aim: str) -> str:
    constant, level, achieved = (
        found["constant"],
        console.exact(found["level"]),
        console.probability(found["achieved"]),
    )
    goal = f"a {aim} of {'at least' if found['target'] == 'power' else 'at most'} {level}"
    if found["value"] is None:
        return f"{name}: no value of {constant} in the range gives {goal}; the best found is {achieved}."
    text = f"{name}: {constant} = {console.exact(found['value'])} gives {goal} ({achieved})."
    if found["target"] != "power":
        return f"{text} So do {'larger' if found['larger_also_meet'] else 'smaller'} values in the range."
    smallest = "smallest whole value" if isinstance(found["value"], int) else "smallest value, in round steps,"
    if found["larger_also_meet"]:
        return f"{text} It is the {smallest} that does, and every larger one in the range does too."
    later = f"all from {found['stable_from']} on do" if found["stable_from"] else "nor does the largest in the range"
    return f"{text} It is the {smallest} that does, but some larger ones do not; {later}."


def _rows(output: Json) -> list[list[Any]]:
    points = [(name, point) for name, analysis in _analyses(output).items() for point in analysis["points"]]
    truth, metrics = (list(points[0][1]["truth"]), list(points[0][1])[1:]) if points else ([], [])
    rows = [[name, *point["truth"].values(), *(point[key] for key in metrics)] for name, point in points]
    return [["analysis", *truth, *metrics], *rows]


def design(
    spec: SpecArgument,
    settings: SetOption = None,
    expect: ExpectOption = None,
    json: JsonOption = False,
    csv: CsvOption = None,
) -> None:
    """Prints the operating characteristics."""
    model = load_model(spec, settings, None, expect)
    with showing_progress():
        output = model.design().to_dict()
    if csv:
        write_whole(csv, csv_bytes(_rows(output)), model.inputs)
    if json:
        print_json(output)
        return
    from borrowspec.presentation.words import target_words
    from borrowspec.search.hypotheses import tested_null

    for i, (name, analysis) in enumerate(_analyses(output).items()):
        trial = model.alternatives.get(name.removeprefix("alternative "), model.trial)
        _show(name, analysis, first=i == 0, has_null=tested_null(trial) is not None)
    if output["solve"]:
        console.heading("Solved")
    assert model.plan.main.design is not None
    for name, solve in model.plan.main.design.solve.items():
        console.paragraph(_solution(name, output["solve"][name], target_words(solve, model.trial)), "  ")
    console.diagnostics(output["diagnostics"])
