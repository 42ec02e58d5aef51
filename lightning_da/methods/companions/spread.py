from torch import nn

from lightning_da.methods.heads.interval import Errors as Errors

Spread = nn.Module
