"""Extra trees and gradient-boosted trees: grown by scikit-learn, and kept as arrays that torch and ONNX can walk."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.methods.auto.labelled import Labelled

_TREES, _SKETCHED_TREES = 100, 30
_RATE = 0.1
_DEEPEST = 40
_LEAF_ROWS = 3
_VALUE_COLUMNS = 0.5
"""The share of the columns that a regression tree tries at each split."""
_ROWS_OF_A_TREE = 10_000
"""From a larger source each extra tree draws its own rows, so that the forest sees them all and stays small."""
_LEAF_VALUES, _FEWEST_TREES = 2**25, 10
"""With hundreds of classes there are fewer extra trees, so that their leaves hold about this many class shares."""
_PAIRS = 100_000
"""Of a row and a tree, that are walked at once."""
_STRIDE = 4
"""After this many levels, the pairs that have reached a leaf are set aside."""
_CLEARANCE = 1e-3
"""Boosting may split exactly at a value. This share of the gap to the next value keeps rounding from crossing it."""
_SPARSE_FROM = 16
"""With this many classes a leaf lacks most of them, so only the shares above zero are stored."""


class Nodes(NamedTuple):
    """One tree, with its root first."""

    column: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    is_leaf: np.ndarray
    values: np.ndarray
    depth: int


class Forest(nn.Module):
    """All trees' nodes in one list. A row goes right if it is above the threshold, and a leaf leads to itself."""

    column: Tensor
    threshold: Tensor
    branches: Tensor
    """Node ``i`` leads to ``branches[2 * i]`` on the left, and to the next entry on the right."""
    values: Tensor
    roots: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("threshold", "values"):
            self.register_buffer(name, torch.zeros(0))
        for name in ("column", "branches", "roots"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.int32))
        self.depth = 0

    def learn(self, source: Labelled, seed: int, sketch: bool = False) -> None:
        """A ``sketch`` has fewer trees. It is for judging, not for keeping."""
        from sklearn import config_context

        rows, weights = source.rows, None if source.weights is None else source.weights.cpu().numpy()
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):  # it is repeated for each tree
            warnings.filterwarnings("ignore", "The number of unique classes")
            given = rows.float().cpu().numpy(), source.labels.cpu().numpy(), weights
            trees = self._grow(*given, seed % 2**32, _SKETCHED_TREES if sketch else _TREES)
        roots = np.cumsum([0, *(len(tree.column) for tree in trees)])
        column, threshold, left, right, is_leaf, values = map(np.concatenate, list(zip(*trees, strict=True))[:-1])
        branches = np.stack([left, right], 1) + np.repeat(roots[:-1], np.diff(roots))[:, None]
        branches[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        self.column, self.branches, self.roots = (
            torch.tensor(part, dtype=torch.int32, device=rows.device)
            for part in (np.where(is_leaf, 0, column), branches.ravel(), roots[:-1])
        )
        rounded = threshold.astype(np.float32)  # downward, so that every float32 goes the way that it did
        self.threshold = rows.new_tensor(np.where(rounded > threshold, np.nextafter(rounded, -np.inf), rounded))
        self.values = rows.new_tensor(values) * rows.new_tensor(is_leaf)[:, None]
        self.depth = max(tree.depth for tree in trees)

    def _grow(
        self, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, seed: int, size: int
    ) -> list[Nodes]:
        raise NotImplementedError

    def _combine(self, leaves: Tensor) -> Tensor:
        """Class probabilities from the values of each row's leaves, of shape (rows, trees, values)."""
        raise NotImplementedError

    def forward(self, rows: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # a graph walks every pair to the full depth
            nodes = self.roots.long().expand(rows.shape[0], -1)
            for _ in range(self.depth):
                above = rows.gather(1, self.column[nodes].long()) > self.threshold[nodes]
                nodes = self.branches[2 * nodes + above.long()].long()
            return self._combine(self.values[nodes])
        parts = rows.split(max(1, _PAIRS // len(self.roots)))
        return torch.cat([self._combine(self.values[self._leaves(part)]) for part in parts])

    def _leaves(self, rows: Tensor) -> Tensor:
        pairs = torch.arange(len(rows) * len(self.roots), device=rows.device)
        cells, starts = rows.flatten(), (pairs // len(self.roots) * rows.shape[1]).int()
        leaves = self.roots.repeat(len(rows))
        nodes = leaves.clone()
        while len(pairs):
            for _ in range(_STRIDE):
                value = cells.index_select(0, starts + self.column.index_select(0, nodes))
                nodes = self.branches.index_select(0, 2 * nodes + (value > self.threshold.index_select(0, nodes)))
            leaves[pairs] = nodes
            going = (self.branches.index_select(0, 2 * nodes) != nodes).nonzero()[:, 0]
            pairs, starts, nodes = (part.index_select(0, going) for part in (pairs, starts, nodes))
        return leaves.view(len(rows), len(self.roots))

    def get_extra_state(self) -> dict[str, Any]:
        return {"depth": self.depth}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.depth = state["depth"]


class ExtraTrees(Forest):
    """Geurts et al. 2006. A leaf holds its rows' class shares, or their mean value."""

    def _grow(
        self, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, seed: int, size: int
    ) -> list[Nodes]:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor  # predicting does not need scikit-learn

        drawn: dict[str, Any] = (
            {"bootstrap": True, "max_samples": _ROWS_OF_A_TREE} if len(rows) > _ROWS_OF_A_TREE else {}
        )
        kind = ExtraTreesRegressor if labels.dtype.kind == "f" else ExtraTreesClassifier
        drawn |= {"max_features": _VALUE_COLUMNS} if kind is ExtraTreesRegressor else {}
        seen, outputs = min(len(rows), _ROWS_OF_A_TREE), 1 if kind is ExtraTreesRegressor else int(labels.max()) + 1
        leaf = max(1, round(_LEAF_ROWS * seen / len(rows)))  # a drawn row stands for several of the source's
        size = min(size, max(_FEWEST_TREES, _LEAF_VALUES * leaf // (seen * outputs)))
        forest = kind(size, max_depth=_DEEPEST, min_samples_leaf=leaf, random_state=seed, **drawn)
        return [
            Nodes(
                *(tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.children_left < 0),
                values=tree.value[:, 0].astype(np.float32),
                depth=tree.max_depth,
            )
            for tree in (each.tree_ for each in forest.fit(rows, labels, weights).estimators_)
        ]

    def _combine(self, leaves: Tensor) -> Tensor:
        return leaves.mean(1)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.values.shape[-1] >= _SPARSE_FROM:
            stored = self.values != 0
            stored[0, -1] = True  # so that loading finds the number of classes
            places = stored.nonzero().T
            destination[f"{prefix}values"] = self.values[tuple(places)]
            destination[f"{prefix}places"] = places.int().contiguous()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        if (places := state_dict.pop(f"{prefix}places", None)) is not None:
            self.values = self.values.new_zeros(len(state_dict[f"{prefix}column"]), int(places[1].max()) + 1)
            self.values[tuple(places.long())] = state_dict[f"{prefix}values"].to(self.values)
            state_dict[f"{prefix}values"] = self.values
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class BoostedTrees(Forest):
    """Each round adds a tree to every class's logit, or to the second one of two."""

    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("bias", torch.zeros(0))

    def _grow(
        self, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, seed: int, size: int
    ) -> list[Nodes]:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        # Early stopping would hold rows out, and fails on a class of one row. A sketch takes longer steps.
        fitted = (HistGradientBoostingRegressor if labels.dtype.kind == "f" else HistGradientBoostingClassifier)(
            learning_rate=_RATE * (_TREES / size) ** 0.75,
            max_iter=size,
            l2_regularization=float(size < _TREES),
            early_stopping=False,
            random_state=seed,
        ).fit(rows, labels, weights)
        # scikit-learn has no public way to these trees. A test compares the result with its predict_proba.
        self.bias = torch.tensor(fitted._baseline_prediction.ravel()).to(self.bias)
        trees = [tree.nodes for each_round in fitted._predictors for tree in each_round]
        nodes = np.concatenate(trees)
        for column in np.unique(nodes["feature_idx"]):
            splits, values = np.flatnonzero(nodes["feature_idx"] == column), np.sort(rows[:, column])
            own = nodes["num_threshold"][splits]
            following = values[values.searchsorted(own, "right").clip(max=len(values) - 1)]
            nodes["num_threshold"][splits] += _CLEARANCE * (following - own).clip(min=0)
        return [
            Nodes(
                *(tree["feature_idx"], tree["num_threshold"], tree["left"], tree["right"], tree["is_leaf"] > 0),
                values=tree["value"][:, None],
                depth=int(tree["depth"].max()),
            )
            for tree in np.split(nodes, np.cumsum([len(tree) for tree in trees[:-1]]))
        ]

    def _sums(self, leaves: Tensor) -> Tensor:
        return leaves[:, :, 0].unflatten(1, (-1, len(self.bias))).sum(1) + self.bias.to(leaves)

    def _combine(self, leaves: Tensor) -> Tensor:
        logits = self._sums(leaves)
        return (torch.cat([torch.zeros_like(logits), logits], 1) if len(self.bias) == 1 else logits).softmax(1)


class BoostedValues(BoostedTrees):
    def _combine(self, leaves: Tensor) -> Tensor:
        return self._sums(leaves)
