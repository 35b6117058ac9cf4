"""Checks a stored audit against its inputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from auditor.api.auditing import audit
from auditor.api.diffing import Stored, record_of
from auditor.compare.verification import Verification, verification


def verify(stored: Stored, card: Path | str | Mapping, **options: Any) -> Verification:
    """Audit the card again, with the stored audit's sections and policy, and say what differs.

    The options are those of `audit`.
    """
    record = record_of(stored)
    policy = record.policy and record.policy.rules.model_dump(mode="json", exclude_defaults=True)
    return verification(record, audit(card, only=record.provenance.sections, policy=policy or None, **options).record)
