"""The manual's pages, and the one way to run their examples."""

import argparse
import importlib
import re
import runpy
import shlex
import sys
import textwrap
import tomllib
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pytest

from tests.processes import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
NOT_CODE = {"text", "math", "mermaid"}
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
INLINE = re.compile(r"(?<!`)`((?:\w+=\S+ )?(?:python|pip|pytest|torchrun) [^`]+)`")
EXTRAS = set(tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"])
QUICK = ["logger.plots=false", "trainer.accelerator=cpu", "trainer.max_steps=2"]
NEEDS_MORE = re.compile(r"trainer\.devices|hydra/launcher|backbone=(siglip|e5)")
"""Other processes or a download. These are only composed here, and run by the tests of their own layers."""


def text_of(page):
    return next(path for path in PAGES if path.name == page).read_text()


def blocks(page):
    """A page's fenced blocks and inline commands in their order, each as a language and the code."""
    found, text, start = [], text_of(page), 0
    for block in FENCED.finditer(text):
        found += [("bash", command) for command in INLINE.findall(text[start : block.start()])]
        found.append((block[2], textwrap.dedent(block[3])))
        start = block.end()
    return found + [("bash", command) for command in INLINE.findall(text[start:])]


def quickly(module, arguments):
    """The main command gets two steps on the CPU, and draws nothing."""
    given = {argument.partition("=")[0] for argument in arguments}
    return arguments + [item for item in QUICK if module == "main" and item.partition("=")[0] not in given]


def only_composed(arguments):
    """For a job that needs a download or other machines: Hydra composes the first point of it."""
    first = [re.sub(r"^((?:seed|model|trainer\.devices)=\w+),.*", r"\1", each) for each in arguments]
    return [*(each for each in first if each != "-m"), "--cfg", "job"]


def shortened(module, arguments):
    """With few steps, one task, one seed and a few points of a sweep."""
    text = " ".join(arguments)
    if module != "main" or "--help" in arguments:
        return arguments
    if NEEDS_MORE.search(text):
        return only_composed(arguments)
    arguments = [re.sub(r"^(seed=\d+),.*", r"\1", each) for each in arguments]
    if "+experiment" in text and "data.source" not in text:
        arguments = [*arguments, "data.source=amazon", "data.target=webcam"]
    if "sensitivity" in text:
        arguments = [*arguments, "model.alpha=1,3", "model.beta=1,3"]
    return quickly(module, [*arguments, *["hydra.sweeper.n_trials=2"] * ("optuna" in text)])


def run_module(module, arguments):
    """Runs one of the package's commands in this process. It must succeed, and write what it names."""
    try:
        status = importlib.import_module(f"lightning_da.cli.{module}").main(arguments)
    except SystemExit as stop:  # as Hydra does after --help
        status = stop.code
    assert status == 0, (module, arguments)
    written = [later for flag, later in pairwise(arguments) if flag == "-o"]
    written += [each.partition("=")[2] for each in arguments if each.startswith(("output=", "output_dir="))]
    assert "--cfg" in arguments or all(Path(path).exists() for path in written), written


class _Parsed(Exception):
    pass


def parse_benchmark_arguments(script, arguments):
    """A benchmark takes minutes to hours, so it is run only until it has accepted its arguments."""
    (method,) = set(re.findall(r"\bparse_(?:intermixed_)?args\b", (REPOSITORY / script).read_text()))
    parse = getattr(argparse.ArgumentParser, method)

    def parse_and_stop(parser):
        parse(parser)
        raise _Parsed

    with (
        mock.patch.object(argparse.ArgumentParser, method, parse_and_stop),
        mock.patch.object(sys, "argv", [script, *arguments]),
        mock.patch.object(sys, "path", [str(REPOSITORY / "benchmarks"), *sys.path]),
        pytest.raises(_Parsed),
    ):
        runpy.run_path(str(REPOSITORY / script), run_name="__main__")


def run_line(line, adjust):
    words = shlex.split(line, comments=True)
    match words[1:] if words and "=" in words[0] else words:  # a variable may be set first
        case []:
            pass
        case ["python", "-m", module, *arguments] if module.partition(".")[0] == "lightning_da":
            name = module.partition(".")[2] or "main"
            run_module(name, adjust(name, arguments))
        case ["torchrun", *arguments]:  # tests/experiment/test_launch.py starts real ones
            run_module("main", only_composed(arguments[arguments.index("lightning_da") + 1 :]))
        case ["python", script, *arguments] if script.startswith(("benchmarks/", "scripts/")):
            parse_benchmark_arguments(script, arguments)
        case ["pip", "install", *_, package]:  # tests/test_packaging.py installs
            assert set(re.findall(r"\w+", package.partition("[")[2].partition("]")[0])) <= EXTRAS
        case ["pytest" | "mkdocs" | ".ci/run", *arguments]:  # these are CI itself
            assert all((REPOSITORY / each).exists() for each in arguments if each.startswith("tests"))
        case _:
            pytest.fail(f"No test knows how to run this line of the manual: {line}")


def run_page(page, namespace=None, adjust=quickly):
    """Runs every example of a page, from top to bottom, in the working folder. Returns the Python examples' variables.

    ``namespace`` holds what the examples presume. ``adjust(module, arguments)`` may shorten a command, or write the
    files that a reader would have made by then. A block that opens with a comment of a file's name is saved.
    """
    namespace = {"__name__": "example", **(namespace or {})}
    for language, code in blocks(page):
        if name := re.match(r"(?:# @package .*\n)?# (\S+\.(?:py|yaml))\n", code):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(code)
        elif language == "python":
            exec(compile(code, page, "exec"), namespace)
        elif language == "bash":
            for line in re.split(r"\n|&&", code.replace("\\\n", "")):
                run_line(line, adjust)
        else:
            assert language in NOT_CODE, f"{page} has a block of '{language}', which no test runs"
    return namespace
