"""The study: the card, the model and the sets, as analyses see them."""

from collections.abc import Mapping
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

from auditor.card.read import CardFile
from auditor.card.schema import Card
from auditor.inputs.models import Model
from auditor.record.facts import Terms
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.study.dataset import Dataset
from auditor.study.folds import Folds
from auditor.study.groups import Grouping, grouping_of
from auditor.study.memoize import memoize
from auditor.study.predictor import Predictor
from auditor.tasks.base import Task
from auditor.tasks.traits import Traits
from auditor.workers.base import Workers


@dataclass(frozen=True, eq=False)
class Study:
    card_file: CardFile
    task: Task
    predictor: Predictor
    features: list[str]
    sets: Mapping[str, Dataset]  # by role
    rivals: Mapping[str, Predictor]  # the card's baselines, by name
    workers: Workers
    folds: Folds | None = None  # of a cross-validation; the test set then holds out-of-fold predictions

    @property
    def traits(self) -> Traits:
        return self.task.traits

    @property
    def card(self) -> Card:
        return self.card_file.card

    @property
    def model(self) -> Model | None:
        return self.predictor.model

    @property
    def test(self) -> Dataset:
        return self.sets["test"]

    @property
    def texts(self) -> list[str]:
        """The features that are free text."""
        return [name for name in self.test.texts if name in self.features]

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that can be computed on the test set."""
        return self.task.measurable(self.test.example.cases)

    @property
    def key_metrics(self) -> list[Metric]:
        """The few metrics that summarise a group or a scenario, the headline first."""
        chosen = self.task.measurable(self.test.example.cases, self.task.key_metrics)
        return list(dict.fromkeys(filter(None, [self.headline, *chosen])))

    @property
    def headline(self) -> Metric | None:
        """The metric by which the model is judged first. None without outcomes."""
        metrics = self.task.measurable(self.test.example.cases, self.task.headlines)
        # The task saw only a sample, scored by the model itself. Other rows or a fold's copy may have no deviance.
        if self.task.power and len(metrics) > 1 and not _has_value(self.test, metrics[0]):
            return metrics[1]
        return next(iter(metrics), None)

    @property
    def terms(self) -> Terms:
        given = self.card.terms
        return Terms(
            cases=given.cases or self.task.case_noun,
            entities=given.entities or "entities",
            events=given.events or "positive cases",
        )

    def predict(self, facts: Cases, frame: pd.DataFrame) -> Cases:
        """Call the model on a modified frame. Predictions may be NaN. Raises ModelError if the model raises."""
        return self.predictor.from_model(facts, frame)

    def grouping(self, *columns: str) -> Grouping:
        """Return the test set's groups, by one column or by the intersection of several."""
        return grouping_of(self.test, columns)

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a generator that depends only on the seed and `purpose`, and not on what else has run."""
        return np.random.default_rng([self.card.evaluation.seed, crc32(purpose.encode())])


@memoize
def _has_value(dataset: Dataset, metric: Metric) -> bool:
    return not np.isnan(dataset.tally([metric]).measure(metric).value[0])
