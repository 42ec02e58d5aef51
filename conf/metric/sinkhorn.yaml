_target_: lightning_da.metrics.Sinkhorn
epsilon: 0.2  # in units of the mean squared distance between rows
