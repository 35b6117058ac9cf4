"""Builds the record's description of a study. It holds no file path and no row."""

import platform
import sys
from collections import Counter
from functools import cache, reduce
from importlib.metadata import version
from operator import getitem
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from auditor.card.base import Names
from auditor.card.schema import Card
from auditor.environment import today
from auditor.inputs.values import label_key
from auditor.record.facts import (
    IMPACT_RATIO,
    CrossValidation,
    Exclusion,
    MetricFacts,
    ModelFacts,
    OutputFacts,
    Provenance,
    SetFacts,
    SiteCounts,
    StudyFacts,
)
from auditor.record.record import Record
from auditor.stats.metric import Metric
from auditor.study.dataset import Dataset
from auditor.study.preparation import REASONS
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.base import OutputSpec
from auditor.version import VERSION

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn")
MODEL_LIBRARIES = ("xgboost", "lightgbm", "catboost", "statsmodels", "onnxruntime", "torch")
OUTPUTS = {"probability": "probability", "score": "score", "prediction": "predicted", "interval": "lower"}


def blank_record(study: Study, sections: list[str]) -> Record:
    """Return a record with provenance and study facts, and no results yet."""
    task = study.task
    return Record(
        provenance=_provenance(study, sections),
        card=_without_folders(study),
        study=_study_facts(study),
        metrics={
            metric.name: metric_facts(task.metric(metric.name) or metric)
            for metric in (*task.metrics, *task.class_metrics)
        }
        | ({IMPACT_RATIO.name: IMPACT_RATIO} if task.metric("selection_rate") else {}),
    )


def metric_facts(metric: Metric) -> MetricFacts:
    return MetricFacts(**{name: getattr(metric, name) for name in MetricFacts.model_fields})


@cache
def _version_of(library: str) -> str:
    return version(library)


def _provenance(study: Study, sections: list[str]) -> Provenance:
    libraries = {"python": platform.python_version()} | {name: _version_of(name) for name in LIBRARIES}
    if (
        study.model
        and (name := study.model.library or type(study.model.estimator).__module__.partition(".")[0]) in MODEL_LIBRARIES
    ):
        libraries[name] = str(sys.modules[name].__version__)
    models = {"model": study.model} | {f"baseline {name}": rival.model for name, rival in study.rivals.items()}
    return Provenance(
        created=today(),
        version=VERSION,
        libraries=libraries,
        digests={"card": study.card_file.digest}
        | {name: model.digest for name, model in models.items() if model}
        | {role: dataset.digest for role, dataset in study.sets.items()},
        seed=study.card.evaluation.seed,
        confidence=study.card.evaluation.confidence,
        pairing=study.test.resampler.pairing,
        sections=sections,
    )


def _without_folders(study: Study) -> Card:
    fields: Any = study.card.model_dump()
    for key, path in study.card_file.references(Names.FILE):
        holder: Any = reduce(getitem, key[:-1], fields)
        holder[key[-1]] = PureWindowsPath(path.partition("?")[0]).name
    return Card.model_validate(fields)


def _study_facts(study: Study) -> StudyFacts:
    task, model, cases = study.task, study.model, study.test.example.cases
    outputs: list[Any] = [name for name, part in OUTPUTS.items() if cases.has(part)]
    return StudyFacts(
        task=task.name,
        classes=list(task.classes),
        outputs=outputs,
        threshold=task.threshold,
        threshold_assumed=task.threshold_assumed,
        features=study.features,
        model=ModelFacts(**{name: getattr(model, name) for name in ModelFacts.model_fields}) if model else None,
        output=_output_facts(task.output),
        baseline_outputs={
            name: _output_facts(rival.output)
            for name, rival in study.rivals.items()
            if rival.model or rival.output.scale
        },
        column_notes=task.column_notes,
        has_rates=task.traits.has_rates,
        notes=task.notes,
        sets={
            role: _set_facts(dataset, counts_events=task.traits.has_positive_class)
            for role, dataset in study.sets.items()
        },
        unit=task.unit_noun(study.terms.cases, study.terms.entities),
        headline=study.headline.name if study.headline else None,
        key_metrics=[metric.name for metric in study.key_metrics],
        terms=study.terms,
        sites=_site_counts(study),
        cross_validation=_cross_validation(study),
    )


def _cross_validation(study: Study) -> CrossValidation | None:
    if (folds := study.folds) is None:
        return None
    count = len(folds.names)
    single = np.count_nonzero(study.test.fold(lambda rows: np.bincount(rows.cv_fold, minlength=count)) == 1)
    return CrossValidation(folds=count, single_row_folds=int(single), repeats=folds.repeats, refitting=folds.refitting)


def _site_counts(study: Study) -> SiteCounts | None:
    if (column := study.card.columns.site) is None:
        return None

    def sites_of(dataset: Dataset) -> set[str]:
        labels = dataset.fold(lambda rows: rows.labels(column).value_counts().to_dict())
        return {label_key(label) for label, count in labels.items() if count}

    tested, earlier = sites_of(study.test), [study.sets[role] for role in ("train", "validation") if role in study.sets]
    seen = {site for each in earlier if column in each.columns for site in sites_of(each.as_read)} & tested
    if study.folds:  # a site that spans folds helps to predict itself
        parts = study.test.as_read.fold(
            lambda rows: [pd.DataFrame({"site": rows.labels(column), "fold": rows.cv_fold}).dropna().drop_duplicates()]
        )
        spans = Counter(site for site, _ in {(label_key(site), fold) for site, fold in pd.concat(parts).to_numpy()})
        seen |= {site for site in tested if spans[site] > 1}
    is_known = (
        seen
        or study.folds
        or ("train" in study.sets and all(column in each.columns and sites_of(each) for each in earlier))
    )
    return SiteCounts(tested=len(tested), in_training=len(seen) if is_known else None)


def _output_facts(output: OutputSpec) -> OutputFacts:
    facts = {name: getattr(output, name) for name in OutputFacts.model_fields}
    return OutputFacts.model_validate(facts | {"scale": output.scale.expression if output.scale else None})


def _set_facts(dataset: Dataset, counts_events: bool) -> SetFacts:
    def summarise(rows: Rows) -> dict[str, Any]:
        counted: dict[str, Any] = {}
        if counts_events and dataset.has_outcomes:
            counted["events"] = int(rows.outcomes.actual.sum())
        if rows.time is not None and len(known := rows.time[~np.isnan(rows.time)]):
            counted["ends"] = [known.min(), known.max()]
        return counted

    counted, has_entities = dataset.fold(summarise), dataset.card.columns.entity in dataset.columns
    return SetFacts(
        source=dataset.name,
        rows=len(dataset),
        partitions=dataset.partitions,
        excluded=[Exclusion(reason=REASONS[reason], rows=rows) for reason, rows in dataset.excluded.items()],
        skipped=[Exclusion(reason=str(reason), rows=rows) for reason, rows in dataset.skipped.items()],
        has_outcomes=dataset.has_outcomes,
        events=counted.get("events"),
        entities=dataset.count_distinct(lambda rows: rows.person) if has_entities else None,
        period=(format_time(min(counted["ends"])), format_time(max(counted["ends"]))) if "ends" in counted else None,
    )


def format_time(time: Any) -> str:
    """Format a time as an ISO date or a period number."""
    return str(time.astype("datetime64[D]")) if isinstance(time, np.datetime64) else f"{time:.12g}"
