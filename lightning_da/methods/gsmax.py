"""A RECONSTRUCTION of GSMAX (Han et al. 2021). Only its abstract was available, so the equations are ours."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lightning_da.core.errors import check_integer, check_number
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import Method
from lightning_da.methods.subspace.projection import whole_domains
from lightning_da.methods.terms.target import information_loss

_START_SPREAD = 0.1


class GSMAX(Method):
    """A **reconstruction** of generalised softmax regression with a smoothness term, from the paper's abstract.

    The features are a softmax over several units a class, and a class's probability is the sum of its units', so its
    rows need not lie together. The loss is the source's cross-entropy, plus ``ridge * ||W||^2``, plus ``smoothness``
    times information maximisation, which moves the boundary away from the target's rows and presumes the source's
    class shares. Rows are first centred on the source and divided by its root mean square length. Several sources
    are pooled.

    Args:
        units: For each class; 1 is plain softmax regression.
        smoothness: 0 uses no target row, and is the baseline.
        ridge: The DSF paper's regularisation factor for this method.
        iterations: Of L-BFGS, first on the source alone and then on the whole loss.
    """

    mean: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, units: int = 3, smoothness: float = 0.1, ridge: float = 1e-5, iterations: int = 100) -> None:
        super().__init__()
        check_integer("units", units)
        check_number("smoothness", smoothness, at_least=0)
        check_number("ridge", ridge, at_least=0)
        check_integer("iterations", iterations)
        self.units, self.smoothness, self.ridge, self.iterations = units, smoothness, ridge, iterations

    def build(self) -> None:
        for name in ("mean", "weight", "bias"):
            self.register_buffer(name, torch.zeros(0))

    def solve(self, data: TrainingData) -> None:
        *sources, target = whole_domains(data, self.device)
        source, labels = torch.cat(sources), torch.cat(data.source_labels).to(self.device)
        self.mean = source.mean(0)
        length = (source - self.mean).square().sum(1).mean().sqrt().item() or 1.0
        source, target = (((rows - self.mean) / length).to(self.dtype) for rows in (source, target))
        shape, generator = (source.shape[1], self.schema.n_classes * self.units), torch.Generator()
        weight = _START_SPREAD * torch.randn(shape, generator=generator.manual_seed(self.schema.seed)).to(source)
        bias = weight.new_zeros(shape[1])
        for smoothness in (0, self.smoothness):
            self._descend(weight.requires_grad_(), bias.requires_grad_(), source, labels, target, smoothness)
        self.weight, self.bias = weight.detach() / length, bias.detach()
        self.to(self.dtype)

    def _descend(
        self, weight: Tensor, bias: Tensor, source: Tensor, labels: Tensor, target: Tensor, smoothness: float
    ) -> None:
        shares = labels.bincount().to(source) / len(labels)
        optimizer = torch.optim.LBFGS(
            [weight, bias], max_iter=self.iterations, history_size=10, line_search_fn="strong_wolfe"
        )

        def evaluate() -> Any:
            optimizer.zero_grad()
            loss = cross_entropy(self.classify(source @ weight + bias), labels) + self.ridge * weight.square().sum()
            if smoothness:
                loss = loss + smoothness * information_loss(self.classify(target @ weight + bias), shares)
            loss.backward()
            return loss

        optimizer.step(evaluate)

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        """The units' logits."""
        return (rows.flatten(1) - self.mean) @ self.weight + self.bias

    def classify(self, features: Tensor) -> Tensor:
        return features.unflatten(1, (-1, self.units)).logsumexp(2)

    def baseline(self) -> "GSMAX | None":
        return type(self)(self.units, 0.0, self.ridge, self.iterations) if self.smoothness else None
