"""Checks the trees in a file. scikit-learn follows their indices blindly, so a wrong one would crash the process."""

from typing import Any

import numpy as np

LEAF = -1
WORDS_IN_A_BITSET = 8


def is_sound(part: Any) -> bool:
    """True also for a part of a model that holds no tree."""
    if type(getattr(part, "tree_", None)).__name__ == "Tree":
        return _tree_is_sound(part.tree_, getattr(part, "n_features_in_", 0))
    if type(part).__name__.startswith("GradientBoosting") and hasattr(part, "estimators_"):
        stages = part.estimators_  # these are handed the data directly, past their own checks
        return stages.shape[1] == part.n_trees_per_iteration_ and all(
            _tree_is_sound(stage.tree_, part.n_features_in_) for stage in stages.flat
        )
    if hasattr(part, "_predictors"):
        categorical = part._bin_mapper.is_categorical_
        return len(categorical) == part.n_features_in_ and all(
            _predictor_is_sound(tree, categorical) for stage in part._predictors for tree in stage
        )
    return True


def _tree_is_sound(tree: Any, width: int) -> bool:
    if not 0 < tree.node_count <= tree.capacity:
        return False
    splits = tree.children_left != LEAF
    return _splits_are_sound(splits, tree.children_left, tree.children_right, tree.feature, width)


def _predictor_is_sound(tree: Any, categorical: np.ndarray) -> bool:
    nodes = tree.nodes
    splits = nodes["is_leaf"] == 0
    if not len(nodes) or not _splits_are_sound(
        splits, nodes["left"], nodes["right"], nodes["feature_idx"], len(categorical)
    ):
        return False
    by_category = nodes[splits & (nodes["is_categorical"] != 0)]
    bitsets = tree.raw_left_cat_bitsets
    return bitsets.shape[1] == WORDS_IN_A_BITSET and bool(
        np.all(by_category["bitset_idx"] < len(bitsets)) and np.all(categorical[by_category["feature_idx"]])
    )


def _splits_are_sound(splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: int) -> bool:
    """Children come after their parent, which also rules out a loop, and every feature exists."""
    parents = np.flatnonzero(splits)
    children = np.stack([left[splits], right[splits]])
    return bool(
        np.all((children > parents) & (children < len(splits)) & (feature[splits] >= 0) & (feature[splits] < width))
    )
