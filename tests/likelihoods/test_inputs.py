"""A likelihood's own keys reach the schema, the tables and the Python interface."""

import pytest

import borrowspec
from borrowspec.expressions.symbols import datum
from borrowspec.spec.document import as_document
from borrowspec.spec.resolve import resolve

LIKELIHOOD = {"overdispersed": {"subjects": 30}}
PRIOR = {"log_normal": {"mean": 0, "sd": 1}}
ONE_ARM = {"borrowspec": 1, "likelihood": LIKELIHOOD, "prior": PRIOR}


def plan_of(spec):
    plan, problems = resolve(as_document(spec, "spec"), {})
    assert [problem.message for problem in problems] == []
    return plan.main


def totals(data):
    return data[datum("relapses")], data[datum("subjects")]


def pooled(studies):
    heterogeneity = {"half_normal": {"scale": 0.5}}
    return ONE_ARM | {"prior": {"meta_analysis": {"studies": studies, "mean": "flat", "heterogeneity": heterogeneity}}}


def test_a_scenario_takes_the_planned_size(overdispersed):
    spec = ONE_ARM | {"scenarios": {"a": {"relapses": 12}}}
    assert totals(plan_of(spec).scenarios["a"].data[0]) == (12, 30)
    borrowspec.load(spec)


def test_two_arms_add_up_a_table_of_patients(overdispersed):
    arm = {"likelihood": LIKELIHOOD, "prior": PRIOR}
    rows = [{"treatment": treated, "relapses": count} for treated, count in ((1, 0), (1, 3), (0, 5), (0, 2), (0, 1))]
    spec = {"borrowspec": 1, "arms": {"treatment": arm, "control": arm}, "scenarios": {"a": {"patients": rows}}}
    assert list(map(totals, plan_of(spec).scenarios["a"].data)) == [(3, 2), (8, 3)]
    borrowspec.load(spec)


def test_studies_are_read_inline_and_from_a_file(overdispersed, tmp_path):
    file = tmp_path / "studies.csv"
    file.write_text("study,relapses,subjects\nA,40,21\nB,17,33\n")
    rows = [{"study": "A", "relapses": 40, "subjects": 21}, {"study": "B", "relapses": 17, "subjects": 33}]
    for studies in (rows, str(file)):
        read = plan_of(pooled(studies)).arms[0].prior.body.studies
        assert [totals(study.data) for study in read] == [(40, 21), (17, 33)]
    borrowspec.load(pooled(rows))


def test_a_row_of_totals_is_refused(overdispersed, tmp_path):
    file = tmp_path / "studies.csv"
    file.write_text("study,relapses,subjects\nA,40,21\nB,17,33\nC,9,14\nD,66,68\n")
    with pytest.raises(borrowspec.SpecError, match="'D', whose numbers pool the other rows"):
        borrowspec.load(pooled(str(file)))


def test_a_structure_may_have_a_form_for_it(overdispersed, tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text(
        "borrowspec: 1\nstructure: Mine\npriors: {overdispersed: {exponential: {rate: likelihood.subjects}}}"
    )
    assert borrowspec.load(ONE_ARM | {"prior": {"structure": {"use": str(file)}}}).prior.mean() == pytest.approx(1 / 30)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (ONE_ARM | {"scenarios": {"a": {"events": 1}}}, "'events' is no part of overdispersed data"),
        (ONE_ARM | {"scenarios": {"a": {"relapses": 1, "subjects": 0}}}, "1 relapses cannot occur without subjects"),
        (ONE_ARM | {"parameter": {"null_value": -1}}, "zero or positive"),
        (pooled([{"study": "A", "relapses": 0, "subjects": 9}]), "no study has any relapses"),
        (ONE_ARM | {"prior": {"structure": {"use": "sceptical"}}}, "poisson data, not overdispersed"),
    ],
)
def test_mistakes_are_told_in_its_words(overdispersed, spec, message):
    with pytest.raises(borrowspec.SpecError, match=message):
        borrowspec.load(spec)


def test_without_its_entry_it_is_unknown():
    with pytest.raises(borrowspec.SpecError, match="unknown key 'overdispersed'"):
        borrowspec.load(ONE_ARM)
