"""Measures the figures of docs/performance.md: ``python benchmarks/performance.py [PART...]``.

The speed parts need the ``benchmark`` extra and Office-31's features. ``scale`` writes 4 GB of temporary files.
"""

import argparse
import warnings

import torch
from performance_ranks import two_ranks
from performance_scale import bank_cost, scale
from performance_speed import COMPARISONS
from performance_start import predict_memory, small_jobs, wide_sparse
from threadpoolctl import threadpool_limits

from lightning_da.training.quiet import quiet_lightning

PARTS = COMPARISONS | {
    part.__name__: part for part in (small_jobs, predict_memory, wide_sparse, scale, bank_cost, two_ranks)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}; choose from {', '.join(PARTS)}")
    torch.set_num_threads(1)
    with threadpool_limits(1), quiet_lightning():
        warnings.simplefilter("ignore")
        for part in parts:
            for line in PARTS[part]():
                print(f"{part}: {line}", flush=True)


if __name__ == "__main__":
    main()
