"""Which exceptions are the user's to fix, and the exit statuses."""

from lightning_da.core.errors import InputError

FAILED = 1
INTERRUPTED = 130


def explain(error: BaseException) -> str | None:
    """A short message for a fault of the input or the machine, or ``None`` for what looks like a bug."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}. Fix that and run again."
    if (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or "can't allocate memory" in str(error)
    ):
        return "Out of memory. Lower data.batch_size or the model's size, or use fewer rows or features."
    return None
