"""How fast features are extracted from image files, against the bare model on tensors that are already in memory.

    python benchmarks/extraction.py <folder of images> [--backbone dinov2_small] [--reference dslr.npz]

The two are timed in turn on each slice of the images, so a change in the machine's load affects both alike.
Extraction includes hashing, decoding, resizing and writing the cache. Loading the weights is in neither.
On a busy machine trust the ratio of processor times, which also counts the decoding threads in full.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from lightning_da.backbones.extraction import choose_device, extract_features
from lightning_da.backbones.network import load_network
from lightning_da.backbones.spec import Backbone, parse_backbone
from lightning_da.inputs.media.medium import IMAGES
from lightning_da.inputs.media.reading import list_files


def clocks() -> np.ndarray:
    """Seconds on the wall, and of this process on all cores."""
    return np.array([time.perf_counter(), time.process_time()])


def bare_seconds(backbone: Backbone, count: int, memory_format: torch.memory_format) -> np.ndarray:
    device, network = choose_device(backbone.device), load_network(backbone.parts[0])
    pixels = torch.randn(backbone.batch_size, 3, network.image_size, network.image_size, device=device)
    pixels, model = pixels.contiguous(memory_format=memory_format), network.to(device).model
    with torch.inference_mode():
        start = clocks()
        for first in range(0, count, len(pixels)):
            features = model(pixels[: count - first])
        features.cpu()  # waits for a GPU
        return clocks() - start


def lowest_cosine(rows: np.ndarray, ids: list[str], reference: Path) -> float:
    with np.load(reference) as file:
        known = dict(zip(file["files"].tolist(), file["X"].astype(np.float32), strict=True))
    expected = np.stack([known["/".join(name.split("/")[-2:])] for name in ids])
    return float(torch.cosine_similarity(torch.from_numpy(rows), torch.from_numpy(expected)).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("--backbone", default="dinov2_small", help="a preset, timm:NAME or hf:NAME")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--limit", type=int, help="use only the first so many images")
    parser.add_argument("--slice", type=int, default=64, help="images a turn; use thousands on a GPU")
    parser.add_argument("--reference", type=Path, help="an .npz of X and files to compare the features with")
    arguments = parser.parse_args()

    backbone = Backbone(parse_backbone(arguments.backbone).parts, device=arguments.device)
    listing = list_files(arguments.images, IMAGES, need_labels=False)
    paths, ids = listing.paths[: arguments.limit], listing.ids[: arguments.limit]
    layouts = (torch.contiguous_format, torch.channels_last)
    # The first two warm up; the bare model then gets whichever layout suits it.
    layout = layouts[np.argmin([bare_seconds(backbone, 8, each)[1] for each in layouts * 2][2:])]
    bare, extraction = np.zeros(2), np.zeros(2)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LIGHTNING_DA_CACHE"] = cache
        for first in range(0, len(paths), arguments.slice):
            part = paths[first : first + arguments.slice]
            bare += bare_seconds(backbone, len(part), layout)
            start = clocks()
            extract_features(part, backbone, "benchmark")
            extraction += clocks() - start
        shards, start = set(Path(cache).rglob("*.npz")), clocks()
        rows = extract_features(paths, backbone, "benchmark")
        again, written = clocks() - start, set(Path(cache).rglob("*.npz")) - shards

    print(f"{len(paths)} images, {choose_device(backbone.device)}, {torch.get_num_threads()} threads")
    print(f"{'images a second':24}{'wall':>10}{'processor':>10}")
    for name, seconds in {"bare model": bare, "extraction": extraction, "second run": again}.items():
        print(f"{name:24}" + "".join(f"{len(paths) / each:10.2f}" for each in seconds))
    print(f"{'extraction / bare model':24}" + "".join(f"{ratio:10.1%}" for ratio in bare / extraction))
    print(f"the second run wrote {len(written)} cache files")
    if arguments.reference:
        print(f"lowest cosine with the reference: {lowest_cosine(rows, ids, arguments.reference):.6f}")


if __name__ == "__main__":
    main()
