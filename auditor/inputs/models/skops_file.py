"""Loads a skops file without running any code in it, and validates its trees."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from auditor.errors import InputError

# Beyond what skops trusts by itself. Each of these only holds numbers and settings, or computes on arrays:
# none opens a file, imports a module or evaluates text. Trees are checked or rebuilt below.
REVIEWED_TYPES = frozenset(
    {
        *(f"builtins.{name}" for name in ("object", "dict", "bytes", "slice", "range", "frozenset")),
        *("collections.OrderedDict", "collections.defaultdict", "numpy.dtype", "numpy.number", "numpy.integer"),
        *("numpy.floating", "numpy.mean", "numpy.median", "numpy.clip", "numpy.nan_to_num", "numpy.ravel"),
        "functools.partial",  # the function inside it is reviewed in its turn
        "scipy._lib.array_api_compat.numpy._aliases.asarray",
        "scipy.interpolate._bsplines.BSpline",
        "sklearn.neighbors._ball_tree.BallTree",
        "sklearn.neighbors._kd_tree.KDTree",
        *(f"sklearn.metrics._dist_metrics.{name}Distance64" for name in ("Euclidean", "Manhattan", "Minkowski")),
        "sklearn._loss.loss.HalfTweedieLoss",
        "sklearn._loss.loss.HalfTweedieLossIdentity",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.impute._iterative.IterativeImputer",
        "sklearn.impute._iterative._ImputerTriplet",
        "sklearn.metrics._scorer._PassthroughScorer",
        "sklearn.metrics._scorer._Scorer",
        "sklearn.metrics._scorer._CurveScorer",
        "sklearn.metrics._scorer._MultimetricScorer",
        "sklearn.model_selection._search_successive_halving.HalvingGridSearchCV",
        "sklearn.model_selection._search_successive_halving.HalvingRandomSearchCV",
        "sklearn.multiclass._ConstantPredictor",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils._metadata_requests.MetadataRequest",
        "sklearn.utils._metadata_requests.MethodMetadataRequest",
        "sklearn.utils.validation.check_array",
        *(
            f"sklearn.feature_selection._univariate_selection.{name}"
            for name in ("f_classif", "f_regression", "r_regression", "chi2")
        ),
        "sklearn.feature_selection._mutual_info.mutual_info_classif",
        "sklearn.feature_selection._mutual_info.mutual_info_regression",
        *(
            f"sklearn.model_selection._split.{name}"
            for name in (
                *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
                *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "RepeatedKFold"),
                *("RepeatedStratifiedKFold", "LeaveOneOut", "LeaveOneGroupOut", "PredefinedSplit"),
            )
        ),
        *(
            f"sklearn.metrics._classification.{name}"
            for name in (
                *("accuracy_score", "balanced_accuracy_score", "brier_score_loss", "f1_score", "fbeta_score"),
                *("log_loss", "matthews_corrcoef", "precision_score", "recall_score"),
            )
        ),
        *(f"sklearn.metrics._ranking.{name}" for name in ("roc_auc_score", "average_precision_score")),
        *(
            f"sklearn.metrics._regression.{name}"
            for name in (
                *("mean_absolute_error", "mean_absolute_percentage_error", "mean_squared_error"),
                *("median_absolute_error", "r2_score", "root_mean_squared_error"),
            )
        ),
    }
)

LEAF = -1
WORDS_IN_A_BITSET = 8


def load(path: Path, trust: bool) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(file=path)
    if not trust and (unknown := sorted(set(types) - REVIEWED_TYPES)):
        raise InputError(
            f"{path.name} holds types that are not known to be safe: {', '.join(unknown[:8])}. "
            "If you trust whoever made the file, run again with --trust-model."
        )
    estimator = skops.io.load(path, trusted=types)
    for part in _walk_objects(estimator):
        if not _has_valid_trees(part):
            raise InputError(
                f"{path.name} holds a tree that points outside itself. The file is damaged: save it again."
            )
        if not trust and getattr(part, "input", None) in ("filename", "file"):
            raise InputError(f"{path.name} opens files that the data names. To allow that, run with --trust-model.")
        index: Any = type(getattr(part, "_tree", None))
        if index.__name__ in ("KDTree", "BallTree"):
            # Rebuilding a neighbour index is as quick as validating it.
            part._tree = index(part._fit_X, part.leaf_size, part.effective_metric_, **part.effective_metric_params_)
    return estimator


def _walk_objects(root: Any) -> Iterator[Any]:
    """Yield every object with attributes inside a model."""
    seen: dict[int, Any] = {}
    waiting = [root]
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type | str | int | float):
            continue
        seen[id(part)] = part
        if isinstance(part, dict):
            waiting.extend(part.values())
        elif isinstance(part, list | tuple | set):
            waiting.extend(part)
        elif isinstance(part, np.ndarray):
            waiting.extend(part.flat if part.dtype == object else ())
        elif hasattr(part, "__dict__"):
            yield part
            waiting.extend(vars(part).values())


def _has_valid_trees(part: Any) -> bool:
    """Return whether every index in the trees of `part`, if it has any, is in bounds.

    scikit-learn does not check them, so a wrong one would crash the process.
    """
    if type(getattr(part, "tree_", None)).__name__ == "Tree":
        return _is_valid_tree(part.tree_, getattr(part, "n_features_in_", 0))
    if type(part).__name__.startswith("GradientBoosting") and hasattr(part, "estimators_"):
        stages = part.estimators_  # these are handed the data directly, past their own checks
        return stages.shape[1] == part.n_trees_per_iteration_ and all(
            _is_valid_tree(stage.tree_, part.n_features_in_) for stage in stages.flat
        )
    if hasattr(part, "_predictors"):
        categorical = part._bin_mapper.is_categorical_
        return len(categorical) == part.n_features_in_ and all(
            _is_valid_predictor(tree, categorical) for stage in part._predictors for tree in stage
        )
    return True


def _is_valid_tree(tree: Any, width: int) -> bool:
    if not 0 < tree.node_count <= tree.capacity:
        return False
    splits = tree.children_left != LEAF
    return _are_valid_splits(splits, tree.children_left, tree.children_right, tree.feature, width)


def _is_valid_predictor(tree: Any, categorical: np.ndarray) -> bool:
    nodes = tree.nodes
    splits = nodes["is_leaf"] == 0
    if not len(nodes) or not _are_valid_splits(
        splits, nodes["left"], nodes["right"], nodes["feature_idx"], len(categorical)
    ):
        return False
    by_category = nodes[splits & (nodes["is_categorical"] != 0)]
    bitsets = tree.raw_left_cat_bitsets
    return bitsets.shape[1] == WORDS_IN_A_BITSET and bool(
        np.all(by_category["bitset_idx"] < len(bitsets)) and np.all(categorical[by_category["feature_idx"]])
    )


def _are_valid_splits(splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: int) -> bool:
    """Return whether children come after their parent, which rules out cycles, and every feature exists."""
    parents = np.flatnonzero(splits)
    children = np.stack([left[splits], right[splits]])
    return bool(
        np.all((children > parents) & (children < len(splits)) & (feature[splits] >= 0) & (feature[splits] < width))
    )
