"""How a command ends."""

import gc
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from lightning_da.core.console import tolerate_any_text
from lightning_da.core.failures import FAILED, INTERRUPTED, explain
from lightning_da.core.termination import on_sigterm, stop_now


def run_command(command: Callable[[], object]) -> int:
    """Run ``command`` and return its exit status. ``LIGHTNING_DA_DEBUG=1`` keeps every traceback."""
    tolerate_any_text()
    try:
        with on_sigterm(stop_now):
            command()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        message = explain(error)
        if message is None or os.environ.get("LIGHTNING_DA_DEBUG"):
            raise
        print(f"Error: {message}", file=sys.stderr)
        return FAILED
    return 0


def run_process(main: Callable[[], int]) -> NoReturn:
    """Run a command that has the process to itself.

    By default, a fifth of a small job goes to searching the imported libraries for cycles, as they load and at exit.
    """
    gc.set_threshold(50_000)
    status = main()
    if "triton" not in sys.modules:  # which reports each object that is not collected as a leak
        gc.freeze()
    sys.exit(status)
