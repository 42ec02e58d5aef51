"""Temperature scaling (Guo et al. 2017), and its form with an offset for each class (Alexandari et al. 2020)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_SHARPNESSES = (0.25, 2.0)
"""A source that separates perfectly would ask for certainty, which no shift leaves intact."""
_LEAST_PROBABILITY = 1e-4
_OFFSET_PENALTY = 1.0


class Calibration(nn.Module):
    """``sharpness * logits + offsets``. Unfitted, it changes nothing."""

    sharpness: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sharpness", torch.ones(1))
        self.register_buffer("offsets", torch.zeros(1))

    def fit(
        self, held_out: Tensor, labels: Tensor, with_offsets: bool = False, weights: Tensor | None = None
    ) -> "Calibration":
        """Minimise the log loss of held-out probabilities. Without offsets no row changes its class."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        logits = held_out.double().clamp(min=_LEAST_PROBABILITY).log().cpu().numpy()
        truth = np.eye(logits.shape[1], dtype=bool)[labels.cpu().numpy()]
        counts = 1.0 if weights is None else weights.double().cpu().numpy()[:, None]

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            logs, offsets = log_softmax(values[0] * logits + values[1:], axis=1), values[1:]
            residuals = counts * (np.exp(logs) - truth)
            gradient = np.append((residuals * logits).sum(), residuals.sum(0) + _OFFSET_PENALTY * offsets)
            return _OFFSET_PENALTY * offsets @ offsets / 2 - (counts * logs)[truth].sum(), gradient

        bounds = [_SHARPNESSES, *[(None, None) if with_offsets else (0, 0)] * logits.shape[1]]
        best = held_out.new_tensor(minimize(loss, np.eye(1, len(bounds))[0], jac=True, bounds=bounds).x)
        self.sharpness, self.offsets = best[:1].clone(), best[1:].clone()
        return self

    def forward(self, logits: Tensor) -> Tensor:
        missing = 0 if len(self.offsets) == 1 else logits.shape[-1] - len(self.offsets)  # classes from answers
        return self.sharpness * logits + (pad(self.offsets, (0, missing)) if missing else self.offsets)

    def probabilities(self, raw: Tensor) -> Tensor:
        return self(raw.clamp(min=_LEAST_PROBABILITY).log()).softmax(1)
