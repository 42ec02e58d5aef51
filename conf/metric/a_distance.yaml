# A reconstruction of MASF's modified A-distance.
_target_: lightning_da.metrics.ADistance
ridge: 1.0  # the regression's penalty, in units of the columns' mean variance
