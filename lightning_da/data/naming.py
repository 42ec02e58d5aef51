"""Short, distinct names for a job's domains, which also name its folders."""

from pathlib import Path

from lightning_da.data.tasks import Task
from lightning_da.inputs.readers.text import plain_name

_LONGEST_NAME = 50


def names_of_files(paths: list[Path], n_sources: int) -> list[str]:
    """Each file's stem. Where stems are equal, their folders tell them apart, or else their roles."""
    paths = [path.absolute() for path in paths]
    stems = [path.resolve().name if path.is_dir() else plain_name(path).stem for path in paths]
    pairs = zip(paths, stems, strict=True)
    for names in (stems, [f"{path.parent.name}_{stem}" if stems.count(stem) > 1 else stem for path, stem in pairs]):
        names = list(map(_short, names))
        if _distinct(names) and "target" not in names[:n_sources] and "source" not in names[n_sources:]:
            return names
    return names_of_roles(n_sources, len(paths) - n_sources)


def names_of_roles(n_sources: int, n_targets: int) -> list[str]:
    sides = {"source": n_sources, "target": n_targets}
    return [f"{side}{number + 1 if size > 1 else ''}" for side, size in sides.items() for number in range(size)]


def names_of_values(values: list[str], pairs: list[tuple[tuple[str, ...], str]]) -> dict[str, str]:
    """A column's values, numbered where they would be mistaken for each other or for the other role."""
    names = list(map(_short, values))
    confusing = any("target" in sources or target == "source" for sources, target in pairs)
    if confusing or not _distinct(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, 1)]
    return dict(zip(values, names, strict=True))


def named_tasks(pairs: list[tuple[tuple[str, ...], str]]) -> tuple[list[str], dict[str, str], list[Task]]:
    """The sources' names; the name of each value in ``pairs``, the sources first; and the tasks."""
    sources = list(dict.fromkeys(value for values, _ in pairs for value in values))
    names = names_of_values(list(dict.fromkeys([*sources, *(target for _, target in pairs)])), pairs)
    tasks = [Task(tuple(names[value] for value in values), names[target]) for values, target in pairs]
    return [names[value] for value in sources], names, tasks


def _short(name: str) -> str:
    return name.encode()[:_LONGEST_NAME].decode(errors="ignore")


def _distinct(names: list[str]) -> bool:
    return len({Task((), name).name.casefold() for name in names}) == len(names)
