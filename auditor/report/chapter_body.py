"""Renders a chapter: sets specialist detail aside, and puts each finding after its evidence."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

from markupsafe import Markup

from auditor.record.rows import Check, Question
from auditor.report.causes import NumberedFinding
from auditor.report.chapter import TITLES, Chapter, Exhibit
from auditor.report.charts import Figure
from auditor.report.templating import FigureCounter

# A block of evidence starts at a subheading or at a run of anchors, as `ui.heading` and `ui.evidence` write them.
BLOCK_START = re.compile(r'(?:<div class="anchor"[^>]*></div>\s*)+(?:<h3)?|<h3')


class Detail(NamedTuple):
    """Evidence that folds away on a screen. In print it is in an appendix or, if not `printed`, only named."""

    title: str
    codes: Sequence[str]
    body: Markup
    printed: bool


class EvidenceBlock(NamedTuple):
    """A piece of a chapter's body, with the findings and the numbered questions that follow it."""

    body: Markup
    findings: list[NumberedFinding]
    questions: list[tuple[int, Question]]


@dataclass
class RenderedChapter:
    """A rendered chapter with its findings, questions and checks."""

    name: str
    findings: list[NumberedFinding]
    questions: list[tuple[int, Question]]
    checks: list[Check]
    figures: FigureCounter
    heading: str = ""
    lead: str = ""
    body: Markup = field(default_factory=Markup)
    details: list[Detail] = field(default_factory=list)
    failed: bool = False

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def is_quiet(self) -> bool:
        """Whether it has no question and no high or medium finding."""
        return not (self.questions or any(each.finding.is_serious for each in self.findings))

    @property
    def is_empty(self) -> bool:
        return not (self.heading or self.body or self.details or self.findings or self.questions or self.failed)

    @property
    def blocks(self) -> list[EvidenceBlock]:
        """The body in pieces. A finding follows the first piece with its check's anchor, or else the opening one."""
        starts = [0, *(match.start() for match in BLOCK_START.finditer(self.body))]
        pieces = [self.body[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
        blocks = [EvidenceBlock(piece, [], []) for piece in pieces]

        def block_of(code: str) -> EvidenceBlock:
            return next((each for each in blocks if f'id="evidence-{code}"' in each.body), blocks[0])

        for entry in self.findings:
            block_of(entry.finding.code).findings.append(entry)
        for number, question in self.questions:
            block_of(question.code).questions.append((number, question))
        return blocks

    def unabridged(self) -> Self:
        """Return the chapter with all of its detail marked for print."""
        return replace(self, details=[each._replace(printed=True) for each in self.details])

    def render(self, chapter: Chapter, shared: dict[str, Any]) -> None:
        """Render the chapter's template and exhibits."""

        def figure(which: str | Figure | None) -> Markup:
            return self.figures.place(chapter.figures.get(which) if isinstance(which, str) else which)

        self.heading, self.lead = chapter.heading, chapter.lead
        own = {"chapter": chapter, "figure": figure, "detail": self._detail, "is_quiet": self.is_quiet}
        page = self.figures.jinja.get_template(f"chapters/{self.name}.html").make_module(
            shared | own | {**chapter.values}
        )
        self.body = Markup(page)
        if appendix := getattr(page, "appendix", None):
            self._detail("Further tables", caller=appendix)
        self.add_exhibits(chapter.exhibits)

    def add_exhibits(self, exhibits: Sequence[Exhibit]) -> None:
        for each in exhibits:
            in_place, content = each.asked or not each.is_detail, partial(self._exhibit, each)
            self.body += self._detail(each.heading, each.evidence_for, in_place, each.printed, caller=content)

    def _exhibit(self, exhibit: Exhibit) -> str:
        template, columns = (
            self.figures.jinja.get_template("parts/exhibit.html"),
            [(each, 1) for each in exhibit.columns],
        )
        return template.render(exhibit=exhibit, columns=columns, figure=self.figures.place(exhibit.figure))

    def _detail(
        self,
        title: str,
        evidence_for: Sequence[str] = (),
        asked: bool = False,
        printed: bool = True,
        *,
        caller: Callable[[], str],
    ) -> Markup:
        """Return the content under its heading if it was asked for or is evidence of a finding, else set it aside."""
        raised = {each.finding.code for each in self.findings} | {question.code for _, question in self.questions}
        if asked or not raised.isdisjoint(evidence_for):
            ui: Any = self.figures.jinja.globals["ui"]
            return ui.heading(title, evidence_for) + body if (body := Markup(caller().strip())) else Markup()
        with self.figures.supplementary(printed):
            if body := Markup(caller().strip()):
                self.details.append(Detail(title, evidence_for, body, printed))
        return Markup()
