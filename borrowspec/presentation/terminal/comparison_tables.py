"""The tables that set the main model beside no borrowing, its alternatives, and other values of its constants."""

from collections.abc import Iterable, Iterator, Mapping

from borrowspec.errors import listing
from borrowspec.inference.trial import Trial
from borrowspec.presentation.numbers import OWN_LEVEL
from borrowspec.presentation.terminal import console
from borrowspec.presentation.terminal.console import exact, number, probability, summary_cells
from borrowspec.presentation.terminal.result_tables import Json, Results, by_arm, verdict
from borrowspec.spec.plan import Plan

_MEASURES = {"historical_weight": "Historical weight", "gain": "Gain in precision", "patients": "Size borrowed"}
_BORROWING = {"estimate": "Mean", "estimate_without_borrowing": "Mean without", **_MEASURES}
_LINKS = {"precision": "Precision", "relative_precision": "Over the data's", "current_weight": "Weight on the data"}


def _cells(found: Json, keys: dict[str, str]) -> list[str]:
    # A mean of 0 is computed as rounding noise, which only its sd shows up.
    sd = (found.get("variance") or 0) ** 0.5
    return [
        probability(found[key]) if "weight" in key else console.located(found[key], sd if "estimate" in key else None)
        for key in keys
    ]


def _borrowed(main: Results) -> Iterator[tuple[list[str], Json]]:
    """Each arm's `borrowing` in each scenario, after the cells that name it. Data that state no size borrow none."""
    for name, result in main.results.items():
        implied = main.trial.analysis.scenarios[name].n_is_implied
        for (arm, found), n_is_implied in zip(by_arm(result), implied, strict=False):
            if borrowing := found.get("borrowing"):
                yield [name, *arm], borrowing | ({"patients": None} if n_is_implied else {})


def _decision_without(main: Results) -> None:
    rows = []
    for name, result in main.results.items():
        plain = result.get("borrowing") or {}
        if plain.get("criteria_without_borrowing"):
            without = {
                key: plain.get(f"{key}_without_borrowing") for key in ("success", "decision", "criteria", "futility")
            }
            cells = [*main.criteria_cells(without), *main.criteria_cells(without, "futility")]
            rows.append([name, verdict(result | without), *cells])
    titles = ["Scenario", "Verdict", *main.criteria_titles(), *main.futility_titles()]
    console.table(titles, rows, 2, "Decision without borrowing")


def _borrowing(main: Results) -> None:
    found = list(_borrowed(main))
    rows = ([*keys, *_cells(own, _BORROWING)] for keys, own in found)
    console.table([*main.keys, *_BORROWING.values()], rows, len(main.keys), "Borrowing", sparse=True)
    if found and (comparator := (main.output["influence"] or {}).get("comparator")):
        console.paragraph(f"Without borrowing means {comparator}.", "  ")
    _decision_without(main)
    rows = ([*keys, link["component"], *_cells(link, _LINKS)] for keys, own in found for link in own["links"])
    titles = [*main.keys, "Component", *_LINKS.values()]
    console.table(titles, rows, len(main.keys) + 1, "Links, at the median of any hyperparameter", sparse=True)


def _on_grid(point: Json, grid: Json) -> bool:
    steps = (point["outcome"] - grid["from"]) / grid["step"]
    return bool(grid["from"] <= point["outcome"] <= grid["to"] and abs(steps - round(steps)) < 1e-6)


def _plausible(main: Results, everything: bool) -> None:
    for arm, own in by_arm(main.output.get("influence") or {}):
        if not (plausible := own.get("plausible")):
            continue
        outcome, grid = " ".join((*arm, plausible["outcome"])), plausible["grid"]
        if plausible["control_events"] is not None:
            outcome = f"treatment events, with {exact(plausible['control_events'])} on control,"
        rows = (
            [title, *(exact(found[own], 4) for own in ("smallest", "smallest_at", "largest", "largest_at", "mean"))]
            for key, title in _MEASURES.items()
            if (found := plausible[key])
        )
        title = f"Borrowing over the plausible outcomes: {outcome} from {exact(grid['from'])} to {exact(grid['to'])}"
        title += f" in steps of {exact(grid['step'])}"
        if beside := [exact(point["outcome"], 6) for point in plausible["outcomes"] if not _on_grid(point, grid)]:
            title += f", and {listing(beside, 'and')}"
        console.table(["", "Smallest", "At", "Largest", "At", "Mean"], rows, title=title)
        rows = (
            [exact(point["outcome"], 6), *_cells(point, _BORROWING)] for point in plausible["outcomes"] if everything
        )
        console.table(["Outcome", *_BORROWING.values()], rows, 0, "Borrowing at each outcome", sparse=True)


def _answer_titles(main: Results, others: Iterable[Trial]) -> list[str]:
    """`others` are the trials of the other rows, whose intervals may have another level."""
    *summary, interval = main.summary
    if any(trial.level != main.trial.level for trial in others):
        interval = OWN_LEVEL
    return [*summary, interval, *main.criteria_titles(), *["Verdict"] * bool(main.trial.success)]


def _answer(own: Results, result: Json) -> list[str]:
    decision = [verdict(result)] * bool(own.trial.success)
    return [*summary_cells(result["posterior"]), *own.criteria_cells(result), *decision]


def _alternatives(main: Results, alternatives: dict[str, Results]) -> None:
    rows = (
        [scenario, name, *_answer(own, own.results[scenario])]
        for scenario in main.results
        for name, own in ({"(main model)": main} | alternatives).items()
        if alternatives
    )
    titles = _answer_titles(main, (alternative.trial for alternative in alternatives.values()))
    console.table(["Scenario", "Model", *titles], rows, 2, "Alternatives")


def _sensitivity(main: Results, constant: str, points: list[Json]) -> None:
    rows = (
        [name, exact(point["value"], 6), *_answer(main, point["results"][name])]
        for name in main.results
        for point in points
    )
    values = [point["value"] for point in points]
    titles = _answer_titles(main, (main.trial.with_constants({constant: end}) for end in (min(values), max(values))))
    console.table(["Scenario", constant, *titles], rows, title=f"Sensitivity to {constant}")
    changing = "success" if main.trial.futility else "the verdict"
    span = f"from {exact(min(values), 6)} to {exact(max(values), 6)}"
    for name, result in main.results.items():
        if result["tipping"][constant] is None:
            console.paragraph(f"{name}: no tipping points are given, as some could be missed.", "  ")
        elif flips := [exact(value, 6) for value in result["tipping"][constant]]:
            console.paragraph(f"{name}: {changing} flips at {constant} = {listing(flips, 'and')}.", "  ")
        elif result["success"] is not None:
            console.paragraph(f"{name}: no tipping point {span}.", "  ")


def _map(main: Results, grid: Json) -> None:
    (first, second), (down, across) = grid["constants"], grid["values"]
    shown = f"{main.criteria_titles()[0]}, with * for success" if main.trial.success else "the posterior mean"
    for name, found in grid["results"].items():
        cells = [
            [
                "*" * bool(met) + probability(chance) if main.trial.success else number(mean)
                for chance, met, mean in zip(*row, strict=True)
            ]
            for row in zip(found["probability"], found["success"], found["mean"], strict=True)
        ]
        rows = ([exact(value, 6), *row] for value, row in zip(down, cells, strict=True))
        titles = [f"{first} \\ {second}", *(exact(value, 6) for value in across)]
        console.table(titles, rows, title=f"Sensitivity map of {name}: {shown}")


def show_analysis(plan: Plan, trial: Trial, others: Mapping[str, Trial], output: Json, everything: bool) -> None:
    main = Results(trial, output)
    alternatives = {name: Results(others[name], own) for name, own in output["alternatives"].items()}
    console.opening(plan, "" if main.results else "There are no data to analyse: add 'scenarios', or give --data.")
    main.show()
    _borrowing(main)
    _plausible(main, everything)
    _alternatives(main, alternatives)
    for constant, points in output["sensitivity"].items():
        _sensitivity(main, constant, points)
    if output.get("sensitivity_map"):
        _map(main, output["sensitivity_map"])
    notes = list(main.diagnostics())
    said = {note["message"] for note in notes}
    for name, own in alternatives.items():
        if everything or not main.results:
            console.heading(f"== Alternative {name} ==")
            own.show()
        notes += [
            {"message": f"{name}, {note['message']}"} for note in own.diagnostics() if note["message"] not in said
        ]
    console.diagnostics(notes)
