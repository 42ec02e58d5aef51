# @package _global_
# The network with the metric on its class probabilities instead of its hidden layer.
# This is not in the DWMD paper, and presumes that the target's classes are about equally common.
defaults:
  - dwmd
  - _self_

model:
  matched_layers: [output]
  metric_weight: 3.0
  lr: 0.003
  weight_decay: 0.001
