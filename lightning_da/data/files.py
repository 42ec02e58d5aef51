"""The tasks in a user's own files."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import torch

from lightning_da.core.errors import InputError, check_choice
from lightning_da.data.domain import Domain, read_images
from lightning_da.data.tasks import Task, TaskSet
from lightning_da.inputs.columns import listed, name_key
from lightning_da.inputs.contents import Contents, Request
from lightning_da.inputs.filling import ORIGIN_KEY, Filling, fills_gaps, fit_filling
from lightning_da.inputs.images.reading import image_origin, is_image_input
from lightning_da.inputs.limits import check_values
from lightning_da.inputs.readers.formats import check_exists, read_file, read_labels
from lightning_da.inputs.scaling import as_steps, scaling_for
from lightning_da.inputs.selection import numbers_of

Paths: TypeAlias = str | Path | Sequence[str | Path] | None

_KEPT_OPTIONS = ("label", "id", "exclude", "variable", "sheet", "encoding", "decimal", "samples_in")
_LONGEST_NAME = 50


class Files(TaskSet):
    """Tables, arrays or images. Nothing is read until the tasks or a domain are asked for.

    Args:
        source: The labelled file or folder, or several to use together. One file may hold both domains.
        target: The file or folder to adapt to, or several to take in turn. Its labels are only used for scoring.
        label: The label's column or variable. A column may be given by number, from 1, or from -1 at the end.
        id: The column or variable that names each row in the predictions.
        exclude: Columns that are not features.
        missing: ``refuse``, or fill each gap with its column's ``median`` or ``mean`` in its own domain.
        source_labels: For features without labels, such as .npy: a file of labels for each source.
        target_labels: The same for each target.
        variable: The features' variable in a MATLAB or .npz file.
        header: Whether tables have a header; by default judged from their first rows.
        sheet: The sheet, in workbooks that have several.
        encoding: The encoding of those text files that are not Unicode.
        decimal: ``point`` or ``comma``, for files whose numbers could be read either way.
        samples_in: ``rows`` or ``columns``, for matrices whose shape does not tell.
        backbone: For images: a name such as ``dinov2_small``, or a config from the ``backbone`` group.
        preprocess: As for :class:`PairedDataModule`, or ``auto``, which scales columns whose scales call for it.
    """

    def __init__(
        self,
        source: Paths = None,
        target: Paths = None,
        label: str | int | None = None,
        id: str | int | None = None,
        exclude: str | int | Sequence[str | int] | None = None,
        *,
        missing: str = "refuse",
        source_labels: Paths = None,
        target_labels: Paths = None,
        variable: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        samples_in: str | None = None,
        backbone: str | dict[str, Any] = "none",
        batch_size: int | None = 256,
        balanced: bool = False,
        preprocess: str | list[str] | None = "auto",
        num_workers: int = 0,
    ) -> None:
        self._chooses_scaling = preprocess == "auto"
        super().__init__(batch_size, balanced, None if self._chooses_scaling else preprocess, num_workers)
        self.missing, self.backbone = missing, backbone
        self.sources, self.targets = _paths(source), _paths(target)
        if not self.sources:
            raise InputError("Name the labelled file or folder: data.source=lab.csv data.target=field.csv.")
        if source_labels is None and self.sources[0].suffix.lower() == ".npy" and Path(str(label)).is_file():
            source_labels, label = str(label), None
        self._label_files = [
            *_label_files("source", self.sources, source_labels),
            *_label_files("target", self.targets, target_labels),
        ]
        self._request = Request(
            label=_text(label),
            id=_text(id),
            exclude=tuple(map(str, _items(exclude))),
            variable=_text(variable),
            header=header,
            sheet=_text(sheet),
            encoding=_text(encoding),
            decimal=decimal,
            samples_in=samples_in,
            allow_missing=fills_gaps("data.missing", missing),
        )
        self._tasks: list[Task] = []
        self._notes: list[str] = []
        self._origin: dict[str, Any] = {}

    def tasks(self) -> list[Task]:
        if not self._tasks:
            self._load()
        return self._tasks

    def read(self, name: str) -> Domain:
        self.tasks()
        check_choice("The domain", name, self._domains)
        return self._domains[name]

    def origin(self) -> dict[str, Any]:
        self.tasks()
        return self._origin

    def notes(self) -> list[str]:
        self.tasks()
        return [*dict.fromkeys(self._notes), *super().notes()]

    def _load(self) -> None:
        paths, count = [*self.sources, *self.targets], len(self.sources)
        for path in paths:  # before any slow read
            check_exists(path)
        images = [is_image_input(path) for path in paths]
        no_target = "Name the file or folder to adapt to, with data.target=PATH."
        if not self.targets and (count > 1 or self.sources[0].suffix.lower() not in (".mat", ".npz")):
            raise InputError(no_target)
        names = _names(paths, count) if self.targets else ["source", "target"]

        domains = []
        for index, path in enumerate(paths):
            if images[index]:
                domains.append(read_images(path, self.backbone, names[index], need_labels=index < count))
                continue
            contents = self._read(path, "source" if index < count else "target", self._label_files[index])
            domains.append(_as_domain(names[index], contents))
            if not self.targets:
                if not contents.holds_both:
                    raise InputError(f"{path} holds one domain. {no_target}")
                domains.append(_as_domain("target", self._read(path, "target", None)))

        if self.missing != "refuse" and not any(images):
            self._fill_gaps(domains, count)
        if any(images):
            self._origin["backbone"] = image_origin(self.backbone)
        elif (self.backbone.get("features") if isinstance(self.backbone, dict) else self.backbone) not in (
            None,
            "none",
        ):
            self._notes.append("The backbone is not used, as these files hold no images.")
        if self._chooses_scaling:
            self._choose_scaling(domains[:count], any(images))
        for target, is_images in zip(domains[count:], images[count:], strict=False):
            if is_images and target.labels is not None and not any(_share_a_class(target, s) for s in domains[:count]):
                target.labels = None  # its folders are dates or cameras
                self._notes.append(f"{target.name} is not scored, as none of its labels is a class of the source.")
        self._notes += _lookalike_classes(domains)
        self._domains = {domain.name: domain for domain in domains}
        self._tasks = [Task(tuple(names[:count]), name) for name in names[count:]]

    def _read(self, path: Path, side: Literal["source", "target"], label_file: Path | None) -> Contents:
        request = dataclasses.replace(self._request, side=side, labels="required" if side == "source" else "optional")
        contents = read_file(path, request if label_file is None else dataclasses.replace(request, labels="ignored"))
        contents = numbers_of(contents, request)
        if label_file is not None:
            contents.labels = read_labels(label_file, len(contents.rows), request, contents.notes)
        self._notes += contents.notes
        if self._request.like is None:
            if request.exclude and contents.layout.order is None:
                raise InputError(f"data.exclude is for tables, and {path} is none. Remove the columns from the file.")
            self._request = dataclasses.replace(self._request, like=contents.layout)
            options = {name: getattr(request, name) for name in _KEPT_OPTIONS} | {"exclude": list(request.exclude)}
            self._origin["files"] = {"layout": dataclasses.asdict(contents.layout), "options": options}
        return contents

    def _fill_gaps(self, domains: list[Domain], n_sources: int) -> None:
        """Fit the pipeline's filling once for all tasks. It is applied at once, as a domain's fingerprint covers it."""
        names, rows = [domain.name for domain in domains], [domain.rows for domain in domains]
        self._origin[ORIGIN_KEY] = fit_filling(names, rows, n_sources, domains[0].columns, self.missing)
        filling = Filling(self._origin[ORIGIN_KEY], names)
        for index, domain in enumerate(domains):
            if notes := filling.notes(domain.rows, domain.name, index):
                check_values(f"{domain.name}, to be imputed in memory,", domain.rows.shape)
                domain.rows = filling(torch.tensor(domain.rows, dtype=torch.float64), index).numpy()
                self._notes += notes

    def _choose_scaling(self, sources: list[Domain], images: bool) -> None:
        if images:
            self.preprocess = as_steps(self.backbone.get("preprocess") if isinstance(self.backbone, dict) else None)
            return
        self.preprocess, reason = scaling_for([domain.rows for domain in sources])
        if reason is not None:
            self._notes.append(f"The features are scaled because {reason}; data.preprocess=none turns this off.")


def _as_domain(name: str, contents: Contents) -> Domain:
    return Domain(name, contents.rows, contents.labels, contents.ids, contents.layout.columns)


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _items(value: Any) -> list[Any]:
    return (
        [] if value is None else list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    )


def _paths(given: Paths) -> list[Path]:
    if "" in _items(given):
        raise InputError("A path is empty. Give each file or folder after its = sign, with no space between.")
    paths = [Path(str(item)).expanduser() for item in _items(given)]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"A path occurs twice in {listed(paths)}. List each once.")
    return paths


def _label_files(side: str, paths: list[Path], given: Paths) -> Sequence[Path | None]:
    files = [Path(str(item)).expanduser() for item in _items(given)]
    if files and len(files) != len(paths):
        raise InputError(f"data.{side}_labels must name one file for each of data.{side}: {len(paths)} in all.")
    return files or [None] * len(paths)


def _names(paths: list[Path], n_sources: int) -> list[str]:
    """Each file's stem. Where stems are equal, their folders tell them apart, or else their roles."""
    paths = [path.absolute() for path in paths]
    stems = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    for names in (
        stems,
        [
            f"{path.parent.name}_{stem}" if stems.count(stem) > 1 else stem
            for path, stem in zip(paths, stems, strict=True)
        ],
    ):
        names = [name.encode()[:_LONGEST_NAME].decode(errors="ignore") for name in names]
        distinct = len({Task((), name).name.casefold() for name in names}) == len(names)
        if distinct and "target" not in names[:n_sources] and "source" not in names[n_sources:]:
            return names
    sides = {"source": n_sources, "target": len(paths) - n_sources}
    return [f"{side}{number + 1 if size > 1 else ''}" for side, size in sides.items() for number in range(size)]


def _share_a_class(first: Domain, second: Domain) -> bool:
    return bool(np.isin(first.labels.astype(str), second.labels.astype(str)).any())


def _lookalike_classes(domains: list[Domain]) -> list[str]:
    spellings = defaultdict(set)
    for domain in domains:
        for label in [] if domain.labels is None else np.unique(domain.labels).tolist():
            spellings[name_key(str(label))].add(str(label))
    alike = [sorted(group) for group in spellings.values() if len(group) > 1]
    return [
        f"{listed(group)} differ only in letter case or spacing, but count as separate classes." for group in alike[:5]
    ]
