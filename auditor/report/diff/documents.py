"""A diff as files."""

from collections.abc import Collection
from pathlib import Path

from jinja2.sandbox import SandboxedEnvironment

from auditor.record.changes import Changes
from auditor.report.diff import figures, keys, values
from auditor.report.diff.markdown import to_markdown
from auditor.report.diff.outline import history_names, outline, title
from auditor.report.look import look_of
from auditor.report.pages import Figures, blamed_on, environment
from auditor.report.rendered import Rendered, in_formats


def render_diff(
    changes: Changes, formats: Collection[str], templates: Path | None = None, logo: Path | None = None
) -> Rendered:
    rendered, as_json = Rendered(), changes.model_dump_json().encode() + b"\n"
    if {"html", "pdf"} & set(formats):
        look = look_of(changes.document, templates, logo)
        with blamed_on(templates):
            html = _page(changes, environment(templates, look))
        rendered = in_formats("diff", html, formats, changes.new.created, {"diff.json": as_json})
    if "md" in formats:
        rendered.files["diff.md"] = to_markdown(changes).encode()
    if "json" in formats:
        rendered.files["diff.json"] = as_json
    return rendered


def _page(changes: Changes, jinja: SandboxedEnvironment) -> str:
    return jinja.get_template("diff.html").render(
        outline(changes),
        created=changes.new.created,
        title=title(changes),
        figure=Figures(jinja).place,
        groups_figure=figures.groups_figure(changes),
        scenarios_figure=figures.scenarios_figure(changes),
        curves_figure=figures.curves_figure(changes),
        history_figure=figures.history_figure(changes),
        history_names=history_names(changes.history.versions) if changes.history else [],
        facts=keys.facts(changes.facts, changes.terms),
        other_results=keys.by_chapter(changes.sections),
        key_names=keys.key_names,
        shown=values.shown,
        pieces=values.pieces,
    )
