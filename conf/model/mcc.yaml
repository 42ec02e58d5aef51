# @package _global_
# Minimum class confusion (Jin et al. 2020).
defaults:
  - source_only
  - _pseudo_labelled
  - _self_

model:
  confusion_weight: 3.0
  ramp: sigmoid
