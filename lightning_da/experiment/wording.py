"""What the terminal and the HTML page both say about a task's entry in results.json. Older entries lack some keys."""

import math
import shlex
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

_SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "auc": "AUC",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
    "hos": "HOS",
    "known_accuracy": "Known classes' accuracy",
    "unknown_recall": "Unknown rows found",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
    "coverage": "Within the 90% interval",
    "interval_width": "The interval's width",
}
_LOWER_IS_BETTER = ("log_loss", "calibration_error", "rmse", "mae")
_FORMATS = {"log_loss": ".3f", "r2": ".3f", **dict.fromkeys(("rmse", "mae", "interval_width"), ",.5g")}
_CLEAR_ERROR = 0.02
_CLEAR_POINTS = 1.0


class ScoreRow(NamedTuple):
    key: str
    baseline: float | None
    model: float | None

    @property
    def name(self) -> str:
        return _SCORES[self.key] + " (lower is better)" * (self.key in _LOWER_IS_BETTER)

    @property
    def change(self) -> float | None:
        return None if self.model is None or self.baseline is None else self.model - self.baseline

    def cells(self) -> list[str]:
        """The baseline's score, the model's, and the change."""
        form = _FORMATS.get(self.key, ".2f")
        values = (self.baseline, form), (self.model, form), (self.change, f"+{form}")
        return ["-" if value is None else format(value, own) for value, own in values]


def figure(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def headline(runs: list[dict[str, Any]]) -> str:
    """The key of the score that leads."""
    return "r2" if runs and "r2" in runs[0] else "accuracy"


def is_scored(run: dict[str, Any]) -> bool:
    return run["accuracy"] is not None or bool(run.get("scores"))


def score_rows(runs: list[dict[str, Any]]) -> list[ScoreRow]:
    """Each score that all of ``runs`` have, as the mean over them."""

    def mean(prefix: str, key: str) -> float | None:
        values = [(run.get(f"{prefix}scores") or {"accuracy": run[f"{prefix}accuracy"]}).get(key) for run in runs]
        return None if None in values else fmean(values)  # type: ignore[arg-type]

    rows = [ScoreRow(key, mean("baseline_", key), mean("", key)) for key in _SCORES]
    return [row for row in rows if row.model is not None]


def estimate_words(run: dict[str, Any]) -> str | None:
    """The estimate, with its range rounded outward."""
    if not (estimate := run.get("estimate")):
        return None
    if "r2" in run:
        return "{value:,.4g}, likely between {low:,.4g} and {high:,.4g}".format(**estimate)
    return f"{estimate['value']:.0f}%, likely between {math.floor(estimate['low'])}% and {math.ceil(estimate['high'])}%"


def estimate_name(run: dict[str, Any], task: str = "") -> str:
    known = " of the rows not called unknown" * bool(run.get("unknown_rows"))
    basis = f"from {run['answers']} answers" if run.get("answers") else "without target labels"
    return f"Estimated {'RMSE' if 'r2' in run else 'accuracy'}{known}{task}, {basis}"


def measured_effect(run: dict[str, Any]) -> str | None:
    """``helped``, ``harmed``, ``mixed`` or ``little``, by plain and balanced accuracy or by RMSE, if measured."""
    rows = [row for row in score_rows([run]) if row.key in ("accuracy", "balanced_accuracy")]
    changes = [row.change for row in rows if row.change is not None]
    errors = [row for row in score_rows([run]) if row.key == "rmse" and row.baseline]
    changes += [-row.change / row.baseline / _CLEAR_ERROR for row in errors]  # type: ignore[operator]
    if not changes or run.get("baseline_checkpoint") == run["checkpoint"]:
        return None
    rose, fell = max(changes) >= _CLEAR_POINTS, min(changes) <= -_CLEAR_POINTS
    return "mixed" if rose and fell else "helped" if rose else "harmed" if fell else "little"


def class_rows(run: dict[str, Any], most: int) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The model's and the baseline's scores of each class that occurs or is predicted; of too many, the worst."""
    own = run.get("class_scores") or []
    pairs = zip(own, run.get("baseline_class_scores") or [{}] * len(own), strict=True)
    rows = [(model, baseline) for model, baseline in pairs if model["f1"] is not None]
    return rows if len(rows) <= most else sorted(rows, key=lambda pair: (pair[0]["f1"], -pair[0]["rows"]))[:most]


def baseline_command(run: dict[str, Any], folder: Path) -> str | None:
    """How to predict with the baseline, if it may be the better model."""
    doubted = not is_scored(run) and run.get("verdict") == "may_have_harmed"
    if not run.get("baseline_checkpoint") or not (doubted or measured_effect(run) in ("harmed", "mixed")):
        return None
    checkpoint = shlex.quote(str(folder / run["baseline_checkpoint"]))
    return f"python -m lightning_da.predict checkpoint={checkpoint} input=FILE"
