"""Compares audits."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from auditor.api.options import Choice, chosen
from auditor.api.result import Audit, load
from auditor.api.saving import Place, Saved, save_diff, with_warnings
from auditor.compare.changes import compare, failures
from auditor.record.changes import Changes, MeasureChange
from auditor.record.record import Record
from auditor.record.rows import SEVERITIES

if TYPE_CHECKING:
    import pandas as pd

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

    def failures(self, fail_on: Literal["high", "medium", "low"] = "high") -> list[str]:
        """Return, in words, each new finding of this severity or more, each material worsening and each loosening."""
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
        return f"<Diff of {self.changes.old.title} and {self.changes.new.title}: {self.changes.conclusion.headline}>"


def diff(old: Stored, new: Stored, *more: Stored) -> Diff:
    """Compare audits, oldest first: each an Audit, or its folder, `audit.json` or `dossier.pdf`.

    Of three or more, the last two are compared and all make the history.

    Raises:
        InputError: The audits are of different tasks or outcomes.

    Examples:
        >>> changes = auditor.diff("version-1", "version-2")
        >>> reasons_to_stop = changes.failures("high")
    """
    return Diff(compare([record_of(each) for each in (old, new, *more)]))


def record_of(stored: Stored) -> Record:
    return (stored if isinstance(stored, Audit) else load(stored)).record
