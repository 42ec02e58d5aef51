"""Writes docs/options.md, the reference of every option, from the configs and their comments."""

import argparse
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

REPOSITORY = Path(__file__).parent.parent
CONFIGS, PAGE = REPOSITORY / "conf", REPOSITORY / "docs" / "options.md"
_FIRST_GROUPS = ("data", "model", "metric", "term", "backbone")
_INTRODUCTION = """\
<!-- Written by scripts/write_options.py from the comments in conf/. Edit those instead. -->
# Options

Choose a preset from a group with `group=name`, as in `model=dsf`. Change one of its options with `key=value`, as in
`model.alpha=3`. [Running experiments](running.md#choosing-what-to-run) explains the syntax. A default of `null` means
that the option is not set, and one with `${...}` is taken from another option.
"""


class Option(NamedTuple):
    key: str
    default: str
    meaning: str


class Config:
    """One YAML file."""

    def __init__(self, path: Path) -> None:
        self.path, self.text = path, path.read_text(encoding="utf-8")
        self.lines, self.content = self.text.splitlines(), yaml.safe_load(self.text) or {}
        self.group = "" if path.parent == CONFIGS else path.parent.name
        package = re.match(r"# @package (\S+)", self.text)
        self.package = package[1].replace("_global_", "") if package else self.group

    @property
    def title(self) -> str:
        if not self.group:
            return {"_job": "Every job", "config": "The main command"}.get(
                self.path.stem, f"The {self.path.stem} command"
            )
        if self.path.stem.startswith("_"):
            return f"Shared: {self.path.stem[1:].replace('_', ' ')}"
        return f"{'+' * (self.group in ('experiment', 'term'))}{self.group}={self.path.stem}"

    @property
    def link(self) -> str:
        return f"[{self.title}](#{re.sub(r'[^a-z0-9_ -]', '', self.title.lower()).replace(' ', '-')})"

    @property
    def description(self) -> str:
        comments = itertools.takewhile(lambda line: line.startswith("#"), self.lines)
        return " ".join(line[2:] for line in comments if not line.startswith("# @"))

    def bases(self) -> list["Config"]:
        """The files of the same group whose options it takes."""
        names = [name for name in self.content.get("defaults", []) if isinstance(name, str) and name != "_self_"]
        return [Config(self.path.with_name(f"{name}.yaml")) for name in names]

    def choices(self) -> list[str]:
        """What it selects from other groups."""
        pairs = (
            pair for entry in self.content.get("defaults", []) if isinstance(entry, dict) for pair in entry.items()
        )
        return [f"{group.split()[-1].lstrip('/')}={name}" for group, name in pairs if "hydra" not in group]

    def options(self) -> Iterator[Option]:
        """One that only changes a base's default has the base's meaning."""
        for key, name, value in _leaves(yaml.compose(self.text), self.package):
            default = self.text[value.start_mark.index : value.end_mark.index]
            if not re.fullmatch(r"\$\{\w+\}", default):  # which only hands on a group or another option
                yield Option(key, default, self._comment(name, value) or self._inherited(key))

    def _comment(self, name: yaml.Node, value: yaml.Node) -> str:
        """At the end of its line, or else on the line above, unless that describes the file."""
        beside, above = self.lines[value.end_mark.line][value.end_mark.column :], self.lines[: name.start_mark.line]
        is_first = all(line.startswith("#") for line in above)
        found = re.match(r"\s*# (.*)", beside if beside.strip() or is_first else above[-1])
        return found[1] if found else ""

    def _inherited(self, key: str) -> str:
        own = (option.meaning for base in self.bases() for option in base.options() if option.key == key)
        return next(filter(None, itertools.chain(own, (base._inherited(key) for base in self.bases()))), "")


def _leaves(node: yaml.Node, prefix: str) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    for name, value in node.value:
        key = f"{prefix}.{name.value}".lstrip(".")
        if name.value in ("defaults", "hydra") or name.value.startswith("_"):
            continue
        if isinstance(value, yaml.MappingNode):
            yield from _leaves(value, key)
        else:
            yield key, name, value


def configs() -> list[Config]:
    """The commands' files and then each group's, with the shared files of a group last."""
    groups = dict.fromkeys([*_FIRST_GROUPS, *sorted(path.parent.name for path in CONFIGS.glob("*/*.yaml"))])
    commands = dict.fromkeys([CONFIGS / "_job.yaml", CONFIGS / "config.yaml", *sorted(CONFIGS.glob("*.yaml"))])
    presets = (
        path
        for group in groups
        for pattern in ("[!_]*", "_*")
        for path in sorted((CONFIGS / group).glob(f"{pattern}.yaml"))
    )
    return [Config(path) for path in (*commands, *presets)]


def _section(config: Config) -> Iterator[str]:
    yield f"### {config.title}"
    sentences = [config.description] if config.group else []
    if bases := config.bases():
        sentences.append(f"It has the options of {' and '.join(base.link for base in bases)}.")
    if choices := config.choices():
        sentences.append(f"It chooses {', '.join(f'`{choice}`' for choice in choices)}.")
    if sentences:
        yield " ".join(sentences)
    if rows := [f"| `{key}` | `{default}` | {meaning} |" for key, default, meaning in config.options()]:
        yield "\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows])


def page() -> str:
    parts, everything = [_INTRODUCTION.rstrip()], configs()
    used = {base.path for config in everything for base in config.bases()}
    for group, members in itertools.groupby(everything, lambda config: config.group):
        parts.append(f"## {group or 'Commands'}")
        if group == "experiment":
            rows = (f"| `{config.title}` | {config.description} |" for config in members)
            parts.append("\n".join(["| Experiment | What it runs |", "|---|---|", *rows]))
        else:
            shown = (config for config in members if config.path in used or not config.path.stem.startswith("_"))
            parts += [part for config in shown for part in _section(config)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    PAGE.write_text(page(), encoding="utf-8")
