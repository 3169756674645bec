"""Writes priors.md from the declarations of the families and the structures: python docs/write_priors.py"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import sympy as sp

from borrowspec.distributions.families import FAMILIES
from borrowspec.distributions.family import Family
from borrowspec.expressions.scales import IDENTITY, LOG, LOGIT
from borrowspec.spec.document import flow
from borrowspec.spec.library import built_in, read_structure
from borrowspec.spec.schema import priors as schema
from borrowspec.spec.schema.base import Keys
from borrowspec.spec.schema.structure import StructureKeys
from borrowspec.spec.starters import inputs_for, likelihoods_of

PAGE = Path(__file__).with_name("priors.md")
_SUPPORTS = {IDENTITY: "any number", LOG: "positive", LOGIT: "0 to 1"}
_SIGNS = {"lower": "≥", "above": ">", "upper": "≤", "below": "<"}
_OPENING = """\
<!-- Written by write_priors.py. Change the declarations, then run it again. -->
# Priors

A prior is one [family](#families), one of the [other kinds](#other-kinds), or a [structure](#structures). It may stand
for the parameter, a component, a hyperparameter or a design prior. Its support must lie inside the range of what it
stands for; `truncate` cuts it to fit. Any argument may be an expression, and five families can be
[fitted to an expert's judgements](history.md#elicited-priors). To write a structure of your own, see
[the tutorial](structures.md)."""
_STRUCTURES = """\
A structure is a prior with named inputs. `borrowspec new NAME --likelihood binomial` starts a spec from one.

```yaml
prior:
  structure:
    use: robust_mixture
    with: {informative: {beta: {a: 35, b: 65}}, historical_weight: 0.8}
```

Give only the inputs of your likelihood. Whatever is defined for `normal` also serves `logistic`. Where an input is the
prior of a hyperparameter, it may carry a `threshold`, be `{point: VALUE}`, or be `{maximize: {lower: A, upper: B}}`.
[Validation](validation.md#structures-and-their-sources) says what each was checked against, and where it differs."""


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))


def _keys(model: type[Keys], keys: Iterable[str] = ()) -> str:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    return _table(["Key", "Meaning"], ([f"`{key}`", fields[key].description or ""] for key in keys or fields))


def _math(expression: sp.Expr) -> str:
    return f"$`{sp.latex(expression)}`$"


def _moment(expression: sp.Expr | None) -> str:
    if isinstance(expression, sp.Piecewise):
        value, condition = expression.args[0]
        return f"{_math(value)} if {_math(condition)}"
    return "by integration" if expression is None else "none" if expression is sp.nan else _math(expression)


def _forms(family: Family) -> str:
    return schema.ways_to_give(family).replace("{", "`{").replace("}", "}`")


def _family(family: Family) -> Iterator[str]:
    yield f"### {family.key}"
    yield f"```math\np(\\theta) = {sp.latex(family.density)}\n```"
    yield f"Mean: {_moment(family.mean)}. Variance: {_moment(family.variance)}."
    yield _table(["Key", "Meaning"], ([f"`{key}`", text] for key, text in schema.argument_keys(family).items()))
    rows = []
    for form in family.forms:
        values = form.parameters(*(sp.Symbol(rf"\mathtt{{{key}}}") for key in form.keys))
        equations = (_math(sp.Eq(*pair, evaluate=False)) for pair in zip(family.parameters, values, strict=True))
        rows.append([f"`{{{', '.join(form.keys)}}}`", ", ".join(equations)])
    yield _table(["Written with", "In the formula"], rows)


def _inputs(name: str, definition: StructureKeys) -> Iterator[list[str]]:
    reached = {likelihood: inputs_for(name, likelihood) for likelihood in likelihoods_of(definition)}
    for key, entry in (definition.inputs or {}).items():
        users = [likelihood for likelihood, keys in reached.items() if key in keys] or list(reached)
        bounds = [f"{_SIGNS[bound]} `{end.text}`" for bound, end in entry.bounds().items()]
        bounds += [f"`{word}`" for word in entry.choices or ()]
        yield [
            f"`{key}`" + " (a prior)" * (entry.kind == "prior"),
            entry.description or "",
            ", ".join(bounds),
            f"`{flow(definition.typed('inputs', key, 'default'))}`" if entry.default else "",
            "all" if len(users) == len(reached) else ", ".join(users),
        ]


def _structure(name: str, definition: StructureKeys) -> Iterator[str]:
    yield f"### {name}"
    yield textwrap.fill(f"**{definition.structure}.** {definition.description}", 120)
    yield f"Source: {definition.source}. Definition: [{name}.yaml](../specs/structures/{name}.yaml)."
    yield _table(["Input", "Meaning", "Range", "Default", "Likelihoods"], _inputs(name, definition))


def _blocks() -> Iterator[str]:
    yield from (_OPENING, "## Families")
    rows = (
        [f"[{key}](#{key})", _SUPPORTS.get(family.support, "`lower` to `upper`"), _forms(family)]
        for key, family in FAMILIES.items()
    )
    yield _table(["Family", "Support", "Arguments"], rows)
    for family in FAMILIES.values():
        yield from _family(family)
    others = [key for key in (*schema.KINDS, "maximize") if key not in FAMILIES]
    yield from ("## Other kinds", _keys(schema.PriorKeys, others))
    for key, model in (
        ("discrete", schema.DiscreteKeys),
        ("density", schema.DensityKeys),
        ("meta_analysis", schema.MetaAnalysisKeys),
        ("heterogeneity, with strata", schema.StrataKeys),
    ):
        yield from (f"### {key}", _keys(model))
    yield "## What a prior may also carry"
    yield _keys(schema.PriorKeys, [key for key in schema.PriorKeys.known() if key not in (*FAMILIES, *others)])
    yield from ("### link", _keys(schema.LinkKeys), "## Structures", _STRUCTURES)
    library = {name: read_structure(path) for name, path in built_in().items()}
    rows = (
        [f"[{name}](#{name})", definition.structure, ", ".join(likelihoods_of(definition))]
        for name, definition in library.items()
    )
    yield _table(["Structure", "Title", "Likelihoods"], rows)
    for name, definition in library.items():
        yield from _structure(name, definition)


def page() -> str:
    return "\n\n".join(_blocks()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
