"""The dossier and the model card of an audit, as files."""

from collections.abc import Collection
from datetime import date
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from auditor.record.record import Record
from auditor.record.storage import RECORD_FILE, to_json
from auditor.report import chapters
from auditor.report.dossier import write_dossier
from auditor.report.look import look_of
from auditor.report.overview import overview
from auditor.report.pages import Rendered, blamed_on, environment

__all__ = ["Rendered", "render"]


def render(
    record: Record, formats: Collection[str], *, templates: Path | None = None, logo: Path | None = None
) -> Rendered:
    """Both documents in each of `formats` that is "html" or "pdf"."""
    if not {"html", "pdf"} & set(formats):
        return Rendered()
    look = look_of(record.card.document, templates, logo)
    with blamed_on(templates):
        jinja = environment(templates, look)
        dossier, problems = write_dossier(record, jinja)
        model_card = jinja.get_template("model-card.html").render(overview(record))
    rendered, created = Rendered(problems=problems), record.provenance.created
    rendered.add("dossier", dossier, formats, created, {RECORD_FILE: to_json(record)} if "pdf" in formats else None)
    rendered.add("model-card", model_card, formats, created)
    return rendered


def warm_up(for_pdf: bool) -> None:
    """Do now what every document needs and no record changes: import the chapters, compile templates, load fonts."""
    for module in walk_packages(chapters.__path__, f"{chapters.__name__}."):
        import_module(module.name)
    jinja = environment()
    for name in jinja.list_templates(filter_func=lambda name: not name.startswith(("diff", "notebook"))):
        jinja.get_template(name)
    Record.model_rebuild()
    if for_pdf:
        Rendered().add(
            "sample", '<html lang="en"><title>a</title><p style="font-family: Arial">a <b>b</b>', ["pdf"], date.min
        )
