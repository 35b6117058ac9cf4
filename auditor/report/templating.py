"""The Jinja environment of all documents, and the numbering of figures."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import cache_from_source
from pathlib import Path
from traceback import extract_tb
from typing import Any

import jinja2
from jinja2 import FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from auditor import wording
from auditor.environment import bundled
from auditor.errors import InputError
from auditor.report import phrases, prose
from auditor.report.charts import Figure
from auditor.report.charts.drawing import draw
from auditor.report.look import PLAIN, Look
from auditor.report.table_layout import row_cap, table_layout
from auditor.version import VERSION

FILTERS = (
    *(wording.number, wording.exact, wording.point, wording.span, wording.estimate, wording.percent, wording.about),
    *(wording.p_value, wording.counted, wording.listed, wording.group, wording.capital, wording.decimals_of),
    *(wording.day, wording.period, wording.between, wording.spaced, wording.percent_estimate, wording.exact_percent),
    *(phrases.spelled, phrases.shortened, prose.markdown, prose.plain, prose.keys, prose.sentences),
    *(phrases.readings, wording.lower_first, wording.count_of, wording.singular, wording.out_of, wording.amount),
    wording.where,
)


class CompiledTemplates(FileSystemBytecodeCache):
    """Keeps the bundled templates' bytecode beside Python's own, and like Python does without if it may not write."""

    def __init__(self) -> None:
        pattern = f"template-%s.{VERSION}.jinja-{jinja2.__version__}.{sys.implementation.cache_tag}"
        super().__init__(str(Path(cache_from_source(__file__)).parent), pattern)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


def environment(templates: Path | None = None, look: Look = PLAIN) -> SandboxedEnvironment:
    """Return the environment. A file in `templates` overrides the bundled one with the same name."""
    if templates is None:
        return _bundled_environment(look)
    if not templates.is_dir():
        raise InputError(f"{templates}: there is no such folder. Give --templates a folder of template files.")
    return _environment([templates, bundled("templates")], look)


@lru_cache(maxsize=4)
def _bundled_environment(look: Look) -> SandboxedEnvironment:
    return _environment([bundled("templates")], look, CompiledTemplates())


def _environment(folders: list[Path], look: Look, compiled: CompiledTemplates | None = None) -> SandboxedEnvironment:
    jinja = SandboxedEnvironment(
        loader=FileSystemLoader(folders),
        bytecode_cache=compiled,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters.update({function.__name__: function for function in FILTERS})
    jinja.globals.update(set_names=phrases.SETS, look=look, table_layout=table_layout, row_cap=row_cap)
    jinja.globals["ui"] = jinja.get_template("macros.html").module
    return jinja


@contextmanager
def template_errors(templates: Path | None) -> Iterator[None]:
    """Turn a rendering error into an `InputError` if the user supplied templates."""
    try:
        yield
    except Exception as error:
        if templates is None or isinstance(error, InputError):
            raise
        raise InputError(f"{templates}: {describe_error(error)}. Correct that template, or remove it.") from None


@dataclass
class FigureCounter:
    """Draws a document's figures, and numbers them in the order of placement."""

    jinja: SandboxedEnvironment
    count: int = 0
    supplements: Counter[str] = field(default_factory=Counter)  # by series
    series: str = ""

    @contextmanager
    def supplementary(self, printed: bool = True) -> Iterator[None]:
        """Number the figures S1, S2 and so on, or X1, X2 if the PDF leaves them out, so that no series has gaps."""
        before, self.series = self.series, "S" if printed else "X"
        try:
            yield
        finally:
            self.series = before

    def place(self, figure: Figure | None) -> Markup:
        if figure is None:
            return Markup()
        drawing = draw(figure)
        self.count += not self.series
        self.supplements[self.series] += 1
        number = f"{self.series}{self.supplements[self.series]}" if self.series else self.count
        ui: Any = self.jinja.globals["ui"]
        return ui.figure(number, drawing, figure.caption)


def describe_error(error: BaseException) -> str:
    """Return an error's type and message, with the line of the template or report module that raised it."""
    frames = [frame for frame in extract_tb(error.__traceback__) if "jinja2" not in frame.filename]
    ours = [frame for frame in frames if not frame.filename.endswith(".py") or "report" in Path(frame.filename).parts]
    place = f" ({Path(ours[-1].filename).name}, line {ours[-1].lineno})" if ours else ""
    return f"{type(error).__name__}: {error}{place}"
