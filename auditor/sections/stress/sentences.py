"""Phrases about a scenario, for findings and the chapter alike."""

from auditor import wording
from auditor.record.record import Record
from auditor.sections.stress.results import ScenarioLevel, ScenarioResult
from auditor.sections.stress.settings import IN_SD, KINDS, OF_CASES, OF_TEXT, REWEIGHTING


def magnitude_phrase(outcome: ScenarioResult, level: ScenarioLevel) -> str:
    """Return a scenario's magnitude as an adverbial phrase, such as "when it affects every case"."""
    size, unit = level.magnitude, KINDS[outcome.kind].unit
    if size is None:
        return f"at {level.label}"
    if unit == IN_SD:
        return f"at {wording.exact(size)} standard deviation{'s' * (abs(size) != 1)}"
    if outcome.kind in REWEIGHTING:
        return f"at a {'prevalence' if outcome.kind == 'prevalence' else 'share'} of {wording.percent(size)}"
    if outcome.kind in OF_TEXT and unit != OF_CASES:
        return f"with {wording.exact_percent(size)} {unit}"
    if unit == OF_CASES:
        return f"when it affects {'every case' if size == 1 else f'{wording.exact_percent(size)} of cases'}"
    return f"with {'all' if size == 1 else f'{wording.exact_percent(size)} of'} values blank"


def describe_perturbation(record: Record, outcome: ScenarioResult) -> str:
    """Return the sentences on what a scenario changes, and in which features."""
    features = wording.listed(map(record.column_label, outcome.features), 4)
    if outcome.kind == "source":  # that they fail together is the rationale, so this says only how
        return f"The values of {features} {outcome.perturbation.rpartition('They ')[-1]}"
    is_some = 0 < len(outcome.features) < len(record.study.features)
    return f"{outcome.perturbation} Features: {features}." if is_some else outcome.perturbation
