"""Guesses which columns hold stored predictions, checks them against the outcome, and refuses stacked runs."""

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.init.context import GuessContext, class_key, holds_fractions, holds_numbers, holds_probabilities
from auditor.init.draft import Draft
from auditor.init.outputs import (
    POINT_PREDICTION,
    has_skill,
    holds_classes,
    holds_codes_for,
    is_associated,
    is_inverted,
    is_named_after,
    named_outputs,
    probability_columns,
    probability_lists,
    unknown_labels,
)
from auditor.init.task import propose_detector_classes
from auditor.init.time_columns import ORIGIN, PERIOD, holds_dates
from auditor.inputs.models.scikit import DETECTOR_CLASSES
from auditor.inputs.values import as_labels, quoted
from auditor.study.identifiers import ENTITY, ID, name_contains, name_matches
from auditor.tasks.stored_probabilities import CLEAR_Z, best_order, is_confidence, sorted_order
from auditor.tasks.traits import Traits

INTERVAL_BOUNDS = {"lower": r"lower|low|lo|lwr", "upper": r"upper|high|hi|upr"}
NOT_A_PREDICTION = r"horizon|step|lead|fold|weight|id"
MAX_RESULT_COLUMNS = 3  # with no more unassigned columns, a table is taken for a file of results
MIN_ENCLOSED_SHARE = 0.9  # quantile models cross now and then
MIN_ROWS_TO_TEST = 100  # in fewer, even good predictions may show no clear agreement

RUN = (
    r"(model|algorithm|algo|method|learner|estimator|classifier|wflow|config|repeat|rep|repetition|seed|run)"
    r"( (name|id|type|no|number|version))?"
)
OCCASION = rf"{PERIOD}|{ORIGIN}|visit|wave|horizon|lead|date"  # a case may rightly recur at each of these
MAX_RUNS = 200
MIN_REPEATED_SHARE = 0.9  # of the rows; a model may have failed on some cases
MIN_CASES = 20  # in each run: fewer outcomes could repeat by chance


def propose_predictions(context: GuessContext, draft: Draft, traits: Traits, target: str) -> bool:
    """Propose the columns of stored predictions, and return whether any were found."""
    finder = _PredictionFinder(context, draft, target)
    if traits.has_classes:
        finder.propose_class_outputs(traits.has_positive_class)
    elif traits.has_lists:
        finder.choose("score", finder.numbers)
    else:
        points = [name for name in finder.numbers if not name_contains(name, "|".join(INTERVAL_BOUNDS.values()))]
        _propose_interval(context, draft, finder.choose("prediction", points))
    if not finder.is_found:
        _ask_for_predictions(draft, traits)
    return finder.is_found


class _PredictionFinder:
    """Chooses columns by their agreement with the sample's outcomes, or by name alone if there are no outcomes."""

    def __init__(self, context: GuessContext, draft: Draft, target: str) -> None:
        self.context, self.draft, self.target, self.sample = context, draft, target, context.sample
        self.outcome = self.sample[target] if target in self.sample else pd.Series(np.nan, self.sample.index)
        self.reasons = _candidates(context)
        self.is_found = False

    @property
    def numbers(self) -> list[str]:
        return [name for name in self.context.unassigned() if name in self.reasons and holds_numbers(self.sample[name])]

    def choose(self, key: str, names: list[str], reason: str | None = None) -> str | None:
        """Assign to `key` the first of the columns that agree best with the outcome. Suggest ties as baselines."""
        if not names:
            return None
        agreement = {name: self._agreement(name) for name in self.reasons if name in names}
        name, *ties = (name for name in agreement if agreement[name] == max(agreement.values()))
        self._assign(key, name, reason or self.reasons[name])
        if not (any(agreement[name]) or reason) and self.outcome.count() >= MIN_ROWS_TO_TEST:
            self.draft.to_do.append(
                f"'{name}' agrees with '{self.target}' no better than chance. Check that both are the right columns, "
                "and that their rows are in step."
            )
        if ties and any(agreement[name]):
            self.draft.suggest(
                "baselines", [{"name": each, key: each} for each in ties], "other predictions, to compare with"
            )
            self.draft.to_do.append(
                f"'{name}' is audited, but {quoted(ties)} could be the {key} too. If another is the model's, change "
                f"`{key}` under `columns`. To compare them, use the line `baselines`."
            )
        return name

    def _agreement(self, name: str) -> tuple[bool, bool]:
        """Return whether a column is associated with the outcome, and whether it also beats a constant."""
        is_related = is_associated(self.sample[name], self.outcome)
        return is_related, is_related and has_skill(self.sample[name], self.outcome)

    def _assign(self, key: str, value: str | dict[str, str], reason: str) -> None:
        names = list(value.values()) if isinstance(value, dict) else [value]
        self.draft.guess(f"columns.{key}", value, reason)
        self.context.assigned.update(names)
        self.is_found = True

    def propose_class_outputs(self, has_positive_class: bool) -> None:
        classes = list(self.context.label_counts(self.target).index)
        coded = [
            name for name in self.reasons if name_contains(name, POINT_PREDICTION) and self._is_coded(name, classes)
        ]
        labelled = [name for name in self.reasons if name not in coded and holds_classes(self.sample[name], classes)]
        predicted = None
        if prediction := self.choose("prediction", labelled):
            classes += self._flag_unknown_labels(prediction, classes)
            predicted = self.sample[prediction]
        elif prediction := self.choose("prediction", coded):
            predicted = self._decode(prediction, classes)
        if columns := probability_columns(self.context, classes):
            self._assign("probability", columns, "a column for each class, and they add up to 1")
        elif lists := probability_lists(self.context):
            name = next(iter(lists))
            self._assign("probability", name, "each cell lists probabilities that add up to 1")
            if "model.classes" not in self.draft.entries:
                self._propose_list_order(name, lists[name], classes, self.outcome if predicted is None else predicted)
        elif has_positive_class:
            self._propose_positive_output(classes, predicted)

    def _is_coded(self, name: str, classes: list[str]) -> bool:
        """Return whether a column holds class codes. Ones that equal the labels must lack skill as labels."""
        values = self.sample[name]
        if not holds_codes_for(values, classes):
            return False
        return bool(unknown_labels(values, classes)) or self._agreement(name) == (True, False)

    def _decode(self, prediction: str, classes: list[str]) -> pd.Series:
        """Propose what the model's codes mean, and return the sample's predictions as classes."""
        codes = as_labels(self.sample[prediction])
        if list(codes.categories) == DETECTOR_CLASSES:
            order = propose_detector_classes(self.context, self.draft, self.target)
        else:
            indicators = 1.0 * (codes.codes[:, None] == np.arange(len(classes)))
            best, _ = best_order(indicators, _class_indices(self.outcome, classes), sorted_order(classes))
            order, meaning = [classes[index] for index in best], f"what 0, 1 and so on mean in '{prediction}'"
            by_code = dict(zip(codes.categories, order, strict=True))
            if is_associated(self.sample[prediction], self.outcome):
                self.draft.guess("model.classes", by_code, f"{meaning}; this order agrees best with the outcomes")
            else:
                self.draft.suggest("model.classes", by_code, meaning)
                self.draft.to_do.append(f"Say {meaning}, as `classes` under `model`.")
        return pd.Series(codes.rename_categories(order), self.sample.index, name=prediction)

    def _flag_unknown_labels(self, prediction: str, classes: list[str]) -> list[str]:
        others = unknown_labels(self.context.test[prediction], classes)
        if others:
            self.draft.to_do.append(
                f"'{prediction}' holds {quoted(others)}, which '{self.target}' never does. It counts as a class of its "
                "own, and so as an error. If it means another class, say so under `columns.labels`; if it means no "
                "answer, leave those cells blank."
            )
        return others

    def _propose_list_order(self, name: str, lists: np.ndarray, classes: list[str], known: pd.Series) -> None:
        assumed = sorted_order(classes)
        if lists.shape[1] == len(classes):
            best, lead = best_order(lists, _class_indices(known, classes), assumed)
            if known.count() and (best == assumed or lead >= CLEAR_Z):
                reason = f"the order of the lists in '{name}' that agrees best with '{known.name}'"
                self.draft.guess("model.classes", [classes[index] for index in best], reason)
                return
        self.draft.suggest(
            "model.classes", [classes[index] for index in assumed], f"the order of the lists in '{name}'"
        )
        self.draft.to_do.append(
            f"Which class is each of the {lists.shape[1]} probabilities in '{name}' for? "
            "List them as `classes` under `model`."
        )

    def _propose_positive_output(self, classes: list[str], predicted: pd.Series | None) -> None:
        """Propose the probability of the positive class or, failing that, a score."""
        positive = self.draft.entries["columns.positive"].value
        negative = next((label for label in classes if class_key(label) != class_key(positive)), "")
        actual = _class_indices(self.outcome, [negative, positive])
        numbers = [name for name in self.numbers if self.context.test[name].nunique() > 2]
        probabilities = [name for name in numbers if holds_probabilities(self.context.test[name])]
        if predicted is not None:
            labels = _class_indices(predicted, [negative, positive])
            confidences = [
                name for name in probabilities if is_confidence(self.sample[name].to_numpy(float), labels, actual)
            ]
            if self.choose(
                "probability", confidences, f"that of the label in '{predicted.name}', which the audit allows for"
            ):
                return
        of_positive = [name for name in probabilities if not _is_column_for(name, negative, positive)]
        scores = [name for name in numbers if name in named_outputs(self.context) and name not in probabilities]
        key, names = ("probability", of_positive) if of_positive else ("score", scores)
        if not (name := self.choose(key, names)):
            return
        if is_inverted(self.sample[name], pd.Series(actual, self.sample.index)):
            self._invert(key, name, negative, positive)
        elif key == "score":
            self.draft.suggest("columns.score_direction", "lower", "if a low score means positive")
        if key == "probability" and any(self._agreement(name)):
            self.draft.unsettled.pop("columns.positive", None)  # it is the class whose probability this is

    def _invert(self, key: str, name: str, negative: str, positive: str) -> None:
        """Reverse the guess for an output that falls with the outcome, since an inverted model is far less likely."""
        if self.draft.stated("columns.score_direction" if key == "score" else "columns.positive"):
            return
        if key == "probability" and "columns.duration" in self.draft.values():
            del self.draft.entries["columns.probability"], self.draft.guesses["columns.probability"]
            self._assign(key := "score", name, "it seems to be the chance of no event")
            self.draft.to_do.append(f"To test its calibration too, store one minus '{name}' as the `probability`.")
        if key == "score":
            self.draft.guess("columns.score_direction", "lower", f"cases of '{positive}' have lower scores")
        else:
            self.draft.guess("columns.positive", negative, f"'{name}' is higher for it, and so is its probability")
        self.draft.to_do.append(
            f"'{name}' falls as '{positive}' gets likelier, and the card reads it that way round. If it is meant to "
            f"rise, it is backwards: {'remove `score_direction`' if key == 'score' else 'change `positive`'}."
        )


def _class_indices(values: pd.Series, classes: list[str]) -> np.ndarray:
    """Return each value's position in `classes`, or NaN if it is not there."""
    labels, positions = as_labels(values), {class_key(label): position for position, label in enumerate(classes)}
    return np.array([*(positions.get(class_key(label), np.nan) for label in labels.categories), np.nan])[labels.codes]


def _is_column_for(name: str, label: str, other: str) -> bool:
    """Return whether a column such as `p_no` is named after `label` rather than `other`."""
    return max((each for each in (other, label) if is_named_after(name, each)), key=len, default=None) == label


def _ask_for_predictions(draft: Draft, traits: Traits) -> None:
    draft.ask(
        "model.path",
        "There is nothing to audit yet: no model was given, and no column looks like predictions.",
        "Set `path` under `model`, or add the predictions to the test table and name that column under `columns`.",
    )
    draft.suggest("model.path", "model.skops", "the model's file, or module:function")
    if traits.has_positive_class:
        draft.suggest("columns.probability", "COLUMN", "of the positive class")
        draft.suggest("columns.score", "COLUMN", "ranks cases but is no probability")
    elif traits.has_lists:
        draft.suggest("columns.score", "COLUMN", "by which the rows of a query are ranked")
    else:
        draft.suggest("columns.prediction", "COLUMN", "the predicted outcome")


def _candidates(context: GuessContext) -> dict[str, str]:
    """Return the columns that may hold predictions, the likeliest first, each with the reason."""
    if context.predictions:
        return dict.fromkeys(context.predictions, "by the kind of values that it holds")
    unassigned = context.unassigned()
    reasons = dict.fromkeys(named_outputs(context), "its name suggests predictions")
    for name in unassigned:
        if context.train is not None and name not in context.train and not name_contains(name, NOT_A_PREDICTION):
            reasons.setdefault(name, "only the test set has it")
        elif len(unassigned) <= MAX_RESULT_COLUMNS and holds_probabilities(context.test[name]):
            reasons.setdefault(name, "it lies between 0 and 1, in a table with little else")
    return reasons


def _propose_interval(context: GuessContext, draft: Draft, prediction: str | None) -> None:
    test = context.test
    numbers = [name for name in context.unassigned() if holds_numbers(test[name])]
    lower, upper = (
        next((name for name in numbers if name_contains(name, end)), None) for end in INTERVAL_BOUNDS.values()
    )
    if not (prediction and lower and upper):
        return
    if ((test[lower] > test[prediction]) | (test[upper] < test[prediction])).mean() <= 1 - MIN_ENCLOSED_SHARE:
        for key, name in zip(INTERVAL_BOUNDS, (lower, upper), strict=True):
            draft.guess(
                f"columns.{key}", context.assign_first([name]), "by its name, and the two enclose the predictions"
            )
        draft.suggest("calibration.interval_level", 0.95, "the share of outcomes that the interval claims to hold")


def refuse_stacked(context: GuessContext, target: str) -> None:
    """Raise InputError for stacked runs. Pooling them would average several models, and narrow the intervals."""
    test = context.test
    if target not in test:
        return
    outcome = pd.Series(pd.factorize(test[target])[0], test.index)
    others = context.unassigned()
    runs = [name for name in others if 1 < test[name].nunique() <= MAX_RUNS and not _is_occasion(test[name])]
    runs.sort(key=lambda name: (not name_matches(name, RUN), test[name].nunique()))
    case = next((name for name in others if _repeats_cases(context, name, outcome)), None)
    if case:
        run = next((name for name in runs if name != case and _varies_within(test[name], test[case])), None)
        is_longitudinal = name_matches(case, ENTITY) and not (run and name_matches(run, RUN))
        if not is_longitudinal:
            _refuse(test, run, f"each '{case}' has several rows, all with the same outcome")
    for run in runs:
        if _repeats_outcomes(outcome, test[run], is_named=name_matches(run, RUN)):
            _refuse(test, run, "the same outcomes come again")


def _refuse(test: pd.DataFrame, run: str | None, sign: str) -> None:
    where = f", under {quoted(as_labels(test[run]).categories)} in the column '{run}'" if run else ""
    raise InputError(
        f"The test table seems to stack several models or repeats: {sign}{where}. An audit is of one model, "
        "with each case once. Which is to be audited? Give its rows alone. Repeats of a cross-validation "
        "may stay, with a column for each of the fold, the repeat and the id."
    )


def _is_occasion(values: pd.Series) -> bool:
    return name_contains(str(values.name), OCCASION) or holds_dates(values)


def _repeats_cases(context: GuessContext, name: str, outcome: pd.Series) -> bool:
    """Return whether a column is an id with several rows of one outcome, which no time or visit tells apart."""
    test, ids = context.test, context.test[name]
    if not name_matches(name, f"{ID}|{ENTITY}|(.+ )?index") or holds_fractions(ids) or ids.nunique() < MIN_CASES:
        return False
    sizes = ids.value_counts()
    is_even = (sizes == sizes.mode()[0]).mean() >= MIN_REPEATED_SHARE and sizes.mode()[0] > 1
    if not is_even or _varies_within(outcome, ids):
        return False
    return not any(_is_occasion(values) and _varies_within(values, ids) for _, values in test.items())


def _varies_within(values: pd.Series, ids: pd.Series) -> bool:
    return bool((values.groupby(ids, observed=True).nunique() > 1).mean() > 1 - MIN_REPEATED_SHARE)


def _repeats_outcomes(outcome: pd.Series, runs: pd.Series, is_named: bool) -> bool:
    """Return whether every run has the same outcomes, more exactly than stratified folds would."""
    sizes = runs.value_counts()
    sizes = sizes[sizes > 0]
    if sizes.nunique() > 1 or sizes.iloc[0] < MIN_CASES:
        return False
    copies = np.array([each.to_numpy() for _, each in outcome.groupby(runs, observed=True)])
    if is_named or len(np.unique(copies[0])) > len(copies[0]) / 2:
        return bool((np.sort(copies) == np.sort(copies[0])).all())
    is_mixed = np.count_nonzero(np.diff(copies[0])) >= MIN_CASES
    return bool(is_mixed and (copies == copies[0]).all())
