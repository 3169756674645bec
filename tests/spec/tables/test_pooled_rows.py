"""A row that pools others is found by its name or its numbers, and a study that matches by chance is not."""

import numpy as np
import pytest
from table_specs import NORMAL, load, refusal, rows, saved

ESTIMATES = "study;estimate;se\nAlder;0,31;0,12\nBirch;0,52;0,2\nCedar;0,1;0,3\n"


def table(names, estimates, errors, decimals):
    studies = zip(names, estimates, errors, strict=True)
    lines = (f"{name},{y:.{decimals}f},{se:.{decimals}f}\n" for name, y, se in studies)
    return saved("study,estimate,se\n" + "".join(lines))


@pytest.mark.parametrize(
    "name",
    [
        "Gesamtschätzer",
        "Modell mit zufälligen Effekten",
        "Ensemble des essais",
        "Effets aléatoires",
        "Overall survival",
    ],
)
def test_a_summary_is_known_by_its_name(name):
    assert f"t.csv:5: column 'study' has '{name}'" in refusal(saved(ESTIMATES + f"{name};0,9;0,4\n"), NORMAL)


@pytest.mark.parametrize("name", ["ENSEMBLE", "Dogwood (overall survival)"])
def test_a_study_may_have_a_similar_name(name):
    assert len(rows(load(saved(ESTIMATES + f"{name};0,9;0,4\n"), NORMAL))) == 4


@pytest.mark.parametrize("pattern", ["Alder {}", "NCT0123{}", "ALDER-{}"])
def test_studies_whose_errors_have_one_digit_are_read(pattern):
    """About a third of such tables have a row that equals the mean of the others, up to rounding."""
    draw = np.random.default_rng(5)
    names = [pattern.format(1990 + i) for i in range(6)]
    for _ in range(15):
        errors = draw.uniform(0.01, 0.04, 6)
        assert len(rows(load(table(names, draw.normal(0.05, errors), errors, 2), NORMAL))) == 6


def test_the_same_rounding_hides_no_row_that_is_named_unlike_the_studies():
    draw = np.random.default_rng(5)
    names = [*(f"Alder {1990 + i}" for i in range(5)), "Mortality"]
    for _ in range(15):
        errors = draw.uniform(0.02, 0.05, 5)
        estimates, weights = draw.normal(0.05, errors), errors**-2
        name = table(names, [*estimates, np.average(estimates, weights=weights)], [*errors, weights.sum() ** -0.5], 2)
        assert "t.csv:7: column 'study' has 'Mortality', whose numbers pool" in refusal(name, NORMAL)


def test_a_random_effects_mean_of_two_studies():
    """Q is 8, so the between-study variance is 0.07 and the mean's error is the root of 0.08 / 2."""
    assert "t.csv:4: " in refusal(table(["Alder", "Birch", "Both"], [0.11, 0.51, 0.31], [0.1, 0.1, 0.2], 2), NORMAL)


def test_a_subgroup_of_one_study():
    content = "study,events,n\nAdults,3,51\nAlder 1990,3,51\nChildren,19,91\nBirch 1992,8,72\nCedar 1999,11,19\n"
    assert "t.csv:2: column 'study' has 'Adults'" in refusal(saved(content), exclude={"Children": "A subtotal"})
    assert len(rows(load(saved("study,events,n\nAlder 1990,3,51\nBirch 1992,3,51\nCedar 1999,11,19\n")))) == 3
