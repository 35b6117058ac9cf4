"""The words that matter in a text feature, by occlusion: how far the output moves when a word is taken out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.inputs.free_text import without_word
from auditor.probes.budget import affordable
from auditor.probes.domains import DOMAIN_ROWS
from auditor.probes.outputs import MEAN, VALUE, output_label, output_matrix
from auditor.probes.perturbing import PerturbedCopy, column_of, successful_predictions
from auditor.sections.explanations.results import WordEffect, WordEffects
from auditor.stats.sums import tally_cases
from auditor.study.privacy import person_column, persons
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.study.texts import words_in

MOST_TRIED, MOST_KEPT = 60, 20  # words of one feature
TEXTS_PER_WORD = 50
FEWEST_PEOPLE = 5  # whatever the card allows


@analysis("explanations.words", "The words that matter")
def words(study: Study) -> Evidence[list[WordEffects]]:
    if not study.texts:
        raise NotApplicable("No feature is free text.")
    needs.model(study)
    rows = study.test.sample(DOMAIN_ROWS)
    if not (found := [each for name in study.texts if (each := _word_effects(study, rows, name))]):
        raise NotAssessed("No word is shared by enough people to be named, or the model fails without it.")
    return Evidence(found)


def _word_effects(study: Study, rows: Rows, name: str) -> WordEffects | None:
    """Take each candidate out of some texts, and keep those that move the output most."""
    fewest = max(study.card.privacy.min_group, FEWEST_PEOPLE)
    texts = max(affordable(study, TEXTS_PER_WORD, MOST_TRIED * len(study.texts), "words"), fewest)
    count = affordable(study, MOST_TRIED, texts * len(study.texts), "words")
    column, copies, shares = column_of(rows, name), {}, {}
    for word, share, holders in _candidates(study, rows, name, fewest, count):
        at = holders[:texts]
        edited = pd.Series([without_word(text, word) for text in column.take(at)], dtype=rows.frame[name].dtype)
        copies[word], shares[word] = PerturbedCopy({name: edited.array}, at), share
    if not (scored := successful_predictions(study, rows, copies)):
        return None

    before, places = output_matrix(study, rows.cases), [copies[word].positions(rows) for word in scored]
    moves = [before[at] - output_matrix(study, cases) for at, cases in zip(places, scored.values(), strict=True)]
    outputs = [int(each.mean(axis=0).argmax()) for each in moves]  # of several classes, the one that it favours
    values = np.concatenate([each[:, output] for each, output in zip(moves, outputs, strict=True)])
    cases = rows.facts.ignoring_censoring().take(np.concatenate(places)).with_extra(value=values)
    word_of = np.repeat(np.arange(len(places)), list(map(len, places)))
    totals = tally_cases(cases, word_of, len(places), rows.resampler, [VALUE])
    means = totals.estimate(MEAN(totals))
    effects = [
        WordEffect(word=word, share=shares[word], effect=interval(means, at), output=output_label(study, outputs[at]))
        for at, word in enumerate(scored)
    ]
    order = np.argsort(-np.abs(means.value).round(12), kind="stable")[:MOST_KEPT]
    return WordEffects(name=name, tried=len(scored), texts=texts, people=fewest, words=[effects[at] for at in order])


def _candidates(study: Study, rows: Rows, name: str, fewest: int, most: int) -> Iterator[tuple[str, float, np.ndarray]]:
    """Yield the words that go most with the output, each with its share of the texts and a row of each person.

    Only words of letters that `fewest` people use are considered. The model is not called.
    """
    vocabulary, (text, word) = words_in(rows, name).vocabulary, words_in(rows, name).occurrences()
    person, size = persons(rows, person_column(study.test)), len(vocabulary)
    owner = pd.factorize(person)[0]
    people = np.bincount(pd.unique(owner[text] * size + word) % max(size, 1), minlength=size)
    shared = [each for each in np.flatnonzero(people >= fewest) if not any(map(str.isdigit, vocabulary[each]))]
    values, texts = output_matrix(study, rows.cases), np.bincount(word, minlength=size)
    sums = [np.bincount(word, each[text], size) for each in (values - values.mean(axis=0)).T]
    association = (np.abs(sums).max(axis=0) / np.sqrt(texts * (len(rows) + 1 - texts))).round(12)
    for code in sorted(shared, key=lambda each: (-association[each], vocabulary[each]))[:most]:
        holders = text[word == code]
        holders = holders[np.argsort(rows.key[holders], kind="stable")]
        yield vocabulary[code], texts[code] / len(rows), holders[~pd.Index(person[holders]).duplicated()]
