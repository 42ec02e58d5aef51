"""Which exceptions are the user's to fix, and how a command ends on them."""

import os
import re
import sys
from collections.abc import Callable

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from lightning_da.errors import InputError, suggestion
from lightning_da.termination import on_sigterm, stop_now

FAILED = 1
INTERRUPTED = 130


class JobFailed(BaseException):
    """Carries an error past Hydra, which would put its own lines above the message."""


def explain(error: BaseException) -> str | None:
    """A short message for a fault of the input or the machine, or ``None`` for what looks like a bug."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, wanted = (error.missing_cfg_file or "").rpartition("/")
        options = [option for option in error.options if not option.startswith("_")]
        return f"There is no {group} called {wanted}.{suggestion(wanted, options)} Choose from {', '.join(options)}."
    if isinstance(error, HydraException | OmegaConfBaseException | YAMLError):
        text = str(error).strip().split("\nConfig search path")[0].strip()
        if unknown := re.match(r"Could not override '([^']+)'\.\s+To append", text):
            return f"There is no option {unknown[1]} with these config groups. Add --help to list the options."
        return text or str(error.__cause__).strip()
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}. Fix that and run again; resume=true keeps the tasks that have finished."
    if (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or "can't allocate memory" in str(error)
    ):
        return "Out of memory. Lower data.batch_size or the model's size, or use fewer rows or features."
    if isinstance(error, ValueError) and "Config group override must be" in str(error):
        return "A config group takes the name of an option, as in logger=csv or metric=none. Add --help to list them."
    return None


def run_command(command: Callable[[], object]) -> int:
    """Run ``command`` and return its exit status. ``LIGHTNING_DA_DEBUG=1`` keeps every traceback."""
    try:
        with on_sigterm(stop_now):
            command()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except (Exception, JobFailed) as caught:
        error = caught.args[0] if isinstance(caught, JobFailed) else caught
        message = explain(error)
        if message is None or os.environ.get("LIGHTNING_DA_DEBUG"):
            raise error from error.__cause__
        print(f"Error: {message}", file=sys.stderr)
        return FAILED
    return 0
