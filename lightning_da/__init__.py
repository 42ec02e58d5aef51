"""Unsupervised domain adaptation on PyTorch Lightning.

The public API is what ``__all__`` lists here and in ``metrics``, ``terms`` and ``unified``. All else may move.
Names are imported on first use, from the homes that ``__init__.pyi`` gives, so that ``--help`` does not wait for torch.
"""

import lazy_loader

from lightning_da import _moved

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_moved.install()
