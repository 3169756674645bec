"""An amendment as a document to be signed."""

from dataclasses import dataclass
from pathlib import Path

from borrowspec.expressions.environment import quiet
from borrowspec.presentation.amendments import Amendment
from borrowspec.presentation.amendments.measurements import WORST_CASE
from borrowspec.presentation.amendments.tables import SECTIONS, Comparison, EffectCells, comparisons
from borrowspec.presentation.numbers import Numbers
from borrowspec.presentation.report.markup import printable
from borrowspec.presentation.report.options import Options
from borrowspec.presentation.report.sections.amendments import history_table
from borrowspec.presentation.report.writing import details_of, write_document
from borrowspec.presentation.tables.glance import Glance, chance_cell
from borrowspec.presentation.tables.table import Table
from borrowspec.presentation.words import capital, label
from borrowspec.results.design import DesignResult
from borrowspec.spec.approvals import Revision, Signatory

_TITLES = ("Before", "After")
_BLANK_ROWS = (Signatory("", ""),) * 2
"""For a spec that names no signatory."""
_LONGEST_TRUTH = 34
"""In characters. Longer ones are listed once, and then go by their numbers."""


@dataclass(frozen=True)
class _EffectsTable:
    comparison: Comparison
    table: Table


def _changes(amendment: Amendment) -> Table:
    rows = []
    for change in amendment.changes:
        if change.old or change.new:
            rows.append([capital(change.subject), change.old or "(none)", change.new or "(removed)"])
    return Table(["Setting", *_TITLES], rows)


def _reversals(amendment: Amendment) -> Table:
    rows = []
    for each in amendment.reversals:
        rows.append([label(each.subject), label(each.alternative or ""), each.old, each.new])
    return Table(["Data", "Alternative", *_TITLES], rows).without_empty_columns()


def _numbered_truths(amendment: Amendment, cells: EffectCells) -> dict[str, str]:
    """A short name for each truth at which anything changes; none, if all are short as they are."""
    changed = (effect for effect in amendment.effects if effect.changed and effect.measurement.truth)
    truths = list(dict.fromkeys(map(cells.subject, changed)))
    if max(map(len, truths), default=0) <= _LONGEST_TRUTH:
        return {}
    return {truth: f"Truth\u00a0{number}" for number, truth in enumerate(truths, 1)}


def _effects_table(comparison: Comparison, cells: EffectCells, truths: dict[str, str]) -> _EffectsTable:
    table = cells.table(comparison, _TITLES)
    rows = [[truths.get(subject) or label(subject), *rest] for subject, *rest in table.rows]
    return _EffectsTable(comparison, Table(table.header, rows))


def _worst_case(amendment: Amendment, cells: EffectCells) -> list[str]:
    """The main model's type I error before and after, if both specs have it."""
    found = {each.quantity: each for each in amendment.effects if not each.alternative and each.subject == WORST_CASE}
    error, rising = found.get("type I error"), found.get("still rising at an end")
    if not error or not rising or error.old is None or error.new is None:
        return []
    sides = zip(cells.values(error), (rising.old, rising.new), strict=True)
    return [f"at least {value}" if is_rising else value for value, is_rising in sides]


def _listed_errors(amendment: Amendment, numbers: Numbers) -> list[str]:
    """The main model's largest type I error at its own truths, before and after, if both specs have one."""
    errors = []
    for version in (amendment.old, amendment.new):
        design = version.design_results if amendment.changes and version.plan.main.design else None
        if isinstance(design, DesignResult):
            errors.append(Glance([version.trial], [design.main], numbers).listed_error)
    cells: list[str] = [chance_cell(error, numbers) for error in errors if error is not None]
    return cells if len(cells) == 2 else []


def _other_predecessor(recorded: list[Revision], fingerprint: str) -> Revision | None:
    """The first new entry of the history that names the plan that it replaces, if none names this one."""
    naming = [revision for revision in recorded if revision.replaces]
    is_named = any(fingerprint.startswith(revision.replaces) for revision in naming)
    return naming[0] if naming and not is_named else None


@quiet
def write_amendment(path: Path, amendment: Amendment, options: Options) -> None:
    """Writes the document in the format that the path's ending names. No file of either spec is ever replaced."""
    old, new = amendment.old.plan, amendment.new.plan
    cells = EffectCells(amendment, Numbers(options.digits))
    truths = _numbered_truths(amendment, cells)
    tables = [_effects_table(comparison, cells, truths) for comparison in comparisons(amendment)]
    # The first version may be entered only once there is a second.
    earlier = {old.study.get("version"), *(revision.version for revision in old.history)} - {new.study.get("version")}
    recorded = [revision for revision in new.history if revision not in old.history and revision.version not in earlier]
    has_data = "observed" in old.main.scenarios or "observed" in new.main.scenarios
    values = {
        "amendment": amendment,
        "has_data": has_data,
        # In Python, each model may have been loaded with data of its own.
        "data_differ": any(change.subject.split(",")[0] == "scenario observed" for change in amendment.changes),
        "recorded": history_table(recorded),
        "other_predecessor": _other_predecessor(recorded, old.fingerprint),
        "reversals": _reversals(amendment),
        "worst_case": _worst_case(amendment, cells),
        "listed_errors": _listed_errors(amendment, cells.numbers),
        "changes": _changes(amendment),
        "effects": {section: [each for each in tables if each.comparison.section == section] for section in SECTIONS},
        "truths": [[name, truth] for truth, name in truths.items()],
        "signatories": new.signatories or _BLANK_ROWS,
    }
    before = details_of(old)
    details = details_of(new) | {
        f"{key} before": before[key] for key in ("Version", "Changed from the spec") if key in before
    }
    write_document(
        path,
        "diff.md.j2",
        values,
        title=printable(new.main.title or "").strip() or "Bayesian analysis",
        subtitle="Amendment to the statistical analysis plan" + ", with the trial’s data" * has_data,
        fingerprint=new.fingerprint,
        details=details | {"Fingerprint before": old.fingerprint},
        options=options,
        inputs=[*amendment.old.inputs, *amendment.new.inputs],
    )
