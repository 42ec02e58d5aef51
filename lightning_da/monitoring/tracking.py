"""``logger=wandb``: one W&B run for each monitor's folder, with a step for each period."""

import dataclasses
import hashlib
import json
import uuid
from pathlib import Path
from typing import Any

import wandb

from lightning_da.core.errors import InputError
from lightning_da.experiment.tracking.wandb_runs import wandb_mode
from lightning_da.monitoring.history import History
from lightning_da.monitoring.store import Entry

_STEP = "period_number"
_MOST_CLASSES = 30


def send(history: History, project: str, entity: str | None, folder: Path | None, page: Path) -> History:
    """Log the periods that W&B lacks or that have changed, and give the history with a record of that."""
    known, mode = history.wandb or {"id": uuid.uuid4().hex[:12], "sent": {}}, wandb_mode(None)
    digests = {each["period"]: hashlib.sha256(json.dumps(each).encode()).hexdigest()[:12] for each in history.periods}
    if digests == known["sent"]:
        return history
    try:
        run = wandb.init(
            project=project,
            entity=entity,
            id=known["id"],
            resume="allow" if mode == "online" else None,
            name="monitor" if folder is None else f"monitor {folder.resolve().name}",
            job_type="monitor",
            config=history.settings,
            dir=folder and folder.absolute(),  # W&B's process keeps the working folder that it started in
            mode=mode,
            reinit="create_new",
            settings=wandb.Settings(silent=True, console="off"),
        )
    except (wandb.Error, ValueError) as error:
        raise InputError(f"W&B could not start: {error}\nFix that, or set WANDB_MODE=offline.") from None
    with run:
        run.define_metric("*", step_metric=_STEP)
        for number, entry in enumerate(history.periods, 1):
            if known["sent"].get(entry["period"]) != digests[entry["period"]]:
                run.log({_STEP: number} | _figures(entry))
        table = history.table.assign(moved=history.table["moved"].map(", ".join)).reset_index()
        shown = wandb.Html(page.read_text(encoding="utf-8"), inject=False)
        run.log({"periods": wandb.Table(dataframe=table), "page": shown})
        run.summary.update({"alarms": len(history.alarms), "summary": history.headline})
    return dataclasses.replace(history, wandb=known | {"sent": digests})


def _figures(entry: Entry) -> dict[str, Any]:
    figures = {name: entry[name] for name in ("period", "rows", "labelled_rows")}
    figures |= {"alarm": int(entry["alarm"]), "moved_columns": len(entry["shifted_columns"])}
    for group in ("estimate", "scores", "predicted_shares", "predicted_values"):
        own = list((entry.get(group) or {}).items())[:_MOST_CLASSES]
        figures |= {f"{group}/{name}": value for name, value in own if value is not None}
    return figures
