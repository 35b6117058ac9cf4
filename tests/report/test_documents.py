import re
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import auditor
from auditor.errors import InputError
from auditor.record.record import SECTIONS
from auditor.record.storage import to_json
from auditor.report import rendered as pdf
from auditor.report.chapter import TITLES
from auditor.report.documents import model_card, render
from auditor.report.dossier import Dossier
from auditor.report.look import look_of
from auditor.report.prose import markdown
from auditor.report.templating import environment
from auditor.study.preparation import REASONS
from tests.report.records import METRICS, check, finding, measure, record, requirement

WORDS = "WORDS WITHOUT END " * 150


def dossier(audited, **options):
    return render(audited, ["html"], **options).files["dossier.html"].decode()


def crowded(count, findings, title=200, paper="a4"):
    """As much as a card and an audit can put on page one and in the model card."""
    name, many = WORDS[:200], [f"{WORDS}\n\n- {WORDS}\n- more"] * 12
    prose = {"purpose": "\n\n".join(many), "intended_uses": many, "excluded_uses": many, "limitations": many}
    prose["limitations"] = ["| a |\n|---|\n" + "| b |\n" * 200] * 12
    owners = dict.fromkeys(["owner", "developer", "validator"], name)
    sets = {
        "source": name,
        "rows": 10**8,
        "has_outcomes": True,
        "events": 10**7,
        "excluded": [{"reason": reason, "rows": 10**6} for reason in REASONS.values()],
        "period": ("2020-09-21", "2026-11-30"),
    }
    roles = ("train", "validation", "test", "monitoring")
    data = {role: {"source": WORDS} for role in roles}
    prose |= dict.fromkeys(["users", "risk_tier", "ethics", "assumptions"], WORDS)
    prose["intended_uses"] = ["Short", *many]
    prose["context"] = dict.fromkeys(["population", "label", "decision"], WORDS)
    prose |= {"oversight": dict.fromkeys(["review", "override", "appeal"], WORDS)}
    prose["lifecycle"] = {"monitoring": WORDS, "rollback": WORDS}
    prose["data_protection"] = {"privacy": WORDS}
    signed = [{"role": f"{n} {name}", "name": name, "decision": name, "date": "2026-09-30"} for n in range(5)]
    groups = [[{"group": {f"{n} {name}": f"{side} {name}"}, "rows": 99} for side in "ab"] for n in range(6)]
    subgroups = {"gaps": {"metric": "recall", "comparisons": 1, "gaps": []}}
    subgroups["by_group"] = {"breakdowns": [{"columns": list(two[0]["group"]), "groups": two} for two in groups]}
    return record(
        card=prose
        | {"model": {"name": name[:title]}, "owners": owners, "data": data, "limits": {"design0": 1}}
        | {"document": {"paper": paper, "mark": WORDS[:80]}},
        study={"features": [name] * 30, "sets": dict.fromkeys(roles, sets), "key_metrics": list(METRICS)},
        policy={"rules": {"sign_off": signed}, "signed": signed, "digest": "cd" * 32, "first_requirement": 0},
        sections={"subgroups": subgroups},
        measures=[measure(metric, 0.7) for metric in METRICS]
        + [measure("roc_auc", 0.6, subject="rule")]
        + [measure("recall", 0.5, group=each["group"]) for two in groups for each in two],
        requirements=[requirement(n, "inconclusive", group={name: name}, reason=name) for n in range(count)],
        checks=[
            check(f"{section}{n}", section) for section in SECTIONS for n in range(20 if section == "design" else 5)
        ],
        questions=[{"code": "design0", "title": name, "message": WORDS[:500], "answered_by": "columns.id"}] * findings,
        findings=[finding("design0", title=name, message=WORDS[:500], advice=WORDS[:500])] * findings,
    )


@pytest.mark.parametrize(
    ("count", "findings", "title", "paper"),
    [(9, 9, 200, "a4"), (9, 9, 200, "letter"), (4, 1, 30, "a4"), (0, 9, 30, "letter")],
)
def test_page_one_is_one_page_and_whole(count, findings, title, paper):
    audited = crowded(count, findings, title, paper)
    written = Dossier(audited, environment(look=look_of(audited.card.document, None, None)))
    html = written.first_page(written.sheet.fitted(written.first_page))
    assert len(pdf.lay_out(html).pages) == 1 and "Left to the pages that follow" in html and "…" not in html


@pytest.mark.parametrize("paper", ["a4", "letter"])
def test_the_model_card_keeps_to_three_pages(paper):
    printed = model_card(crowded(9, 9, 200, paper), ["pdf"], None, None).files["model-card.pdf"]
    assert len(PdfReader(BytesIO(printed)).pages) <= 3


def test_the_pdf_is_tagged_carries_its_record_and_repeats():
    audited = record()
    rendered = render(audited, ["pdf"])
    read = PdfReader(BytesIO(rendered.files["dossier.pdf"]))
    assert read.attachments["audit.json"] == [to_json(audited)]
    assert read.outline and read.root_object["/Lang"] == "en-GB" and "/StructTreeRoot" in read.root_object
    assert rendered == render(audited, ["pdf"]) and not rendered.problems


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_real_audit_has_its_chapters_and_whole_links(task):
    random = np.random.default_rng(0)
    risk = random.uniform(size=400)
    actual = {"binary": random.binomial(1, risk), "multiclass": random.binomial(2, risk)}.get(task, risk**2)
    predicted = (risk * 3).astype(int) if task == "multiclass" else risk
    columns = {"target": "y", "probability" if task == "binary" else "prediction": "p"}
    card = {"model": {"name": "M"}, "task": task, "columns": columns}
    audit = auditor.audit(card, test=pd.DataFrame({"y": actual, "p": predicted}), only=["data", "performance"])
    rendered = render(audit.record, ["html"])
    html = rendered.files["dossier.html"].decode()
    ids = re.findall(r' id="([^"]+)"', html)
    assert not rendered.problems and {"data", "performance", "figure-1"} <= set(ids)
    assert len(ids) == len(set(ids)) and set(re.findall(r'href="#([^"]+)"', html)) <= set(ids)
    assert ("so a threshold of 0.5 was assumed" in html) == (task == "binary")
    assert ("(majority rule: " in html) == (task != "regression")


def test_every_section_has_a_title():
    assert [name for name in TITLES if name in SECTIONS] == list(SECTIONS)


def test_findings_appear_without_their_chapter():
    html = dossier(record(checks=[check("shift", "drift")], findings=[finding("shift", message="<i>Seen</i> `a.b`")]))
    assert 'id="finding-1"' in html and "&lt;i&gt;Seen&lt;/i&gt; <code>a.b</code>" in html


def test_a_finding_links_to_the_related_one_about_its_own_group():
    gaps = [finding("gap", group={"ward": ward}) for ward in "ab"]
    html = dossier(record(findings=[*gaps, finding("unmet", group={"ward": "b"}, related=["gap"])]))
    assert ">finding 2</a>" in html and ">finding 1</a>" not in html


def test_a_cause_is_told_once():
    symptom = finding("gap", group={"ward": "a"}, caused_by="leak", advice="First settle its cause.")
    html = dossier(record(findings=[finding("leak"), symptom]))
    assert html.count('class="finding high"') == 1 and "First settle" not in html
    assert re.search(r'id="finding-2".*same\s+cause as <a href="#finding-1"', html, re.DOTALL)


@pytest.mark.parametrize("findings", [[], [finding("odd")]])
def test_detail_is_set_aside_unless_it_is_evidence_or_was_asked_for(tmp_path, findings):
    (tmp_path / "chapters").mkdir()
    (tmp_path / "chapters/data.html").write_text(
        '{% call detail("Oddities", ["odd"]) %}ODD{% endcall %}'
        '{% call detail("Wanted", asked=true) %}ASKED{% endcall %}'
        '{% call detail("Bulk", printed=false) %}BULK{% endcall %}{% call detail("Void") %} {% endcall %}'
    )
    written = Dossier(record(checks=[check("odd", "data")], findings=findings), environment(tmp_path))
    screen, (body, _, back) = written.html(written.sheet), written.html(written.sheet, True).partition("Appendix A")
    assert ("<summary>Oddities</summary>ODD" in screen) == ("ODD" in back) == ("ODD" not in body) == (not findings)
    assert "ASKED" in body and "BULK" in screen and "BULK" not in body + back and "Void" not in screen + back
    assert re.search(r"Not printed.*bulk", back)
    if findings:
        assert body.index("ODD") < body.index('id="finding-1"') < body.index("ASKED")


def test_a_changed_limit_is_shown():
    assert "to 0.5, from 0.25" in dossier(record(checks=[check("shift", limit=0.5, default_limit=0.25)]))


def test_a_chapter_that_raises_loses_nothing_else(tmp_path):
    (tmp_path / "chapters").mkdir()
    (tmp_path / "chapters/data.html").write_text("\n{{ record.__class__.__mro__ }}")
    rendered = render(record(), ["html"], templates=tmp_path)
    (problem,) = rendered.problems
    assert "SecurityError" in problem and "data.html, line 2" in problem
    assert b"Provenance" in rendered.files["dossier.html"]


def test_a_broken_template_is_named(tmp_path):
    (tmp_path / "model-card.html").write_text("{% if %}")
    with pytest.raises(InputError, match=r"model-card\.html, line 1"):
        render(record(), ["html"], templates=tmp_path)


def test_a_template_cannot_bring_in_a_file(tmp_path):
    (tmp_path / "private.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    (tmp_path / "model-card.html").write_text(f'<img alt="a" src="{(tmp_path / "private.svg").as_uri()}">')
    rendered = render(record(), ["pdf"], templates=tmp_path)
    assert "model-card.pdf" not in rendered.files and "refers to a file" in rendered.problems[0]


def test_without_pango_the_html_is_still_written(monkeypatch):
    def refuse():
        raise pdf.NoPdfError(pdf.NO_PANGO)

    monkeypatch.setattr(pdf, "load_weasyprint", refuse)
    rendered = render(record(), ["pdf"])
    assert set(rendered.files) == {"dossier.html", "model-card.html"} and rendered.problems == [pdf.NO_PANGO]


def test_a_missing_font_is_reported():
    (notice,) = render(record(card={"model": {"name": "Risk \U0010fffd"}}), ["pdf"]).notices
    assert "U+10FFFD" in notice


def test_prose_holds_no_markup_image_or_link():
    html = markdown("# Use\n**Care** <script>x</script> ![a](a.png) [b](b.html) <mailto:c>")
    assert set(re.findall(r"<(\w+)", html)) == {"p", "b", "strong"}


def test_missing_prose_names_its_key():
    assert b"card key <code>excluded_uses</code>" in render(record(), ["html"]).files["model-card.html"]
