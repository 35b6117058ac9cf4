"""Finished audits and their diffs, which can be looked at, saved and opened again."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from auditor.api.calls import DIFF_CALLS, is_path, shows_right_calls
from auditor.api.options import Choice, chosen
from auditor.api.saving import AUDIT_FILES, Place, Saved, save_audit, save_diff, with_warnings
from auditor.errors import CallError, InputError
from auditor.record.base import Interval, Part
from auditor.record.changes import Changes, MeasureChange
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES, AuditConclusion, Check, Finding, Measure, Question
from auditor.record.storage import load_record
from auditor.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from auditor.init.complete import Completion
    from auditor.policy.files import Policies
    from auditor.report.notebook import Picture


@dataclass(frozen=True, repr=False)
class Audit:
    """A finished audit. It shows itself in a notebook.

    Attributes:
        record: All of `audit.json`, typed.
    """

    record: Record
    _completion: "Completion | None" = field(default=None, compare=False)

    @property
    def guesses(self) -> dict[str, str]:
        """The keys of the card that were guessed, each with its value and the reason."""
        return dict(self._completion.draft.guesses) if self._completion else {}

    @property
    def conclusion(self) -> AuditConclusion:
        """The verdict: its `status` (adverse, qualified or clear), `headline` and `text`."""
        from auditor.report.conclusion import conclusion

        return conclusion(self.record)

    @property
    def measures(self) -> "pd.DataFrame":
        """Every estimate with its interval, one to a row."""
        return _frame(self.record.measures, Measure).drop(columns="replicates")

    @property
    def findings(self) -> "pd.DataFrame":
        """The findings, the most severe first."""
        return _frame(self.record.findings, Finding)

    @property
    def questions(self) -> "pd.DataFrame":
        """The doubts that only a person can settle, each with the card key that answers it."""
        return _frame(self.record.questions, Question)

    @property
    def checks(self) -> "pd.DataFrame":
        """Every check with its status, and the reason if it neither passed nor was flagged."""
        return _frame(self.record.checks, Check)

    @property
    def figures(self) -> dict[str, "Picture"]:
        """The dossier's figures, by names such as `calibration.diagram`. Each shows itself, and has `save(path)`."""
        from auditor.report.notebook import pictures

        return pictures(self.record)

    def reviewed(self, policy: "Policies") -> "Audit":
        """Return the audit with a review added: an opinion, findings, comments, waivers and sign-offs.

        It needs neither the model nor the data, and changes no measurement.

        Args:
            policy: A path or a dict, or a list of them. A rule that the audit was not run with is refused.
        """
        from auditor.api.reviewing import add_review

        return Audit(add_review(self.record, policy), self._completion)

    def save(
        self, folder: Place, formats: Choice = None, *, templates: Place | None = None, logo: Place | None = None
    ) -> Saved:
        """Write the documents and the record. Files of an earlier audit in the folder are replaced, all together.

        Args:
            folder: Where to write.
            formats: Some of `html`, `pdf`, `json`, `docx` and `xlsx`. By default, the first three.
            templates: A folder of templates that replace the built-in ones, or with Word's styles in `styles.docx`.
            logo: A PNG, JPEG or SVG file for the first page.

        Returns:
            The `paths` that were written, and the `problems` that kept any from being written.
        """
        return with_warnings(save_audit(self.record, folder, formats, templates, logo))

    def save_card(self, path: Place = "card.yaml") -> Path:
        """Write the guessed card, and beside it the tables and the model that were objects, so that it runs again.

        It never overwrites a file. A model that skops cannot hold safely is pickled, and then needs `trust_model`.

        Args:
            path: A YAML file, or a folder for `card.yaml`.

        Returns:
            The card's path.
        """
        if self._completion is None:
            raise InputError("This audit has no guessed card to save: it was made from a whole card, or was loaded.")
        card = Path(path) if Path(path).suffix.lower() in (".yaml", ".yml") else Path(path, "card.yaml")
        self._completion.save(card)
        return card

    def export(self, format: str, path: Place = "export") -> list[Path]:
        """Write the audit as `huggingface`, `cyclonedx`, `csv`, `junit` or `periodic-review`, to a folder or a file."""
        from auditor.report.exports import EXPORTS, export

        formats = chosen(format, list(EXPORTS), "the format to export to")
        if len(formats) != 1:
            raise InputError(f"Export to one format at a time: {listed(EXPORTS, last='or')}.")
        return export(self.record, formats[0], Path(path), kept=AUDIT_FILES)

    def __reduce__(self) -> tuple[type["Audit"], tuple[Record]]:
        """Pickle the record alone, never the rows or the model."""
        return Audit, (self.record,)

    def _repr_html_(self) -> str:
        from auditor.report.notebook import audit_summary

        return audit_summary(self.record)

    def __repr__(self) -> str:
        return f"<Audit of {self.record.card.title}: {self.conclusion.status}. {self.conclusion.headline}>"


def load(path: Place) -> Audit:
    """Open a stored audit: its folder, its `audit.json`, or its `dossier.pdf`.

    Examples:
        >>> stored = auditor.load("version-1/dossier.pdf")
    """
    return Audit(migrated(load_record(Path(path))))


def _frame(rows: list, kind: type[Part]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([row.model_dump() for row in rows], columns=list(kind.model_fields))


def migrated(record: Record) -> Record:
    """Add the checks' own declarations, which audits of 0.2.0 did not store."""
    if all("tags" in check.model_fields_set for check in record.checks):
        return record
    from auditor.sections.catalogue import CHECKS  # slow to import

    declared = {rule.code: rule.declarations for rule in CHECKS}
    return record.replace(checks=[check.model_copy(update=declared.get(check.code)) for check in record.checks])


Stored = Audit | Place


@dataclass(frozen=True, repr=False)
class Diff:
    """What changed between audits. It shows itself in a notebook.

    Attributes:
        changes: All of `diff.json`, typed.
    """

    changes: Changes

    @property
    def measures(self) -> "pd.DataFrame":
        """Every measure that both audits have, with its difference and whether that is `better` or `worse`."""
        import pandas as pd

        return pd.DataFrame([dict(row) for row in self.changes.measures], columns=list(MeasureChange.model_fields))

    @property
    def candidates(self) -> "pd.DataFrame":
        """Of three or more audits, each one's result, `standing`, serious findings and lowest impact ratios."""
        import pandas as pd

        if (found := self.changes.candidates) is None:
            raise InputError("The table of candidates needs three audits or more. Two are compared in `.measures`.")
        rows = [
            {
                "name": row.name,
                "metric": found.metric,
                **dict(row.result),
                **{f"shortfall_{key}".removesuffix("_value"): each for key, each in row.shortfall or Interval()},
                **row.model_dump(include={"standing", "reason", "paired"}),
                "findings": [each.code for each in row.findings],
                **{
                    "_if_".join(filter(None, [f"impact_ratio_{each.column}", each.if_favourable])): each.value
                    for each in row.impacts
                },
                "less_unequal": [each.column for each in found.alternatives if each.name == row.name],
            }
            for row in found.rows
        ]
        return pd.DataFrame(rows)

    def failures(self, fail_on: Literal["high", "medium", "low"] = "high") -> list[str]:
        """Return, in words, each new finding of this severity or more, each material worsening and each loosening."""
        from auditor.compare.changes import failures

        (least,) = chosen(fail_on, SEVERITIES, "fail_on")
        return failures(self.changes, least)

    def save(
        self, folder: Place, formats: Choice = None, *, templates: Place | None = None, logo: Place | None = None
    ) -> Saved:
        """Write the diff, as `Audit.save` does an audit. The formats are `html`, `pdf`, `md` and `json`."""
        return with_warnings(save_diff(self.changes, folder, formats, templates, logo))

    def _repr_html_(self) -> str:
        from auditor.report.notebook import diff_summary

        return diff_summary(self.changes)

    def __repr__(self) -> str:
        if (found := self.changes.candidates) and not found.are_versions:
            return f"<Diff of {len(found.rows)} candidates: {found.conclusion.headline}>"
        return f"<Diff of {self.changes.old.title} and {self.changes.new.title}: {self.changes.conclusion.headline}>"


@shows_right_calls(DIFF_CALLS)
def diff(old: Stored, new: Stored, *more: Stored) -> Diff:
    """Compare audits, oldest first: each an Audit, or its folder, `audit.json` or `dossier.pdf`.

    Three or more make one table, `Diff.candidates`, and the last two are also compared in full.

    Raises:
        InputError: The audits are of different tasks or outcomes.

    Examples:
        >>> changes = auditor.diff("version-1", "version-2")
        >>> reasons_to_stop = changes.failures("high")
    """
    from auditor.compare.changes import compare

    given = (old, new, *more)
    return Diff(compare([record_of(each) for each in given], [_place(each) for each in given]))


def _place(stored: Stored) -> str:
    """Return the name of an audit's folder or renamed file."""
    if isinstance(stored, Audit):
        return ""
    path = Path(stored)
    return path.parent.name if path.name in AUDIT_FILES else path.name


def record_of(stored: Stored) -> Record:
    if not (isinstance(stored, Audit) or is_path(stored)):
        raise CallError(
            f"Expected an audit or its path, but found a {type(stored).__name__}. Audit each model first, and give "
            "the audits one by one: auditor.diff(*audits)."
        )
    return (stored if isinstance(stored, Audit) else load(stored)).record
