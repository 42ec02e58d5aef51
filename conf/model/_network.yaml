# @package _global_
# The network with a metric on its layers.
defaults:
  - _layers
  - _self_

model:
  _target_: lightning_da.HiddenMatchingModule
  metric: ${metric}
  metric_weight: null   # the metric's weight in the loss; by default the metric's own
  matched_layers: null  # the layers to match; by default all hidden ones. output is the class probabilities
  by_class: false       # apply the metric within each class, from pseudo-labels
