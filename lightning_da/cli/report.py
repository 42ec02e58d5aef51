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
from lightning_da.reporting.score_table import VALUES
from lightning_da.reporting.settings import Comparison, compare
from lightning_da.reporting.sheet import Sheet
from lightning_da.reporting.tables import FORMATS, TABLES, as_text, scores_csv, sheets_of

_FORMAT_OF_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m lightning_da.report",
        description="Tabulate runs: scores by setting and task, paired tests, and the settings that validators choose.",
    )
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help="searched at any depth for results.json")
    parser.add_argument(
        "--format",
        choices=[*FORMATS, "html"],
        help="by default from the output's ending, or text; html is a page, by default the folder's report.html",
    )
    parser.add_argument("--value", choices=VALUES, default="accuracy", help="what to tabulate or plot")
    parser.add_argument("--table", choices=TABLES, help="only this table; by default all, or in CSV the scores")
    parser.add_argument(
        "--rename",
        nargs=2,
        action="append",
        metavar=("OLD", "NEW"),
        default=[],
        help="replace a text in the names of the rows and columns; may be repeated",
    )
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


def _sheets(comparisons: Sequence[Comparison], options: argparse.Namespace) -> list[Sheet]:
    if sheets := sheets_of(comparisons, options.value, [options.table] if options.table else TABLES):
        return [sheet.renamed(dict(options.rename)) for sheet in sheets]
    raise InputError(
        f"--table {options.table} compares scores on the target's labels, and needs two settings that have them for "
        "every task. Give the folder of a sweep."
    )


def _table(kind: str, comparisons: Sequence[Comparison], problems: Sequence[str], options: argparse.Namespace) -> str:
    if kind == "csv" and options.table in (None, "scores"):
        return scores_csv(comparisons, options.value)
    if kind == "text" and options.output is None:
        return as_text(_sheets(comparisons, options), problems, printable)
    return FORMATS[kind](_sheets(comparisons, options), problems)


def _write_page(
    jobs: Sequence[Job], comparisons: Sequence[Comparison], problems: Sequence[str], options: argparse.Namespace
) -> None:
    from lightning_da.reporting.page import comparison_page, page  # it imports matplotlib and torch

    if len(jobs) == 1:
        text, folder = page(jobs[0]), jobs[0].folder
    else:
        text = comparison_page(comparisons, _sheets(comparisons, options), problems)
        folder = options.folders[0] if len(options.folders) == 1 else Path()
    write_atomically(path := options.output or folder / "report.html", text)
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
        _write_page(jobs, comparisons, problems, options)
    elif options.output is None:
        print(_table(kind, comparisons, problems, options), end="")
    else:
        write_atomically(options.output, _table(kind, comparisons, problems, options))
    if options.output is not None or kind == "csv":
        for line in [*(f"Left out: {line}" for line in problems), *(n for each in comparisons for n in each.notes)]:
            print(line, file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    return run_command(partial(_report, _parser().parse_args(arguments)))
