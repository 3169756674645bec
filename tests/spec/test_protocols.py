"""Specs with several arms or with groups: what they resolve to, and each mistake, told once in the user's names."""

import pytest
from protocol_texts import ARMS, GROUPS, LOOK, OF_ARMS, OF_GROUPS, scenario, with_groups
from typed_specs import problems, saved, within_calls

import borrowspec
from borrowspec.inference.looks import amounts_of, interim_looks

STOPPED = OF_GROUPS.replace("events: 0", "events: 0, n: 4, stopped: futility")
ROWS = "[{group: lung, outcome: 1}, {group: Lung, outcome: 0}, {group: CRC, outcome: 1}]"
BY_ARM = "[{arm: low, outcome: 1}, {arm: low, outcome: 0}, {arm: high, outcome: 1}, {arm: placebo, outcome: 0}]"


def truth(text):
    return f"design: {{truth: {{{text}}}}}\n"


def look(size, event="p > 0.1"):
    return f"looks: [{{size: {size}, futility: [P({event}) < 0.2]}}]\n"


def substudies(tmp_path, text, **options):
    return borrowspec.load(saved(tmp_path, text), **options).protocol.substudies


def data_of(trial, name="first"):
    return [tuple(map(float, arm.values())) for arm in trial.data(trial.analysis.scenarios[name])]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (GROUPS + scenario(OF_GROUPS.replace("colon", "colno")), 11, "'colno' is no group; write 'colon'"),
        (GROUPS + scenario("lung: {events: 1}, colon: {events: 1}"), 11, "leaves out the group 'bile duct'"),
        (GROUPS + scenario(OF_GROUPS.replace("3", "5")), 11, "for the group 'bile duct', 5 events are more"),
        (GROUPS + scenario("events: 3"), 11, "belongs to one arm or group"),
        (GROUPS + scenario(OF_GROUPS + ", lok: 1"), 11, "write 'look'"),
        (GROUPS + scenario(STOPPED), 11, "plans no look"),
        (
            GROUPS + LOOK + scenario(STOPPED.replace("5", "1").replace("3", "1") + ", look: 1"),
            12,
            "the data of the first",
        ),
        (GROUPS + LOOK + scenario(STOPPED.replace("futility", "success")), 12, "no earlier look has a rule"),
        (GROUPS + LOOK + scenario(STOPPED.replace("n: 4, ", "")), 12, "add the 'n'"),
        (GROUPS + scenario(f"patients: {ROWS}"), 11, "has 'CRC'"),
        (GROUPS + truth("lung: 0.1, colon: 0.1"), 11, "leaves out the group 'bile duct'"),
        (GROUPS + truth("lung: 0.1, colno: 0.1, bile duct: 0.1"), 11, "write 'colon'"),
        (GROUPS + truth("p: 0.1, lung: 0.1"), 11, "either 'p', for every group"),
        (GROUPS + "design: {truth: {p: 0.1}, worst_case: {control: [0, 1]}}", 11, "there is no control"),
        (GROUPS + look("{lung: 4, colon: 4}"), 11, "leaves out the group 'bile duct'"),
        (GROUPS + look("{lung: [2, 4], colon: [2, 4], bile duct: 2}"), 11, "different numbers of sizes"),
        (GROUPS + look("5"), 11, "for the group 'bile duct', look 1"),
        (GROUPS + "design: {truth: {p: 0.1}, trials: 1000}", 11, "simulates no trials"),
        (ARMS + "design: {truth: {control: 0.2, delta: 0}, trials: 1000}", 8, "simulates no trials"),
        (GROUPS + LOOK.replace("P(p > 0.1)", "predictive_success"), 11, "is not predicted"),
        (GROUPS + "looks: [{fraction: 0.5, resize: 4}]", 11, "cannot be resized"),
        (GROUPS + "sensitivity_map: {size: [6, 8], cut: [0.8, 0.9]}", 11, "use 'sensitivity'"),
        (GROUPS.replace("binomial: {", "normal: {sd: tau, "), 8, "a hyperparameter in the likelihood"),
        (GROUPS + "level: cut", 11, "which the group 'colon' sets"),
        (GROUPS + "sensitivity: {size: [2.5]}", 11, "for the groups 'lung' and 'colon'"),
        (GROUPS.replace("size: 4", "szie: 4"), 4, "write 'size'"),
        (GROUPS.replace("size: 4", "size: 4.5"), 8, "for the group 'bile duct'"),
        (GROUPS.replace("sd: 2.6", "sd: size"), 6, "'size', which the group 'bile duct' sets"),
        (GROUPS.replace("sd: 2.6", "sd: s").replace("cut: 0.9", "cut: 0.9, s: 2 * cut"), 6, "'cut', which the group"),
        (GROUPS.replace("sd: 2.6", "sd: data.n"), 6, "each group's own"),
        (GROUPS.replace("sd: tau", "sd: tau + tua"), 9, "unknown name 'tua'"),
        (GROUPS.replace("{normal: {mean: -1.7, sd: 2.6}}", "flat"), 6, "improper"),
        (with_groups("{a: {size: 2}, b: {size: 3}}") + "sensitivity: {size: [4]}", 11, "every group sets its own"),
        *(
            (with_groups(f"[a, {name}]"), 4, "another name")
            for name in ("look", "interim", "patients", "control", "p", "A")
        ),
        (with_groups("{a: {size: 2}}") + "alternatives: {x: {constants: {size: 4}}}", 11, "every group sets its own"),
        (with_groups("{}"), 4, "is empty"),
        (with_groups(str(list(range(201)))), 4, "the limit is 200"),
        (ARMS + "groups: [a, b]", 8, "not both"),
        (ARMS.replace("control", "contrl"), 4, "write 'control' for 'contrl'"),
        (ARMS.replace("  low", "".join(f"  a{i}: {{}}\n" for i in range(19)) + "  low"), 3, "the limit is 20"),
        (ARMS + scenario(OF_ARMS.replace("3", "11")), 8, "for the arm 'low', 11 events"),
        (ARMS + scenario(OF_ARMS.replace("2", "9")), 8, "9 events are more"),
        (ARMS + scenario(f"patients: {BY_ARM}"), 8, "has 'placebo'"),
        (ARMS + truth("control: 0.2, low: 0.3"), 8, "leaves out the arm 'high'"),
        (ARMS + truth("delta: 0.2"), 8, "write 'control' and either"),
        (
            ARMS + look("{control: 4, low: 11, high: 6}", "delta > 0"),
            8,
            "for the arm 'low', look 1 has a size of low 11",
        ),
        (ARMS + "alternatives: {other: {arms: {hihg: {prior: flat}}}}", 8, "write 'high'"),
        (ARMS.replace("a: 1,", "a: k,") + "hyperparameters: {k: {gamma: {shape: 2, rate: 1}}}", 8, "are independent"),
    ],
)
def test_a_mistake_is_told_once_in_the_users_names(text, line, words, tmp_path):
    (problem,) = problems(saved(tmp_path, text))
    assert (problem.at.line, words in problem.message) == (line, True), problem
    assert "treatment" not in problem.message.replace("{treatment:", "")


def test_a_mistake_that_all_have_names_none(tmp_path):
    for text in (ARMS + scenario(OF_ARMS.replace("2", "9")), GROUPS + scenario(f"patients: {ROWS}")):
        assert not problems(saved(tmp_path, text))[0].message.startswith("for the")


def test_a_group_keeps_its_own_constants_against_set_and_alternatives(tmp_path):
    text = GROUPS.replace("null_value: 0.1", "null_value: cut / 10") + "alternatives: {other: {constants: {size: 6}}}"
    model = borrowspec.load(saved(tmp_path, text), constants={"size": 10})
    for trial, sizes in ((model.protocol, [10, 10, 4]), (model.alternatives["other"], [6, 6, 4])):
        assert [size for group in trial.substudies.values() for size in group.arms[0].planned.values()] == sizes
    nulls = [group.value(group.analysis.parameter.null_value) for group in model.protocol.substudies.values()]
    assert nulls == pytest.approx([0.09, 0.08, 0.09])


def test_data_take_each_ones_planned_size_or_that_of_the_look(tmp_path):
    groups = substudies(tmp_path, GROUPS + LOOK + scenario(STOPPED))
    assert [data_of(group) for group in groups.values()] == [[(5, 8)], [(0, 4)], [(3, 4)]]
    assert [group.analysis.scenarios["first"].stopped for group in groups.values()] == [None, "futility", None]
    text = ARMS + look("{high: 11, control: 4, low: 5}", "delta > 0") + scenario(OF_ARMS + ", look: 1")
    assert [data_of(arm) for arm in substudies(tmp_path, text).values()] == [[(3, 5), (2, 4)], [(10, 11), (2, 4)]]


@pytest.mark.parametrize(
    ("size", "expected"),
    [("size / 2", [[4], [4], [2]]), ("{lung: [2, 6], colon: [3, 5], bile duct: [1, 2]}", [[2, 6], [3, 5], [1, 2]])],
)
def test_a_look_has_one_formula_or_a_size_for_each_group(size, expected, tmp_path):
    groups = substudies(tmp_path, GROUPS + look(size)).values()
    assert [[amounts_of(group, each.sizes)[0] for each in interim_looks(group)] for group in groups] == expected


def test_a_table_of_patients_is_divided_by_group_or_by_arm(tmp_path):
    groups = substudies(tmp_path, GROUPS + scenario(f"patients: {ROWS}, coding: {{group: {{CRC: colon}}}}"))
    assert [data_of(group) for group in groups.values()] == [[(1, 2)], [(1, 1)], [(0, 0)]]
    table = saved(tmp_path, "treatment,outcome\nlow,1\nlow,0\n2,1\ncontrol,0\n", "arms.csv")
    arms = substudies(tmp_path, ARMS, data={"patients": str(table), "coding": {"treatment": {2: "high"}}})
    assert [data_of(arm, "observed") for arm in arms.values()] == [[(1, 2), (0, 1)], [(1, 1), (0, 1)]]


def test_beside_a_table_an_entry_says_only_that_it_stopped(tmp_path):
    data = "patients: [{group: lung, outcome: 1}, {group: colon, outcome: 0}], colon: {stopped: futility}"
    colon = substudies(tmp_path, GROUPS + LOOK + scenario(data))["colon"]
    assert (data_of(colon), colon.analysis.scenarios["first"].stopped) == ([(0, 1)], "futility")
    (problem,) = problems(saved(tmp_path, GROUPS + LOOK + scenario(data.replace("stopped: futility", "events: 1"))))
    assert "'patients' holds all the data" in problem.message


def test_a_group_without_rows_has_no_estimate(tmp_path):
    text = GROUPS.replace("binomial: {", "normal: {sd: 2, ").replace("logit_", "")
    group = substudies(tmp_path, text + scenario("patients: [{group: lung, outcome: 1.5}]"))["colon"]
    assert (
        group.analysis.scenarios["first"].data
        == substudies(tmp_path, text + scenario("lung: {n: 0}, colon: {n: 0}, bile duct: {n: 0}"))["colon"]
        .analysis.scenarios["first"]
        .data
    )


def test_names_are_taken_as_they_are_typed(tmp_path):
    names = ["1", "HER2+ (≥ 2)", "n", "mu", "treatment", "size"]
    data = ", ".join(f"{name}: {{events: {events}}}" for events, name in enumerate(names))
    groups = substudies(tmp_path, with_groups(f"[{', '.join(names)}]") + scenario(data))
    assert {name: data_of(group)[0][0] for name, group in groups.items()} == {n: i for i, n in enumerate(names)}


def test_the_fingerprint_follows_the_content_and_not_the_layout(tmp_path):
    def fingerprint(groups, data="a: {events: 1}, b: {events: 2}"):
        return borrowspec.load(saved(tmp_path, with_groups(groups) + scenario(data))).fingerprint

    same = [fingerprint(groups) for groups in ("{a: {}, b: {}}", "[b, a]", "{a: , b: }")]
    assert {*same, fingerprint("[a, b]", "b: {events: 4/2}, a: {events: 1}")} == {same[0]}
    assert same[0] not in (
        fingerprint("{a: {size: 9}, b: {}}"),
        fingerprint("[a, b]", "a: {events: 2}, b: {events: 1}"),
    )
    signed = set()
    for rows in ("a,1\nb,0", "b,1\na,0"):
        saved(tmp_path, f"group,outcome\n{rows}\n", "rows.csv")
        signed.add(fingerprint("[a, b]", "patients: rows.csv"))
        assert fingerprint("[b, a]", "patients: rows.csv") in signed
    assert len(signed) == 2


def test_only_treatment_and_control_make_a_trial_of_two_arms(tmp_path):
    two = "".join(line for line in ARMS.splitlines(keepends=True) if "high:" not in line)
    assert list(substudies(tmp_path, two)) == ["low"]
    assert borrowspec.load(saved(tmp_path, two.replace("low", "treatment"))).protocol is None


def test_a_comparison_that_stops_on_a_forecast_is_the_trial_of_its_two_arms(tmp_path):
    more = "looks: [{fraction: 0.5, futility: [predictive_success < 0.1]}]\n"
    more += "design: {truth: {control: 0.25, delta: 0.3}, worst_case: false}"
    two = "".join(line for line in ARMS.splitlines(keepends=True) if "high:" not in line).replace("low", "treatment")
    among, alone = (borrowspec.load(saved(tmp_path, text + more)).design()["points"][0] for text in (ARMS, two))
    for metric in ("success", "expected_size"):
        assert among["comparisons"]["low"][metric] == pytest.approx(alone[metric], rel=1e-10)


def test_like_groups_are_checked_once(tmp_path):
    spec = saved(tmp_path, with_groups(str(list(range(200)))))
    borrowspec.load(spec)
    with within_calls(600_000):
        assert len(borrowspec.load(spec).protocol.substudies) == 200
