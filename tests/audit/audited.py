"""Small specs for the audit's tests."""

from pathlib import Path
from unittest import mock

from ruamel.yaml import YAML

import borrowspec
from borrowspec.audit import recomputation
from borrowspec.audit.paths import dotted, lookup
from borrowspec.expressions.environment import quiet
from borrowspec.results.serialise import to_json

SPECS = Path(__file__).parents[2] / "specs"

NORMAL = "likelihood: {normal: {sd: 4, n: 16}}\nscenarios: {near: {estimate: 1.3}, far: {estimate: -6}}\n"
BINOMIAL = "likelihood: {binomial: {n: 30}}\nscenarios: {near: {events: 9}, none: {events: 0}}\n"
POISSON = "likelihood: {poisson: {exposure: 12}}\nscenarios: {near: {events: 9}, none: {events: 0}}\n"

PRESSURE = """
constants: {w: 0.8}
likelihood: {normal: {se: 2}}
prior:
  components:
    strong: {role: historical, weight: w, normal: {mean: 10, variance: 1}}
    weak: {role: protective, normal: {mean: 10, variance: 25}}
probabilities: {large: theta > 12}
success: [P(theta > 9) > 0.9]
scenarios: {moderate: {estimate: 13}, "v1.2": {estimate: -4}}
"""


def load(text):
    return borrowspec.load({"borrowspec": 1, **YAML(typ="safe").load(text)})


def differing(findings):
    return [item["quantity"] for item in findings["recomputed"] if item["verdict"] != "agrees"]


def failed(findings):
    return [item["name"] for item in findings["identities"] if item["verdict"] == "failed"]


def agreeing(findings):
    return {item["quantity"] for item in findings["recomputed"] if item["verdict"] == "agrees"}


def output_of(model):
    return model.analyze().to_dict() | ({"design": model.design().to_dict()} if model.plan.main.design else {})


def verdicts(model, output, only=""):
    """What the audit finds for each quantity of this output whose path starts with `only`."""
    everything = recomputation.claimed

    def wanted(node, path=()):
        return ((at, value) for at, value in everything(node, path) if dotted(at).startswith(only))

    with mock.patch.object(recomputation, "claimed", wanted):
        found = quiet(recomputation.recompute)(model.plan, output)
    return {item["quantity"]: item for item in to_json(found.recomputed + found.not_checked)}


def planted(model, quantity, value):
    """The findings for a quantity, after it is replaced in the output."""
    output = output_of(model)
    *parent, key = (int(key) if key.isdigit() else key for key in quantity.split("."))
    lookup(output, parent)[key] = value
    return verdicts(model, output, quantity)
