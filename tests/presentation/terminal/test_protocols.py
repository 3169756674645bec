"""What the commands print for several arms and for groups is what their JSON holds."""

import csv
import re
from functools import reduce

import pytest
from protocol_texts import ARMS, GROUPS, LOOK, OF_ARMS, OF_GROUPS, scenario, with_groups
from typed_specs import command, saved

import borrowspec

SPECS = {
    "groups": GROUPS + LOOK + scenario(OF_GROUPS) + "design: {truth: {p: [0.1, 0.4]}}\nsensitivity: {cut: [0.5, 0.99]}",
    "comparisons": ARMS + scenario(OF_ARMS) + "design: {truth: {control: 0.25, low: 0.25, high: [0.25, 0.7]}}",
}


def printed(capsys, *arguments):
    done = command(capsys, *arguments)
    assert (done.status, done.err) == (0, "")
    assert not re.search(r"\b(None|nan)\b", done.out)
    return done.out


@pytest.mark.parametrize(
    ("kind", "headline"), [("groups", "Success: lung and bile duct."), ("comparisons", "Success: high.")]
)
def test_analyze_opens_with_the_answer(kind, headline, capsys, tmp_path):
    spec = saved(tmp_path, SPECS[kind])
    lines = printed(capsys, "analyze", spec, "--all").splitlines()
    assert headline in lines[4]
    for name, result in borrowspec.load(spec).analyze()["results"]["first"][kind].items():
        row = next(line for line in lines[5:] if line.startswith(f"  {name} "))
        assert float(re.split(r"\s\s+", row)[3]) == pytest.approx(result["posterior"]["median"], rel=1e-3)


@pytest.mark.parametrize("kind", SPECS)
def test_the_csv_has_the_json_of_every_point(kind, capsys, tmp_path):
    spec = saved(tmp_path, SPECS[kind])
    out = printed(capsys, "design", spec, "--csv", tmp_path / "points.csv")
    points = borrowspec.load(spec).design()["points"]
    with (tmp_path / "points.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row.pop("analysis") == "main model"]
    assert any(path.startswith(f"{kind}.") for path in rows[0]) and f"{points[1]['power']:.4f}" in out
    for row, point in zip(rows, points, strict=True):
        for path, value in ((path, value) for path, value in row.items() if value):
            held = reduce(lambda node, key: node[int(key) if isinstance(node, list) else key], path.split("."), point)
            assert float(value) == held


def test_check_says_back_what_differs_and_the_real_data(capsys, tmp_path):
    data = "lung: {events: 5, n: 8}\ncolon: {events: 0, n: 4, stopped: futility}\nbile duct: {n: 0}"
    out = printed(capsys, "check", saved(tmp_path, SPECS["groups"]), "--data", saved(tmp_path, data, "data.yaml"))
    assert re.search(r"colon +8 +0.8\n", out) and re.search(r"colon +0/4 +for futility\n", out)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (GROUPS, GROUPS.replace("scale: 1", "scale: 2"), ["Hyperparameter tau, scale: was 1; is now 2."]),
        (with_groups("[a, b]"), with_groups("[a, b, c]"), ["Groups: added, as c."]),
        (
            with_groups("{a: {size: 3}, b: }"),
            with_groups("{a: {size: 5}, b: }"),
            [
                "Group a, constant size: was 3; is now 5.",
                "Group a, likelihood, n: was size = 3; is now size = 5.",
            ],
        ),
        (ARMS, ARMS.replace("n: 12", "n: 14"), ["High arm, likelihood, n: was 12; is now 14."]),
    ],
)
def test_diff_names_what_changed_once(old, new, expected, tmp_path):
    before, after = (borrowspec.load(saved(tmp_path, text)) for text in (old, new))
    assert [change["message"] for change in before.diff(after)["changes"]] == expected


def test_diff_tells_whose_verdict_changes(capsys, tmp_path):
    text = ARMS + scenario(OF_ARMS)
    old, new = saved(tmp_path, text, "old.yaml"), saved(tmp_path, text.replace("0.975", "0.5"), "new.yaml")
    assert "The verdict changes in: first (low)\n" in printed(capsys, "diff", old, new)
