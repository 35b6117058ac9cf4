"""Tries a blank and an unseen category in each feature alone, so that scenarios can go round those that fail."""

from auditor.probes.copies import Copy, Failure, predict, rows_within
from auditor.probes.domains import Category, domains
from auditor.probes.perturbing import blanked, with_value
from auditor.study.once import once
from auditor.study.rows import Rows
from auditor.study.study import Study

BUDGET, LEAST_ROWS, MOST_ROWS = 2_000, 20, 100


def tried_rows(study: Study) -> Rows:
    return study.test.sample(rows_within(BUDGET, len(study.features), LEAST_ROWS, MOST_ROWS))


@once
def attempts(study: Study) -> dict[tuple[str, str], Failure | None]:
    """By kind of scenario and feature."""
    rows = tried_rows(study)
    changed = {("missing", name): blanked(rows.frame[name]) for name in study.features}
    for name, domain in domains(study).items():
        if isinstance(domain, Category) and domain.unseen is not None:
            changed["unseen", name] = with_value(rows.frame[name], domain.unseen)
    results = predict(study, rows, [Copy({name: values}) for (_, name), values in changed.items()])
    return {key: result if isinstance(result, Failure) else None for key, result in zip(changed, results, strict=True)}


def tolerated(study: Study, kind: str, names: list[str]) -> list[str]:
    return [name for name in names if attempts(study)[kind, name] is None]
