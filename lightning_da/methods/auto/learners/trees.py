"""Extra trees and gradient-boosted trees: grown by scikit-learn, and kept as arrays that torch and ONNX can walk."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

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
_CLEARANCE = 1e-5
"""Boosting may split exactly at a value. This share of the column's deviation keeps rounding from crossing it."""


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

    def learn(self, rows: Tensor, labels: Tensor, seed: int, sketch: bool = False) -> None:
        """A ``sketch`` has fewer trees. It is for judging, not for keeping."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            trees = self._grow(
                rows.float().cpu().numpy(), labels.cpu().numpy(), seed % 2**32, _SKETCHED_TREES if sketch else _TREES
            )
        roots = np.cumsum([0, *(len(tree.column) for tree in trees)])
        column, threshold, left, right, is_leaf, values = map(np.concatenate, list(zip(*trees, strict=True))[:-1])
        branches = np.stack([left, right], 1) + np.repeat(roots[:-1], np.diff(roots))[:, None]
        branches[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        self.column, self.branches, self.roots = (
            torch.tensor(part, dtype=torch.int32, device=rows.device)
            for part in (np.where(is_leaf, 0, column), branches.ravel(), roots[:-1])
        )
        self.threshold, self.values = rows.new_tensor(threshold), rows.new_tensor(values)
        self.depth = max(tree.depth for tree in trees)

    def _grow(self, rows: np.ndarray, labels: np.ndarray, seed: int, size: int) -> list[Nodes]:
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

    def _grow(self, rows: np.ndarray, labels: np.ndarray, seed: int, size: int) -> list[Nodes]:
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
            for tree in (each.tree_ for each in forest.fit(rows, labels).estimators_)
        ]

    def _combine(self, leaves: Tensor) -> Tensor:
        return leaves.mean(1)


class BoostedTrees(Forest):
    """Each round adds a tree to every class's logit, or to the second one of two."""

    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("bias", torch.zeros(0))

    def _grow(self, rows: np.ndarray, labels: np.ndarray, seed: int, size: int) -> list[Nodes]:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        # Early stopping would hold rows out, and fails on a class of one row. A sketch takes longer steps.
        fitted = (HistGradientBoostingRegressor if labels.dtype.kind == "f" else HistGradientBoostingClassifier)(
            learning_rate=_RATE * (_TREES / size) ** 0.75,
            max_iter=size,
            l2_regularization=float(size < _TREES),
            early_stopping=False,
            random_state=seed,
        ).fit(rows, labels)
        # scikit-learn has no public way to these trees. A test compares the result with its predict_proba.
        self.bias = torch.tensor(fitted._baseline_prediction.ravel()).to(self.bias)
        clearance = _CLEARANCE * rows[:: 1 + len(rows) // _ROWS_OF_A_TREE].std(0)
        return [
            Nodes(
                *(nodes["feature_idx"], nodes["num_threshold"] + clearance[nodes["feature_idx"]]),
                *(nodes["left"], nodes["right"], nodes["is_leaf"] > 0),
                values=nodes["value"][:, None],
                depth=int(nodes["depth"].max()),
            )
            for nodes in (tree.nodes for each_round in fitted._predictors for tree in each_round)
        ]

    def _sums(self, leaves: Tensor) -> Tensor:
        return leaves[:, :, 0].unflatten(1, (-1, len(self.bias))).sum(1) + self.bias.to(leaves)

    def _combine(self, leaves: Tensor) -> Tensor:
        logits = self._sums(leaves)
        return (torch.cat([torch.zeros_like(logits), logits], 1) if len(self.bias) == 1 else logits).softmax(1)


class BoostedValues(BoostedTrees):
    def _combine(self, leaves: Tensor) -> Tensor:
        return self._sums(leaves)
