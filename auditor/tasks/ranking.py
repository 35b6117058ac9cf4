"""Ranking of items within queries."""

import numpy as np
import pandas as pd

from auditor.card.data import Predictions
from auditor.card.read import CardFile
from auditor.errors import InputError, ModelError
from auditor.inputs.models import Model
from auditor.inputs.partitions import Partitions
from auditor.inputs.regrouping import Regrouped
from auditor.inputs.table import SourceTable
from auditor.inputs.values import as_labels
from auditor.stats.cases import Cases
from auditor.stats.metrics import ranking
from auditor.tasks import columns
from auditor.tasks.base import BuiltInBaseline, OutputSpec, PredictionSource, Sets, Task
from auditor.tasks.labels import normalise_label, numbered

DEFAULT_TOP_K = (10, 5)


class Ranking(Task):
    name = "ranking"
    headlines = ("ndcg",)
    key_metrics = ("ndcg", "map", "mrr", "recall", "exposure")
    needs_whole_units = True
    case_noun = "items"
    may_lack_predictions = True

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        super().__init__(card_file, sets, model)
        if self.columns.query is None:
            remedy = "a ranking needs the column that says which query, or user, each row answers. Name it here."
            raise InputError(card_file.problem(("columns", "query"), remedy))
        self._query = self.columns.query
        required = [int(each.at) for each in self.card.requirements if each.at and each.at >= 1]
        self.lengths = list(dict.fromkeys([*(self.card.evaluation.top_k or DEFAULT_TOP_K), *required]))
        self.metrics = ranking.metrics_at(self.lengths)
        self._stored = None if model else self._score_column(self.columns)
        self.output = self.describe(PredictionSource(card_file, model), sets)

    def describe(self, subject: PredictionSource, sets: Sets) -> OutputSpec:
        """Describe the output as a score. A classifier's classes are taken as relevance grades."""
        declared, own = subject.declared.classes, (subject.model and subject.model.classes) or []
        if not declared:
            return OutputSpec("score", dict(zip(own, own, strict=True)), "model" if own else None)
        names = [declared.get(name) for name in own or sorted(declared)] if isinstance(declared, dict) else declared
        if None in names or (own and len(own) != len(names)):
            raise subject.refusal("classes", f"give the relevance of each of the model's classes, {', '.join(own)}.")
        return OutputSpec("score", dict(zip(own or numbered(len(names)), map(str, names), strict=True)), "card")

    def arrange(self, sets: Sets) -> Sets:
        """Repartition by query, so that each list is in one partition."""
        arranged = {role: self._by_query(each) for role, each in sets.items()}
        self._by_entity = bool(self.columns.entity) and not arranged["test"].fold(self._count_entity_mismatches)
        scored = [each for role, each in arranged.items() if self._stored in sets[role].sample.frame]
        self._lowest_score = min((min(table.each(self._lowest_stored_score)) for table in scored), default=0.0)
        return arranged

    def _by_query(self, table: Partitions) -> Partitions:
        def with_queries(part: SourceTable) -> SourceTable:
            return part.with_derived(query=columns.filled_hashes(part, self._query, "query", self.name))

        regrouped = Regrouped.of({"set": table.mapped(with_queries)}, lambda part: part.derived["query"])
        return regrouped.tables["set"].settled()

    def _count_entity_mismatches(self, table: SourceTable) -> int:
        """Count the rows whose entity differs from that of their query's first row."""
        return int(_varies_in_query(table, columns.hash_identifiers(table.frame[self.columns.entity])).sum())

    def _lowest_stored_score(self, table: SourceTable) -> float:
        stored = self.from_columns(columns.outcomes_only(table, None), table, self.columns)
        return np.nanmin(self.decide(stored, self.columns, None).score, initial=0)

    def _grade(self, label: str) -> float:
        """Return the relevance that a label stands for, or NaN."""
        meant, positive = normalise_label(self.columns.labels.get(label, label)), self.columns.positive
        return float(meant == normalise_label(positive) if positive else pd.to_numeric(meant, errors="coerce"))

    def _relevance(self, table: SourceTable) -> np.ndarray:
        target = self.columns.target
        if pd.api.types.is_numeric_dtype(table.frame[target]) and not (self.columns.positive or self.columns.labels):
            return columns.finite_numbers(table, target)
        labels = as_labels(table.frame[target])
        grades = np.array([*map(self._grade, labels.categories), np.nan])[labels.codes]
        problem = "a relevance is a number, or yes or no. Give each label its number under `columns.labels`."
        columns.refuse(table, target, (labels.codes >= 0) & ~np.isfinite(grades), problem)
        return grades

    def facts(self, table: SourceTable) -> Cases:
        queries = table.derived["query"]
        if self.columns.weight and (weight := columns.weights(table, self.columns.weight)) is not None:
            problem = "the weight differs within a query. A ranking weighs whole queries: give its rows one weight."
            columns.refuse(table, self.columns.weight, _varies_in_query(table, weight), problem)
        facts = columns.outcomes_only(table, None).with_extra(query=queries)
        if self._stored and self._stored in table.frame:
            facts = facts.with_extra(retrieved=~np.isnan(columns.finite_numbers(table, self._stored)))
        if self.columns.target not in table.frame:
            return facts
        # An unjudged item keeps its place, since leaving it out would lift those below it.
        relevance = self._relevance(table)
        is_judged = ~np.isnan(relevance)
        actual = np.where(pd.Index(queries).isin(queries[is_judged]), np.nan_to_num(relevance).clip(min=0), np.nan)
        return facts.replace(actual=actual).with_extra(judged=is_judged)

    def _score_column(self, stored: Predictions) -> str:
        if isinstance(stored.probability, dict) and not stored.score:
            raise self.misnamed(stored, "probability", "a ranking needs one `score` column.")
        return stored.score or stored.stored[0]

    def from_columns(self, facts: Cases, table: SourceTable, stored: Predictions) -> Cases:
        return facts.replace(score=columns.finite_numbers(table, self._score_column(stored)))

    def from_model(self, facts: Cases, frame: pd.DataFrame, model: Model, output: OutputSpec) -> Cases:
        """Add the scores. Those of a classifier are its expected relevance."""
        values = model.predict(frame)
        grades = np.array([self._grade(label) for label in output.classes.values()])
        if values.ndim == 1 and len(grades) == 2 and grades[1] < grades[0] and model.output != "label":
            values = -values  # a single output is about the last class
        elif values.ndim == 2 and values.shape[1] == len(grades) and np.isfinite(grades).all():
            values = values @ grades
        elif values.ndim == 2 and values.shape[1] == 2 and not output.classes:
            values = values[:, 1]
        if values.ndim != 1 or not pd.api.types.is_numeric_dtype(values):
            raise ModelError("The model gives neither a score for each row nor a probability for each relevance.")
        return facts.replace(score=np.where(np.isfinite(values), values, np.nan))

    def decide(self, cases: Cases, stored: Predictions, threshold: float | None) -> Cases:
        return cases.replace(score=-cases.score) if stored.score_direction == "lower" else cases

    def loss(self, cases: Cases) -> np.ndarray:
        return 1 - ranking.lists_of(cases).ndcg(self.lengths[0])

    def signal(self, cases: Cases) -> np.ndarray:
        """Return the score. An unretrieved item gets the lowest of any set, so that sets and partitions compare."""
        if not cases.has("retrieved"):
            return cases.score
        return np.where(np.isnan(cases.score), np.nanmin(cases.score, initial=self._lowest_score), cases.score)

    def units(self, table: SourceTable, entity: np.ndarray | None) -> np.ndarray:
        return columns.first_filled(entity if self._by_entity else None, table.derived["query"])

    def unit_noun(self, cases: str, entities: str) -> str:
        return entities if self._by_entity else "queries"

    def baselines(self) -> list[BuiltInBaseline]:
        def all_tied(facts: Cases) -> Cases:
            return facts.replace(score=np.where(facts.extra.get("retrieved", True), np.zeros(len(facts)), np.nan))

        description = "The same retrieved items in a random order, averaged exactly over every order."
        return [BuiltInBaseline("random", "random order", description, all_tied)]


def _varies_in_query(table: SourceTable, values: np.ndarray) -> np.ndarray:
    return values != pd.Series(values).groupby(table.derived["query"]).transform("first").to_numpy()
