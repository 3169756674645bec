"""Input past a limit is refused quickly, and docs/limits.md states each limit as the code has it."""

import importlib
import re
from pathlib import Path

import pytest
from typed_specs import NORMAL, STANDARD, WHOLE, problems, saved, within_calls

import borrowspec
from borrowspec.expressions import parser as expressions
from borrowspec.graph import cases as branches
from borrowspec.graph import reduction as arms
from borrowspec.spec import design, document, library, resolve, scope
from borrowspec.spec.priors import resolve as priors

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
PACKAGE = Path(borrowspec.__file__).parent
USES_S = f"{NORMAL}prior: {{normal: {{mean: s, sd: t}}}}\n"
VARIED = f"{USES_S}constants: {{s: 1, t: 1}}\n"


def lines(pattern, count):
    return "".join(pattern.format(i=i, j=i + 1) + "\n" for i in range(count))


def mixture(count, body=STANDARD):
    rows = "".join(f"    c{i}: *c\n" for i in range(1, count))
    return f"{NORMAL}prior:\n  components:\n    c0: &c {{weight: 1/{count}, {body}}}\n{rows}"


def defined(pattern, count, last="t"):
    return f"{USES_S}constants:\n  t: 1\n  s: c0\n{lines(pattern, count)}  c{count}: {last}\n"


def hyperparameters(count, prior):
    total = "+".join(f"h{i}" for i in range(count))
    declared = "".join(f"  h{i}: {prior}\n" for i in range(count))
    return f"{NORMAL}prior: {{normal: {{mean: {total}, sd: 1}}}}\nhyperparameters:\n{declared}"


def aliased(depth):
    return WHOLE + "a0: &a0 [1]\n" + lines("a{j}: &a{j} [[[[[[[[[[*a{i}]]]]]]]]]]", depth)


FIVE = "{discrete: {values: [1, 2, 3, 4, 5], weights: [0.2, 0.2, 0.2, 0.2, 0.2]}}"
PAST = {
    "bytes": (WHOLE + "#" * document.MAX_BYTES, document.MAX_BYTES),
    "nodes": (f"{WHOLE}title: [{'1, ' * document.MAX_NODES}]", document.MAX_NODES),
    "keys": (WHOLE + lines("k{i}: 1", document.MAX_NODES), document.MAX_NODES),
    "depth": (f"{WHOLE}title: {'[' * 100_000}", document.MAX_DEPTH),
    "depth through aliases": (aliased(40), document.MAX_DEPTH),
    "length": (f"{WHOLE}level: {'0+' * expressions.MAX_LENGTH}0.9", expressions.MAX_LENGTH),
    "criterion": (f"{WHOLE}success: P(theta > 0) > 0.9{' ' * 5000}9", expressions.MAX_LENGTH),
    "brackets": (f"{WHOLE}level: {'(' * 900}0.9{')' * 900}", expressions.MAX_DEPTH),
    "chain": (defined("  c{i}: c{j}", 1000), scope.MAX_CHAIN),
    "deep chain": (defined(f"  c{{i}}: {'1+2*abs(' * 25}c{{j}}{')' * 25}", 50), scope.MAX_CHAIN),
    "terms": (f"{WHOLE}derived:\n{lines('  d{j}: exp(d{i}) + expit(d{i})', 30)}  d0: theta", scope.MAX_TERMS),
    "levels": (f"{WHOLE}derived:\n{lines('  d{j}: 1 + 2 * expit(d{i})', 30)}  d0: theta", scope.MAX_LEVELS),
    "priors": (
        mixture(100) + "alternatives:\n" + lines("  a{i}: {{likelihood: {{normal: {{se: 1}}}}}}", 30),
        priors.MAX_PRIORS,
    ),
    "leaves": (mixture(arms.MAX_COMPONENTS // 2 + 1) + "  link: {sd: 1, spike: 0.5}", arms.MAX_COMPONENTS),
    "dimensions": (hyperparameters(4, f"{{{STANDARD}}}"), branches.MAX_DIMENSIONS),
    "branches": (hyperparameters(12, FIVE), branches.MAX_CASES),
    "scenarios": (f"{WHOLE}scenarios:\n" + lines("  s{i}: {{estimate: 1}}", 501), resolve.MAX_SCENARIOS),
    "alternatives": (
        f"{VARIED}alternatives:\n" + lines("  a{i}: {{constants: {{s: 2}}}}", 31),
        resolve.MAX_ALTERNATIVES,
    ),
    "steps": (VARIED + "sensitivity: {s: {from: 0, to: 1, steps: 1000000000}}", design.MAX_STEPS),
    "map": (
        VARIED + "sensitivity_map: {s: {from: 1, to: 2, steps: 2000}, t: {from: 1, to: 2, steps: 2000}}",
        design.MAX_VARIANTS,
    ),
    "truths": (
        "borrowspec: 1\n"
        "arms: {treatment: &a {likelihood: {binomial: {n: 5}}, prior: {beta: {a: 1, b: 1}}}, control: *a}\n"
        "design: {truth: {theta: &g {from: 0, to: 1, steps: 2000}, control: *g}}",
        design.MAX_TRUTHS,
    ),
}


QUICK = 30_000_000
"""Function calls, which take a few seconds."""


def assert_refused_quickly(path, limit):
    borrowspec.load(saved(path.parent, WHOLE, "warm.yaml"))
    with within_calls(QUICK):
        found = problems(path)
    assert re.search(rf"\b{limit:,}\b", found[0].message), found[0]


@pytest.mark.parametrize("name", PAST)
def test_input_past_a_limit_is_refused_quickly(name, tmp_path):
    text, limit = PAST[name]
    assert_refused_quickly(saved(tmp_path, text), limit)


@pytest.mark.parametrize(("depth", "width", "limit"), [(20, 1, library.MAX_NESTING), (10, 8, priors.MAX_PRIORS)])
def test_structures_that_nest_too_far_are_refused_quickly(depth, width, limit, tmp_path):
    for i in range(depth):
        body = f"structure: {{use: s{i + 1}.yaml}}" if i < depth - 1 else STANDARD
        parts = ", ".join(f"c{k}: {{weight: 1/{width}, {body}}}" for k in range(width))
        saved(tmp_path, f"borrowspec: 1\nstructure: S\nprior: {{components: {{{parts}}}}}", f"s{i}.yaml")
    assert_refused_quickly(saved(tmp_path, NORMAL + "prior: {structure: {use: s0.yaml}}"), limit)


def test_a_file_full_of_mistakes_is_refused_quickly(tmp_path):
    text = f"{WHOLE}constants:\n{lines('  known{i}: 1', 1000)}scenarios:\n" + lines(
        "  s{i}: {{estimate: name{i}}}", 500
    )
    with within_calls(QUICK):
        assert len(problems(saved(tmp_path, text))) == 500


def test_the_page_states_every_limit_on_input_as_the_code_has_it():
    stated = {int(value.replace(",", "")) for value in re.findall(r"\| ([\d,]+) \|", PAGE.read_text(encoding="utf-8"))}
    for path in (path for package in ("spec", "expressions", "graph") for path in (PACKAGE / package).rglob("*.py")):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        declared = " ".join(re.findall(r"(?m)^MAX_[\w, ]+=", path.read_text(encoding="utf-8")))
        for name in re.findall(r"\w+", declared):
            assert getattr(importlib.import_module(module), name) in stated, name
