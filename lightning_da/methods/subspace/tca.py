"""Transfer component analysis (Pan et al. 2011)."""

import torch
from torch import Tensor

from lightning_da.core.errors import InputError, check_choice, check_integer, check_number
from lightning_da.core.linalg import distances
from lightning_da.core.memory import check_memory
from lightning_da.methods.subspace.mean_matching import TransferProblem, domain_contrasts
from lightning_da.methods.subspace.projection import Projection


class TCA(Projection):
    """Projects onto the leading solutions of ``X'HX p = mu (X'MX + ridge I) p``, then classifies by 1-NN.

    ``H`` centres the stacked rows ``X``, and ``p'X'MXp`` is the squared gap between the domains' means, with ``M``
    scaled to Frobenius norm 1. Each ``p`` has unit length.

    Args:
        n_components: The projection's width, or fewer if the data has fewer directions.
        ridge: The regularisation. The smaller it is, the more the gap counts.
        kernel: ``primal`` uses the features as ``X``. ``linear`` and ``rbf`` use the kernel matrix; only ``rbf``
            forms it, and keeps the training rows.
        bandwidth: ``rbf`` is ``exp(-||x - y||^2 / bandwidth)``. By default the mean squared distance between rows.
        normalize: Scale rows to unit length before and after projecting, as the published benchmarks do.
    """

    solves_once = True

    projection: Tensor
    anchors: Tensor
    anchor_mean: Tensor
    length_scale: Tensor

    def __init__(
        self,
        n_components: int = 30,
        ridge: float = 1.0,
        kernel: str = "primal",
        bandwidth: float | None = None,
        normalize: bool = True,
    ) -> None:
        super().__init__(normalize)
        check_integer("n_components", n_components)
        check_number("ridge", ridge, above=0)
        check_choice("kernel", kernel, ("primal", "linear", "rbf"))
        if bandwidth is not None:
            check_number("bandwidth", bandwidth, above=0)
            if kernel != "rbf":
                raise InputError(f"bandwidth would do nothing with kernel={kernel}. Leave it out, or set kernel=rbf.")
        self.n_components, self.ridge, self.kernel, self.bandwidth = n_components, ridge, kernel, bandwidth

    def build(self) -> None:
        super().build()
        for name in ("projection", "anchors", "anchor_mean", "length_scale"):
            self.register_buffer(name, torch.zeros(0))

    def fit_map(self, sources: list[Tensor], labels: list[Tensor], target: Tensor) -> None:
        rows = self.scaled(torch.cat([*sources, target]))
        if self.kernel == "rbf":
            what = f"The rbf kernel of {len(rows)} rows"
            check_memory(8 * 6 * len(rows) ** 2, what, "Set model.kernel=linear.", self.device)
            self.anchor_mean = rows.mean(0)
            self.length_scale = rows.new_tensor(self.bandwidth or 2 * rows.var(0).sum().item() or 1.0).sqrt()
            self.anchors = (rows - self.anchor_mean) / self.length_scale
            rows = self._lifted(rows)
        problem = TransferProblem(rows, self.kernel == "linear", self.ridge, self.n_components, self.solves_once)
        self.projection = self.find_projection(problem, domain_contrasts(sources, target), labels)

    def find_projection(self, problem: TransferProblem, contrasts: Tensor, labels: list[Tensor]) -> Tensor:
        """``contrasts`` gives the gap between the domains' means, and ``labels`` are each source's."""
        return problem.solve(contrasts)

    def _lifted(self, rows: Tensor) -> Tensor:
        if self.kernel != "rbf":
            return rows
        return (-distances((rows - self.anchor_mean) / self.length_scale, self.anchors).square()).exp()

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return self.scaled(self._lifted(self.scaled(rows.flatten(1))) @ self.projection)
