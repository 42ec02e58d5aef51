"""All that is known about one model on one target. The console, results.json, the page and W&B each render it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.core.python_wording import in_python, speaking_python
from lightning_da.data.answers import Answers
from lightning_da.data.tasks import Task
from lightning_da.evaluation import wording
from lightning_da.evaluation.answered import AnswersOutlook
from lightning_da.evaluation.estimate import Estimate
from lightning_da.evaluation.judgement import Judgement
from lightning_da.evaluation.measures import Measure
from lightning_da.evaluation.rounds import Round, round_between
from lightning_da.evaluation.scores import Scores
from lightning_da.evaluation.shifted_columns import ShiftedColumns
from lightning_da.evaluation.source_score import SourceScore

if TYPE_CHECKING:
    import pandas as pd

Columns = Mapping[str, np.ndarray]
Questions = Mapping[str, list[Any]]
"""The table of to_label.csv by column: the rows to label, and then those that have been answered."""
NO_ADAPTATION = "no_adaptation"


def unanswered(questions: Questions) -> list[int]:
    """The lines that have no label."""
    return [line for line, label in enumerate(questions["label"]) if label == ""]


class Contents(Protocol):
    """The large parts of a result, which are in memory or in a run's folder."""

    @property
    def model(self) -> Any: ...

    @property
    def baseline(self) -> Any: ...

    @property
    def predictions(self) -> Columns:
        """The table of predictions.csv, in which answered rows keep their answers."""

    @property
    def baseline_predictions(self) -> Columns | None: ...

    @property
    def questions(self) -> Questions: ...

    @property
    def question_rows(self) -> np.ndarray:
        """The position in the target of each line of ``questions``."""

    @property
    def answers(self) -> Answers: ...

    @property
    def index(self) -> "pd.Index | None":
        """The target's, if it came as a DataFrame."""

    @property
    def files(self) -> Mapping[str, str]:
        """Those that have been written, by their key in results.json and relative to the run's folder."""


class Refitter(Protocol):
    def answered(self, earlier: "Result", labels: Any) -> "Result":
        """Fit again, with ``labels`` added to the earlier answers."""


@dataclass(frozen=True)
class Adaptation:
    """What the model says that it did."""

    adapted: bool
    chosen: bool = False
    """Whether it chose its adapters itself."""
    adapters: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    why: str | None = None
    """The deciding reason, as a clause."""
    dropped_columns: list[str] = field(default_factory=list)

    @property
    def choice(self) -> str:
        """The adapter that changed most."""
        return self.adapters[-1] if self.adapters else NO_ADAPTATION


@dataclass(frozen=True)
class Fitting:
    steps: int = 0
    seconds: float = 0.0
    curves: list[dict[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Setup:
    """What the tasks of one job share. The fields are those of results.json."""

    choices: dict[str, str | None] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    columns: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A fitted model, its predictions for the target, and how far to trust them.

    :func:`fit`, :func:`assess` and :func:`load_result` give one. Print it, or end a notebook's cell with it.

    Examples:
        >>> import lightning_da
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True).frame
        >>> lab, field = iris[::2], iris[1::2].drop(columns="target")
        >>> result = lightning_da.fit(lab, field, label="target", model="nn", labels_to_ask=10)
        >>> labels = iris["target"][result.to_label.index]  # which you would look up
        >>> result.answer(labels).n_answers
        10
    """

    task: Task
    seed: int
    measure: Measure
    judgement: Judgement
    scored: Scores | None
    baseline_scored: Scores | None
    baseline_kind: Literal["separate", "itself", "none"]
    """A model that does not adapt is its own baseline."""
    shifts: ShiftedColumns
    adaptation: Adaptation
    n_rows: int | None
    """Of the target. The runs of earlier releases did not record it."""
    n_answers: int
    contents: Contents
    fitting: Fitting = field(default_factory=Fitting)
    setup: Setup = field(default_factory=Setup)
    last_round: Round | None = None
    """What the latest answers did, if the result that asked for them is known."""
    objective: float | None = None
    """What a job returned to its sweeper."""
    refitter: Refitter | None = None

    @property
    def summary(self) -> str:
        """What was done and why, how good the model is, and what to do next."""
        return in_python(wording.summary(self))

    @property
    def adapted(self) -> bool:
        """Whether the model was adapted to the target, rather than left as the source made it."""
        return self.adaptation.adapted

    @property
    def estimate(self) -> Estimate | None:
        """The ``value``, ``low`` and ``high`` of the accuracy in percent, or of the RMSE. No target label is used."""
        return self.judgement.estimate

    @property
    def source_score(self) -> SourceScore | None:
        """For :func:`assess`: the ``value`` of your model's accuracy or RMSE on the source, and if it ``flatters``."""
        return self.judgement.source_score

    @property
    def answer_gain(self) -> AnswersOutlook | None:
        """The answered rows' accuracy or RMSE ``before`` and ``after`` the answers, and whether ``more_would_pay``.

        Each row is predicted without its own answer. ``None`` without answers, and for a model that cannot do that.
        """
        return self.judgement.answers

    @property
    def verdict(self) -> str:
        """Whether the model beats its baseline: ``helped``, ``unclear`` or ``may_have_harmed``."""
        return self.judgement.verdict

    @property
    def evidence(self) -> list[str]:
        """The reasons for the verdict."""
        return list(map(in_python, self.judgement.evidence))

    @property
    def reasons(self) -> list[str]:
        """Why the model was adapted as it was."""
        return list(map(in_python, self.adaptation.reasons))

    @property
    def warnings(self) -> list[str]:
        """What may make the predictions or the estimate wrong."""
        return list(map(in_python, [*self.setup.warnings, *self.judgement.warnings]))

    @property
    def notes(self) -> list[str]:
        """What was done with the data."""
        return list(map(in_python, self.setup.notes))

    @property
    def scores(self) -> dict[str, float | None] | None:
        """Measured on the target's labels, less the answered rows. ``None`` if it has no labels."""
        return None if self.scored is None else self.scored.overall

    @property
    def baseline_scores(self) -> dict[str, float | None] | None:
        return None if self.baseline_scored is None else self.baseline_scored.overall

    @property
    def model(self) -> Any:
        """The fitted model, which predicts new rows and can be saved or exported."""
        return self.contents.model

    @property
    def baseline(self) -> Any:
        """Its counterpart without adaptation: the model itself if that does not adapt; ``None`` if not fitted."""
        return self.model if self.baseline_kind == "itself" else self.contents.baseline

    @cached_property
    def index(self) -> "pd.Index":
        """The target's index if it came as a DataFrame, and otherwise its rows' positions."""
        import pandas as pd

        given = self.contents.index
        return pd.RangeIndex(len(self.contents.predictions["id"])) if given is None else given

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        """For each target row: ``id``, ``prediction``, and ``confidence`` or ``lower`` and ``upper``."""
        import pandas as pd

        return pd.DataFrame(dict(self.contents.predictions), self.index).infer_objects()

    @cached_property
    def to_label(self) -> "pd.DataFrame":
        """The rows most worth labelling, with an empty column ``label``. Fill it in and pass it to :meth:`answer`."""
        import pandas as pd

        questions = self.contents.questions
        lines = unanswered(questions)
        rows = self.contents.question_rows[lines]
        table = {name: as_numbers_if_exact([cells[line] for line in lines]) for name, cells in questions.items()}
        table |= {"id": self.contents.predictions["id"][rows], "label": np.full(len(rows), None)}
        return pd.DataFrame(table, self.index[rows])

    @cached_property
    def shifted_columns(self) -> "pd.DataFrame":
        """Each ``column`` that differs between the domains: its ``size``, a ``note``, and whether it ``matters``."""
        import pandas as pd

        return pd.DataFrame(
            self.shifts.entries or {name: [] for name in ("column", "size", "note", "effect", "matters")}
        )

    def answer(self, labels: Any) -> "Result":
        """A new result, from a model that has also learned these labels of target rows and all earlier ones.

        Args:
            labels: A Series on part of the target's index, a dict by index, :attr:`to_label` with its ``label``
                filled in, or the path of a filled to_label.csv. Gaps are skipped. A row's latest answer counts.
        """
        if self.refitter is None:
            raise InputError("This result does not know how its model was fitted, so it cannot fit it again.")
        with speaking_python():
            later = self.refitter.answered(self, labels)
            return replace(later, last_round=round_between(self, later))

    def save(self, folder: str | Path, *, overwrite: bool = False, plots: bool = True) -> Path:
        """Write a run's folder, as the command does, and give its path. The data is not stored.

        Args:
            overwrite: Replace the results of an earlier run there. No other file is ever replaced.
            plots: Draw the figures, which takes a few seconds.
        """
        from lightning_da.experiment.saving import save

        with speaking_python():
            return save(self, Path(folder).expanduser(), overwrite, plots)

    def __repr__(self) -> str:
        return in_python(wording.short_text(self))

    def _repr_html_(self) -> str:
        from lightning_da.reporting.notebook import as_html

        return as_html(self)


def as_numbers_if_exact(cells: list[Any]) -> np.ndarray:
    """Cells of text as numbers, if writing those would give the same text. So 007 stays text."""
    texts = list(map(str, cells))
    try:
        numbers = np.array([text or "nan" for text in texts], float)
    except ValueError:
        return np.array(cells, object)
    if any(text and text != str(number).removesuffix(".0") for text, number in zip(texts, numbers, strict=True)):
        return np.array(cells, object)
    return numbers.astype(np.int64) if all(text.lstrip("-").isdigit() for text in texts) else numbers
