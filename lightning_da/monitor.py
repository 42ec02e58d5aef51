"""``python -m lightning_da.monitor``: watch a model's log, period by period."""

import sys
from types import ModuleType
from typing import Any

from lightning_da.cli.exits import run_process
from lightning_da.cli.monitor import main

__all__ = ["main"]


class _Callable(ModuleType):
    """Importing this module puts it in the place of the function ``lightning_da.monitor``, so it stands in for that."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        from lightning_da.monitoring.job import monitor

        return monitor(*arguments, **options)


if __name__ == "__main__":
    run_process(main)
sys.modules[__name__].__class__ = _Callable
