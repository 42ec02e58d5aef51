"""Keeps Lightning's chatter out of the output."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pytorch_lightning.utilities.warnings import PossibleUserWarning

_NOISE = (
    "GPU available but not used",
    ".*configure_optimizers.* returned `None`",
    "You're resuming from a checkpoint that ended before the epoch ended",
    ".*isinstance\\(treespec, LeafSpec\\)",
    "Be aware that when using `ckpt_path`",
    "You passed `Trainer\\(accelerator='cpu', precision='16-mixed'\\)`",
    "Detected call of `lr_scheduler.step\\(\\)` before",  # the gradient scaler may skip a step
    "`broadcast_buffers` is deprecated",  # older versions of torch lack its replacement
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners, and its advice about things that this package does on purpose."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric", "lightning.pytorch")]
    loggers += [logging.getLogger(f"{name}.utilities.rank_zero") for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        for message in _NOISE:
            warnings.filterwarnings("ignore", message)
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
