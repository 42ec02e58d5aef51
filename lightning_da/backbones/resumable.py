"""Filling the feature cache: each row is computed once, whatever the jobs, ranks and interruptions."""

import hashlib
import sys
import time
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from filelock import FileLock, Timeout

from lightning_da.backbones.cache import FeatureCache
from lightning_da.backbones.parallel import on_every_rank, progress_bar
from lightning_da.core.distributed import Group

_SAVE_SECONDS = 10
_SAVE_ROWS = 8192

Features = dict[str, np.ndarray]
"""Rows by the keys of their contents."""


@dataclass(frozen=True)
class Extraction:
    """The work of one network on one set of images or texts."""

    cache: FeatureCache
    compute: Callable[[list[str]], Generator[Features, None, None]]
    """Yields the rows of the given keys, a batch at a time and in any order."""
    name: str
    """What is read, for messages."""
    network: str
    group: Group

    def features(self, keys: Collection[str]) -> Features:
        """The rows of ``keys``, which are distinct. The ranks all call this with the same keys."""
        rows = self.cache.read(keys)
        if self.group is not None:
            return self._with_ranks(keys, rows, self.group)
        if missing := [key for key in keys if key not in rows]:
            with self._turn(keys):
                rows |= self.cache.read(missing)
                rows |= self._extract([key for key in missing if key not in rows], len(rows))
        return rows

    def _with_ranks(self, keys: Collection[str], cached: Features, group: "torch.distributed.ProcessGroup") -> Features:
        """Ranks on different machines may have different caches, so each row comes from exactly one rank."""
        rank, held = group.rank(), on_every_rank(lambda: set(cached), group)
        earlier, anywhere = set().union(*held[:rank]), set().union(*held)
        own = [key for key in keys if key not in anywhere][rank :: group.size()]
        supplied = {key: row for key, row in cached.items() if key not in earlier}
        shares = on_every_rank(lambda: supplied | self._extract(own, len(anywhere)), group)
        return {key: row for share in shares for key, row in share.items()}

    @contextmanager
    def _turn(self, keys: Collection[str]) -> Iterator[None]:
        """Jobs of a sweep that start together wait for the first, rather than all doing the same work."""
        self.cache.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.cache.folder / f".{hashlib.sha256(''.join(sorted(keys)).encode()).hexdigest()[:3]}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print(f"{self.name}: waiting for another job that is extracting features.", file=sys.stderr)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _extract(self, keys: list[str], n_cached: int) -> Features:
        if not keys:
            return {}
        details = [f"{n_cached} cached"] if n_cached else []
        details += [] if self.group is None else [f"first of {self.group.size()} ranks"]
        description = f"{self.name}: extracting {self.network}" + (f" ({', '.join(details)})" if details else "")
        rows: Features = {}
        unsaved: Features = {}
        saved_at = time.monotonic()
        with closing(self.compute(keys)) as batches, progress_bar(description, len(keys), self.group) as advance:
            try:
                for batch in batches:
                    rows |= batch
                    unsaved |= batch
                    advance(len(batch))
                    if len(unsaved) >= _SAVE_ROWS or time.monotonic() - saved_at >= _SAVE_SECONDS:
                        self.cache.write(unsaved)
                        unsaved, saved_at = {}, time.monotonic()
            finally:  # Ctrl-C or a corrupt image must not cost the work done so far
                self.cache.write(unsaved)
        return rows
