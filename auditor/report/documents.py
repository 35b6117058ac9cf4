"""Renders the dossier and the model card of an audit."""

from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import Any

from markupsafe import Markup

from auditor.record.record import Record
from auditor.record.storage import RECORD_FILE, to_json
from auditor.report import maps
from auditor.report.chapter import TITLES, composer
from auditor.report.dossier import Dossier
from auditor.report.look import look_of
from auditor.report.office import excel_file, word_file
from auditor.report.overview import model_card_variables
from auditor.report.rendered import Rendered, in_formats, lay_out
from auditor.report.templating import environment, template_errors

MODEL_CARD_PAGES = 3  # a longer card is printed in brief
LETTERS_ON_A_FULL_PAGE = 8000  # what has more is not even tried in full
OTHER_TEMPLATES = ("diff", "inventory", "notebook")  # an audit's documents use none of them
# A minimal page with text, a table and SVG: printing it loads everything that a real document needs.
SAMPLE = """<html lang="en"><title>a</title></head><h1>a</h1><table style="font-family: Auditor Text"><tr><td>a
<b>■</b></table><svg xmlns="http://www.w3.org/2000/svg"><path d="M0 0L1 1"/><text>a</text></svg>"""


def render(
    record: Record, formats: Collection[str], *, templates: Path | None = None, logo: Path | None = None
) -> Rendered:
    """Return the documents in the given formats."""
    makers = [dossier, model_card, office] if {"html", "pdf"} & set(formats) else [office]
    return sum((make(record, formats, templates, logo) for make in makers), Rendered())


def office(record: Record, formats: Collection[str], templates: Path | None, logo: Path | None) -> Rendered:
    writers = {"docx": word_file, "xlsx": excel_file}
    return sum((write(record, templates, logo) for name, write in writers.items() if name in formats), Rendered())


def dossier(record: Record, formats: Collection[str], templates: Path | None, logo: Path | None) -> Rendered:
    look = look_of(record.card.document, templates, logo)
    with template_errors(templates):
        written = Dossier(record, environment(templates, look))
        html = written.html(written.sheet)
    attached = {RECORD_FILE: to_json(record)} if "pdf" in formats else None
    files = in_formats("dossier", html, formats, record.provenance.created, attached, written.pages)
    return Rendered(problems=written.problems) + files


def model_card(record: Record, formats: Collection[str], templates: Path | None, logo: Path | None) -> Rendered:
    look = look_of(record.card.document, templates, logo)
    with template_errors(templates):
        template, variables = environment(templates, look).get_template("model-card.html"), model_card_variables(record)
        html = template.render(variables, is_brief=False)

    def pages() -> Any:
        could_fit = len(Markup(html.partition("<main")[2]).striptags()) < MODEL_CARD_PAGES * LETTERS_ON_A_FULL_PAGE
        if could_fit and len((whole := lay_out(html)).pages) <= MODEL_CARD_PAGES:
            return whole
        return lay_out(template.render(variables, is_brief=True))

    return in_formats("model-card", html, formats, record.provenance.created, for_print=pages)


def warm_up(formats: Collection[str]) -> None:
    """Do the work that needs no record in advance: load the chapters, maps, templates, fonts and WeasyPrint."""
    for name in TITLES:
        composer(name)
    maps.preload()
    jinja = environment()
    for name in jinja.list_templates(filter_func=lambda name: not name.startswith(OTHER_TEMPLATES)):
        jinja.get_template(name)
    Record.model_rebuild()
    in_formats("sample", SAMPLE, formats, date.min, {RECORD_FILE: b"{}"})
