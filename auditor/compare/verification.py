"""Compares a stored record with a fresh audit of its inputs, and saved documents with what the record gives."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape
from io import BytesIO
from itertools import zip_longest
from math import isclose
from typing import TYPE_CHECKING, Any
from unicodedata import normalize
from zipfile import BadZipFile

import numpy as np

from auditor.compare.tree import differences
from auditor.output import unpacked
from auditor.record.changes import KeyChange
from auditor.record.record import Record
from auditor.record.replicates import unpack
from auditor.record.rows import Finding, Question
from auditor.wording import counted, day, group, listed

if TYPE_CHECKING:
    from pypdf import PageObject

RELATIVE_TOLERANCE = 2e-5  # curves keep six digits, and processors round the last one differently
ABSOLUTE_TOLERANCE = 1e-7  # the interval of a zero change is the square root of rounding error
REPLICATE_STEPS = 2  # replicates are stored in whole steps, and both they and the step are rounded
# Left out of the comparison of results: these are compared separately, or depend on the machine.
EXCLUDED: dict[str, Any] = {
    "provenance": {"created", "version", "libraries", "digests"},
    "card": True,
    "measures": {"__all__": {"replicates"}},
    "study": {"sets": {"__all__": {"source", "partitions"}}},
    # Two groups are equally easy to tell from each other, so rounding chooses the one that is named.
    "sections": {"subgroups": {"proxies": {"recoveries": {"__all__": {"group"}}}}},
}
# Text fields that another release may word differently.
WORDING_FIELDS = {
    *("title", "text", "headline", "sentences", "message", "advice", "question", "reason", "description"),
    *("label", "x_label", "y_label", "meaning", "unit", "notes", "column_notes", "algorithm"),
}
EXCERPT = 60  # characters shown of a difference
TITLE_PREFIX = 20  # leading characters that must match of a title, which a page may truncate
CONCLUSION_PREFIX = 200  # and of the conclusion
LOGO = re.compile(r'<div class="logo"><img alt="Logo" src="data:[^"]*"></div>')
EMBEDDED_FONT = re.compile(r"url\(data:font/ttf;base64,[\w+/=]*\)")  # other versions of HarfBuzz give other bytes


@dataclass(frozen=True)
class Verification:
    """The differences that `auditor verify` found, and what it could not compare."""

    inputs: list[str]  # the names of the inputs whose digests differ
    card: list[KeyChange]
    results: list[KeyChange]
    software: list[KeyChange]  # may explain a difference, but does not count as one
    measures: int  # how many were compared
    not_compared: list[str]
    documents: list[str] = field(default_factory=list)  # how the files differ from the record
    checked: list[str] = field(default_factory=list)  # the names of the documents that were read

    @property
    def holds(self) -> bool:
        return not (self.inputs or self.card or self.results or self.documents)


def verification(stored: Record, fresh: Record) -> Verification:
    """Return the differences between two records. `fresh` must be dated as `stored` is, since waivers expire."""
    was, now = stored.provenance, fresh.provenance
    not_compared = [f"The date, {day(was.created)}. It is taken from the record."]
    if stored.sections_left_out:
        not_compared.append(f"The sections that the audit did not run: {listed(stored.sections_left_out)}.")
    if stored.changes and not fresh.changes:
        not_compared.append("What changed since an earlier audit. Give that audit with --against.")
        stored = stored.replace(changes=None)
    if was.version == now.version:
        results = _changes(stored, fresh, EXCLUDED)
    else:
        results, skipped = _across_releases(stored, fresh)
        not_compared += skipped
    return Verification(
        inputs=[name for name in was.digests | now.digests if was.digests.get(name) != now.digests.get(name)],
        card=list(differences(stored.card.model_dump(mode="json"), fresh.card.model_dump(mode="json"))),
        results=[*results, *_replicates(stored, fresh)],
        software=list(differences(*({"auditor": each.version} | each.libraries for each in (was, now)))),
        measures=len(stored.measures),
        not_compared=not_compared,
    )


def _across_releases(stored: Record, fresh: Record) -> tuple[list[KeyChange], list[str]]:
    """Return the differences between records of different releases, and what was not compared.

    Wording may differ and results may be added. The verdicts must still match, or an edited version number would excuse
    anything.
    """
    excluded = EXCLUDED | {"findings": True, "questions": True, "conclusion": True}
    evidence = _changes(stored, fresh, excluded)
    # A field that the stored record lacks shows as its default above, and as absent here.
    as_written = _changes(stored, fresh, excluded, with_defaults=False)
    absent = {each.key for each in as_written if each.old in (None, [], {})}
    added = {key for key in absent & {each.key for each in evidence} if not key.startswith(("requirements", "policy"))}
    contradictions = [each for each in evidence if each.key not in added and not _is_wording(each)]
    skipped = [f"The wording, which is that of auditor {stored.provenance.version}."]
    if added:
        skipped.append(f"{counted(len(added), 'result')} that the audit lacks: {listed(sorted(added), most=3)}.")
    return [*differences(_verdicts(stored), _verdicts(fresh)), *contradictions], skipped


def _is_wording(change: KeyChange) -> bool:
    return change.key.rpartition(".")[2] in WORDING_FIELDS and not change.key.startswith("policy")


def _verdicts(record: Record) -> dict[str, Any]:
    """Return the conclusion's status, and each finding and question by its code and subject."""
    verdicts = defaultdict(list)
    for finding in record.findings:
        waiver = f", waived: {finding.waiver.model_dump_json(exclude_defaults=True)}" if finding.waiver else ""
        where = f" in {finding.dataset}" * (finding.dataset != "test")
        verdicts[f"findings[{_subject(finding)}{where}]"].append(finding.severity + waiver)
    for question in record.questions:
        verdicts[f"questions[{_subject(question)}]"].append("asked")
    status = {"conclusion.status": record.conclusion and record.conclusion.status}
    return status | {key: "; ".join(sorted(values)) for key, values in verdicts.items()}


def _subject(row: Finding | Question) -> str:
    return ", ".join(filter(None, [row.code, *sorted(row.columns), group(row.group), row.about]))


def _replicates(stored: Record, fresh: Record) -> Iterator[KeyChange]:
    """Yield the measures whose stored replicates differ. A diff's paired intervals depend on them."""
    if stored.provenance.pairing != fresh.provenance.pairing:  # which is a difference itself
        return
    tolerance = _absolute_tolerance(fresh)
    for old in stored.measures:
        if (new := fresh.measures_by_key.get(old.key)) is None or old.replicates in (None, new.replicates):
            continue
        values, step = (unpack(new.replicates), new.replicates.step) if new.replicates else (0, 0)
        if old.replicates and not np.allclose(unpack(old.replicates), values, 0, REPLICATE_STEPS * step + tolerance):
            name = ", ".join(filter(None, [old.metric, old.dataset, old.subject, group(old.group)]))
            yield KeyChange(key=f"measures[{name}].replicates", old="some values", new="others")


def _changes(stored: Record, fresh: Record, excluded: dict[str, Any], with_defaults: bool = True) -> list[KeyChange]:
    """Return the differences that are more than rounding, outside the `excluded` parts."""
    old = stored.model_dump(mode="json", exclude=excluded, exclude_unset=not with_defaults)
    new = fresh.model_dump(mode="json", exclude=excluded)
    tolerance = _absolute_tolerance(fresh)
    return [each for each in differences(old, new) if not _close(each.old, each.new, tolerance)]


def _absolute_tolerance(record: Record) -> float:
    """Return the tolerance, scaled down for outcomes in small units so that their errors do not all count as zero."""
    headline = record.measure(record.study.headline)
    return ABSOLUTE_TOLERANCE * (min(abs(headline.value), 1) if headline and headline.value else 1)


def _close(old: Any, new: Any, tolerance: float) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return isclose(old, new, rel_tol=RELATIVE_TOLERANCE, abs_tol=tolerance)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(_close(*pair, tolerance) for pair in zip(old, new, strict=True))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_close(old[key], new[key], tolerance) for key in old)
    return old == new


class UnreadableError(Exception):
    """The file is damaged, or is no document."""


@dataclass(frozen=True)
class DocumentComparison:
    """The differences found in a document, and the parts of it that could not be compared."""

    differences: list[str] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)


def against_rendered(filed: bytes, rendered: bytes) -> DocumentComparison:
    """Compare a PDF or an HTML page with the one that was rendered again from its record."""
    if filed == rendered:
        return DocumentComparison()
    if rendered.startswith(b"%PDF"):
        return _compare_pdfs(filed, rendered)
    old, new = (each.decode(errors="replace") for each in (filed, rendered))
    logo = ["its logo"] if LOGO.findall(old) != LOGO.findall(new) else []
    old, new = (EMBEDDED_FONT.sub("", LOGO.sub("", each)) for each in (old, new))
    if difference := _first_difference(_html_text(old), _html_text(new)):
        return DocumentComparison([f"it {difference}"])
    if difference := _first_difference(old, new):
        return DocumentComparison([f"its markup {difference}"])
    return DocumentComparison(not_compared=logo)


def against_office(filed: bytes, rendered: bytes) -> DocumentComparison:
    """Compare a Word or Excel file with the one that was made again from its record, part by part."""
    try:
        old, new = unpacked(filed), unpacked(rendered)
    except BadZipFile as error:
        raise UnreadableError from error
    changed = [name for name in new | old if old.get(name) != new.get(name)]
    markup = [name for name in changed if "/media/" not in name]  # pictures vary with the libraries that draw them
    for name in (name for name in markup if name.endswith(("/document.xml", "/sharedStrings.xml")) or "/sheet" in name):
        texts = (_html_text(parts.get(name, b"").decode(errors="replace")) for parts in (old, new))
        if difference := _first_difference(*texts):
            return DocumentComparison([f"it {difference}"])
    if markup:
        return DocumentComparison([f"it was saved again or has other styles: {listed(markup, most=3)} changed"])
    return DocumentComparison(not_compared=["its pictures"] if changed else [])


def against_record(filed: bytes, record: Record, is_dossier: bool) -> DocumentComparison:
    """Check that a document that cannot be rendered again quotes the record's name, digests and verdicts."""
    is_pdf = filed.startswith(b"%PDF")
    pages = [text for _, text in _pages(filed)] if is_pdf else [_html_text(filed.decode(errors="replace"))]
    first, whole = _normalised(pages[0] if pages else ""), _normalised("".join(pages))

    def quotes(text: str, title: str) -> bool:
        return _normalised(title)[:TITLE_PREFIX] in text

    missing = [] if quotes(first, record.card.model.name) else ["the model's name on its first page"]
    # Page one always has the conclusion's first paragraph. Other text may follow it.
    verdict = [record.conclusion.headline, *record.conclusion.body.splitlines()[:1]] if record.conclusion else []
    if any(_normalised(text)[:CONCLUSION_PREFIX] not in first for text in verdict):
        missing.append("the conclusion on its first page")
    serious = [each for each in record.findings if each.is_serious and not each.waiver]
    if serious and not any(quotes(first if is_dossier else whole, each.title) for each in serious):
        missing.append("the leading findings")
    if is_dossier:
        missing += [
            f"the digest of {name}" for name, digest in record.provenance.digests.items() if digest not in whole
        ]
        missing += [f"the finding “{each.title}”" for each in serious if not quotes(whole, each.title)]
    if missing:
        return DocumentComparison([f"it lacks {listed(missing, most=3)}"])
    return DocumentComparison(
        not_compared=[f"all but the model's name{', the digests' * is_dossier} and the main verdicts"]
    )


def _compare_pdfs(filed: bytes, rendered: bytes) -> DocumentComparison:
    """Compare the text of two PDFs. Drawing commands may differ, as they vary with WeasyPrint and Pango."""
    old, new = _pages(filed), _pages(rendered)
    differences = [f"it has {len(old)} pages, and not {len(new)}"] if len(old) != len(new) else []
    redrawn = []
    for number, ((page, text), (expected, expected_text)) in enumerate(zip(old, new, strict=False), 1):
        if _normalised(text) != _normalised(expected_text):
            differences.append(f"page {number} {_first_difference(text, expected_text)}")
        elif _annotations(page) - {"/Link", "/Widget"}:  # a widget is a signature's field
            differences.append(f"page {number} has annotations, which may cover or add text")
        elif _drawing(page) != _drawing(expected) or "/Widget" in _annotations(page):
            redrawn.append(str(number))
    return DocumentComparison(differences, [f"all but the text of page {listed(redrawn, most=5)}"] if redrawn else [])


def _pages(pdf: bytes) -> list[tuple["PageObject", str]]:
    """Return each page with its text."""
    from pypdf import PdfReader

    try:
        return [(page, page.extract_text()) for page in PdfReader(BytesIO(pdf), strict=True).pages]
    except Exception as error:  # pypdf raises many kinds for a damaged file
        raise UnreadableError from error


def _annotations(page: "PageObject") -> set[str]:
    return {each.get_object().get("/Subtype") for each in page.annotations or []}


def _drawing(page: "PageObject") -> bytes | None:
    contents = page.get_contents()
    return None if contents is None else contents.get_data()


def _html_text(html: str) -> str:
    return unescape(re.sub(r"(?s)<style\b.*?</style>|<[^>]*>", " ", html))


def _normalised(text: str) -> str:
    """Normalise text: drop spaces, which extraction guesses, and the quote marks that templates change."""
    return re.sub(r"[\s\u200b`'’]", "", normalize("NFKC", text))


def _first_difference(filed: str, expected: str) -> str | None:
    """Quote both texts around their first difference. Return None if only their spacing differs."""
    old, new = " ".join(filed.split()), " ".join(expected.split())
    if old == new:
        return None
    place = next(place for place, (one, other) in enumerate(zip_longest(old, new)) if one != other)
    start = max(place - EXCERPT // 3, 0)
    return f"says “{old[start : start + EXCERPT]}” where the record gives “{new[start : start + EXCERPT]}”"
