"""The pipeline's first three steps: select, encode and fill. The tasks that share their sources share these too."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from lightning_da.backbones.sentences import text_backbone
from lightning_da.inputs.contents import Layout
from lightning_da.inputs.encoding.encoders import ClassLabels
from lightning_da.inputs.encoding.encoding import Encoded, Encoding
from lightning_da.inputs.encoding.fitting import fit_encoding
from lightning_da.inputs.encoding.typed_tables import TypedTables
from lightning_da.inputs.encoding.words import Running
from lightning_da.inputs.filling import FillValues
from lightning_da.inputs.options import DataOptions
from lightning_da.inputs.repairs import Repairs
from lightning_da.inputs.rows import Rows, are_sparse, is_matrix
from lightning_da.inputs.rules import TYPED
from lightning_da.inputs.scaling import scaling_for
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.series_features.channels import ChannelScaling
from lightning_da.inputs.series_features.features import SeriesFeatures
from lightning_da.inputs.wild import Limits, fit_limits


class Selection(NamedTuple):
    """How the training files were read, so that later files are read alike."""

    layout: Layout
    options: dict[str, Any]
    """Arguments of :class:`Request`."""


class FittedRows(NamedTuple):
    """What fitting the steps finds out about the rows that they were fitted to."""

    domains: list[Encoded]
    limits: list[Limits] | None
    """For each domain's columns of numbers as the user gave them, if wild cells count as gaps."""


@dataclass
class ColumnSteps:
    """A step that is ``None`` leaves the rows as they are."""

    selection: Selection | None = None
    backbone: Mapping[str, Any] | None = None
    """The identity of the network that turns images into rows."""
    encoding: Encoding | None = None
    filling: FillValues | None = None
    other: dict[str, Any] = field(default_factory=dict)
    """The entries of a schema's ``origin`` that are no step."""
    windowing: Windowing | None = None
    """How series become windows."""
    channels: ChannelScaling | None = None
    series: SeriesFeatures | None = None
    """Turns windows into rows. Without it they stay windows, for a network."""
    repairs: Repairs | None = None

    @classmethod
    def of(cls, origin: Mapping[str, Any]) -> Self:
        """From the stored form."""
        other = dict(origin)
        backbone, encoding, filling = (other.pop(key, None) for key in ("backbone", "encoding", "imputation"))
        files = other.pop("files") if "layout" in other.get("files", ()) else None  # a user's own origin may list some
        windowing, channels, series = (other.pop(key, None) for key in ("windowing", "channels", "series"))
        repairs = other.pop("repairs", None)
        channels = channels and ChannelScaling(**channels)
        return cls(
            files and Selection(Layout(**files["layout"]), files["options"]),
            backbone,
            encoding and Encoding.of(encoding),
            filling and FillValues(**filling),
            other,
            windowing and Windowing(**windowing),
            channels,
            series and SeriesFeatures.of(channels, series),
            repairs and Repairs.of(repairs),
        )

    def plain(self) -> dict[str, Any]:
        """The stored form, which is a schema's ``origin``."""
        selection = self.selection
        steps = {
            "files": selection and {"layout": dataclasses.asdict(selection.layout), "options": selection.options},
            "windowing": self.windowing and self.windowing.plain(),
            "channels": self.channels and self.channels.plain(),
            "series": self.series and self.series.plain(),
            "backbone": self.backbone,
            "encoding": self.encoding and self.encoding.plain(),
            "imputation": self.filling and self.filling.plain(),
            "repairs": self.repairs and self.repairs.plain(),
        }
        return self.other | {key: step for key, step in steps.items() if step is not None}

    def fit_matrices(
        self,
        domains: Sequence[Rows],
        names: Sequence[str],
        n_sources: int,
        columns: list[str] | None,
        classes: ClassLabels | None,
        options: DataOptions,
    ) -> FittedRows:
        """Fit the filling to rows that need no encoding.

        Args:
            domains: The sources' rows and then the targets', with the same ``columns``.
            classes: The sources' labels, if they are classes.
        """
        matrices = [rows for rows in domains if is_matrix(rows)]
        stays_sparse = any(are_sparse(rows) for rows in domains[:n_sources] if not isinstance(rows, np.ndarray))
        limits = None
        if options.fills_wild and len(matrices) == len(domains) and not stays_sparse:
            limits = fit_limits(matrices, n_sources, classes and classes.indices)
        if options.fills_gaps:
            self.filling = FillValues.fit(names, domains, n_sources, columns, options.missing, limits)
        return FittedRows(list(map(Encoded, domains)), limits)

    def fit_tables(
        self, typed: TypedTables, names: Sequence[str], classes: ClassLabels | None, options: DataOptions
    ) -> FittedRows:
        """Fit the encoding and the filling to typed columns. The other arguments are as for :meth:`fit_matrices`."""
        limits = None
        if options.fills_wild and typed.domains[0].numbers.size:
            limits = fit_limits([each.numbers for each in typed.domains], typed.n_sources, classes and classes.indices)
        has_text = any(reading.kind == "text" for reading in typed.readings.values())
        settings = options.backbone if isinstance(options.backbone, Mapping) else {}
        running = Running(settings.get("device", "auto"), settings.get("batch_size", 32), self.selection is not None)
        encoder = text_backbone(options.backbone) if has_text else None
        self.encoding, encoded = fit_encoding(typed, classes, options.missing == "auto", encoder, running, limits)
        if options.fills_gaps:
            rows, features = [each.rows for each in encoded], self.encoding.names() if self.encoding else typed.given
            bounds = limits and self.encoding and list(map(self.encoding.feature_limits, limits))
            self.filling = FillValues.fit(names, rows, typed.n_sources, features, options.missing, bounds or limits)
            sources = rows[: typed.n_sources]
            # Only where each column has a unit of its own. Among counts or pixels, one that the source lacks can help.
            if options.missing == "auto" and (
                self.is_scaled or self.scaling_for(sources, options)[0] == ["standardize"]
            ):
                self.filling.hold_constants(sources)
        return FittedRows(encoded, limits)

    @property
    def is_scaled(self) -> bool:
        """Whether the encoding standardises the numbers, as it does beside categories, dates or text."""
        return self.encoding is not None and not self.encoding.only_numbers

    def scaling_for(self, sources: Sequence[Rows], options: DataOptions) -> tuple[list[str], str | None]:
        """The steps that ``preprocess=auto`` stands for after these, and the reason if there are any."""
        limits = None if self.filling is None else self.filling.domain_limits()
        return ([], None) if self.is_scaled else scaling_for(sources, limits, spares_counts=options.rules >= TYPED)
