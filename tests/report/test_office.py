"""The Word and Excel files, read back with python-docx and openpyxl."""

from io import BytesIO

import docx
import openpyxl
import pytest
from docx.shared import Pt

import auditor
from auditor import wording
from auditor.api.verifying import _check_files, _files
from auditor.output import MANIFEST, archive, unpacked
from auditor.record.base import Interval
from auditor.record.custom import Plot, Result, Table
from auditor.report import office
from auditor.report.documents import render
from auditor.report.office.cells import columns_of
from tests.report.records import check, finding, measure, record

pytestmark = pytest.mark.any_versions
FORMATS = ["docx", "xlsx"]
AWKWARD = ["=1+1", "+SUM(A1)", "@x", "{=A1}", "007", "http://example.org", "<r>a</r>", "a & <b>"]
ROWS = [[label, place + 1 / 3] for place, label in enumerate([*AWKWARD, *(f"row {n}" for n in range(52))])]


@pytest.fixture(scope="module")
def audit():
    table = Table(title="Own: table / one", columns=["Label", "Size"], rows=ROWS)
    plot = Plot(title="Own plot", caption="It rises.", x=[1, 2], lines={"a": [1, 2]}, x_label="x", y_label="y")
    made = record(
        {"document": {"mark": "Internal"}},
        measures=[measure("roc_auc", 0.761234567891), measure("recall", 0.61)],
        checks=[check("own", "errors")],
        findings=[finding("own", title="=2+2")],
        custom={"own": Result(exhibits=[table, plot])},
    )
    return auditor.Audit(made)


@pytest.fixture(scope="module")
def files(audit):
    rendered = render(audit.record, FORMATS)
    assert not rendered.problems
    return rendered.files


def test_word_has_headings_tables_figures_and_page_numbers(files):
    word = docx.Document(BytesIO(files["dossier.docx"]))
    styles = {each.text: each.style.name for each in word.paragraphs}
    assert (styles["Readmission risk"], styles["Own plot"]) == ("Title", "Heading 2")
    assert styles["Figure 1. It rises."] == "Caption"
    assert [shape._inline.docPr.get("descr") for shape in word.inline_shapes] == ["It rises."]
    own = next(table for table in word.tables if table.cell(0, 0).text == "Label")
    assert [cell.text for cell in own.columns[0].cells[1:9]] == AWKWARD
    assert own.rows[0]._tr.xpath("w:trPr/w:tblHeader")
    assert set(word.element.xpath("//@w:anchor")) <= set(word.element.xpath("//w:bookmarkStart/@w:name"))
    section = word.sections[0]
    assert section.header.paragraphs[0].text == "Internal" and "PAGE" in section.footer._element.xpath("//@w:instr")


def test_word_takes_the_house_format_and_none_of_its_text(audit, tmp_path):
    house = docx.Document()
    house.styles["Heading 1"].font.size = Pt(31)
    for name in ("Heading 2", "Caption", "Body Text", "List Bullet", "Footer"):
        house.styles[name].delete()
    house.sections[0].header.paragraphs[0].text = "Model risk"
    house.add_comment(house.add_paragraph().add_run("OLDTEXT"), "OLDTEXT")
    house.core_properties.subject = "OLDTEXT"
    house.add_section().left_margin = Pt(150)
    house.save(tmp_path / "styles.docx")

    content = render(audit.record, ["docx"], templates=tmp_path).files["dossier.docx"]
    word = docx.Document(BytesIO(content))
    (section,) = word.sections
    assert word.styles["Heading 1"].font.size == Pt(31) and section.left_margin == Pt(150)
    assert [each.text for each in section.header.paragraphs] == ["Model risk", "Internal"]
    assert {"Heading 2", "Caption"} <= {each.style.name for each in word.paragraphs}
    assert word.inline_shapes[0].width <= section.page_width - section.left_margin - section.right_margin
    assert not any(b"OLDTEXT" in part for part in unpacked(content).values())


def test_word_is_refused_before_anything_is_written(audit, tmp_path, monkeypatch):
    (tmp_path / "styles.docx").write_text("no Word file")
    with pytest.raises(auditor.InputError, match=r"styles\.docx: this cannot be read"):
        audit.save(tmp_path / "out", "docx", templates=tmp_path)
    monkeypatch.setattr(office, "find_spec", lambda name: None)
    with pytest.raises(auditor.InputError, match=r"install \S+\[word\]"):
        audit.save(tmp_path / "out", "docx")
    assert not (tmp_path / "out").exists()


def test_excel_has_whole_tables_of_exact_numbers_and_plain_text(files):
    book = openpyxl.load_workbook(BytesIO(files["dossier.xlsx"]))
    assert [row[0] for row in book["Index"].iter_rows(min_row=5, values_only=True)] == book.sheetnames[1:]
    sheets = {sheet["A1"].value: sheet for sheet in book}
    labels, sizes = zip(*sheets["Own: table / one"].iter_rows(min_row=5, values_only=True), strict=True)
    assert [each.strip() for each in labels] == [row[0] for row in ROWS]
    assert sizes == pytest.approx([row[1] for row in ROWS], rel=1e-11)
    auc = sheets["Key measures"][5]
    assert [cell.value for cell in auc[:4]] == ["ROC AUC", 0.761234567891, 0.741234567891, 0.781234567891]
    assert auc[1].number_format == "#,##0.00"
    assert sheets["All findings"]["C5"].value == "=2+2"
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)


@pytest.mark.parametrize("value", [0.0, 1.23456e-7, 0.123456789, -0.98765, 0.9999123, 4321.987, -5.12345678e8, 7.1e12])
def test_every_way_of_writing_a_number_is_read_back(value):
    interval = Interval(value=value, low=value - abs(value) / 7 - 1e-9, high=value + abs(value) / 9)
    ends = [interval.value, interval.low, interval.high]
    with wording.tracing() as trace:
        texts = [(write(value), [value]) for write in (wording.number, wording.amount, wording.percent)]
        texts += [(wording.estimate(interval, signed=True), ends), (wording.percent_estimate(interval), ends)]
        texts += [(wording.p_value(value), [value])] * (0 <= value <= 1)
    for text, expected in texts:
        columns = columns_of("", [text], trace, is_label=False, is_numeric=False)
        assert [column.cells[0].value for column in columns] == pytest.approx(expected, rel=1e-14), text


def test_they_repeat_are_replaced_and_are_verified(audit, files, tmp_path):
    audit.save(tmp_path, FORMATS)
    assert {name: (tmp_path / name).read_bytes() for name in files} == files
    for name, part in {"dossier.docx": "word/document.xml", "dossier.xlsx": "xl/sharedStrings.xml"}.items():
        parts = unpacked(files[name])
        (tmp_path / name).write_bytes(archive(parts | {part: parts[part].replace(b"=2+2", b"Fine")}))
    outcomes = dict(_check_files({tmp_path / name: name for name in files}, _of_this_release(audit), None, None))
    assert all("says “" in outcomes[name].differences[0] for name in files)
    with pytest.raises(auditor.InputError, match="has changed"):
        audit.save(tmp_path, "json")

    (tmp_path / MANIFEST).unlink()
    docx.Document(tmp_path / "dossier.docx").save(tmp_path / "dossier.docx")
    with pytest.raises(auditor.InputError, match="did not write") as refusal:
        audit.save(tmp_path, "json")
    assert len(refusal.value.problems) == 1
    (tmp_path / "dossier.docx").unlink()
    audit.save(tmp_path, "json")
    assert not (tmp_path / "dossier.xlsx").exists()


def test_a_users_own_files_of_these_names_are_left_alone(audit, tmp_path):
    docx.Document().save(tmp_path / "dossier.docx")
    (tmp_path / "dossier.xlsx").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for _ in range(2):
        audit.save(tmp_path, "json")
    with pytest.raises(auditor.InputError, match=r"dossier\.xlsx: auditor did not write"):
        audit.save(tmp_path, "xlsx")
    assert {path: path.read_bytes() for path in before} == before
    assert [kind for kind in _files(tmp_path).values() if kind] == ["audit.json"]


def test_word_widens_a_column_for_the_house_font_and_margins(audit, tmp_path):
    house = docx.Document()
    house.styles["Normal"].font.name, house.sections[0].left_margin = "Verdana", Pt(240)
    house.save(tmp_path / "styles.docx")
    word = docx.Document(BytesIO(render(audit.record, ["docx"], templates=tmp_path).files["dossier.docx"]))
    statuses = next(table for table in word.tables if table.cell(0, 0).text.endswith("High")).columns[0]
    assert statuses.width > Pt(8) * 4 + Pt(6)  # “▲ High” is nearly four ems in bold Verdana


def _of_this_release(audit):
    return audit.record.replace(provenance=audit.record.provenance.model_copy(update={"version": auditor.__version__}))
