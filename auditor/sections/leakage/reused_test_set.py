"""How often the card says that the test set was used."""

from auditor.analysis.registry import NotAssessed, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage.results import Procedure
from auditor.sections.leakage.thresholds import TEST_USES_LIMIT
from auditor.sections.leakage.tuned_on_test import procedure, tuned_on_test


@check(
    "reused-test-set",
    "Was the test set used only once?",
    reads=procedure,
    limit=TEST_USES_LIMIT,
    related=[tuned_on_test],
    tags=[Tag.LEAK, Tag.PROCEDURAL],
    fault="repeated use of the test set",
)
def reused_test_set(found: Procedure, record: Record, limit: float) -> list[Finding]:
    """Reads `validation.test_uses`. More than one use is a low finding, and more than the limit a medium one."""
    if found.test_uses is None:
        raise NotAssessed("It is not said how often the test set was used. Give `validation.test_uses`.")
    if found.test_uses <= 1:
        return []
    return [
        Finding(
            severity="medium" if found.test_uses > limit else "low",
            title=f"The test set was used {found.test_uses:,} times",
            message="The card says so. Each look lets the result steer the next version, and the best of several "
            "results is better than the truth.",
            advice="Confirm the final model once, on fresh rows.",
        )
    ]
