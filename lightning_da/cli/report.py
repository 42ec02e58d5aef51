"""The arguments of ``python -m lightning_da.report``."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from lightning_da.cli.exits import run_command
from lightning_da.core.atomic import write_atomically
from lightning_da.core.console import printable
from lightning_da.core.csv_files import check_holds_no_answers
from lightning_da.core.errors import InputError
from lightning_da.experiment.hydra_app.sweeps import SWEEP_FILES
from lightning_da.experiment.results import RESULTS, read_results
from lightning_da.experiment.run_files import inputs_of, own_files
from lightning_da.reporting.jobs import Job, find_jobs
from lightning_da.reporting.settings import Comparison, compare
from lightning_da.reporting.tables import FORMATS, VALUES, as_text

_FORMAT_OF_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m lightning_da.report",
        description="Tabulate runs: settings by task, mean and deviation over seeds, beside the baseline.",
    )
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help="searched at any depth for results.json")
    parser.add_argument(
        "--format",
        choices=[*FORMATS, "html"],
        help="by default from the output's ending, or text; html is one run's page, by default its report.html",
    )
    parser.add_argument("--value", choices=VALUES, default="accuracy", help="what to tabulate or plot")
    picture = parser.add_mutually_exclusive_group()
    picture.add_argument("--plot", metavar="KEY", nargs="+", help="draw the mean against one or two config keys")
    picture.add_argument("--features", action="store_true", help="draw each setting's learned features, side by side")
    parser.add_argument("-o", "--output", type=Path, help="the file to write; by default the table is printed")
    return parser


def _draw(comparisons: Sequence[Comparison], options: argparse.Namespace) -> None:
    if options.output is None:
        flag = "--features" if options.features else "--plot"
        raise InputError(f"{flag} needs a file to draw in, such as --output figure.png.")
    from lightning_da.evaluation.figure_files import save_figure  # matplotlib is slow to import, and torch slower

    if options.features:
        from lightning_da.reporting.feature_plots import plot_features

        save_figure(plot_features(comparisons), options.output)
    else:
        from lightning_da.reporting.sweep_plots import plot_sweep

        save_figure(plot_sweep(comparisons, options.plot, options.value), options.output)


def _write_page(jobs: Sequence[Job], output: Path | None) -> None:
    from lightning_da.reporting.page import page  # it imports matplotlib and torch

    text, path = page(jobs), output or jobs[0].folder / "report.html"
    write_atomically(path, text)
    print(f"Wrote {path}")


def _is_taken(output: Path, jobs: Sequence[Job]) -> bool:
    """Whether any run wrote that file, or one of ``jobs`` read it."""
    path = output.resolve()
    if path.name in (RESULTS, *SWEEP_FILES) or path.suffix == ".ckpt":
        return True
    with suppress(OSError, InputError):
        folder = path.parent.parent
        if f"{path.parent.name}/{path.name}" in own_files(folder, read_results(folder / RESULTS)):
            return True
    return any(path in inputs_of(job.results["config"]) for job in jobs)


def _report(options: argparse.Namespace) -> None:
    jobs, problems = find_jobs(options.folders)
    if not jobs:
        raise InputError("\n".join(["There are no results to report.", *problems]))
    comparisons = compare(jobs)
    if options.output is not None and _is_taken(options.output, jobs):
        raise InputError(f"The report would replace {options.output}, a file of a run. Choose another --output.")
    if options.output is not None:
        check_holds_no_answers(options.output)
    kind = options.format or _FORMAT_OF_SUFFIX.get(options.output.suffix if options.output else "", "text")
    if options.plot or options.features:
        _draw(comparisons, options)
    elif kind == "html":
        _write_page(jobs, options.output)
    elif options.output is None and kind == "text":
        print(as_text(comparisons, problems, options.value, printable), end="")
    elif options.output is None:
        print(FORMATS[kind](comparisons, problems, options.value), end="")
    else:
        write_atomically(options.output, FORMATS[kind](comparisons, problems, options.value))
    if options.output is not None or kind == "csv":
        for line in [*(f"Left out: {line}" for line in problems), *(n for each in comparisons for n in each.notes)]:
            print(line, file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    return run_command(partial(_report, _parser().parse_args(arguments)))
