"""Leaning less on the categories that moved, by corrupting them in training (van der Maaten et al. 2013)."""

from functools import partial

import torch
from torch import Tensor

from lightning_da.inputs.columns import listed
from lightning_da.methods.auto.adapters.columns import distance
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.problem import Problem

CATEGORY_DROPOUT = "category_dropout"
LEAST_RATE = 0.1


def drop_out_moved_categories(problem: Problem, current: Candidate) -> Candidate | None:
    """A column's rate of corruption is the square of the total variation between its shares in the two domains."""
    rows = current.rows
    rates = [(each, distance(rows, each) ** 2) for each in rows.columns if each.levels is not None]
    moved = [(column, rate) for column, rate in rates if rate >= LEAST_RATE]
    if not moved or not rows.shift.found:
        return None
    names = listed([column.name for column, _ in moved])
    augment = partial(_corrupted, rates=[(column.span, rate) for column, rate in moved], seed=problem.seed)
    return (
        current.replace(augment=augment)
        .noting(
            "{names}: the categories' shares have moved, so up to {rate:.0%} of the source's cells are shuffled in "
            "training, and the classifier leans on them less.",
            CATEGORY_DROPOUT,
            names=names,
            rate=max(rate for _, rate in moved),
        )
        .because(f"the categories of {names} have other shares in the target")
    )


def _corrupted(rows: Tensor, rates: list[tuple[slice, float]], seed: int) -> Tensor:
    """With this share of each span's cells taken from a random row."""
    random, corrupted = torch.Generator().manual_seed(seed), rows.clone()
    for span, rate in rates:
        chosen = (torch.rand(len(rows), generator=random) < rate).nonzero()[:, 0]
        donors = torch.randint(len(rows), (len(chosen),), generator=random)
        corrupted[chosen.to(rows.device), span] = rows[donors.to(rows.device), span]
    return corrupted
