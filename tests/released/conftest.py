import shutil

import pytest

from tests.released.frozen import FROZEN


@pytest.fixture
def frozen(tmp_path, tiny):
    """The working folder, as the release left it. Its ``cache`` is the tests' cache."""
    shutil.copytree(FROZEN, tmp_path, dirs_exist_ok=True)
    return tmp_path
