"""The contract of every method: one way to be fitted, and one route from rows to predictions."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence, Sized
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group
from lightning_da.core.errors import InputError
from lightning_da.core.outcome import Classes, OpenClasses
from lightning_da.core.schema import TARGET, Schema
from lightning_da.core.values import Values, check_level
from lightning_da.data.domain import Domain
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.corrected_tables import with_numbers
from lightning_da.inputs.encoding.encoding import Chunk, Encoded
from lightning_da.inputs.row_domains import OWN, DomainChoice, RowDomains, positions_by_domain
from lightning_da.methods.chunks import all_chunks, each_chunk, evaluating
from lightning_da.methods.heads.base import Inference
from lightning_da.methods.heads.interval import Interval
from lightning_da.methods.state import Storable

if TYPE_CHECKING:
    import pandas as pd

    from lightning_da.inputs.encoding.words import Counts

REGRESSORS = "auto, dsf, or a network such as dwmd, dann or source_only"
_MOST_NAMED = 2000

M = TypeVar("M", bound="Method")


class Method(Storable):
    """A model that takes its shapes, its outcome and its pipeline from the data that it is fitted on.

    A subclass supplies ``build``, ``solve``, ``embed``, ``classify`` and ``baseline``. Every prediction then takes
    one route: ``predict`` calls ``forward`` on each chunk of rows, which runs the pipeline, ``infer`` and the heads.
    """

    regresses: ClassVar[bool] = False
    """Whether it can predict values."""
    takes_answers: ClassVar[bool] = False
    """Whether ``solve`` has its own use for ``data.answers``. Otherwise they join the source."""
    takes_names: ClassVar[bool] = False
    """Whether it can be fitted on the classes' names in place of a source."""
    takes_weights = False
    """Whether it uses ``data.source_weights``. Otherwise it refuses data that has them."""
    trains_encoder: ClassVar[bool] = False
    """Whether it can train the layers that turn raw windows into features."""
    source_free: ClassVar[bool] = False
    """Whether it supplies ``adapt_source_free``."""
    needs_raw_rows: ClassVar[bool] = False
    """Whether ``predict`` takes rows only as the user has them, and never encoded."""

    def __init__(self) -> None:
        super().__init__()
        self.terms: dict[str, Tensor] = {}
        """The latest training step's loss and its parts."""
        self._known_rows: np.ndarray | None = None

    # What a subclass supplies

    def solve(self, data: TrainingData) -> None:
        """Fill the buffers from ``data.sources``, ``data.source_labels`` and ``data.target``."""
        raise NotImplementedError

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        """The adapted features of rows that have passed the pipeline. Each row's result depends on that row alone."""
        raise NotImplementedError

    def classify(self, features: Tensor) -> Tensor:
        """Class logits of shape (rows, classes), or standardised values of shape (rows, 1)."""
        raise NotImplementedError

    def baseline(self) -> "Method | None":
        """An unfitted counterpart that sees no target row, or ``None`` if this model sees none itself."""
        raise NotImplementedError

    # What it may replace

    def classify_in(self, features: Tensor, domain: int) -> Tensor:
        """``classify``, for a method whose outputs depend on the domain too."""
        return self.classify(features)

    def infer(self, rows: Tensor, domain: int, words: "Counts | None" = None) -> Inference:
        """From rows that have passed the pipeline to their outputs. Replace it to use a text's ``words`` too."""
        features = self.embed(rows, domain)
        return Inference(rows, features, self.classify_in(features, domain))

    def corrected_columns(self, rows: Tensor, domain: int) -> Tensor:
        """Rows that have passed the pipeline, with any correction that the method makes to each column alone."""
        return rows

    def adapt_source_free(self, data: TrainingData) -> list[str]:
        """Adapt the fitted model to another target, and say what was done. The source rows are synthetic."""
        raise NotImplementedError

    def fit_heads(self, data: TrainingData) -> None:
        """The last step of fitting. Replace it to fit a head from held-out predictions instead."""
        with evaluating(self):
            for head in self.heads.each():
                head.fit(self, data)

    def check_task(self, schema: Schema) -> None:
        """Raise if this method cannot predict the schema's outcome."""
        if not self.regresses:
            schema.outcome.require_classes(
                f"{name_of(self)} cannot predict values, only classes. For a regression, choose the model {REGRESSORS}."
            )
        if "windowing" in schema.origin and len(schema.row_shape) != 1 and not self.trains_encoder:
            raise InputError(
                f"backbone=cnn1d is a network to train, and {name_of(self)} trains none. Add model=dwmd or another "
                "preset of the network, or use backbone=series, whose features suit every model."
            )
        if schema.from_names and (self.unknown or not self.takes_names):
            raise InputError(
                "Only model=auto, without model.unknown, works from class names alone. Or give data.source."
            )
        if self.unknown:
            schema.outcome.require_classes("unknown=true is for classes. For values, an interval widens instead.")

    def default_steps(self, data: TrainingData) -> int:
        """The ``max_steps`` that the defaults were tuned with."""
        return 1

    def allows_mixed_precision(self, data: TrainingData) -> bool:
        return True

    def untuned_encoder(self) -> nn.Module | None:
        """For a method that is given pixels, a network to read them with that its training has not shaped."""
        return None

    @property
    def needs_source(self) -> bool:
        return True

    @property
    def can_predict_anew(self) -> bool:
        """Whether its predictions follow a row's features, rather than being read from the row."""
        return True

    # What a Lightning shell replaces

    def sibling(self, kind: type[M]) -> type[M]:
        """The class to make a baseline of the method ``kind`` with. A shell answers with a shell."""
        return kind

    @property
    def group(self) -> Group:
        """The ranks that train this model together."""
        return None

    # Fitting

    def fit(self, data: TrainingData, steps: int | None = None) -> Self:
        """Fit in this process, on the model's device, and leave it ready to predict.

        Args:
            steps: For a method that takes gradient steps, their number; by default its own.
        """
        self.attach(data)
        self._fit(self.known_part(data), steps)
        return self.eval()

    def _fit(self, data: TrainingData, steps: int | None) -> None:
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            self.solve(data if self.takes_answers else data.pooled())
            self.fit_heads(data)

    def attach(self, data: TrainingData) -> None:
        """Adopt the data's description and pipeline. A model that is already built keeps its weights."""
        if data.unfit is not None:
            raise InputError(data.unfit)
        if not data.sources and self.needs_source:
            raise InputError(f"This {type(self).__name__} cannot be fitted without source rows. Give it a source.")
        if data.source_weights is not None and not self.takes_weights:
            raise InputError(
                f"{name_of(self)} cannot use row weights. Leave data.weights out, or choose the model {REGRESSORS}."
            )
        self.check_task(data.schema)
        if self._schema is None:
            self._build(data.schema)
        fields = ("row_shape", "columns", "classes", "quantity", "n_sources")
        check_same(self.schema, data.schema, fields, "Create a new model for this data.")
        self._schema, self.pipeline = data.schema, copy.deepcopy(data.pipeline).to(self.device)
        self.expected = None
        if data.sources:
            self._unrecorded = data
            self._known_rows = rows_in_all([head.prepare(data) for head in self.heads.each()])

    def known_part(self, data: TrainingData) -> TrainingData:
        """``data``, which was attached, without the target rows that a head has set aside as of no class."""
        return data if self._known_rows is None else data.with_target_rows(self._known_rows)

    # Predicting

    @property
    def classes(self) -> list[Any]:
        return self.schema.classes

    @property
    def outcome(self) -> Classes | Values:
        """What decodes its predictions."""
        return OpenClasses(self.classes) if self.unknown else self.schema.outcome

    def features(self, rows: Tensor, domain: str = "target") -> Tensor:
        """The adapted features of raw numbers in the model's columns."""
        index = self.schema.domain_index(domain)
        return self.embed(self.pipeline(rows, index).to(self.dtype), index)

    def forward(self, rows: Tensor, domain: str = "target", words: "Counts | None" = None) -> Tensor:
        """Their class probabilities, or their standardised values; followed by what each head gives."""
        return self._scores(self._infer_raw(rows, domain, words))

    def _infer_raw(self, rows: Tensor, domain: str, words: "Counts | None" = None) -> Inference:
        index = self.schema.domain_index(domain)
        return self.infer(self.pipeline(rows, index).to(self.dtype), index, words)

    def _scores(self, inference: Inference) -> Tensor:
        activated = self.schema.outcome.activate(inference.outputs)
        return torch.cat([activated, *(head(inference) for head in self.heads.each())], 1)

    def predict(self, rows: Any, domain: DomainChoice = OWN, group: Group = None, *, level: float | None = None) -> Any:
        """The :class:`Predictions` for raw rows; or :class:`ValuePredictions`, or :class:`OpenPredictions`.

        Args:
            rows: A matrix, DataFrame, ``Dataset`` or :class:`Domain`. Named columns are matched by name, and others
                are left out. Categories, dates, text and gaps are treated as in training.
            domain: Whose statistics to use: ``target``, a source's name, ``source`` for the first, or a name for each
                row. By default the target's, unless the rows have the column that told the domains apart in training.
            group: Ranks that all call this with the same rows, and share the work. Each gets every result.
            level: For values, as for :meth:`at_level`.
        """
        if level is not None:
            return self.at_level(level).predict(rows, domain, group)
        return self._decode(self._of_own_domains(self._score_chunk, rows, domain, group))

    def at_level(self, level: float) -> Self:
        """A copy whose intervals are to hold this share of the true values. It shares all else with this model."""
        check_level(level, self.schema.outcome)
        other = copy.copy(self)
        other._modules = self._modules | {"heads": copy.deepcopy(self.heads)}
        old, new = (cast(Interval, each.heads["interval"]) for each in (self, other))
        new.set_level(level)
        if self.expected is not None:  # it goes by the intervals' width
            widening = float(new.shift_factor / old.shift_factor)
            other.expected = self.expected._replace(certainty=widening * self.expected.certainty)
        return other

    def predict_in_chunks(self, rows: Any, domain: str = "target") -> Iterator[Any]:
        """:meth:`predict` for some thousand rows at a time, so that their probabilities need not be held together."""
        for indices, scores in each_chunk(partial(self._score_chunk, domain=domain), self._encoded(rows, domain)):
            yield self._decode(scores, first_row=int(indices[0]) + 1)

    def transform(self, rows: Any, domain: DomainChoice = OWN, group: Group = None) -> np.ndarray:
        """The adapted features of raw rows; the arguments are those of :meth:`predict`."""

        def features(chunk: Chunk, domain: str) -> Tensor:
            return self.features(chunk.rows.to(self.device), domain)

        with evaluating(self):
            return self._of_own_domains(features, rows, domain, group).numpy()

    def feature_columns(self) -> list[str] | None:
        """The names of :meth:`transform`'s features if each is one column, adapted. ``None`` if they mix columns."""
        columns = self.schema.columns
        if not columns or len(columns) > _MOST_NAMED or [len(columns)] != list(self.schema.row_shape):
            return None
        probes = torch.cat([torch.eye(len(columns)), torch.zeros(1, len(columns))]).to(self.device, self.dtype)
        with evaluating(self):
            features = self.embed(probes, TARGET)
        responses = features[:-1] - features[-1]  # of every feature to each column
        is_diagonal = responses.count_nonzero() == responses.diagonal().count_nonzero() > 0
        return columns if is_diagonal and features.shape[1] == len(columns) else None

    def correct(self, rows: Any, domain: DomainChoice = OWN) -> "pd.DataFrame":
        """The table with its numbers as the source would have measured them, under their own names and in its units.

        Gaps are filled, and a column that ``auto`` dropped is empty. A DataFrame keeps its index and its other columns.
        The arguments are those of :meth:`predict`.

        Examples:
            >>> import lightning_da
            >>> from sklearn.datasets import load_iris
            >>> iris = load_iris(as_frame=True).frame
            >>> lab, field = iris[::2], iris[1::2].drop(columns="target") + 3
            >>> model = lightning_da.fit(lab, field, label="target", shift="measurement").model
            >>> [round(table["petal length (cm)"].mean()) for table in (lab, field, model.correct(field))]
            [4, 7, 4]
        """
        if len(self.schema.row_shape) != 1 or self.pipeline.series is not None:
            raise InputError("Only the columns of a table can be corrected. For this model's features, use transform.")

        def corrected(chunk: Chunk, domain: str) -> Tensor:
            index = self.schema.domain_index(domain)
            scaled = self.corrected_columns(self.pipeline(chunk.rows.to(self.device).double(), index), index)
            return self.pipeline.unscaled(scaled).to(chunk.rows.dtype)

        return with_numbers(rows, self._of_own_domains(corrected, rows, domain).numpy(), self.pipeline)

    def _of_own_domains(
        self, function: Callable[[Chunk, str], Tensor], rows: Any, domain: DomainChoice, group: Group = None
    ) -> Tensor:
        """The results for raw rows, each as of its own domain."""
        self.schema.domain_index(domain if isinstance(domain, str) else "target")  # which refuses an unfitted model
        if (own := RowDomains.given(rows, domain, self.pipeline)) is None:
            name = cast(str, domain)
            return all_chunks(lambda chunk: function(chunk, name), self._encoded(rows, name), group)
        for note in own.notes:
            warnings.warn(note, stacklevel=3)
        encoded = self._encoded(rows, "target")
        positions = positions_by_domain(own.names, len(cast(Sized, encoded.rows)))
        parts = [self._of_own_domains(function, encoded.part(at), name, group) for name, at in positions.items()]
        return torch.cat(parts)[np.concatenate(list(positions.values())).argsort()]

    def _encoded(self, given: Any, domain: str) -> Encoded:
        index = self.schema.domain_index(domain)  # first, since it is what refuses an unfitted model
        if isinstance(given, Domain):
            return given.features_for(self.pipeline, str(self.device))
        if isinstance(given, Encoded):
            return given
        return self.pipeline.encode(given, device=str(self.device), domain=index)

    def _score_chunk(self, chunk: Chunk, domain: str = "target") -> Tensor:
        rows = chunk.rows.to(self.device)
        with evaluating(self):  # a subclass's own forward need not take words
            return self.forward(rows, domain) if chunk.words is None else self.forward(rows, domain, chunk.words)

    def _decode(self, scores: Tensor, first_row: int = 1) -> Any:
        if not scores.isfinite().all():
            row = int(scores.isfinite().all(1).logical_not().nonzero()[0]) + first_row
            raise InputError(f"The prediction for row {row} is not finite. Check that row for NaN or huge values.")
        return self.outcome.decode(*self.heads.split(scores, self.outcome))

    # Keeping

    def forget_source_rows(self) -> Self:
        """Replace any stored source rows with means of at least five, or of a smaller class. Predictions may change."""
        for module in list(self.modules())[1:]:
            if hasattr(module, "forget_source_rows"):
                module.forget_source_rows()  # type: ignore[operator]
        return self

    def save(self, path: str | Path) -> None:
        """Write the whole model, without optimiser state, for :func:`load_model`."""
        from lightning_da.storage.checkpoint import write_model

        write_model(self, Path(path))


def name_of(model: Method) -> str:
    return type(model).__name__.removesuffix("Module")


def check_same(built_for: Schema, given: Schema, fields: Sequence[str], remedy: str) -> None:
    for field in fields:
        if getattr(built_for, field) != getattr(given, field):
            raise InputError(f"This model was built for data with other {field}. {remedy}")


def rows_in_all(choices: Sequence[np.ndarray | None]) -> np.ndarray | None:
    """The row numbers that every choice has. ``None`` stands for all rows."""
    made = [rows for rows in choices if rows is not None]
    return reduce(np.intersect1d, made) if made else None
