# No discrepancy.
_target_: lightning_da.metrics.NoDiscrepancy
