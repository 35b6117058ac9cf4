"""Finds the inputs on which the model raises or returns NaN, and traces each to its columns."""

from collections.abc import Iterator
from itertools import groupby

import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, analysis, check
from auditor.probes.perturbing import ModelFailure
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.stress.plan import stress_sample
from auditor.sections.stress.results import InputFailure, InputFailures, StressTag
from auditor.sections.stress.tolerance import FaultyInput, ever_blank, single_input_failures, try_separately
from auditor.sections.stress.trials import trials
from auditor.study.study import Study

INPUT_NAMES = {"missing": "a blank", "unseen": "an unseen category"}
ADVICE = {
    "missing": "Have blanks filled in inside the model's pipeline, or such cases rejected before they reach it.",
    "unseen": "Ask the developers to accept unknown categories, or to map them to a known one before scoring.",
}


@analysis("stress.failures", "Inputs that the model fails on")
def failures(study: Study) -> Evidence[InputFailures]:
    needs.model(study)
    tried = single_input_failures(study)
    failed = {each: failure for each, failure in tried.items() if failure}
    breakdowns = [_input_failure(study, kind, [name], failure) for (kind, name), failure in failed.items()]
    breakdowns += [
        each for each in _scenario_failures(study) if any((each.kind, name) not in failed for name in each.columns)
    ]
    kinds = [each.kind for each in tried]
    part = InputFailures(breakdowns=breakdowns, blanked=kinds.count("missing"), unseen=kinds.count("unseen"))
    return Evidence(
        part, workpapers={"fails-on-input": lambda: pd.DataFrame([each.model_dump() for each in breakdowns])}
    )


def _scenario_failures(study: Study) -> Iterator[InputFailure]:
    """Retry each column of a failed scenario alone, and yield those that fail, or else all of them together."""
    for plan, runs in trials(study).items():
        scenario = plan.scenario
        kind = "missing" if (scenario.kind, scenario.failure) == ("source", "blank") else scenario.kind
        for trial in runs:
            if isinstance(trial.cases, ModelFailure) and (sent := trial.sent):
                alone = {FaultyInput(kind, name): values for name, values in sent.changes.items()}
                results = try_separately(study, stress_sample(study), alone, sent.at)
                culprits = [([each.feature], failure) for each, failure in results.items() if failure]
                for columns, failure in culprits or [(list(sent.changes), trial.cases)]:
                    yield _input_failure(study, kind, columns, failure, scenario.name)
                break


def _input_failure(
    study: Study, kind: str, columns: list[str], failure: ModelFailure, scenario: str | None = None
) -> InputFailure:
    seen_blank = kind == "missing" and not ever_blank(study).isdisjoint(columns)
    return InputFailure(kind=kind, columns=columns, error=failure.error, scenario=scenario, seen_blank=seen_blank)


@check(
    "fails-on-input",
    "Does the model answer for every input that it may meet?",
    reads=failures,
    tags=[Tag.FAULTY_INPUT, StressTag.UNUSUAL_INPUTS],
)
def fails_on_input(found: InputFailures, record: Record, limit: None) -> list[Finding]:
    """Sends a blank and an unseen category in each feature, and every stress scenario, and notes where the model
    raises an error or returns NaN.

    The finding is medium where the input is to be expected (a new category, or a blank where the data has some), and
    for a NaN, which no caller may notice. Any other refusal is low: it may well be intended.
    """

    def cause(each: InputFailure) -> tuple[str, bool, bool]:
        is_silent = each.error is None
        return each.kind if each.kind in INPUT_NAMES else "other", is_silent, each.seen_blank and not is_silent

    ordered = sorted(found.breakdowns, key=lambda each: (cause(each), not each.seen_blank))
    return [_finding(record, found, list(alike)) for _, alike in groupby(ordered, cause)]


def _finding(record: Record, found: InputFailures, alike: list[InputFailure]) -> Finding:
    first, columns = alike[0], list(dict.fromkeys(name for each in alike for name in each.columns))
    scenarios = wording.in_quotes(dict.fromkeys(each.scenario for each in alike if each.scenario), 3)
    what, is_silent = INPUT_NAMES.get(first.kind, "unusual values"), first.error is None
    did = "returned NaN, with no error" if is_silent else f"stopped with an error ({first.error})"
    if is_silent:
        why = "A NaN passes for a prediction, and is never at or above a threshold, so nobody may notice."
        if seen := dict.fromkeys(name for each in alike if each.seen_blank for name in each.columns):
            why = f"The audited data has such blanks, in {wording.listed(seen, 3)}. {why}"
    elif first.kind == "missing":
        why = "The audited data has such blanks." if first.seen_blank else "No audited table has such a blank."
        if not first.seen_blank and (untried := len(record.study.features) - found.blanked):
            why += f" It probably fails on {wording.counted(untried, 'untried feature')} too."
    else:
        why = f"In use, one such value can stop a whole batch of {record.terms.cases} from being scored."
    return Finding(
        severity="medium" if is_silent or first.seen_blank or first.kind == "unseen" else "low",
        title=f"The model {'returns NaN for' if is_silent else 'fails on'} {what} in "
        f"{wording.listed(map(record.column_label, columns), 3)}",
        message=f"Given {what} in {f'any of {len(columns):,} features' if columns[1:] else 'this feature'}"
        f"{f' (in {scenarios})' if scenarios else ''}, it {did}. {why}",
        advice=ADVICE.get(
            first.kind, "Check the range of each input before scoring, and decide what happens outside it."
        ),
        columns=columns,
        about=f"{what}{', NaN' * is_silent}",
    )
