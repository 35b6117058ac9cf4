"""Phrases about a scenario, for findings and the chapter alike."""

from auditor import wording
from auditor.record.record import Record
from auditor.sections.stress.results import ScenarioLevel, ScenarioResult
from auditor.sections.stress.settings import IN_SD, KINDS, MIX, OF_CASES, OF_TEXT, REWEIGHTING

CAUSES = {  # what a built-in scenario of each kind stands for, as the subject of a sentence
    "missing": "blank inputs",
    "delayed": "out-of-date inputs",
    "noise": "errors of measurement",
    "rounding": "coarser rounding",
    "drift": "a constant error in the inputs",
    "mix": "another mix of groups",
    "manipulation": "gaming the model",
    "unseen": "categories new to the model",
    "source": "a failed source of data",
    "typos": "typing errors",
    "case": "a change of letter case",
    "truncation": "text that is cut short",
}


def cause_phrase(outcome: ScenarioResult) -> str:
    """Return a built-in scenario in plain words, and a declared one by its owners' name for it."""
    is_named = outcome.declared or outcome.kind not in CAUSES
    return f"the scenario “{outcome.name}”" if is_named else CAUSES[outcome.kind]


def scenario_name(record: Record, outcome: ScenarioResult) -> str:
    """Return a scenario's name, with the label of the column whose mix a built-in one changes."""
    is_mix = outcome.kind == "mix" and outcome.group and not outcome.declared
    return MIX.format(record.column_label(next(iter(outcome.group)))) if is_mix else outcome.name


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
