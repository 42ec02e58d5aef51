# @package _global_
# The network with a metric on its layers.
defaults:
  - _layers
  - _self_

model:
  _target_: lightning_da.HiddenMatchingModule
  metric: ${metric}
  metric_weight: null   # by default the metric's own
  matched_layers: null  # by default all hidden layers; output is the class probabilities
  by_class: false       # apply the metric within each class, from pseudo-labels
