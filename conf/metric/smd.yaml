# DWMD with equal column weights.
defaults:
  - dwmd
  - _self_

_target_: lightning_da.metrics.SMD
