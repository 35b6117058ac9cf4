"""Time to an event. The risk by a horizon is the binary task, with inverse-probability-of-censoring weights."""

from dataclasses import replace

import numpy as np

from auditor.card.data import SET_NAMES
from auditor.card.read import CardFile
from auditor.errors import InputError, nearest
from auditor.inputs.models import Model
from auditor.inputs.table import SourceTable
from auditor.inputs.values import quoted
from auditor.stats.cases import Cases
from auditor.stats.metrics import binary, survival
from auditor.tasks import columns
from auditor.tasks.base import BuiltInBaseline, PredictionSource, Sets
from auditor.tasks.binary import Binary
from auditor.tasks.censoring import CENSORED, COMPETING, EVENT, Censoring, FollowUpReader, durations
from auditor.tasks.classifier_outputs import ClassifierProbe
from auditor.tasks.labels import Labels, are_among, as_classes, distinct, labels_in
from auditor.wording import exact, percent


class Survival(Binary):
    name = "survival"
    key_metrics = ("roc_auc", "concordance", "observed_expected", "recall", "fpr", "precision", "selection_rate")

    def __init__(self, card_file: CardFile, sets: Sets, model: Model | None) -> None:
        card, named = card_file.card, card_file.card.columns
        assert named.duration and card.evaluation.horizon  # the card's preflight asks for them
        self.horizon, self._duration = card.evaluation.horizon, named.duration
        self._written = distinct(
            label for each in sets.values() for label in labels_in(each.sample, named.target, named.labels)
        )
        self._features = (model and model.features) or named.features or []
        super().__init__(card_file, sets, model)
        self.metrics = (*survival.METRICS, *self.metrics[len(binary.METRICS) :])
        self._check_follow_up(sets["test"].sample)

    def probe(self, subject: PredictionSource, sets: Sets) -> ClassifierProbe | None:
        """Fix a model's horizon before it is first called."""
        model = subject.model
        features = (model and model.features) or (subject.place is None and self.columns.features) or []
        if used := [name for name in (self._duration, self.columns.target) if name in features]:
            raise InputError(
                f"{quoted(used)} is the outcome, which is not known when a risk is predicted, yet it is among the "
                "features. Leave it out of `columns.features` or, if the model reads it, fit the model again without."
            )
        if model and model.over_time:
            if self.horizon > model.over_time.last:
                problem = f"the model gives no risk past a time of {model.over_time.last:g}. Choose an earlier horizon."
                raise InputError(self.card_file.problem(("evaluation", "horizon"), problem))
            model.set_horizon(self.horizon)
            if self.columns.competing:
                model.notes.append("Its risk is one minus its survival curve, which ignores competing events.")
        return super().probe(subject, sets)

    def _find_labels(self, test: SourceTable, probe: ClassifierProbe | None) -> Labels:
        """Tell the event from competing events and censoring. The classes are the event and its absence."""
        spellings, written = self.columns.labels, self._written
        competing = as_classes(self.columns.competing, written, spellings)
        for label in competing:
            if written and not are_among([label], written):
                raise self._column_error("competing", f"no row has the outcome '{label}'. {nearest(label, written)}")
        if self.columns.positive and are_among([self.columns.positive], competing):
            raise self._column_error("competing", f"'{self.columns.positive}' is the event itself. Leave it out here.")
        others = [label for label in written if not are_among([label], competing)]
        event = self._positive_among(others, "the outcome")
        if len(others) > 1 and not are_among([event], others):
            raise self._column_error("positive", f"no row has the outcome '{event}'. {nearest(event, others)}")
        censored = [label for label in others if label != event]
        if len(censored) > 1:
            raise self._column_error(
                "competing",
                f"besides '{event}', the outcome has the values {quoted(censored)}, and one alone can mean that "
                "follow-up ended. List here those that rule the event out, such as death. Give any that mean the same "
                "one spelling, under `columns.labels`.",
            )
        status = {**dict.fromkeys(censored, CENSORED), **dict.fromkeys(competing, COMPETING), event: EVENT}
        self.read = FollowUpReader(
            self.columns.target, self._duration, self.horizon, Labels(list(status), "the outcome", spellings), status
        )
        negative = censored[0] if censored and are_among([event, *censored], "01") else f"not {event}"
        # For reading predicted labels, and for checking that a model ranks the right way round.
        as_class = {label: event if code == EVENT else negative for label, code in status.items()}
        as_class |= {label: as_class.get(meant, meant) for label, meant in spellings.items()}
        return Labels([negative, event], "the outcome", as_class)

    def has_outcomes(self, table: SourceTable) -> bool:
        """Return whether any case is followed to the horizon. Later data often is not yet."""
        return self.read.is_in(table) and self._longest(table) >= self.horizon

    def _longest(self, table: SourceTable) -> float:
        has_status = table.frame[self.columns.target].notna().to_numpy()
        return float(np.nanmax(durations(table, self._duration)[has_status], initial=0))

    def _check_follow_up(self, test: SourceTable) -> None:
        if not columns.is_filled(test, self.columns.target):
            return
        if not columns.is_filled(test, self._duration):
            raise self._column_error("duration", f"'{self._duration}' is blank in {test.name}. Fill it in.")
        units = f"The horizon is in the units of '{self._duration}'."
        if not self.has_outcomes(test):
            problem = f"no case of {test.name} is followed as long as {exact(self.horizon)}, so the risk by then is "
            problem += f"unknown. The longest follow-up is {self._longest(test):g}. Choose an earlier horizon. {units}"
        elif not np.nansum(self.read(test).actual):
            problem = f"no case of {test.name} has the outcome '{self.classes[1]}' by {exact(self.horizon)}, so there "
            problem += f"is nothing to test the risks against. Choose a later horizon, or test on more cases. {units}"
        else:
            return
        raise InputError(self.card_file.problem(("evaluation", "horizon"), problem))

    def arrange(self, sets: Sets) -> Sets:
        """Fit each set's censoring, since follow-up differs between them."""
        followed = [role for role, each in super().arrange(sets).items() if self.has_outcomes(each.sample)]
        known = {role: sets[role].mapped(self.read.attach).settled() for role in followed}
        models = {role: Censoring.of(self.card, self.read, each, self._features) for role, each in known.items()}
        self.censored_by = models["test"].columns if "test" in models else []
        arranged = {**sets, **{role: known[role].mapped(model.attach) for role, model in models.items()}}
        if models:
            self.history_role = "train" if "train" in models else next(iter(models.keys() & {"test"} or models))
            self.history = arranged[self.history_role].sample
        return arranged

    def outcomes(self, table: SourceTable) -> Cases:
        if "censoring_weight" not in table.derived:
            return columns.outcomes_only(table, None)
        cases = self.read(table)
        return columns.outcomes_only(table, cases.actual).with_extra(
            duration=cases.duration,
            is_censored=cases.is_censored,
            is_competing=cases.is_competing,
            **{name: table.derived[name] for name in ("censoring_weight", "is_followed")},
        )

    def whole_follow_up(self, table: SourceTable) -> np.ndarray:
        """Return the outcomes as scikit-survival fits them: past the horizon, with competing events censored."""
        cases = replace(self.read, horizon=np.inf)(replace(table, derived={}))  # what is attached ends at the horizon
        return np.array([*zip(cases.actual == 1, cases.duration, strict=True)], [("event", bool), ("time", float)])

    def shares_in_history(self) -> np.ndarray:
        cases, weight = self.outcomes(self.history), columns.weights(self.history, self.columns.weight)
        known = ~np.isnan(cases.actual)
        weights = cases.replace(weight=weight).weights * cases.censoring_weights
        risk = np.average(cases.actual[known], weights=weights[known])
        return np.array([1 - risk, risk])

    def baselines(self) -> list[BuiltInBaseline]:
        (rule,), risk = super().baselines(), percent(self.shares_in_history()[1])
        description = f"Gives every case a risk of {risk}, that of the {SET_NAMES[self.history_role]} set as a whole."
        return [replace(rule, label="the average risk", description=description)]
