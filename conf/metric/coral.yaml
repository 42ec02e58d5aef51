_target_: lightning_da.metrics.CORAL
