import bz2
import gzip
import hashlib
import io
import json
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from auditor.errors import InputError
from auditor.inputs import workbook as workbooks
from auditor.inputs.files import column_names, read_table
from auditor.inputs.values import as_labels, as_numbers

CLEAN = "town,unit price,sold\nZürich,1.5,3\nOrléans,1200.25,4\nLeeds,,5\n"
TABLE = pd.DataFrame({"town": ["Zürich", "Orléans", "Leeds"], "unit price": [1.5, 1200.25, np.nan], "sold": [3, 4, 5]})
NAMES = list(TABLE)
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", expected=NAMES, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, expected=expected, **options)

    return read


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", text)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


ROWS = [NAMES, ["Zürich", 1.5, 3], ["Orléans", 1200.25, 4], ["Leeds", None, 5]]
AS_SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "points for thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "currency and thousands": CLEAN.replace("1200.25", '"$1,200.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "title": "Sales, by town\n\n" + CLEAN,
    "title from a spreadsheet": "Sales,,\n,,\n" + CLEAN,
    "quoted title on two lines": '"Sales\nby town"\n' + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("3\n", "3\n\n,,\n  \n") + "\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER + ",\n" + BODY,
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": '"town", "unit price", "sold"\n' + BODY.replace(",", ", "),
    "header again": CLEAN.replace("3\n", f"3\n{HEADER}\n"),
    "units": HEADER + "\n,(EUR),(units)\n" + BODY,
    "units as signs": HEADER + "\n,$,-\n" + BODY,
    "totals": CLEAN + 'Total,"1,201.75",12\n',
    "totals and notes": CLEAN + "TOTAL:,,12\n\nSource: tills,,\nPrices are in euros\n(3 rows)\n",
    "no last line break": CLEAN.rstrip(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "xlsx under the wrong name": workbook(data=ROWS),
}


@pytest.mark.parametrize("expected", [NAMES, []], ids=["card", "no card"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, tmp_path, form, expected):
    pd.testing.assert_frame_equal(read(AS_SAVED[form], expected=expected).frame, TABLE)
    assert column_names(tmp_path / "t.csv", expected=expected) == NAMES


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.zip", zipped(CLEAN)),
        ("t.xls", CLEAN.replace(",", "\t")),
        ("t.xlsx", workbook(notes=[["Read me"]], data=[["Sales"], [], *ROWS])),
        ("t.parquet", TABLE.set_axis([7, 3, 9]).to_parquet()),
        ("t.jsonl", TABLE.to_json(orient="records", lines=True)),
        ("t.jsonl.gz", gzip.compress(TABLE.to_json(orient="records", lines=True).encode())),
        ("t.json", TABLE.to_json(orient="records", indent=2)),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("t.") else "",
)
def test_other_formats(read, tmp_path, name, content):
    pd.testing.assert_frame_equal(read(content, name).frame, TABLE)
    assert column_names(tmp_path / name, expected=NAMES) == NAMES


def test_feather(tmp_path):
    TABLE.to_feather(tmp_path / "t.feather")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.feather", expected=NAMES).frame, TABLE)


def test_a_parquet_folder_gives_back_its_partition_column(tmp_path):
    TABLE.to_parquet(tmp_path / "t", partition_cols=["sold"])
    (tmp_path / "t" / "_SUCCESS").touch()
    pd.testing.assert_frame_equal(read_table(tmp_path / "t", expected=NAMES).frame, TABLE)
    assert column_names(tmp_path / "t", expected=NAMES) == NAMES


def test_headers_are_respelled_to_the_cards(read):
    assert list(read(" TOWN ,Unit_Price,Sold\n" + BODY).frame) == NAMES
    assert list(read("Age,age\n1,2\n", expected=["age"]).frame) == ["Age", "age"]


def test_a_repeated_name_is_refused_only_if_it_is_used(read):
    assert list(read("a,b,b\n1,2,3\n", expected=["a"]).frame) == ["a", "b", "b.1"]
    with pytest.raises(InputError, match="columns 2 and 3 are both called 'b'"):
        read("a,b,b\n1,2,3\n", expected=["b"])


def test_an_index_column_and_stray_cells_keep_the_names_that_pandas_gives_them(read):
    text = ",a,b,,\n0,1,2,,6\n1,3,4,,\n2,5,6,,\n"
    assert list(read(text, expected=[]).frame) == ["Unnamed: 0", "a", "b", "Unnamed: 4"]


def test_a_row_of_units_is_no_case_but_a_row_of_blanks_is(read):
    assert read("a,b,c\nkg,cm,\n" + "1,2,x\n" * 10).frame["a"].tolist() == [1] * 10
    assert len(read("a,b,c\nNA,NA,x\n" + "1,2,x\n" * 10).frame) == 11


def test_one_column_is_not_split(read):
    assert read("my score\n0.5\n0.25\n", expected=[]).frame.to_dict("list") == {"my score": [0.5, 0.25]}


def test_spaces_separate_when_the_card_shows_it(read):
    assert read("a b\n1 2\n3 4\n", expected=["a", "b"]).frame.to_dict("list") == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize("first", ["", "|1x3 a note\n", HEADER + "\n"])
def test_a_file_without_a_header_takes_the_cards_names(read, first):
    pd.testing.assert_frame_equal(read(first + BODY, header=NAMES).frame, TABLE)


@pytest.mark.parametrize("names", [NAMES[:2], [*NAMES, "more"]])
def test_a_wrong_number_of_names_is_refused(read, names):
    with pytest.raises(InputError, match=r"3 (cells|columns)"):
        read(BODY, header=names)


@pytest.mark.parametrize("text", ["膘拱腹亥膘拱", "女性", "عربي", "5 ℃, № 6", "é"])
def test_utf8_is_never_taken_for_windows_1252(read, text):
    assert read(f'a,b\n"{text}",1\n').frame["a"][0] == text


def test_none_na_and_postcodes_stay_as_written_but_na_among_numbers_is_missing(read):
    frame = read(
        "plan,region,postcode,age,id\nNone,NA,01234,NA,1\nGold,EU,90210,?,2\nNone,NA,12345,40,3\n", text=["id"]
    ).frame
    assert frame.drop(columns="age").iloc[0].tolist() == ["None", "NA", "01234", "1"]
    np.testing.assert_array_equal(frame["age"], [np.nan, np.nan, 40])


def test_long_ids_keep_every_digit(read):
    frame = read("a,b,c\n9007199254740993,90071992547409930001,1\n,90071992547409930002,2\n").frame
    assert frame["a"][0] == "9007199254740993"
    assert frame["b"].nunique() == 2


def test_booleans_keep_their_labels_beside_a_blank(read):
    table = read("a,b\nTRUE,True\nFALSE,\n")
    assert table.frame["a"].dtype == bool
    assert as_labels(table.frame["b"])[0] == "true"
    np.testing.assert_array_equal(as_numbers(table, "b"), [1, np.nan])


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("12.5%", 0.125),
        ("(3.5)", -3.5),
        ("−2", -2),
        ("4-", -4),
        ("€ 5", 5),
        ("1 234.5", 1234.5),
        ("1'234", 1234),
        ("1E-3", 0.001),
        ("+7", 7),
        ("-inf", -np.inf),
    ],
)
def test_formatted_numbers(read, cell, value):
    assert read(f"a,b\n{cell},x\n1,y\n").frame["a"].tolist() == [value, 1]


def test_two_currencies_are_not_one_scale(read):
    assert read("a,b\n$1,x\n£1,y\n").frame["a"].tolist() == ["$1", "£1"]


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_an_ambiguous_mark_is_settled_by_the_card_or_another_column_and_never_guessed(read, cell, point, comma):
    text = f"a;b\n7;1\n{cell};2\n"
    with pytest.raises(InputError, match=rf"t.csv, line 3, column 'a': the mark in '{cell}'.*decimal"):
        read(text, expected=["a"])
    assert read(text, decimal=".").frame["a"][1] == point
    assert read(text, decimal=",").frame["a"][1] == comma
    assert read(text.replace(";2", ";2,5")).frame["a"][1] == comma
    assert read(text.replace(";2", ";2.5")).frame["a"][1] == point


def test_three_decimals_in_an_ordinary_file_are_decimals(read):
    assert read("a,b\n1.234,x\n", expected=["a"]).frame["a"][0] == 1.234
    assert read('a,b\n1.234,"1,5"\n', expected=["a"]).frame["a"][0] == 1234
    assert read('a,b\n1.234,"1,5"\n2.5,"3,7"\n', expected=["a"]).frame["a"][0] == 1.234


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(("last", "value"), [("NA", np.nan), (" 2.5", 2.5), ("12.5%", 0.125), ("high", "high")])
def test_long_fractions_are_read_like_any_other_number(read, mark, last, value):
    text = f"id;p;q;tariff;ref\na;0.12345678;1.234;8471.300000;1.50000000\nb;{last};2;0101.210000;2.50000000\n"
    frame = read(text.replace(".", mark), text=["REF"], decimal=mark if last == "high" else None).frame
    assert frame["p"][1] == pytest.approx(value, nan_ok=True)
    assert frame.iloc[0, 2:].tolist() == [1.234, f"8471{mark}300000", f"1{mark}50000000"]


def test_na_among_long_fractions_is_a_case_and_no_empty_row(read):
    assert read("y,p\n1,0.12345678\n,NA\n,\n0,0.5\n").lines.tolist() == [2, 3, 5]


def test_random_floats_come_back_exactly(read):
    numbers = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-25, 25).repeat(10)
    text = pd.DataFrame({"a": numbers, "b": 1}).to_csv(index=False, sep=";", decimal=",")
    np.testing.assert_array_equal(read(text).frame["a"], numbers)


def test_places_count_titles_blank_lines_and_quoted_line_breaks(read):
    table = read('Title\na,b\n"x\ny",1\n\n \nz,oops\n', expected=["a", "b"])
    assert table.lines.tolist() == [3, 7]
    assert table.take(np.array([1])).place(0, "b") == "t.csv, line 7, column 'b'"
    sheet = read(workbook(data=[[], ["Sales"], *ROWS]), "t.xlsx")
    assert sheet.place(0, "sold") == "t.xlsx, row 4, column 'sold'"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "York,1\n", "line 5: 2 cells where the table has 3"),
        (CLEAN + "York,1,2,3\n", "line 5: 4 cells"),
        (HEADER + "\nYork,1,2,3\n" + BODY, "line 2: 4 cells"),
        (HEADER + "\nYork,1,2,3\nHull,1,2,3\n", "line 2: 4 cells"),
        (HEADER + "\n" + BODY * 200 + "York\n" + BODY, "line 602: 1 cell "),
        (CLEAN.replace(",3", ',"3'), "line 2: a quotation mark"),
        (CLEAN + "Total,7.5,2\n", "line 5: this looks like a row of totals"),
        (CLEAN + "New York\n", "line 5: 1 cell "),
        ("", "is empty"),
        (HEADER, "no rows"),
        (gzip.compress(CLEAN.encode())[:30], "cannot be read"),
        (TABLE.to_parquet()[:100], "cannot be read"),
        (CLEAN.replace("Leeds", "Le\0eds"), "line 4: a NUL character"),
        (b"\0\1\2\x81" * 50, "is not text"),
        (",".join(map(str, range(10_001))) + "\n", "10,001 columns, and the limit is 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_a_broken_file_is_refused_with_its_place(read, content, message):
    with pytest.raises(InputError, match=f"^t.csv.*{message}"):
        read(content)


def test_a_missing_file_offers_its_neighbour(tmp_path):
    (tmp_path / "test.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean 'test.csv'"):
        read_table(tmp_path / "tset.csv", expected=[])


def test_a_sheet_is_named_when_two_could_be_meant(read):
    content = workbook(train=ROWS, test=ROWS[:2])
    assert len(read(content, "t.xlsx", sheet="Test").frame) == 1
    with pytest.raises(InputError, match=r"several sheets.*train, test"):
        read(content, "t.xlsx")
    with pytest.raises(InputError, match="Did you mean 'train'"):
        read(content, "t.xlsx", sheet="trian")


def test_totals_without_a_name_are_known_by_their_sums(read):
    assert len(read(HEADER + "\n" + BODY * 10 + ",12017.5,120\n").frame) == 30
    assert len(read(HEADER + "\n" + BODY * 10 + ",2.5,120\n").frame) == 31


def test_totals_and_notes_in_a_workbook(read):
    rows = [*ROWS, ["Total", 1201.75, 12], [], ["Source: tills"]]
    pd.testing.assert_frame_equal(read(workbook(data=rows), "t.xlsx").frame, TABLE)


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [[None], [None, "ward", "n"], [None, "a", 1], [None, None, 2], [None, None, 3]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", expected=[]).frame["ward"].fillna("").tolist() == ["a", "a", ""]


def test_numbers_in_a_workbook_are_not_ambiguous_beside_text(read):
    frame = read(workbook(data=[["a", "b"], [1.234, "2,5"], ["n/a", "3,5"]]), "t.xlsx", expected=["a", "b"]).frame
    assert frame.iloc[0].tolist() == [1.234, 2.5]


def test_json_lines_may_leave_keys_out_and_must_be_json(read):
    frame = read("\n".join(map(json.dumps, [{"a": 1}, {"a": "NA", "b": "x"}])), "t.jsonl").frame
    assert frame.isna().to_dict("list") == {"a": [False, True], "b": [True, False]}
    with pytest.raises(InputError, match="line 2: not valid JSON"):
        read('{"a": 1}\n{"a": \n', "t.jsonl")


def test_a_json_key_may_first_appear_late(read, tmp_path):
    frame = read('{"a": 1}\n' * 2500 + '{"b": 0.5}', "t.jsonl", expected=["a", "b"]).frame
    assert (frame["a"].sum(), frame["b"].first_valid_index(), len(frame)) == (2500, 2500, 2501)
    assert column_names(tmp_path / "t.jsonl", expected=["a", "B"]) == ["a", "B"]


def test_a_mistake_in_a_json_list_has_its_line(read):
    with pytest.raises(InputError, match="line 3: not valid JSON"):
        read('[\n{"a": 1},\n{"a": }\n]', "t.json")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_end_of_a_long_file_counts_as_much_as_its_start(read, encoding):
    rows = 150_000
    table = read(("town,code,price\n" + "Leeds,250.1,1.5\n" * rows + "Zürich,038.9,NA\n").encode(encoding))
    assert table.frame.iloc[-1].fillna("blank").tolist() == ["Zürich", "038.9", "blank"]
    assert table.lines[-1] == rows + 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_much_text_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr("auditor.inputs.text.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        read(pack(CLEAN.encode() * 100))


def test_the_digest_is_that_of_the_bytes(read):
    assert read(CLEAN).digest == hashlib.sha256(CLEAN.encode()).hexdigest()


def test_headers_are_read_without_pandas(tmp_path):
    for name, content in {"t.csv": CLEAN.encode(), "t.parquet": TABLE.to_parquet(), "t.xlsx": workbook(a=ROWS)}.items():
        (tmp_path / name).write_bytes(content)
    script = (
        "import sys, pathlib; from auditor.inputs.files import column_names\n"
        "print([len(column_names(f, expected=[])) for f in pathlib.Path().iterdir()], 'pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[3, 3, 3] False\n"


@pytest.mark.parametrize("cell", ["x" * 5000, '"never closed'], ids=["long", "open"])
def test_a_row_without_an_end_is_refused_with_its_line(read, monkeypatch, cell):
    monkeypatch.setattr("auditor.inputs.delimited.BLOCK", 1000)
    with pytest.raises(InputError, match=r"^t.csv, line 302: a row is longer .* or a quotation mark"):
        read("y,note\n" + "1,a\n" * 300 + f"0,{cell}\n" + "1,a\n" * 3000)


def test_a_workbook_is_parsed_once_for_its_header_and_rows_unless_it_changes(tmp_path, monkeypatch):
    parse, parsed, path = workbooks._parse, [], tmp_path / "t.xlsx"
    monkeypatch.setattr(workbooks, "_parse", lambda *arguments: parsed.append(1) or parse(*arguments))
    path.write_bytes(workbook(data=ROWS))
    assert column_names(path, expected=NAMES) == NAMES
    assert (len(read_table(path, expected=NAMES)), len(parsed)) == (3, 1)
    column_names(path, expected=NAMES)
    path.write_bytes(workbook(data=ROWS[:-1]))
    assert (len(read_table(path, expected=NAMES)), len(parsed)) == (2, 3)
