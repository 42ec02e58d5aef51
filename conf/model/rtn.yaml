# @package _global_
# Residual transfer network (Long et al. 2016).
defaults:
  - _layers
  - _self_
  - override /metric: mmd

model:
  _target_: lightning_da.RTNModule
  metric: ${metric}    # on the outer product of the last hidden layer and the logits
  metric_weight: null  # the metric's weight in the loss; by default the metric's own
  entropy_weight: 0.1  # the weight of the target's entropy
  residual_speed: 0.1  # the residual's learning rate, as a multiple of the network's
