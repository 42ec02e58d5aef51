"""Encoders as users would have them, written with no thought of adaptation."""

from torch import nn


class Activating(nn.BatchNorm1d):
    """As in timm, a batch norm with a forward of its own."""

    def forward(self, rows):
        return super().forward(rows).tanh()


class Awkward(nn.Module):
    """With dropout, an unused layer, a batch norm without statistics, and no way to take an empty batch."""

    def __init__(self, width=3):
        super().__init__()
        self.first = nn.Sequential(nn.Conv1d(1, width, 2, bias=False), Activating(width), nn.Dropout(0.2))
        self.second = nn.Sequential(nn.Linear(width, 5, bias=False), nn.BatchNorm1d(5, track_running_stats=False))
        self.unused = nn.Linear(5, 2)

    def forward(self, rows):
        return self.second(self.first(rows.view(len(rows), 1, -1)).amax(2))


class Volumes(nn.Sequential):
    """Takes rows of shape (2, 2, 2, 2) only."""

    def __init__(self, width=6):
        super().__init__(nn.Conv3d(2, width, 2), nn.BatchNorm3d(width), nn.ReLU())
