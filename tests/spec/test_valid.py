"""Valid specs are not refused, however they are typed or saved, and the fingerprint follows only their meaning."""

import json
import math
import shutil

import pytest
from typed_specs import BINOMIAL, EXAMPLES, NORMAL, STANDARD, WHOLE, saved

import borrowspec
from borrowspec.expressions.symbols import N


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("−1.5×10⁻³", -0.0015),
        ("“2”", 2),
        ("80 %", 0.8),
        ("1E3", 1000),
        ("010", 10),
        ("-2^2", -4),
        ("2**-1", 0.5),
        ("2^3^2", 512),
        ("2 · 3", 6),
        ("5 – 3", 2),
        ("1 + exp(-1000)", 1),
        ("normal_quantile(1e-12)", -7.034483825301132),
        ("lbeta(1000000, 1)", -math.log(1e6)),
    ],
)
def test_a_value_means_what_it_says(typed, value, tmp_path):
    spec = saved(tmp_path, f"{NORMAL}prior:\n  normal:\n    sd: 1\n    mean: {typed}\n")
    assert borrowspec.load(spec).prior.mean() == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize(
    ("hyperprior", "link"),
    [
        (STANDARD, "variance: h^2"),
        (f"{STANDARD}, truncate: [0, inf]", "sd: h"),
        (f"{STANDARD}, truncate: [0, null]", "sd: h"),
        ("normal: {mean: 0, sd: 300}", "precision: exp(h)"),
        ("normal: {mean: 0, sd: 20}", "sd: 1, spike: expit(h)"),
        ("gamma: {shape: 0.001, rate: 0.001}", "precision: h"),
        ("uniform: {lower: 0, upper: 1e-14}", "sd: h"),
        ("beta: {a: 0.01, b: 0.01}", "variance: h / (1 - h)"),
        ("maximize: {lower: 0, upper: 10}", "sd: h"),
    ],
)
def test_a_value_that_only_nears_its_bound_is_accepted(hyperprior, link, tmp_path):
    text = f"{NORMAL}hyperparameters: {{h: {{{hyperprior}}}}}\nprior: {{{STANDARD}, link: {{{link}}}}}"
    assert list(map(str, borrowspec.load(saved(tmp_path, text)).plan.main.arms[0].hyperparameters)) == ["h"]


def test_rounding_does_not_push_a_count_out_of_range(tmp_path):
    text = BINOMIAL.replace("20", "total * share") + "constants: {total: 90, share: 0.7}\nprior: {beta: {a: 1, b: 1}}\n"
    model = borrowspec.load(saved(tmp_path, text + "scenarios: {all: {events: 63}}"))
    assert model.trial.data(model.plan.main.scenarios["all"])[0][N] == pytest.approx(63)


def test_a_structures_names_are_apart_from_the_users(tmp_path):
    body = "constants: {w: 2}\nhyperparameters: {h: {point: 3}}\nprior: {normal: {mean: w * h + x, sd: 1}}"
    saved(tmp_path, f"borrowspec: 1\nstructure: Mine\ninputs: {{x: A shift}}\n{body}", "own.yaml")
    same_names = "constants: {w: 10}\nhyperparameters: {h: {point: 100}}\n"
    spec = saved(tmp_path, NORMAL + same_names + "prior: {structure: {use: own.yaml, with: {x: w + h}}}")
    assert borrowspec.load(spec).prior.mean() == pytest.approx(116)


PLAN = """\
borrowspec: 1
title: Müller's trial
parameter: {name: d}
constants: {w: 0.8, s: 2}
likelihood: {normal: {se: 2}}
prior:
  components:
    a: {weight: w, normal: {mean: -0.5, sd: s}, rationale: Same endpoint.}
    b: {role: protective, normal: {mean: 0, sd: 10}, truncate: [-inf, 30]}
derived: {half: d / 2, quarter: half / 2}
success: [P(d >= 0) > 0.975]
scenarios: {x: {estimate: 1}}
"""


def fingerprint(folder, text, **options):
    return borrowspec.load(saved(folder, text), **options).fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.8", "80%"),
        ("0.8", "4/5"),
        ("0.8", "'8e-1'"),
        ("-0.5", "−1/2"),
        ("-inf", "-.inf"),
        ("borrowspec: 1", "# A comment\n---\nborrowspec: 1.0   # another"),
        ("{w: 0.8, s: 2}", "\n  s: 2.0\n\n  w: 0.8"),
        ("{half: d / 2, quarter: half / 2}", "{quarter: half/2, half: (d)/2}"),
        ("[P(d >= 0) > 0.975]", "Pr(0 ≤ d | data)>97.5%"),
        ("Müller's trial", ">\n  Mu\u0308ller's\n  trial"),
        ("{name: d}", "d"),
        ("protective", "Protective"),
        ("borrowspec: 1", "```yaml\nborrowspec: 1"),
        ("{weight: w, normal", "{<<: {weight: w, rationale: Replaced}, normal"),
        (": {", ":\t{"),
        (": {", ":\u00a0{"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", " \t\n\t\n"),
    ],
)
def test_the_fingerprint_ignores_how_it_is_typed(old, new, tmp_path):
    assert old in PLAN
    assert fingerprint(tmp_path, PLAN.replace(old, new)) == fingerprint(tmp_path, PLAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_specs_and_data_are_read_as_windows_saves_them(encoding, tmp_path):
    data = saved(tmp_path, "# für Müller\r\nestimate: –3\r\nse: 2\r\n".encode(encoding), "trial.data.yaml")
    model = borrowspec.load(saved(tmp_path, PLAN.encode(encoding)), data=data)
    assert model.fingerprint == fingerprint(tmp_path, PLAN)
    assert (
        model.plan.main.scenarios["observed"].data
        == model.with_data({"estimate": -3, "se": 2}).plan.main.scenarios["observed"].data
    )


def test_json_a_dict_and_yaml_are_one_spec(tmp_path):
    spec = {
        "prior": {"normal": {"sd": 1.0, "mean": 0}},
        "likelihood": {"normal": {"se": 2}},
        "borrowspec": 1,
        "title": "🙂",
    }
    expected = fingerprint(tmp_path, WHOLE + "title: 🙂")
    assert borrowspec.load(spec).fingerprint == fingerprint(tmp_path, json.dumps(spec, indent="\t")) == expected


def test_every_change_of_meaning_changes_the_fingerprint(tmp_path):
    changes = [
        ("0.8", "0.80000000000000001"),
        ("-0.5", "0.5"),
        ("sd: s", "variance: s"),
        (">= 0", "> 0"),
        (">= 0", "<= 0"),
        ("> 0.975", ">= 0.975"),
        ("-inf", "-30"),
        ("estimate: 1", "estimate: 1, se: 3"),
        ("endpoint", "population"),
        ("    a:", "    c:"),
        ("d / 2", "2 * d"),
        ("", ""),
    ]
    found = {fingerprint(tmp_path, PLAN.replace(old, new)) for old, new in changes}
    assert len(found | {fingerprint(tmp_path, PLAN, constants={"w": 0.7})}) == len(changes) + 1
    assert fingerprint(tmp_path, PLAN, constants={"w": "80%"}) in found


def test_the_fingerprint_follows_the_files_that_a_spec_reads(tmp_path):
    spec, table = (
        shutil.copy(EXAMPLES["secukinumab"].with_name(f"secukinumab{end}"), tmp_path)
        for end in (".yaml", "-placebo.csv")
    )
    signed, rows = borrowspec.load(EXAMPLES["secukinumab"]).fingerprint, (tmp_path / table).read_text()
    saved(tmp_path, rows.replace(",", ";").replace("\n", "\r\n"), table)
    assert borrowspec.load(spec).fingerprint == signed
    saved(tmp_path, rows.replace("23,107", "24,107"), table)
    assert borrowspec.load(spec).fingerprint != signed


def test_the_fingerprint_follows_a_structure(tmp_path):
    found = []
    for body in ("{point: 1}", "\n  point: 1.0  # the same", "{point: 2}"):
        saved(tmp_path, f"borrowspec: 1\nstructure: Mine\nprior: {body}", "own.yaml")
        found.append(fingerprint(tmp_path, NORMAL + "prior: {structure: {use: own.yaml}}"))
    assert found[0] == found[1] != found[2]
