"""What the plan, the results and the terminal say of interim looks, and of criteria on a mean."""

import csv
import json
import re
from collections import Counter

import numpy as np
import pytest
from presentation.report.statements import UNSIZED, arms, beta, normal, printed, reported, robust
from scipy import stats
from typed_specs import command

import borrowspec
from borrowspec.presentation.report.document import Document
from borrowspec.presentation.report.figures.boundaries import OutcomeAxis
from borrowspec.presentation.report.figures.looks import DrawnLook, stages_figure
from borrowspec.results.design import CountBoundary, LookResult

TWO_STAGES = {
    "parameter": {"name": "p", "null_value": 0.2},
    "likelihood": {"binomial": {"n": 20}},
    "prior": beta(1, 1),
    "success": ["P(p > 0.2) > 0.95"],
    "looks": [{"size": 10, "success": ["mean(p) > 0.55"], "futility": ["mean(p) < 0.3"]}],
}
"""After y events the look's mean is (y + 1) / 12, so it stops at 2 or fewer, and at 6 or more."""
LEAST_AT_THE_END = min(y for y in range(21) if stats.beta.sf(0.2, 1 + y, 21 - y) > 0.95)
DESIGN = {"truth": {"p": [0.2, 0.5]}}


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    monkeypatch.setattr(Document, "figure", lambda *arguments, **keywords: "")


def success(p, going_on):
    """Of TWO_STAGES, if it goes on after these counts at the look."""
    late = [stats.binom.pmf(y, 10, p) * stats.binom.sf(LEAST_AT_THE_END - y - 1, 10, p) for y in going_on]
    return stats.binom.sf(5, 10, p) + sum(late)


def test_the_boundaries_and_the_endings_of_two_stages(tmp_path):
    text = reported(tmp_path, TWO_STAGES | {"design": DESIGN}, "model,design")
    assert "| Look 1 | 10 | 50% | 0.55 | 0.3 | | Final | 20 | 100% | 0.95 | — |" in text
    assert f"| Look 1 | 10 | 2 or fewer | 6 or more | | Final | 20 | — | {LEAST_AT_THE_END} or more |" in text
    futile, early = stats.binom.cdf(2, 10, 0.5), stats.binom.sf(5, 10, 0.5)
    obeyed, ignored = success(0.5, range(3, 6)), success(0.5, range(6))
    size = 20 - 10 * (futile + early)
    assert f"| 0.5 | {size:.1f} | {futile:.4f} | {early:.4f} | {obeyed:.4f} | {ignored:.4f} |" in text
    assert f"| 0.5 | success | {early:.4f} | {obeyed - early:.4f} |" in text
    assert "analysed once" not in text and "whichever analysis ends the trial" in text


@pytest.mark.parametrize(("binds", "going_on"), [(False, range(6)), (True, range(3, 6))])
def test_a_type_1_error_counts_on_futility_only_if_that_binds(tmp_path, binds, going_on):
    text = reported(tmp_path, TWO_STAGES | {"design": DESIGN | {"binding_futility": binds}}, "summary,design")
    error, power = success(0.2, going_on), success(0.5, range(3, 6))
    assert f"The type I error is {error:.4f}" in text and f"| Type I error | $p$ = 0.2 | {error:.4f} |" in text
    assert f"| 0.2 | Type I error | {error:.4f} | | 0.5 | Power | {power:.4f} |" in text
    assert ("Futility is binding" in text) == binds and ("Futility is not binding" in text) != binds


def test_a_design_without_looks_has_no_word_of_them(tmp_path, capsys):
    spec = {key: value for key, value in TWO_STAGES.items() if key != "looks"} | {"design": DESIGN}
    for text in (reported(tmp_path, spec, "summary,model,influence,design"), printed(capsys, tmp_path, "design", spec)):
        assert not re.search(r"(?i)\blook|expected size|ignor|futil", text)


def saved_csv(capsys, folder, spec):
    (folder / "spec.json").write_text(json.dumps({"borrowspec": 1, **spec}))
    assert command(capsys, "design", folder / "spec.json", "--csv", folder / "points.csv").status == 0
    return list(csv.DictReader((folder / "points.csv").read_text("utf-8-sig").splitlines()))


def test_the_terminal_and_the_csv_have_the_looks(tmp_path, capsys):
    spec = TWO_STAGES | {"design": DESIGN | {"metrics": ["success"]}}
    text = printed(capsys, tmp_path, "design", spec)
    assert "Look 1 10 2 or fewer 6 or more" in text and "Futility does not bind" in text
    null, _ = saved_csv(capsys, tmp_path, spec)
    assert float(null["looks.0.futility"]) == pytest.approx(stats.binom.cdf(2, 10, 0.2))
    assert float(null["success_ignoring_futility"]) == pytest.approx(success(0.2, range(6)))
    del spec["looks"]
    assert list(saved_csv(capsys, tmp_path, spec)[0]) == ["analysis", "p", "success"]


def test_truths_keyed_in_two_orders_keep_their_columns(tmp_path, capsys):
    spec = arms((UNSIZED, normal(0, 9)), (UNSIZED, normal(0, 9))) | {"success": ["P(theta > 0) > 0.9"]}
    spec["design"] = {"truth": [{"theta": 1, "control": 5}, {"control": 6, "theta": 2}], "worst_case": False}
    assert [(row["theta"], row["control"]) for row in saved_csv(capsys, tmp_path, spec)] == [
        ("1.0", "5.0"),
        ("2.0", "6.0"),
    ]
    assert "| 2 | 6 | Power |" in reported(tmp_path, spec, "design")


def test_many_looks_fit_a_page(tmp_path):
    looks = [{"size": {"from": 1, "to": 120, "steps": 120}, "futility": ["mean(p) < 0.15"]}]
    spec = TWO_STAGES | {"likelihood": {"binomial": {"n": 121}}, "looks": looks, "design": DESIGN}
    path = borrowspec.load({"borrowspec": 1, **spec}).report(tmp_path / "a.md", sections="summary,model,design")
    text = path.read_text("utf-8")
    tables = re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE)
    assert (
        max(table.count("\n") for table in tables) < 50
        and max(table.split("\n")[0].count("|") for table in tables) < 10
    )
    assert "At looks 1 to 120, after 1 to 120 patients, in equal steps" in text
    assert "under `inputs.looks`" in text and "at some of the analyses" in text and "By look 31" in text


def test_each_look_has_the_boundary_of_its_own_information(tmp_path):
    spec = {"likelihood": UNSIZED, "prior": normal(0, 1e6), "success": ["P(theta > 0) > 0.975"]}
    spec |= {"looks": [{"fraction": 0.25, "success": ["P(theta > 0) > 0.999"]}], "design": {"truth": {"theta": 0}}}
    text = reported(tmp_path, spec, "summary,design")
    assert f"| Look 1 | 25% | above {2 * stats.norm.ppf(0.999):.3f} |" in text
    assert rf"| Expected share of the information | $\theta$ = 0 | {1 - 0.75 * 0.001:.1%} |" in text
    assert "bind" not in text


RESIZED = arms(({"binomial": {"n": 8}}, beta(1, 1)), ({"binomial": {"n": 8}}, robust(beta(2, 18), beta(1, 1), 0.5)))
RESIZED |= {
    "success": ["P(theta > 0) > 0.9"],
    "looks": [
        {"size": {"treatment": 4, "control": 3}, "resize": {"control": "max(4, 12 - round(ess.control.moment))"}}
    ],
}


def final_controls(events):
    """By the moments of the posterior mixture."""
    shapes = np.array([[2, 18], [1, 1]])
    weights = stats.betabinom.pmf(events, 3, *shapes.T)
    parts = stats.beta(*(shapes + np.array([events, 3 - events])).T)
    mean = np.average(parts.mean(), weights=weights)
    variance = np.average(parts.var() + parts.mean() ** 2, weights=weights) - mean**2
    return max(4, 12 - round(mean * (1 - mean) / variance - 1))


def test_the_sizes_that_resizing_gives(tmp_path):
    spec = RESIZED | {"design": {"truth": {"theta": 0, "control": 0.1}, "worst_case": False}}
    text = reported(tmp_path, spec, "design")
    assert final_controls(0) not in map(final_controls, (1, 2, 3))
    assert f"| 8 / {final_controls(0)} | control events: 0 |" in text
    assert "at just the planned size" in text and "Boundaries" not in text


def test_the_probability_of_each_final_size(tmp_path, capsys):
    spec = TWO_STAGES | {"design": {"truth": {"p": [0.3, 1.5]}, "metrics": ["success"]}}
    spec["prior"] = robust(beta(4, 16), beta(1, 1))
    spec["looks"] = [{"size": 10, "futility": ["mean(p) < 0.15"], "resize": "50 - round(ess.moment)"}]
    chances = Counter()
    for events in range(11):
        parts = stats.beta([4 + events, 1 + events], [26 - events, 11 - events])
        weights = np.array([0.7, 0.3]) * stats.betabinom.pmf(events, 10, [4, 1], [16, 1])
        mean, square = (np.average(parts.moment(order), weights=weights) for order in (1, 2))
        size = 50 - round(mean * (1 - mean) / (square - mean**2) - 1)
        chances[size] += stats.binom.pmf(events, 10, 0.3) if mean >= 0.15 else 0
    sizes = sorted(chances)
    model = borrowspec.load({"borrowspec": 1, **spec})
    design = model.design().to_dict()
    assert [entry["size"] for entry in design["resized"]] == sizes and len(sizes) > 6
    assert design["points"][0]["final_sizes"] == pytest.approx([chances[size] for size in sizes], abs=1e-12)
    assert design["points"][1]["final_sizes"] == [None] * len(sizes)
    band = f"{sizes[0]} to {sizes[1]}", f"{chances[sizes[0]] + chances[sizes[1]]:.4f}"
    assert re.search(
        r"each size, in patients.* \| {} \|.* \| 0.3 \| {} \|".format(*band), reported(tmp_path, spec, "design")
    )
    assert re.search(r"True p {} .* 0.3 {} ".format(*band), printed(capsys, tmp_path, "design", spec))


def test_the_terminal_puts_the_answers_before_the_boundaries(tmp_path, capsys):
    text = printed(capsys, tmp_path, "design", TWO_STAGES | {"design": DESIGN})
    assert text.index("Futility does not bind") < text.index("P(success)") < text.index("Boundaries, main model")


def test_a_design_with_boundaries_alone_has_no_empty_heading(tmp_path, capsys):
    solve = {"a": {"vary": "cut", "within": [0.9, 0.999], "type_1_error": 0.1, "truth": {"p": 0.2}}}
    spec = TWO_STAGES | {"constants": {"cut": 0.95}, "success": ["P(p > 0.2) > cut"], "design": {"solve": solve}}
    text = printed(capsys, tmp_path, "design", spec)
    assert "Main model" not in text and "Boundaries, main model" in text


def test_a_threshold_near_one_is_not_rounded_to_one(tmp_path):
    spec = TWO_STAGES | {"looks": [{"size": 10, "success": ["P(p > 0.2) > normal_cdf(2 / look.fraction)"]}]}
    assert f"exceeds {stats.norm.cdf(4):.5f}" in reported(tmp_path, spec, "summary")


def test_a_resized_arm_does_not_depart_from_the_plan(tmp_path):
    data = {"treatment": {"events": 5, "n": 8}, "control": {"events": 0, "n": 4}}
    text = reported(tmp_path, RESIZED, "summary,results", data)
    assert "from the plan" not in text and "as planned" not in text and "Decision at the final analysis" in text


SCENARIOS = {
    "poor": {"look": 1, "events": 2, "n": 10},
    "open": {"look": 1, "events": 4, "n": 12},
    "end": {"events": 9},
}


def test_scenarios_are_judged_by_their_own_analysis(tmp_path):
    text = reported(tmp_path, TWO_STAGES | {"scenarios": SCENARIOS}, "summary,results")
    assert re.search(r"\| poor \| look 1 \| 0.25 \| [^|]+ \| 0.25 \| 0.25 \| stop for futility \|", text)
    assert re.search(rf"\| end \| final \| .* \| {stats.beta.sf(0.2, 10, 12):.4f} \| — \| success \|", text)
    assert re.findall(r"\*\*The trial would ([\w ]+)\.", text) == ["stop for futility", "continue", "succeed"]
    assert re.findall(r"against a planned (\d+)", text) == ["10"]


def test_the_full_results_at_a_look(tmp_path):
    text = reported(tmp_path, TWO_STAGES, "summary,results", {"look": 1, "events": 7, "n": 10})
    assert "At look 1, the planned rule says: stop for success." in text and "from the plan" not in text
    assert "0.55) | 0.6667 |" in text


def test_a_decision_at_a_look_changes_with_a_constant(tmp_path):
    spec = TWO_STAGES | {
        "constants": {"a": 1, "b": 1},
        "prior": beta("a", "b"),
        "scenarios": {"poor": SCENARIOS["poor"]},
    }
    spec |= {"sensitivity": {"a": [1, 2, 3]}, "sensitivity_map": {"a": [1, 20], "b": [1, 2]}}
    text = reported(tmp_path, spec, "sensitivity")
    # The mean is (a + 2) / (a + b + 10).
    assert f"the decision is *stop for futility* at the lowest value, and changes at $a$ = {1.3 / 0.7:.3f}." in text
    assert "the decision at the look is *stop for futility* at 2 and *stop for success* at 2 of them" in text
    assert "succeeds" not in text


def test_a_mean_is_never_called_a_probability(tmp_path):
    spec = {"constants": {"m": 1, "s": 1}, "likelihood": UNSIZED, "prior": {"role": "historical", **normal("m", "s")}}
    spec |= {"success": ["mean(theta) > 2.5"], "alternatives": {"no_borrowing": {"prior": "flat"}}}
    spec |= {"sensitivity": {"m": [0, 1, 2]}, "sensitivity_map": {"m": [0, 1], "s": [1, 2]}}
    text = reported(tmp_path, spec, "summary,results,influence,sensitivity", {"estimate": 3.9999, "se": 1})
    assert re.search(r"Posterior mean of \$\\theta\$ \(for success: \S+ 2.5\) \| 2.49995 \|", text)
    assert r"The prior mean of $\theta$ is 1, against a threshold of 2.5" in text
    assert "without it the trial would succeed" in text and not re.search(
        "Probability|(posterior|prior) probability", text
    )


def test_a_bar_covers_just_the_counts_that_its_look_can_have():
    def counts(*intervals):
        return CountBoundary(outcome="events", intervals=intervals, examined_up_to=20, complete=True)

    def drawn(size, success, futility):
        thresholds = {"success_thresholds": (), "futility_thresholds": ()}
        result = LookResult(fraction=size / 20, size=size, sizes={}, success=success, futility=futility, **thresholds)
        return DrawnLook("", result, OutcomeAxis("Events", True, size, 1))

    looks = [drawn(10, counts((6, None)), counts((0, 2))), drawn(20, counts((7, 20)), None)]
    heights = []
    for collection in stages_figure({"": looks}, "Patients").axes[0].collections:
        heights.append([tuple(path.get_extents().intervaly) for path in collection.get_paths()])
    assert heights == [[(-0.5, 10.5), (-0.5, 20.5)], [(-0.5, 2.5)], [(5.5, 10.5), (6.5, 20.5)]]


def changes_of(old, new):
    amendment = borrowspec.load({"borrowspec": 1, **old}).diff(borrowspec.load({"borrowspec": 1, **new})).to_dict()
    changed = {(effect["subject"], effect["quantity"]): effect for effect in amendment["effects"] if effect["changed"]}
    return [change["message"] for change in amendment["changes"]], changed


def test_diff_names_only_the_look_that_is_added():
    old = TWO_STAGES | {"design": DESIGN}
    new = old | {"looks": [{"size": 5, "futility": ["mean(p) < 0.2"]}, *old["looks"]]}
    messages, changed = changes_of(old, new)
    assert messages == [
        "Looks, at 5 patients: added, as futility declared if the posterior mean of p is less than 0.2."
    ]
    assert ("p = 0.2", "expected size") in changed


def test_diff_of_a_threshold_of_a_look_and_of_binding():
    old = TWO_STAGES | {"design": DESIGN, "scenarios": SCENARIOS}
    new = old | {"looks": [old["looks"][0] | {"futility": ["mean(p) < 0.2"]}]}
    messages, changed = changes_of(old, new | {"design": DESIGN | {"binding_futility": True}})
    assert [message.split(":")[0] for message in messages] == [
        "Look 1, futility",
        "Design, futility at the looks",
    ]
    assert (changed["poor", "decision"]["old"], changed["poor", "decision"]["new"]) == ("stop", "continue")
    assert changed["p = 0.2", "early stop for futility"]["new"] == pytest.approx(stats.binom.cdf(1, 10, 0.2))


def test_diff_of_a_look_that_moves_and_of_a_rule_at_many():
    def with_looks(last, threshold):
        early = {"size": [2, 3, 4, 5], "futility": [f"mean(p) < {threshold}"]}
        return TWO_STAGES | {"looks": [early, TWO_STAGES["looks"][0] | {"size": last}]}

    rule, moved = changes_of(with_looks(10, 0.2), with_looks(12, 0.1))[0]
    assert rule.startswith("Looks 1 to 4, futility: was") and rule.endswith("is less than 0.1.")
    assert moved == "Look 5, size: was 10 patients; is now 12 patients."
