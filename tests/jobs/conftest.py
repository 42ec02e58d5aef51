import pytest

from tests.support import write_small_benchmark


@pytest.fixture
def small(tmp_path):
    """Overrides for six quick tasks on made-up data."""
    return [*write_small_benchmark(tmp_path / "data"), "data.batch_size=15"]


@pytest.fixture
def one_task(small):
    return [*small, "data.source=amazon", "data.target=webcam", "trainer.max_steps=5"]
