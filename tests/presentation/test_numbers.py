import random
from decimal import Decimal

import pytest

from borrowspec.presentation.numbers import SUPERSCRIPTS, Numbers, in_ascii

NUMBERS = Numbers()


def read(text):
    plain = text.translate({raised: sign for sign, raised in SUPERSCRIPTS.items()})
    return Decimal(plain.replace("\u00a0×\u00a010", "e").replace("−", "-").replace(",", ""))


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("num", 12.3456, "12.35"),
        ("num", 0.012064, "0.01206"),
        ("num", 0.8, "0.8"),
        ("num", 0.80001, "0.8000"),
        ("num", 100, "100"),
        ("num", -0.0, "0"),
        ("num", 9.99996, "10.00"),
        ("num", 0.999996, "0.999996"),
        ("num", 1.00002, "1.00002"),
        ("num", -12345.678, "−12,346"),
        ("num", 1.23456e-7, "1.235 × 10⁻⁷"),
        ("num", 2e300, "2 × 10³⁰⁰"),
        ("num", None, "—"),
        ("num", float("nan"), "—"),
        ("prob", 0.046, "0.0460"),
        ("prob", 3.21e-6, "3.2 × 10⁻⁶"),
        ("prob", 0.0, "< 10⁻⁸"),
        ("prob", 0.99996, "> 0.9999"),
        ("given", 0.975, "0.975"),
        ("given", 1 - 0.8, "0.2"),
        ("percent", 0.95, "95%"),
        ("percent", 0.999971234, "> 99.9%"),
        ("size", 36.94, "36.9"),
        ("size", 0.0123, "0.012"),
    ],
)
def test_wording(kind, value, text):
    assert getattr(NUMBERS, kind)(value).replace("\u00a0", " ") == text


def test_what_is_printed_is_the_rounding_at_its_own_digits():
    draw = random.Random(1)
    for _ in range(2000):
        value, digits = draw.uniform(-1, 1) * 10 ** draw.uniform(-12, 12), draw.randint(2, 8)
        shown = read(Numbers(digits).num(value))
        assert shown == Decimal(value).quantize(shown)
        assert len(shown.as_tuple().digits) >= digits


def test_a_probability_is_never_printed_as_its_threshold():
    assert NUMBERS.prob(0.97503, against=0.975) == "0.97503"
    assert NUMBERS.prob(0.974996, against=0.975) == "0.974996"
    assert read(NUMBERS.prob(0.999995, against=0.99999)) > Decimal("0.99999")


def test_a_narrow_interval_keeps_its_ends_apart():
    assert NUMBERS.interval(1000.01, 1000.04) == "1000.01 to 1000.04"


def test_a_probability_stays_on_its_side_of_a_threshold():
    draw = random.Random(2)
    for _ in range(3000):
        threshold = round(draw.choice([draw.random(), 10 ** -draw.uniform(1, 6), 1 - 10 ** -draw.uniform(1, 6)]), 6)
        value = threshold + draw.choice([-1, 1]) * 10 ** -draw.uniform(1, 7.9)
        if not 1e-8 < value < 1:
            continue
        text = Numbers(draw.randint(2, 8)).prob(value, against=threshold)
        if text.startswith(">"):
            assert value >= read(text[2:]) >= Decimal(str(threshold))
        else:
            assert (read(text) > Decimal(str(threshold))) == (value > threshold)
            assert read(text) not in (0, 1, Decimal(str(threshold)))


def test_the_terminal_spells_the_same_digits():
    draw = random.Random(3)
    for _ in range(1000):
        text = NUMBERS.num(draw.uniform(-1, 1) * 10 ** draw.uniform(-12, 12))
        assert in_ascii(text).isascii()
        assert Decimal(in_ascii(text).replace(",", "")).as_tuple() == read(text).as_tuple()
    bounds = [NUMBERS.prob(0), NUMBERS.prob(1), NUMBERS.size(1e-9)]
    assert list(map(in_ascii, bounds)) == ["<1e-8", ">0.9999", "~0"]


def test_only_rounding_error_is_printed_as_zero():
    assert NUMBERS.located(-1e-17, -2, 2) == "0"
    assert read(NUMBERS.located(1e-17, 1e-30, 2)) == Decimal("1e-17")
    assert read(NUMBERS.located(1e-17, -1e-16, 1e-16)) == Decimal("1e-17")


def test_a_number_beyond_a_float_is_printed_from_its_log():
    assert read(NUMBERS.from_log(-1000)) == Decimal("5.076e-435")
