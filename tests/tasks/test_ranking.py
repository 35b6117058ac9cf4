"""Rankings, against scikit-learn and against plain loops over every order of the tied items."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ndcg_score

from auditor.errors import InputError
from tests.studies import card, record_of, study_of
from tests.tasks import simulated

COLUMNS = {"query": "query", "score": "score"}


def audited(rows, columns=None, **keys):
    return record_of(card("ranking", COLUMNS | (columns or {}), **keys), test=rows)


def table(query, score, y):
    return pd.DataFrame({"query": list(query), "score": score, "y": y})


def of_one_order(listed, judged, k):
    """The definitions, given the relevances in the list and those of all items."""
    hits, relevant = [rank for rank, gain in enumerate(listed, 1) if gain > 0], max(sum(g > 0 for g in judged), 1)
    dcg, best = (sum(g / np.log2(i + 2) for i, g in enumerate(each[:k])) for each in (listed, sorted(judged)[::-1]))
    return {
        "ndcg": dcg / (best or 1),
        "map": sum(count / rank for count, rank in enumerate(hits, 1)) / relevant,
        "mrr": 1 / hits[0] if hits else 0,
        "precision": sum(rank <= k for rank in hits) / k,
        "recall": sum(rank <= k for rank in hits) / relevant,
    }


def by_loops(rows, k):
    """A row for each query."""

    def over_every_order(items):
        ties = [permutations(tie["y"]) for _, tie in items.groupby(-items["score"])]
        return pd.DataFrame(of_one_order(sum(order, ()), list(items["y"]), k) for order in product(*ties)).mean()

    return rows.groupby("query").apply(over_every_order)


def tied_lists(seed):
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(25), rng.integers(1, 7, 25))
    score = rng.choice([np.nan, -1, 0, 2, 3.5], len(query))
    return table(query, score, rng.choice([0, 0, 1, 3], len(query))).sample(frac=1, random_state=seed)


@pytest.mark.parametrize(("seed", "k"), [(0, 1), (1, 3), (2, 10)])
def test_metrics_are_means_over_every_order_of_ties(seed, k):
    rows = tied_lists(seed)
    record = audited(rows, evaluation={"top_k": [k]})
    for subject, scored in {"model": rows, "random": rows.assign(score=rows["score"] * 0)}.items():
        for name, value in by_loops(scored, k).mean().items():
            assert record.measure(name, subject=subject).value == pytest.approx(value), (subject, name)
    assert record.measure("map").count == 25


def test_ndcg_equals_scikit_learns():
    rows = simulated.searches().assign(score=lambda rows: rows["score"].round())
    truth, score = (rows[name].to_numpy().reshape(200, 15) for name in ("y", "score"))
    record = audited(rows)
    for k in (5, 10):
        assert record.measure("ndcg", at=k).value == pytest.approx(ndcg_score(truth, score, k=k))
    assert record.measure(record.study.headline).at == 10


def test_the_interval_is_that_of_a_mean_of_queries():
    rows = simulated.searches(120, 6)
    values, found = by_loops(rows, 10)["map"], audited(rows).measure("map")
    assert found.high - found.low == pytest.approx(2 * 1.98 * values.sem(), rel=0.1)


def test_row_order_and_score_direction_change_nothing():
    rows = tied_lists(3)
    turned = audited(rows[::-1].assign(score=-rows["score"]), {"score_direction": "lower"})
    for ours, theirs in zip(turned.measures, audited(rows).measures, strict=True):
        assert (ours.value, ours.low) == pytest.approx((theirs.value, theirs.low))


def test_an_unjudged_item_keeps_its_place_and_an_unjudged_query_is_excluded():
    record = audited(table("aaabb", [3, 2, 1, 2, 1], [None, -1, 1, None, None]))
    assert record.measure("mrr").value == pytest.approx(1 / 3)
    assert [each.rows for each in record.study.sets["test"].excluded] == [2]
    assert record.sections.performance.rankings.unjudged_at_top == 1


@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        (["No", "yes"], {}),
        ([False, True], {}),
        (["seen", "bought"], {"positive": "bought"}),
        (["bad", "fine"], {"labels": {"bad": "0", "fine": "2"}}),
    ],
)
def test_relevance_may_be_words(labels, columns):
    assert audited(table("aa", [2, 1], labels), columns).measure("mrr").value == 0.5


def test_a_weight_repeats_its_query():
    rows = table("aabb", [2, 1, 2, 1], [1, 0, 0, 1]).assign(w=[3, 3, 1, 1])
    assert audited(rows, {"weight": "w"}).measure("mrr").value == pytest.approx((3 + 0.5) / 4)


def test_a_group_of_queries_gets_their_mean():
    rows = simulated.searches(40, 6)
    record = audited(rows, requirements=[{"metric": "ndcg", "at": 3, "min": 0, "by": "device"}])
    expected = {device: by_loops(own, 3)["ndcg"].mean() for device, own in rows.groupby("device")}
    assert {row.group["device"]: row.value for row in record.requirements} == pytest.approx(expected)


def test_a_group_of_items_is_ranked_among_all_items():
    rows = table("aaaabbbb", [4, 3, 2, 1] * 2, [1, 0, 0, 1] * 2).assign(kind=list("xxzz" * 2))
    required = [{"metric": name, "at": 2, "min": 0, "by": "kind"} for name in ("recall", "exposure")]
    record = audited(rows, requirements=required, privacy={"min_group": 1})
    assert sorted((row.group["kind"], row.value) for row in record.requirements) == [("x", 1)] * 2 + [("z", 0)] * 2


def test_a_classifier_ranks_by_expected_relevance():
    rows, features = simulated.searches(), ["match", "popularity"]
    model = LogisticRegression().fit(rows[features], rows["y"])
    study = study_of(card("ranking", {"query": "query"}), model, test=rows)
    assert study.test.sample(len(rows)).cases.score == pytest.approx(model.predict_proba(rows[features]) @ [0, 1, 2])


@pytest.mark.parametrize(("entity", "unit"), [("device", "entities"), ("kind", "queries")])
def test_entities_are_resampled_only_if_they_hold_whole_queries(entity, unit):
    assert audited(simulated.searches(20), {"entity": entity}).study.unit == unit


def test_items_that_were_not_retrieved_are_no_drift():
    """Each set's own lowest score would put them into different bins."""
    asked, tables = simulated.ranking(queries=400)
    gapped = {role: rows.assign(score=rows["score"].where(rows["popularity"] > -0.5)) for role, rows in tables.items()}
    (compared,) = record_of(asked, only=["drift"], **gapped).sections.drift.predictions
    assert compared.shift.psi.value < 0.02


def test_without_outcomes_only_exposure_is_measured():
    record = audited(simulated.searches(20).drop(columns="y"), {"outcomes_pending": True})
    assert {(row.metric, row.at): row.value for row in record.measures} == pytest.approx(
        {("exposure", 10): 10 / 15, ("exposure", 5): 5 / 15}
    )


@pytest.mark.parametrize(
    ("changed", "columns", "message"),
    [
        ({}, {"query": None}, "columns.query"),
        ({"query": ["a", None]}, {}, "the query is blank"),
        ({"y": ["bad", "fine"]}, {}, "columns.labels"),
        ({"w": [1, 2]}, {"weight": "w"}, "differs within a query"),
    ],
)
def test_bad_input_is_refused(changed, columns, message):
    with pytest.raises(InputError, match=message):
        audited(table("aa", [2, 1], [0, 1]).assign(**changed), columns)
