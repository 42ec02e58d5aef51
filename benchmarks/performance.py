"""Measures the figures of docs/performance.md: ``python benchmarks/performance.py [PART...]``.

The speed parts need the ``benchmark`` extra and Office-31's features. ``scale`` writes 4 GB of temporary files.
"""

import argparse
import warnings

import performance_speed as speed
import torch
from figures import markdown_table, write_figures
from performance_ranks import two_ranks
from performance_scale import bank_cost, scale
from performance_start import predict_memory, small_jobs, wide_sparse
from threadpoolctl import threadpool_limits

from lightning_da.training.quiet import quiet_lightning

TABLES = {
    "speed": (
        ["Work", "Against", "Ours", "Theirs", "Ratio"],
        [
            *(speed.dsf_fit, speed.dsf_to_accuracy, speed.dwmd_step, speed.mmd_step),
            *(speed.one_class_weights, speed.closed_form, speed.nearest_neighbour),
        ],
    ),
    "start-up": (["Work", "Measured"], [speed.start_up, small_jobs, predict_memory, wide_sparse]),
    "scale": (["Rows in each domain", "Mini-batch DSF", "`dwmd`", "`auto`"], [scale]),
    "bank": (["Source rows that DSF keeps", "Accuracy lost"], [bank_cost]),
    "ranks": (["Model", "One rank", "Two ranks", "Speed-up", "Gradients", "Statistics", "All-reduces"], [two_ranks]),
}
"""Each of the manual's tables: its header, and the parts that give its rows."""
PARTS = {part.__name__: part for _, parts in TABLES.values() for part in parts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--write", action="store_true", help="put each table whose parts all ran into the manual")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}; choose from {', '.join(PARTS)}")
    torch.set_num_threads(1)
    for name, (header, parts) in TABLES.items():
        chosen = [part for part in parts if part.__name__ in (options.parts or PARTS)]
        with threadpool_limits(1), quiet_lightning(), warnings.catch_warnings(action="ignore"):
            rows = [row for part in chosen for row in part()]
        if rows:
            print(markdown_table(header, rows), end="\n\n", flush=True)
        if options.write and chosen == parts:
            write_figures(f"performance {name}", markdown_table(header, rows))


if __name__ == "__main__":
    main()
