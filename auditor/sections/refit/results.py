"""What copies of the model achieve when they are fitted again. These parts belong to the design section."""

from typing import Literal

from auditor.record.base import Interval, Number, Part

Change = Literal["reported", "refitted", "folds", "copies", "entities", "time", "late", "leaking", "identifiers"]


class CrossValidatedScore(Interval):
    """The mean over folds or, where they are too small to score, the pooled result.

    The interval resamples the held-out cases with the fitted copies held fixed. It is not the spread of the folds.
    """

    pooled: Number = None  # of all held-out predictions together
    folds: list[Number] = []  # none for a fold that failed, or on which the metric has no value


class MethodResult(Part):
    method: str  # one of the card's, or "given", "out_of_bag" or "bootstrap_632"
    entities_apart: bool = False
    fits: int = 0
    scores: dict[str, CrossValidatedScore]  # by metric


class LeakRemovalStep(MethodResult):
    """The result after one more change, on top of the earlier ones."""

    change: Change
    columns: list[str] = []  # the features that it makes constant


class PerformanceDrop(Part):
    """How much worse the last step is than an earlier one."""

    size: Number  # a share of the larger value for a metric in the outcome's units
    p_value: Number


class SimpleModel(Part):
    kind: Literal["linear", "logistic"]
    model: Number
    simple: Number
    difference: Interval  # the model minus the simple one, by the corrected paired t-test
    p_value: Number


class Tuning(Part):
    source: Literal["search", "card"]
    candidates: int
    tried: int
    unnested: Number  # the best candidate's mean over the folds that chose it
    nested: CrossValidatedScore
    optimism: Number  # positive where the unnested score is the better


class CurvePoint(Part):
    at: str  # a setting's value, or a number of rows
    train: Number
    held_out: CrossValidatedScore


class LearningCurve(Part):
    rows: list[int]
    points: list[CurvePoint]
    limited_by: Literal["bias", "variance"]
    still_improving: bool


class ComplexityCurve(Part):
    setting: str
    in_use: str | None
    best: str
    points: list[CurvePoint]


class BiasVariance(Part):
    """The parts of the mean squared error. With one outcome a case, noise cannot be told from bias."""

    bias_and_noise: Number
    variance: Number
    resamples: int


class Revalidation(Part):
    metrics: list[str]  # the first is the one that curves and comparisons use
    rows: int
    available: int  # more than `rows` where they were sampled
    repeats_dropped: int = 0
    method: str  # of the folds on which curves and comparisons are made
    fits: int
    failures: dict[str, int] = {}  # fits that raised, by the kind of error
    weighted: bool | None = None  # whether the fits took the weights; none without weights
    settings_fixed: bool = False  # the model is a search, whose choice is kept outside `tuning`
    left_out: dict[str, str] = {}  # the reason, by part
    steps: list[LeakRemovalStep] = []
    fall: PerformanceDrop | None = None  # from the last step that still has every leak
    fall_from_reported: PerformanceDrop | None = None
    methods: list[MethodResult] = []
    simple_model: SimpleModel | None = None
    tuning: Tuning | None = None
    learning: LearningCurve | None = None
    complexity: ComplexityCurve | None = None
    bias_variance: BiasVariance | None = None


class Likelihood(Part):
    """The information criteria of the audited model, on its training set."""

    rows: int
    parameters: int
    log_likelihood: Number
    aic: Number
    bic: Number
    aic_without_features: Number
    adjusted_r2: Number = None


class RefitResults(Part):
    refit: Revalidation | None = None
    likelihood: Likelihood | None = None
