"""What a model must know about its data, as plain values that a checkpoint can hold."""

from dataclasses import dataclass, field
from typing import Any

from lightning_da.core.errors import InputError, check_choice
from lightning_da.core.outcome import Classes
from lightning_da.core.values import Values

TARGET = -1
"""The target's index wherever domains are numbered. Sources count from 0."""

TASKS = ("auto", CLASSIFICATION := "classification", REGRESSION := "regression")
SHIFTS = (UNKNOWN := "unknown", MEASUREMENT := "measurement", POPULATION := "population")
SHIFT_KEY = "shift"
"""Where a schema's ``origin`` keeps what the user says has moved."""
NAMES_KEY = "from_names"


def stated_shift(option: str, shift: str) -> dict[str, str]:
    """Its part of an ``origin``."""
    check_choice(option, shift, SHIFTS)
    return {} if shift == UNKNOWN else {SHIFT_KEY: shift}


@dataclass(frozen=True)
class Schema:
    row_shape: list[int]
    columns: list[str] | None
    classes: list[Any]
    """The sources' in order, and then any that answers added. Empty if the labels are no classes."""
    source_names: list[str]
    source_sizes: list[int]
    target_name: str
    target_size: int
    preprocess: list[str]
    signed: bool
    """Whether any preprocessed source value is negative."""
    seed: int
    origin: dict[str, Any] = field(default_factory=dict)
    """The stored form of the pipeline's steps before the scaling, and what the user said of the task."""
    quantity: list[float] | None = None
    """For regression, the mean and the deviation of the sources' labels."""
    non_negative: bool = False
    """For regression, whether no source label is below 0, so that no prediction is."""

    @property
    def n_features(self) -> int:
        if len(self.row_shape) != 1:
            raise InputError(f"This model needs rows that are vectors; got rows of shape {tuple(self.row_shape)}.")
        return self.row_shape[0]

    @property
    def outcome(self) -> Classes | Values:
        return (
            Classes(self.classes)
            if self.quantity is None
            else Values(self.quantity[0], self.quantity[1], self.non_negative)
        )

    @property
    def is_regression(self) -> bool:
        return self.quantity is not None

    @property
    def from_names(self) -> bool:
        """Whether there is no source, and the embeddings of the classes' names stand in for its rows."""
        return NAMES_KEY in self.origin

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def n_sources(self) -> int:
        return len(self.source_names)

    @property
    def domain_names(self) -> list[str]:
        """In the order of the domains' indices."""
        return [*self.source_names, self.target_name]

    def domain_index(self, domain: str) -> int:
        """The index for ``target``, for a domain's name, or for ``source``, which of several is the first."""
        indices = {name: index for index, name in enumerate(self.source_names)}
        indices |= {self.target_name: TARGET, "target": TARGET}
        indices["source"] = 0 if self.n_sources == 1 else indices.get("source", 0)
        check_choice("domain", domain, indices)
        return indices[domain]
