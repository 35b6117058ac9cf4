"""Finds texts that were made from an earlier one, by the runs of words that they share: Broder's (1997) shingles.

Two texts must share most of their shingles. What a template or a stock phrase supplies proves nothing, so they must
also share several shingles that few other texts have. As with exact copies, the outcomes then have to confirm them.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from auditor.inputs.free_text import Words
from auditor.sections.leakage import thresholds
from auditor.sections.leakage.duplicate_search import outcomes_confirm
from auditor.sections.leakage.fold_splits import splits
from auditor.sections.leakage.near_copies import EARLIER_ROWS
from auditor.stats.resampling import splitmix64
from auditor.stats.rounding import Precision
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.study.texts import words_in

LATER_ROWS = 5_000
SHINGLE_WORDS = 3
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that a shingle's hash keeps every word and their order
SCREEN_BITS = np.uint64(24)


def find_text_copies(study: Study, role: str, against: str, outcome: Precision) -> tuple[Rows, np.ndarray]:
    """Return the later rows that were searched, and a mask of those with the text and the outcome of an earlier row."""
    searched: list[Rows] = []
    found = []
    for split in splits(study, against):
        searched.append(later := split.sets[role].sample(LATER_ROWS))
        earlier = split.sets[against].sample(EARLIER_ROWS)
        found.append([_matches(later, earlier, name, outcome) for name in study.texts])
        if sum(map(len, searched)) >= LATER_ROWS:
            break
    rows = Rows.joined(searched)
    is_copy = np.zeros(len(rows), bool)
    for is_match, is_suspect in np.concatenate(found, axis=-1):
        if is_match.sum() >= thresholds.MIN_DUPLICATES and outcomes_confirm(rows, is_match, is_suspect):
            is_copy |= is_match
    return rows, is_copy


def _matches(later: Rows, earlier: Rows, column: str, outcome: Precision) -> np.ndarray:
    """Return two masks: the rows whose text has a source with their outcome, and all whose text has a source."""
    sources = find_sources(words_in(later, column), words_in(earlier, column))
    agrees = outcome.apply(later.outcomes.actual) == outcome.apply(earlier.outcomes.actual[sources])
    return np.array([agrees & (sources >= 0), sources >= 0])


def find_sources(later: Words, earlier: Words) -> np.ndarray:
    """Return, for each later text, the position of the earlier one that it nearly repeats, or -1."""
    (own, own_text), (other, other_text) = _shingles(later), _shingles(earlier)
    codes, known = pd.factorize(own)
    # Most earlier shingles are in no later text, which a table of bits shows faster than a table of hashes.
    may_be_known, shift = np.zeros(1 << int(SCREEN_BITS), bool), np.uint64(64) - SCREEN_BITS
    may_be_known[(known >> shift).view(np.int64)] = True
    tried = np.flatnonzero(may_be_known[(other >> shift).view(np.int64)])
    places = pd.Index(known).get_indexer(other[tried])
    ours = _incidence(own_text, codes, len(later.counts), len(known))
    theirs = _incidence(other_text[tried[places >= 0]], places[places >= 0], len(earlier.counts), len(known))

    most = np.clip(thresholds.RARE_SHINGLE_SHARE * len(earlier.counts), *thresholds.RARE_SHINGLE_TEXTS)
    rare = np.flatnonzero(theirs.sum(axis=0) <= most)
    shared = (ours[:, rare] @ theirs[:, rare].T).tocoo()
    needed = np.maximum(thresholds.MIN_RARE_SHINGLES, thresholds.MIN_RARE_SHARE * ours[:, rare].sum(axis=1))
    text, source = (each[shared.data >= needed[shared.row]] for each in (shared.row, shared.col))

    sources = np.full(len(later.counts), -1)
    if len(text):
        sizes = ours.sum(axis=1)[text] + earlier.counts[source] - (SHINGLE_WORDS - 1)
        dice = 2 * ours[text].multiply(theirs[source]).sum(axis=1) / sizes
        # Where most texts that share a passage are otherwise unlike, they are assembled from stock sentences.
        quoting = np.unique(shared.row[shared.data >= thresholds.MIN_RARE_SHINGLES])
        is_stock = 2 * len(np.unique(text[dice >= thresholds.MIN_TEXT_RESEMBLANCE])) < len(quoting)
        order = np.lexsort((source, -dice))
        order = order[
            dice[order] >= (thresholds.MIN_STOCK_RESEMBLANCE if is_stock else thresholds.MIN_TEXT_RESEMBLANCE)
        ]
        texts, closest = np.unique(text[order], return_index=True)
        sources[texts] = source[order[closest]]
    return sources


def _shingles(words: Words) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash of each run of words, and the position of its text."""
    hashes = splitmix64(pd.util.hash_array(words.vocabulary.to_numpy(), categorize=False))[words.codes]
    owners, count = words.owners, max(len(hashes) - SHINGLE_WORDS + 1, 0)
    runs = np.zeros(count, np.uint64)
    for offset in range(SHINGLE_WORDS):
        runs += hashes[offset : offset + count]
        runs *= MULTIPLIER
    is_within = owners[:count] == owners[SHINGLE_WORDS - 1 :]
    return runs[is_within], owners[:count][is_within]


def _incidence(texts: np.ndarray, shingles: np.ndarray, *shape: int) -> sparse.csr_array:
    """Return a matrix of texts by shingles, with a 1 where the text has the shingle."""
    return sparse.csr_array((np.ones(len(texts), bool), (texts, shingles)), shape).astype(np.int32)
