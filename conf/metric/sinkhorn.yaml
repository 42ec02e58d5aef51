# The Sinkhorn divergence (Genevay et al. 2018).
_target_: lightning_da.metrics.Sinkhorn
epsilon: 0.2  # the entropy's weight, in units of the mean squared distance between rows
