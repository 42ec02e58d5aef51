"""A job's fits: solved at once, or by a Lightning Trainer that continues from its checkpoint if there is one."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from lightning_da.core.errors import InputError
from lightning_da.core.termination import Terminated, set_handler
from lightning_da.training.callbacks.progress import FitProgress
from lightning_da.training.callbacks.restart import AtomicCheckpointIO, Restartable
from lightning_da.training.cluster import Cluster
from lightning_da.training.modules import PairedDataModule
from lightning_da.training.quiet import quiet_lightning
from lightning_da.training.shell import SolvingShell

_USUAL_OPTIONS = {"accelerator", "devices", "num_nodes", "precision", "max_steps", "log_every_n_steps"}


def fit(
    model: Any,
    data: PairedDataModule,
    options: dict[str, Any],
    cluster: Cluster,
    restart: Restartable,
    description: str,
    callbacks: list[Callback],
) -> int:
    """Fit ``model`` and leave it ready to predict on this rank's device. Returns the number of steps.

    Args:
        options: The Trainer's arguments, with ``max_steps`` and ``log_every_n_steps`` as ``None`` for their defaults.
    """
    data = data.without_target_labels()
    progress = [FitProgress(description)] if cluster.is_first else []
    if isinstance(model, SolvingShell) and not needs_trainer(model):
        if options.keys() - _USUAL_OPTIONS:  # only a Trainer can say whether the others are valid
            _trainer(model, data, options, cluster, [])
        with progress[0].as_one_step() if progress else nullcontext():
            model.to(cluster.device, data.target.dtype).fit(data)
        return 0
    trainer = _trainer(model, data, options, cluster, [*callbacks, restart, *progress])
    with _plain_interruptions():
        resumed = restart.path if cluster.on_first(lambda: restart.can_continue(data.preprocessor)) else None
        trainer.fit(model, data, ckpt_path=resumed, weights_only=True)
    model.to(cluster.device).eval()
    model.trainer = None
    return trainer.global_step


@contextmanager
def _plain_interruptions() -> Iterator[None]:
    """Lightning turns SIGTERM into an exit with status 0 and Ctrl-C into a plain exit, and then ignores Ctrl-C."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except SIGTERMException:
        raise Terminated from None
    except SystemExit as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in handlers.items():
            set_handler(number, signal.SIG_DFL if handler is None else handler)


def needs_trainer(model: Any) -> bool:
    """Whether ``model`` is of a user's subclass, which may have Lightning hooks of its own."""
    return isinstance(model, LightningModule) and type(model).__module__ != PairedDataModule.__module__


def fit_alone(model: Any, data: PairedDataModule, steps: int, accelerator: str) -> None:
    """With a Trainer, in this process."""
    data.steps_per_epoch = steps
    with quiet_lightning(), _plain_interruptions():
        environment = LightningEnvironment()  # one process, even inside a SLURM job
        Trainer(accelerator=accelerator, devices=1, max_steps=steps, plugins=[environment], barebones=True).fit(
            model, data
        )
    model.trainer = None


def _trainer(
    model: Any, data: PairedDataModule, options: dict[str, Any], cluster: Cluster, callbacks: list[Callback]
) -> Trainer:
    options = dict(options)
    if "mixed" in options["precision"] and not model.allows_mixed_precision(data.training):
        options["precision"] = "32-true"
    if options.get("max_epochs") is None:
        # One long epoch, so that loader workers start once.
        data.steps_per_epoch = options["max_steps"] = options["max_steps"] or model.default_steps(data)
    else:
        options["max_steps"] = options["max_steps"] or -1
    options["log_every_n_steps"] = options["log_every_n_steps"] or 10
    options |= cluster.trainer_arguments()
    options["plugins"].append(AtomicCheckpointIO())
    try:
        return Trainer(
            **options,
            callbacks=callbacks,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise InputError(f"In the trainer config: {error}") from None
