"""A likelihood that is declared in one file gets every command, with numbers that agree with brute force."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import borrowspec

SUBJECTS, RELAPSES = 12, 7
LIKELIHOOD = {"overdispersed": {"subjects": SUBJECTS}}
HISTORICAL, VAGUE = {"gamma": {"shape": 16, "rate": 20}}, {"log_normal": {"mean": 0, "sd": 1}}
ONE_ARM = {
    "borrowspec": 1,
    "likelihood": LIKELIHOOD,
    "prior": {
        "components": {
            "historical": {"weight": 0.7, "role": "historical", **HISTORICAL},
            "vague": {"role": "protective", **VAGUE},
        }
    },
    "success": "P(theta < 1) > 0.9",
    "scenarios": {"few": {"relapses": RELAPSES}},
    "design": {"truth": {"theta": [0.5, 1]}, "metrics": ["success", "bias"]},
}
TWO_ARMS = {
    "borrowspec": 1,
    "parameter": {"contrast": "ratio"},
    "arms": {
        "treatment": {"likelihood": LIKELIHOOD, "prior": VAGUE},
        "control": {"likelihood": LIKELIHOOD, "prior": HISTORICAL},
    },
    "success": "P(theta < 1) > 0.9",
    "scenarios": {"few": {"treatment": {"relapses": 4}, "control": {"relapses": 13}}},
    "design": {"truth": {"theta": [0.4], "control": [0.9]}, "metrics": ["success"]},
}

# The midpoint rule in the log of the mean. No point lies at 0, so each is on one side of theta = 1.
STEP = 0.002
THETA = np.exp(STEP * (np.arange(-5000, 4000) + 0.5))
HISTORICAL_MASS = stats.gamma(16, scale=1 / 20).pdf(THETA) * THETA * STEP
VAGUE_MASS = stats.lognorm(1).pdf(THETA) * THETA * STEP
PRIOR_MASS = 0.7 * HISTORICAL_MASS + 0.3 * VAGUE_MASS
COUNTS = np.arange(70)
GRID_ERROR = 1e-5


def chance(relapses, theta, subjects=SUBJECTS):
    return stats.nbinom.pmf(relapses, 2 * subjects, 2 / (2 + theta))


def posteriors(prior_mass):
    """The probability of each point of the grid, with a row for each count."""
    joint = prior_mass * chance(COUNTS[:, None], THETA)
    return joint / joint.sum(1, keepdims=True)


def ratio_below_one():
    """Its posterior probability, with a row for each count on treatment and a column for each on control."""
    treatment = posteriors(VAGUE_MASS)
    return (treatment.cumsum(1) - treatment / 2) @ posteriors(HISTORICAL_MASS).T


@pytest.mark.usefixtures("overdispersed")
class TestEveryCommand:
    def test_analyze(self):
        result = borrowspec.load(ONE_ARM).analyze()["results"]["few"]
        posterior = posteriors(PRIOR_MASS)[RELAPSES]
        mean = posterior @ THETA
        likelihood = chance(RELAPSES, THETA)
        assert result["posterior"]["mean"] == approx(mean)
        assert result["posterior"]["sd"] == approx(np.sqrt(posterior @ (THETA - mean) ** 2))
        assert result["criteria"][0]["probability"] == approx(posterior[THETA < 1].sum(), abs=GRID_ERROR)
        assert result["log_predictive"] == approx(np.log(PRIOR_MASS @ likelihood))
        weight = 0.7 * (HISTORICAL_MASS @ likelihood) / (PRIOR_MASS @ likelihood)
        assert result["components"]["historical"]["posterior_weight"] == approx(weight)

    def test_arrays_of_data(self):
        posterior = borrowspec.load(ONE_ARM).posterior(relapses=[0, 5, 30])
        assert posterior.mean() == approx(posteriors(PRIOR_MASS)[[0, 5, 30]] @ THETA)

    def test_design(self):
        by_count = posteriors(PRIOR_MASS)
        succeeds = by_count[:, THETA < 1].sum(1) > 0.9
        for truth, point in zip((0.5, 1), borrowspec.load(ONE_ARM).design()["points"], strict=True):
            assert point["success"] == approx(chance(COUNTS, truth) @ succeeds)
            assert point["bias"] == approx(chance(COUNTS, truth) @ by_count @ THETA - truth, abs=1e-7)

    def test_two_arms(self):
        model = borrowspec.load(TWO_ARMS)
        below_one = ratio_below_one()
        assert model.analyze()["results"]["few"]["criteria"][0]["probability"] == approx(
            below_one[4, 13], abs=GRID_ERROR
        )
        power = chance(COUNTS, 0.4 * 0.9) @ (below_one > 0.9) @ chance(COUNTS, 0.9)
        assert model.design()["points"][0]["success"] == approx(power)

    def test_meta_analysis(self):
        studies = [{"study": "A", "relapses": 19, "subjects": 21}, {"study": "B", "relapses": 17, "subjects": 33}]
        prior = {"studies": studies, "mean": {"normal": {"mean": 0, "sd": 2}}, "heterogeneity": {"point": 0.3}}
        model = borrowspec.load({"borrowspec": 1, "likelihood": LIKELIHOOD, "prior": {"meta_analysis": prior}})
        logs = np.linspace(-6, 4, 501)
        around_mean = stats.norm.pdf(logs, logs[:, None], 0.3)
        of_mean = stats.norm.pdf(logs, 0, 2)
        for study in studies:
            of_mean *= around_mean @ chance(study["relapses"], np.exp(logs), study["subjects"])
        joint = (of_mean @ around_mean) * chance(RELAPSES, np.exp(logs))
        assert model.posterior(relapses=RELAPSES).mean() == approx(joint @ np.exp(logs) / joint.sum())

    @pytest.mark.parametrize("spec", [ONE_ARM, TWO_ARMS], ids=["one arm", "two arms"])
    def test_audit(self, spec):
        assert borrowspec.load(spec).audit()["passed"]

    def test_report(self, tmp_path):
        text = borrowspec.load(ONE_ARM).report(tmp_path / "report.md").read_text("utf-8")
        assert "an overdispersed count of relapses" in text
        assert "NegBin" in text
        assert f"{posteriors(PRIOR_MASS)[RELAPSES] @ THETA:.4f}" in text
        assert not [word for word in ("Poisson", "binomial", "exposure", "patient") if word in text]

    @pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
    def test_export_to_r(self, tmp_path):
        borrowspec.load(ONE_ARM).export("r", tmp_path / "script.R")
        done = subprocess.run(["Rscript", "script.R"], cwd=tmp_path, capture_output=True, text=True, check=True)
        printed = dict(line.rsplit(maxsplit=1) for line in done.stdout.splitlines())
        posterior = posteriors(PRIOR_MASS)[RELAPSES]
        assert float(printed["results.few.posterior.mean"]) == approx(posterior @ THETA)
        assert float(printed["results.few.criteria.0.probability"]) == approx(
            posterior[THETA < 1].sum(), abs=GRID_ERROR
        )


def test_its_entry_in_the_list_is_all_that_it_needs():
    """Without the fixture: the entry is made before anything else is imported, as it would be in the product."""
    program = f"""
from borrowspec.likelihoods import LIKELIHOODS
from relapses import OVERDISPERSED
LIKELIHOODS[OVERDISPERSED.key] = OVERDISPERSED
import borrowspec
print(borrowspec.load({ONE_ARM!r}).posterior(relapses={RELAPSES}).mean())
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, capture_output=True, check=True)
    assert json.loads(done.stdout) == approx(posteriors(PRIOR_MASS)[RELAPSES] @ THETA)
