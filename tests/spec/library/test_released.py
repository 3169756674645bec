"""Specs signed with the first release keep their fingerprints and numbers, unless their structure was corrected."""

import shutil

import pytest
from typed_specs import saved

import borrowspec
from borrowspec.spec import library

LIKELIHOODS = {"normal": {"sd": 5, "n": 25}, "binomial": {"n": 30}, "poisson": {"exposure": 15}}
DATA = {"normal": {"estimate": 0.9}, "binomial": {"events": 12}, "poisson": {"events": 16}}
HISTORY = {
    "normal": {"estimate": 2, "se": 0.7},
    "binomial": {"events": 18, "n": 60},
    "poisson": {"events": 20, "exposure": 25},
}
INFORMATIVE = {
    "normal": {"normal": {"mean": 2, "sd": 0.7}},
    "binomial": {"beta": {"a": 12, "b": 28}},
    "poisson": {"gamma": {"shape": 20, "rate": 25}},
}
INITIAL = {
    "normal": {"initial_mean": 1, "initial_sd": 6},
    "binomial": {},
    "poisson": {"initial_shape": 2, "initial_rate": 1.5},
}
# The start of the fingerprint and the posterior mean, as the first release gave them.
RELEASED = {
    ("commensurate", "normal"): ("485e434d60b070fe", 1.532183908),
    ("commensurate", "binomial"): ("3458835c08bd2041", 0.370810680),
    ("commensurate", "poisson"): ("7235898a459e6cfe", 1.014959943),
    ("empirical_bayes_power_prior", "normal"): ("73e98fdee1881c78", 1.638255034),
    ("empirical_bayes_power_prior", "binomial"): ("9af55daf3a600162", 0.340559603),
    ("empirical_bayes_power_prior", "poisson"): ("71460c49438c92ff", 0.912500000),
    ("enthusiastic", "normal"): ("32047b3faa372acf", 0.460160606),
    ("enthusiastic", "binomial"): ("98dc3858a33788e5", 0.410872559),
    ("enthusiastic", "poisson"): ("48a6d5b717e2a0b4", 0.888086010),
    ("finite_spike", "normal"): ("f82e500cc8f90477", 1.426001553),
    ("finite_spike", "binomial"): ("dc962e2836dfd235", 0.370334808),
    ("finite_spike", "poisson"): ("bd6a0cf4b442fb88", 0.987021991),
    ("multisource_exchangeability", "normal"): ("617b1e1c3181fb52", 1.714297354),
    ("multisource_exchangeability", "binomial"): ("63181aacce9b615f", 0.331153736),
    ("multisource_exchangeability", "poisson"): ("fef70add76cd8eb2", 0.908977160),
    ("normalized_power_prior", "normal"): ("0db65108df587a66", 1.432452622),
    ("normalized_power_prior", "binomial"): ("30c560424b7f0200", 0.357837726),
    ("normalized_power_prior", "poisson"): ("beb27b8b6a5ec95d", 0.967783663),
    ("power_prior", "normal"): ("bbfbe15c5f152d9d", 1.394382022),
    ("power_prior", "binomial"): ("4316bd4dbf34d008", 0.360714286),
    ("power_prior", "poisson"): ("854466cfa3e67897", 0.980000000),
    ("robust_mixture", "normal"): ("bdafaae23b995a0d", 1.547247528),
    ("robust_mixture", "binomial"): ("9a220b585d6be9b1", 0.352909943),
    ("robust_mixture", "poisson"): ("c36f81e12967a9bb", 0.922120959),
    ("sceptical", "normal"): ("08a93fdf4d2b58df", 0.215805388),
    ("sceptical", "binomial"): ("d430bb5e5d7430ed", 0.351460326),
    ("sceptical", "poisson"): ("b1970ce8cf7f5fc5", 0.723266085),
    ("self_adapting_mixture", "normal"): ("03ecfcde0a933721", 1.436108472),
    ("self_adapting_mixture", "binomial"): ("9aed9fa8abff4027", 0.369882898),
    ("self_adapting_mixture", "poisson"): ("a971873de6dea8f6", 0.959458584),
    ("spike_and_slab", "normal"): ("f08e0f2a8ffa04de", 1.564434905),
    ("spike_and_slab", "binomial"): ("f37359f31a5fdeb9", 0.361539752),
    ("spike_and_slab", "poisson"): ("f10277539dd409c4", 0.972052344),
}


def inputs_of(name, likelihood):
    history, informative, precision = HISTORY[likelihood], INFORMATIVE[likelihood], {"point": 4}
    sources = {f"{key}_{i}": value for key, value in history.items() for i in (1, 2)}
    spike = {"historical": informative, "spike_weight": 0.3}
    return {
        "commensurate": {"historical": informative, "precision": precision},
        "empirical_bayes_power_prior": history,
        "enthusiastic": {"no_effect": 0.2, "hoped_for": 0.45},
        "finite_spike": spike | {"spike_precision": 50, "slab_lower": 0.1, "slab_upper": 2},
        "multisource_exchangeability": sources | INITIAL[likelihood],
        "normalized_power_prior": history,
        "power_prior": history | {"power": 0.4},
        "robust_mixture": {"informative": informative, "historical_weight": 0.7},
        "sceptical": {"no_effect": 0.2, "hoped_for": 0.45},
        "self_adapting_mixture": {"informative": informative, "difference": 0.15},
        "spike_and_slab": spike | {"precision": precision},
    }[name]


def load(name, likelihood, **more):
    prior = {"structure": {"use": name, "with": inputs_of(name, likelihood) | more}}
    return borrowspec.load({"borrowspec": 1, "likelihood": {likelihood: LIKELIHOODS[likelihood]}, "prior": prior})


@pytest.mark.parametrize(("name", "likelihood"), RELEASED)
def test_a_structure_keeps_its_fingerprint_and_numbers(name, likelihood):
    fingerprint, mean = RELEASED[name, likelihood]
    model = load(name, likelihood)
    assert model.fingerprint.startswith(fingerprint)
    assert model.posterior(**DATA[likelihood]).mean() == pytest.approx(mean, abs=1e-7)


@pytest.mark.parametrize(
    ("old", "new", "given", "holds"),
    [
        ("log(prior_odds) - max", "log(prior_odds * prior_odds) - max", {}, True),
        ("log(prior_odds) - max", "log(prior_odds * prior_odds) - max", {"prior_odds": 3}, False),
        ("log(prior_odds) - max", "prior_odds - max", {}, False),
        ("the data, default: 1", "the data, default: 2", {}, False),
    ],
)
def test_a_later_input_leaves_the_fingerprint_only_if_it_leaves_the_numbers(
    old, new, given, holds, tmp_path, monkeypatch
):
    before = load("self_adapting_mixture", "binomial", **given)
    folder = shutil.copytree(library.EXAMPLES / "structures", tmp_path / "structures")
    text = (folder / "self_adapting_mixture.yaml").read_text("utf-8")
    saved(folder, text.replace(old, new), "self_adapting_mixture.yaml")
    monkeypatch.setattr(library, "EXAMPLES", tmp_path)
    after = load("self_adapting_mixture", "binomial", **given)
    assert (after.fingerprint == before.fingerprint) == holds
    assert (after.posterior(events=12).mean() == pytest.approx(before.posterior(events=12).mean())) == holds
