"""Small specs, and what the report and the terminal say about them, for the tests that a sentence is true."""

import json
import re

import pytest
from typed_specs import command

import borrowspec
from borrowspec.presentation.report.document import Document


def normal(mean, sd):
    return {"normal": {"mean": mean, "sd": sd}}


def beta(a, b):
    return {"beta": {"a": a, "b": b}}


def robust(historical, protective, weight=0.7):
    history = {"role": "historical", "weight": weight, **historical}
    return {"components": {"history": history, "vague": {"role": "protective", **protective}}}


def arms(treatment, control):
    """Each is a likelihood and a prior."""
    named = {"treatment": treatment, "control": control}
    return {"arms": {name: {"likelihood": likelihood, "prior": prior} for name, (likelihood, prior) in named.items()}}


SIZED, UNSIZED, COUNTS = {"normal": {"sd": 4, "n": 16}}, {"normal": {"se": 1}}, {"binomial": {"n": 20}}

BORROWING = {
    "likelihood": SIZED,
    "prior": {"role": "historical", **normal(1, 1)},
    "alternatives": {"no_borrowing": {"prior": "flat"}},
    "success": ["P(theta > 0) > 0.975"],
}
"""The standard error is 1, so the posterior is N((1 + y) / 2, 1 / 2), and without borrowing N(y, 1)."""


def reported(folder, spec, sections=None, data=None):
    """The Markdown of these sections, on one line and with plain spaces."""
    path = borrowspec.load({"borrowspec": 1, **spec}, data=data).report(folder / "report.md", sections=sections)
    text = " ".join(path.read_text(encoding="utf-8").split())
    assert not re.search(r"\b(None|nan)\b(?! of the)", text)
    return text


def drawn_by(model, folder, sections=None):
    """Each figure of a model's report, after its key. None is saved."""
    found = []

    def keep(document, figure, caption, key=None):
        figure = figure() if callable(figure) else figure
        if figure is not None:
            found.append((key, figure))
        return ""

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Document, "figure", keep)
        model.report(folder / "report.md", sections=sections)
    return found


def figures_of(folder, spec, sections):
    """By their keys."""
    return dict(drawn_by(borrowspec.load({"borrowspec": 1, **spec}), folder, sections))


def printed(capsys, folder, name, *specs, data=None):
    """The output of a command on these specs, on one line."""
    arguments = [name]
    for number, spec in enumerate(specs):
        arguments.append(folder / f"spec-{number}.json")
        arguments[-1].write_text(json.dumps({"borrowspec": 1, **spec}), encoding="utf-8")
    if data:
        arguments += ["--data", folder / "data.json"]
        arguments[-1].write_text(json.dumps(data), encoding="utf-8")
    done = command(capsys, *arguments)
    assert done.status == 0, done.err
    return " ".join(done.out.split())


def diagnostics(spec, scenario=None):
    """The messages of the model or of one scenario, by their codes."""
    output = borrowspec.load({"borrowspec": 1, **spec}).analyze().to_dict()
    owner = output["results"][scenario] if scenario else output
    return {item["code"]: item["message"] for item in owner["diagnostics"]}
