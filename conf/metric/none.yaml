_target_: lightning_da.metrics.NoDiscrepancy
