from xml.etree import ElementTree

import pytest

import auditor
from auditor.report.conclusion import conclusion
from tests.report.audits import ODD_GROUPS, odd_audit


def test_an_audit_and_a_diff_show_their_summaries():
    audit = odd_audit()
    diff = auditor.diff(odd_audit(seed=1), audit)
    assert conclusion(audit.record).headline in audit._repr_html_() and "Waived" in audit._repr_html_()
    assert diff.changes.conclusion.headline in diff._repr_html_() and "ROC AUC" in diff._repr_html_()
    for html in (audit._repr_html_(), diff._repr_html_()):
        assert "Risk &lt;b&gt;" in html and " id=" not in html and "href=" not in html


def test_each_figure_is_an_svg_file_of_its_own(tmp_path):
    figures = odd_audit().figures
    assert {"performance.curves", "calibration.diagram", "subgroups.groups"} <= set(figures)
    for name, figure in figures.items():
        assert figure.save(tmp_path / f"{name}.svg").read_text() == figure._repr_svg_()
        assert ElementTree.fromstring(figure.svg).findtext("{*}desc") == figure.caption
    labels = {text.text for text in ElementTree.parse(tmp_path / "subgroups.groups.svg").iterfind(".//{*}text")}
    assert set(ODD_GROUPS) <= labels
    with pytest.raises(auditor.InputError, match=r"ends in \.svg"):
        figures["performance.curves"].save(tmp_path / "curves.png")
