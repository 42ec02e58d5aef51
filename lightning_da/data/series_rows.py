"""Fitting the pipeline's steps for series: the channels' scaling and, with ``backbone=series``, the features."""

from collections.abc import Sequence
from typing import cast

from lightning_da.backbones.extraction import choose_device
from lightning_da.core.errors import InputError
from lightning_da.data.domain import Domain
from lightning_da.inputs.column_steps import ColumnSteps
from lightning_da.inputs.columns import listed
from lightning_da.inputs.options import DataOptions
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.series_features.channels import ChannelScaling
from lightning_da.inputs.series_features.features import SeriesFeatures
from lightning_da.inputs.series_features.options import SeriesOptions, series_options


def fit_series(
    domains: Sequence[Domain], n_sources: int, steps: ColumnSteps, options: DataOptions
) -> tuple[list[Domain], list[str]]:
    """Fit the ``steps`` that are not settled yet, and give the domains with a model's rows, and notes.

    Rows that these steps have made already are kept, so features are computed once a run.
    """
    domains, chosen, notes = list(domains), series_options(options.backbone), []
    windows = [cast(Windows, domain.windows) for domain in domains]
    device = choose_device((chosen or SeriesOptions(device="cpu")).device)
    if steps.channels is None:
        steps.channels = ChannelScaling.fit(windows[:n_sources])
        gains = zip(windows[0].channel_names, steps.channels.gain.tolist(), strict=True)
        if constant := [name for name, gain in gains if gain == 0]:
            if len(constant) == windows[0].shape[1]:
                raise InputError(f"No channel of {domains[0].name} ever changes, so there is nothing to learn from.")
            notes.append(f"{listed(constant)}: left out, as the value never changes in the source.")
    if steps.series is None and chosen is not None:
        steps.series, rows = SeriesFeatures.fit(steps.channels, windows[:n_sources], chosen.kernels, device)
        for index, own in enumerate(rows):
            domains[index] = domains[index].with_series_features(own, steps.series.digest)
        widths = ", ".join(f"{name} {span.stop - span.start:,}" for name, span in steps.series.views.items())
        notes.append(f"Each window becomes {rows[0].shape[1]:,} features: {widths}.")
    for index, (domain, own_windows) in enumerate(zip(domains, windows, strict=True)):
        if steps.series is not None and domain.lacks_features(steps.series):
            domains[index] = domain.with_series_features(steps.series.encode(own_windows, device), steps.series.digest)
    return domains, notes
