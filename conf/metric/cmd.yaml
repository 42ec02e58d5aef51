_target_: lightning_da.metrics.CMD
order: 5
