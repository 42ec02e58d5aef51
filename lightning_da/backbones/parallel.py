"""Work on many images or texts, shared among threads and ranks."""

import collections
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from lightning_da.core.distributed import Group, shard
from lightning_da.core.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 16


def in_threads(function: Callable[[T], R], items: Iterable[T], ahead: int = 64) -> Generator[R, None, None]:
    """``map``, computed at most ``ahead`` items early. Decoding and hashing release the GIL."""
    pool = ThreadPoolExecutor(min(torch.get_num_threads(), _MAX_THREADS))
    waiting: collections.deque[Future[R]] = collections.deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def on_every_rank(function: Callable[[], R], group: Group) -> list[R]:
    """Each rank's result, on all ranks. If the input of one is bad, all raise its error, so that none waits."""
    if group is None:
        return [function()]
    own: tuple[R | None, Exception | None]
    try:
        own = function(), None
    except (InputError, OSError) as error:
        own = None, error
    outcomes: list[Any] = [None] * group.size()
    dist.all_gather_object(outcomes, own, group=group)
    for _, failure in outcomes:
        if failure is not None:
            raise failure
    return [result for result, _ in outcomes]


def map_shared(function: Callable[[T], R], items: Sequence[T], description: str, group: Group) -> list[R]:
    """``function`` of every item, in order and on every rank. Each is computed once."""
    own = items[shard(len(items), group)]

    def work() -> list[R]:
        results = []
        with progress_bar(description, len(own), group, transient=True) as advance:
            for result in in_threads(function, own):
                results.append(result)
                advance(1)
        return results

    return [result for results in on_every_rank(work, group) for result in results]


@contextmanager
def progress_bar(description: str, total: int, group: Group, transient: bool = False) -> Iterator[Callable[..., None]]:
    """Yields ``advance(count)``. Only the first rank draws, and a transient bar only on a terminal."""
    console = Console(stderr=True)
    hidden = (group is not None and group.rank() > 0) or (transient and not console.is_terminal)
    if hidden:
        yield lambda count: None
        return
    columns = (TextColumn("{task.description}", markup=False), BarColumn(24), MofNCompleteColumn())
    clock = TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(*columns, clock, console=console, transient=transient, refresh_per_second=4) as progress:
        bar = progress.add_task(description, total=total)
        yield lambda count: progress.advance(bar, count)
