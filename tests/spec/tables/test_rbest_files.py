"""The files in rbest/ were written by write_mix_json of RBesT 1.9-0."""

import re
from pathlib import Path

import pytest
from scipy import stats

import borrowspec

FILES = Path(__file__).parent / "rbest"
BINOMIAL, POISSON, NORMAL = {"binomial": {"n": 20}}, {"poisson": {"exposure": 10}}, {"normal": {"sd": 40, "n": 9}}


def load(path, likelihood=BINOMIAL):
    return borrowspec.load({"borrowspec": 1, "likelihood": likelihood, "prior": {"rbest": str(path)}})


@pytest.mark.parametrize(
    ("name", "likelihood", "parts"),
    [
        ("beta", BINOMIAL, [(0.8, stats.beta(10, 2)), (0.2, stats.beta(1, 1))]),
        ("pretty", BINOMIAL, [(0.8, stats.beta(10, 2)), (0.2, stats.beta(1, 1))]),
        ("single", BINOMIAL, [(1, stats.beta(4, 16))]),
        ("low-digits", BINOMIAL, [(1 / 3, stats.beta(a, a + 1)) for a in (2, 4, 6)]),
        ("gamma", POISSON, [(0.3, stats.gamma(20, scale=1 / 4)), (0.7, stats.gamma(50, scale=1 / 10))]),
        ("normal", NORMAL, [(0.8, stats.norm(-50, 10)), (0.2, stats.norm(0, 88))]),
        ("no-sigma", NORMAL, [(1, stats.norm(0.5, 2))]),
    ],
)
def test_the_density_is_the_saved_one(name, likelihood, parts):
    points = parts[0][1].ppf([0.1, 0.5, 0.8])
    expected = sum(weight * part.cdf(points) for weight, part in parts)
    assert load(FILES / f"{name}.json", likelihood).prior.cdf(points) == pytest.approx(expected, abs=1e-12)


def test_a_fitted_mixture_has_the_summary_that_rbest_printed():
    prior = load(FILES / "em.json").analyze()["prior"]
    assert (prior["mean"], prior["sd"]) == pytest.approx((0.2492621976, 0.0971578297), abs=1e-8)


def test_components_that_share_a_name_stay_apart():
    components = load(FILES / "same-names.json").analyze()["prior"]["components"]
    weights = {name: component["weight"] for name, component in components.items()}
    assert weights == pytest.approx({"comp1": 0.72, "robust": 0.18, "robust_2": 0.1})


def test_layout_does_not_change_the_fingerprint(tmp_path):
    def fingerprint(name):
        (tmp_path / "m.json").write_bytes((FILES / name).read_bytes())
        return load(tmp_path / "m.json").fingerprint

    assert fingerprint("beta.json") == fingerprint("pretty.json") != fingerprint("single.json")


@pytest.mark.parametrize(
    ("name", "likelihood", "expected"),
    [
        ("beta", POISSON, "holds a beta mixture.*save a gamma one"),
        ("beta", NORMAL, "save a normal one"),
        ("normal", BINOMIAL, "save a beta one"),
        ("logit-link", BINOMIAL, "has the link 'logit'"),
        ("exponential", POISSON, "exponential likelihood"),
        ("multivariate", NORMAL, "multivariate"),
        ("predictive", BINOMIAL, "'betaBinomialMix'"),
        ("rounded-away", NORMAL, "'comp1' sd = 0.*rounded"),
        ("absent", NORMAL, "cannot read"),
    ],
)
def test_mixtures_that_do_not_fit(name, likelihood, expected):
    with pytest.raises(borrowspec.SpecError, match=f"^spec.prior.rbest: .*{expected}"):
        load(FILES / f"{name}.json", likelihood)


def test_a_prior_for_a_rate_of_response_is_no_prior_for_an_intercept():
    logistic = {"treatment": {"n": 9}, "control": {"n": 9}, "intercept": {"rbest": str(FILES / "beta.json")}}
    with pytest.raises(borrowspec.SpecError, match="save a normal one"):
        load(FILES / "no-sigma.json", {"logistic": logistic})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("]]}", "]", r"m.json:\d: this is not valid JSON"),
        ('"meta"', '"other"', "'meta' is missing"),
        ("[10,1]", '["exp(1)",1]', "'comp.1.0' is malformed"),
        ("[10,1]", "[NaN,1]", "is malformed"),
        ("[10,1]", "[1e999999,1]", "beyond the range"),
        ("[10,1]", "[10]", "a value for every component"),
        ('"a","b"', '"b","a"', "should have the rows w a b"),
        ("[0.8,0.2]", "[1.2,-0.2]", "negative weight"),
        ("[0.8,0.2]", "[0,0]", "none above 0"),
    ],
)
def test_malformed_files(tmp_path, old, new, expected):
    (tmp_path / "m.json").write_text((FILES / "beta.json").read_text().replace(old, new))
    with pytest.raises(borrowspec.SpecError, match=expected):
        load(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("sigma", "likelihood", "warns"),
    [
        ("[88]", {"sd": 40, "n": 9}, True),
        ("88", {"sd": 87, "n": 9}, True),
        ("[0.00002]", {"sd": 0.00004, "n": 9}, True),
        ("[88]", {"sd": 88, "n": 9}, False),
        ("[0.0333]", {"sd": "1/30", "n": 9}, False),
        ("[88]", {"se": 4}, False),
        ('["NA"]', {"sd": 40, "n": 9}, False),
        ("null", {"sd": 40, "n": 9}, False),
    ],
)
def test_a_sigma_other_than_the_likelihoods_sd_gives_a_warning(sigma, likelihood, warns, tmp_path):
    path = tmp_path / "prior.json"
    path.write_text((FILES / "normal.json").read_text().replace('"sigma":[88]', f'"sigma":{sigma}'))
    inputs = {"informative": {"rbest": str(path)}, "historical_weight": 0.8, "unit_sd": 88}
    prior = {"structure": {"use": "robust_mixture", "with": inputs}}
    output = borrowspec.load({"borrowspec": 1, "likelihood": {"normal": likelihood}, "prior": prior}).analyze()
    messages = [note["message"] for note in output["diagnostics"] if note["code"] == "rbest_sigma_differs"]
    assert len(messages) == warns
    stated = [float(re.search(r"the likelihood's sd is (\S+)\. ", message)[1]) for message in messages]
    assert all(sd == likelihood["sd"] for sd in stated)
