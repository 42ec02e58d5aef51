"""Command-line arguments as people type them, made fit for Hydra's parser."""

import os
import re
from collections.abc import Collection, Sequence

from hydra.core.override_parser.types import Quote, QuotedString

LIST_KEYS = (
    *("data.source", "data.target", "data.exclude", "data.source_labels", "data.target_labels"),
    *("data.numeric", "data.categorical", "data.dates", "data.text", "data.source_domain", "data.target_domain"),
    *("data.answers", "data.classes", "data.variable"),
)
"""These take one text or a ``[list,of them]``."""
PATH_KEYS = (
    *("output_dir", "checkpoint", "input", "data.root", "data.image_root", "data.domain", "backbone.name"),
    *("data.label", "data.id", "data.groups", "data.weights", "data.sheet", "data.encoding", "data.decimal"),
    *LIST_KEYS,
)
"""Paths and names, which are taken as typed."""
_MULTIRUN_FLAGS = ("-m", "--multirun", "hydra.mode=MULTIRUN")
_FLAGS_WITH_A_VALUE = (
    *("-c", "--cfg", "-p", "--package", "-cp", "--config-path", "-cn", "--config-name"),
    *("-cd", "--config-dir", "-i", "--info", "--experimental-rerun"),
)
_SETS_SAMPLING = re.compile(r"[+~]*hydra.sweeper.sampler(\.seed=|=grid$|=null$|$)")
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _exists(value: str) -> bool:
    return os.path.exists(os.path.expanduser(value))


def _split(text: str) -> list[str]:
    """At the commas that are neither in brackets nor in a quoted item."""
    items, depth = [""], 0
    for token in re.findall(rf"(?:^|(?<=[,\[]))\s*(?:{_QUOTED})|.", text, re.DOTALL):
        depth = max(0, depth + (token in "([{") - (token in ")]}"))
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def _as_typed(value: str, lists: bool, sweep: bool) -> str:
    if value == "null" or re.fullmatch(_QUOTED, value) or (sweep and re.fullmatch(r"(choice|range)\(.*\)", value)):
        return value
    if _exists(value):
        return quote(value.replace("${", r"\${"))
    if sweep and len(items := _split(value)) > 1 and all(items):
        return ",".join(_as_typed(item, lists, sweep=False) for item in items)
    if lists and value.startswith("[") and value.endswith("]"):
        return f"[{','.join(_as_typed(item, lists=False, sweep=False) for item in _split(value[1:-1]) if item)}]"
    return quote(value)


def prepare(arguments: Sequence[str], path_keys: Collection[str] = PATH_KEYS) -> list[str]:
    """Quote paths and names, keep Hydra's own folders inside ``output_dir``, and allow flags anywhere."""
    multirun = any(flag in arguments for flag in _MULTIRUN_FLAGS)
    flags: list[str] = []
    overrides: list[str] = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        key, equals, value = argument.partition("=")
        name = key.lstrip("+")
        if name == "output_dir":  # Hydra would make a folder called ~
            value = os.path.expanduser(value)
        if argument.startswith("-") or (previous in _FLAGS_WITH_A_VALUE and not equals):
            flags.append(argument)
        elif equals and name in path_keys:
            overrides.append(f"{key}={_as_typed(value, name in LIST_KEYS, multirun and name != 'output_dir')}")
            if key == "output_dir" and value != "null":
                overrides[:0] = ["hydra.run.dir=${output_dir}", "hydra.sweep.dir=${output_dir}"]
        else:
            overrides.append(argument)
    if "hydra/sweeper=optuna" in overrides and not any(_SETS_SAMPLING.match(each) for each in overrides):
        overrides.append("++hydra.sweeper.sampler.seed=0")  # so that a resumed sweep draws the same trials
    return overrides + flags
