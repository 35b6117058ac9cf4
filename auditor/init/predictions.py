"""Guesses which columns hold stored predictions, for a card without a model, and checks them against the outcome."""

import numpy as np
import pandas as pd

from auditor.init.agreement import follows, has_skill, is_graded_from, runs_backwards
from auditor.init.draft import Draft
from auditor.init.evidence import Evidence, bare, holds_numbers, holds_probabilities, mentions
from auditor.init.outcome import propose_detector_classes
from auditor.init.outputs import (
    DETECTOR_CLASSES,
    POINT,
    by_class,
    holds_classes,
    holds_codes_for,
    named_outputs,
    names_class,
    other_labels,
    probability_lists,
)
from auditor.inputs.values import as_labels, quoted
from auditor.tasks.stored_probabilities import CLEAR_Z, best_order, is_confidence, sorted_order

ENDS = {"lower": r"lower|low|lo|lwr", "upper": r"upper|high|hi|upr"}
LAYOUT = r"horizon|step|lead|fold|weight|id"
NARROW = 3  # a table with no more spare columns than this is taken for a file of results
ENCLOSED_SHARE = 0.9  # quantile models cross now and then
FEWEST_TO_JUDGE = 100  # rows; in fewer, even good predictions may show no clear agreement
NOTHING_TO_AUDIT = (
    "There is nothing to audit yet: no model was given, and no column looks like predictions. Set `path` under "
    "`model`, or add the predictions to the test table and name that column under `columns`."
)
OFFERS = {
    "binary": {"probability": "of the positive class", "score": "ranks cases but is no probability"},
    "ranking": {"score": "by which the rows of a query are ranked"},
}


def propose_predictions(evidence: Evidence, draft: Draft, task: str, target: str) -> bool:
    """Returns whether any were found."""
    proposal = _Proposal(evidence, draft, target)
    if task in ("binary", "multiclass"):
        proposal.of_classes(is_binary=task == "binary")
    elif task == "ranking":
        proposal.take("score", proposal.numbers)
    else:
        points = [name for name in proposal.numbers if not mentions(name, "|".join(ENDS.values()))]
        _propose_interval(evidence, draft, proposal.take("prediction", points))
    if not proposal.is_found:
        _ask_for_predictions(draft, task)
    return proposal.is_found


class _Proposal:
    """Judges by the sample. Where the test set has no outcomes, names alone decide."""

    def __init__(self, evidence: Evidence, draft: Draft, target: str) -> None:
        self.evidence, self.draft, self.target, self.sample = evidence, draft, target, evidence.sample
        self.outcome = self.sample[target] if target in self.sample else pd.Series(np.nan, self.sample.index)
        self.reasons = _candidates(evidence)
        self.is_found = False

    @property
    def numbers(self) -> list[str]:
        return [name for name in self.evidence.free() if name in self.reasons and holds_numbers(self.sample[name])]

    def take(self, key: str, names: list[str], reason: str | None = None) -> str | None:
        """The likeliest of the names that agree best with the outcome. The others are offered as baselines."""
        if not names:
            return None
        merit = {name: self._merit(name) for name in self.reasons if name in names}
        name, *rivals = (name for name in merit if merit[name] == max(merit.values()))
        self._use(key, name, reason or self.reasons[name])
        if not (any(merit[name]) or reason) and self.outcome.count() >= FEWEST_TO_JUDGE:
            self.draft.to_do.append(
                f"'{name}' agrees with '{self.target}' no better than chance. Check that both are the right columns, "
                "and that their rows are in step."
            )
        if rivals and any(merit[name]):
            self.draft.offer(
                "baselines", [{"name": each, key: each} for each in rivals], "other predictions, to compare with"
            )
            self.draft.to_do.append(
                f"'{name}' is audited, but {quoted(rivals)} could be the {key} too. If another is the model's, change "
                f"`{key}` under `columns`. To compare them, use the line `baselines`."
            )
        return name

    def _merit(self, name: str) -> tuple[bool, bool]:
        is_followed = follows(self.sample[name], self.outcome)
        return is_followed, is_followed and has_skill(self.sample[name], self.outcome)

    def _use(self, key: str, value: str | dict[str, str], reason: str) -> None:
        names = list(value.values()) if isinstance(value, dict) else [value]
        self.draft.guess(f"columns.{key}", value, reason)
        self.evidence.taken.update(names)
        self.is_found = True

    def of_classes(self, is_binary: bool) -> None:
        classes = list(self.evidence.labels(self.target).index)
        coded = [name for name in self.reasons if mentions(name, POINT) and self._is_coded(name, classes)]
        labelled = [name for name in self.reasons if name not in coded and holds_classes(self.sample[name], classes)]
        said = None
        if prediction := self.take("prediction", labelled):
            classes += self._other_labels(prediction, classes)
            said = self.sample[prediction]
        elif prediction := self.take("prediction", coded):
            said = self._decoded(prediction, classes)
        if columns := by_class(self.evidence, classes):
            self._use("probability", columns, "a column for each class, and they add up to 1")
        elif lists := probability_lists(self.evidence):
            name = next(iter(lists))
            self._use("probability", name, "each cell lists probabilities that add up to 1")
            if "model.classes" not in self.draft.entries:
                self._order_of_list(name, lists[name], classes, self.outcome if said is None else said)
        elif is_binary:
            self._of_positive_class(classes, said)

    def _is_coded(self, name: str, classes: list[str]) -> bool:
        """Codes that look like the classes themselves are taken so, unless that makes them worse than chance."""
        values = self.sample[name]
        if not holds_codes_for(values, classes):
            return False
        return bool(other_labels(values, classes)) or self._merit(name) == (True, False)

    def _decoded(self, prediction: str, classes: list[str]) -> pd.Series:
        """Proposes what the model's codes mean, and returns the sample's predictions as classes."""
        codes = as_labels(self.sample[prediction])
        if list(codes.categories) == DETECTOR_CLASSES:
            order = propose_detector_classes(self.evidence, self.draft, self.target)
        else:
            indicators = 1.0 * (codes.codes[:, None] == np.arange(len(classes)))
            best, _ = best_order(indicators, _indices(self.outcome, classes), sorted_order(classes))
            order, meaning = [classes[index] for index in best], f"what 0, 1 and so on mean in '{prediction}'"
            by_code = dict(zip(codes.categories, order, strict=True))
            if follows(self.sample[prediction], self.outcome):
                self.draft.guess("model.classes", by_code, f"{meaning}; this order agrees best with the outcomes")
            else:
                self.draft.offer("model.classes", by_code, meaning)
                self.draft.to_do.append(f"Say {meaning}, as `classes` under `model`.")
        return pd.Series(codes.rename_categories(order), self.sample.index, name=prediction)

    def _other_labels(self, prediction: str, classes: list[str]) -> list[str]:
        others = other_labels(self.evidence.test[prediction], classes)
        if others:
            self.draft.to_do.append(
                f"'{prediction}' holds {quoted(others)}, which '{self.target}' never does. It counts as a class of its "
                "own, and so as an error. If it means another class, say so under `columns.labels`; if it means no "
                "answer, leave those cells blank."
            )
        return others

    def _order_of_list(self, name: str, lists: np.ndarray, classes: list[str], known: pd.Series) -> None:
        assumed = sorted_order(classes)
        if lists.shape[1] == len(classes):
            best, lead = best_order(lists, _indices(known, classes), assumed)
            if known.count() and (best == assumed or lead >= CLEAR_Z):
                reason = f"the order of the lists in '{name}' that agrees best with '{known.name}'"
                self.draft.guess("model.classes", [classes[index] for index in best], reason)
                return
        self.draft.offer("model.classes", [classes[index] for index in assumed], f"the order of the lists in '{name}'")
        self.draft.to_do.append(
            f"Which class is each of the {lists.shape[1]} probabilities in '{name}' for? "
            "List them as `classes` under `model`."
        )

    def _of_positive_class(self, classes: list[str], said: pd.Series | None) -> None:
        positive = self.draft.entries["columns.positive"].value
        negative = next((label for label in classes if bare(label) != bare(positive)), "")
        actual = _indices(self.outcome, [negative, positive])
        numbers = [name for name in self.numbers if self.evidence.test[name].nunique() > 2]
        shares = [name for name in numbers if holds_probabilities(self.evidence.test[name])]
        if said is not None:
            labels = _indices(said, [negative, positive])
            sure = [name for name in shares if is_confidence(self.sample[name].to_numpy(float), labels, actual)]
            if self.take("probability", sure, f"that of the label in '{said.name}', which the audit allows for"):
                return
        of_positive = [name for name in shares if not _is_about(name, negative, positive)]
        scores = [name for name in numbers if name in named_outputs(self.evidence) and name not in shares]
        key, names = ("probability", of_positive) if of_positive else ("score", scores)
        if not (name := self.take(key, names)):
            return
        if runs_backwards(self.sample[name], pd.Series(actual, self.sample.index)):
            self._turn_round(key, name, negative, positive)
        elif key == "score":
            self.draft.offer("columns.score_direction", "lower", "if a low score means positive")
        self._propose_grade(name)

    def _turn_round(self, key: str, name: str, negative: str, positive: str) -> None:
        """No model is trained to be backwards, so it is the guess that is."""
        if key == "score":
            self.draft.guess("columns.score_direction", "lower", f"cases of '{positive}' have lower scores")
        else:
            self.draft.guess("columns.positive", negative, f"'{name}' is higher for it, and so is its probability")
        self.draft.to_do.append(
            f"'{name}' falls as '{positive}' gets likelier, and the card reads it that way round. If it is meant to "
            f"rise, it is backwards: {'remove `score_direction`' if key == 'score' else 'change `positive`'}."
        )

    def _propose_grade(self, output: str) -> None:
        grades = (name for name in self.evidence.free() if is_graded_from(self.sample[output], self.sample[name]))
        if grade := next(grades, None):
            self.draft.offer(
                "calibration.grade", grade, f"it seems to hold rating grades of '{output}', to test one by one"
            )


def _indices(values: pd.Series, classes: list[str]) -> np.ndarray:
    """Each row's place among the classes; NaN for any other value."""
    labels, places = as_labels(values), {bare(label): place for place, label in enumerate(classes)}
    return np.array([*(places.get(bare(label), np.nan) for label in labels.categories), np.nan])[labels.codes]


def _is_about(name: str, label: str, other: str) -> bool:
    """Whether a column such as `p_no` is named after this class, and not the other."""
    return max((each for each in (other, label) if names_class(name, each)), key=len, default=None) == label


def _ask_for_predictions(draft: Draft, task: str) -> None:
    draft.to_do.append(NOTHING_TO_AUDIT)
    draft.offer("model.path", "model.skops", "the model's file, or module:function")
    for key, comment in OFFERS.get(task, {"prediction": "the predicted outcome"}).items():
        draft.offer(f"columns.{key}", "COLUMN", comment)


def _candidates(evidence: Evidence) -> dict[str, str]:
    """Likeliest first, each with its reason."""
    free = evidence.free()
    reasons = dict.fromkeys(named_outputs(evidence), "its name suggests predictions")
    for name in free:
        if evidence.train is not None and name not in evidence.train and not mentions(name, LAYOUT):
            reasons.setdefault(name, "only the test set has it")
        elif len(free) <= NARROW and holds_probabilities(evidence.test[name]):
            reasons.setdefault(name, "it lies between 0 and 1, in a table with little else")
    return reasons


def _propose_interval(evidence: Evidence, draft: Draft, prediction: str | None) -> None:
    test = evidence.test
    numbers = [name for name in evidence.free() if holds_numbers(test[name])]
    lower, upper = (next((name for name in numbers if mentions(name, end)), None) for end in ENDS.values())
    if not (prediction and lower and upper):
        return
    if ((test[lower] > test[prediction]) | (test[upper] < test[prediction])).mean() <= 1 - ENCLOSED_SHARE:
        for key, name in zip(ENDS, (lower, upper), strict=True):
            draft.guess(f"columns.{key}", evidence.take([name]), "by its name, and the two enclose the predictions")
        draft.offer("calibration.interval_level", 0.95, "the share of outcomes that the interval claims to hold")
