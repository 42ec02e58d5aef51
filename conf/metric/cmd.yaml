# Central moment discrepancy (Zellinger et al. 2017).
_target_: lightning_da.metrics.CMD
order: 5  # the highest central moment that is compared
