# @package _global_
# Margin disparity discrepancy (Zhang et al. 2019).
defaults:
  - source_only
  - _later
  - _self_

model:
  terms:
    margin_disparity:
      _target_: lightning_da.terms.MarginDisparity
      weight: 1.0
      width: 256
      speed: 1.0
      margin: 1.0
