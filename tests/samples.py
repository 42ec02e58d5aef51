"""Small inputs that tests of any layer use. conftest.py loads them, once it has set the environment."""

import pandas as pd
import pytest

from lightning_da.backbones.network import load_network
from lightning_da.backbones.spec import parse_backbone
from tests.backbones.parts import SEEN, TINY, tiny_networks
from tests.support import shifted_blobs, write_small_benchmark

COLUMNS = ["pH", "mass (mg)", "länge", "d"]
SPECIES = pd.Series(["oak", "érable", "pine tree"])


@pytest.fixture
def frames():
    """A source and a target whose columns have very different scales."""
    source, source_labels, target, target_labels = shifted_blobs(width=4, seed=1)

    def frame(rows, labels, prefix):
        table = pd.DataFrame(rows * [1, 1000, 0.01, 1], columns=COLUMNS)
        table.insert(0, "sample", [f"{prefix}{number:02}" for number in range(len(rows))])
        return table.assign(species=SPECIES[labels].to_numpy())

    return frame(source, source_labels, "1"), frame(target, target_labels, "0")


@pytest.fixture
def job(frames):
    """The arguments of a job on the frames, saved in the working folder."""
    frames[0].to_csv("lab.csv", index=False)
    frames[1].to_csv("field.csv", index=False)
    return ["data=files", "data.source=lab.csv", "data.target=field.csv", "data.label=species", "data.id=sample"]


@pytest.fixture
def small(tmp_path):
    """Overrides for six quick tasks on made-up data."""
    return [*write_small_benchmark(tmp_path / "data"), "data.batch_size=15"]


@pytest.fixture
def one_task(small):
    return [*small, "data.source=amazon", "data.target=webcam", "trainer.max_steps=5"]


@pytest.fixture
def tiny():
    """The config of a small network. It is loaded already, so ``SEEN`` holds only what the test does."""
    with tiny_networks():
        load_network(parse_backbone(TINY).parts[0])
        SEEN.clear()
        yield dict(TINY)
