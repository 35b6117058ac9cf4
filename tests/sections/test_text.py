"""Free text as a kind of column, on simulated reviews whose telling words are known."""

from random import Random

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import auditor
from auditor.errors import InputError
from auditor.inputs import partitions
from auditor.inputs.free_text import Words, is_free_text, without_word
from auditor.sections.leakage.chapter import results_figure
from auditor.sections.leakage.text_copies import find_sources
from auditor.sections.stress.text_edits import with_typos

FILLERS = np.array([a + b + c for a in ("ba", "ko", "mi", "su", "te") for b in "lmnprstv" for c in ("a", "en", "ix")])
WEIGHTS = {"superb": 2.0, "awful": -2.0, "zelda": 6.0}  # one person alone writes the last


def score(texts):
    return expit([sum(WEIGHTS.get(word, 0) for word in set(text.split())) for text in texts])


def reviews(size, seed, lengths=(12, 40)):
    rng = np.random.default_rng(seed)
    texts = [
        " ".join(rng.permutation([*rng.choice(FILLERS, length), rng.choice(["superb", "awful", "plain"])]))
        for length in rng.integers(*lengths, size)
    ]
    return pd.DataFrame({"review": texts, "liked": 1 * (rng.random(size) < score(texts))})


def audited(only, model=lambda frame: score(frame["review"].fillna("")), card=(), columns=(), **tables):
    card = {"task": "binary", "columns": {"target": "liked", "features": ["review"], **dict(columns)}, **dict(card)}
    return auditor.audit(card, model=model, only=only, jobs=1, **tables).record


def findings(record, code):
    return [each for each in record.findings if each.code == code]


def test_free_text_is_told_from_codes_dates_and_long_labels():
    texts = reviews(200, 0)["review"]
    assert is_free_text(texts)
    assert is_free_text(pd.Series(["".join(chr(0x4E00 + each * step) for step in range(9)) for each in range(99)]))
    assert not is_free_text(pd.Series([f"AB {each} 17 {each}" for each in range(200)]))
    assert not is_free_text(pd.Series(pd.date_range("2020", periods=200).strftime("%a %d %B %Y at 10:00")))
    assert not is_free_text(pd.Series(np.tile(texts[:40], 20)))


def test_words_lose_their_case_and_punctuation():
    words = Words.of(pd.Series(["Don't — stop, ÉTÉ!", None, " ", "好吃 stop"]))
    assert list(words.vocabulary[words.codes]) == ["don't", "stop", "été", "好", "吃", "stop"]
    assert list(words.counts) == [3, 0, 0, 3]
    assert without_word("Don, don't abandon DON", "don") == ", don't abandon "


def test_typos_reach_their_share_of_words():
    text = " ".join(["keyboard"] * 4000)
    few, many = (np.array(with_typos(text, share, Random(0)).split()) != "keyboard" for share in (0.1, 0.25))
    assert (few.mean(), many.mean()) == pytest.approx((0.1, 0.25), abs=0.02)
    assert many[few].all()


def test_a_reference_that_cannot_read_the_text_is_not_shown_as_having_the_same_features():
    record = audited("design,performance", train=reviews(400, 0), test=reviews(300, 1))
    assert record.sections.design.fit.reference and "reference" not in results_figure(record).caption


def test_edited_copies_are_traced_to_their_sources():
    earlier, fresh = reviews(1000, 0, (25, 40))["review"], reviews(300, 1)["review"]
    edited = [with_typos(text, 0.03, Random(seed)).upper() + " thanks" for seed, text in enumerate(earlier[:100])]
    sources = find_sources(Words.of(pd.Series([*edited, *fresh])), Words.of(earlier))
    assert (sources[:100] == np.arange(100)).mean() > 0.95
    assert (sources[100:] == -1).all()


@pytest.mark.parametrize("size", [200, 3000])
@pytest.mark.parametrize("values", [4, 12, 100])
def test_templates_make_no_copies(size, values):
    slots = np.random.default_rng(values).choice(FILLERS[:values], (2 * size, 4))
    texts = pd.Series(["Hello, my order of {} {} has not come to {} yet, so please {} it".format(*s) for s in slots])
    assert (find_sources(Words.of(texts[:size]), Words.of(texts[size:])) >= 0).mean() < 0.01


@pytest.mark.parametrize(("size", "stock", "used"), [(200, 100, 3), (200, 300, 2), (3000, 300, 2)])
def test_stock_sentences_make_no_copies(size, stock, used):
    sentences = reviews(stock, 0, (4, 13))["review"]
    texts = pd.Series(map(" ".join, np.random.default_rng(0).choice(sentences, (2 * size, used))))
    assert (find_sources(Words.of(texts[:size]), Words.of(texts[size:])) >= 0).mean() <= 0.01


def test_near_copies_are_found_between_sets_and_between_folds():
    train, test = reviews(600, 0), reviews(300, 1)
    both = pd.concat([test, train[:60].assign(review=train["review"][:60] + " thanks")], ignore_index=True)
    assert not findings(audited(["design"], train=train, test=test), "duplicate-rows")
    (found,) = findings(audited(["design"], train=train, test=both), "duplicate-rows")
    assert (found.severity, found.title) == ("high", "60 test cases are near copies of training rows")
    pooled = pd.concat([train.assign(fold=0), both.assign(fold=1)], ignore_index=True)
    pooled["p"] = score(pooled["review"])
    record = audited(["design"], None, columns={"fold": "fold", "probability": "p"}, test=pooled)
    assert findings(record, "duplicate-rows")[0].title.startswith("120 test cases are near copies")


def test_a_function_of_a_list_is_probed_within_its_budget_and_nobody_is_quoted():
    test, sent = reviews(3000, 0), []
    test.loc[:2, "review"] += " zelda"
    test.loc[3:40, "review"] = "the very same complaint again"

    def model(texts):
        assert type(texts) is list
        sent.append(len(texts))
        return score(texts)

    card = {"evaluation": {"probe_rows": 6000}}
    record = auditor.audit(card, model=model, test=(list(test["review"]), test["liked"]), jobs=1).record
    assert 3000 < sum(sent) - len(test) <= 6000
    stored = record.model_dump_json()
    assert "zelda" not in stored
    assert not any(text in stored for text in test["review"])
    effects = {each.word: each.effect.value for each in record.sections.explanations.words[0].words}
    assert {word: effect for word, effect in effects.items() if effect} == pytest.approx(
        {"superb": expit(2) - 0.5, "awful": expit(-2) - 0.5}, abs=0.03
    )


def test_text_scenarios_and_lengths_serve_in_requirements():
    required = [{"metric": "roc_auc", "min": 0.7, "scenario": name} for name in ("Upper case", "Lower case", "Typos")]
    required.append({"metric": "roc_auc", "min": 0.6, "by": "review"})
    record = audited(None, card={"requirements": required}, test=reviews(1500, 0))
    results = {each.scenario: each for each in record.requirements}
    assert results["Upper case"].value == 0.5
    assert results["Lower case"].value == pytest.approx(record.measure("roc_auc").value, abs=0.02)
    assert 0.7 < results["Typos"].value < results["Lower case"].value
    assert "words" in results[None].group["review"]


def test_a_model_that_fails_on_long_texts_has_a_weak_slice():
    def model(frame):
        texts = frame["review"].fillna("")
        return np.where(texts.str.count(" ") >= 32, 1 - score(texts), score(texts)).round(6)

    (found, *_) = findings(audited(["errors"], model, test=reviews(2000, 0)), "weak-slice")
    assert "the number of words in review is 3" in found.title


@pytest.mark.parametrize(
    ("change", "seen"),
    [
        (lambda texts: texts, None),
        (lambda texts: texts + " " + texts, "mean length"),
        (lambda texts: texts.str.upper(), "to 100%|to 0%"),
        (lambda texts: texts.str.replace("a", "o"), "uncommon words"),
    ],
)
def test_drift_of_text(change, seen):
    test = reviews(600, 1)
    record = audited(["drift"], train=reviews(600, 0), test=test.assign(review=change(test["review"])))
    messages = pd.Series([each.message for each in findings(record, "covariate-shift")], dtype=object)
    assert messages.str.contains(seen).any() if seen else messages.empty


def test_a_pipeline_with_a_vectoriser_takes_blanks_and_is_accused_of_nothing():
    train, test = (reviews(800, seed).assign(stars=np.arange(800) % 5) for seed in (0, 1))
    columns = make_column_transformer((CountVectorizer(), "review"), ("passthrough", ["stars"]))
    model = make_pipeline(columns, LogisticRegression(C=0.1)).fit(train[["review", "stars"]], train["liked"])
    test.loc[:4, "review"] = None
    record = audited(["data", "design"], model, columns={"features": None}, train=train, test=test)
    assert not [each.code for each in record.findings if each.is_serious]
    profile = next(each for each in record.sections.data.profiles.columns if each.name == "review")
    assert (profile.kind, profile.sets["train"].words[2]) == ("text", (train["review"].str.count(" ") + 1).median())


def test_partitions_give_the_same(tmp_path, monkeypatch):
    train, test = reviews(400, 0), reviews(400, 1)
    test.iloc[:40] = train[:40].assign(review=train["review"][:40] + " thanks")
    for role, table in (("train", train), ("test", test)):
        table.to_parquet(tmp_path / f"{role}.parquet", row_group_size=100)
    card = {"data": {role: str(tmp_path / f"{role}.parquet") for role in ("train", "test")}}
    whole = audited(["design", "drift", "explanations"], card=card)
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 200)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 100)
    parted = audited(["design", "drift", "explanations"], card=card)
    assert parted.study.sets["test"].partitions > 1
    assert parted.sections.design.copied_rows.overlaps[0].near == 40
    assert [each.title for each in parted.findings] == [each.title for each in whole.findings]
    assert parted.sections.explanations.words[0].words[:2] == whole.sections.explanations.words[0].words[:2]
    shifts = [each.sections.drift.inputs[0].columns[0].psi.value for each in (parted, whole)]
    assert shifts[0] == pytest.approx(shifts[1])


def test_the_card_settles_what_is_text():
    test = reviews(200, 0)
    assert not audited(["explanations"], columns={"text": []}, test=test).sections.explanations.words
    with pytest.raises(InputError, match="'stars' does not hold text"):
        audited(["data"], columns={"text": ["stars"]}, test=test.assign(stars=3))


def test_multilabel_is_refused_by_name():
    test = reviews(60, 0)
    labels = np.column_stack([test["liked"], np.arange(60) % 2])
    model = make_pipeline(CountVectorizer(), OneVsRestClassifier(LogisticRegression())).fit(test["review"], labels)
    for outcome in (labels, test["liked"]):
        with pytest.raises(InputError, match=r"(?i)multilabel"):
            auditor.audit(model=model, test=(test["review"], outcome))
