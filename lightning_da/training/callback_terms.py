"""Terms that are trained beside a module whose optimiser and DDP wrapper know nothing of them."""

import copy
from typing import Any

import torch

from lightning_da.core.distributed import Group, global_mean
from lightning_da.methods.terms.base import Terms
from lightning_da.methods.terms.step import Shapes


class CallbackTerms:
    """They are built at the first step, which shows the widths. Their parameters get an Adam of their own."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.shapes: Shapes | None = None
        self._optimizer: torch.optim.Adam | None = None
        self._saved: dict[str, Any] | None = None

    def build(self, shapes: Shapes, seed: int, like: torch.Tensor) -> None:
        """Create the parameters, the same on every rank, with the device and the type of ``like``."""
        self.shapes = shapes
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            for term in self.terms.each():
                term.build(shapes)
        self.terms.to(like.device, like.dtype)
        groups = [
            {"params": parameters, "speed": term.speed or 1.0}
            for term in self.terms.each()
            if (parameters := [each for each in term.parameters() if each.requires_grad])
        ]
        self._optimizer = torch.optim.Adam(groups) if groups else None
        if self._saved is not None:
            self.load_state_dict(self._saved)

    def step(self, lr: float, loss_scale: float, group: Group) -> None:
        """Average their gradients over the ranks, as DDP does the module's, and take a step at ``speed * lr``."""
        if self._optimizer is None:
            return
        gradients = [each.grad for each in self.terms.parameters() if each.grad is not None]
        for gradient in gradients:
            gradient.copy_(global_mean(gradient, 1, group) / loss_scale)
        for own in self._optimizer.param_groups:
            own["lr"] = own["speed"] * lr
        if loss_scale == 1 or all(gradient.isfinite().all() for gradient in gradients):  # float16 may overflow
            self._optimizer.step()
        self._optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        if self.shapes is None:
            return self._saved or {}
        optimizer = self._optimizer and self._optimizer.state_dict()
        return copy.deepcopy({"terms": self.terms.state_dict(), "optimizer": optimizer})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._saved = state if self.shapes is None else None
        if self.shapes is not None:
            self.terms.load_state_dict(state["terms"])
            if self._optimizer is not None and state["optimizer"] is not None:
                self._optimizer.load_state_dict(state["optimizer"])
