"""A frozen backbone's features for image files, each computed once."""

import itertools
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout

from lightning_da.backbones.cache import FeatureCache
from lightning_da.backbones.decoding import content_key, decode, read_bytes
from lightning_da.backbones.network import Network, load_network
from lightning_da.backbones.parallel import in_threads, map_shared, on_every_rank, progress_bar
from lightning_da.backbones.spec import Backbone, Part
from lightning_da.core.distributed import Group
from lightning_da.core.errors import InputError

_SAVE_SECONDS = 10
_SAVE_ROWS = 8192


def extract_features(paths: Sequence[Path], backbone: Backbone, name: str, group: Group = None) -> np.ndarray:
    """One float32 row an image, with the backbone's parts side by side.

    The ranks of ``group`` all call this with the same paths, share the work, and get the same rows.
    """
    device = choose_device(backbone.device)
    keys = map_shared(lambda path: content_key(read_bytes(path)), paths, f"{name}: reading images", group)
    files = dict(zip(keys, paths, strict=True))
    blocks = []
    for part in backbone.parts:
        rows = _Extraction(part, device, backbone.batch_size, name, group).features(files)
        blocks.append(np.stack([rows[key] for key in keys]))
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def choose_device(wanted: str, option: str = "backbone.device") -> torch.device:
    """``auto`` is the current CUDA GPU if there is one. A distributed job has set that for each rank."""
    name = {"auto": "cuda" if torch.cuda.is_available() else "cpu", "gpu": "cuda"}.get(wanted, wanted)
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"{option} is {wanted}, which this machine lacks. Use auto or cpu.") from None


class _Extraction:
    """The work of one network on one set of images."""

    def __init__(self, part: Part, device: torch.device, batch_size: int, name: str, group: Group) -> None:
        self.part, self.device, self.batch_size, self.name, self.group = part, device, batch_size, name, group
        on_every_rank(lambda: load_network(part).width, group)  # a download may fail on one rank alone
        self.network = load_network(part)
        self.cache = FeatureCache(f"{self.network.digest}-{'crop' if part.crop else 'whole'}", self.network.width)

    def features(self, files: dict[str, Path]) -> dict[str, np.ndarray]:
        """The features of ``files``, by content key."""
        rows = self.cache.read(files)
        if self.group is not None:
            return self._with_ranks(files, rows, self.group)
        if missing := [key for key in files if key not in rows]:
            with self._turn(files):
                rows |= self.cache.read(missing)
                rows |= self._extract({key: files[key] for key in missing if key not in rows}, len(rows))
        return rows

    def _with_ranks(
        self, files: dict[str, Path], cached: dict[str, np.ndarray], group: "torch.distributed.ProcessGroup"
    ) -> dict[str, np.ndarray]:
        """Ranks on different machines may have different caches, so each row comes from exactly one rank."""
        rank, held = group.rank(), on_every_rank(lambda: set(cached), group)
        earlier, anywhere = set().union(*held[:rank]), set().union(*held)
        missing = [key for key in files if key not in anywhere]
        own = {key: files[key] for key in missing[rank :: group.size()]}
        supplied = {key: row for key, row in cached.items() if key not in earlier}
        shares = on_every_rank(lambda: supplied | self._extract(own, len(anywhere)), group)
        return {key: row for share in shares for key, row in share.items()}

    @contextmanager
    def _turn(self, files: dict[str, Path]) -> Iterator[None]:
        """Jobs of a sweep that start together wait for the first, rather than all doing the same work."""
        self.cache.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.cache.folder / f".{content_key(''.join(sorted(files)).encode())[:3]}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print(f"{self.name}: waiting for another job that is extracting features.", file=sys.stderr)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _pixels(self, file: tuple[str, Path]) -> np.ndarray:
        key, path = file
        content = read_bytes(path)
        if content_key(content) != key:
            raise InputError(f"{path} changed while it was being read. Run again when it is complete.")
        return decode(content, path, self.network.image_size, self.part.crop)

    def _extract(self, files: dict[str, Path], n_cached: int) -> dict[str, np.ndarray]:
        if not files:
            return {}
        details = [f"{n_cached} cached"] if n_cached else []
        details += [] if self.group is None else [f"first of {self.group.size()} ranks"]
        description = f"{self.name}: extracting {Path(self.part.name).name}"
        description += f" ({', '.join(details)})" if details else ""
        rows: dict[str, np.ndarray] = {}
        unsaved: dict[str, np.ndarray] = {}
        keys, saved_at = iter(files), time.monotonic()
        with (
            _on_device(self.network, self.device),
            closing(in_threads(self._pixels, files.items(), ahead=2 * self.batch_size)) as images,
            progress_bar(description, len(files), self.group) as advance,
        ):
            try:
                while batch := list(itertools.islice(images, self.batch_size)):
                    for row, key in zip(self._forward(batch), keys, strict=False):
                        if not np.isfinite(row).all():
                            raise InputError(f"{self.part} gives NaN or infinity for {files[key]}. Check its weights.")
                        rows[key] = unsaved[key] = row
                    advance(len(batch))
                    if len(unsaved) >= _SAVE_ROWS or time.monotonic() - saved_at >= _SAVE_SECONDS:
                        self.cache.write(unsaved)
                        unsaved, saved_at = {}, time.monotonic()
            finally:  # Ctrl-C or a corrupt image must not cost the work done so far
                self.cache.write(unsaved)
        return rows

    def _forward(self, batch: list[np.ndarray]) -> np.ndarray:
        images = torch.from_numpy(np.stack(batch)).to(self.device).permute(0, 3, 1, 2)
        try:
            with torch.inference_mode(), torch.autocast(self.device.type, enabled=False):
                # A copy, because a class token is a view that would keep all the other tokens alive.
                return self.network(images).float().cpu().numpy().copy()
        except torch.OutOfMemoryError:
            raise InputError(f"{self.part} ran out of memory on {self.device}. Lower backbone.batch_size.") from None


@contextmanager
def _on_device(network: Network, device: torch.device) -> Iterator[None]:
    try:
        network.to(device)
        yield
    finally:
        network.cpu()
