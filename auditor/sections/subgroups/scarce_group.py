"""The check for groups that are under-represented, against the test set or the population that the card declares."""

from itertools import groupby

import numpy as np

from auditor import wording
from auditor.analysis.banding import largest_groups
from auditor.analysis.measures import interval, is_significant
from auditor.analysis.needs import give_training_or
from auditor.analysis.registry import Evidence, NotAssessed, analysis, check
from auditor.analysis.views import inputs_only
from auditor.card.data import SET_NAMES
from auditor.inputs.values import label_key, label_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.subgroups.results import GroupEvidence, GroupShare, Representation
from auditor.sections.subgroups.thresholds import SCARCITY_LIMIT
from auditor.stats.contrasts import conservative_p_value
from auditor.stats.estimates import EffectiveSize, Estimates, difference, estimate
from auditor.stats.metric import ROWS, UNIT
from auditor.stats.significance import holm
from auditor.study.dataset import Dataset
from auditor.study.levels import MISSING, RARE, levels_of
from auditor.study.privacy import is_private_series
from auditor.study.rows import Grouper, Rows
from auditor.study.study import Study

MAX_GROUPS = 100  # of a column
MAX_KEPT = 60


@analysis("subgroups.representation", "Representation of groups")
def representation(study: Study) -> Evidence[Representation]:
    population, train = study.card.fairness.population, study.sets.get("train")
    found: list[GroupShare] = []
    for column in study.card.columns.grouped_by:
        is_site = column == study.card.columns.site  # an external site is meant to be absent from training
        if train and column in train.columns and not (is_site or is_private_series(study.test, column)):
            found += _compare(study, train, column)
    for column, stated in population.items():
        for dataset in filter(None, [train, study.test]):
            if column in dataset.columns and column not in study.card.columns.identifiers:
                found += _compare(study, dataset, column, stated)
    if not found:
        raise NotAssessed(
            "There are no shares of the groups in `columns.sensitive` to compare. "
            f"{give_training_or(study, 'fairness.population')}"
        )
    corrected = holm(np.array([each.p_value for each in found], float))
    shares = [each.with_numbers(p_value=p) for each, p in zip(found, corrected, strict=True)]
    shares.sort(key=lambda each: (not is_significant(each.p_value), _ratio(each)))
    return Evidence(Representation(shares=shares[:MAX_KEPT]))


def _shares(study: Study, dataset: Dataset, column: str, labels: list[str]) -> tuple[Estimates, np.ndarray]:
    """Return each label's share of a set, and its rows. Numbers and dates are banded as in the test set."""
    levels, is_text = levels_of(study.test, column), study.test.example.frame[column].dtype.kind not in "iufM"
    place = {label_key(label): index for index, label in enumerate(labels)}

    def codes(rows: Rows) -> np.ndarray:
        written = rows.labels(column) if is_text else None
        known, own = (levels.labels, levels.codes(rows)) if written is None else (written.categories, written.codes)
        return np.array([place.get(label_key(label), len(labels)) for label in (*known, MISSING)])[own]

    sums = dataset.tally([ROWS], Grouper(len(labels) + 1, codes), inputs_only)
    resampler = dataset.resampler
    units = np.full(len(labels), len(dataset) / resampler.rows_per_unit)
    support = EffectiveSize(units.clip(max=resampler.buckets), units, np.zeros(len(labels), bool), resampler.widening)
    return estimate(sums.shares()[:, :-1], support, resampler.confidence, UNIT, is_share=True), sums.rows[:-1]


def _compare(study: Study, dataset: Dataset, column: str, stated: dict[str, float] | None = None) -> list[GroupShare]:
    """Test each group's share of a set against the `stated` shares of the population, or else against the test set."""
    if stated is None:
        grouping = study.grouping(column)
        named = np.array([group[column] not in (MISSING, RARE) for group in grouping.groups])
        labels = [grouping.groups[index][column] for index in largest_groups(grouping, MAX_GROUPS, named)]
        (own, rows), (tested, _) = (_shares(study, each, column, labels) for each in (dataset, study.test))
        expected, p_values = tested.value, conservative_p_value(difference(own, tested))
    else:
        labels, expected = list(map(label_of, stated)), np.array(list(stated.values()))
        own, rows = _shares(study, dataset, column, labels)
        p_values = own.p_value(expected)
    return [
        GroupShare(
            group={column: label},
            dataset=dataset.role,
            against="test" if stated is None else "population",
            rows=round(rows[index]),
            share=interval(own, index),
            expected=expected[index],
            p_value=p_values[index],
        )
        for index, label in enumerate(labels)
    ]


def _ratio(share: GroupShare) -> float:
    """Return the observed share over the expected one. It is infinite, and so never scarce, if either is unknown."""
    return share.share.value / share.expected if share.expected and share.share.value is not None else np.inf


@check(
    "scarce-group",
    "Is every group well represented in the data?",
    reads=representation,
    limit=SCARCITY_LIMIT,
    tags=[GroupEvidence.REPRESENTATION],
)
def scarce_group(found: Representation, record: Record, limit: float) -> list[Finding]:
    """Compares each group's share of the training set with its share of the test set and of `fairness.population`.

    The limit is how many times scarcer a group may be. The finding is low: whether the model suffers from it is
    what `subgroup-gap` measures. It is medium when a declared group is missing from the test set, where nothing
    can measure that.
    """
    scarce = [each for each in found.shares if _ratio(each) * limit <= 1 and is_significant(each.p_value)]
    scarce.sort(key=lambda each: (list(each.group), not _is_untested(each)))
    return [_finding(record, list(same)) for _, same in groupby(scarce, lambda each: list(each.group))]


def _is_untested(share: GroupShare) -> bool:
    return share.dataset == "test" and not share.rows


def _finding(record: Record, scarce: list[GroupShare]) -> Finding:
    worst, where, cases = scarce[0], SET_NAMES[scarce[0].dataset], record.terms.cases
    others = wording.listed(dict.fromkeys(record.where(each.group) for each in scarce if each.group != worst.group))
    against = "the test set" if worst.against == "test" else "the declared population"
    return Finding(
        severity="medium" if _is_untested(worst) else "low",
        title=f"The {where} set has {'few' if worst.rows else 'no'} {cases} {record.where(worst.group)}",
        message=f"It has {worst.rows:,}, which is {wording.percent(worst.share.value)} of it, against "
        f"{wording.percent(worst.expected)} of {against}. The model has had little chance to be "
        f"{'tested on' if worst.dataset == 'test' else 'fitted to'} them."
        + f" They are also scarce {others}."
        * bool(others),
        advice=_advice(worst, cases),
        columns=list(worst.group),
        group=worst.group,
    )


def _advice(share: GroupShare, cases: str) -> str:
    """Return what the reader can do. A group may be absent from training by design, as an external site is."""
    if share.dataset != "test":
        return f"Judge the model on such {cases} by their own test results, and not by the overall ones."
    spelling = " If the data spells this group differently, correct `fairness.population`." * _is_untested(share)
    return f"Test the model on more such {cases} before relying on it for them.{spelling}"
