"""The covariate-adjusted logistic model, against a plain sum over every coefficient."""

from dataclasses import replace

import numpy as np
import pytest
from audit.audited import differing, load, verdicts
from scipy import special, stats

from borrowspec.inference import arms

RANDOM = np.random.default_rng(3)
TREATED, AGE = np.arange(40) % 2, RANDOM.integers(-2, 3, 40)
OUTCOME = (RANDOM.random(40) < special.expit(-0.5 + TREATED + 0.6 * AGE)).astype(int)
NORMAL = "{normal: {mean: 0, sd: 1}}"
MEAN = "results.a.posterior.mean"


def adjusted(folder, **covariates):
    columns = {"treatment": TREATED, "outcome": OUTCOME, "age": AGE, "old": AGE > 0, "early": np.arange(40) < 15}
    path = folder / "patients.csv"
    np.savetxt(path, np.column_stack(list(columns.values())), "%d", ",", header=",".join(columns), comments="")
    return with_table(path, covariates)


def with_table(path, covariates):
    priors = ", ".join(f"{name}: {prior}" for name, prior in covariates.items())
    return load(f"""
likelihood:
  logistic: {{treatment: {{n: 20}}, control: {{n: 20}}, intercept: {NORMAL}, covariates: {{{priors}}}}}
prior: {NORMAL}
success: [P(theta > 1) > 0.9]
scenarios: {{a: {{patients: '{path.as_posix()}'}}}}
""")


def summed(slopes, masses):
    """The posterior mean and the log predictive, where the slope takes these values with these prior masses."""
    x = np.linspace(-6, 6, 81)
    eta = x[:, None, None, None] * TREATED + x[:, None, None] + slopes[:, None] * AGE
    likelihood = np.exp(special.log_expit((2 * OUTCOME - 1) * eta).sum(-1))
    normal = stats.norm.pdf(x) * 0.15
    joint = normal * (likelihood @ masses @ normal)
    return joint @ x / joint.sum(), np.log(joint.sum())


EVEN = np.linspace(-4, 4, 55)
NODES, WEIGHTS = special.roots_sh_legendre(20)


@pytest.mark.parametrize(
    ("prior", "slopes", "masses"),
    [
        (NORMAL, EVEN, stats.norm.pdf(EVEN) * 8 / 54),
        ("{uniform: {lower: 0, upper: 1}}", NODES, WEIGHTS),
        (
            f"{{components: {{none: {{weight: 0.3, point: 0}}, some: {NORMAL}}}}}",
            np.append(EVEN, 0),
            np.append(0.7 * stats.norm.pdf(EVEN) * 8 / 54, 0.3),
        ),
    ],
    ids=["normal", "bounded", "spike"],
)
def test_the_recomputed_posterior_matches_a_plain_sum(tmp_path, prior, slopes, masses):
    findings = adjusted(tmp_path, age=prior).audit().to_dict()
    recomputed = {own["quantity"]: own["recomputed"] for own in findings["recomputed"]}
    mean, log_predictive = summed(slopes, masses)
    assert recomputed[MEAN] == pytest.approx(mean, abs=2e-5)
    assert recomputed["results.a.log_predictive"] == pytest.approx(log_predictive, abs=5e-4)
    assert differing(findings) == []


def test_a_fault_in_the_adjusted_likelihood_is_caught(tmp_path, monkeypatch):
    right = arms.lattices

    def faulty(joint_of, patients, *rest):
        age, old = patients.covariates
        return right(joint_of, replace(patients, covariates=(tuple(1.1 * years for years in age), old)), *rest)

    model = adjusted(tmp_path, age=NORMAL, old=NORMAL)
    monkeypatch.setattr(arms, "lattices", faulty)
    assert "results.a.criteria.0.probability" in differing(model.audit().to_dict())


@pytest.mark.parametrize(
    ("count", "prior", "is_separated"),
    [
        (15, "{normal: {mean: 0, sd: 0.3}}", False),
        (2, "{laplace: {location: 0, scale: 1}}", False),
        (2, "{cauchy: {location: 0, scale: 2.5}}", True),
    ],
    ids=["the most covariates", "kinks", "a heavy tail under separation"],
)
def test_the_mean_is_confirmed_and_an_error_in_a_probability_is_found(tmp_path, count, prior, is_separated):
    columns = np.random.default_rng(count).integers(0, 2, (count, 40))
    if is_separated:
        columns[0] *= OUTCOME
    path, names = tmp_path / "patients.csv", [f"c{i}" for i in range(count)]
    header = ",".join(["treatment", "outcome", *names])
    np.savetxt(path, np.column_stack([TREATED, OUTCOME, *columns]), "%d", ",", header=header, comments="")
    model = with_table(path, dict.fromkeys(names, prior))
    posterior = model.posterior(patients=path)
    reported = {"posterior": {"mean": float(posterior.mean())}, "criteria": [{"probability": posterior.sf(1) + 8e-4}]}
    found = verdicts(model, {"results": {"a": reported}})
    assert [item.get("verdict") for item in found.values()] == ["agrees", "differs"]
