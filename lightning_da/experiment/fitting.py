"""One fit with a Lightning Trainer, continued from its checkpoint if there is one."""

from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from lightning_da.callbacks.progress import FitProgress
from lightning_da.callbacks.restart import AtomicCheckpointIO, Restartable
from lightning_da.data.datamodule import PairedDataModule
from lightning_da.errors import InputError
from lightning_da.experiment.cluster import Cluster
from lightning_da.experiment.spec import PRECISIONS
from lightning_da.models.base import AdaptationModule
from lightning_da.termination import StopFlag, Terminated


def fit(
    model: AdaptationModule,
    data: PairedDataModule,
    config: dict[str, Any],
    cluster: Cluster,
    stop: StopFlag,
    checkpoint: Path,
    description: str,
    callbacks: list[Callback],
) -> int:
    """Fit ``model`` and leave it ready to predict on this rank's device. Returns the number of steps."""
    options = dict(config["trainer"])
    precision = PRECISIONS[str(options["precision"])]
    options["precision"] = "32-true" if "mixed" in precision and not model.allows_mixed_precision(data) else precision
    if options.get("max_epochs") is None:
        # One long epoch, so that loader workers start once.
        data.steps_per_epoch = options["max_steps"] = options["max_steps"] or model.default_steps(data)
    else:
        options["max_steps"] = options["max_steps"] or -1
    options["log_every_n_steps"] = options["log_every_n_steps"] or 10
    options |= cluster.trainer_arguments()
    options["plugins"].append(AtomicCheckpointIO())

    callbacks = [*callbacks, Restartable(checkpoint, config["checkpoint_seconds"], stop, config["seed"])]
    if cluster.is_first:
        callbacks.append(FitProgress(description))
    try:
        trainer = Trainer(
            **options,
            callbacks=callbacks,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
    except (TypeError, ValueError, MisconfigurationException) as error:
        raise InputError(f"In the trainer config: {error}") from None
    try:
        trainer.fit(
            model, data, ckpt_path=checkpoint if cluster.on_first(checkpoint.exists) else None, weights_only=True
        )
    except SIGTERMException:  # the signal came in the moment when Lightning's handler was in place
        raise Terminated from None
    except SystemExit as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # Lightning turns Ctrl-C into a plain exit
            raise KeyboardInterrupt from None
        raise
    model.to(cluster.device).eval()
    model.trainer = None  # type: ignore[assignment]
    return trainer.global_step
