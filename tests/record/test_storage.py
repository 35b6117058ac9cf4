import io
import json

import numpy as np
import pytest
from pypdf import PdfWriter

from auditor import InputError, load
from auditor.record.replicates import KEPT, pack, unpack
from auditor.record.storage import to_json
from tests.studies import card, record_of, scored


def pdf(**attachments):
    writer, stream = PdfWriter(), io.BytesIO()
    writer.add_blank_page(100, 100)
    for name, content in attachments.items():
        writer.add_attachment(name, content)
    writer.write(stream)
    return stream.getvalue()


@pytest.fixture(scope="module")
def stored():
    return to_json(record_of(card(columns={"probability": "p"}), test=scored(30).assign(y=0)))


def test_a_record_is_strict_json_even_where_little_is_defined(stored):
    fields = json.loads(stored, parse_constant=pytest.fail)
    undefined = [row for row in fields["measures"] if row["value"] is None]
    assert undefined and all(row["reason"] for row in undefined)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda whole: whole[:500], "cut off"),
        (lambda whole: whole.replace(b'"format":1', b'"format":2'), "newer auditor"),
        (lambda whole: b'{"format": 1}', "at provenance"),
        (lambda whole: b"[" * 100_000, "no audit record"),
        (lambda whole: whole.replace(b'"confidence":0.95', b'"confidence":NaN'), "no audit record"),
        (lambda whole: whole.replace(b"Simulated", rb"\ud800"), "no audit record"),
        (lambda whole: pdf(), "carries no audit record"),
        (lambda whole: pdf(**{"audit.json": whole})[:-400], "cut off"),
    ],
)
def test_what_is_no_whole_record_is_refused(tmp_path, stored, damage, said):
    (tmp_path / "filed").write_bytes(damage(stored))
    with pytest.raises(InputError, match=said):
        load(tmp_path / "filed")


@pytest.mark.parametrize(
    ("part", "change", "said"),
    [
        ("measures", {"replicates": {"step": 0.1, "offsets": "not base 64!"}}, "replicates: they are damaged"),
        ("measures", {"replicates": {"step": 0.1, "offsets": "AAAA"}}, "replicates: they are damaged"),
        ("measures", {"metric": "luck"}, "the metric 'luck' is not among"),
        ("measures", {"value": 0.9, "low": 0.1, "high": 0.2}, "outside its interval"),
        ("measures", {"n": -1}, "a count is impossible"),
        ("measures", {}, "given twice"),
        ("curves", {"x": [0, 1], "y": [0]}, "differ in length"),
    ],
)
def test_a_record_that_contradicts_itself_is_refused(tmp_path, stored, part, change, said):
    fields = json.loads(stored)
    line = dict.fromkeys(("name", "title", "x_label", "y_label"), "line")
    fields[part].insert(0, (fields["measures"][0] if part == "measures" else line) | change)
    (tmp_path / "audit.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match=said):
        load(tmp_path)


def test_replicates_keep_their_shape():
    offsets = np.random.default_rng(0).normal(0, 1e-4, 1000)
    assert unpack(pack(offsets)) == pytest.approx(offsets[:KEPT], abs=2e-6)
    assert pack(np.zeros(1000)) is None
