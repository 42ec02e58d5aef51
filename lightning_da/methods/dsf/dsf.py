"""Discriminative sparse filtering: a learned linear projection followed by 1-NN (Han et al. 2020)."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lightning_da.core.distributed import mean_over
from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from lightning_da.core.memory import check_memory
from lightning_da.core.plain import settings_of
from lightning_da.core.schema import MEASUREMENT, SHIFT_KEY, TARGET, Schema
from lightning_da.data.loaders import Batch
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.dsf import sparse_filtering
from lightning_da.methods.dsf.readout import Readout
from lightning_da.methods.nearest_neighbour import NearestNeighbour, source_bank
from lightning_da.methods.neighbours import NeighbourBank
from lightning_da.methods.self_training.teacher import self_training
from lightning_da.methods.stepped import Stepped
from lightning_da.methods.target_sample import target_sample
from lightning_da.methods.terms.matching import Matching, MetricLike
from lightning_da.methods.terms.shares import TargetShares
from lightning_da.methods.terms.step import by_source
from lightning_da.methods.terms.target import conditional_gap, prototype_guesses
from lightning_da.metrics._linear_mmd import LinearMMD

_DEFAULT_LR = {"lbfgs": 1.0, "adam": 3e-3, "sgd": 0.1}
_DEFAULT_STEPS = {"lbfgs": 8, "adam": 400, "sgd": 200}
_LBFGS_ITERATIONS_PER_STEP = 10
_WEIGHT_SIZE = 0.03
_SOURCE_FREE_ROWS, _SHARPNESS = 5000, 30
_SHARE_INERTIA = 0.3
_LINEAR_MMD_GAMMA = 3.0  # the other metrics keep the weight they have in the network


class DSF(Stepped):
    """``loss = alpha * sparsity(F_target) + beta * regression(F_source, labels) + gamma * metric(F_source, F_target)``.

    ``F`` is ``activation(X W)`` with each column normalised within its domain, and then each row.

    Args:
        n_components: The number of columns of W, the paper's k.
        alpha: The weight of the target's L1 norm.
        beta: The weight of the source's regression residual (ADO).
        gamma: The metric's weight; by default one that suits the metric.
        metric: A ``Discrepancy``, or any ``metric(source, target)``. By default ``LinearMMD()``.
        use_sparsity: Switches the first term.
        use_ado: Switches the second term.
        use_metric: Switches the third term.
        activation: ``soft_abs``, ``sigmoid`` or ``tanh``.
        reduction: ``mean`` makes the first two terms independent of the number of rows. ``sum`` is the
            paper's; a mini-batch's sums are scaled to its domain's size.
        regression_target: ``one_hot``, or the paper's ``class_number``, which depends on the classes' order.
        ridge: The regression's penalty, per row.
        gradient: ``exact``, or the paper's ``printed`` one, which takes both normalisers as constants.
        init: ``class_means`` starts each column at one source class; ``random`` is the paper's 0.001 N(0, 1).
        signed: ``split`` doubles the input into its positive and negative parts and ``keep`` does not.
            ``auto`` splits for ``soft_abs`` if the source has negative values.
        optimizer: ``lbfgs`` (ten iterations a step), ``adam`` or ``sgd``. ``auto`` is L-BFGS for a full
            batch and Adam otherwise.
        lr: By default 1 for L-BFGS, 0.003 for Adam and 0.1 for SGD.
        max_bank_rows: From a larger source, 1-NN keeps a random sample of about this many rows, so that the time
            to predict a row is bounded. So does the baseline. ``None`` keeps all.
        conditional_weight: Adds the gap between each class's means, with pseudo-labels from the source's class means.
        label_shift: Estimate the target's class shares, and give the metric source rows in those shares.
        unknown: A row may be predicted as ``unknown``.

    For values, the classifier is the regression of the second term.

    Examples:
        >>> from lightning_da import DSFModule, PairedDataModule
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> data = PairedDataModule(X[::2], y[::2], target=X[1::2], batch_size=None)
        >>> model = DSFModule(n_components=10).fit(data, steps=2)
        >>> model.predict(X[[1, 145]]).labels.tolist()
        [0, 2]
    """

    regresses = source_free = True
    takes_weights = True
    gain: Tensor
    column_scales: Tensor

    def __init__(
        self,
        n_components: int = 100,
        alpha: float = 1.0,
        beta: float = 30.0,
        gamma: float | None = None,
        metric: MetricLike | None = None,
        use_sparsity: bool = True,
        use_ado: bool = True,
        use_metric: bool = True,
        activation: str = "soft_abs",
        reduction: str = "mean",
        regression_target: str = "one_hot",
        ridge: float = 1e-4,
        gradient: str = "exact",
        init: str = "class_means",
        signed: str = "auto",
        optimizer: str = "auto",
        lr: float | None = None,
        max_bank_rows: int | None = 10_000,
        conditional_weight: float = 0.0,
        label_shift: bool = False,
        unknown: bool = False,
    ) -> None:
        super().__init__()
        self.matching = Matching(LinearMMD() if metric is None else metric)
        check_integer("n_components", n_components, at_least=2)
        check_number("alpha", alpha, at_least=0)
        check_number("beta", beta, at_least=0)
        for name, flag in (("use_sparsity", use_sparsity), ("use_ado", use_ado), ("use_metric", use_metric)):
            check_flag(name, flag)
        check_choice("activation", activation, sparse_filtering.ACTIVATIONS)
        check_choice("reduction", reduction, ("mean", "sum"))
        check_choice("regression_target", regression_target, ("one_hot", "class_number"))
        check_number("ridge", ridge, above=0)
        check_choice("gradient", gradient, ("exact", "printed"))
        check_choice("init", init, ("class_means", "random"))
        check_choice("signed", signed, ("auto", "split", "keep"))
        check_choice("optimizer", optimizer, ("auto", *_DEFAULT_LR))
        if lr is not None:
            check_number("lr", lr, above=0, at_most=1e30)
        if max_bank_rows is not None:
            check_integer("max_bank_rows", max_bank_rows)
        if not (use_sparsity or use_ado or (use_metric and not self.matching.is_off)):
            raise InputError("All three of DSF's losses are off. Switch one on, or use model=nn.")
        self.n_components, self.alpha, self.beta = n_components, alpha, beta
        if gamma is None and isinstance(self.matching.metric, LinearMMD):
            gamma = _LINEAR_MMD_GAMMA
        self.gamma = self.weight_for_metric("gamma", gamma)
        self.use_sparsity, self.use_ado, self.use_metric = use_sparsity, use_ado, use_metric
        self.activation, self.reduction, self.regression_target = activation, reduction, regression_target
        self.ridge, self.gradient, self.init, self.signed = ridge, gradient, init, signed
        self.optimizer, self.lr, self.max_bank_rows = optimizer, lr, max_bank_rows
        check_number("conditional_weight", conditional_weight, at_least=0)
        check_flag("label_shift", label_shift)
        if label_shift and (self.matching.is_off or not use_metric):
            raise InputError("label_shift would do nothing without a metric. Choose one, or leave label_shift out.")
        self.conditional_weight, self.label_shift = conditional_weight, label_shift
        check_flag("unknown", unknown)
        self.unknown = unknown
        self._guesses: Tensor | None = None
        self._full_precision = False

    def settings(self) -> dict[str, Any]:
        return settings_of(self, metric=self.matching.describe())

    def build(self) -> None:
        schema = self.schema
        loses_signs = schema.signed and self.activation == "soft_abs"
        self.splits_signs = loses_signs if self.signed == "auto" else self.signed == "split"
        self.weight = nn.Parameter(1e-3 * torch.randn(schema.n_features * (1 + self.splits_signs), self.n_components))
        # W = gain * weight. The gain takes up the input's scale, so one step size suits all data.
        self.register_buffer("gain", torch.ones(()))
        self.register_buffer("column_scales", torch.ones(schema.n_sources + 1, self.n_components))
        self.bank = NeighbourBank() if schema.classes else Readout(self.ridge)
        self.matching.expand(1, schema.n_sources)
        if self.label_shift:
            self.target_shares = TargetShares(schema.n_classes, _SHARE_INERTIA)

    def check_task(self, schema: Schema) -> None:
        super().check_task(schema)
        if self.conditional_weight or self.label_shift:
            schema.outcome.require_classes(
                "conditional_weight and label_shift need classes. For a regression, leave them out."
            )

    @torch.no_grad()
    def attach(self, data: TrainingData) -> None:
        is_new = self._schema is None
        super().attach(data)
        if data.batch_size is None:
            rows = sum(self.schema.source_sizes) + self.schema.target_size
            values = self.schema.n_features * (5 if self.splits_signs else 2) + 16 * self.n_components
            needed = rows * values * self.weight.element_size() / (1 if self.group is None else self.group.size())
            check_memory(needed, f"Full-batch DSF on {rows:,} rows", "Set data.batch_size=256.", self.training_device)
        if is_new and self.init == "class_means":
            start = sparse_filtering.class_mean_start(
                data.sources, data.strata, self.weight.cpu(), self.splits_signs, data.source_weights
            )
            gain = start.square().mean().sqrt() / _WEIGHT_SIZE
            self.gain.copy_(gain)
            self.weight.copy_(start / gain)

    def _activate(self, rows: Tensor, weight: Tensor | None = None) -> Tensor:
        rows, weight = rows.to(self.dtype), self.weight if weight is None else weight
        projected = (sparse_filtering.split_signs(rows) if self.splits_signs else rows) @ weight
        return sparse_filtering.ACTIVATIONS[self.activation](projected.to(self.dtype) * self.gain)

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return sparse_filtering.unit_rows(self._activate(rows) * self.column_scales[domain])

    def classify(self, features: Tensor) -> Tensor:
        return self.bank(features)

    def objective(self, batch: Batch) -> dict[str, Tensor]:
        full_precision = torch.autocast(self.device.type, enabled=False)
        # For a column-major copy, torch computes the gradient as (G'X)', which on many rows is quicker than X'G.
        weight = self.weight.T.contiguous().T if self._full_precision else self.weight
        with full_precision if self._full_precision else nullcontext():
            source, target = self._activate(batch.source, weight), self._activate(batch.target, weight)
        with full_precision:
            return self._losses(source, target, batch)

    def _losses(self, source: Tensor, target: Tensor, batch: Batch) -> dict[str, Tensor]:
        schema, group, exact, summed = self.schema, self.group, self.gradient == "exact", self.reduction == "sum"
        sources = by_source(source, batch.domains, schema.n_sources)
        sources = [sparse_filtering.normalise(part, group, exact) for part in sources]
        source_labels = by_source(batch.labels, batch.domains, schema.n_sources)
        source, labels = _joined(sources), _joined(source_labels)
        labelled, known = source, labels
        if (answered := self.answered_batch()) is None:
            target = sparse_filtering.normalise(target, group, exact)
        else:
            both = torch.cat([target, self._activate(answered[0])])
            both = sparse_filtering.normalise(both, group, exact, first=len(target))
            target, answered_rows = both.split([len(target), len(answered[0])])
            labelled, known = torch.cat([source, answered_rows]), torch.cat([labels, answered[1]])

        terms = {}
        if self.use_sparsity:
            terms["sparsity"] = mean_over(target.abs().sum(1), group) * (schema.target_size if summed else 1)
        if self.use_ado:
            by_number = self.regression_target == "class_number" and schema.classes
            wanted = (known[:, None] + 1 if by_number else schema.outcome.as_vectors(known)).to(self.dtype)
            size, row_weights = sum(schema.source_sizes) if summed else 1, None
            if batch.weights is not None:  # an answered row has the mean weight
                row_weights = _joined(by_source(batch.weights, batch.domains, schema.n_sources))
                row_weights = pad(row_weights, (0, len(known) - len(labels)), value=1.0)
            terms["ado"] = sparse_filtering.regression_loss(labelled, wanted, size, self.ridge, group, row_weights)
        if self.conditional_weight or self.label_shift:
            guesses = self._pseudo_labels(source, labels, target)
        if self.conditional_weight:
            terms["conditional"] = conditional_gap(source, labels, target, guesses, group)
        if self.label_shift:
            sources = [self.target_shares.resample(*pair, group) for pair in zip(sources, source_labels, strict=True)]
        if self.use_metric and not self.matching.is_off:
            terms["discrepancy"] = self.matching([sources], [target], group)
        weights = {
            "sparsity": self.alpha,
            "ado": self.beta,
            "discrepancy": self.gamma,
            "conditional": self.conditional_weight,
        }
        return {"loss": torch.stack([weights[name] * term for name, term in terms.items()]).sum(), **terms}

    def _pseudo_labels(self, source: Tensor, labels: Tensor, target: Tensor) -> Tensor:
        """Found once a batch, as are the shares, since a line search needs a loss that stays the same function."""
        if self._guesses is None:
            known, self._guesses = prototype_guesses(source, labels, target, self.schema.n_classes, self.group)
            if self.label_shift:
                self.target_shares.update(known, labels, self._guesses, self.group)
        return self._guesses

    def _optimizer_for(self, data: TrainingData) -> str:
        if self.optimizer == "lbfgs" and data.batch_size is not None:
            raise InputError("L-BFGS needs a full batch. Set data.batch_size=null, or model.optimizer=adam.")
        return self.optimizer if self.optimizer != "auto" else "lbfgs" if data.batch_size is None else "adam"

    def new_optimizer(self, data: TrainingData, total_steps: float) -> tuple[torch.optim.Optimizer, None]:
        kind, parameters = self._optimizer_for(data), self.parameters()
        lr = self.lr or _DEFAULT_LR[kind]
        self._full_precision, self.is_unsettled = kind == "lbfgs", True
        if kind != "lbfgs":
            return self.adam(parameters, lr) if kind == "adam" else torch.optim.SGD(parameters, lr=lr), None
        search: dict[str, Any] = {"history_size": 20, "line_search_fn": "strong_wolfe"}
        return torch.optim.LBFGS(parameters, lr, max_iter=_LBFGS_ITERATIONS_PER_STEP, **search), None

    def default_steps(self, data: TrainingData) -> int:
        return _DEFAULT_STEPS[self._optimizer_for(data)]

    def allows_mixed_precision(self, data: TrainingData) -> bool:
        return self._optimizer_for(data) != "lbfgs"  # a line search cannot work on a rounded loss

    def baseline(self) -> NearestNeighbour:
        return self.sibling(NearestNeighbour)(self.max_bank_rows, self.unknown)

    def begin_step(self) -> None:
        self.is_unsettled, self._guesses = True, None

    @torch.no_grad()
    def settle(self, data: TrainingData) -> None:
        """Keep each whole domain's column norms, so that a prediction does not depend on its batch."""
        if not self.is_unsettled:
            return
        with torch.autocast(self.device.type, enabled=False):
            for index, rows in [*enumerate(data.sources), (TARGET, data.target)]:
                self._measure_columns(index, rows)
            self.bank.fill(*source_bank(self, data, self.max_bank_rows))
        self.is_unsettled = False

    def _measure_columns(self, index: int, rows: PreparedRows) -> None:
        squares = torch.zeros_like(self.column_scales[index], dtype=torch.float64)
        for _, chunk in rows.chunks():
            squares += self._activate(chunk.to(self.device)).double().square().sum(0)
        self.column_scales[index] = sparse_filtering.column_scales(squares / len(rows))

    @torch.no_grad()
    def adapt_source_free(self, data: TrainingData) -> list[str]:
        """W stays, since the stored features are its own. The classifier gets more labelled rows."""
        assert self.records is not None
        _, rows, answered = target_sample(data, _SOURCE_FREE_ROWS, self.device)
        rows, reasons = rows.to(self.device, self.dtype), []
        if data.schema.origin.get(SHIFT_KEY) == MEASUREMENT:
            self._measure_columns(TARGET, data.target)
            reasons.append("The features' columns are normalised for the new rows, as data.shift=measurement.")
        features = self.embed(rows, TARGET)

        def probabilities(own: Tensor, domain: int = 0) -> Tensor:
            return (_SHARPNESS * self.bank(self.embed(own, domain))).softmax(1)

        trained, why = self_training(self.records.source, data, rows, probabilities(rows, TARGET), probabilities)
        if trained is not None:
            self.bank.add(features, trained.vote_with(answered).argmax(1))
        elif answered is not None:
            self.bank.add(features[answered.rows], answered.labels)
            why.append("The answers join the labelled rows.")
        return reasons + why


def _joined(parts: list[Tensor]) -> Tensor:
    """``torch.cat``, without its copy of a single part."""
    return parts[0] if len(parts) == 1 else torch.cat(parts)
