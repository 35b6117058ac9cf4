"""Files as R, Excel, pandas and table formats write them."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from auditor.errors import InputError
from auditor.inputs import columnar
from auditor.inputs.files import adopt_table, column_names, read_table


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", expected=()):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, expected=expected)

    return read


@pytest.mark.parametrize("null", ["NA", "NULL", r"\N"])
def test_where_text_is_quoted_a_bare_null_is_missing_and_a_quoted_one_is_text(read, null):
    table = read(f'"region","p"\n"EU",0.12345678\n{null},{null}\n"{null}",0.5\n')
    assert table.frame["region"].fillna("blank").tolist() == ["EU", "blank", null]
    assert not table.skipped


def test_one_quoted_comma_does_not_make_a_region_missing(read):
    assert read('region,n\n"Korea, South",1\nEU,2\nNA,3\n').frame["region"][2] == "NA"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("closing", [11, 40])
def test_stray_quotes_are_refused_with_both_lines(read, ending, separator, place, closing):
    rows = [[f"{line}.5", "ab"[line % 2]] for line in range(2, 60)]
    for line, row in enumerate(rows, 2):
        row.insert(place, {10: '"tall', closing: '12"'}.get(line, "fine"))
    with pytest.raises(InputError, match=f"line 10: a quotation mark opens here and closes on line {closing}"):
        read(ending.join(map(separator.join, [list("xyz"), *rows])))


@pytest.mark.parametrize("order", [["note", "label"], ["label", "note"], ["p", "note", "label"]])
def test_honest_text_of_several_lines_is_read(read, order):
    notes = [
        "Dear Sir, hello\nyours, Ann",
        "a, b\n\nc, d\ne, f",
        'He said "no",\nthen, "yes"',
        "1 High St,\nLeeds",
        "\n,,",
    ]
    table = pd.DataFrame({"p": np.arange(20) / 7, "note": notes * 4, "label": ["pos", "neg"] * 10})[order]
    assert read(table.to_csv(index=False)).frame["note"].tolist() == table["note"].str.strip().tolist()


@pytest.mark.parametrize(
    ("amount", "zero"), [(" 1,200.50 ", " -   "), (" $1,200.50 ", " $-   "), ("$ 1200.5", "$ -"), ("1200.5 €", "- €")]
)
def test_the_accounting_zero_is_zero(read, amount, zero):
    assert read(f"a\tb\n{amount}\tx\n{zero}\t -   \n").frame.to_dict("list") == {"a": [1200.5, 0], "b": ["x", "-"]}


@pytest.mark.parametrize("expected", [["p"], []])
def test_a_column_that_is_repeated_cell_for_cell_is_read_once(read, expected):
    assert list(read("p,y,p\n0.123456789,1,0.123456789\n,0,\n", expected=expected).frame) == ["p", "y"]
    frame = pd.DataFrame([[0.5, 0.5], [np.nan, np.nan]], columns=["p", "p"])
    assert list(adopt_table(frame, "t", expected=expected).frame) == ["p"]


def test_a_repeated_column_stays_for_a_model_that_was_trained_on_it(read):
    assert list(read("p,p\n1,1\n", expected=["p", "p.1"]).frame) == ["p", "p.1"]


@pytest.mark.parametrize("expected", [["y", "p"], []])
@pytest.mark.parametrize("separator", " \t,")
def test_r_write_table_has_row_names_without_a_header(read, separator, expected):
    text = '"y"|"p"\n"1"|"very ill"|0.5\n"2"|NA|0.25\n"7"|"well"|NA\n'.replace("|", separator)
    frame = read(text, expected=expected).frame[["y", "p"]].astype(object).fillna("blank")
    assert frame.to_dict("list") == {"y": ["very ill", "blank", "well"], "p": [0.5, 0.25, "blank"]}


def test_a_decimal_comma_in_every_row_is_not_taken_for_row_names(read):
    with pytest.raises(InputError, match="line 2: 3 cells"):
        read("id,p\n1,0,5\n2,0,25\n", expected=["p"])


@pytest.mark.parametrize("ids", [range(100, 120, 2), [7, 3, 9, 1, 2, 4, 5, 6, 8, 0], list("abcdefghij")])
def test_a_parquet_index_of_ids_is_a_column(tmp_path, ids):
    path = tmp_path / "t.parquet"
    pd.DataFrame({"p": 0.5}, pd.Index(ids, name="id")).to_parquet(path, row_group_size=4)
    assert column_names(path, expected=[]) == ["p", "id"]
    assert read_table(path, expected=[]).frame["id"].tolist() == list(ids)
    assert columnar.read_fragments(path, columnar.row_groups(path)[1:], [])["id"].to_pylist() == list(ids)[4:]


def test_periods_in_parquet_are_dates_in_a_process_that_has_never_seen_one(tmp_path):
    pd.DataFrame({"month": pd.period_range("2024-03", periods=2, freq="M")}).to_parquet(tmp_path / "t.parquet")
    script = (
        "import pathlib; from auditor.inputs.files import read_table\n"
        "print(read_table(pathlib.Path('t.parquet'), expected=[]).frame['month'][0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "2024-03-01 00:00:00\n"


@pytest.mark.parametrize("named", ["", "t", "t/data", "t/data/year=2024"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")],
)
def test_a_table_with_a_log_is_refused_by_name(tmp_path, log, kind, named):
    for file in (tmp_path / "t" / log, part := tmp_path / "t/data/year=2024/0.parquet"):
        file.parent.mkdir(parents=True)
        file.touch()
    pd.DataFrame({"p": [0.5]}).to_parquet(part)
    with pytest.raises(InputError, match=kind):
        read_table(tmp_path / named, expected=[])


def test_a_small_file_that_unpacks_to_gigabytes_is_refused_early(read, monkeypatch):
    monkeypatch.setattr("auditor.inputs.text.ALWAYS_UNPACKED", 2**20)
    member = gzip.compress(b"1,0.5\n" * 2**20)
    with pytest.raises(InputError, match=r"t\.csv\.gz unpacks to over 1 MB and over 100 times its size"):
        read(member * 2000, "t.csv.gz")  # 12 GB


def test_so_is_a_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr("auditor.inputs.text.ALWAYS_UNPACKED", 2**20)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<row/>" * 2**20)
    with pytest.raises(InputError, match="100 times its size"):
        read_table(tmp_path / "t.xlsx", expected=[])
