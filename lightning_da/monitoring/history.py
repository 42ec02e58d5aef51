"""What the monitor has found so far. monitor.json, the console, the page and W&B each render it."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from lightning_da.inputs.columns import listed
from lightning_da.monitoring.store import FORMAT, Entry, read_json

_MOST_PRINTED = 24


@dataclasses.dataclass(frozen=True, repr=False)
class History:
    """What :func:`monitor` has found, in this run and in earlier ones. Print it, or leave it as a cell's last line.

    Attributes:
        periods: Those of monitor.json, oldest first. Each has ``period``, ``rows``, ``estimate``, ``shifted_columns``
            and ``alarm``, and ``scores`` where there are labels.
        measure: What is estimated: ``accuracy`` or ``rmse``.
        settings: The model's digest, and the options that the periods were made with.
        notes: What the checkpoint lacks, and what was skipped or assumed in the latest run.
        changed: The periods that the latest run added or changed.
        needs_attention: Whether that run raised an alarm, or the latest period that could be judged has one.
        wandb: The W&B run, if there is one, and what it has been sent.

    Examples:
        >>> period = {"period": "2024-01", "rows": 5, "estimate": None, "shifted_columns": [], "alarm": False}
        >>> History([period]).table["rows"].to_dict()
        {'2024-01': 5}
    """

    periods: list[Entry]
    measure: str = "accuracy"
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)
    changed: list[str] = dataclasses.field(default_factory=list)
    needs_attention: bool = False
    wandb: dict[str, Any] | None = None

    @property
    def alarms(self) -> list[str]:
        """The periods that have one."""
        return [entry["period"] for entry in self.periods if entry["alarm"]]

    @property
    def latest(self) -> Entry | None:
        """The last period that was large enough to judge."""
        return next((entry for entry in reversed(self.periods) if entry["estimate"] is not None), None)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each period: the estimate and its range, the measured score, and the moved columns that matter."""
        rows = [
            {"rows": entry["rows"]}
            | {name: (entry["estimate"] or {}).get(key, float("nan")) for name, key in _ESTIMATE_KEYS.items()}
            | {self.measure: entry.get("scores", {}).get(self.measure, float("nan"))}
            | {"labelled_rows": entry.get("labelled_rows", 0), "alarm": entry["alarm"], "moved": mattering(entry)}
            for entry in self.periods
        ]
        return pd.DataFrame(rows, pd.Index([entry["period"] for entry in self.periods], name="period"))

    @property
    def measure_name(self) -> str:
        return "accuracy" if self.measure == "accuracy" else "RMSE"

    @property
    def headline(self) -> str:
        if (latest := self.latest) is None:
            return "No period has enough rows to judge yet."
        count = f"Periods with an alarm: {len(self.alarms):,} of {len(self.periods):,}."
        return " ".join(
            [f"{'Alarm' if latest['alarm'] else 'No alarm'} in {latest['period']}.", *latest["reasons"], count]
        )

    def figure(self, value: float) -> str:
        """An accuracy or an RMSE."""
        return f"{value:.1f}%" if self.measure == "accuracy" else f"{value:,.{'4g' if abs(value) < 1000 else '0f'}}"

    def cells(self, entry: Entry) -> list[str]:
        """A period's name, rows, estimate, range and measured score, in words."""
        estimate, measured = ["too small", ""], ""
        if (own := entry["estimate"]) is not None:
            estimate = [self.figure(own["value"]), f"{self.figure(own['low'])} to {self.figure(own['high'])}"]
        if "scores" in entry:
            part = "" if entry["labelled_rows"] == entry["rows"] else f" of {entry['labelled_rows']:,}"
            measured = self.figure(entry["scores"][self.measure]) + part
        return [entry["period"], f"{entry['rows']:,}", *estimate, measured]

    def text(self) -> str:
        """The latest periods, the headline and the notes."""
        rows = [
            [*self.cells(entry), listed(mattering(entry), 3) or ("by its labels" if entry["alarm"] else "")]
            for entry in self.periods[-_MOST_PRINTED:]
        ]
        header = ["Period", "Rows", f"Estimated {self.measure_name}", "Range", "Measured", "Alarm"]
        earlier = [f"(The first {len(self.periods) - len(rows):,} are not shown.)"] if self.periods[len(rows) :] else []
        notes = [f"Note: {note}" for note in self.notes]
        return "\n".join([tabulate(rows, header, disable_numparse=True), *earlier, "", self.headline, *notes])

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from lightning_da.monitoring.page import fragment

        return fragment(self)

    def as_json(self) -> str:
        return json.dumps({"format": FORMAT} | vars(self), indent=2, ensure_ascii=False, allow_nan=False) + "\n"

    @classmethod
    def read(cls, path: Path) -> "History":
        stored = read_json(path)
        return cls(**{field.name: stored[field.name] for field in dataclasses.fields(cls) if field.name in stored})


_ESTIMATE_KEYS = {"estimate": "value", "low": "low", "high": "high"}


def mattering(entry: Entry) -> list[str]:
    """The columns that moved in a period, and that the model relies on."""
    return [each["column"] for each in entry["shifted_columns"] if each["matters"]]
