"""Built-in structures against numbers from their authors' software. docs/validation.md names the sources."""

import numpy as np
import pytest
from scipy import special, stats

import borrowspec

BINOMIAL, NORMAL = {"binomial": {"n": 40}}, {"normal": {"sd": 5, "n": 25}}
VIGNETTE_PRIOR = {
    "components": {
        "first": {"weight": 0.530831, "beta": {"a": 50.769450, "b": 89.281035}},
        "second": {"beta": {"a": 9.059985, "b": 15.747092}},
    }
}


def load(likelihood, name, **inputs):
    prior = {"structure": {"use": name, "with": inputs}}
    return borrowspec.load({"borrowspec": 1, "likelihood": likelihood, "prior": prior})


def components(model, data):
    return model.analyze(data)["results"]["observed"]["components"]


def protective_weight(likelihood, data, **inputs):
    return components(load(likelihood, "self_adapting_mixture", **inputs), data)["protective"]["prior_weight"]


@pytest.mark.parametrize(("odds", "printed"), [({}, 0.7588881), ({"prior_odds": "3/7"}, 0.5742702)])
def test_the_self_adapting_weights_of_the_samprior_vignette(odds, printed):
    found = protective_weight(BINOMIAL, {"events": 10, "n": 35}, informative=VIGNETTE_PRIOR, difference=0.2, **odds)
    assert 1 - found == pytest.approx(printed, abs=1e-6)


# What SAM_weight returns. In the last two, the lower rival would be negative.
SAM_WEIGHTS = [
    ("normal", {"estimate": 1.1, "n": 25}, {"centre": 2, "difference": 1.5}, 0.443986109455),
    ("poisson", {"events": 14, "exposure": 15}, {"centre": 0.8, "difference": 0.2}, 0.469037240069),
    ("poisson", {"events": 0, "exposure": 15}, {"centre": 0.1, "difference": 0.15, "rate_low": 0.25}, 0.904650535101),
    ("binomial", {"events": 1, "n": 30}, {"centre": 0.1, "difference": 0.15, "p_low": 0.01}, 0.386651357242),
]


@pytest.mark.parametrize(("key", "data", "inputs", "weight"), SAM_WEIGHTS)
@pytest.mark.parametrize("odds", [1, 0.25])
def test_the_self_adapting_weights_of_samprior(key, data, inputs, weight, odds):
    likelihood = {key: (BINOMIAL | NORMAL | {"poisson": {"exposure": 15}})[key]}
    found = protective_weight(likelihood, data, informative={"beta": {"a": 2, "b": 9}}, prior_odds=odds, **inputs)
    assert (1 - found) / found == pytest.approx(odds * weight / (1 - weight), rel=1e-9)


def test_the_multisource_weights_of_basket():
    sources = {"events_1": 18, "n_1": 60, "events_2": 17, "n_2": 40}
    model = load(BINOMIAL, "multisource_exchangeability", initial_a=0.5, initial_b=0.5, **sources)
    found = {name: part["posterior_weight"] for name, part in components(model, {"events": 16, "n": 30}).items()}
    expected = {"both": 0.39802039984, "first": 0.06815388891, "second": 0.41527809982, "neither": 0.11854761142}
    assert found == pytest.approx(expected, abs=1e-9)


def elastic_share(statistic, larger_size, intercept, slope, least=0.01):
    return max(special.expit(-intercept - slope * np.log(statistic * larger_size**-0.25)), least)


@pytest.mark.parametrize("seed", range(4))
def test_the_elastic_prior_for_a_probability_at_every_outcome(seed):
    random = np.random.default_rng(seed)
    history, size = (100, 40) if seed % 2 else (31, 60)
    past, intercept, slope = int(random.integers(5, 25)), random.uniform(-3, 10), random.uniform(1, 30)
    model = load({"binomial": {"n": size}}, "elastic", intercept=intercept, slope=slope, events=past, n=history)
    for events in range(size + 1):
        table = [[past, history - past], [events, size - events]]
        statistic = max(stats.chi2_contingency(table, correction=False).statistic, 1e-300)
        share = elastic_share(statistic, max(history, size), intercept, slope)
        mean = (share * (1 + past) + events) / (share * (2 + history) + size)
        assert model.posterior(events=events).mean() == pytest.approx(mean, abs=1e-10)


@pytest.mark.parametrize(
    ("likelihood", "inputs", "larger_size"),
    [
        (NORMAL, {"n": 50}, 50),
        (NORMAL, {"n": 9}, 25),
        (NORMAL, {"n": 50, "least_share": 0}, 50),
        ({"normal": {"se": 1}}, {"n": 50, "current_n": 81}, 81),
    ],
)
def test_the_elastic_prior_for_a_mean(likelihood, inputs, larger_size):
    model = load(likelihood, "elastic", intercept=3, slope=6, estimate=2, se=0.7, **inputs)
    for estimate in (-9, 0, 2.1, 4.5):
        statistic = abs(estimate - 2) / np.hypot(1, 0.7)
        precision = elastic_share(statistic, larger_size, 3, 6, inputs.get("least_share", 0.01)) / 0.7**2
        mean = (2 * precision + estimate) / (precision + 1)
        assert model.posterior(estimate=estimate).mean() == pytest.approx(mean, abs=1e-10)


def test_the_upgrade_step_gives_the_shares_of_the_unscaled_statistic():
    with pytest.raises(borrowspec.SpecError, match=r"needs the input 'n'.*add slope \* log\(max\(n, "):
        load(NORMAL, "elastic", intercept=-2, slope=1.5, estimate=2, se=0.7)
    model = load(NORMAL, "elastic", intercept="-2 + 1.5 * log(50) / 4", slope=1.5, estimate=2, se=0.7, n=50)
    precision = special.expit(2 - 1.5 * np.log(2.4 / np.hypot(1, 0.7))) / 0.7**2
    assert model.posterior(estimate=-0.4).var() == pytest.approx(1 / (1 + precision))


def test_the_robust_prior_for_a_rate_can_be_that_of_robustify():
    # robustify(prior, weight, mean = 2, n = 5) adds mixgamma(c(1, 2, 5), param = "mn"), which is Gamma(10, 5).
    inputs = {"informative": {"gamma": {"shape": 9, "rate": 3}}, "historical_weight": 0}
    prior = load({"poisson": {"exposure": 10}}, "robust_mixture", centre=2, protective_events="2 * 5", **inputs).prior
    assert prior.cdf([1, 3]) == pytest.approx(stats.gamma.cdf([1, 3], 10, scale=1 / 5))


@pytest.mark.parametrize("slope", [30, 45, 60, 200])
def test_a_steep_elastic_function_does_not_overflow_in_a_large_trial(slope):
    model = load({"binomial": {"n": 500}}, "elastic", intercept=10, slope=slope, events=800, n=2000)
    for events in (150, 190, 199, 215, 220, 223, 400):
        statistic = stats.chi2_contingency([[800, 1200], [events, 500 - events]], correction=False).statistic
        share = elastic_share(statistic, 2000, 10, slope)
        assert model.posterior(events=events).mean() == pytest.approx((share * 801 + events) / (share * 2002 + 500))


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_steep_elastic_function_is_the_same_in_any_unit(unit):
    inputs = {"intercept": 10, "slope": 60, "estimate": 0, "se": unit, "n": 25}
    model = load({"normal": {"sd": 5 * unit, "n": 25}}, "elastic", **inputs)
    for estimate in (1, 2.7, 9):
        share = elastic_share(estimate / 2**0.5, 25, 10, 60)
        assert model.posterior(estimate=estimate * unit).mean() == pytest.approx(unit * estimate / (1 + share))
