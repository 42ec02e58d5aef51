"""The built-in demo, which needs no download."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from lightning_da.core.errors import check_number
from lightning_da.data.domain import Domain
from lightning_da.data.tasks import Paths, Task, TaskSet


class Digits(TaskSet):
    """Half of scikit-learn's 8 x 8 digits as the source, the other half through a simulated worn sensor.

    The worn sensor gives each pixel its own gain and dark level, and adds noise. The split and the
    sensor are fixed, so the seed changes training only.

    Args:
        wear: The strength of the change; 0 leaves the target as it is.
    """

    def __init__(
        self,
        wear: float = 1.0,
        batch_size: int | None = 256,
        balanced: bool = True,
        preprocess: str | list[str] | None = None,
        num_workers: int = 0,
        answers: Paths = None,
        classes: list[str] | None = None,
    ) -> None:
        super().__init__(batch_size, balanced, preprocess, num_workers, answers, classes)
        check_number("wear", wear, at_least=0)
        self.wear = wear

    def tasks(self) -> list[Task]:
        return [Task(("clean",), "worn")]

    def notes(self) -> list[str]:
        demo = "Demo: scikit-learn's digits, adapted to a disjoint half of them under a simulated sensor change."
        return [demo, *super().notes()]

    def read(self, name: str) -> Domain:
        pixels, labels = load_digits(return_X_y=True)
        clean, worn = train_test_split(np.arange(len(labels)), test_size=0.5, stratify=labels, random_state=0)
        ids = np.sort(clean if name == "clean" else worn)
        rows = pixels[ids] / 16
        if name == "worn":
            random = np.random.RandomState(0)  # NumPy keeps this generator's stream fixed across versions
            gain = np.exp(self.wear * random.normal(0, 0.25, 64))
            dark = self.wear * random.exponential(0.4, 64)
            rows = rows * gain + dark + self.wear * random.normal(0, 0.05, rows.shape)
        return Domain(name, rows.astype(np.float32), labels[ids], ids)
