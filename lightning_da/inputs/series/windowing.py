"""How inputs become windows. A checkpoint keeps it, so that later inputs become windows in the same way."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from lightning_da.inputs.series.windows import Windows

WINDOW_LABELS = ("auto", "majority", "last")


@dataclass(frozen=True)
class Windowing:
    """Unless they are described here, the fields are the options of :class:`Files`."""

    time: str | None = None
    window: int | None = None
    step: int | None = None
    recording: list[str] = field(default_factory=list)
    gap: float | None = None
    window_label: str = "auto"
    channels_last: bool | None = None
    date_order: str | None = None
    numeric: list[str] = field(default_factory=list)
    spellings: str = "auto"
    fills_holes: bool = True
    """Whether missing values are interpolated, rather than refused."""
    fills_wild: bool = True
    """Whether a sentinel such as -9999 is a missing value."""

    n_channels: int | None = None
    """This and the remaining fields are settled by reading the first source."""
    channels: list[str] | None = None
    id: str | None = None
    """The column of a log that names its recordings."""
    interval: float | None = None
    """The time from one step to the next, if the source tells it."""
    steps: int | None = None
    """The length to which every window is padded. The longest of all the domains decides it."""

    def __post_init__(self) -> None:
        if self.window is not None:
            check_integer("data.window, a number of steps,", self.window, at_least=2)
        if self.step is not None:
            check_integer("data.step, a number of steps,", self.step)
            if self.window is None:
                raise InputError("data.step is how far each window starts after the last. Give data.window too.")
        if self.gap is not None:
            check_number("data.gap", self.gap, above=0)
            if self.time is None:
                raise InputError("data.gap is a length of time. Name the column of times with data.time.")
        check_choice("data.window_label", self.window_label, WINDOW_LABELS)
        if self.channels_last is not None:
            check_flag("data.channels_last", self.channels_last)

    @property
    def reads_logs(self) -> bool:
        """Whether a table has a row for each step, rather than for each series."""
        return self.time is not None or self.window is not None or bool(self.recording)

    def fits(self, windows: Windows) -> bool:
        """Whether they are just as these settings would make them."""
        return windows.shape[1:] == (self.n_channels, self.steps) and windows.channels == self.channels

    def plain(self) -> dict[str, Any]:
        return {name: value.item() if hasattr(value, "item") else value for name, value in vars(self).items()}

    def replace(self, **changes: Any) -> "Windowing":
        return dataclasses.replace(self, **changes)
