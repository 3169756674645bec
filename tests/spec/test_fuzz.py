"""Valid input has its value, and any other gives a located error, quickly. FUZZ=20 tries twenty times as much."""

import math
import operator
import os
import random
import re
import shutil
from collections import Counter
from contextlib import suppress
from statistics import NormalDist

import pytest
import sympy as sp
from typed_specs import EXAMPLES, saved, within_calls

import borrowspec
from borrowspec.expressions.events import parse_event, parse_rule
from borrowspec.expressions.parser import FUNCTIONS, ExpressionError, build, parse
from borrowspec.spec.library import built_in
from borrowspec.spec.starters import starting_files

EFFORT = int(os.environ.get("FUZZ", "1"))
NUMBERS = ["0", "1", "2", "0.5", "9", "199", "1e300", "1e-300", "1e15", "80%", ".5", "710", "-1", "-0.3"]
TOKENS = [*NUMBERS, *FUNCTIONS, *"+-*/^(),<>=|%.e'×²·–", "**", "x", "data.n", "P(", " ", "≥", "٣", "\0", "1_0"]
VALUES = [
    *NUMBERS,
    *(
        "",
        "~",
        "[]",
        "{}",
        "[1]",
        "[1, 2]",
        "[~, ~]",
        "[[1]]",
        "{a: 1}",
        "{a: }",
        "{point: 0}",
        "[{a: 1}]",
        "yes",
        "''",
    ),
    *("inf", "w", "tau", "theta", "data.n", "data.events", "likelihood.n", "1/0", "0,5", "*a", "&a x", "!x", "flat"),
    *(
        "{from: 0, to: 1, steps: 2}",
        "{input: x}",
        "{maximize: {lower: 0, upper: 1}}",
        "{cauchy: {location: 0, scale: 1}}",
    ),
]
KEYS = [
    *("weight", "link", "spike", "truncate", "components", "point", "normal", "beta", "gamma", "sd", "ci", "n", "se"),
    *("events", "threshold", "input", "structure", "prior", "arms", "control", "interim", "<<", "1", "~", "constants"),
]


def formula(rng, depth, leaves):
    if depth == 0 or rng.random() < 0.15:
        return f"({rng.choice(leaves)})"
    if rng.random() < 0.55:
        return f"({formula(rng, depth - 1, leaves)} {rng.choice('+-*/^')} {formula(rng, depth - 1, leaves)})"
    name = rng.choice(list(FUNCTIONS))
    return f"{name}({', '.join(formula(rng, depth - 1, leaves) for _ in range(FUNCTIONS[name][1] or 2))})"


def test_the_parsers_read_or_refuse_any_run_of_tokens():
    rng, read = random.Random(1), Counter()
    for _ in range(3000 * EFFORT):
        text = "".join(rng.choices(TOKENS, k=rng.randint(0, 7)))
        for parser, typed in ((parse, text), (parse_event, f"x > {text}"), (parse_rule, f"P(x > {text}) > 0.9")):
            with suppress(ExpressionError):
                read[parser] += parser(typed) is not None
    assert all(50 * EFFORT < read[parser] < 1000 * EFFORT for parser in (parse, parse_event, parse_rule)), read


def test_any_formula_is_built_or_refused_quickly():
    rng, built = random.Random(2), 0
    for _ in range(400 * EFFORT):
        text = formula(rng, 3, [*NUMBERS, "x"])
        with within_calls(5_000_000, text):
            tree = parse(text)
            with suppress(ExpressionError):
                assert not build(tree, sp.Symbol).has(sp.nan, sp.zoo, sp.oo, sp.I), text
                built += 1
    assert 150 * EFFORT < built < 400 * EFFORT


TYPED_NUMBERS = {"2": 2, "0.5": 0.5, ".25": 0.25, "80%": 0.8, "3e-1": 0.3, "1.5E1": 15, "7.": 7, "x": 1.75}
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "−": operator.sub,
    "*": operator.mul,
    "×": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    "**": math.pow,
}
MEANINGS = {
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "abs": abs,
    "min": min,
    "max": max,
    "logit": lambda p: math.log(p / (1 - p)),
    "expit": lambda x: 1 / (1 + math.exp(-x)),
    "lgamma": lambda x: math.log(math.gamma(x)),
    "lbeta": lambda a, b: math.log(math.gamma(a) * math.gamma(b) / math.gamma(a + b)),
    "normal_cdf": NormalDist().cdf,
    "normal_quantile": NormalDist().inv_cdf,
}


def valid_formula(rng, depth):
    """A formula, and its value by Python's own arithmetic. Each part is drawn again until it is moderate."""
    if depth == 0:
        return rng.choice(list(TYPED_NUMBERS.items()))
    while True:
        name = rng.choice([*OPERATORS, *MEANINGS])
        count = 2 if name in (*OPERATORS, "min", "max", "lbeta") else 1
        texts, values = zip(*(valid_formula(rng, rng.randrange(depth)) for _ in range(count)), strict=True)
        if name in ("lgamma", "lbeta", "^", "**") and min(values) <= 0:
            continue
        try:
            value = (OPERATORS | MEANINGS)[name](*values)
        except (ArithmeticError, ValueError):
            continue
        if 1e-3 < abs(value) < 1e3 and abs(value - 1) > 1e-3:
            return f"({texts[0]} {name} {texts[1]})" if name in OPERATORS else f"{name}({', '.join(texts)})", value


def value_of(tree):
    return float(build(tree, {"x": sp.Rational(7, 4)}.get))


def test_a_valid_formula_is_accepted_and_has_its_value():
    rng = random.Random(4)
    for _ in range(300 * EFFORT):
        text, expected = valid_formula(rng, 3)
        assert value_of(parse(text)) == pytest.approx(expected, rel=1e-8), text


def test_a_valid_criterion_is_accepted_with_its_terms_in_rising_order():
    rng = random.Random(5)
    for _ in range(100 * EFFORT):
        texts, values = zip(*(valid_formula(rng, 1) for _ in range(rng.choice([2, 3]))), strict=True)
        direction = rng.choice("<>")
        signs = [direction + rng.choice(["", "="]) for _ in texts[1:]]
        event = texts[0] + "".join(f" {sign} {text}" for sign, text in zip(signs, texts[1:], strict=True))
        comparison, percent = rng.choice(["<", "<=", ">", ">="]), rng.randint(1, 99)
        rule, order = parse_rule(f"P({event}) {comparison} {percent}%"), {"<": 1, ">": -1}[direction]
        assert rule.event == parse_event(event)
        assert [value_of(term) for term in rule.event.terms] == pytest.approx(values[::order]), event
        assert list(rule.event.strict) == ["=" not in sign for sign in signs[::order]]
        assert (rule.comparison, value_of(rule.threshold)) == (comparison, pytest.approx(percent / 100))


def test_precedence_is_that_of_python():
    rng, compared = random.Random(3), 0
    for _ in range(300):
        terms = [rng.choice(["", "-"]) + rng.choice(["2.0", "3.0", "0.5"]) for _ in range(4)]
        text = "".join(term + rng.choice(["+", "-", "*", "/", "**"]) for term in terms) + "2.0"
        # A tower of powers may leave the range of a float.
        if text.count("**") < 3:
            assert value_of(parse(text)) == pytest.approx(eval(text), rel=1e-9, abs=1e-12), text
            compared += 1
    assert compared > 250


def mutated(rng, text):
    lines = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    for _ in range(rng.choice([1, 1, 2, 3])):
        i, kind = rng.randrange(len(lines)), rng.random()
        values, keys = (
            list(re.finditer(pattern, lines[i])) for pattern in (r"(?<=: )({[^{}]*}|[^,{}#]+)", r"\w+(?=:)")
        )
        if kind < 0.5 and values:
            found, new = rng.choice(values), rng.choice([*VALUES, f"'{formula(rng, 2, [*NUMBERS, 'w'])}'"])
            lines[i] = lines[i][: found.start()] + new + lines[i][found.end() :]
        elif kind < 0.65 and keys:
            found = rng.choice(keys)
            lines[i] = lines[i][: found.start()] + rng.choice(KEYS) + lines[i][found.end() :]
        elif kind < 0.8:
            lines.insert(i, f"{re.match(' *', lines[i])[0]}{rng.choice(KEYS)}: {rng.choice(VALUES)}")
        else:
            cut = rng.randrange(len(lines[i]) + 1)
            changes = [[], [lines[i]] * 2, ["  " + lines[i]], [lines[i][2:]], [lines[i][:cut] + lines[i][cut + 1 :]]]
            lines[i : i + 1] = rng.choice(changes)
    return "\n".join(lines)


def loads(path, text):
    """Whether it loads. If not, every problem must have its line."""
    with within_calls(25_000_000, text):
        try:
            assert len(borrowspec.load(path).fingerprint) == 64
        except borrowspec.SpecError as error:
            assert error.problems, text
            assert all(problem.at.line >= 1 and problem.message for problem in error.problems), text
            return False
        except Exception as error:
            error.add_note(text)
            raise
    return True


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_mutated_example_gives_a_model_or_a_located_error(name, tmp_path):
    for table in EXAMPLES[name].parent.glob("*.csv"):
        shutil.copy(table, tmp_path)
    rng, original = random.Random(name), EXAMPLES[name].read_text(encoding="utf-8")
    assert loads(saved(tmp_path, original), original)
    texts = [mutated(rng, original) for _ in range(15 * EFFORT)]
    assert False in [loads(saved(tmp_path, text), text) for text in texts]


@pytest.mark.parametrize("name", built_in())
def test_a_mutated_structure_gives_a_model_or_a_located_error(name, tmp_path):
    rng, spec, outcomes = random.Random(name), tmp_path / "spec.yaml", []

    def both_load(trial, structure):
        saved(tmp_path, structure, "own.yaml")
        return loads(saved(tmp_path, trial), f"{trial}\n{structure}")

    for likelihood in ("normal", "binomial"):
        trial = starting_files(name, spec, likelihood)[spec].decode().replace(f"use: {name}", "use: own.yaml")
        structure = built_in()[name].read_text(encoding="utf-8")
        assert both_load(trial, structure)
        for _ in range(2 * EFFORT):
            outcomes += [both_load(mutated(rng, trial), structure), both_load(trial, mutated(rng, structure))]
    assert False in outcomes
