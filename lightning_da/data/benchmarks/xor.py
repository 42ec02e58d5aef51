"""The four points on which the DSF paper illustrates its regression loss."""

import numpy as np

from lightning_da.data.domain import Domain
from lightning_da.data.tasks import Task, TaskSet


class XOR(TaskSet):
    """The corners of the unit square, in two classes that no line separates. The target is the same four points."""

    def __init__(
        self,
        batch_size: int | None = None,
        balanced: bool = True,
        preprocess: str | list[str] | None = None,
        num_workers: int = 0,
    ) -> None:
        super().__init__(batch_size, balanced, preprocess, num_workers)

    def tasks(self) -> list[Task]:
        return [Task(("xor",), "copy")]

    def notes(self) -> list[str]:
        return ["The target is a copy of the source, so look at the features and not the accuracy.", *super().notes()]

    def read(self, name: str) -> Domain:
        return Domain(name, np.array([[0, 1], [1, 0], [0, 0], [1, 1]], np.float32), [0, 0, 1, 1])
