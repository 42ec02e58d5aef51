# @package _global_
# Margin disparity discrepancy (Zhang et al. 2019).
defaults:
  - source_only
  - _pseudo_labelled
  - _self_

model:
  terms:
    margin_disparity:
      _target_: lightning_da.terms.MarginDisparity
      weight: 1.0  # scales the reversed gradient
      width: 256   # the hidden units of the adversary
      speed: 1.0   # the adversary's learning rate, as a multiple of the network's
      margin: 1.0  # how much agreeing on the source counts; the paper's gamma
