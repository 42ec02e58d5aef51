# @package _global_
# The network without adaptation.
defaults:
  - _network
  - _self_

model:
  metric:
    _target_: lightning_da.metrics.NoDiscrepancy
