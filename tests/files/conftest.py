import pandas as pd
import pytest

from tests.support import shifted_blobs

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
