"""The headline metric in each fold."""

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.sections.folds.results import ByFold, FoldResult
from auditor.study.groups import disclosure_of
from auditor.study.privacy import Disclosure, showable_values
from auditor.study.rows import Grouper
from auditor.study.study import Study

MAX_FOLDS = 20


@analysis("design.by_fold", "Results in each fold")
def by_fold(study: Study) -> Evidence[ByFold]:
    if study.folds is None or len(names := study.folds.names) > MAX_FOLDS:
        raise NotApplicable("It applies to a cross-validation of a few folds.")
    metric, split = needs.headline(study), Grouper(len(names), lambda rows: rows.cv_fold)
    sums, disclosure = study.test.tally([metric], split), disclosure_of(study.test, split)
    column = study.card.columns.fold  # it may name people, as when each patient is left out in turn
    shown = showable_values(study.test, column) if column else names
    folds = [
        FoldResult(
            **dict(interval(sums.measure(metric), index, disclosure[index])),
            name=name if name in shown else "(unnamed)",
            rows=round(sums.rows[index]),
            is_withheld=disclosure[index] != Disclosure.SHOWN,
        )
        for index, name in enumerate(names)
    ]
    return Evidence(ByFold(folds=folds))
