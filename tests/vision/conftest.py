import pytest

from lightning_da.backbones.network import load_network
from lightning_da.backbones.spec import parse_backbone
from tests.vision.parts import SEEN, TINY, tiny_networks


@pytest.fixture
def tiny():
    """The config of a small network. It is loaded already, so ``SEEN`` holds only what the test does."""
    with tiny_networks():
        load_network(parse_backbone(TINY).parts[0])
        SEEN.clear()
        yield dict(TINY)
