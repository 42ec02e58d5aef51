"""Command-line arguments as people type them, made fit for Hydra's parser."""

from collections.abc import Collection, Sequence

from hydra.core.override_parser.types import Quote, QuotedString

PATH_KEYS = ("output_dir", "data.root")
_MULTIRUN_FLAGS = ("-m", "--multirun")
_FLAGS_WITH_A_VALUE = (
    *("-c", "--cfg", "-p", "--package", "-cp", "--config-path", "-cn", "--config-name"),
    *("-cd", "--config-dir", "-i", "--info", "--experimental-rerun"),
)


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _quote_path(value: str, multirun: bool) -> str:
    if value == "null" or value[:1] in ("'", '"'):
        return value
    return ",".join(map(quote, value.split(","))) if multirun else quote(value)


def prepare(arguments: Sequence[str], path_keys: Collection[str] = PATH_KEYS) -> list[str]:
    """Quote paths, keep Hydra's own folders inside ``output_dir``, and allow flags anywhere."""
    multirun = any(flag in arguments for flag in _MULTIRUN_FLAGS)
    flags: list[str] = []
    overrides: list[str] = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        key, equals, value = argument.partition("=")
        if argument.startswith("-") or (previous in _FLAGS_WITH_A_VALUE and not equals):
            flags.append(argument)
        elif equals and key.lstrip("+") in path_keys:
            overrides.append(f"{key}={_quote_path(value, multirun and key != 'output_dir')}")
            if key == "output_dir" and value != "null":
                overrides[:0] = ["hydra.run.dir=${output_dir}", "hydra.sweep.dir=${output_dir}"]
        else:
            overrides.append(argument)
    return overrides + flags
