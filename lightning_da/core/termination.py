"""How a job answers SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

TERMINATED = 128 + signal.SIGTERM


class Terminated(SystemExit):
    def __init__(self, code: int = TERMINATED) -> None:
        super().__init__(code)


class StopFlag:
    """A handler that only takes note, so that the work can stop where it is safe to."""

    def __init__(self) -> None:
        self.requested = False

    def request(self, *signal_arguments: Any) -> None:
        self.requested = True


def stop_now(*signal_arguments: Any) -> None:
    raise Terminated


def set_handler(number: signal.Signals, handler: Any) -> Any:
    """Install ``handler`` and return the previous one. Outside the main thread this does nothing."""
    return signal.signal(number, handler) if threading.current_thread() is threading.main_thread() else None


@contextmanager
def on_sigterm(handler: Callable[..., None]) -> Iterator[None]:
    previous = set_handler(signal.SIGTERM, handler)
    try:
        yield
    finally:
        set_handler(signal.SIGTERM, signal.SIG_DFL if previous is None else previous)
