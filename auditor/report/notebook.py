"""What an audit or a diff shows in a notebook: an HTML summary, and single figures."""

from dataclasses import dataclass
from pathlib import Path

from auditor.errors import InputError
from auditor.output import write_files
from auditor.record.changes import Changes
from auditor.record.record import Record
from auditor.report.chapter import TITLES, composer
from auditor.report.charts import Figure
from auditor.report.charts.drawing import draw_standalone
from auditor.report.diff.outline import outline, title
from auditor.report.overview import overview
from auditor.report.templating import environment


def audit_summary(record: Record) -> str:
    return environment().get_template("notebook/audit.html").render(overview(record))


def diff_summary(changes: Changes) -> str:
    return environment().get_template("notebook/diff.html").render(outline(changes), title=title(changes))


@dataclass(frozen=True, repr=False)
class Picture:
    """A figure that shows itself in a notebook. It is drawn when it is shown or saved."""

    figure: Figure

    @property
    def caption(self) -> str:
        return self.figure.caption

    @property
    def svg(self) -> str:
        return draw_standalone(self.figure)

    def save(self, path: Path | str) -> Path:
        path = Path(path)
        if path.suffix.lower() != ".svg":
            raise InputError(f"{path}: a figure is saved as SVG. Give a name that ends in .svg.")
        return write_files(path.parent, {path.name: self.svg.encode()})[0]

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Figure: {self.figure.alt}>"


def pictures(record: Record) -> dict[str, Picture]:
    """Return the dossier's figures by chapter and name, such as `calibration.diagram`."""
    chapters = {name: chapter for name in TITLES if (chapter := composer(name).compose(record))}
    return {
        f"{section}.{name}": Picture(figure)
        for section, chapter in chapters.items()
        for name, figure in chapter.figures.items()
        if figure is not None
    }
