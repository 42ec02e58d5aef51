# The squared distance between the means.
_target_: lightning_da.metrics.LinearMMD
