"""Word files obey the OOXML schema, and take a company's styles."""

import json
import os
import re
import subprocess
from zipfile import ZipFile

import pytest
from presentation.report.readers import MATH, WORD, program, run, text_of, word_part, word_text
from presentation.report.samples import FINGERPRINT, content, write

from borrowspec import SpecError, load
from borrowspec.presentation.report.audit import write_audit
from borrowspec.presentation.report.markup import Markup
from borrowspec.spec.library import EXAMPLES

VALUE = f"{WORD}val"
GERMAN = {
    "Normal": "Standard",
    "BodyText": "Textkrper",
    "Title": "Titel",
    "Heading1": "berschrift1",
    "Heading2": "berschrift2",
    "Caption": "Beschriftung",
    "Footer": "Fuzeile",
    "Table": "Tabelle",
}


def faults(path):
    """What the Open XML SDK finds in all the parts. `.ci/run` names the program, so that this cannot skip there."""
    validator = os.environ.get("OOXML_VALIDATOR") or program("ooxml-validator")
    done = subprocess.run([validator, path], capture_output=True, timeout=120)
    return [(error["path"], error["description"]) for error in json.loads(done.stdout)["errors"]]


def edited(path, **edits):
    """A copy of a Word file, in which each function has changed the part that it is named after."""
    copy = path.with_name("edited.docx")
    with ZipFile(path) as old, ZipFile(copy, "w") as new:
        for name in old.namelist():
            edit = edits.get(name.removeprefix("word/").removesuffix(".xml"))
            new.writestr(name, edit(old.read(name).decode()) if edit else old.read(name))
    return copy


def styles_of(path):
    return {style.get(f"{WORD}styleId"): style for style in word_part(path, "styles").iter(f"{WORD}style")}


def used(part, *tags):
    return {element.get(VALUE) for tag in tags for element in part.iter(f"{WORD}{tag}")}


def undefined_styles(path):
    """Word ignores these without a word, and the schema allows them."""
    in_text = used(word_part(path), "pStyle", "rStyle", "tblStyle")
    return (in_text | used(word_part(path, "styles"), "basedOn", "next")) - set(styles_of(path))


def modes(path):
    settings = word_part(path, "settings").iter(f"{WORD}compatSetting")
    return [setting.get(VALUE) for setting in settings if setting.get(f"{WORD}name") == "compatibilityMode"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return content(tmp_path_factory.mktemp("word") / "sample.docx")


def test_the_validator_finds_a_planted_fault(sample):
    assert faults(sample) == []
    spoilt = edited(sample, document=lambda text: text.replace("<m:nor />", '<m:nor /><m:sty m:val="p" />', 1))
    assert [part for part, _ in faults(spoilt)] == ["/word/document.xml"]


@pytest.mark.parametrize(
    ("example", "has_data"),
    [
        ("secukinumab", False),
        ("secukinumab", True),
        ("interim_looks", True),
        ("commensurate_link", False),
        ("piecewise_hazards", False),
        ("dose_finding", False),
        ("basket_trial", True),
    ],
)
def test_each_kind_of_report_is_valid(tmp_path, example, has_data):
    data = EXAMPLES / f"{example}.data.yaml" if has_data else None
    path = load(EXAMPLES / f"{example}.yaml").report(tmp_path / "report.docx", data)
    assert faults(path) == []
    assert undefined_styles(path) == set()


def test_the_audit_is_valid(tmp_path):
    model = load(EXAMPLES / "robust_mixture_normal.yaml")
    findings = model.findings(EXAMPLES / "workshop_numbers.claims.yaml", seconds=0)
    write_audit(tmp_path / "audit.docx", findings, model.plan, [])
    assert faults(tmp_path / "audit.docx") == []


def test_an_amendment_and_its_signatures_are_valid(tmp_path, sample):
    spec = EXAMPLES / "robust_mixture_normal.yaml"
    history = "study:\n  signatures: [Sponsor, {role: A, name: B}]\n  amendments: [{version: 2, change: Less}]\n"
    (tmp_path / "new.yaml").write_text(spec.read_text("utf-8").replace("study:\n", history), "utf-8")
    old, new = load(spec), load(tmp_path / "new.yaml", constants={"w": 0.3})
    path = tmp_path / "amendment.docx"
    for company in (None, edited(sample, styles=in_german, numbering=in_german, footer1=in_german)):
        old.diff(new, path=path, reference_doc=company)
        assert faults(path) == []
        assert undefined_styles(path) == set()


def test_other_markup_in_a_users_template_is_valid(tmp_path):
    template = r"""
1. one
   - $\mathbf{\text{a}} \mathcal{N} \binom{n}{y} \hat{x} \overline{x} \sqrt[3]{x} \sum_{i=1}^n \underbrace{x}_{y}$

> $\begin{cases} 1 & \text{if } x \\ 0 \end{cases} \begin{pmatrix} a & b \end{pmatrix} \left. x \middle| y \right)$

---

[A link](https://example.org)
"""
    assert faults(write(tmp_path / "a.docx", template)) == []


def test_the_mode_is_current_and_every_date_is_2000(sample):
    assert modes(sample) == ["15"]
    with ZipFile(sample) as archive:
        assert {part.date_time for part in archive.infolist()} == {(2000, 1, 1, 0, 0, 0)}
        assert re.findall(r"\d{4}-[\dT:-]+Z", archive.read("docProps/core.xml").decode()) == 2 * [
            "2000-01-01T00:00:00Z"
        ]


@pytest.mark.parametrize(
    "settings",
    [
        "",
        '<w:attachedTemplate r:id="rId1"/><w:compat/>',
        '<w:compat><w:useFELayout/><w:compatSetting w:val="12" w:name="compatibilityMode" w:uri="a"/></w:compat>',
    ],
)
def test_an_old_reference_document_gives_a_current_file(tmp_path, sample, settings):
    company = edited(sample, settings=lambda text: re.sub("(?s)<w:compat>.*</w:compat>", settings, text))
    path = content(tmp_path / "a.docx", reference_doc=company)
    assert modes(path) == ["15"]
    assert faults(path) == []


def in_german(text):
    """With the ids of a German Word, and only the styles that have one."""
    text = re.sub(
        r'(?s)<w:style [^>]*w:styleId="(\w+)".*?</w:style>', lambda style: style[0] if style[1] in GERMAN else "", text
    )
    return re.sub(r'(?<!<w:name w:val=")(?<=")\w+(?=")', lambda word: GERMAN.get(word[0], word[0]), text)


def test_styles_are_matched_by_name(tmp_path, sample):
    company = edited(sample, styles=in_german, numbering=in_german, footer1=in_german)
    assert set(styles_of(company)) == set(GERMAN.values())
    path = content(tmp_path / "a.docx", reference_doc=company)
    styles = styles_of(path)
    assert set(styles).isdisjoint(GERMAN) and undefined_styles(path) == set()
    assert used(word_part(path), "pStyle", "tblStyle") >= {"Titel", "berschrift1", "berschrift2", "Tabelle"}
    assert used(styles["TableText"], "basedOn") == {"Standard"}
    assert used(styles["TableCaption"], "basedOn") == {"Beschriftung"}
    assert "1.1 Second" not in text_of(path), "Word numbers these headings"
    assert faults(path) == []


def test_a_style_of_another_kind_may_have_one_of_our_ids(tmp_path, sample):
    other = '<w:style w:type="paragraph" w:styleId="Table"><w:name w:val="Table!"/></w:style>'
    company = edited(sample, styles=lambda text: re.sub('(?s)<w:style [^>]*w:type="table".*?</w:style>', other, text))
    path = content(tmp_path / "a.docx", reference_doc=company)
    (style,) = used(word_part(path), "tblStyle")
    assert styles_of(path)[style].get(f"{WORD}type") == "table"


def test_an_earlier_report_as_reference_does_not_give_its_fingerprint(tmp_path, sample):
    company = edited(sample, footer1=lambda text: text.replace(FINGERPRINT, "f" * 64))
    assert FINGERPRINT in word_text(word_part(content(tmp_path / "a.docx", reference_doc=company), "footer1"))


def test_a_reference_document_gives_its_styles(tmp_path):
    with ZipFile(content(tmp_path / "a.docx")) as ours, ZipFile(tmp_path / "company.docx", "w") as company:
        for name in ours.namelist():
            part = ours.read(name)
            if name == "word/styles.xml":
                part = re.sub(rb'(?s)<w:numPr>.*?</w:numPr>|<w:style [^>]*w:type="table".*?</w:style>', b"", part)
            company.writestr(name, part.replace(b"Times New Roman", b"Company Sans"))
    path = content(tmp_path / "b.docx", reference_doc=tmp_path / "company.docx")
    styles = word_part(path, "styles")
    assert styles.find(f".//{WORD}rFonts").get(f"{WORD}ascii") == "Company Sans"
    names = [style.get(f"{WORD}styleId") for style in styles.iter(f"{WORD}style")]
    assert names.count("Table") == names.count("Heading1") == 1
    assert "1.1 Second" in text_of(path)


def test_a_reference_document_must_be_word(tmp_path):
    (tmp_path / "company.docx").write_text("not a zip")
    with pytest.raises(SpecError, match=r"company\.docx: this cannot be read as a Word document"):
        content(tmp_path / "a.docx", reference_doc=tmp_path / "company.docx")


def test_text_wraps_before_an_interval_does(tmp_path):
    header = ["Scenario", "Weight on history in the control arm", "Mean", "95% interval", "Probability", "Decision"]
    row = '["a scenario whose name is long enough to need much of a line by itself", 0.9, 1, ends, 0.9, "no success"]'
    template = f'{{% set ends = interval(-0.01234, -0.005678) %}}{{{{ table("Wide", {header}, [{row}]) }}}}'
    path = write(tmp_path / "a.docx", template)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run(program("soffice", "libreoffice"), profile, "--headless", "--convert-to", "pdf", path, cwd=tmp_path)
    assert "−0.01234 to −0.005678" in run(program("pdftotext"), "-enc", "UTF-8", "-layout", tmp_path / "a.pdf", "-")


def test_the_note_of_a_long_table_keeps_the_last_rows_with_it(tmp_path):
    template = '{{ table("Long", ["Row"], rows, note="A note.") }}'
    path = write(tmp_path / "a.docx", template, {"rows": [[row] for row in range(30)]})
    styles = [used(row, "pStyle") for row in word_part(path).iter(f"{WORD}tr")]
    assert styles[-3:] == [{"TableText"}, {"TableTextKept"}, {"TableTextKept"}]


def test_the_words_before_a_list_stay_with_it(tmp_path):
    assert "BodyTextKept" in used(word_part(write(tmp_path / "a.docx", "These follow:\n\n- one\n- two\n")), "pStyle")


def test_a_lone_letter_in_a_table_is_text(tmp_path):
    rows = [[Markup(r"$\sigma$ = 3")], [Markup(r"$\sigma^2$")]]
    body = word_part(write(tmp_path / "a.docx", '{{ table("Sds", ["At"], rows) }}', {"rows": rows}))
    assert "σ = 3" in "".join(text.text for text in body.iter(f"{WORD}t"))
    assert len(list(body.iter(f"{MATH}oMath"))) == 1
